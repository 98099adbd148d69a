/* External data: tensors in a side file. The model chooses the path, so it is confined to its folder. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/os/overwrite.h"
#include "base/path.h"
#include "onnx/reader.h"

typedef struct ExternalData {
    const char *location;
    uint64_t offset, length; /* a length of 0 is not stated */
} ExternalData;

static Status read_decimal(Bytes text, const char *key, uint64_t *number) {
    bool valid = text.size > 0;
    *number = 0;
    for (size_t i = 0; valid && i < text.size; i++)
        valid = text.start[i] >= '0' && text.start[i] <= '9' && CHECKED_MUL(*number, 10u, number) &&
                CHECKED_ADD(*number, (uint64_t)(text.start[i] - '0'), number);
    return valid ? INGOT_OK : FAIL(INGOT_BAD_FILE, "the %s of its external data is not a valid number", key);
}

static Status read_external(OnnxReader *reader, Bytes tensor, ExternalData *external) {
    *external = (ExternalData){.location = ""};
    FOR_EACH_FIELD (entry, tensor, TENSOR_EXTERNAL) {
        Bytes key = wire_bytes(entry, ENTRY_KEY), value = wire_bytes(entry, ENTRY_VALUE);
        if (bytes_equal(key, "location")) TRY_ALLOC(external->location = reader_text(reader, value));
        if (bytes_equal(key, "offset")) TRY(read_decimal(value, "offset", &external->offset));
        if (bytes_equal(key, "length")) TRY(read_decimal(value, "length", &external->length));
    }
    return *external->location ? INGOT_OK : FAIL(INGOT_BAD_FILE, "its external data has no location");
}

/* Whether the path is absolute, or climbs above where it starts. */
static bool escapes(const char *location) {
    int64_t depth = *location == '/' ? -1 : 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && part[0] == '.' && part[1] == '.')
            depth--;
        else if (length != 1 || part[0] != '.')
            depth++;
        part += length;
    }
    return depth < 0;
}

/* Whether a path without links lies in the folder of `file`, or below it. */
static bool lies_beside(const char *real_path, const char *file) {
    char folder[PATH_MAX + 2], real_folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", path_folder_length(file), file);
    if (!realpath(folder, real_folder)) return false;
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 && (length == 1 || real_path[length] == '/');
}

static Status refuse_outside(const char *location) {
    return FAIL(INGOT_BAD_FILE,
                "the side file %s lies outside the model's folder, which is not allowed; keep it "
                "in that folder or below it",
                location);
}

/* A model that is a link has two folders: the link's and the target's. A hub's cache relies on that, since it
 * links the model and its side files into one folder of blobs. */
static Status locate(OnnxReader *reader, const ExternalData *external, size_t size, const char *path,
                     char *real_path) {
    char real_model[PATH_MAX] = "", beside_target[2 * PATH_MAX];
    if (escapes(external->location)) return refuse_outside(external->location);
    if (!realpath(reader->path, real_model)) snprintf(real_model, sizeof real_model, "%s", reader->path);
    snprintf(beside_target, sizeof beside_target, "%.*s%s", path_folder_length(real_model), real_model,
             external->location);
    if (!realpath(path, real_path) && (errno != ENOENT || !realpath(beside_target, real_path)))
        return FAIL(INGOT_IO_ERROR,
                    "cannot read the side file %s (%s), which should hold %zu bytes at offset %" PRIu64
                    "; copy it along with the model",
                    path, strerror(errno), size, external->offset);
    if (!lies_beside(real_path, reader->path) && !lies_beside(real_path, real_model))
        return refuse_outside(external->location);
    return INGOT_OK;
}

static Status load(OnnxReader *reader, const char *real_path, Blob **blob) {
    if ((*blob = map_get(&reader->side_files, real_path))) return INGOT_OK;
    struct stat info;
    if (stat(real_path, &info) == 0 && !S_ISREG(info.st_mode))
        return FAIL(INGOT_BAD_FILE, "the side file %s is not a regular file", real_path);
    const char *key = region_format(&reader->region, "%s", real_path);
    TRY_ALLOC(key);
    TRY(overwrite_note_input(real_path));
    TRY(file_read(real_path, blob));
    Status status = map_put(&reader->side_files, key, *blob);
    if (status != INGOT_OK) blob_release(*blob);
    return status;
}

Status side_file_find(OnnxReader *reader, Bytes tensor, size_t size, Blob **blob, const uint8_t **data) {
    ExternalData external;
    TRY(read_external(reader, tensor, &external));
    if (external.length && external.length != size)
        return FAIL(INGOT_BAD_FILE, "it has %" PRIu64 " bytes in %s, but its type and shape need %zu",
                    external.length, external.location, size);
    Bytes file = reader->weights;
    const char *path = external.location;
    *blob = reader->blob;
    if (reader->path) {
        char real_path[PATH_MAX];
        TRY_ALLOC(path = region_format(&reader->region, "%.*s%s", path_folder_length(reader->path),
                                       reader->path, path));
        TRY(locate(reader, &external, size, path, real_path));
        TRY(load(reader, real_path, blob));
        file = (Bytes){blob_data(*blob), blob_size(*blob)};
    }
    if (external.offset > file.size || size > file.size - external.offset)
        return FAIL(INGOT_BAD_FILE,
                    "the side file %s is too short: it has %zu bytes, and %zu are needed at offset %" PRIu64
                    "; copy or download it again",
                    path, file.size, size, external.offset);
    *data = size ? file.start + external.offset : NULL;
    return INGOT_OK;
}

void side_files_free(OnnxReader *reader) {
    for (size_t i = 0; i < reader->side_files.capacity; i++)
        blob_release(reader->side_files.slots[i].value);
    map_free(&reader->side_files);
}

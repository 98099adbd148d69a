#include "data/npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/text.h"
#include "data/archive.h"

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_SIZE = sizeof magic - 1,
    LONGEST_HEADER = 1024 /* a plain array's is far shorter */
};

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

/* NumPy's letter for a type's kind, which its size in bytes follows: "f4". */
static char kind_of(Type type) {
    return ingot_type_name(type)[0];
}

/* ---- Reading ---- */

typedef struct Header {
    Tensor tensor;
    bool swapped, fortran;
} Header;

/* What follows `key` and its colon in the header, which is a Python dict; "" if it is not there. */
static const char *entry(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at || !(at = strchr(at, ':'))) return "";
    return at + 1 + strspn(at + 1, " ");
}

static Status parse_type(const char *text, Header *header) {
    if (*text != '\'' && *text != '"')
        return FAIL(INGOT_UNSUPPORTED, "it holds records; save a plain array of numbers");
    text++;
    header->swapped = (*text == '<' || *text == '>') && *text != NATIVE_ORDER;
    text += *text && strchr("<>|=", *text);
    if (*text == 'O')
        return FAIL(INGOT_UNSUPPORTED,
                    "it holds pickled Python objects, which are never loaded; save a plain array of numbers");
    for (int type = INGOT_FLOAT32; *text && type <= INGOT_UINT64; type++) {
        size_t size = ingot_type_size((Type)type);
        if (!size || *text != kind_of((Type)type) || strtoul(text + 1, NULL, 10) != size) continue;
        header->tensor.type = (Type)type;
        return INGOT_OK;
    }
    return FAIL(INGOT_UNSUPPORTED,
                "its type '%.*s' is not supported; save real numbers, integers or booleans",
                (int)strcspn(text, "'\""), text);
}

static Status parse_shape(const char *text, Shape *shape) {
    if (*text++ != '(') return FAIL(INGOT_BAD_FILE, "its header has no shape");
    while (isdigit((unsigned char)*(text += strspn(text, " ,L")))) {
        if (shape->rank == MAX_RANK) return FAIL(INGOT_UNSUPPORTED, "it has more than %d axes", MAX_RANK);
        char *end;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        text = end;
    }
    return *text == ')' ? shape_check(shape) : FAIL(INGOT_BAD_FILE, "the shape in its header is malformed");
}

static Status parse_header(const uint8_t *bytes, size_t size, Header *header, size_t *data_offset) {
    if (size < MAGIC_SIZE || memcmp(bytes, magic, MAGIC_SIZE) != 0)
        return FAIL(INGOT_BAD_FILE, "not a NumPy array; write it with numpy.save or numpy.savez");
    if (size < 12) return FAIL(INGOT_BAD_FILE, "it is cut short");
    if (bytes[6] < 1 || bytes[6] > 3)
        return FAIL(INGOT_UNSUPPORTED, "version %d of the .npy format is not known", bytes[6]);
    size_t start = bytes[6] == 1 ? 10 : 12, length = 0;
    for (size_t i = start; i-- > 8;)
        length = length << 8 | bytes[i];
    if (length > size - start) return FAIL(INGOT_BAD_FILE, "it is cut short");
    char text[LONGEST_HEADER + 1] = "";
    memcpy(text, bytes + start, length < LONGEST_HEADER ? length : LONGEST_HEADER);
    *data_offset = start + length;
    header->fortran = *entry(text, "fortran_order") == 'T';
    if (!*entry(text, "descr")) return FAIL(INGOT_BAD_FILE, "its header has no type");
    TRY(parse_type(entry(text, "descr"), header));
    return parse_shape(entry(text, "shape"), &header->tensor.shape);
}

static void copy_from_fortran(const uint8_t *source, const Tensor *tensor) {
    size_t item = ingot_type_size(tensor->type);
    int64_t index[MAX_RANK] = {0};
    uint8_t *out = tensor->data;
    do {
        int64_t offset = 0;
        for (int axis = tensor->shape.rank; axis-- > 0;)
            offset = offset * tensor->shape.dims[axis] + index[axis];
        out = mempcpy(out, source + (size_t)offset * item, item);
    } while (shape_next_index(&tensor->shape, index));
}

static void swap_bytes(const Tensor *tensor) {
    size_t item = ingot_type_size(tensor->type);
    for (uint8_t *at = tensor->data, *end = at + tensor_bytes(tensor); at < end; at += item)
        for (size_t i = 0; i < item / 2; i++) {
            uint8_t byte = at[i];
            at[i] = at[item - 1 - i];
            at[item - 1 - i] = byte;
        }
}

static void make_native(const Header *header, const Tensor *tensor) {
    if (header->swapped) swap_bytes(tensor);
    uint8_t *truths = tensor->data;
    for (size_t i = 0, count = tensor->type == INGOT_BOOL ? tensor_bytes(tensor) : 0; i < count; i++)
        truths[i] = truths[i] != 0;
}

static Status append_array(const char *name, const uint8_t *bytes, size_t size, Region *region,
                           NamedTensors *arrays) {
    Header header = {0};
    size_t offset;
    TRY(parse_header(bytes, size, &header, &offset));
    Tensor *tensor = &header.tensor;
    size_t needed = tensor_bytes(tensor);
    if (size - offset < needed)
        return FAIL(INGOT_BAD_FILE, "it is cut short: %s %s needs %zu bytes, and %zu are there",
                    ingot_type_name(tensor->type), SHAPE_TEXT(&tensor->shape), needed, size - offset);
    TRY_ALLOC(tensor->data = region_alloc(region, needed, 1));
    if (header.fortran && needed)
        copy_from_fortran(bytes + offset, tensor);
    else
        memcpy(tensor->data, bytes + offset, needed);
    make_native(&header, tensor);
    return LIST_PUSH(arrays, (NamedTensor){name, *tensor});
}

static Status list_members(Archive *archive, Region *region, Paths *names) {
    for (int64_t i = 0; i < archive_count(archive); i++) {
        const char *name = archive_name(archive, i);
        if (!name || !text_has_extension(name, ".npy") || strncmp(name, "__MACOSX/", 9) == 0) continue;
        TRY_ALLOC(name = region_string(region, name, strlen(name) - strlen(".npy")));
        TRY(LIST_PUSH(names, name));
    }
    return names->count ? INGOT_OK : FAIL(INGOT_BAD_FILE, "there are no NumPy arrays in it");
}

static Status select_array(Archive *archive, const char *name, Region *region, size_t *size) {
    const char *member = region_format(region, "%s.npy", name);
    TRY_ALLOC(member);
    return archive_select(archive, member, size);
}

/* So that nothing is inflated but the array. */
static Status check_member_size(Archive *archive, size_t size) {
    uint8_t start[12 + LONGEST_HEADER];
    size_t known = size < sizeof start ? size : sizeof start, offset;
    Header header = {0};
    TRY(archive_read(archive, start, known));
    TRY(parse_header(start, known, &header, &offset));
    if (size - offset <= tensor_bytes(&header.tensor)) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "it is damaged: %zu bytes follow the array",
                size - offset - tensor_bytes(&header.tensor));
}

static Status append_member(Archive *archive, const char *name, Region *region, NamedTensors *arrays) {
    size_t size;
    TRY(select_array(archive, name, region, &size));
    TRY(check_member_size(archive, size));
    TRY(select_array(archive, name, region, &size));
    uint8_t *bytes = memory_alloc(size, 1);
    TRY_ALLOC(bytes);
    Status status = archive_read(archive, bytes, size);
    if (status == INGOT_OK) status = append_array(name, bytes, size, region, arrays);
    memory_free(bytes);
    return status;
}

static Status append_archive(const uint8_t *bytes, size_t size, Region *region, NamedTensors *arrays) {
    Archive *archive;
    TRY(archive_open_bytes(bytes, size, &archive));
    Paths names = {0};
    Status status = list_members(archive, region, &names);
    for (size_t i = 0; status == INGOT_OK && i < names.count; i++)
        if ((status = append_member(archive, names.items[i], region, arrays)) != INGOT_OK)
            prefix_message("array '%s'", names.items[i]);
    LIST_FREE(&names);
    archive_close(archive);
    return status;
}

Status npy_read(const char *path, Region *region, NamedTensors *arrays) {
    Blob *contents;
    TRY(file_read(path, &contents));
    const uint8_t *bytes = blob_data(contents);
    size_t size = blob_size(contents);
    Status status = size >= 2 && !memcmp(bytes, "PK", 2) ? append_archive(bytes, size, region, arrays)
                                                         : append_array(NULL, bytes, size, region, arrays);
    blob_release(contents);
    return status == INGOT_OK ? status : FAIL_IN(status, "%s", path);
}

/* ---- Reading in parts ---- */

struct ArrayStream {
    const char *path;
    FILE *file;
    Archive *archive; /* NULL for a .npy file */
    Header header;
    size_t left; /* bytes */
    Region region;
    const uint8_t *reordered; /* the rest of a column-major array, which has to be read whole */
};

static Status open_file(ArrayStream *stream) {
    if (!(stream->file = fopen(stream->path, "rbe"))) return FAIL(INGOT_IO_ERROR, "%s", strerror(errno));
    char start[2];
    bool zipped = fread(start, 1, 2, stream->file) == 2 && !memcmp(start, "PK", 2);
    if (fseek(stream->file, 0, SEEK_SET) != 0) return FAIL(INGOT_IO_ERROR, "it is not a regular file");
    return zipped ? archive_open(stream->path, &stream->archive) : INGOT_OK;
}

static void close_file(ArrayStream *stream) {
    archive_close(stream->archive);
    if (stream->file) fclose(stream->file);
    region_free(&stream->region);
}

Status npy_list(const char *path, Region *region, Paths *names) {
    ArrayStream stream = {path};
    Status status = open_file(&stream);
    if (status == INGOT_OK && stream.archive) status = list_members(stream.archive, region, names);
    close_file(&stream);
    return status == INGOT_OK ? status : FAIL_IN(status, "%s", path);
}

static Status read_bytes(ArrayStream *stream, void *bytes, size_t size) {
    if (stream->archive) return archive_read(stream->archive, bytes, size);
    return fread(bytes, 1, size, stream->file) == size ? INGOT_OK
                                                       : FAIL(INGOT_BAD_FILE, "it is damaged or cut short");
}

static Status read_header(ArrayStream *stream) {
    uint8_t bytes[12 + LONGEST_HEADER];
    TRY(read_bytes(stream, bytes, 12));
    size_t size = (bytes[6] == 1 ? 10u : 12u) + bytes[8] + 256u * bytes[9], offset;
    if (size < 12 || size > sizeof bytes) size = 12; /* for parse_header to refuse */
    TRY(read_bytes(stream, bytes + 12, size - 12));
    TRY(parse_header(bytes, size, &stream->header, &offset));
    stream->left = tensor_bytes(&stream->header.tensor);
    return INGOT_OK;
}

static Status start_array(ArrayStream *stream, const char *name) {
    TRY(open_file(stream));
    if (stream->archive) TRY(select_array(stream->archive, name ? name : "", &stream->region, &(size_t){0}));
    TRY(read_header(stream));
    if (!stream->header.fortran || !stream->left) return INGOT_OK;
    Tensor whole = stream->header.tensor;
    uint8_t *stored = region_alloc(&stream->region, stream->left, 1);
    TRY_ALLOC(stored);
    TRY_ALLOC(stream->reordered = whole.data = region_alloc(&stream->region, stream->left, 1));
    TRY(read_bytes(stream, stored, stream->left));
    copy_from_fortran(stored, &whole);
    return INGOT_OK;
}

Status npy_open(const char *path, const char *name, ArrayStream **stream, Tensor *whole) {
    TRY_ALLOC(*stream = memory_alloc_zeroed(1, sizeof(ArrayStream)));
    (*stream)->path = path;
    TRY_IN(start_array(*stream, name), "%s", path);
    *whole = (*stream)->header.tensor;
    return INGOT_OK;
}

Status npy_next(ArrayStream *stream, const Tensor *part) {
    size_t size = tensor_bytes(part);
    if (size > stream->left) return FAIL(INGOT_BAD_FILE, "%s: it has no more elements", stream->path);
    stream->left -= size;
    if (stream->reordered) {
        memcpy(part->data, stream->reordered, size);
        stream->reordered += size;
    } else {
        TRY_IN(read_bytes(stream, part->data, size), "%s", stream->path);
    }
    make_native(&stream->header, part);
    return INGOT_OK;
}

void npy_close(ArrayStream *stream) {
    if (stream) close_file(stream);
    memory_free(stream);
}

/* ---- Writing ---- */

/* Version 1.0, padded so that the data is aligned. Any shape fits. */
typedef struct HeaderBytes {
    char bytes[256];
} HeaderBytes;

static HeaderBytes header_of(const Tensor *tensor) {
    HeaderBytes header;
    size_t item = ingot_type_size(tensor->type);
    char *at = mempcpy(header.bytes, magic, MAGIC_SIZE), *end = header.bytes + sizeof header.bytes;
    at = mempcpy(at, (uint8_t[]){1, 0, sizeof header.bytes - 10, 0}, 4);
    at += snprintf(at, (size_t)(end - at), "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                   item == 1 ? '|' : NATIVE_ORDER, kind_of(tensor->type), item);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        at += snprintf(at, (size_t)(end - at), "%" PRId64 ", ", tensor->shape.dims[axis]);
    at = mempcpy(at, ")}", 2);
    memset(at, ' ', (size_t)(end - at));
    end[-1] = '\n';
    return header;
}

void npy_write_header(FILE *stream, const Tensor *tensor) {
    HeaderBytes header = header_of(tensor);
    fwrite(header.bytes, 1, sizeof header.bytes, stream);
}

static Status write_array(FILE *stream, void *context) {
    const Tensor *tensor = context;
    npy_write_header(stream, tensor);
    if (tensor_bytes(tensor)) fwrite(tensor->data, 1, tensor_bytes(tensor), stream);
    return INGOT_OK;
}

Status npy_write(const char *path, const Tensor *tensor) {
    return file_write(path, write_array, (void *)tensor);
}

static Status describe_member(const NamedTensor *array, Region *region, ArchiveMember *member) {
    HeaderBytes *header = REGION_NEW(region, HeaderBytes, 1);
    const char *name = region_format(region, "%s.npy", array->name);
    TRY_ALLOC(header && name);
    *header = header_of(&array->tensor);
    *member = (ArchiveMember){name, header->bytes, array->tensor.data, sizeof header->bytes,
                              tensor_bytes(&array->tensor)};
    return INGOT_OK;
}

Status npz_write(const char *path, const NamedTensor *arrays, size_t count) {
    Region region = {0};
    ArchiveMember *members = REGION_NEW(&region, ArchiveMember, count);
    TRY_ALLOC(members);
    Status status = INGOT_OK;
    for (size_t i = 0; status == INGOT_OK && i < count; i++)
        status = describe_member(&arrays[i], &region, &members[i]);
    if (status == INGOT_OK) status = archive_write(path, members, count);
    region_free(&region);
    return status;
}

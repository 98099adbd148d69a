#include "data/npy.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "base/text.h"
#include "data/archive.h"
#include "data/raw.h"

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_SIZE = sizeof magic - 1,
    LONGEST_HEADER = 1 << 16 /* a plain array's is far shorter */
};

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

/* NumPy's letter for a type's kind, which its size in bytes follows: "f4". */
static char kind_of(Type type) {
    return ingot_type_name(type)[0];
}

bool is_numpy_file(const char *path) {
    return text_has_extension(path, ".npy") || text_has_extension(path, ".npz");
}

bool is_array_file(const char *path) {
    return is_numpy_file(path) || text_has_extension(path, ".raw") || text_has_extension(path, ".bin");
}

/* ---- The header, and the order of elements and bytes ---- */

typedef struct NpyHeader {
    Tensor tensor;
    bool swapped, fortran;
} NpyHeader;

/* What follows `key` and its colon in the header, which is a Python dict; "" if it is not there. */
static const char *entry(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at || !(at = strchr(at, ':'))) return "";
    return at + 1 + strspn(at + 1, " ");
}

static Status parse_type(const char *text, NpyHeader *header) {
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

static Status parse_header(const char *text, NpyHeader *header) {
    *header = (NpyHeader){.fortran = *entry(text, "fortran_order") == 'T'};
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

static void make_native(const NpyHeader *header, const Tensor *tensor) {
    if (header->swapped) swap_bytes(tensor);
    uint8_t *truths = tensor->data;
    for (size_t i = 0, count = tensor->type == INGOT_BOOL ? tensor_bytes(tensor) : 0; i < count; i++)
        truths[i] = truths[i] != 0;
}

/* ---- Reading ---- */

struct ArrayStream {
    const char *path;
    FILE *file;
    Archive *archive; /* NULL for a .npy file */
    NpyHeader header;
    size_t unread; /* bytes of the file or of the archive's member; a pipe starts with SIZE_MAX */
    size_t left;   /* bytes of the array that the caller has yet to take */
    Region region;
    const uint8_t *preloaded; /* the rest of a raw file or a column-major array, which are read whole */
    LIST(char) part;
};

/* An archive starts with "PK", and an array never does. */
static Status open_file(const char *path, ArrayStream **opened) {
    ArrayStream *stream = *opened = memory_alloc_zeroed(1, sizeof(ArrayStream));
    TRY_ALLOC(stream);
    stream->path = path;
    struct stat info;
    if (!(stream->file = fopen(stream->path, "rbe")) || fstat(fileno(stream->file), &info) != 0)
        return FAIL(INGOT_IO_ERROR, "%s", strerror(errno));
    stream->unread = S_ISREG(info.st_mode) ? (size_t)info.st_size : SIZE_MAX;
    if (ungetc(getc(stream->file), stream->file) != 'P')
        return ferror(stream->file) ? FAIL(INGOT_IO_ERROR, "%s", strerror(errno)) : INGOT_OK;
    if (!S_ISREG(info.st_mode)) return FAIL(INGOT_IO_ERROR, "a .npz file cannot be read from a pipe");
    return archive_open(stream->path, &stream->archive);
}

static Status read_bytes(ArrayStream *stream, void *bytes, size_t size) {
    if (size > stream->unread) return FAIL(INGOT_BAD_FILE, "it is cut short");
    stream->unread -= size;
    if (stream->archive) return archive_read(stream->archive, bytes, size);
    return fread(bytes, 1, size, stream->file) == size ? INGOT_OK : FAIL(INGOT_BAD_FILE, "it is cut short");
}

/* After the magic come the version's two bytes, and the header's length in two bytes or, from 2.0, four. */
static Status read_header(ArrayStream *stream) {
    uint8_t start[MAGIC_SIZE + 2] = {0};
    if (stream->unread >= sizeof start) TRY(read_bytes(stream, start, sizeof start));
    if (memcmp(start, magic, MAGIC_SIZE) != 0)
        return FAIL(INGOT_BAD_FILE, "not a NumPy array; write it with numpy.save or numpy.savez");
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return FAIL(INGOT_UNSUPPORTED, "version %d of the .npy format is not known", version);
    uint32_t length = 0;
    TRY(read_bytes(stream, &length, version == 1 ? 2 : 4));
    if ((length = le32toh(length)) > LONGEST_HEADER) return FAIL(INGOT_BAD_FILE, "its header is too long");
    char *text = region_alloc(&stream->region, length + 1, 1);
    TRY_ALLOC(text);
    TRY(read_bytes(stream, text, length));
    return parse_header(text, &stream->header);
}

/* So that nothing is allocated for elements that are not there, and nothing inflated but the array. */
static Status check_size(const ArrayStream *stream) {
    const Tensor *tensor = &stream->header.tensor;
    if (stream->unread < stream->left)
        return FAIL(INGOT_BAD_FILE, "it is cut short: %s %s needs %zu bytes, and %zu are there",
                    ingot_type_name(tensor->type), SHAPE_TEXT(&tensor->shape), stream->left, stream->unread);
    if (stream->archive && stream->unread > stream->left)
        return FAIL(INGOT_BAD_FILE, "it is damaged: %zu bytes follow the array",
                    stream->unread - stream->left);
    return INGOT_OK;
}

static Status start_array(ArrayStream *stream, const char *name) {
    region_free(&stream->region);
    stream->preloaded = NULL;
    if (stream->archive) {
        const char *member = region_format(&stream->region, "%s.npy", name ? name : "");
        TRY_ALLOC(member);
        TRY(archive_select(stream->archive, member, &stream->unread));
    }
    TRY(read_header(stream));
    stream->left = tensor_bytes(&stream->header.tensor);
    TRY(check_size(stream));
    if (!stream->header.fortran || !stream->left) return INGOT_OK;
    Tensor whole = stream->header.tensor;
    uint8_t *stored = region_alloc(&stream->region, stream->left, 1);
    TRY_ALLOC(stored);
    TRY_ALLOC(stream->preloaded = whole.data = region_alloc(&stream->region, stream->left, 1));
    TRY(read_bytes(stream, stored, stream->left));
    copy_from_fortran(stored, &whole);
    return INGOT_OK;
}

static Status read_elements(ArrayStream *stream, const Tensor *part) {
    size_t size = tensor_bytes(part);
    if (size > stream->left) return FAIL(INGOT_BAD_FILE, "it has no more elements");
    stream->left -= size;
    if (stream->preloaded) {
        memcpy(part->data, stream->preloaded, size);
        stream->preloaded += size;
    } else {
        TRY(read_bytes(stream, part->data, size));
    }
    make_native(&stream->header, part);
    return INGOT_OK;
}

static Status list_members(Archive *archive, Region *region, Texts *names) {
    for (int64_t i = 0; i < archive_count(archive); i++) {
        const char *name = archive_name(archive, i);
        if (!name || !text_has_extension(name, ".npy") || strncmp(name, "__MACOSX/", 9) == 0) continue;
        TRY_ALLOC(name = region_string(region, name, strlen(name) - strlen(".npy")));
        TRY(LIST_PUSH(names, name));
    }
    return names->count ? INGOT_OK : FAIL(INGOT_BAD_FILE, "there are no NumPy arrays in it");
}

Status npy_list(const char *path, Region *region, Texts *names) {
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) return INGOT_OK; /* it can be opened only once */
    SCOPED_POINTER(npy_close) ArrayStream *stream = NULL;
    TRY_IN(open_file(path, &stream), "%s", path);
    if (stream->archive) TRY_IN(list_members(stream->archive, region, names), "%s", path);
    return INGOT_OK;
}

Status npy_open(const char *path, const char *name, ArrayStream **stream, Tensor *whole) {
    TRY_IN(open_file(path, stream), "%s", path);
    TRY_IN(start_array(*stream, name), "%s", path);
    *whole = (*stream)->header.tensor;
    return INGOT_OK;
}

Status npy_open_raw(const char *path, ArrayStream **stream, Tensor *bytes) {
    TRY_ALLOC(*stream = memory_alloc_zeroed(1, sizeof(ArrayStream)));
    TRY(raw_read(path, &(*stream)->region, bytes));
    (*stream)->path = path;
    (*stream)->preloaded = bytes->data;
    (*stream)->left = tensor_bytes(bytes);
    return INGOT_OK;
}

Status npy_next(ArrayStream *stream, Tensor *part) {
    TRY(LIST_RESERVE(&stream->part, tensor_bytes(part) + 1));
    part->data = stream->part.items;
    TRY_IN(read_elements(stream, part), "%s", stream->path);
    return INGOT_OK;
}

void npy_close(ArrayStream *stream) {
    if (!stream) return;
    archive_close(stream->archive);
    if (stream->file) fclose(stream->file);
    region_free(&stream->region);
    LIST_FREE(&stream->part);
    memory_free(stream);
}

static Status append_array(ArrayStream *stream, const char *name, Region *region, NamedTensors *arrays) {
    TRY(start_array(stream, name));
    Tensor tensor = stream->header.tensor;
    TRY_ALLOC(tensor.data = region_alloc(region, stream->left, 1));
    TRY(read_elements(stream, &tensor));
    return LIST_PUSH(arrays, (NamedTensor){name, tensor});
}

Status npy_read(const char *path, Region *region, NamedTensors *arrays) {
    SCOPED_POINTER(npy_close) ArrayStream *stream = NULL;
    SCOPED(list_free) Texts names = {0};
    TRY_IN(open_file(path, &stream), "%s", path);
    TRY_IN(stream->archive ? list_members(stream->archive, region, &names)
                           : append_array(stream, NULL, region, arrays),
           "%s", path);
    for (size_t i = 0; i < names.count; i++)
        TRY_IN(append_array(stream, names.items[i], region, arrays), "%s: array '%s'", path, names.items[i]);
    return INGOT_OK;
}

/* ---- Writing ---- */

/* Version 1.0, padded so that the data is aligned. Any shape fits. */
typedef struct NpyHeaderBytes {
    char bytes[256];
} NpyHeaderBytes;

static NpyHeaderBytes header_of(const Tensor *tensor) {
    NpyHeaderBytes header;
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
    NpyHeaderBytes header = header_of(tensor);
    fwrite(header.bytes, 1, sizeof header.bytes, stream);
}

Status npy_write(const char *path, const Tensor *tensor) {
    PendingFile file;
    TRY(file_begin(path, &file));
    npy_write_header(file.stream, tensor);
    if (tensor_bytes(tensor)) fwrite(tensor->data, 1, tensor_bytes(tensor), file.stream);
    return file_finish(&file, INGOT_OK);
}

Status npz_write(const char *path, const NamedTensor *arrays, size_t count) {
    SCOPED(region_free) Region region = {0};
    ArchiveMember *members = REGION_NEW(&region, ArchiveMember, count);
    NpyHeaderBytes *headers = REGION_NEW(&region, NpyHeaderBytes, count);
    TRY_ALLOC(members && headers);
    for (size_t i = 0; i < count; i++) {
        const Tensor *tensor = &arrays[i].tensor;
        const char *name = region_format(&region, "%s.npy", arrays[i].name);
        TRY_ALLOC(name);
        headers[i] = header_of(tensor);
        members[i] = (ArchiveMember){name, headers[i].bytes, tensor->data, sizeof headers[i].bytes,
                                     tensor_bytes(tensor)};
    }
    return archive_write(path, members, count);
}

/* TIFF through libtiff. */
#include "media/image/codecs.h"
#include "vision/frame.h"

#ifdef HAVE_TIFF

#include <string.h>
#include <tiffio.h>

#include "base/arith.h"
#include "base/memory.h"

/* ---- A file in memory ---- */

typedef struct TiffInput {
    const uint8_t *bytes;
    uint64_t size, position;
    char error[256]; /* the first one */
} TiffInput;

static tmsize_t source_read(thandle_t handle, void *out, tmsize_t size) {
    TiffInput *source = handle;
    if (source->position >= source->size || size <= 0) return 0;
    size = min64(size, (int64_t)(source->size - source->position));
    memcpy(out, source->bytes + source->position, (size_t)size);
    source->position += (uint64_t)size;
    return size;
}

static tmsize_t source_write(thandle_t handle, void *bytes, tmsize_t size) {
    (void)handle, (void)bytes, (void)size;
    return -1;
}

static toff_t source_seek(thandle_t handle, toff_t offset, int whence) {
    TiffInput *source = handle;
    source->position = offset + (whence == SEEK_CUR   ? source->position
                                 : whence == SEEK_END ? source->size
                                                      : 0);
    return source->position;
}

static int source_close(thandle_t handle) {
    (void)handle;
    return 0;
}

static toff_t source_size(thandle_t handle) {
    return ((TiffInput *)handle)->size;
}

/* Warnings come with no source. Returning 1 keeps libtiff from printing. */
__attribute__((format(printf, 4, 0))) static int on_message(TIFF *tiff, void *context, const char *module,
                                                            const char *format, va_list arguments) {
    (void)tiff, (void)module;
    TiffInput *source = context;
    if (source && !source->error[0]) vsnprintf(source->error, sizeof source->error, format, arguments);
    return 1;
}

static Status fail_damaged(const TiffInput *source) {
    return FAIL(INGOT_BAD_FILE, "it is cut short or damaged (%s)", source->error);
}

/* ---- Pixels ---- */

/* Told that alpha is multiplied in already, libtiff leaves the colours as they are. */
static void ignore_alpha(TIFF *tiff) {
    uint16_t count, *kinds, multiplied = EXTRASAMPLE_ASSOCALPHA;
    if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) && count == 1)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &multiplied);
}

static Status read_first_page(TIFF *tiff, const TiffInput *source, StoredImage *stored) {
    char reason[1024] = "";
    ignore_alpha(tiff);
    SCOPED(TIFFRGBAImageEnd) TIFFRGBAImage reader = {0};
    if (!TIFFRGBAImageBegin(&reader, tiff, 1, reason)) return FAIL(INGOT_UNSUPPORTED, "%s", reason);
    TRY(image_create(reader.height, reader.width, &stored->image));
    size_t count = (size_t)reader.height * reader.width;
    SCOPED_POINTER(memory_free) uint32_t *packed = memory_alloc_zeroed(count, sizeof(uint32_t));
    TRY_ALLOC(packed);
    stored->orientation = reader.req_orientation = reader.orientation; /* libtiff can only mirror */
    if (!TIFFRGBAImageGet(&reader, packed, reader.width, reader.height)) return fail_damaged(source);
    for (size_t i = 0; i < count; i++)
        for (int c = 0; c < 3; c++)
            stored->image.pixels[3 * i + c] = (uint8_t)(packed[i] >> 8 * c);
    return INGOT_OK;
}

RELEASES(TIFF, TIFFClose)

static Status read_tiff(const uint8_t *bytes, size_t size, StoredImage *stored) {
    TiffInput source = {.bytes = bytes, .size = size};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    TRY_FOREIGN_ALLOC(options);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &source);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, (tmsize_t)8 * FRAME_MAX_PIXELS);
    SCOPED_POINTER(TIFFClose)
    TIFF *tiff = TIFFClientOpenExt("image", "rm", &source, source_read, source_write, source_seek,
                                   source_close, source_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff ? read_first_page(tiff, &source, stored) : fail_damaged(&source);
}

#endif

const ImageCodec tiff_codec = {
    "TIFF",
    "libtiff-dev 4.5 or later",
#ifdef HAVE_TIFF
    read_tiff,
#endif
};

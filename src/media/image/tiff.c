/* TIFF through libtiff. */
#include "media/image/codecs.h"
#include "vision/frame.h"

#ifdef HAVE_TIFF

#include <string.h>
#include <tiffio.h>

#include "base/arith.h"

#define MOST_BLOCK_BYTES ((tmsize_t)8 * FRAME_MAX_PIXELS)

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

/* ---- Samples as they are stored ---- */

static int short_tag(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

/* A page is cut into blocks, which are tiles or strips. Each holds whole pixels, or one plane of them. */
typedef struct TiffBlocks {
    uint32_t height, width;
    int bits, samples_per_pixel, planes;
    size_t row_bytes;
    uint8_t *bytes;
} TiffBlocks;

static Status choose_type(int format, int bits, Raster *raster) {
    static const Type types[][3] = {{INGOT_UINT8, INGOT_INT8},
                                    {INGOT_UINT16, INGOT_INT16, INGOT_FLOAT16},
                                    {INGOT_UINT32, INGOT_INT32, INGOT_FLOAT32},
                                    {0, 0, INGOT_FLOAT64}};
    if (format == SAMPLEFORMAT_VOID) format = SAMPLEFORMAT_UINT;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (bits == 8 << i && format >= SAMPLEFORMAT_UINT && format <= SAMPLEFORMAT_IEEEFP)
            raster->type = types[i][format - SAMPLEFORMAT_UINT];
    if (format == SAMPLEFORMAT_UINT && bits < 16 && bits != 8) {
        raster->type = INGOT_UINT16;
        raster->levels.white = (1 << bits) - 1;
    }
    if (raster->type == INGOT_INT8) raster->levels = (Levels){INT8_MIN, INT8_MAX};
    if (raster->type) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED, "its %d-bit samples are of a rare kind; convert it to PNG", bits);
}

/* Sample `index` of a row whose samples are packed with their high bits first. */
static uint16_t unpack(const uint8_t *row, size_t index, int bits) {
    unsigned sample = 0;
    for (size_t bit = index * (size_t)bits, end = bit + (size_t)bits; bit < end; bit++)
        sample = sample << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    return (uint16_t)sample;
}

/* Samples after the colours and the alpha, such as a band of infrared, are passed over. */
static void copy_row(const TiffBlocks *blocks, const uint8_t *row, size_t width, const Raster *raster,
                     uint8_t *out) {
    size_t size = ingot_type_size(raster->type), channels = (size_t)raster_channels(raster);
    size_t stored = (size_t)blocks->samples_per_pixel, wanted = stored < channels ? stored : channels;
    bool is_packed = blocks->bits % 8 != 0;
    if (!is_packed && stored == channels) {
        memcpy(out, row, width * channels * size);
        return;
    }
    for (size_t x = 0; x < width; x++, out += channels * size) {
        if (!is_packed) memcpy(out, row + x * stored * size, wanted * size);
        for (size_t c = 0; is_packed && c < wanted; c++)
            ((uint16_t *)out)[c] = unpack(row, x * stored + c, blocks->bits);
    }
}

static bool read_block(TIFF *tiff, const TiffBlocks *blocks, uint32_t top, uint32_t left, uint16_t plane,
                       Raster *raster) {
    int64_t height = min64(blocks->height, raster->height - top),
            width = min64(blocks->width, raster->width - left);
    tmsize_t size = height * (tmsize_t)blocks->row_bytes;
    tmsize_t read = TIFFIsTiled(tiff)
                        ? TIFFReadTile(tiff, blocks->bytes, left, top, 0, plane)
                        : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), blocks->bytes, size);
    size_t start = ((size_t)left * (size_t)raster_channels(raster) + plane) * ingot_type_size(raster->type);
    for (int64_t y = 0; read >= size && y < height; y++)
        copy_row(blocks, blocks->bytes + (size_t)y * blocks->row_bytes, (size_t)width, raster,
                 raster_row(raster, top + y) + start);
    return read >= size;
}

static Status read_samples(TIFF *tiff, const TiffInput *source, Raster *raster) {
    uint32_t height = 0, width = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
    int count = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL);
    uint16_t extra_count = 0, *extras;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    if (extra_count && count > (int)raster->colors && *extras != EXTRASAMPLE_UNSPECIFIED)
        raster->alpha = *extras == EXTRASAMPLE_ASSOCALPHA ? ALPHA_PREMULTIPLIED : ALPHA_STRAIGHT;
    if (count < (int)raster->colors) return FAIL(INGOT_BAD_FILE, "it has too few samples for its colours");
    bool is_planar = short_tag(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE,
         is_tiled = TIFFIsTiled(tiff);
    TiffBlocks blocks = {height,
                         width,
                         short_tag(tiff, TIFFTAG_BITSPERSAMPLE),
                         is_planar ? 1 : count,
                         is_planar ? raster_channels(raster) : 1,
                         (size_t)(is_tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff))};
    TIFFGetField(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &blocks.height);
    if (is_tiled) TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &blocks.width);
    TRY(choose_type(short_tag(tiff, TIFFTAG_SAMPLEFORMAT), blocks.bits, raster));
    TRY(raster_allocate(raster, height, width));
    tmsize_t size = is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    if (size <= 0 || size > MOST_BLOCK_BYTES || !blocks.row_bytes || !blocks.height || !blocks.width)
        return fail_damaged(source);
    SCOPED_POINTER(memory_free) uint8_t *bytes = blocks.bytes = memory_alloc((size_t)size, 1);
    TRY_ALLOC(bytes);
    for (int plane = 0; plane < blocks.planes; plane++)
        for (uint64_t top = 0; top < height; top += blocks.height)
            for (uint64_t left = 0; left < width; left += blocks.width)
                if (!read_block(tiff, &blocks, (uint32_t)top, (uint32_t)left, (uint16_t)plane, raster))
                    return fail_damaged(source);
    return INGOT_OK;
}

/* ---- Pages ---- */

/* For palettes, YCbCr, Lab and bitmaps, which libtiff converts itself. */
static Status read_converted(TIFF *tiff, const TiffInput *source, Raster *raster) {
    char reason[1024] = "";
    SCOPED(TIFFRGBAImageEnd) TIFFRGBAImage reader = {0};
    if (!TIFFRGBAImageBegin(&reader, tiff, 1, reason)) return FAIL(INGOT_UNSUPPORTED, "%s", reason);
    *raster = (Raster){.colors = RASTER_RGB, .alpha = ALPHA_PREMULTIPLIED, .type = INGOT_UINT8};
    TRY(raster_allocate(raster, reader.height, reader.width));
    memset(raster->samples, 0, raster_row_bytes(raster) * reader.height);
    reader.req_orientation = reader.orientation; /* libtiff can only mirror */
    return TIFFRGBAImageGet(&reader, raster->samples, reader.width, reader.height) ? INGOT_OK
                                                                                   : fail_damaged(source);
}

static Status read_tags(TIFF *tiff, Raster *raster) {
    raster->orientation = short_tag(tiff, TIFFTAG_ORIENTATION);
    uint16_t highest;
    if (TIFFGetField(tiff, TIFFTAG_MAXSAMPLEVALUE, &highest) && highest < UINT16_MAX)
        raster->claimed.white = highest;
    if (TIFFGetField(tiff, TIFFTAG_SMAXSAMPLEVALUE, &raster->claimed.white))
        TIFFGetField(tiff, TIFFTAG_SMINSAMPLEVALUE, &raster->claimed.black);
    uint32_t size;
    const void *profile;
    return TIFFGetField(tiff, TIFFTAG_ICCPROFILE, &size, &profile) ? raster_set_profile(raster, profile, size)
                                                                   : INGOT_OK;
}

static Status read_page(TIFF *tiff, const TiffInput *source, Raster *raster) {
    uint16_t kind = PHOTOMETRIC_PALETTE;
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &kind);
    raster->inverted = kind == PHOTOMETRIC_MINISWHITE;
    if (kind == PHOTOMETRIC_MINISBLACK || kind == PHOTOMETRIC_MINISWHITE) raster->colors = RASTER_GREY;
    if (kind == PHOTOMETRIC_RGB) raster->colors = RASTER_RGB;
    if (kind == PHOTOMETRIC_SEPARATED) raster->colors = RASTER_CMYK;
    bool is_plain = raster->colors && short_tag(tiff, TIFFTAG_BITSPERSAMPLE) >= 8 &&
                    short_tag(tiff, TIFFTAG_COMPRESSION) != COMPRESSION_OJPEG;
    TRY(is_plain ? read_samples(tiff, source, raster) : read_converted(tiff, source, raster));
    return read_tags(tiff, raster);
}

/* Previews and masks do not count as pages. */
static Status read_first_page(TIFF *tiff, const TiffInput *source, Raster *raster) {
    int64_t pages = 0;
    do {
        uint32_t kind = 0;
        TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
        if (!(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) && pages++ == 0)
            TRY(read_page(tiff, source, raster));
    } while (TIFFReadDirectory(tiff));
    raster->frames_left_out = pages - 1;
    if (pages) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "its page is only a preview, as in a camera's raw file; develop it to JPEG or PNG");
}

RELEASES(TIFF, TIFFClose)

static Status read_tiff(const uint8_t *bytes, size_t size, Raster *raster) {
    TiffInput source = {.bytes = bytes, .size = size};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    TRY_FOREIGN_ALLOC(options);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &source);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, NULL);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, MOST_BLOCK_BYTES);
    SCOPED_POINTER(TIFFClose)
    TIFF *tiff = TIFFClientOpenExt("image", "rm", &source, source_read, source_write, source_seek,
                                   source_close, source_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return tiff ? read_first_page(tiff, &source, raster) : fail_damaged(&source);
}

#endif

const ImageCodec tiff_codec = {
    "TIFF",
    "libtiff-dev 4.5 or later",
#ifdef HAVE_TIFF
    read_tiff,
#endif
};

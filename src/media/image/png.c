/* PNG through libpng. */
#include "media/image/codecs.h"

#ifdef HAVE_PNG
#include <png.h>
#include <string.h>

#include "base/arith.h"

static void escape(png_structp png, const char *text) {
    set_message("%s", text);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, const char *text) {
    (void)png;
    (void)text;
}

/* ---- Reading ---- */

typedef struct PngInput {
    const uint8_t *next;
    size_t left;
} PngInput;

static void take_bytes(png_structp png, png_bytep out, size_t size) {
    PngInput *input = png_get_io_ptr(png);
    if (size > input->left) png_error(png, "it is cut short");
    memcpy(out, input->next, size);
    input->next += size;
    input->left -= size;
    /* libpng would allocate all that a chunk's header claims before it reads any. */
    if (png_get_io_state(png) & PNG_IO_CHUNK_HDR && png_get_uint_32(out) > input->left)
        png_error(png, "it is cut short");
}

/* An animation's chunk starts with its number of frames. */
static int64_t count_frames(png_structp png, png_infop info) {
    png_unknown_chunkp chunks;
    bool is_animated = png_get_unknown_chunks(png, info, &chunks) > 0 && chunks->size >= 4;
#ifdef PNG_READ_APNG_SUPPORTED /* some distributions' libpng keeps the chunk to itself */
    if (png_get_valid(png, info, PNG_INFO_acTL)) return png_get_num_frames(png, info);
#endif
    return is_animated ? png_get_uint_32(chunks->data) : 1;
}

static Status read_chunks(png_structp png, png_infop info, Raster *raster) {
    png_uint_32 size;
    png_bytep bytes;
    if (png_get_eXIf_1(png, info, &size, &bytes)) raster->orientation = exif_orientation(bytes, size);
    png_color_8p bits;
    if (png_get_sBIT(png, info, &bits))
        raster->claimed.white = (1 << (raster->colors == RASTER_GREY ? bits->gray : bits->green)) - 1;
    raster->frames_left_out = max64(count_frames(png, info) - 1, 0);
    if (!png_get_iCCP(png, info, &(png_charp){0}, &(int){0}, &bytes, &size)) return INGOT_OK;
    return raster_set_profile(raster, bytes, size);
}

static Status decompress(png_structp png, png_infop info, Raster *raster) {
    enum {
        END_CHUNK_SIZE = 12
    };
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* image_check_size has the limit */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "acTL", 1);
    png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    png_read_info(png, info);
    png_uint_32 height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    TRY(image_check_size(height, width));
    png_set_expand(png); /* palettes, small greys, and a transparent colour */
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    int kind = png_get_color_type(png, info);
    raster->colors = kind & PNG_COLOR_MASK_COLOR ? RASTER_RGB : RASTER_GREY;
    raster->alpha = kind & PNG_COLOR_MASK_ALPHA ? ALPHA_STRAIGHT : ALPHA_NONE;
    raster->type = png_get_bit_depth(png, info) == 16 ? INGOT_UINT16 : INGOT_UINT8;
    TRY(raster_allocate(raster, height, width));
    if (png_get_rowbytes(png, info) != raster_row_bytes(raster))
        return FAIL(INGOT_UNSUPPORTED, "its pixels do not convert to RGB");
    for (int pass = 0; pass < passes; pass++)
        for (int32_t y = 0; y < raster->height; y++)
            png_read_row(png, raster_row(raster, y), NULL);
    const PngInput *input = png_get_io_ptr(png);
    if (input->left >= END_CHUNK_SIZE) png_read_end(png, info); /* otherwise it lacks only that */
    return read_chunks(png, info, raster);
}

static Status try_decompress(png_structp png, png_infop info, Raster *raster) {
    if (setjmp(png_jmpbuf(png))) return INGOT_BAD_FILE;
    return decompress(png, info, raster);
}

static Status read_png(const uint8_t *bytes, size_t size, Raster *raster) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, escape, ignore_warning);
    png_infop info = png_create_info_struct(png);
    PngInput input = {bytes, size};
    png_set_read_fn(png, &input, take_bytes);
    Status status = info ? try_decompress(png, info, raster) : FAIL_OUT_OF_MEMORY();
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

/* ---- Writing ---- */

static void compress_rows(png_structp png, png_infop info, const Image *image) {
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, info, (png_uint_32)image->width, (png_uint_32)image->height, 8, PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, 2); /* more effort gains little on photographs */
    png_write_info(png, info);
    for (int32_t y = 0; y < image->height; y++)
        png_write_row(png, image->pixels + (size_t)y * (size_t)image->width * 3);
    png_write_end(png, info);
}

static Status try_compress(png_structp png, png_infop info, const Image *image) {
    if (setjmp(png_jmpbuf(png))) return INGOT_IO_ERROR;
    compress_rows(png, info, image);
    return INGOT_OK;
}

static Status write_png(FILE *stream, const Image *image) {
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, escape, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, stream);
    Status status = info ? try_compress(png, info, image) : FAIL_OUT_OF_MEMORY();
    png_destroy_write_struct(&png, &info);
    return status;
}

#endif

const ImageCodec png_codec = {
    "PNG",
    "libpng-dev and libexif-dev",
#ifdef HAVE_PNG
    read_png,
    write_png,
#endif
};

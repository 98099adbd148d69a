/* PNG through libpng. */
#include "media/image/codecs.h"

#ifdef HAVE_PNG
#include <png.h>
#include <string.h>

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

/* Samples are taken as they are, as Pillow takes them: no gamma, no background,
 * and the high byte of 16 bits. */
static Status decompress(png_structp png, png_infop info, StoredImage *stored) {
    Image *image = &stored->image;
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* image_create has the limit */
    png_read_info(png, info);
    TRY(image_create(png_get_image_height(png, info), png_get_image_width(png, info), image));
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t row_bytes = (size_t)image->width * 3;
    if (png_get_rowbytes(png, info) != row_bytes)
        return FAIL(INGOT_UNSUPPORTED, "its pixels do not convert to RGB");
    for (int pass = 0; pass < passes; pass++)
        for (int32_t y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + (size_t)y * row_bytes, NULL);
    png_read_end(png, info);
    png_uint_32 exif_size;
    png_bytep exif;
    if (png_get_eXIf_1(png, info, &exif_size, &exif)) stored->orientation = exif_orientation(exif, exif_size);
    return INGOT_OK;
}

static Status try_decompress(png_structp png, png_infop info, StoredImage *stored) {
    if (setjmp(png_jmpbuf(png))) return INGOT_BAD_FILE;
    return decompress(png, info, stored);
}

static Status read_png(const uint8_t *bytes, size_t size, StoredImage *stored) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, escape, ignore_warning);
    png_infop info = png_create_info_struct(png);
    PngInput input = {bytes, size};
    png_set_read_fn(png, &input, take_bytes);
    Status status = info ? try_decompress(png, info, stored) : FAIL_OUT_OF_MEMORY();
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

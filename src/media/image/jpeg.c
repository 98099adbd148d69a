/* JPEG through libjpeg. */
#include "media/image/codecs.h"

#ifdef HAVE_JPEG
#include <setjmp.h>
#include <string.h>

/* jpeglib.h needs stdio.h first, and jerror.h needs jpeglib.h. */
#include <jpeglib.h>

#include <jerror.h>

#include "base/memory.h"

enum {
    MAX_SCANS = 500, /* each scan of a progressive file costs a pass over the picture, and only a few bytes */
    QUALITY = 92
};

/* libjpeg reports failure by a call that must not return. */
typedef struct JpegErrors {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    Status status;
} JpegErrors;

static void escape(j_common_ptr codec) {
    JpegErrors *errors = (JpegErrors *)codec->err;
    char text[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, text);
    set_message("%s", codec->err->msg_code == JWRN_JPEG_EOF ? "it is cut short" : text);
    if (codec->err->msg_code == JERR_OUT_OF_MEMORY) errors->status = INGOT_OUT_OF_MEMORY;
    longjmp(errors->escape, 1);
}

/* After these warnings libjpeg would make pixels up. The others are about harmless oddities. */
static void on_message(j_common_ptr codec, int level) {
    int code = codec->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_MUST_RESYNC || code == JWRN_BOGUS_PROGRESSION))
        escape(codec);
}

static struct jpeg_error_mgr *catch_errors(JpegErrors *errors, Status status) {
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = escape;
    errors->manager.emit_message = on_message;
    errors->status = status;
    return &errors->manager;
}

/* ---- Reading ---- */

typedef struct JpegReader {
    struct jpeg_decompress_struct codec;
    struct jpeg_progress_mgr progress;
    JpegErrors errors;
    uint8_t *cmyk_row;
} JpegReader;

static void limit_scans(j_common_ptr codec) {
    if (((j_decompress_ptr)codec)->input_scan_number <= MAX_SCANS) return;
    set_message("it has more than %d scans", MAX_SCANS);
    longjmp(((JpegErrors *)codec->err)->escape, 1);
}

/* The inks are stored inverted, as Adobe's programs write them. */
static void cmyk_to_rgb(const uint8_t *cmyk, size_t width, uint8_t *rgb) {
    for (size_t x = 0; x < width; x++, cmyk += 4)
        for (int c = 0; c < 3; c++)
            *rgb++ = (uint8_t)((cmyk[c] * cmyk[3] + 127) / 255);
}

static Status decompress(JpegReader *reader, const uint8_t *bytes, size_t size, StoredImage *stored) {
    j_decompress_ptr codec = &reader->codec;
    jpeg_create_decompress(codec);
    codec->progress = &reader->progress;
    jpeg_mem_src(codec, bytes, size);
    jpeg_save_markers(codec, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(codec, TRUE);
    for (jpeg_saved_marker_ptr marker = codec->marker_list; marker && !stored->orientation;
         marker = marker->next)
        if (marker->data_length > 6 && memcmp(marker->data, "Exif", 5) == 0)
            stored->orientation = exif_orientation(marker->data, marker->data_length);
    TRY(image_create(codec->image_height, codec->image_width, &stored->image));
    if (codec->num_components == 4) TRY_ALLOC(reader->cmyk_row = memory_alloc(codec->image_width, 4));
    codec->out_color_space = reader->cmyk_row ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(codec);
    while (codec->output_scanline < codec->output_height) {
        uint8_t *row = stored->image.pixels + (size_t)codec->output_scanline * codec->image_width * 3;
        jpeg_read_scanlines(codec, reader->cmyk_row ? &reader->cmyk_row : &row, 1);
        if (reader->cmyk_row) cmyk_to_rgb(reader->cmyk_row, codec->image_width, row);
    }
    return INGOT_OK;
}

/* Whatever changes before a jump lives outside the function that called setjmp, so its value survives. */
static Status try_decompress(JpegReader *reader, const uint8_t *bytes, size_t size, StoredImage *stored) {
    if (setjmp(reader->errors.escape)) return reader->errors.status;
    return decompress(reader, bytes, size, stored);
}

static Status read_jpeg(const uint8_t *bytes, size_t size, StoredImage *stored) {
    JpegReader reader = {.progress.progress_monitor = limit_scans};
    reader.codec.err = catch_errors(&reader.errors, INGOT_BAD_FILE);
    Status status = try_decompress(&reader, bytes, size, stored);
    jpeg_destroy_decompress(&reader.codec);
    memory_free(reader.cmyk_row);
    return status;
}

/* ---- Writing ---- */

static Status try_compress(j_compress_ptr codec, const Image *image, FILE *stream) {
    JpegErrors *errors = (JpegErrors *)codec->err;
    if (setjmp(errors->escape)) return errors->status;
    jpeg_create_compress(codec);
    jpeg_stdio_dest(codec, stream);
    codec->image_height = (JDIMENSION)image->height;
    codec->image_width = (JDIMENSION)image->width;
    codec->input_components = 3;
    codec->in_color_space = JCS_RGB;
    jpeg_set_defaults(codec);
    jpeg_set_quality(codec, QUALITY, TRUE);
    /* No chroma subsampling, so that thin lines keep their colour. */
    codec->comp_info[0].h_samp_factor = codec->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(codec, TRUE);
    while (codec->next_scanline < codec->image_height) {
        uint8_t *row = image->pixels + (size_t)codec->next_scanline * codec->image_width * 3;
        jpeg_write_scanlines(codec, &row, 1);
    }
    jpeg_finish_compress(codec);
    return INGOT_OK;
}

static Status write_jpeg(FILE *stream, const Image *image) {
    JpegErrors errors;
    SCOPED(jpeg_destroy_compress)
    struct jpeg_compress_struct codec = {.err = catch_errors(&errors, INGOT_IO_ERROR)};
    return try_compress(&codec, image, stream);
}

#endif

const ImageCodec jpeg_codec = {
    "JPEG",
    "libjpeg-dev and libexif-dev",
#ifdef HAVE_JPEG
    read_jpeg,
    write_jpeg,
#endif
};

/* JPEG through libjpeg. */
#include "media/image/codecs.h"

#ifdef HAVE_JPEG
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* jpeglib.h needs stdio.h first, and jerror.h needs jpeglib.h. */
#include <jpeglib.h>

#include <jerror.h>

enum {
    MAX_SCANS = 500, /* each scan of a progressive file costs a pass over the picture, and only a few bytes */
    QUALITY = 92
};

/* libjpeg reports failure by a call that must not return. */
typedef struct JpegErrors {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    Status status;
    bool ran_out; /* of bytes, after which libjpeg supplies the end marker */
} JpegErrors;

static void escape(j_common_ptr codec) {
    JpegErrors *errors = (JpegErrors *)codec->err;
    char text[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, text);
    set_message("%s", errors->ran_out ? "it is cut short" : text);
    if (codec->err->msg_code == JERR_OUT_OF_MEMORY) errors->status = INGOT_OUT_OF_MEMORY;
    longjmp(errors->escape, 1);
}

/* After these warnings libjpeg would make pixels up. The others are about harmless oddities. */
static void on_message(j_common_ptr codec, int level) {
    int code = codec->err->msg_code;
    if (code == JWRN_JPEG_EOF) ((JpegErrors *)codec->err)->ran_out = true;
    if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
                      code == JWRN_BOGUS_PROGRESSION))
        escape(codec);
}

static struct jpeg_error_mgr *catch_errors(JpegErrors *errors, Status status) {
    jpeg_std_error(&errors->manager);
    errors->manager.error_exit = escape;
    errors->manager.emit_message = on_message;
    errors->status = status;
    errors->ran_out = false;
    return &errors->manager;
}

/* ---- Reading ---- */

typedef struct JpegReader {
    struct jpeg_decompress_struct codec;
    struct jpeg_progress_mgr progress;
    JpegErrors errors;
    JOCTET *profile; /* from malloc */
} JpegReader;

static void limit_scans(j_common_ptr codec) {
    if (((j_decompress_ptr)codec)->input_scan_number <= MAX_SCANS) return;
    set_message("it has more than %d scans", MAX_SCANS);
    longjmp(((JpegErrors *)codec->err)->escape, 1);
}

/* A file may end between two scans, which libjpeg does not remark on. Nor can it tell where arithmetic coding
 * was meant to end. */
static bool has_every_scan(const struct jpeg_decompress_struct *codec) {
    for (int c = 0; c < codec->num_components; c++) {
        if (!codec->comp_info[c].quant_table) return false;
        for (int k = 0; codec->coef_bits && k < DCTSIZE2; k++)
            if (codec->coef_bits[c][k] != 0) return false;
    }
    return !codec->arith_code;
}

static Status read_markers(JpegReader *reader, Raster *raster) {
    for (jpeg_saved_marker_ptr marker = reader->codec.marker_list; marker && !raster->orientation;
         marker = marker->next)
        if (marker->data_length > 6 && memcmp(marker->data, "Exif", 5) == 0)
            raster->orientation = exif_orientation(marker->data, marker->data_length);
    unsigned size;
    if (!jpeg_read_icc_profile(&reader->codec, &reader->profile, &size)) return INGOT_OK;
    return raster_set_profile(raster, reader->profile, size);
}

static Status decompress(JpegReader *reader, const uint8_t *bytes, size_t size, Raster *raster) {
    j_decompress_ptr codec = &reader->codec;
    jpeg_create_decompress(codec);
    codec->progress = &reader->progress;
    jpeg_mem_src(codec, bytes, size);
    jpeg_save_markers(codec, JPEG_APP0 + 1, UINT16_MAX); /* EXIF */
    jpeg_save_markers(codec, JPEG_APP0 + 2, UINT16_MAX); /* ICC */
    jpeg_read_header(codec, TRUE);
    TRY(read_markers(reader, raster));
    int count = codec->num_components;
    codec->out_color_space = count == 1 ? JCS_GRAYSCALE : count == 4 ? JCS_CMYK : JCS_RGB;
    raster->colors = count == 1 ? RASTER_GREY : count == 4 ? RASTER_CMYK : RASTER_RGB;
    raster->inverted = count == 4; /* as Adobe's programs write inks */
    raster->type = INGOT_UINT8;
    TRY(raster_allocate(raster, codec->image_height, codec->image_width));
    jpeg_start_decompress(codec);
    while (codec->output_scanline < codec->output_height)
        jpeg_read_scanlines(codec, &(uint8_t *){raster_row(raster, codec->output_scanline)}, 1);
    return reader->errors.ran_out && !has_every_scan(codec) ? FAIL(INGOT_BAD_FILE, "it is cut short")
                                                            : INGOT_OK;
}

/* Whatever changes before a jump lives outside the function that called setjmp, so its value survives. */
static Status try_decompress(JpegReader *reader, const uint8_t *bytes, size_t size, Raster *raster) {
    if (setjmp(reader->errors.escape)) return reader->errors.status;
    return decompress(reader, bytes, size, raster);
}

static Status read_jpeg(const uint8_t *bytes, size_t size, Raster *raster) {
    JpegReader reader = {.progress.progress_monitor = limit_scans};
    reader.codec.err = catch_errors(&reader.errors, INGOT_BAD_FILE);
    Status status = try_decompress(&reader, bytes, size, raster);
    jpeg_destroy_decompress(&reader.codec);
    free(reader.profile);
    /* FFmpeg has what libjpeg lacks: lossless coding, and samples of 12 bits. */
    int code = reader.errors.manager.msg_code;
    bool is_rare = status != INGOT_OK && (code == JERR_SOF_UNSUPPORTED || code == JERR_BAD_PRECISION);
    return is_rare && ffmpeg_knows_still(bytes, size) ? ffmpeg_codec.read(bytes, size, raster) : status;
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

/* BMP, Netpbm's formats, GIF, JPEG 2000 and every other still picture that FFmpeg decodes. A build without it
 * reads binary PPM alone. */
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "media/image/codecs.h"

#ifdef HAVE_FFMPEG
#include <libavutil/intreadwrite.h>

#include "base/os/file.h"
#include "media/ffmpeg/ffmpeg.h"
#include "vision/frame.h"

/* ---- From a frame ---- */

/* Colours of 4 bits, or of more than 8, would lose levels on their way through swscale. */
static bool needs_own_samples(const AVPixFmtDescriptor *format) {
    bool is_plain = format->flags & AV_PIX_FMT_FLAG_RGB || format->nb_components <= 2;
    return is_plain && !(format->flags & AV_PIX_FMT_FLAG_BAYER) &&
           (format->comp[0].depth > 8 || format->comp[0].depth == 4);
}

static Status copy_samples(const AVFrame *frame, const AVPixFmtDescriptor *format, Raster *raster) {
    int depth = format->comp[0].depth, channels = format->nb_components;
    raster->colors = channels <= 2 ? RASTER_GREY : RASTER_RGB;
    raster->type = depth == 32                             ? INGOT_FLOAT32
                   : format->flags & AV_PIX_FMT_FLAG_FLOAT ? INGOT_FLOAT16
                                                           : INGOT_UINT16;
    if (depth < 16) raster->levels.white = (1 << depth) - 1;
    TRY(raster_allocate(raster, frame->height, frame->width));
    size_t size = ingot_type_size(raster->type);
    SCOPED_POINTER(memory_free) uint8_t *line = memory_alloc((size_t)frame->width, size);
    TRY_ALLOC(line);
    for (int y = 0; y < frame->height; y++)
        for (int c = 0; c < channels; c++) {
            ffmpeg.av_read_image_line2(line, (const uint8_t **)frame->data, frame->linesize, format, 0, y, c,
                                       frame->width, 0, (int)size);
            uint8_t *sample = raster_row(raster, y) + (size_t)c * size;
            for (size_t x = 0; x < (size_t)frame->width; x++, sample += (size_t)channels * size)
                memcpy(sample, line + x * size, size);
        }
    return INGOT_OK;
}

static void free_scaler(struct SwsContext **scaler) {
    ffmpeg.sws_freeContext(*scaler);
}

Status raster_from_frame(const AVFrame *frame, Raster *raster) {
    const AVPixFmtDescriptor *format = ffmpeg.av_pix_fmt_desc_get(frame->format);
    raster->alpha = format->flags & AV_PIX_FMT_FLAG_ALPHA ? ALPHA_STRAIGHT : ALPHA_NONE;
    if (needs_own_samples(format)) return copy_samples(frame, format, raster);
    raster->colors = RASTER_RGB;
    raster->type = INGOT_UINT8;
    TRY(raster_allocate(raster, frame->height, frame->width));
    AVFrame rgb = {.data = {raster->samples},
                   .linesize = {(int)raster_row_bytes(raster)},
                   .width = raster->width,
                   .height = raster->height,
                   .format = raster->alpha ? AV_PIX_FMT_RGBA : AV_PIX_FMT_RGB24};
    SCOPED(free_scaler) struct SwsContext *scaler = NULL;
    return ffmpeg_convert(&scaler, frame, &rgb);
}

/* ---- Decoding ---- */

typedef struct StillDecoder {
    AVCodecContext *context;
    AVPacket *packet; /* the whole file, which zeros follow */
    AVFrame *frame;
} StillDecoder;

static void decoder_free(StillDecoder *decoder) {
    if (!decoder->context) return;
    ffmpeg.av_frame_free(&decoder->frame);
    ffmpeg.av_packet_free(&decoder->packet);
    ffmpeg.avcodec_free_context(&decoder->context);
}

/* The packet is the file and then `padding` zeros. */
static Status decoder_open(StillDecoder *decoder, enum AVCodecID id, const uint8_t *bytes, size_t size,
                           size_t padding) {
    TRY_FOREIGN_ALLOC(decoder->context = ffmpeg.avcodec_alloc_context3(ffmpeg.avcodec_find_decoder(id)));
    TRY_FOREIGN_ALLOC(decoder->packet = ffmpeg.av_packet_alloc());
    TRY_FOREIGN_ALLOC(decoder->frame = ffmpeg.av_frame_alloc());
    decoder->context->max_pixels = FRAME_MAX_PIXELS;
    decoder->context->err_recognition = AV_EF_EXPLODE;
    decoder->context->strict_std_compliance = id == AV_CODEC_ID_JPEG2000; /* or it makes up what is missing */
    AVDictionary *settings = NULL;
    int code = ffmpeg.av_dict_set(&settings, "apply_trc", "iec61966_2_1", 0); /* OpenEXR holds linear light */
    if (code >= 0) code = ffmpeg.avcodec_open2(decoder->context, NULL, &settings);
    ffmpeg.av_dict_free(&settings);
    TRY_FFMPEG(code, INGOT_UNSUPPORTED);
    TRY_FFMPEG(ffmpeg.av_new_packet(decoder->packet, (int)min64((int64_t)(size + padding), INT32_MAX)),
               INGOT_UNSUPPORTED);
    memset(mempcpy(decoder->packet->data, bytes, size), 0, padding);
    return INGOT_OK;
}

static Status decode(StillDecoder *decoder) {
    if (ffmpeg.avcodec_send_packet(decoder->context, decoder->packet) < 0 ||
        ffmpeg.avcodec_receive_frame(decoder->context, decoder->frame) < 0)
        return FAIL(INGOT_BAD_FILE,
                    "it is cut short, damaged, past the limit of %d megapixels, or of a rare "
                    "kind that must be converted to PNG",
                    FRAME_MAX_PIXELS / 1000000);
    decoder->frame->color_range = AVCOL_RANGE_JPEG;
    return INGOT_OK;
}

/* Run-length coding packs only so much, so a small file need not have FFmpeg fill a vast frame. */
static Status decode_uncompressed(StillDecoder *decoder) {
    enum {
        MOST_PIXELS_PER_BYTE = 1024
    };
    decoder->context->max_pixels =
        min64(FRAME_MAX_PIXELS, (int64_t)decoder->packet->size * MOST_PIXELS_PER_BYTE);
    return decode(decoder);
}

/* ---- BMP ---- */

enum {
    BMP_FILE_SIZE = 2,
    BMP_PIXELS_AT = 10,
    BMP_HEADER_SIZE = 14,
    BMP_OS2_BITS = 24,
    BMP_BITS = 28,
    BMP_COMPRESSION = 30,
    BMP_PIXELS_SIZE = 34
};

/* FFmpeg takes a BMP that is cut short for one whose rows have no padding, or whose runs end early. */
static bool bmp_is_whole(const uint8_t *file, size_t size, const AVFrame *frame) {
    bool is_os2 = AV_RL32(file + BMP_HEADER_SIZE) == 12;
    bool has_runs = !is_os2 && (file[BMP_COMPRESSION] == 1 || file[BMP_COMPRESSION] == 2);
    int64_t row = divide_up((int64_t)frame->width * file[is_os2 ? BMP_OS2_BITS : BMP_BITS], 8);
    int64_t pixels =
        has_runs ? AV_RL32(file + BMP_PIXELS_SIZE) : (frame->height - 1) * round_up(row, 4) + row;
    return AV_RL32(file + BMP_PIXELS_AT) + pixels <= (int64_t)size;
}

static Status read_bmp(const uint8_t *bytes, size_t size, Raster *raster) {
    /* Viewers need neither the size in the header nor the padding of the last row, so some writers leave them
     * out. FFmpeg needs both. */
    SCOPED(decoder_free) StillDecoder decoder = {0};
    TRY(decoder_open(&decoder, AV_CODEC_ID_BMP, bytes, size, 3));
    uint8_t *file = decoder.packet->data;
    if (size > 6) AV_WL32(file + BMP_FILE_SIZE, (uint32_t)decoder.packet->size);
    TRY(decode_uncompressed(&decoder));
    if (!bmp_is_whole(file, size, decoder.frame)) return FAIL(INGOT_BAD_FILE, "it is cut short");
    /* A pixel's fourth byte is alpha only where a mask says so. */
    if (decoder.frame->format == AV_PIX_FMT_BGRA && !file[BMP_COMPRESSION])
        decoder.frame->format = AV_PIX_FMT_BGR0;
    return raster_from_frame(decoder.frame, raster);
}

/* ---- PBM, PGM and PPM ---- */

/* FFmpeg's scaling overflows if the maximum is in the upper half of 8 or 16 bits, which turns white black. So
 * this hides such a maximum from it. Returns the level that white will then have, or 0 if the file's is
 * merely that of its type. */
static int hide_maximum(char *file) {
    if (!strchr("2356", file[1])) return 0;
    char *next = file + 2;
    long maximum = 0;
    for (int i = 0; i < 3; i++) { /* after the width and the height */
        while (*(next += strspn(next, " \t\r\n")) == '#')
            next += strcspn(next, "\r\n");
        maximum = strtol(next, &next, 10);
    }
    int full = maximum > UINT8_MAX ? UINT16_MAX : UINT8_MAX;
    if (maximum >= full) return 0;
    if (maximum <= full / 2) return full;
    const char *digits = full == UINT8_MAX ? "255" : "65535";
    for (size_t i = strlen(digits); i > 0;)
        *--next = digits[--i];
    return (int)maximum;
}

static Status read_pnm(const uint8_t *bytes, size_t size, Raster *raster) {
    SCOPED(decoder_free) StillDecoder decoder = {0};
    TRY(decoder_open(&decoder, AV_CODEC_ID_PPM, bytes, size, 0)); /* which takes PBM and PGM too */
    raster->levels.white = hide_maximum((char *)decoder.packet->data);
    TRY(decode_uncompressed(&decoder));
    return raster_from_frame(decoder.frame, raster);
}

/* ---- The others ---- */

static Status read_gif(const uint8_t *bytes, size_t size, Raster *raster) {
    SCOPED_POINTER(fclose) FILE *stream = fmemopen((void *)bytes, size, "r");
    TRY_FOREIGN_ALLOC(stream);
    raster->frames_left_out = gif_count_frames(stream, INT64_MAX) - 1;
    if (raster->frames_left_out < 0) return FAIL(INGOT_BAD_FILE, "it is cut short");
    SCOPED(decoder_free) StillDecoder decoder = {0};
    TRY(decoder_open(&decoder, AV_CODEC_ID_GIF, bytes, size, 0));
    TRY(decode(&decoder));
    return raster_from_frame(decoder.frame, raster);
}

/* Targa has no signature, but few other files have a header with its numbers. */
static bool is_targa(const uint8_t *bytes, size_t size) {
    enum {
        HAS_PALETTE = 1,
        KIND = 2,
        WIDTH = 12,
        HEIGHT = 14,
        BITS = 16,
        HEADER_SIZE = 18
    };
    static const uint8_t depths[] = {8, 15, 16, 24, 32};
    if (size <= HEADER_SIZE) return false;
    int kind = bytes[KIND] & ~8; /* that bit means runs */
    return kind >= 1 && kind <= 3 && bytes[HAS_PALETTE] == (kind == 1) && AV_RL16(bytes + WIDTH) &&
           AV_RL16(bytes + HEIGHT) && memchr(depths, bytes[BITS], sizeof depths);
}

/* FFmpeg calls a still format NAME_pipe, after its codec. SVG, which can name other files, is not taken. */
static enum AVCodecID still_codec(const uint8_t *bytes, size_t size) {
    const char *format = ffmpeg_probe(bytes, size), *suffix = strstr(format, "_pipe");
    if (!*format && is_targa(bytes, size)) return AV_CODEC_ID_TARGA;
    if (size > 3 && !memcmp(bytes, "P7\n", 3)) return AV_CODEC_ID_PAM; /* which its probe misses */
    if (!suffix || !strcmp(format, "svg_pipe")) return AV_CODEC_ID_NONE;
    if (!strcmp(format, "j2k_pipe")) return AV_CODEC_ID_JPEG2000;
    if (!strcmp(format, "jpeg_pipe")) return AV_CODEC_ID_MJPEG;
    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)(suffix - format), format);
    const AVCodecDescriptor *codec = ffmpeg.avcodec_descriptor_get_by_name(name);
    return codec ? codec->id : AV_CODEC_ID_NONE;
}

bool ffmpeg_knows_still(const uint8_t *bytes, size_t size) {
    return still_codec(bytes, size) != AV_CODEC_ID_NONE;
}

static Status read_other(const uint8_t *bytes, size_t size, Raster *raster) {
    enum AVCodecID id = still_codec(bytes, size);
    if (id == AV_CODEC_ID_NONE) return FAIL(INGOT_BAD_FILE, "it is cut short or damaged");
    static const uint8_t qoi_end[8] = {[7] = 1}; /* which FFmpeg does not look for */
    if (size >= sizeof qoi_end && !memcmp(bytes, "qoif", 4) &&
        memcmp(bytes + size - sizeof qoi_end, qoi_end, sizeof qoi_end) != 0)
        return FAIL(INGOT_BAD_FILE, "it is cut short");
    SCOPED(decoder_free) StillDecoder decoder = {0};
    TRY(decoder_open(&decoder, id, bytes, size, 0));
    TRY(decode(&decoder));
    TRY(raster_from_frame(decoder.frame, raster));
    int bits = decoder.context->bits_per_raw_sample;
    if (raster->type == INGOT_UINT16 && raster->levels.white == 0 && bits > 0 && bits < 16)
        raster->levels.white = UINT16_MAX; /* the decoder has stretched them */
    if (id == AV_CODEC_ID_EXR) raster->levels.white = 1;
    /* PFM's rows start at the bottom, which FFmpeg heeds only from version 6. */
    if (LIBAVCODEC_VERSION_MAJOR < 60 && *bytes == 'P' && type_is_float(raster->type))
        raster->orientation = 4;
    return INGOT_OK;
}

const ImageCodec bmp_codec = {"BMP", .read = read_bmp, .load = ffmpeg_load};
const ImageCodec pnm_codec = {"PPM", .read = read_pnm, .load = ffmpeg_load};
const ImageCodec gif_codec = {"GIF", .read = read_gif, .load = ffmpeg_load};
const ImageCodec ffmpeg_codec = {"JPEG 2000", .read = read_other, .load = ffmpeg_load};
#else

static Status read_ppm(const uint8_t *bytes, size_t size, Raster *raster) {
    char header[64] = "", *end;
    memcpy(header, bytes, (size_t)min64((int64_t)size, sizeof header - 1));
    long width = strtol(header + 2, &end, 10), height = strtol(end, &end, 10);
    if (header[1] != '6' || strtol(end, &end, 10) != 255)
        return FAIL(INGOT_UNSUPPORTED,
                    "this build reads only binary PPM of 8 bits, without comments; convert it to PNG");
    *raster = (Raster){.colors = RASTER_RGB, .type = INGOT_UINT8};
    TRY(raster_allocate(raster, height, width));
    size_t start = (size_t)(end + 1 - header), length = (size_t)(3 * height * width);
    if (start + length > size) return FAIL(INGOT_BAD_FILE, "it is cut short");
    memcpy(raster->samples, bytes + start, length);
    return INGOT_OK;
}

bool ffmpeg_knows_still(const uint8_t *bytes, size_t size) {
    (void)bytes, (void)size;
    return false;
}

#define PACKAGES "libavformat-dev, libavfilter-dev and libswscale-dev"
const ImageCodec bmp_codec = {"BMP", PACKAGES}, pnm_codec = {"PPM", NULL, read_ppm},
                 gif_codec = {"GIF", PACKAGES}, ffmpeg_codec = {"JPEG 2000", PACKAGES};
#endif

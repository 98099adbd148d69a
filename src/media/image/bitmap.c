/* BMP and Netpbm's formats (PBM, PGM and PPM), through FFmpeg. A build without it reads binary PPM alone. */
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "media/image/codecs.h"

#ifdef HAVE_FFMPEG
#include <libavutil/intreadwrite.h>

#include "media/ffmpeg/ffmpeg.h"
#include "vision/frame.h"

/* Run-length coding packs no more than this, so a small file cannot have FFmpeg fill a vast frame. */
#define MOST_PIXELS_PER_BYTE 1024

typedef struct BitmapDecoder {
    AVCodecContext *context;
    AVPacket *packet;
    AVFrame *frame;
    struct SwsContext *scaler;
} BitmapDecoder;

/* FFmpeg's scaling of a PGM or PPM overflows if the maximum is in the upper half of 8 or 16 bits, which turns
 * white black. So this hides such a maximum from it. Returns the one that its samples will then have. */
static int hide_maximum(char *file) {
    if (!strchr("2356", file[1])) return UINT8_MAX;
    char *next = file + 2;
    long maximum = 0;
    for (int i = 0; i < 3; i++) { /* after the width and the height */
        while (*(next += strspn(next, " \t\r\n")) == '#')
            next += strcspn(next, "\r\n");
        maximum = strtol(next, &next, 10);
    }
    int full = maximum > UINT8_MAX ? UINT16_MAX : UINT8_MAX;
    if (maximum <= full / 2 || maximum > full) return full;
    const char *digits = full == UINT8_MAX ? "255" : "65535";
    for (size_t i = strlen(digits); i > 0;)
        *--next = digits[--i];
    return (int)maximum;
}

/* Also for colours of 16 or 4 bits, which swscale would take through YUV, and lose levels on the way. */
static void scale_to_8_bits(const AVFrame *frame, int maximum, Image *image) {
    bool is_grey = frame->format == AV_PIX_FMT_GRAY8 || frame->format == AV_PIX_FMT_GRAY16;
    bool is_wide = frame->format == AV_PIX_FMT_GRAY16 || frame->format == AV_PIX_FMT_RGB48;
    bool is_packed = frame->format == AV_PIX_FMT_RGB444;
    uint8_t *out = image->pixels;
    for (ptrdiff_t y = 0; y < image->height; y++) {
        const uint8_t *row = frame->data[0] + y * frame->linesize[0];
        for (int i = 0; i < 3 * image->width; i++) {
            int at = is_grey || is_packed ? i / 3 : i,
                sample = is_wide || is_packed ? ((const uint16_t *)row)[at] : row[at];
            if (is_packed) sample = sample >> (8 - 4 * (i % 3)) & 15;
            *out++ = (uint8_t)((min64(sample, maximum) * UINT8_MAX + maximum / 2) / maximum);
        }
    }
}

/* FFmpeg takes a BMP that is cut short for one whose rows have no padding, or whose runs end early. */
static bool bmp_is_whole(const uint8_t *file, size_t size, const AVFrame *frame) {
    enum {
        PIXELS_AT = 10,
        HEADER_SIZE = 14,
        OS2_BITS = 24,
        BITS = 28,
        COMPRESSION = 30,
        PIXELS_SIZE = 34
    };
    bool is_os2 = AV_RL32(file + HEADER_SIZE) == 12;
    bool has_runs = !is_os2 && (file[COMPRESSION] == 1 || file[COMPRESSION] == 2);
    int64_t row = divide_up((int64_t)frame->width * file[is_os2 ? OS2_BITS : BITS], 8);
    int64_t pixels = has_runs ? AV_RL32(file + PIXELS_SIZE) : (frame->height - 1) * round_up(row, 4) + row;
    return AV_RL32(file + PIXELS_AT) + pixels <= (int64_t)size;
}

static void decoder_free(BitmapDecoder *decoder) {
    ffmpeg.sws_freeContext(decoder->scaler);
    ffmpeg.av_frame_free(&decoder->frame);
    ffmpeg.av_packet_free(&decoder->packet);
    ffmpeg.avcodec_free_context(&decoder->context);
}

static Status read_bitmap(const uint8_t *bytes, size_t size, StoredImage *stored) {
    TRY(ffmpeg_load());
    bool is_bmp = *bytes == 'B';
    /* The decoder of PPM takes PBM and PGM too. */
    const AVCodec *codec = ffmpeg.avcodec_find_decoder(is_bmp ? AV_CODEC_ID_BMP : AV_CODEC_ID_PPM);
    SCOPED(decoder_free)
    BitmapDecoder decoder = {ffmpeg.avcodec_alloc_context3(codec), ffmpeg.av_packet_alloc(),
                             ffmpeg.av_frame_alloc()};
    TRY_FOREIGN_ALLOC(decoder.context && decoder.packet && decoder.frame);
    decoder.context->max_pixels = min64(FRAME_MAX_PIXELS, (int64_t)size * MOST_PIXELS_PER_BYTE);
    decoder.context->err_recognition = AV_EF_EXPLODE;
    TRY_FFMPEG(ffmpeg.avcodec_open2(decoder.context, NULL, NULL), INGOT_UNSUPPORTED);
    /* Viewers need neither the size in a BMP's header nor the padding of its last row, so some writers leave
     * them out. FFmpeg needs both. */
    size_t padded = size + (is_bmp ? 3 : 0);
    TRY_FFMPEG(ffmpeg.av_new_packet(decoder.packet, (int)min64((int64_t)padded, INT32_MAX)),
               INGOT_UNSUPPORTED);
    uint8_t *file = decoder.packet->data; /* zeros follow it */
    memset(mempcpy(file, bytes, size), 0, padded - size);
    if (is_bmp && size > 6) AV_WL32(file + 2, (uint32_t)padded);
    int maximum = is_bmp ? UINT8_MAX : hide_maximum((char *)file);
    if (ffmpeg.avcodec_send_packet(decoder.context, decoder.packet) < 0 ||
        ffmpeg.avcodec_receive_frame(decoder.context, decoder.frame) < 0)
        return FAIL(INGOT_BAD_FILE,
                    "it is cut short, damaged, past the limit of %d megapixels, or of a rare "
                    "kind that must be converted to PNG",
                    FRAME_MAX_PIXELS / 1000000);
    if (is_bmp && !bmp_is_whole(file, size, decoder.frame)) return FAIL(INGOT_BAD_FILE, "it is cut short");
    Image *image = &stored->image;
    TRY(image_create(decoder.frame->height, decoder.frame->width, image));
    if (decoder.frame->format == AV_PIX_FMT_RGB444) maximum = 15;
    if (maximum != UINT8_MAX) {
        scale_to_8_bits(decoder.frame, maximum, image);
        return INGOT_OK;
    }
    decoder.frame->color_range = AVCOL_RANGE_JPEG;
    AVFrame rgb = {.data = {image->pixels},
                   .linesize = {3 * image->width},
                   .width = image->width,
                   .height = image->height,
                   .format = AV_PIX_FMT_RGB24};
    return ffmpeg_convert(&decoder.scaler, decoder.frame, &rgb);
}

const ImageCodec bmp_codec = {"BMP", "libavformat-dev and libswscale-dev", read_bitmap},
                 pnm_codec = {"PPM", NULL, read_bitmap};
#else

static Status read_ppm(const uint8_t *bytes, size_t size, StoredImage *stored) {
    char header[64] = "", *end;
    memcpy(header, bytes, (size_t)min64((int64_t)size, sizeof header - 1));
    long width = strtol(header + 2, &end, 10), height = strtol(end, &end, 10);
    if (header[1] != '6' || strtol(end, &end, 10) != 255)
        return FAIL(INGOT_UNSUPPORTED,
                    "this build reads only binary PPM of 8 bits, without comments; convert it to PNG");
    TRY(image_create(height, width, &stored->image));
    size_t start = (size_t)(end + 1 - header), length = (size_t)(3 * height * width);
    if (start + length > size) return FAIL(INGOT_BAD_FILE, "it is cut short");
    memcpy(stored->image.pixels, bytes + start, length);
    return INGOT_OK;
}

const ImageCodec bmp_codec = {"BMP", "libavformat-dev and libswscale-dev"},
                 pnm_codec = {"PPM", NULL, read_ppm};
#endif

/* BMP and Netpbm's formats (PBM, PGM and PPM), through FFmpeg. A build without it reads binary PPM alone. */
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "media/image/codecs.h"

#ifdef HAVE_FFMPEG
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

/* swscale would take these through YUV, and lose a level on the way. */
static void round_to_8_bits(const AVFrame *frame, Image *image) {
    bool is_grey = frame->format == AV_PIX_FMT_GRAY16;
    uint8_t *out = image->pixels;
    for (ptrdiff_t y = 0; y < image->height; y++) {
        const uint16_t *row = (const uint16_t *)(frame->data[0] + y * frame->linesize[0]);
        for (int i = 0; i < 3 * image->width; i++)
            *out++ = (uint8_t)((row[is_grey ? i / 3 : i] + 128) / 257);
    }
}

static void decoder_free(BitmapDecoder *decoder) {
    ffmpeg.sws_freeContext(decoder->scaler);
    ffmpeg.av_frame_free(&decoder->frame);
    ffmpeg.av_packet_free(&decoder->packet);
    ffmpeg.avcodec_free_context(&decoder->context);
}

static Status read_bitmap(const uint8_t *bytes, size_t size, StoredImage *stored) {
    TRY(ffmpeg_load());
    /* The decoder of PPM takes its kin too. */
    const AVCodec *codec = ffmpeg.avcodec_find_decoder(*bytes == 'B' ? AV_CODEC_ID_BMP : AV_CODEC_ID_PPM);
    SCOPED(decoder_free)
    BitmapDecoder decoder = {ffmpeg.avcodec_alloc_context3(codec), ffmpeg.av_packet_alloc(),
                             ffmpeg.av_frame_alloc()};
    TRY_FOREIGN_ALLOC(decoder.context && decoder.packet && decoder.frame);
    decoder.context->max_pixels = min64(FRAME_MAX_PIXELS, (int64_t)size * MOST_PIXELS_PER_BYTE);
    decoder.context->err_recognition = AV_EF_EXPLODE;
    TRY_FFMPEG(ffmpeg.avcodec_open2(decoder.context, NULL, NULL), INGOT_UNSUPPORTED);
    TRY_FFMPEG(ffmpeg.av_new_packet(decoder.packet, (int)min64((int64_t)size, INT32_MAX)), INGOT_UNSUPPORTED);
    memcpy(decoder.packet->data, bytes, size);
    /* Viewers ignore the size in a BMP's header, so some writers leave it out. FFmpeg does not. */
    if (*bytes == 'B' && size > 6) memcpy(decoder.packet->data + 2, &(uint32_t){(uint32_t)size}, 4);
    if (ffmpeg.avcodec_send_packet(decoder.context, decoder.packet) < 0 ||
        ffmpeg.avcodec_receive_frame(decoder.context, decoder.frame) < 0)
        return FAIL(INGOT_BAD_FILE, "it is cut short or damaged, or past the limit of %d megapixels",
                    FRAME_MAX_PIXELS / 1000000);
    Image *image = &stored->image;
    TRY(image_create(decoder.frame->height, decoder.frame->width, image));
    if (decoder.frame->format == AV_PIX_FMT_GRAY16 || decoder.frame->format == AV_PIX_FMT_RGB48) {
        round_to_8_bits(decoder.frame, image);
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

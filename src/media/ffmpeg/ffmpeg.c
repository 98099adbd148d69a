#include "media/ffmpeg/ffmpeg.h"

#ifdef HAVE_FFMPEG
#include <pthread.h>

#include "base/arith.h"

Ffmpeg ffmpeg;
static Library library; /* the last that was tried */

/* Only the major versions of the headers will do, since the structs change between them. */
static void load(void) {
#define FFMPEG_SYMBOL(function) SYMBOL_IN(ffmpeg, function)
    static const Symbol avformat[] = {AVFORMAT_FUNCTIONS(FFMPEG_SYMBOL)};
    static const Symbol swscale[] = {SWSCALE_FUNCTIONS(FFMPEG_SYMBOL)};
    library_load(&library, (const char *[]){"libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR), NULL},
                 avformat, COUNT_OF(avformat));
    if (!library.handle) return;
    ffmpeg.av_log_set_level(AV_LOG_QUIET);
    ffmpeg.avformat_network_init();
    library_load(&library, (const char *[]){"libswscale.so." AV_STRINGIFY(LIBSWSCALE_VERSION_MAJOR), NULL},
                 swscale, COUNT_OF(swscale));
}

Status ffmpeg_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (library.handle) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "FFmpeg's libraries, which video and some image formats need, did not load (%s); install the "
                "package ffmpeg",
                library.error);
}

Status ffmpeg_failure(int code, Status status) {
    char text[AV_ERROR_MAX_STRING_SIZE];
    ffmpeg.av_strerror(code, text, sizeof text);
    return FAIL(code == AVERROR(ENOMEM) ? INGOT_OUT_OF_MEMORY : status, "%s", text);
}

void ffmpeg_free_frame(AVFrame **frame) {
    ffmpeg.av_frame_free(frame);
}

const char *ffmpeg_probe(const uint8_t *bytes, size_t size) {
    if (ffmpeg_load() != INGOT_OK) return "";
    uint8_t start[FFMPEG_PROBE_BYTES + AVPROBE_PADDING_SIZE] = {0};
    AVProbeData probe = {"", start, (int)min64((int64_t)size, FFMPEG_PROBE_BYTES)};
    memcpy(start, bytes, (size_t)probe.buf_size);
    int score;
    const AVInputFormat *format = ffmpeg.av_probe_input_format3(&probe, true, &score);
    return format && score > AVPROBE_SCORE_RETRY ? format->name : "";
}

Status ffmpeg_convert(struct SwsContext **scaler, const AVFrame *from, AVFrame *to) {
    enum {
        UNCHANGED = 1 << 16 /* contrast and saturation */
    };
    *scaler = ffmpeg.sws_getCachedContext(
        *scaler, from->width, from->height, from->format, to->width, to->height, to->format,
        SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, NULL, NULL, NULL);
    if (!*scaler) return FAIL(INGOT_UNSUPPORTED, "FFmpeg cannot convert its pixels");
    /* swscale may take RGB to RGB by way of YUV, and must then go there and back by one matrix. */
    bool to_rgb = ffmpeg.av_pix_fmt_desc_get(to->format)->flags & AV_PIX_FMT_FLAG_RGB;
    ffmpeg.sws_setColorspaceDetails(*scaler, ffmpeg.sws_getCoefficients(from->colorspace),
                                    from->color_range == AVCOL_RANGE_JPEG,
                                    ffmpeg.sws_getCoefficients(to_rgb ? from->colorspace : to->colorspace),
                                    to->color_range == AVCOL_RANGE_JPEG, 0, UNCHANGED, UNCHANGED);
    TRY_FFMPEG(ffmpeg.sws_scale(*scaler, (const uint8_t *const *)from->data, from->linesize, 0, from->height,
                                to->data, to->linesize),
               INGOT_UNSUPPORTED);
    return INGOT_OK;
}

#endif

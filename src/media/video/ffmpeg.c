#include "media/video/video.h"

#ifdef HAVE_FFMPEG
#include <pthread.h>

#include "base/arith.h"
#include "media/video/ffmpeg.h"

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
                "FFmpeg's libraries, which video needs, did not load (%s); install the package ffmpeg",
                library.error);
}

Status ffmpeg_failure(int code, Status status) {
    char text[AV_ERROR_MAX_STRING_SIZE];
    ffmpeg.av_strerror(code, text, sizeof text);
    return FAIL(code == AVERROR(ENOMEM) ? INGOT_OUT_OF_MEMORY : status, "%s", text);
}

Status ffmpeg_convert(struct SwsContext **scaler, const AVFrame *from, AVFrame *to) {
    enum {
        UNCHANGED = 1 << 16 /* contrast and saturation */
    };
    *scaler = ffmpeg.sws_getCachedContext(
        *scaler, from->width, from->height, from->format, to->width, to->height, to->format,
        SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, NULL, NULL, NULL);
    if (!*scaler) return FAIL(INGOT_UNSUPPORTED, "FFmpeg cannot convert its pixels");
    ffmpeg.sws_setColorspaceDetails(*scaler, ffmpeg.sws_getCoefficients(from->colorspace),
                                    from->color_range == AVCOL_RANGE_JPEG,
                                    ffmpeg.sws_getCoefficients(to->colorspace),
                                    to->color_range == AVCOL_RANGE_JPEG, 0, UNCHANGED, UNCHANGED);
    TRY_FFMPEG(ffmpeg.sws_scale(*scaler, (const uint8_t *const *)from->data, from->linesize, 0, from->height,
                                to->data, to->linesize),
               INGOT_UNSUPPORTED);
    return INGOT_OK;
}

Status video_check_support(void) {
    return ffmpeg_load();
}

#else
#include "media/video/video_writer.h"

/* Nothing can be opened, so nothing else is ever reached. */

Status video_check_support(void) {
#ifdef STATIC_BUILD
    return FAIL(INGOT_UNSUPPORTED,
                "FFmpeg is not in this build, which is static; for video, build Ingot where it runs");
#else
    return FAIL(INGOT_UNSUPPORTED, "FFmpeg is not in this build; for video, install libavformat-dev and "
                                   "libswscale-dev, and build Ingot again");
#endif
}

Status video_open(const VideoRequest *request, Video **video) {
    (void)request, *video = NULL;
    return video_check_support();
}

Status video_read(Video *video, Picture *picture) {
    (void)video, (void)picture;
    return video_check_support();
}

void video_close(Video *video) {
    (void)video;
}

Status decoded_to_image(const struct AVFrame *decoded, Image *image) {
    (void)decoded, *image = (Image){0};
    return video_check_support();
}

void decoded_release(struct AVFrame *decoded) {
    (void)decoded;
}

Status video_writer_open(const char *path, const Picture *first, VideoWriter **writer) {
    (void)path, (void)first, *writer = NULL;
    return video_check_support();
}

Status video_writer_add(VideoWriter *writer, const Image *image, double timestamp_ms) {
    (void)writer, (void)image, (void)timestamp_ms;
    return video_check_support();
}

Status video_writer_finish(VideoWriter *writer, Status status) {
    (void)writer;
    return status;
}
#endif

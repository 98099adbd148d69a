/* Video in a build without FFmpeg. Nothing can be opened, so nothing else is ever reached. */
#include "media/video/video.h"
#include "media/video/video_writer.h"

#ifndef HAVE_FFMPEG
Status video_check_support(void) {
#ifdef STATIC_BUILD
    return FAIL(INGOT_UNSUPPORTED,
                "FFmpeg is not in this build, which is static; for video, build Ingot where it runs");
#else
    return FAIL(INGOT_UNSUPPORTED, "FFmpeg is not in this build; for video, install libavformat-dev, "
                                   "libavfilter-dev and libswscale-dev, and build Ingot again");
#endif
}

Status video_open(const VideoRequest *request, Video **opened) {
    (void)request, *opened = NULL;
    return video_check_support();
}

Status video_read(Video *video, Picture *picture) {
    (void)video, (void)picture;
    return video_check_support();
}

void video_close(Video *video) {
    (void)video;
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

#include "media/video/picture.h"

#include <string.h>

#ifdef HAVE_FFMPEG
#include "media/ffmpeg/ffmpeg.h"

/* swscale may write past the end of a row, so it gets a padded frame of FFmpeg's own. */
Status frame_to_image(struct SwsContext **scaler, const AVFrame *decoded, int width, Image *image) {
    TRY(image_create(decoded->height, width, image));
    SCOPED(ffmpeg_free_frame) AVFrame *rgb = ffmpeg.av_frame_alloc();
    TRY_FOREIGN_ALLOC(rgb);
    rgb->format = AV_PIX_FMT_RGB24;
    rgb->color_range = AVCOL_RANGE_JPEG;
    rgb->height = decoded->height;
    rgb->width = width;
    TRY_FFMPEG(ffmpeg.av_frame_get_buffer(rgb, 0), INGOT_UNSUPPORTED);
    TRY(ffmpeg_convert(scaler, decoded, rgb));
    size_t row_bytes = 3 * (size_t)image->width;
    for (size_t y = 0; y < (size_t)image->height; y++)
        memcpy(image->pixels + y * row_bytes, rgb->data[0] + y * (size_t)rgb->linesize[0], row_bytes);
    return INGOT_OK;
}
#endif

Status picture_to_image(const Picture *picture, Image *image) {
#ifdef HAVE_FFMPEG
    if (picture->decoded) {
        struct SwsContext *scaler = NULL;
        Status status = frame_to_image(&scaler, picture->decoded, picture->decoded->width, image);
        ffmpeg.sws_freeContext(scaler);
        return status;
    }
#endif
    TRY(image_create(picture->image.height, picture->image.width, image));
    memcpy(image->pixels, picture->image.pixels, (size_t)image->height * (size_t)image->width * 3);
    return INGOT_OK;
}

void picture_free(Picture *picture) {
#ifdef HAVE_FFMPEG
    if (picture->decoded) ffmpeg.av_frame_free(&picture->decoded);
#endif
    image_free(&picture->image);
    picture->frame = (ingot_frame){0};
}

#include "media/video/picture.h"

#include <string.h>

#ifdef HAVE_FFMPEG
#include "base/arith.h"
#include "media/ffmpeg/ffmpeg.h"
#include "vision/pixel_format.h"

/* Fills in what the stream leaves unsaid. Grey and JPEG's formats have the full range. */
static void settle_color(AVFrame *frame, ingot_color usual) {
    bool implies_full = frame->format == AV_PIX_FMT_YUVJ420P || frame->format == AV_PIX_FMT_YUVJ422P ||
                        frame->format == AV_PIX_FMT_YUVJ444P || frame->format == AV_PIX_FMT_GRAY8;
    bool usually_full = usual == INGOT_COLOR_BT601_FULL || usual == INGOT_COLOR_BT709_FULL;
    bool usually_709 = usual == INGOT_COLOR_BT709_LIMITED || usual == INGOT_COLOR_BT709_FULL;
    if (frame->color_range == AVCOL_RANGE_UNSPECIFIED)
        frame->color_range = implies_full || usually_full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    if (frame->colorspace == AVCOL_SPC_UNSPECIFIED || frame->colorspace == AVCOL_SPC_RESERVED)
        frame->colorspace = usually_709 ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M;
}

/* False unless a recipe can read the decoder's own planes. */
static bool borrow_planes(const AVFrame *decoded, ingot_frame *frame) {
    static const struct {
        int theirs;
        ingot_pixel_format ours;
    } formats[] = {{AV_PIX_FMT_YUV420P, INGOT_PIXELS_I420},
                   {AV_PIX_FMT_YUVJ420P, INGOT_PIXELS_I420},
                   {AV_PIX_FMT_NV12, INGOT_PIXELS_NV12},
                   {AV_PIX_FMT_NV21, INGOT_PIXELS_NV21},
                   {AV_PIX_FMT_YUYV422, INGOT_PIXELS_YUYV}};
    size_t f = 0;
    while (f < COUNT_OF(formats) && formats[f].theirs != decoded->format)
        f++;
    bool is_709 = decoded->colorspace == AVCOL_SPC_BT709, is_full = decoded->color_range == AVCOL_RANGE_JPEG;
    bool is_601 = decoded->colorspace == AVCOL_SPC_BT470BG || decoded->colorspace == AVCOL_SPC_SMPTE170M;
    if (f == COUNT_OF(formats) || !(is_601 || is_709)) return false;
    static const ingot_color colors[2][2] = {{INGOT_COLOR_BT601_LIMITED, INGOT_COLOR_BT601_FULL},
                                             {INGOT_COLOR_BT709_LIMITED, INGOT_COLOR_BT709_FULL}};
    *frame = (ingot_frame){formats[f].ours, decoded->height, decoded->width, colors[is_709][is_full]};
    for (int plane = 0; plane < pixel_formats[frame->format].plane_count; plane++) {
        if (decoded->linesize[plane] <= 0) return false;
        frame->planes[plane] = decoded->data[plane];
        frame->pitches[plane] = (size_t)decoded->linesize[plane];
    }
    return true;
}

static void free_frame(AVFrame **frame) {
    ffmpeg.av_frame_free(frame);
}

/* swscale may write past the end of a row, so it gets a padded frame of FFmpeg's own. */
static Status convert_to_rgb(struct SwsContext **scaler, const AVFrame *decoded, Image *image) {
    *image = (Image){0};
    SCOPED(free_frame) AVFrame *rgb = ffmpeg.av_frame_alloc();
    TRY_FOREIGN_ALLOC(rgb);
    rgb->format = AV_PIX_FMT_RGB24;
    rgb->color_range = AVCOL_RANGE_JPEG;
    rgb->height = decoded->height;
    rgb->width = decoded->width;
    TRY_FFMPEG(ffmpeg.av_frame_get_buffer(rgb, 0), INGOT_UNSUPPORTED);
    TRY(ffmpeg_convert(scaler, decoded, rgb));
    TRY(image_create(rgb->height, rgb->width, image));
    size_t row_bytes = 3 * (size_t)image->width;
    for (size_t y = 0; y < (size_t)image->height; y++)
        memcpy(image->pixels + y * row_bytes, rgb->data[0] + y * (size_t)rgb->linesize[0], row_bytes);
    return INGOT_OK;
}

Status picture_from_decoded(Picture *picture, ingot_color usual, int orientation,
                            struct SwsContext **scaler) {
    settle_color(picture->decoded, usual);
    if (orientation == 1 && borrow_planes(picture->decoded, &picture->frame)) return INGOT_OK;
    TRY(convert_to_rgb(scaler, picture->decoded, &picture->image));
    TRY(image_turn_upright(&picture->image, orientation));
    ffmpeg.av_frame_free(&picture->decoded);
    picture->frame = image_frame(&picture->image);
    return INGOT_OK;
}
#endif

Status picture_to_image(const Picture *picture, Image *image) {
#ifdef HAVE_FFMPEG
    if (picture->decoded) {
        struct SwsContext *scaler = NULL;
        Status status = convert_to_rgb(&scaler, picture->decoded, image);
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

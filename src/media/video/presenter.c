#include "media/video/presenter.h"

#ifdef HAVE_FFMPEG
#include <math.h>

#include "base/arith.h"
#include "media/ffmpeg/tone_map.h"
#include "vision/frame.h"
#include "vision/pixel_format.h"

/* ---- Colour ---- */

static bool is_high_definition(const AVFrame *frame) {
    return max64(frame->height, frame->width) >= 1280 || min64(frame->height, frame->width) > 576;
}

/* For a stream that names no matrix. Its primaries and transfer are from one standard with it. */
static enum AVColorSpace likely_matrix(const AVFrame *frame, ingot_color given) {
    enum AVColorPrimaries primaries = frame->color_primaries;
    if (given)
        return given == INGOT_COLOR_BT709_LIMITED || given == INGOT_COLOR_BT709_FULL ? AVCOL_SPC_BT709
                                                                                     : AVCOL_SPC_SMPTE170M;
    if (primaries == AVCOL_PRI_BT709) return AVCOL_SPC_BT709;
    if (primaries == AVCOL_PRI_BT470BG || primaries == AVCOL_PRI_SMPTE170M) return AVCOL_SPC_SMPTE170M;
    if (needs_tone_map(frame)) return AVCOL_SPC_BT2020_NCL;
    return is_high_definition(frame) ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M;
}

/* Fills in what the stream leaves unsaid. RGB, grey and JPEG's formats have the full range. */
static void settle_color(AVFrame *frame, ingot_color given) {
    bool is_rgb = ffmpeg.av_pix_fmt_desc_get(frame->format)->flags & AV_PIX_FMT_FLAG_RGB;
    bool implies_full = frame->format == AV_PIX_FMT_YUVJ420P || frame->format == AV_PIX_FMT_YUVJ422P ||
                        frame->format == AV_PIX_FMT_YUVJ444P || frame->format == AV_PIX_FMT_GRAY8 || is_rgb;
    bool given_full = given == INGOT_COLOR_BT601_FULL || given == INGOT_COLOR_BT709_FULL;
    if (frame->color_range == AVCOL_RANGE_UNSPECIFIED)
        frame->color_range = implies_full || given_full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    if (is_rgb)
        frame->colorspace = AVCOL_SPC_RGB;
    else if (frame->colorspace == AVCOL_SPC_UNSPECIFIED || frame->colorspace == AVCOL_SPC_RESERVED)
        frame->colorspace = likely_matrix(frame, given);
}

static Status convert_to_bt709(Presenter *presenter, AVFrame *frame, AVFrame *result) {
    return tone_map(&presenter->tone_mapper, frame, result);
}

/* ---- Interlacing ---- */

#ifdef AV_FRAME_FLAG_INTERLACED
#define IS_INTERLACED(frame) ((frame)->flags & AV_FRAME_FLAG_INTERLACED)
#define MARK_PROGRESSIVE(frame) ((frame)->flags &= ~AV_FRAME_FLAG_INTERLACED)
#else
#define IS_INTERLACED(frame) ((frame)->interlaced_frame)
#define MARK_PROGRESSIVE(frame) ((frame)->interlaced_frame = 0)
#endif

/* Keeps the earlier field, and interpolates the other's lines where something has moved. The filter holds a
 * frame back until it has the next, so each is sent again as its own successor, which merely passes through.
 * A camera's frames are then no later for it. */
static Status deinterlace(Presenter *presenter, AVFrame *frame, AVFrame *result) {
    static const char filters[] = "bwdif=mode=send_frame:deint=interlaced";
    frame->repeat_pict = 0;
    for (int pass = 0; pass < 2; pass++) {
        frame->pts = presenter->deinterlacer_time++;
        TRY_IN(filter_chain_run(&presenter->deinterlacer, filters, frame, result), "cannot deinterlace it");
        MARK_PROGRESSIVE(frame);
    }
    return result->data[0] ? INGOT_OK : FAIL(INGOT_UNSUPPORTED, "FFmpeg's bwdif gave no frame");
}

/* ---- The shape of the pixels ---- */

/* Players keep the lines, and stretch each to its true length. */
static int shown_width(const AVFrame *frame) {
    AVRational aspect = frame->sample_aspect_ratio;
    if (aspect.num <= 0 || aspect.den <= 0) return frame->width;
    return (int)fmin(fmax(round(frame->width * av_q2d(aspect)), 1), INT32_MAX);
}

static Status stretch(Presenter *presenter, AVFrame *frame, AVFrame *result) {
    result->format = frame->format == AV_PIX_FMT_YUYV422 ? AV_PIX_FMT_YUV420P : frame->format;
    result->height = frame->height;
    result->width = shown_width(frame);
    result->colorspace = frame->colorspace;
    result->color_range = frame->color_range;
    TRY(frame_check_size(result->height, result->width));
    TRY_FFMPEG(ffmpeg.av_frame_get_buffer(result, 0), INGOT_UNSUPPORTED);
    return ffmpeg_convert(&presenter->scaler, frame, result);
}

/* ---- Presenting ---- */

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

/* Replaces the picture's decoded frame with what a step makes of it. */
static Status apply(Status (*step)(Presenter *, AVFrame *, AVFrame *), Presenter *presenter,
                    Picture *picture) {
    SCOPED(ffmpeg_free_frame) AVFrame *result = ffmpeg.av_frame_alloc();
    TRY_FOREIGN_ALLOC(result);
    TRY(step(presenter, picture->decoded, result));
    ffmpeg.av_frame_free(&picture->decoded);
    picture->decoded = TAKE(result);
    return INGOT_OK;
}

Status present(Presenter *presenter, Picture *picture) {
    settle_color(picture->decoded, presenter->color);
    int width = shown_width(picture->decoded);
    if (IS_INTERLACED(picture->decoded) && picture->decoded->height >= 4 && picture->decoded->width >= 4)
        TRY(apply(deinterlace, presenter, picture));
    if (needs_tone_map(picture->decoded)) TRY(apply(convert_to_bt709, presenter, picture));
    if (presenter->orientation == 1 && borrow_planes(picture->decoded, &picture->frame)) {
        if (width == picture->decoded->width) return INGOT_OK;
        TRY(apply(stretch, presenter, picture));
        if (borrow_planes(picture->decoded, &picture->frame)) return INGOT_OK;
    }
    TRY(frame_to_image(&presenter->scaler, picture->decoded, width, &picture->image));
    TRY(image_turn_upright(&picture->image, presenter->orientation));
    ffmpeg.av_frame_free(&picture->decoded);
    picture->frame = image_frame(&picture->image);
    return INGOT_OK;
}

void presenter_free(Presenter *presenter) {
    filter_chain_free(&presenter->deinterlacer);
    filter_chain_free(&presenter->tone_mapper);
    ffmpeg.sws_freeContext(presenter->scaler);
}
#endif

#include "vision/frame.h"

#include "base/arith.h"
#include "vision/names.h"

/* Far beyond any real pitch, and small enough that no offset overflows. */
#define MAX_PITCH ((size_t)INT32_MAX)

/* Cameras that pad the luma rows pad the chroma rows in proportion. */
static size_t default_pitch(const ingot_frame *frame, int plane, size_t row_bytes) {
    size_t pitch = plane == 0 ? 0 : frame->pitches[plane - 1];
    if (plane == 1 && pixel_formats[frame->format].plane_count == 3) pitch = (pitch + 1) / 2;
    return pitch > row_bytes ? pitch : row_bytes;
}

static Status resolve_plane(ingot_frame *frame, int plane) {
    size_t row_bytes = plane_row_bytes(frame->format, plane, frame->width);
    if (frame->pitches[plane] == 0) frame->pitches[plane] = default_pitch(frame, plane, row_bytes);
    if (frame->pitches[plane] < row_bytes || frame->pitches[plane] > MAX_PITCH)
        return FAIL(INGOT_BAD_INPUT,
                    "plane %d of the %s frame has a pitch of %zu bytes, but its rows take %zu", plane,
                    name_of(&pixel_format_names, frame->format), frame->pitches[plane], row_bytes);
    if (frame->planes[plane]) return INGOT_OK;
    if (plane == 0) return FAIL(INGOT_BAD_INPUT, "the frame has no pixels: its first plane is NULL");
    size_t rows_before = plane_rows(frame->format, plane - 1, frame->height);
    frame->planes[plane] = frame->planes[plane - 1] + rows_before * frame->pitches[plane - 1];
    return INGOT_OK;
}

Status frame_check_size(int32_t height, int32_t width) {
    if (height < 1 || width < 1) return FAIL(INGOT_BAD_INPUT, "a frame cannot be %dx%d", height, width);
    if ((int64_t)height * width > FRAME_MAX_PIXELS)
        return FAIL(INGOT_BAD_INPUT, "a frame of %dx%d is past the limit of %d megapixels", height, width,
                    FRAME_MAX_PIXELS / 1000000);
    return INGOT_OK;
}

Status frame_resolve(const ingot_frame *frame, ingot_color default_color, ingot_frame *resolved) {
    if ((unsigned)frame->format >= COUNT_OF(pixel_formats))
        return FAIL(INGOT_BAD_INPUT, "%d is not a pixel format", (int)frame->format);
    if ((unsigned)frame->color >= (unsigned)color_names.count)
        return FAIL(INGOT_BAD_INPUT, "%d is not a colour matrix and range", (int)frame->color);
    for (size_t i = 0; i < COUNT_OF(frame->reserved); i++)
        if (frame->reserved[i])
            return FAIL(INGOT_BAD_INPUT,
                        "the frame's reserved members are not zero; start from a zeroed struct");
    TRY(frame_check_size(frame->height, frame->width));
    *resolved = *frame;
    if (frame->color == INGOT_COLOR_OF_ENGINE) resolved->color = default_color;
    for (int plane = 0; plane < pixel_formats[frame->format].plane_count; plane++)
        TRY(resolve_plane(resolved, plane));
    return INGOT_OK;
}

/* ---- Frames as tensors ---- */

Shape frame_shape(ingot_pixel_format format, bool batched, int64_t batch, int64_t height, int64_t width) {
    const PixelFormat *layout = &pixel_formats[format];
    Shape shape = {0};
    if (batched) shape.dims[shape.rank++] = batch;
    shape.dims[shape.rank++] = layout->plane_count > 1 && height != UNKNOWN ? height / 2 * 3 : height;
    shape.dims[shape.rank++] = width;
    if (layout->pixel_bytes > 1) shape.dims[shape.rank++] = layout->pixel_bytes;
    return shape;
}

Status frame_check_tensor_size(ingot_pixel_format format, int64_t height, int64_t width) {
    if (frame_check_size((int32_t)min64(height, INT32_MAX), (int32_t)min64(width, INT32_MAX)) != INGOT_OK)
        return INGOT_BAD_OPTION;
    const PixelFormat *layout = &pixel_formats[format];
    if ((layout->y_shift && height % 2) || (layout->x_shift && width % 2))
        return FAIL(INGOT_BAD_OPTION, "as a tensor, a frame in %s has an even %s, and this one is %dx%d",
                    name_of(&pixel_format_names, format), layout->y_shift ? "height and width" : "width",
                    (int)height, (int)width);
    return INGOT_OK;
}

Status frames_of_shape(ingot_pixel_format format, const Shape *shape, ingot_frame *frame, int64_t *count) {
    Shape form = frame_shape(format, false, 0, UNKNOWN, UNKNOWN);
    int rank =
        shape->rank - (format == INGOT_PIXELS_GRAY && shape->rank > 2 && shape->dims[shape->rank - 1] == 1);
    bool planar = pixel_formats[format].plane_count > 1, batched = rank == form.rank + 1;
    const int64_t *dims = shape->dims + batched;
    if ((rank != form.rank && !batched) || (form.rank == 3 && dims[2] != form.dims[2]) ||
        (planar && dims[0] % 3) || shape_count(shape) == 0) {
        const char *channels[] = {"", "", "x2", "x3", "x4"};
        return FAIL(INGOT_BAD_INPUT, "a frame in %s has the shape %sxW%s, not %s",
                    name_of(&pixel_format_names, format), planar ? "(H*3/2)" : "H",
                    channels[form.rank == 3 ? form.dims[2] : 0], SHAPE_TEXT(shape));
    }
    int64_t height = planar ? dims[0] / 3 * 2 : dims[0];
    if (frame_check_tensor_size(format, height, dims[1]) != INGOT_OK) return INGOT_BAD_INPUT;
    *frame = (ingot_frame){format, (int32_t)height, (int32_t)dims[1]};
    *count = batched ? shape->dims[0] : 1;
    return INGOT_OK;
}

#include "vision/pixel_format.h"

#include "base/arith.h"

size_t plane_rows(ingot_pixel_format format, int plane, int32_t height) {
    return (size_t)(plane == 0 ? height : divide_up(height, 1 << pixel_formats[format].y_shift));
}

size_t plane_row_bytes(ingot_pixel_format format, int plane, int32_t width) {
    const PixelFormat *layout = &pixel_formats[format];
    int64_t bytes = 0;
    for (int c = 0; c < 3; c++) {
        int64_t samples = c == 0 ? width : divide_up(width, 1 << layout->x_shift);
        if (layout->components[c].plane == plane) bytes = max64(bytes, samples * layout->components[c].step);
    }
    return (size_t)bytes;
}

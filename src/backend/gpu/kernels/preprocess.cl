/* Preprocessing: a thread makes one pixel of the model's input from the bytes of a frame. The arithmetic is
 * that of vision/preprocess/kernels, so the bits are the CPU's. All else is in the PreprocessParams, so one
 * kernel serves every camera. `count` is the number of pixels. */

INLINE int to_byte(int x) {
    return min(max(x, 0), 255);
}

INLINE void read_pixel(GLOBAL const PreprocessParams *params, GLOBAL const uchar *frame, int y, int x,
                       int *rgb) {
    y = min(max(y, 0), params->y.frame - 1), x = min(x, params->x.frame - 1);
    FOR_UNROLLED (c, 3) {
        ComponentAddress at = params->components[c];
        rgb[c] = frame[at.start + (y >> at.y_shift) * at.pitch + (x >> at.x_shift) * at.step];
    }
    if (params->is_yuv) {
        int luma = max(rgb[0] - params->black, 0) * params->luma + (1 << (YUV_BITS - 1));
        int u = rgb[1] - 128, v = rgb[2] - 128;
        rgb[0] = to_byte((luma + params->red_v * v) >> YUV_BITS);
        rgb[1] = to_byte((luma - params->green_u * u - params->green_v * v) >> YUV_BITS);
        rgb[2] = to_byte((luma + params->blue_u * u) >> YUV_BITS);
    }
    if (params->channels == 1)
        rgb[0] = (rgb[0] * GRAY_RED + rgb[1] * GRAY_GREEN + rgb[2] * GRAY_BLUE + (1 << (GRAY_BITS - 1))) >>
                 GRAY_BITS;
}

INLINE int round_filtered(int sum) {
    return to_byte((sum + (1 << (FILTER_BITS - 1))) >> FILTER_BITS);
}

/* Along the rows first. Pillow's filters round to bytes in between, and OpenCV keeps 7 more bits. */
INLINE void resize_pixel(GLOBAL const PreprocessParams *params, GLOBAL const uchar *frame, int i, int j,
                         int *rgb) {
    GLOBAL const int *words = (GLOBAL const int *)params;
    PreprocessAxis y = params->y, x = params->x;
    int sums[3] = {0, 0, 0};
    for (int row = 0; row < words[y.used + i]; row++) {
        int across[3] = {0, 0, 0}, weight = words[y.weights + i * y.width + row];
        for (int column = 0; column < words[x.used + j]; column++) {
            read_pixel(params, frame, words[y.first + i] + row, words[x.first + j] + column, rgb);
            FOR_UNROLLED (c, 3)
                across[c] += rgb[c] * words[x.weights + j * x.width + column];
        }
        FOR_UNROLLED (c, 3)
            sums[c] +=
                params->is_filter ? round_filtered(across[c]) * weight : (across[c] >> 4) * weight >> 16;
    }
    FOR_UNROLLED (c, 3)
        rgb[c] = params->is_filter ? round_filtered(sums[c]) : (sums[c] + 2) >> 2;
}

KERNEL {
    const Operands o = BOUND_OPERANDS;
    GLOBAL const PreprocessParams *params = (GLOBAL const PreprocessParams *)o.params.start;
    int pixel = BLOCK * THREADS + THREAD;
    if (pixel >= count) return;
    int i = pixel / params->x.input - params->y.start, j = pixel % params->x.input - params->x.start;
    int rgb[3] = {PADDING_LEVEL, PADDING_LEVEL, PADDING_LEVEL};
    if (is_within(i, params->y.count) && is_within(j, params->x.count))
        resize_pixel(params, (GLOBAL const uchar *)o.frame.start, i, j, rgb);
    FOR_UNROLLED (c, 3) {
        if (c >= params->channels) continue;
        uint bits = params->levels[c][params->is_reversed ? rgb[2 - c] : rgb[c]];
        long index = params->is_planar ? (long)c * count + pixel : (long)pixel * params->channels + c;
        if (params->element_bytes == 4) ((GLOBAL uint *)o.out.start)[index] = bits;
        if (params->element_bytes == 2) ((GLOBAL ushort *)o.out.start)[index] = (ushort)bits;
        if (params->element_bytes == 1) ((GLOBAL uchar *)o.out.start)[index] = (uchar)bits;
    }
}

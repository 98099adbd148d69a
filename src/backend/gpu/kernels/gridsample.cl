/* GridSample, linear or nearest, with zeros or the border outside the image. */

/* From [-1, 1] to pixels, kept near enough to the image to convert to an integer. NaN lands before it. */
INLINE float to_pixels(float position, float size) {
    float margin = CLAMPS ? 0 : 2;
    float pixels = ALIGNS_CORNERS ? (position + 1) / 2 * (size - 1) : ((position + 1) * size - 1) / 2;
    pixels = fmin(fmax(pixels, -margin), size - 1 + margin);
    return IS_NEAREST ? rint(pixels) : pixels;
}

KERNEL {
    const Operands o = BOUND_OPERANDS;
    Pixel pixel;
    if (!find_pixel(count, &pixel)) return;
    int point = pixel.sample * GRID_BATCH + pixel.y * GRID_Y + pixel.x * GRID_X;
    float u = to_pixels(load(o.grid, point), WIDTH), v = to_pixels(load(o.grid, point + o.grid.step), HEIGHT);
    float acc[LANES];
    fill_lanes(acc, LANES, 0);
    FOR_UNROLLED (corner, IS_NEAREST ? 1 : 4) {
        int y = (int)floor(v) + corner / 2, x = (int)floor(u) + corner % 2;
        if (is_within(y, HEIGHT) && is_within(x, WIDTH))
            add_weighted(acc, o.in, INDEX(IN, pixel, y, x), (1 - fabs(v - y)) * (1 - fabs(u - x)));
    }
    store_lanes(o.out, INDEX(OUT, pixel, pixel.y, pixel.x), LANES, acc);
}

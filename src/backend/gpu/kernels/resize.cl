/* Resize along the height and width, by the tables of ops/geometry.h. */

KERNEL {
    const Operands o = BOUND_OPERANDS;
    Pixel pixel;
    if (!find_pixel(count, &pixel)) return;
    float acc[LANES];
    fill_lanes(acc, LANES, 0);
    for (int i = pixel.y * ROW_TAPS; i < (pixel.y + 1) * ROW_TAPS; i++)
        for (int j = pixel.x * COLUMN_TAPS; j < (pixel.x + 1) * COLUMN_TAPS; j++)
            add_weighted(acc, o.in, INDEX(IN, pixel, load_integer(o.rows, i), load_integer(o.columns, j)),
                         ROW_TAPS * COLUMN_TAPS > 1 ? load(o.row_weights, i) * load(o.column_weights, j) : 1);
    store_lanes(o.out, INDEX(OUT, pixel, pixel.y, pixel.x), LANES, acc);
}

/* Depthwise convolution. A thread loads each input under its span of outputs once, and adds it to all that it
 * belongs to. The weights are [tap][channel]. */

enum {
    REACH = SPAN > 1 ? (SPAN - 1) * STRIDE_X + KERNEL_WIDTH : KERNEL_WIDTH /* a span has no dilation */
};

KERNEL {
    const Operands o = BOUND_OPERANDS;
    Pixel pixel;
    if (!find_pixel(count, &pixel)) return;
    float acc[SPAN][LANES];
    FOR_UNROLLED (s, SPAN)
        fill_lanes(acc[s], LANES, 0);

    FOR_ROLLED (row, KERNEL_HEIGHT) {
        int y = pixel.y * STRIDE_Y - PAD_TOP + row * DILATION_Y;
        if (!is_within(y, HEIGHT)) continue;
        FOR_REGISTERS (column, REACH) {
            int x = pixel.x * STRIDE_X - PAD_LEFT + column * DILATION_X;
            float inputs[LANES], weights[LANES];
            fill_lanes(inputs, LANES, PADDING);
            if (is_within(x, WIDTH)) load_lanes(o.in, INDEX(IN, pixel, y, x), LANES, inputs);
            FOR_UNROLLED (s, SPAN) {
                int tap = column - s * STRIDE_X;
                if (!is_within(tap, KERNEL_WIDTH)) continue;
                load_lanes(o.weights, (row * KERNEL_WIDTH + tap) * CHANNELS + pixel.channel, LANES, weights);
                FOR_UNROLLED (lane, LANES)
                    acc[s][lane] += (inputs[lane] - PADDING) * weights[lane];
            }
        }
    }
    FOR_REGISTERS (s, SPAN)
        if (pixel.x + s < OUT_WIDTH)
            finish(o, acc[s], pixel.channel, INDEX(OUT, pixel, pixel.y, pixel.x + s),
                   INDEX(RESIDUAL, pixel, pixel.y, pixel.x + s));
}

/* The epilogue of every convolution and GEMM: scale, bias, residual, activation, requantization and store. It
 * takes LANES channels at a time, from `channel` on. */

INLINE void finish(Operands o, float *acc, int channel, int out_index, int residual_index) {
    float scales[LANES], bias[LANES], residual[LANES];
    if (o.scales.type) load_lanes(o.scales, channel, LANES, scales);
    if (o.bias.type) load_lanes(o.bias, channel, LANES, bias);
    if (o.residual.type) load_lanes(o.residual, residual_index, LANES, residual);
    FOR_UNROLLED (lane, LANES) {
        float x = acc[lane] * (o.scales.type ? scales[lane] : ACC_SCALE);
        if (o.bias.type) x += bias[lane];
        if (o.residual.type == TYPE_uint8)
            residual[lane] = (residual[lane] - RESIDUAL_ZERO_POINT) * RESIDUAL_SCALE;
        if (o.residual.type && RESIDUAL_FIRST) x += residual[lane];
        x = ACTIVATE(x);
        if (o.residual.type && !RESIDUAL_FIRST) x += residual[lane];
        acc[lane] =
            o.out.type == TYPE_uint8 ? quantize(x * (1 / RESULT_SCALE), RESULT_ZERO_POINT, 0, 255) : x;
    }
    store_lanes(o.out, out_index, LANES, acc);
}

/* The scheme F4 of winograd.c for INT8, in int16 and without any rounding.
 *
 * Its matrix G is taken 24 times, which makes it integer. Transformed inputs and weights then fit 16 bits,
 * and each output comes out 576 times too large. That overflows, but the 32 bits that remain are right. 576
 * is 9 x 64, and an odd factor can be undone modulo 2^32. So only 6 bits are lost; see
 * MAX_WINOGRAD_ACCUMULATOR. */
#include "backend/cpu/kernels/gemm.h"

#ifdef HAS_VEC_DOT_INT16

enum {
    SIZE = 4,
    SPAN = 6
};

#define INVERSE_OF_9 0x38e38e39u

typedef uint32_t Wrapping __attribute__((vector_size(sizeof(Vec))));

INLINE void apply_bt(const VecInt16 *d, VecInt16 *out) {
    VecInt16 even = d[4] - 4 * d[2], odd = d[3] - 4 * d[1], even_step = d[4] - d[2], odd_step = d[3] - d[1];
    out[0] = even_step + 4 * (d[0] - d[2]);
    out[1] = even + odd;
    out[2] = even - odd;
    out[3] = even_step + 2 * odd_step;
    out[4] = even_step - 2 * odd_step;
    out[5] = d[5] - d[3] - 4 * odd_step;
}

/* G's last row would be too large, so it leaves a factor of 4 to this. */
INLINE void apply_at(const Wrapping *m, Wrapping *out) {
    Wrapping sum = m[1] + m[2], difference = m[1] - m[2], far_sum = m[3] + m[4],
             far_difference = 2 * (m[3] - m[4]);
    out[0] = m[0] + sum + far_sum;
    out[1] = difference + far_difference;
    out[2] = sum + 4 * far_sum;
    out[3] = difference + 4 * (far_difference + m[5]);
}

static void transform_input(const void *const *pixels, int64_t channels, float *out, int64_t plane) {
    for (int64_t c = 0; c < channels; c += VEC_INT16S, out += VEC_LANES) {
        VecInt16 half[SPAN][SPAN], line[SPAN], result[SPAN];
        FOR_UNROLLED (x, SPAN) {
            FOR_UNROLLED (y, SPAN)
                line[y] = int16_widen((const uint8_t *)pixels[y * SPAN + x] + c, channels - c);
            apply_bt(line, half[x]);
        }
        float *position = out;
        FOR_UNROLLED (y, SPAN) {
            FOR_UNROLLED (x, SPAN)
                line[x] = half[x][y];
            apply_bt(line, result);
            FOR_UNROLLED (x, SPAN) {
                vec_store(position, (Vec)result[x]);
                ADVANCE(position, plane);
            }
        }
    }
}

static void transform_output(const PatchJob *job) {
    const OutputParams *output = &job->output;
    for (int64_t c = 0; c < output->columns; c += VEC_LANES) {
        ChannelParams params;
        load_channel_params(&params, 1, (const float *)job->params + c * CHANNEL_PARAM_ROWS, VEC_BYTES,
                            output, 0);
        Wrapping half[SPAN][SIZE], line[SPAN];
        const float *position = job->acc + c;
        FOR_UNROLLED (y, SPAN) {
            FOR_UNROLLED (x, SPAN) {
                line[x] = (Wrapping)vec_load(position);
                ADVANCE(position, job->plane);
            }
            /* Position (1, 1) enters every output once, so one addition starts them all. */
            if (y == 1) line[1] += 576 * (Wrapping)params.starts[0];
            apply_at(line, half[y]);
        }
        VecInt32 result[SIZE][SIZE];
        FOR_UNROLLED (x, SIZE) {
            Wrapping column[SIZE];
            FOR_UNROLLED (y, SPAN)
                line[y] = half[y][x];
            apply_at(line, column);
            FOR_UNROLLED (y, SIZE)
                result[y][x] = (VecInt32)(column[y] * INVERSE_OF_9) >> 6;
        }
        for (int y = 0; y < job->height; y++)
            finish_int32_tile(result[y], SIZE, 1, &params, output,
                              (TileOrigin){y * job->image_width, c, job->width});
    }
}

const WinogradKernels ISA_NAME(winograd16_kernels) = {
    SIZE, 1, SPAN, SPAN, NULL, transform_input, transform_output};
#else
const WinogradKernels ISA_NAME(winograd16_kernels) = {0};
#endif

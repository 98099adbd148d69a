/* 3x3 depthwise convolution in INT8, for processors whose dot product is exact for any weights.
 *
 * That instruction sums neighbouring bytes, whereas a pixel's neighbouring bytes are different channels. So
 * the pixels of one column of the window are first interleaved, which gives each channel a quad of rows. The
 * window then slides along the row: each column is interleaved once, and added to every output that overlaps
 * it. A larger window would need a second quad, and gains nothing. */
#include "backend/cpu/kernels/gemm.h"

#if DOT_PAIR_LIMIT == DOT_ALWAYS_EXACT

enum {
    KERNEL = 3,
    SPAN = VEC_REGISTERS == 32 ? 4 : 1, /* outputs that are finished together */
    MAX_OUTPUTS = SPAN + KERNEL - 1     /* with those that are only begun */
};

#define ROW_BYTES (QUAD * VEC_BYTES)

/* The channels from `first` on, and their weights. */
typedef struct Channels {
    int64_t first, count;
    const char *packed;
} Channels;

/* Adds the columns from `begin` up to `end` to the outputs whose windows hold them. */
INLINE void add_columns(VecInt32 *acc, const int vectors, const int stride, const int begin, const int end,
                        const void *const *pixels, int64_t indirection_width, Channels channels) {
    FOR_UNROLLED (column, end - begin) {
        const int x = begin + column;
        VecBytes rows[QUAD];
        VecInt32 quads[QUAD];
        FOR_UNROLLED (ky, KERNEL)
            rows[ky] = bytes_load((const uint8_t *)pixels[ky * indirection_width + x] + channels.first,
                                  channels.count);
        rows[KERNEL] = rows[KERNEL - 1]; /* its weights are 0 */
        bytes_interleave(rows, quads);
        FOR_UNROLLED (kx, KERNEL) {
            if (kx > x || (x - kx) % stride != 0) continue;
            const char *weights = channels.packed + (CHANNEL_PARAM_ROWS + kx) * ROW_BYTES;
            VecInt32 *sum = &acc[(ptrdiff_t)(x - kx) / stride * vectors];
            FOR_UNROLLED (v, vectors)
                sum[v] = vec_dot(sum[v], quads[v], int32_load(weights + v * VEC_BYTES));
        }
    }
}

INLINE void slide_window(const DepthwiseJob *job, const int vectors, const int stride, Channels channels) {
    const int overlap = KERNEL - stride, begun = (KERNEL - 1) / stride;
    const OutputParams output = output_from(&job->output, 0, channels.first);
    const void *const *pixels = job->indirection;
    int64_t width = job->x->output, indirection_width = job->indirection_width;
    VecInt32 acc[MAX_OUTPUTS * QUAD];
    ChannelParams params;
    load_channel_params(&params, vectors, channels.packed, ROW_BYTES, &output, DOT_INPUT_OFFSET);
    start_int32_tile(acc, begun, vectors, &params);
    add_columns(acc, vectors, stride, 0, overlap, pixels, indirection_width, channels);
    for (int64_t x = 0; x < width; x += SPAN, pixels += (ptrdiff_t)SPAN * stride) {
        start_int32_tile(acc + (ptrdiff_t)begun * vectors, SPAN, vectors, &params);
        add_columns(acc, vectors, stride, overlap, overlap + SPAN * stride, pixels, indirection_width,
                    channels);
        Vec floats[SPAN * QUAD];
        FOR_UNROLLED (i, SPAN * vectors)
            floats[i] = vec_from_int32(acc[i]);
        requantize_tile(floats, SPAN, vectors, &params, &output, (TileOrigin){x, 0, width - x});
        FOR_UNROLLED (i, begun * vectors)
            acc[i] = acc[SPAN * vectors + i];
    }
}

INLINE void convolve_row(const DepthwiseJob *job, const int stride) {
    const char *packed = job->weights;
    for (int64_t c = 0; c < job->output.columns; c += VEC_BYTES, packed += DOT_DEPTHWISE_ROWS * ROW_BYTES) {
        Channels channels = {c, job->output.columns - c, packed};
        if (channels.count > VEC_BYTES / 2)
            slide_window(job, QUAD, stride, channels);
        else
            slide_window(job, QUAD / 2, stride, channels);
    }
}

static void convolve(const DepthwiseJob *job) {
    if (job->x->stride == 1)
        convolve_row(job, 1);
    else
        convolve_row(job, 2);
}

const DepthwiseKernel DOT_NAME(dot_depthwise_kernel) = {SPAN, 1, NULL, convolve};
#else
const DepthwiseKernel DOT_NAME(dot_depthwise_kernel) = {0};
#endif

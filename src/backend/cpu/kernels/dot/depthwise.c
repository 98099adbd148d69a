/* Depthwise convolution of codes, for processors whose dot product is exact for any weights.
 *
 * That instruction sums neighbouring bytes, whereas a pixel's neighbouring bytes are different channels. So
 * the pixels of one column of the window are first interleaved, which gives each channel a quad of rows. The
 * window then slides along the row: each column is interleaved once, and added to every output that overlaps
 * it. */
#include "backend/cpu/kernels/tile.h"

#if DOT_PAIR_LIMIT == DOT_ALWAYS_EXACT

enum {
    SPAN = 4,               /* outputs that are finished together, at most */
    MAX_OUTPUTS = SPAN + 2, /* with those that are begun and not complete */
    ROW_BYTES = QUAD * VEC_BYTES
};

/* The channels from `first` on, and their weights. */
typedef struct Channels {
    int64_t first, count;
    const char *packed;
} Channels;

/* Adds the columns from `begin` up to `end` to the outputs whose windows hold them. */
INLINE void add_columns(VecBits *sums, const int vectors, const int kernel, const int stride, const int begin,
                        const int end, const void *const *pixels, int64_t table_width, Channels channels) {
    FOR_UNROLLED (column, end - begin) {
        const int x = begin + column;
        FOR_UNROLLED (group, (kernel + QUAD - 1) / QUAD) {
            VecBytes rows[QUAD];
            VecBits quads[QUAD];
            FOR_UNROLLED (i, QUAD) {
                const int ky = group * QUAD + i;
                rows[i] = ky < kernel
                              ? bytes_load((const uint8_t *)pixels[ky * table_width + x] + channels.first,
                                           channels.count)
                              : rows[i - 1]; /* its weights are 0 */
            }
            bytes_interleave(rows, quads);
            FOR_UNROLLED (kx, kernel) {
                if (kx > x || (x - kx) % stride != 0) continue;
                const char *weights =
                    channels.packed + (ptrdiff_t)(COLUMN_TERMS + group * kernel + kx) * ROW_BYTES;
                VecBits *sum = &sums[(ptrdiff_t)(x - kx) / stride * vectors];
                FOR_UNROLLED (v, vectors)
                    sum[v] = vec_dot(sum[v], quads[v], bits_load(weights + v * VEC_BYTES));
            }
        }
    }
}

INLINE void slide_window(const DepthwiseJob *job, const int vectors, const int kernel, const int stride,
                         Channels channels) {
    const int overlap = kernel - stride, begun = (kernel - 1) / stride,
              span = VEC_REGISTERS < 32 ? 1
                     : begun > 2        ? SPAN / 2
                                        : SPAN;
    const Sink sink = sink_from(&job->sink, 0, channels.first);
    const void *const *pixels = job->table;
    int64_t width = job->x->output, table_width = job->table_width;
    VecBits sums[MAX_OUTPUTS * QUAD];
    Terms terms;
    read_terms(&terms, vectors, channels.packed, ROW_BYTES, &sink, DOT_INPUT_OFFSET);
    start_integer_tile(sums, begun, vectors, &terms);
    add_columns(sums, vectors, kernel, stride, 0, overlap, pixels, table_width, channels);
    for (int64_t x = 0; x < width; x += span, pixels += (ptrdiff_t)span * stride) {
        start_integer_tile(sums + (ptrdiff_t)begun * vectors, span, vectors, &terms);
        add_columns(sums, vectors, kernel, stride, overlap, overlap + span * stride, pixels, table_width,
                    channels);
        Vec reals[SPAN * QUAD];
        FOR_UNROLLED (i, span * vectors)
            reals[i] = vec_from_bits(sums[i]);
        finish_code_sums(reals, span, vectors, &terms, &sink, (Corner){x, 0, width - x});
        FOR_UNROLLED (i, begun * vectors)
            sums[i] = sums[span * vectors + i];
    }
}

INLINE void convolve_row(const DepthwiseJob *job, const int kernel, const int stride) {
    Channels channels = {0, job->sink.columns, job->weights};
    for (; channels.count > 0; channels.first += VEC_BYTES, channels.count -= VEC_BYTES,
                               channels.packed += depthwise_quad_rows(kernel) * ROW_BYTES) {
        if (channels.count > VEC_BYTES / 2)
            slide_window(job, QUAD, kernel, stride, channels);
        else
            slide_window(job, QUAD / 2, kernel, stride, channels);
    }
}

static void convolve(const DepthwiseJob *job) {
    int64_t kernel = job->x->kernel, stride = job->x->stride;
    if (kernel == 3 && stride == 1)
        convolve_row(job, 3, 1);
    else if (kernel == 3)
        convolve_row(job, 3, 2);
    else if (stride == 1)
        convolve_row(job, 5, 1);
    else
        convolve_row(job, 5, 2);
}

const DepthwiseKernel DOT_NAME(dot_depthwise_kernel) = {SPAN, 1, NULL, convolve};
#else
const DepthwiseKernel DOT_NAME(dot_depthwise_kernel) = {0};
#endif

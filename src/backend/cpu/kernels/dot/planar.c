/* The usual first layer, 3x3 at stride 2, straight from a planar image.
 *
 * The tiles of tile.c find each output's inputs through a table, and this layer has too few to pay for that.
 * Here a span of neighbouring outputs slides along the image's own rows. Codes go a quad at a time, of which
 * the last has no weight. */
#include "backend/cpu/kernels/gemm.h"

enum {
    KERNEL = 3,
    STRIDE = 2,
    MAX_SPAN = 16,
    EDGE_FLOATS = 3 * MAX_SPAN /* whole vectors, and more than a span reads */
};

/* Tap by tap, so that the multiply-adds into one sum lie as far apart as they can. */
INLINE void add_floats(Vec *sums, const int span, const int vectors, const float *inputs,
                       const char *weights) {
    FOR_UNROLLED (k, KERNEL) {
        Vec taps[2];
        FOR_UNROLLED (v, vectors)
            taps[v] = (Vec)bits_load(weights + (k * vectors + v) * VEC_BYTES);
        FOR_UNROLLED (x, span) {
            Vec input = vec_splat_at(inputs + (ptrdiff_t)STRIDE * x + k);
            FOR_UNROLLED (v, vectors)
                sums[x * vectors + v] = vec_accumulate(sums[x * vectors + v], input, taps[v]);
        }
    }
}

INLINE void add_codes(VecBits *sums, const int span, const int vectors, const uint8_t *inputs,
                      const char *weights) {
    FOR_UNROLLED (x, span)
        FOR_UNROLLED (v, vectors)
            sums[x * vectors + v] =
                vec_exact_dot(sums[x * vectors + v], bits_splat_quad(inputs + (ptrdiff_t)STRIDE * x),
                              bits_load(weights + v * VEC_BYTES));
}

/* For a span that reaches past either end of the rows: copies them, from `left` on, into their padding. */
static void copy_edge(const PlanarJob *job, int64_t left, int64_t reach, float edge[][EDGE_FLOATS]) {
    const QuantParams *coding = &job->sink.input_coding;
    int64_t size = coded_size(*coding), begin = max64(left, 0),
            bytes = (min64(left + reach, job->width) - begin) * size;
    memset(edge, coding->zero_point, (size_t)job->row_count * sizeof *edge);
    for (int64_t row = 0; bytes > 0 && row < job->row_count; row++)
        memcpy((char *)edge[row] + (begin - left) * size, job->rows[row] + begin * size, (size_t)bytes);
}

/* One panel: `vectors` vectors of output channels, from `column` on. */
INLINE void convolve_panel(const PlanarJob *job, const int span, const int vectors, const bool coded,
                           int64_t column, const char *panel) {
    const int64_t size = coded ? 1 : sizeof(float), reach = (int64_t)STRIDE * span + (coded ? 2 : 1),
                  row_bytes = vectors * VEC_BYTES;
    const Sink sink = sink_from(&job->sink, 0, column);
    Terms terms;
    if (coded) read_terms(&terms, vectors, panel, row_bytes, &sink, DOT_INPUT_OFFSET);
    for (int64_t first = 0; first < job->outputs; first += span) {
        float edge[MAX_PLANAR_ROWS][EDGE_FLOATS];
        int64_t left = first * STRIDE - job->pad;
        bool is_inside = left >= 0 && left + reach <= job->width;
        if (!is_inside) copy_edge(job, left, reach, edge);
        if (!coded && job->cold_sink)
            prefetch_rows(sink.out, sink.out_stride, size, first, span, vectors, true);
        Vec reals[MAX_TILE_SUMS];
        VecBits sums[MAX_TILE_SUMS];
        if (coded) start_integer_tile(sums, span, vectors, &terms);
        FOR_UNROLLED (i, span * vectors)
            if (!coded) reals[i] = load_bias(&sink, (int64_t)(i % vectors) * VEC_LANES);
        const char *weights = panel + (coded ? COLUMN_TERMS * row_bytes : 0);
        for (int64_t row = 0; row < job->row_count; row++, weights += (coded ? 1 : KERNEL) * row_bytes) {
            const void *inputs = is_inside ? job->rows[row] + left * size : (const char *)edge[row];
            for (int64_t i = 0; i < span * size * STRIDE; i += CACHE_LINE)
                prefetch((uintptr_t)job->rows[row] + (size_t)(left * size + i + job->next_bytes));
            if (coded)
                add_codes(sums, span, vectors, inputs, weights);
            else
                add_floats(reals, span, vectors, inputs, weights);
        }
        Corner at = {first, 0, job->outputs - first};
        if (coded)
            finish_integer_tile(sums, span, vectors, &terms, &sink, at);
        else
            finish_tile(reals, span, vectors, &sink, at);
    }
}

INLINE void convolve_row(const PlanarJob *job, const bool coded) {
    const int sums = VEC_REGISTERS / 2;
    const char *panel = job->weights;
    int64_t column = 0;
    for (; column + VEC_LANES < job->sink.columns;
         column += (int64_t)2 * VEC_LANES, panel += 2 * planar_steps(job->row_count, coded) * VEC_BYTES)
        convolve_panel(job, sums / 2, 2, coded, column, panel);
    if (column < job->sink.columns) convolve_panel(job, sums, 1, coded, column, panel);
}

static void convolve_floats(const PlanarJob *job) {
    convolve_row(job, false);
}

static void convolve_codes(const PlanarJob *job) {
    convolve_row(job, true);
}

const PlanarKernels DOT_NAME(planar_kernels) = {convolve_floats, convolve_codes};

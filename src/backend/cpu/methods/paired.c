/* Packing weights for the paired micro-kernel. An output of a paired tile is as accurate as its row of inputs
 * is long, times its column of weights. Two things keep that near the accuracy of an ordinary sum:
 *  - An input that is large only because its weights are small must not count. So the weights of each input
 *    are scaled to the same size, and the input is multiplied by that factor, its input scale.
 *  - Nor must an input that a column ignores. So weights with many zeros are left to the ordinary tiles. */
#include "backend/cpu/methods/paired.h"

#include <math.h>
#include <string.h>

enum {
    MIN_LENGTH = 24,
    PARTIAL_SUMS = 4, /* divides every tile's width, and lets the compiler use vectors */
    SAMPLED_OUTPUTS = 4,
    SAMPLES = 256,
    MAX_ZEROS = SAMPLES / 4
};

static bool is_dense(const Tensor *weights) {
    const float *data = weights->data;
    int64_t count = shape_count(&weights->shape), zeros = 0;
    for (uint64_t i = 0; i < SAMPLES; i++)
        zeros += data[i * 2654435761u % (uint64_t)count] == 0;
    return zeros <= MAX_ZEROS;
}

bool weights_cancel(const Node *node) {
    const double negligible = 1e-4; /* n weights of random signs leave about 1 / sqrt(n) */
    const Tensor *weights = &node_input(node, 1)->tensor;
    bool is_conv = node_is(node, FUSED_CONV);
    int64_t outputs = weights->shape.dims[is_conv ? 0 : weights->shape.rank - 1],
            length = shape_count(&weights->shape) / outputs;
    for (int64_t sample = 0; sample < SAMPLED_OUTPUTS; sample++) {
        const float *first =
            (const float *)weights->data + sample * outputs / SAMPLED_OUTPUTS * (is_conv ? length : 1);
        double sum = 0, size = 0;
        for (int64_t i = 0; i < length; i++) {
            sum += first[is_conv ? i : i * outputs];
            size += fabsf(first[is_conv ? i : i * outputs]);
        }
        if (fabs(sum) > negligible * size) return false;
    }
    return true;
}

bool paired_plan(const Step *step, Panels *panels) {
    int64_t length = panels->taps * panels->depth;
    if (panels->groups > 1 || length < MIN_LENGTH || !is_dense(&node_input(step->node, 1)->tensor) ||
        has_integer_weights(step->node))
        return false;
    panels->more_bytes =
        (3 * paired_third(length) - length + 2) * panels->tile->columns * (int64_t)sizeof(float);
    return true;
}

double paired_share(const Tile *tile) {
    const double out_of_contention = 8;
    /* AVX2's small tile gains a little on Zen 4 and nothing on Zen 3, so only timing picks it, and only for
     * convolutions. */
    return !machine()->has_spare_adders ? out_of_contention : tile->rows > 4 ? 0.72 : 1;
}

static float inverse_or_zero(float x) {
    return x > 0x1p-100f ? 1 / x : 0;
}

/* A panel as it is being scaled. `column_work` has a float for each column. */
typedef struct PairedPanel {
    float *restrict weights, *restrict crossed, *restrict scales, *restrict column_work;
    int64_t length, third, width;
} PairedPanel;

static PairedPanel scaling_of(const Panels *panels, void *packed, int64_t panel, float *column_work) {
    int64_t length = panels->taps * panels->depth, third = paired_third(length),
            width = panels->tile->columns;
    float *weights = (float *)((char *)packed + panel * panel_bytes(panels));
    return (PairedPanel){
        weights, weights + 3 * third * width, weights + (3 * third + 1) * width, column_work, length, third,
        width};
}

/* Adds to `row_sizes`, which has PARTIAL_SUMS floats for each input. Every column counts equally. */
static void measure(PairedPanel s, float *restrict row_sizes) {
    for (int64_t k = 0; k < s.length; k++)
        for (int64_t c = 0; c < s.width; c++)
            s.scales[c] += fabsf(s.weights[k * s.width + c]);
    for (int64_t c = 0; c < s.width; c++)
        s.column_work[c] = inverse_or_zero(s.scales[c]);
    for (int64_t k = 0; k < s.length; k++)
        for (int64_t c = 0; c < s.width; c += PARTIAL_SUMS)
            for (int64_t i = 0; i < PARTIAL_SUMS; i++)
                row_sizes[k * PARTIAL_SUMS + i] +=
                    fabsf(s.weights[k * s.width + c + i] *= s.column_work[c + i]);
}

/* `spare` has room for the panel's weights, which pass through it on the way to their final order. */
static void rescale(PairedPanel s, const float *restrict input_scales, float *restrict spare) {
    memset(s.column_work, 0, (size_t)s.width * sizeof(float));
    for (int64_t k = 0; k < s.length; k++) {
        float factor = inverse_or_zero(input_scales[k]),
              *row = spare + (k % s.third * 3 + k / s.third) * s.width;
        for (int64_t c = 0; c < s.width; c++) {
            row[c] = s.weights[k * s.width + c] * factor;
            s.column_work[c] += row[c] * row[c];
        }
    }
    for (int64_t c = 0; c < s.width; c++) {
        s.scales[c] *= sqrtf(s.column_work[c]);
        s.column_work[c] = inverse_or_zero(sqrtf(s.column_work[c]));
    }
    for (int64_t k = 0; k < 3 * s.third; k++)
        for (int64_t c = 0; c < s.width; c++)
            s.weights[k * s.width + c] = spare[k * s.width + c] * s.column_work[c];
    for (int64_t i = 0; i < 3 * s.third * s.width; i += 3 * s.width)
        for (int64_t c = 0; c < s.width; c++)
            s.crossed[c] -= s.weights[i + c] * s.weights[i + s.width + c];
}

Status paired_finish_packing(const Panels *panels, void *packed) {
    int64_t length = panels->taps * panels->depth, count = panels_count(panels);
    SCOPED_POINTER(memory_free)
    float *row_sizes = memory_alloc_zeroed(
        (size_t)(length * PARTIAL_SUMS + (length + 3) * panels->tile->columns), sizeof(float));
    TRY_ALLOC(row_sizes);
    float *column_work = row_sizes + length * PARTIAL_SUMS,
          *input_scales = paired_input_scales(panels, packed);
    for (int64_t panel = 0; panel < count; panel++)
        measure(scaling_of(panels, packed, panel, column_work), row_sizes);
    for (int64_t i = 0; i < length * PARTIAL_SUMS; i++)
        input_scales[i / PARTIAL_SUMS] += row_sizes[i];
    for (int64_t panel = 0; panel < count; panel++)
        rescale(scaling_of(panels, packed, panel, column_work), input_scales,
                column_work + panels->tile->columns);
    return INGOT_OK;
}

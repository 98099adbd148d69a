/* Weights to int8, with a scale for each output channel, GPTQ-style error compensation and bias correction.
 *
 * Inputs are correlated, so the error of rounding one weight can be offset in those that are rounded after
 * it. With L L' the Cholesky factorization of the inputs' covariance (the Hessian), errors e add |L' e|^2 to
 * a sum's variance; going from the last weight to the first, each is rounded so that its own term of that is
 * least. What the errors add on average is then taken out of the bias. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/report.h"
#include "quant/floats.h"
#include "quant/steps.h"

/* Shares of the variance that are added to it, so that chance correlations are not relied on. */
#define DAMPING 0.01
#define DAMPING_FOR_FEW 0.25 /* times the columns for each patch */

#define LARGEST_WEIGHT 127.0f
#define LARGEST_BIAS 0x1p28f /* in units of the sums, since other runtimes keep it in 32 bits */

typedef struct LayerRounding {
    QuantLayer *layer;
    const float *weights;
    int8_t *integers;
    float *scales, *bias;
    double error, signal; /* over all rows: the variances of the errors and of the sums, */
    double energy;        /* and the squared weights */

    /* The block at hand. */
    int64_t first, count; /* columns */
    float means[MOMENTS_BLOCK], variances[MOMENTS_BLOCK];
    float factor[MOMENTS_BLOCK][MOMENTS_BLOCK + FLOATS]; /* L */
} LayerRounding;

static void choose_scales(LayerRounding *r, float input_scale) {
    const QuantLayer *layer = r->layer;
    for (int64_t row = 0; row < layer->rows; row++) {
        float for_bias = r->bias ? fabsf(r->bias[row]) / input_scale / LARGEST_BIAS : 0;
        r->scales[row] = fmaxf(fmaxf(layer_largest_weight(layer, row) / LARGEST_WEIGHT, for_bias), 1e-20f);
    }
}

/* Without a bias to take the mean error, the means stay in the covariance, and rounding offsets them too. */
static void factor_block(LayerRounding *r, int64_t group) {
    const Moments *moments = &r->layer->moments;
    int64_t start = group * moments->columns + r->first;
    const float *products = moments->products + start * moments->stride;
    double patches = (double)max64(moments->count, 1), mean_variance = 0;
    for (int64_t i = 0; i < r->count; i++) {
        r->means[i] = r->bias ? (float)(moments->sums[start + i] / patches) : 0;
        r->variances[i] =
            fmaxf((float)(products[i * moments->stride + i] / patches) - r->means[i] * r->means[i], 0);
        mean_variance += r->variances[i] / (double)r->count;
    }
    double damping = fmax((DAMPING + DAMPING_FOR_FEW * (double)r->count / patches) * mean_variance, 1e-30);
    for (int64_t i = 0; i < r->count; i++) {
        for (int64_t j = 0; j <= i; j++) {
            double sum = products[i * moments->stride + j] / patches - (double)r->means[i] * r->means[j];
            for (int64_t k = 0; k < j; k++)
                sum -= (double)r->factor[i][k] * r->factor[j][k];
            r->factor[i][j] = (float)(j < i ? sum / r->factor[j][j] : sqrt(fmax(sum, 0) + damping));
        }
        memset(&r->factor[i][i + 1], 0, FLOATS * sizeof(float));
    }
}

static void round_row(LayerRounding *r, int64_t row) {
    float owed[MOMENTS_BLOCK + FLOATS] = {0}, scale = r->scales[row]; /* L' e so far */
    double shift = 0;
    for (int64_t i = r->count; i-- > 0;) {
        int64_t index = layer_weight_index(r->layer, row, r->first + i);
        float weight = r->weights[index], wanted = (weight - owed[i] / r->factor[i][i]) / scale;
        wanted = wanted > -LARGEST_WEIGHT ? wanted : -LARGEST_WEIGHT;
        wanted = wanted < LARGEST_WEIGHT ? wanted : LARGEST_WEIGHT;
        r->integers[index] = (int8_t)(wanted + (wanted < 0 ? -0.5f : 0.5f));
        float error = (float)r->integers[index] * scale - weight;
        for (int64_t j = 0; j <= i; j += FLOATS)
            *(Floats *)&owed[j] += error * *(const Floats *)&r->factor[i][j];
        shift += error * r->means[i];
        r->error += owed[i] * owed[i];
        r->signal += weight * weight * r->variances[i];
        r->energy += weight * weight;
    }
    if (r->bias) r->bias[row] -= (float)shift;
}

static void round_layer(LayerRounding *r, float input_scale) {
    QuantLayer *layer = r->layer;
    choose_scales(r, input_scale);
    int64_t rows = layer->rows / layer->groups;
    for (int64_t group = 0; group < layer->groups; group++)
        for (r->first = 0; r->first < layer->columns; r->first += r->count) {
            r->count = min64(layer->moments.block, layer->columns - r->first);
            if (cancelled_after((rows + r->count) * r->count * r->count)) return;
            factor_block(r, group);
            for (int64_t row = group * rows; row < (group + 1) * rows; row++)
                round_row(r, row);
        }
    layer->weight_noise = r->signal > 0 ? r->error / r->signal : 0;
    layer->input_gain = r->signal > 0 ? r->energy / r->signal : 0;
}

typedef struct RoundingBatch {
    const Network *network;
    QuantLayer *layers;
    LayerRounding *roundings; /* one for each thread */
} RoundingBatch;

static void round_task(void *context, int64_t task, int thread) {
    const RoundingBatch *batch = context;
    QuantLayer *layer = &batch->layers[task];
    if (!layer->integers) return;
    const Network *network = batch->network;
    LayerRounding *r = &batch->roundings[thread];
    *r = (LayerRounding){layer, node_input(layer->node, 1)->tensor.data, blob_data(layer->integers),
                         blob_data(layer->scales), layer->bias ? blob_data(layer->bias) : NULL};
    Range extent = annotation_of(network, network_source(network, layer))->histogram->extent;
    round_layer(r, params_for_range(extent, network->policy.activations).scale);
    moments_free(&layer->moments);
}

static Status allocate(QuantLayer *layer) {
    const Value *weights = node_input(layer->node, 1), *bias = node_input(layer->node, 2);
    for (int64_t i = 0; i < layer->rows * layer->columns; i++)
        if (!isfinite(((const float *)weights->tensor.data)[i]))
            return FAIL(INGOT_BAD_FILE, "node '%s' has weights that are NaN or infinite",
                        node_label(layer->node));
    size_t bytes = (size_t)layer->rows * sizeof(float);
    TRY_ALLOC(layer->integers = blob_create((size_t)(layer->rows * layer->columns)));
    TRY_ALLOC(layer->scales = blob_create(bytes));
    if (!layer_has_simple_bias(layer)) return INGOT_OK;
    TRY_ALLOC(layer->bias = blob_create(bytes));
    if (bias)
        memcpy(blob_data(layer->bias), bias->tensor.data, bytes);
    else
        memset(blob_data(layer->bias), 0, bytes);
    return INGOT_OK;
}

/* A few layers at a time, so that progress shows. */
Status round_weights(const Network *network, Pool *pool) {
    FOR_EACH_LAYER (layer, network)
        if (layer->moments.sums) TRY(allocate(layer));
    SCOPED_POINTER(memory_free) LayerRounding *each = memory_alloc((size_t)pool_threads(pool), sizeof *each);
    TRY_ALLOC(each);
    int64_t total = (int64_t)network->layers.count, at_once = 4 * (int64_t)pool_threads(pool);
    for (int64_t done = 0; done < total; done += at_once) {
        TRY(report_progress("rounding weights", (size_t)done, (size_t)total));
        RoundingBatch batch = {network, network->layers.items + done, each};
        pool_run(pool, round_task, &batch, min64(at_once, total - done));
        pool_rest(pool);
        TRY(check_abandoned());
    }
    return INGOT_OK;
}

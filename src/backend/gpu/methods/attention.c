/* Attention in three launches: scores, softmax, and their GEMM with the values. The scores lie in the
 * workspace and are always float32, since they can be far larger than the queries and keys. */
#include "backend/gpu/methods/gemm.h"
#include "backend/gpu/methods/statistics.h"

enum {
    MASK_INPUT = 3,
    ROW_ELEMENTS = 8 /* rows of the workspace start on 16 bytes */
};

typedef struct GpuAttention {
    View scores, shares, mask;
    GpuGemm scoring, mixing;
    size_t workspace_bytes;
} GpuAttention;

static bool lay_out(const Node *node, const View *inputs, Access *wanted) {
    if (!node_is(node, FUSED_ATTENTION) || shape_count(&inputs[1].shape) == 0) return false;
    for (int i = 1; i < node->input_count; i++)
        wanted[i] = ANY_LAYOUT;
    wanted[0] = wanted[node->input_count] = ALONG(inputs[0].shape.rank - 1);
    return true;
}

static View carve_matrices(Type type, const Shape *shape, size_t *bytes) {
    Shape padded = *shape;
    padded.dims[shape->rank - 1] = round_up(shape->dims[shape->rank - 1], ROW_ELEMENTS);
    View view = view_packed(type, &padded, order_row_major(), WORKSPACE_BUFFER);
    view.shape = *shape;
    view.offset = (int64_t)(*bytes / ingot_type_size(type));
    *bytes += tensor_bytes(&(Tensor){type, padded});
    return view;
}

static bool plan(const Step *step, GpuAttention *attention) {
    const View *queries = &step->inputs[0], *keys = &step->inputs[1], *values = &step->inputs[2];
    Shape shape = queries->shape;
    int last = shape.rank - 1;
    if (shape_product(&shape, 0, last) * (keys->shape.dims[last] + ROW_ELEMENTS) > INT32_MAX) return false;
    shape.dims[last] = keys->shape.dims[last];
    *attention = (GpuAttention){0};
    attention->scores = carve_matrices(INGOT_FLOAT32, &shape, &attention->workspace_bytes);
    attention->shares = carve_matrices(values->type, &shape, &attention->workspace_bytes);
    if (step_input(step, MASK_INPUT)) attention->mask = view_broadcast(&step->inputs[MASK_INPUT], &shape);
    attention->scoring = gemm_of_matrices(&attention->scores, queries, keys, &attention->mask);
    attention->mixing = gemm_of_matrices(&step->outputs[0], &attention->shares, values, NULL);
    return true;
}

static bool uses_mma(const Tactic *tactic) {
    return tactic->method != &tiled_attention_method.method;
}

static bool estimate(const Tactic *tactic, const Step *step, Cost *cost) {
    GpuAttention attention;
    if (!plan(step, &attention)) return false;
    cost->shared_bytes = attention.workspace_bytes;
    return gemm_estimate(tactic, &attention.scoring, uses_mma(tactic), cost) &&
           gemm_estimate(tactic, &attention.mixing, uses_mma(tactic), cost);
}

static void specify(Spec *spec) {
    const Step *step = spec->step;
    GpuAttention attention;
    if (!plan(step, &attention)) return;
    spec_gemm(spec, &attention.scoring, uses_mma(step->tactic),
              &(GpuEpilogue){.residual = attention.mask, attribute_float(step->node, "scale", 1)});
    spec_softmax(spec, &attention.shares, &attention.scores);
    spec_gemm(spec, &attention.mixing, uses_mma(step->tactic), &(GpuEpilogue){.acc_scale = 1});
}

const GpuMethod tiled_attention_method = {GPU_METHOD("tiled"), lay_out, estimate, specify, gemm_tile_at};
const GpuMethod mma_attention_method = {GPU_METHOD("mma"), lay_out, estimate, specify, gemm_tile_at};

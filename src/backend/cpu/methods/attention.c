/* Fused attention: softmax(scale * Q Kt + mask) V, a few queries at a time, so that the scores never leave
 * the cache. A thread packs a head's keys and values when it first meets that head. */
#include "backend/cpu/methods/gemm.h"
#include "backend/cpu/methods/plane_loop.h"

enum {
    OUT,
    QUERIES,
    KEYS,
    VALUES,
    MASK,
    OPERANDS
};
enum {
    MASK_INPUT = 3,
    BLOCK_TILES = 4
};

typedef struct CpuAttention {
    Walk heads;
    Loop queries;
    int64_t mask_stride; /* from one key to the next */
    Panels keys, values;
    int64_t block_rows, score_stride;
    size_t indirection_at, scores_at, keys_at, values_at, workspace_bytes;
    float scale;
} CpuAttention;

static bool is_attention(const Node *node) {
    return node_is(node, FUSED_ATTENTION) && is_float_work(node) &&
           shape_count(&node_input(node, 1)->tensor.shape) > 0;
}

static bool lay_out(const Node *node, const View *inputs, Access *wanted) {
    if (!is_attention(node)) return false;
    wanted[0] = wanted[node->input_count] = ALONG(inputs[0].shape.rank - 1);
    wanted[1] = wanted[2] = ANY_LAYOUT;
    if (node_input(node, MASK_INPUT) && inputs[MASK_INPUT].shape.rank > 0)
        wanted[MASK_INPUT] = ALONG(inputs[MASK_INPUT].shape.rank - 1);
    return true;
}

static void plan(const Tactic *tactic, const Step *step, CpuAttention *a) {
    const View *out = &step->outputs[0], *inputs = step->inputs;
    int last = out->shape.rank - 1;
    int64_t keys = inputs[1].shape.dims[last];
    View mask = step_input(step, MASK_INPUT) ? view_broadcast(&inputs[MASK_INPUT], &out->shape) : (View){0};
    const View *operands[OPERANDS] = {out, &inputs[0], &inputs[1], &inputs[2], &mask};
    *a = (CpuAttention){walk_over(LEADING_AXES(last - 1), operands, OPERANDS),
                        walk_axis(last - 1, operands, OPERANDS),
                        mask.strides[last],
                        {tactic->variant, 1, 1, inputs[0].shape.dims[last], keys},
                        .scale = attribute_float(step->node, "scale", 1)};
    a->block_rows = min64(a->queries.count, (int64_t)BLOCK_TILES * a->keys.tile->rows);
    /* The two GEMMs can have very different widths, so the values take whichever tile suits them. */
    Panels values = fastest_panels(tactic, keys, out->shape.dims[last], a->block_rows);
    a->values = values;
    a->score_stride = round_up(keys, MEMORY_ALIGNMENT / sizeof(float));
    a->indirection_at =
        carve(&a->workspace_bytes, a->block_rows + a->keys.tile->rows + values.tile->rows, sizeof(float *));
    a->scores_at = carve(&a->workspace_bytes, a->block_rows * a->score_stride, sizeof(float));
    a->keys_at = carve(&a->workspace_bytes, panels_floats(&a->keys), sizeof(float));
    a->values_at = carve(&a->workspace_bytes, panels_floats(&a->values), sizeof(float));
}

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    if (!is_attention(step->node)) return false;
    CpuAttention a;
    plan(tactic, step, &a);
    double per_block =
        panels_cycles(tactic, &a.keys, a.block_rows) + panels_cycles(tactic, &a.values, a.block_rows);
    *cost = (Cost){per_block * (double)divide_up(a.queries.count, a.block_rows), a.workspace_bytes};
    return true;
}

static Status prepare(Step *step) {
    CpuAttention attention;
    plan(step->tactic, step, &attention);
    return KEEP_STATE(step, &attention);
}

static void pack_matrix(const Step *step, int input, const float *matrix, const Panels *panels,
                        float *packed) {
    const int64_t *strides = step->inputs[input].strides + step->inputs[input].shape.rank - 2;
    panels_pack(step->tactic, panels, packed, matrix, strides[0], strides[1]);
}

static void attend_range(const Step *step, const Queue *queue, int64_t begin, int64_t end,
                         CpuWorker *worker) {
    const CpuAttention *a = step->state;
    const int64_t *strides = a->queries.strides;
    const void **indirection = WORKSPACE_AT(worker, a->indirection_at);
    float *scores = WORKSPACE_AT(worker, a->scores_at), *keys = WORKSPACE_AT(worker, a->keys_at),
          *values = WORKSPACE_AT(worker, a->values_at);
    int64_t blocks = divide_up(a->queries.count, a->block_rows), offsets[WALK_OPERANDS];
    for (int64_t unit = begin; unit < end; unit++) {
        int64_t head = unit / blocks, first = unit % blocks * a->block_rows,
                rows = min64(a->block_rows, a->queries.count - first);
        walk_offsets(&a->heads, head, offsets);
        if (worker->holds != head) {
            pack_matrix(step, 1, step_floats(step, queue, 1, offsets[KEYS]), &a->keys, keys);
            pack_matrix(step, 2, step_floats(step, queue, 2, offsets[VALUES]), &a->values, values);
            worker->holds = head;
        }
        float *queries = (float *)step_floats(step, queue, 0, offsets[QUERIES] + first * strides[QUERIES]);
        float *mask = (float *)step_floats(step, queue, MASK_INPUT, offsets[MASK] + first * strides[MASK]);
        float *out = step_output(step, queue, offsets[OUT] + first * strides[OUT]);
        panels_multiply(&a->keys, keys, NULL,
                        &(Plane){rows, 0, {scores, queries}, {a->score_stride, strides[QUERIES]}},
                        indirection);
        Plane weights = {rows,
                         a->keys.columns,
                         {scores, scores, mask},
                         {a->score_stride, a->score_stride, strides[MASK]},
                         {1, 1, a->mask_stride}};
        KERNELS(statistics_kernels, step->tactic)->softmax(&weights, a->scale);
        panels_multiply(&a->values, values, NULL,
                        &(Plane){rows, 0, {out, scores}, {strides[OUT], a->score_stride}}, indirection);
    }
}

static Status enqueue(const Step *step, Queue *queue) {
    const CpuAttention *a = step->state;
    return cpu_parallel(step, queue, attend_range,
                        walk_count(&a->heads) * divide_up(a->queries.count, a->block_rows));
}

const CpuMethod attention_method = {
    {"attention", applies, prepare, enqueue, matmul_step_cycles}, lay_out, PER_TILE};

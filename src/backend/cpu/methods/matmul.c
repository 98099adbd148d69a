/* MatMul. A constant right-hand matrix is packed once, and all leading axes that lie evenly in memory count
 * as rows. Any other is packed a panel at a time as the step runs. */
#include "backend/cpu/methods/paired.h"
#include "backend/cpu/methods/plane_loop.h"

enum {
    OUT,
    LEFT,
    RIGHT,
    RESIDUAL,
    OPERANDS
};

typedef struct MatMul {
    CpuGemm gemm;
    Walk batch;
    Loop rows;
    Epilogue epilogue;
} MatMul;

static bool is_matmul(const Node *node) {
    return node_is(node, FUSED_MATMUL) && is_float_work(node);
}

static bool lay_out(const Node *node, const View *inputs, Access *wanted) {
    if (!is_matmul(node)) return false;
    wanted[0] = ALONG(inputs[0].shape.rank - 1);
    wanted[1] = ANY_LAYOUT;
    wanted[node->input_count] = ALONG(node->outputs[0]->tensor.shape.rank - 1);
    if (node_input(node, RESIDUAL_INPUT)) wanted[RESIDUAL_INPUT] = wanted[node->input_count];
    return true;
}

static void locate_rows(const Step *step, const Queue *queue, GemmBlock *block) {
    const MatMul *matmul = step->state;
    const int64_t *strides = matmul->rows.strides;
    int64_t offsets[WALK_OPERANDS];
    walk_offsets(&matmul->batch, block->sample, offsets);
    const float *left = step_floats(step, queue, 0, offsets[LEFT] + block->first * strides[LEFT]);
    for (int64_t row = 0; row < block->rows; row++)
        block->indirection[row] = left + row * strides[LEFT];
    if (strides[LEFT] == matmul->gemm.panels.depth) {
        block->ahead = left + block->rows * strides[LEFT];
        block->ahead_bytes = (size_t)(block->rows * strides[LEFT]) * sizeof(float);
    }
    block->matrix = step_floats(step, queue, 1, offsets[RIGHT]);
    OutputParams output = {step_output(step, queue, offsets[OUT]),
                           step_floats(step, queue, RESIDUAL_INPUT, offsets[RESIDUAL]),
                           step_floats(step, queue, BIAS_INPUT, 0),
                           strides[OUT],
                           strides[RESIDUAL],
                           matmul->gemm.panels.columns,
                           matmul->epilogue};
    block->output = output_from(&output, block->first, 0);
}

static bool plan(const Tactic *tactic, const Step *step, MatMul *matmul) {
    const View *out = &step->outputs[0], *right = &step->inputs[1];
    int last = out->shape.rank - 1, right_last = right->shape.rank - 1;
    /* Only the leading axes and the rows are walked, and the right-hand matrix stays put along the rows. */
    View left_rows = view_broadcast(&step->inputs[0], &out->shape),
         right_batch = view_broadcast(right, &out->shape);
    right_batch.strides[last - 1] = 0;
    const View *operands[OPERANDS] = {out, &left_rows, &right_batch, step_input(step, RESIDUAL_INPUT)};
    matmul->batch = walk_over(LEADING_AXES(last), operands, OPERANDS);
    int longest = -1;
    for (int i = 0; i < matmul->batch.depth; i++) {
        const Loop *loops = matmul->batch.loops;
        if (loops[i].strides[RIGHT] == 0 && (longest < 0 || loops[i].count >= loops[longest].count))
            longest = i;
    }
    matmul->rows = longest >= 0 ? walk_take(&matmul->batch, longest) : (Loop){1};

    Panels panels = {tactic->variant, 1, 1, right->shape.dims[right_last - 1], out->shape.dims[last]};
    bool constant =
        value_is_constant(node_input(step->node, 1)) && shape_product(&right->shape, 0, right_last - 1) == 1;
    bool possible = panels.tile->kind != TILE_PAIRED || (constant && paired_plan(step, &panels));
    matmul->gemm = (CpuGemm){locate_rows,
                             panels,
                             walk_count(&matmul->batch),
                             matmul->rows.count,
                             .packs_as_it_runs = !constant,
                             .depth_stride = right->strides[right_last - 1],
                             .column_stride = right->strides[right_last]};
    matmul->epilogue = epilogue_from_node(step->node);
    matmul->gemm.block_rows = gemm_block_rows(&matmul->gemm, panels.depth);
    return possible;
}

/* Paired and ordinary tiles round differently, and the rows may include the batch. So that a sample gets the
 * same bits in any batch, the weights alone decide between the two. A classifier's few rows gain nothing. */
static bool pairing_pays(const Tactic *tactic, const Step *step, Panels panels) {
    const double staged_columns = 12, finishing_steps = 7, worthwhile = 0.92; /* as measured */
    panels.tile = KERNELS(gemm_paired_kernels, tactic)->tiles;
    double columns = (double)panels.columns, filled = (double)round_up(panels.columns, panels.tile->columns);
    double share = paired_share(panels.tile) * filled / columns + staged_columns / columns +
                   finishing_steps / (double)panels.depth;
    return step->outputs[0].shape.rank > 2 && share < worthwhile && paired_plan(step, &panels) &&
           !weights_cancel(step->node);
}

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    MatMul matmul;
    if (!is_matmul(step->node) || !plan(tactic, step, &matmul)) return false;
    const CpuGemm *gemm = &matmul.gemm;
    *cost = gemm_cost(tactic, gemm);
    if (!gemm->packs_as_it_runs &&
        (gemm->panels.tile->kind == TILE_PAIRED) != pairing_pays(tactic, step, gemm->panels))
        cost->cycles *= LAST_RESORT;
    return true;
}

static Status pack(const Step *step, void *packed) {
    const Panels *panels = &((const CpuGemm *)step->state)->panels;
    const float *matrix = node_input(step->node, 1)->tensor.data;
    panels_pack(step->tactic, panels, packed, matrix, panels->columns, 1);
    return panels->tile->kind == TILE_PAIRED ? paired_finish_packing(panels, packed) : INGOT_OK;
}

static Status prepare(Step *step) {
    MatMul matmul;
    plan(step->tactic, step, &matmul);
    TRY(KEEP_STATE(step, &matmul));
    const Panels *panels = &matmul.gemm.panels;
    if (matmul.gemm.packs_as_it_runs) return INGOT_OK;
    return pack_weights(
        step, region_format(&step->memory, "%s %d", step->tactic->method->name, panels->tile->columns),
        packed_bytes(panels), pack);
}

const CpuMethod matmul_method = {
    {"matmul", applies, prepare, enqueue_gemm, matmul_step_cycles}, lay_out, PER_TILE};
const CpuMethod paired_matmul_method = {
    {"pairedmatmul", applies, prepare, enqueue_gemm, matmul_step_cycles}, NULL, PER_PAIRED_TILE};

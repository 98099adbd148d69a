/* MatMul in all its forms, and Gemm. */
#include "ops/operands.h"
#include "ops/reference_gemm.h"

/* Wide integers do not fit a double, so they have a loop of their own, which wraps. */
static void multiply_integers(const ReferenceGemm *gemm) {
    for (int64_t i = 0; i < gemm->rows && !cancelled_after(1); i++)
        for (int64_t j = 0; j < gemm->columns && !cancelled_after(gemm->depth); j++) {
            uint64_t sum = 0;
            if (gemm->bias.tensor)
                sum = (uint64_t)tensor_get_integer(gemm->bias.tensor, matrix_at(&gemm->bias, i, j));
            for (int64_t k = 0; k < gemm->depth; k++)
                sum += (uint64_t)tensor_get_integer(gemm->left.tensor, matrix_at(&gemm->left, i, k)) *
                       (uint64_t)tensor_get_integer(gemm->right.tensor, matrix_at(&gemm->right, k, j));
            tensor_set_integer(gemm->result.tensor, matrix_at(&gemm->result, i, j), (int64_t)sum);
        }
}

static void multiply(const ReferenceGemm *gemm, void *scratch) {
    Type type = gemm->left.tensor->type;
    if (type_is_float(type) || ingot_type_size(type) == 1)
        reference_gemm_run(gemm, scratch);
    else
        multiply_integers(gemm);
}

static Status refuse_factors(const Shape *a, const Shape *b) {
    return FAIL(INGOT_BAD_INPUT, "matrices of shapes %s and %s cannot be multiplied", SHAPE_TEXT(a),
                SHAPE_TEXT(b));
}

/* ---- MatMul ---- */

/* The factors as stacks of matrices: a vector is a row on the left and a column on the right. */
typedef struct Stacks {
    Shape a, b, batch;
    int64_t rows, depth, columns;
} Stacks;

static Status read_stacks(const OpCall *call, Stacks *stacks) {
    const GemmInputSlots *in = gemm_input_slots(call);
    const Shape *a = &call->inputs[in->a].shape, *b = &call->inputs[in->b].shape;
    if (a->rank == 0 || b->rank == 0) return refuse_factors(a, b);
    stacks->a = a->rank == 1 ? (Shape){2, {1, a->dims[0]}} : *a;
    stacks->b = b->rank == 1 ? (Shape){2, {b->dims[0], 1}} : *b;
    Shape a_batch = stacks->a, b_batch = stacks->b;
    a_batch.rank -= 2;
    b_batch.rank -= 2;
    stacks->rows = stacks->a.dims[a_batch.rank];
    stacks->depth = stacks->a.dims[a_batch.rank + 1];
    stacks->columns = stacks->b.dims[b_batch.rank + 1];
    if (stacks->b.dims[b_batch.rank] != stacks->depth ||
        shape_broadcast(&a_batch, &b_batch, &stacks->batch) != INGOT_OK)
        return refuse_factors(a, b);
    return INGOT_OK;
}

/* A scale or zero point of the left factor that is a vector has one element for each row. */
static Shape as_column(const Tensor *parameter) {
    return parameter->shape.rank == 1 ? (Shape){2, {parameter->shape.dims[0], 1}} : parameter->shape;
}

/* A scale or zero point may vary along any axis of its factor but the one that is summed over. */
static Status check_parameter(const OpCall *call, int input, const Shape *factor, bool on_left) {
    const Tensor *parameter = op_input(call, input);
    if (!parameter) return INGOT_OK;
    Shape given = on_left ? as_column(parameter) : parameter->shape, allowed = *factor;
    allowed.dims[allowed.rank - (on_left ? 1 : 2)] = 1;
    if (shape_broadcasts_to(&given, &allowed)) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "input %d has shape %s, which does not suit a matrix of shape %s", input,
                SHAPE_TEXT(&parameter->shape), SHAPE_TEXT(factor));
}

static Status infer_matmul(OpCall *call) {
    const GemmInputSlots *in = gemm_input_slots(call);
    Stacks stacks;
    TRY(read_stacks(call, &stacks));
    TRY(check_parameter(call, in->a_zero_point, &stacks.a, true));
    TRY(check_parameter(call, in->a_scale, &stacks.a, true));
    TRY(check_parameter(call, in->b_zero_point, &stacks.b, false));
    TRY(check_parameter(call, in->b_scale, &stacks.b, false));
    TRY(expect_shape(call, in->bias, (Shape){1, {stacks.columns}}));
    Shape output = stacks.batch;
    if (call->inputs[in->a].shape.rank > 1) output.dims[output.rank++] = stacks.rows;
    if (call->inputs[in->b].shape.rank > 1) output.dims[output.rank++] = stacks.columns;
    return gemm_declare(call, NUMBER_TYPES, &output);
}

/* As matrix_in_stack(), for a tensor that is seen with another shape. */
static Matrix matrix_as(const Tensor *tensor, Shape shape, int batch_rank, const int64_t *index) {
    Matrix matrix = matrix_in_stack(&(Tensor){.shape = shape}, batch_rank, index);
    matrix.tensor = tensor;
    return matrix;
}

static Matrix left_parameter(const Tensor *tensor, int batch_rank, const int64_t *index) {
    return tensor ? matrix_as(tensor, as_column(tensor), batch_rank, index) : (Matrix){0};
}

static Status run_matmul(const OpCall *call) {
    const GemmInputSlots *in = gemm_input_slots(call);
    Stacks stacks;
    TRY(read_stacks(call, &stacks));
    ReferenceGemm gemm = reference_gemm_from_call(call);
    gemm.rows = stacks.rows;
    gemm.depth = stacks.depth;
    gemm.columns = stacks.columns;
    gemm.bias = (Matrix){op_input(call, in->bias), 0, 0, 1};
    gemm.result = (Matrix){&call->outputs[0], 0, stacks.columns, 1};
    gemm.residual = (Matrix){op_input(call, in->residual), 0, stacks.columns, 1};
    int batch_rank = stacks.batch.rank;
    int64_t index[MAX_RANK] = {0};
    do {
        gemm.left = matrix_as(&call->inputs[in->a], stacks.a, batch_rank, index);
        gemm.right = matrix_as(&call->inputs[in->b], stacks.b, batch_rank, index);
        gemm.left_zero_point = left_parameter(op_input(call, in->a_zero_point), batch_rank, index);
        gemm.left_scale = left_parameter(op_input(call, in->a_scale), batch_rank, index);
        gemm.right_zero_point = matrix_in_stack(op_input(call, in->b_zero_point), batch_rank, index);
        gemm.right_scale = matrix_in_stack(op_input(call, in->b_scale), batch_rank, index);
        multiply(&gemm, call->scratch);
        gemm.residual.offset = gemm.result.offset += stacks.rows * stacks.columns;
    } while (shape_next_index(&stacks.batch, index) && !cancelled_after(1));
    return INGOT_OK;
}

/* ---- Gemm: a stack of matrices, or a vector, times one matrix ---- */

static bool flips_a(const OpCall *call) {
    return call->inputs[0].shape.rank > 1 && attribute_int(call->node, "transA", 0);
}

static Status infer_gemm(OpCall *call) {
    const Shape *a = &call->inputs[0].shape, *b = &call->inputs[1].shape;
    bool flip_a = flips_a(call), flip_b = attribute_int(call->node, "transB", 0);
    int last = a->rank - 1;
    if (a->rank < 1 || b->rank != 2 || a->dims[last - flip_a] != b->dims[flip_b]) return refuse_factors(a, b);
    if (!type_is_float(call->inputs[0].type) &&
        (attribute_float(call->node, "alpha", 1) != 1 || attribute_float(call->node, "beta", 1) != 1))
        return FAIL(INGOT_UNSUPPORTED, "the attributes 'alpha' and 'beta' must be 1 for integers");
    Shape output = *a;
    if (flip_a) output.dims[last - 1] = a->dims[last];
    output.dims[last] = b->dims[!flip_b];
    TRY(expect_broadcasts_to(call, 2, &output));
    return gemm_declare(call, NUMBER_TYPES, &output);
}

static Matrix transposed_if(bool flip, Matrix matrix) {
    return flip ? (Matrix){matrix.tensor, matrix.offset, matrix.column_step, matrix.row_step} : matrix;
}

static Status run_gemm(const OpCall *call) {
    const Tensor *a = &call->inputs[0], *b = &call->inputs[1], *output = &call->outputs[0];
    bool flip_b = attribute_int(call->node, "transB", 0);
    Shape batch = output->shape;
    batch.rank = batch.rank > 2 ? batch.rank - 2 : 0;
    ReferenceGemm gemm = {output->shape.rank > 1 ? output->shape.dims[batch.rank] : 1,
                          b->shape.dims[flip_b],
                          b->shape.dims[!flip_b],
                          .right = transposed_if(flip_b, matrix_in_stack(b, 0, NULL)),
                          .scaled = true,
                          .alpha = attribute_float(call->node, "alpha", 1),
                          .beta = attribute_float(call->node, "beta", 1)};
    int64_t index[MAX_RANK] = {0};
    do {
        gemm.left = transposed_if(flips_a(call), matrix_in_stack(a, batch.rank, index));
        gemm.bias = matrix_in_stack(gemm.beta != 0 ? op_input(call, 2) : NULL, batch.rank, index);
        gemm.result = matrix_in_stack(output, batch.rank, index);
        multiply(&gemm, call->scratch);
    } while (shape_next_index(&batch, index));
    return INGOT_OK;
}

OP_FAMILY(matmul) = {
    {"MatMul", 2, 2, 1, NULL, infer_matmul, run_matmul, GEMM_FORM(GEMM_STANDARD)},
    {FUSED_MATMUL, 2, 4, 1, EPILOGUE_ATTRIBUTES, infer_matmul, run_matmul, GEMM_FORM(GEMM_FUSED)},
    {"MatMulInteger", 2, 4, 1, NULL, infer_matmul, run_matmul, GEMM_FORM(GEMM_INTEGER)},
    {"QLinearMatMul", 8, 8, 1, NULL, infer_matmul, run_matmul, GEMM_FORM(GEMM_QLINEAR)},
    {"Gemm", 2, 3, 1, "alpha:float beta:float transA:int transB:int", infer_gemm, run_gemm,
     GEMM_FORM(GEMM_STANDARD)},
    {0},
};

#include "ops/reference_gemm.h"

#include <string.h>

#include "base/arith.h"
#include "graph/elements.h"
#include "ops/formulas.h"
#include "ops/operands.h"

/* A block of the right factor stays in the first-level cache, and a strip of sums in registers. */
enum {
    BLOCK_ROWS = 256,
    BLOCK_COLUMNS = 64,
    BLOCK_DEPTH = BLOCK_COLUMNS,
    STRIP = 16
};

typedef struct GemmScratch {
    double right[BLOCK_DEPTH][BLOCK_COLUMNS], sums[BLOCK_ROWS][BLOCK_COLUMNS];
} GemmScratch;

const size_t reference_gemm_scratch_bytes = sizeof(GemmScratch);

Matrix matrix_in_stack(const Tensor *tensor, int batch_rank, const int64_t *index) {
    if (!tensor) return (Matrix){0};
    int64_t strides[MAX_RANK], offset = 0;
    shape_broadcast_strides(&tensor->shape, batch_rank + 2, strides);
    for (int axis = 0; axis < batch_rank; axis++)
        offset += index[axis] * strides[axis];
    return (Matrix){tensor, offset, strides[batch_rank], strides[batch_rank + 1]};
}

/* `count` elements of a row, from `column` on. */
typedef struct RowPiece {
    int64_t row, column, count;
} RowPiece;

static void add_times(const Matrix *matrix, double factor, RowPiece piece, double *values) {
    if (!matrix->tensor) return;
    double terms[BLOCK_COLUMNS];
    matrix_load(matrix, piece.row, piece.column, piece.count, terms);
    for (int64_t i = 0; i < piece.count; i++)
        values[i] += factor * terms[i];
}

/* The multiplier and the scaled sum are rounded to float32, as in ONNX Runtime. */
static void requantize(const ReferenceGemm *gemm, RowPiece piece, double *sums) {
    double left[BLOCK_COLUMNS], right[BLOCK_COLUMNS];
    matrix_load(&gemm->left_scale, piece.row, piece.column, piece.count, left);
    matrix_load(&gemm->right_scale, piece.row, piece.column, piece.count, right);
    float scale = (float)tensor_get_real(gemm->result_scale.tensor, 0);
    double zero_point = tensor_get_real(gemm->result_zero_point.tensor, 0);
    Type type = gemm->result.tensor->type;
    double lowest = (double)type_lowest(type), highest = (double)type_highest(type);
    for (int64_t i = 0; i < piece.count; i++) {
        float multiplier = (float)left[i] * (float)right[i] / scale;
        sums[i] = real_clamp(real_round_small((float)sums[i] * multiplier) + zero_point, lowest, highest);
    }
}

static void apply_epilogue(const ReferenceGemm *gemm, RowPiece piece, double *sums) {
    const Epilogue *epilogue = &gemm->epilogue;
    if (gemm->scaled)
        for (int64_t i = 0; i < piece.count; i++)
            sums[i] *= gemm->alpha;
    add_times(&gemm->bias, gemm->scaled ? gemm->beta : 1, piece, sums);
    if (epilogue->residual_first) add_times(&gemm->residual, 1, piece, sums);
    if (epilogue->activation.kind != ACTIVATION_NONE)
        for (int64_t i = 0; i < piece.count; i++)
            sums[i] = activation_apply(&epilogue->activation, (float)sums[i]);
    if (!epilogue->residual_first) add_times(&gemm->residual, 1, piece, sums);
    if (gemm->result_scale.tensor) requantize(gemm, piece, sums);
    if (gemm->scatter)
        gemm->scatter(gemm->context, piece.row, piece.column, piece.count, sums);
    else
        matrix_store(&gemm->result, piece.row, piece.column, piece.count, sums);
}

/* Fills the last strip with zeros. */
static void load_right(const ReferenceGemm *gemm, RowPiece piece, double *values) {
    if (gemm->gather)
        gemm->gather(gemm->context, piece.row, piece.column, piece.count, values);
    else
        matrix_load(&gemm->right, piece.row, piece.column, piece.count, values);
    add_times(&gemm->right_zero_point, -1, piece, values);
    for (int64_t i = piece.count; i % STRIP != 0; i++)
        values[i] = 0;
}

static void multiply_strip(const double *left, const GemmScratch *blocks, int64_t depth, int64_t column,
                           double *sums) {
    double strip[STRIP];
    memcpy(strip, sums, sizeof strip);
    for (int64_t k = 0; k < depth; k++)
        for (int j = 0; j < STRIP; j++)
            strip[j] += left[k] * blocks->right[k][column + j];
    memcpy(sums, strip, sizeof strip);
}

static void multiply_block(const ReferenceGemm *gemm, int64_t first_row, int64_t first_column,
                           GemmScratch *blocks) {
    int64_t rows = min64(gemm->rows - first_row, BLOCK_ROWS);
    int64_t columns = min64(gemm->columns - first_column, BLOCK_COLUMNS);
    memset(blocks->sums, 0, (size_t)rows * sizeof blocks->sums[0]);
    for (int64_t first = 0; first < gemm->depth; first += BLOCK_DEPTH) {
        int64_t depth = min64(gemm->depth - first, BLOCK_DEPTH);
        if (cancelled_after(rows * depth * columns)) return;
        for (int64_t k = 0; k < depth; k++)
            load_right(gemm, (RowPiece){first + k, first_column, columns}, blocks->right[k]);
        for (int64_t i = 0; i < rows; i++) {
            double left[BLOCK_DEPTH];
            matrix_load(&gemm->left, first_row + i, first, depth, left);
            add_times(&gemm->left_zero_point, -1, (RowPiece){first_row + i, first, depth}, left);
            for (int64_t j = 0; j < columns; j += STRIP)
                multiply_strip(left, blocks, depth, j, &blocks->sums[i][j]);
        }
    }
    for (int64_t i = 0; i < rows; i++)
        apply_epilogue(gemm, (RowPiece){first_row + i, first_column, columns}, blocks->sums[i]);
}

void reference_gemm_run(const ReferenceGemm *gemm, void *scratch) {
    for (int64_t column = 0; column < gemm->columns; column += BLOCK_COLUMNS)
        for (int64_t row = 0; row < gemm->rows && !cancelled_after(BLOCK_ROWS); row += BLOCK_ROWS)
            multiply_block(gemm, row, column, scratch);
}

static GemmForm form_of(const OpCall *call) {
    return *(const GemmForm *)op_variant(call);
}

const GemmInputSlots *gemm_input_slots(const OpCall *call) {
    enum {
        NONE = VARIADIC
    };
    static const GemmInputSlots inputs[] = {
        [GEMM_STANDARD] = {0, 1, BIAS_INPUT, NONE, NONE, NONE, NONE, NONE, NONE, NONE},
        [GEMM_FUSED] = {0, 1, BIAS_INPUT, RESIDUAL_INPUT, NONE, NONE, NONE, NONE, NONE, NONE},
        [GEMM_INTEGER] = {0, 1, NONE, NONE, 2, 3, NONE, NONE, NONE, NONE},
        [GEMM_QLINEAR] = {0, 3, 8, NONE, 2, 5, 1, 4, 6, 7},
    };
    return &inputs[form_of(call)];
}

static Status check_quantized_factor(const OpCall *call, int factor, int zero_point, int scale) {
    TRY(expect_type(call, factor, BYTE_TYPES));
    TRY(expect_type(call, zero_point, 1u << call->inputs[factor].type));
    return expect_type(call, scale, FLOAT_TYPES);
}

static Status check_quantized(const OpCall *call, const GemmInputSlots *in) {
    TRY(check_quantized_factor(call, in->a, in->a_zero_point, in->a_scale));
    TRY(check_quantized_factor(call, in->b, in->b_zero_point, in->b_scale));
    TRY(expect_type(call, in->bias, 1u << INGOT_INT32));
    TRY(expect_type(call, in->y_scale, FLOAT_TYPES));
    TRY(expect_type(call, in->y_zero_point, BYTE_TYPES));
    TRY(expect_one_element(call, in->y_scale));
    return expect_one_element(call, in->y_zero_point);
}

Status gemm_declare(OpCall *call, unsigned standard_types, const Shape *output) {
    const GemmInputSlots *in = gemm_input_slots(call);
    GemmForm form = form_of(call);
    call->scratch_bytes = reference_gemm_scratch_bytes;
    if (form == GEMM_INTEGER || form == GEMM_QLINEAR) {
        declare_output(call, 0, form == GEMM_INTEGER ? INGOT_INT32 : call->inputs[in->y_zero_point].type,
                       *output);
        return check_quantized(call, in);
    }
    declare_output(call, 0, call->inputs[0].type, *output);
    TRY(expect_same_type(call, 0, call->node->input_count,
                         form == GEMM_FUSED ? 1u << INGOT_FLOAT32 : standard_types));
    return expect_shape(call, in->residual, *output);
}

ReferenceGemm reference_gemm_from_call(const OpCall *call) {
    const GemmInputSlots *in = gemm_input_slots(call);
    ReferenceGemm gemm = {.result_scale = {op_input(call, in->y_scale)},
                          .result_zero_point = {op_input(call, in->y_zero_point)}};
    if (form_of(call) == GEMM_FUSED) gemm.epilogue = epilogue_from_node(call->node);
    return gemm;
}

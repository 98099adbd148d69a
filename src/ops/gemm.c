#include "ops/gemm.h"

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

typedef struct Blocks {
    double right[BLOCK_DEPTH][BLOCK_COLUMNS], sums[BLOCK_ROWS][BLOCK_COLUMNS];
} Blocks;

const size_t product_scratch_bytes = sizeof(Blocks);

Matrix matrix_in_stack(const Tensor *tensor, int batch_rank, const int64_t *index) {
    if (!tensor) return (Matrix){0};
    int64_t strides[MAX_RANK], offset = 0;
    shape_broadcast_strides(&tensor->shape, batch_rank + 2, strides);
    for (int axis = 0; axis < batch_rank; axis++)
        offset += index[axis] * strides[axis];
    return (Matrix){tensor, offset, strides[batch_rank], strides[batch_rank + 1]};
}

/* `count` elements of a row, from `column` on. */
typedef struct Piece {
    int64_t row, column, count;
} Piece;

static void add_times(const Matrix *matrix, double factor, Piece piece, double *values) {
    if (!matrix->tensor) return;
    double terms[BLOCK_COLUMNS];
    matrix_load(matrix, piece.row, piece.column, piece.count, terms);
    for (int64_t i = 0; i < piece.count; i++)
        values[i] += factor * terms[i];
}

/* The multiplier and the scaled sum are rounded to float32, as in ONNX Runtime. */
static void requantize(const ReferenceGemm *product, Piece piece, double *sums) {
    double left[BLOCK_COLUMNS], right[BLOCK_COLUMNS];
    matrix_load(&product->left_scale, piece.row, piece.column, piece.count, left);
    matrix_load(&product->right_scale, piece.row, piece.column, piece.count, right);
    float scale = (float)tensor_get_real(product->result_scale.tensor, 0);
    double zero = tensor_get_real(product->result_zero.tensor, 0);
    Type type = product->result.tensor->type;
    double lowest = (double)type_lowest(type), highest = (double)type_highest(type);
    for (int64_t i = 0; i < piece.count; i++) {
        float multiplier = (float)left[i] * (float)right[i] / scale;
        sums[i] = real_clamp(real_round_small((float)sums[i] * multiplier) + zero, lowest, highest);
    }
}

static void finish(const ReferenceGemm *product, Piece piece, double *sums) {
    const Epilogue *epilogue = &product->epilogue;
    if (product->scaled)
        for (int64_t i = 0; i < piece.count; i++)
            sums[i] *= product->alpha;
    add_times(&product->bias, product->scaled ? product->beta : 1, piece, sums);
    if (epilogue->residual_first) add_times(&product->residual, 1, piece, sums);
    if (epilogue->activation.kind != ACTIVATION_NONE)
        for (int64_t i = 0; i < piece.count; i++)
            sums[i] = activation_apply(&epilogue->activation, (float)sums[i]);
    if (!epilogue->residual_first) add_times(&product->residual, 1, piece, sums);
    if (product->result_scale.tensor) requantize(product, piece, sums);
    if (product->scatter)
        product->scatter(product->context, piece.row, piece.column, piece.count, sums);
    else
        matrix_store(&product->result, piece.row, piece.column, piece.count, sums);
}

/* Fills the last strip with zeros. */
static void load_right(const ReferenceGemm *product, Piece piece, double *values) {
    if (product->gather)
        product->gather(product->context, piece.row, piece.column, piece.count, values);
    else
        matrix_load(&product->right, piece.row, piece.column, piece.count, values);
    add_times(&product->right_zero, -1, piece, values);
    for (int64_t i = piece.count; i % STRIP != 0; i++)
        values[i] = 0;
}

static void multiply_strip(const double *left, const Blocks *blocks, int64_t depth, int64_t column,
                           double *sums) {
    double strip[STRIP];
    memcpy(strip, sums, sizeof strip);
    for (int64_t k = 0; k < depth; k++)
        for (int j = 0; j < STRIP; j++)
            strip[j] += left[k] * blocks->right[k][column + j];
    memcpy(sums, strip, sizeof strip);
}

static void multiply_block(const ReferenceGemm *product, int64_t first_row, int64_t first_column,
                           Blocks *blocks) {
    int64_t rows = min64(product->rows - first_row, BLOCK_ROWS);
    int64_t columns = min64(product->columns - first_column, BLOCK_COLUMNS);
    memset(blocks->sums, 0, (size_t)rows * sizeof blocks->sums[0]);
    for (int64_t first = 0; first < product->depth; first += BLOCK_DEPTH) {
        int64_t depth = min64(product->depth - first, BLOCK_DEPTH);
        for (int64_t k = 0; k < depth; k++)
            load_right(product, (Piece){first + k, first_column, columns}, blocks->right[k]);
        for (int64_t i = 0; i < rows; i++) {
            double left[BLOCK_DEPTH];
            matrix_load(&product->left, first_row + i, first, depth, left);
            add_times(&product->left_zero, -1, (Piece){first_row + i, first, depth}, left);
            for (int64_t j = 0; j < columns; j += STRIP)
                multiply_strip(left, blocks, depth, j, &blocks->sums[i][j]);
        }
    }
    for (int64_t i = 0; i < rows; i++)
        finish(product, (Piece){first_row + i, first_column, columns}, blocks->sums[i]);
}

void product_run(const ReferenceGemm *product, void *scratch) {
    for (int64_t column = 0; column < product->columns; column += BLOCK_COLUMNS)
        for (int64_t row = 0; row < product->rows; row += BLOCK_ROWS)
            multiply_block(product, row, column, scratch);
}

static ProductForm form_of(const OpCall *call) {
    return *(const ProductForm *)op_variant(call);
}

const ProductInputs *product_inputs(const OpCall *call) {
    enum {
        NONE = VARIADIC
    };
    static const ProductInputs inputs[] = {
        [PRODUCT_PLAIN] = {0, 1, BIAS_INPUT, NONE, NONE, NONE, NONE, NONE, NONE, NONE},
        [PRODUCT_FUSED] = {0, 1, BIAS_INPUT, RESIDUAL_INPUT, NONE, NONE, NONE, NONE, NONE, NONE},
        [PRODUCT_INTEGER] = {0, 1, NONE, NONE, 2, 3, NONE, NONE, NONE, NONE},
        [PRODUCT_QLINEAR] = {0, 3, 8, NONE, 2, 5, 1, 4, 6, 7},
    };
    return &inputs[form_of(call)];
}

static Status check_quantized_factor(const OpCall *call, int factor, int zero, int scale) {
    TRY(expect_type(call, factor, BYTE_TYPES));
    TRY(expect_type(call, zero, 1u << call->inputs[factor].type));
    return expect_type(call, scale, FLOAT_TYPES);
}

static Status check_quantized(const OpCall *call, const ProductInputs *in) {
    TRY(check_quantized_factor(call, in->a, in->a_zero, in->a_scale));
    TRY(check_quantized_factor(call, in->b, in->b_zero, in->b_scale));
    TRY(expect_type(call, in->bias, 1u << INGOT_INT32));
    TRY(expect_type(call, in->y_scale, FLOAT_TYPES));
    TRY(expect_type(call, in->y_zero, BYTE_TYPES));
    TRY(expect_one_element(call, in->y_scale));
    return expect_one_element(call, in->y_zero);
}

Status product_declare(OpCall *call, unsigned plain_types, const Shape *output) {
    const ProductInputs *in = product_inputs(call);
    ProductForm form = form_of(call);
    call->scratch_bytes = product_scratch_bytes;
    if (form == PRODUCT_INTEGER || form == PRODUCT_QLINEAR) {
        declare_output(call, 0, form == PRODUCT_INTEGER ? INGOT_INT32 : call->inputs[in->y_zero].type,
                       *output);
        return check_quantized(call, in);
    }
    declare_output(call, 0, call->inputs[0].type, *output);
    TRY(expect_same_type(call, 0, call->node->input_count,
                         form == PRODUCT_FUSED ? 1u << INGOT_FLOAT32 : plain_types));
    return expect_shape(call, in->residual, *output);
}

ReferenceGemm product_from_call(const OpCall *call) {
    const ProductInputs *in = product_inputs(call);
    ReferenceGemm product = {.result_scale = {op_input(call, in->y_scale)},
                             .result_zero = {op_input(call, in->y_zero)}};
    if (form_of(call) == PRODUCT_FUSED) product.epilogue = epilogue_from_node(call->node);
    return product;
}

/* The one GEMM behind the reference kernels of convolutions, MatMul, attention and recurrent layers. It
 * accumulates in double, which is also exact for 8-bit integers. */
#pragma once

#include "ops/fused.h"
#include "ops/wide.h"

/* Element (row, column) is the tensor's element `offset + row * row_step + column * column_step`, so a step
 * of 0 broadcasts. An optional matrix is absent if it has no tensor. */
typedef struct Matrix {
    const Tensor *tensor;
    int64_t offset, row_step, column_step;
} Matrix;

static inline int64_t matrix_at(const Matrix *matrix, int64_t row, int64_t column) {
    return matrix->offset + row * matrix->row_step + column * matrix->column_step;
}

static inline void matrix_load(const Matrix *matrix, int64_t row, int64_t column, int64_t count,
                               double *values) {
    load_reals(matrix->tensor, matrix_at(matrix, row, column), matrix->column_step, count, values);
}

static inline void matrix_store(const Matrix *matrix, int64_t row, int64_t column, int64_t count,
                                const double *values) {
    store_reals(matrix->tensor, matrix_at(matrix, row, column), matrix->column_step, count, values);
}

/* The matrix at `index` in a tensor that is broadcast to a stack with `batch_rank` leading axes; absent if
 * the tensor is NULL. */
Matrix matrix_in_stack(const Tensor *tensor, int batch_rank, const int64_t *index);

/* Reads or writes part of a row of a matrix that is not laid out in memory as one. */
typedef void RowAccess(const void *context, int64_t row, int64_t column, int64_t count, double *values);

typedef struct ReferenceGemm {
    int64_t rows, depth, columns;
    Matrix left, right, result; /* rows x depth, depth x columns, rows x columns */

    /* The rest is optional, and listed in the order in which it applies. */
    RowAccess *gather;                        /* in place of `right` */
    Matrix left_zero_point, right_zero_point; /* subtracted from the factors */
    bool scaled;                              /* alpha * sum + beta * bias, rather than sum + bias */
    double alpha, beta;
    Matrix bias, residual;
    Epilogue epilogue;
    Matrix left_scale, right_scale, result_scale,
        result_zero_point; /* requantization, if there is a result_scale */
    RowAccess *scatter;    /* in place of `result` */
    const void *context;
} ReferenceGemm;

extern const size_t reference_gemm_scratch_bytes; /* a multiple of 64 */

void reference_gemm_run(const ReferenceGemm *gemm, void *scratch);

/* Convolution and MatMul come in the same four forms, which order their inputs alike. */
typedef enum GemmForm {
    GEMM_STANDARD, /* a, b, bias */
    GEMM_FUSED,    /* a, b, bias, residual */
    GEMM_INTEGER,  /* a, b, and their zero points */
    GEMM_QLINEAR   /* a, its scale and zero point, b and its, those of the result y, bias */
} GemmForm;

/* For the operator table. */
#define GEMM_FORM(form) .variant = (&(const GemmForm){form})

/* The input that plays each part; for a part that the form lacks, one past any node's last. */
typedef struct GemmInputSlots {
    int a, b, bias, residual, a_zero_point, b_zero_point, a_scale, b_scale, y_scale, y_zero_point;
} GemmInputSlots;

const GemmInputSlots *gemm_input_slots(const OpCall *call);

/* Checks the inputs' types, of which GEMM_STANDARD allows `standard_types`, and what does not depend on how
 * the factors are laid out. Then declares the output and the scratch. */
Status gemm_declare(OpCall *call, unsigned standard_types, const Shape *output);

/* A GEMM with the node's epilogue and requantization. */
ReferenceGemm reference_gemm_from_call(const OpCall *call);

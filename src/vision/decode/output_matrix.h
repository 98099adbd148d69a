/* A model's output read as a matrix of real numbers, whatever its type and layout. */
#pragma once

#include "base/half.h"
#include "vision/decode/decode.h"

/* A row is an anchor or a pixel, and a column is one of its values. */
typedef struct OutputMatrix {
    const Tensor *tensor; /* NULL: there are no such values */
    int64_t start, row_step, column_step, columns;
    float scale, zero_point; /* of integers; a scale of 0 if none was given */
} OutputMatrix;

/* Output `index` with rows along the first of its two groups of axes, or with `columns_first` the second. */
static inline OutputMatrix matrix_of(const DecodeJob *job, size_t index, int64_t rows, int64_t columns,
                                     bool columns_first) {
    ingot_quantization q = job->quantization ? job->quantization[index] : (ingot_quantization){0};
    return (OutputMatrix){.tensor = &job->outputs[index],
                          .row_step = columns_first ? 1 : columns,
                          .column_step = columns_first ? rows : 1,
                          .columns = columns,
                          .scale = q.scale,
                          .zero_point = (float)q.zero_point};
}

/* `columns` columns, from this row and column on. */
static inline OutputMatrix matrix_part(OutputMatrix matrix, int64_t row, int64_t column, int64_t columns) {
    matrix.start += row * matrix.row_step + column * matrix.column_step;
    matrix.columns = columns;
    return matrix;
}

static inline float matrix_at(const OutputMatrix *matrix, int64_t row, int64_t column) {
    const Tensor *tensor = matrix->tensor;
    int64_t i = matrix->start + row * matrix->row_step + column * matrix->column_step;
    if (tensor->type == INGOT_FLOAT32) return ((const float *)tensor->data)[i];
    if (tensor->type == INGOT_FLOAT16) return half_to_float(((const uint16_t *)tensor->data)[i]);
    float value = (float)tensor_get_real(tensor, i);
    return matrix->scale > 0 ? (value - matrix->zero_point) * matrix->scale : value;
}

/* Whether each column is stored as an array of floats. */
static inline bool matrix_has_float_columns(const OutputMatrix *matrix) {
    return matrix->tensor->type == INGOT_FLOAT32 && matrix->row_step == 1;
}

/* Such a column, from `row` on. */
static inline const float *matrix_column(const OutputMatrix *matrix, int64_t row, int64_t column) {
    return (const float *)matrix->tensor->data + matrix->start + row + column * matrix->column_step;
}

/* sums[i] += weight * (the value at row + i of the column) */
static inline void matrix_add_column(const OutputMatrix *matrix, int64_t row, int64_t column, float weight,
                                     int64_t count, float *restrict sums) {
    if (matrix_has_float_columns(matrix)) {
        const float *array = matrix_column(matrix, row, column);
        for (int64_t i = 0; i < count; i++)
            sums[i] += weight * array[i];
        return;
    }
    for (int64_t i = 0; i < count; i++)
        sums[i] += weight * matrix_at(matrix, row + i, column);
}

/* Whether the values mean something: floats, or integers with a scale. */
static inline bool matrix_is_real(const OutputMatrix *matrix) {
    return type_is_float(matrix->tensor->type) || matrix->scale > 0;
}

static inline bool floats_have_nan(const float *values, int64_t count) {
    int found = 0;
    for (int64_t i = 0; i < count; i++)
        found |= values[i] != values[i];
    return found;
}

static inline float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

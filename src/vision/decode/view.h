/* A model's output read as a matrix of real numbers, whatever its type and layout. */
#pragma once

#include "base/half.h"
#include "vision/decode/decode.h"

/* A row is an anchor or a pixel, and a column is one of its values. */
typedef struct View {
    const Tensor *tensor; /* NULL: there are no such values */
    int64_t start, row_step, column_step, columns;
    float scale, zero_point; /* of integers; a scale of 0 if none was given */
} View;

/* Output `index` with rows along the first of its two groups of axes, or with `columns_first` the second. */
static inline View view_of(const DecodeJob *job, size_t index, int64_t rows, int64_t columns,
                           bool columns_first) {
    ingot_quantization q = job->quantization ? job->quantization[index] : (ingot_quantization){0};
    return (View){.tensor = &job->outputs[index],
                  .row_step = columns_first ? 1 : columns,
                  .column_step = columns_first ? rows : 1,
                  .columns = columns,
                  .scale = q.scale,
                  .zero_point = (float)q.zero_point};
}

/* `columns` columns, from this row and column on. */
static inline View view_part(View view, int64_t row, int64_t column, int64_t columns) {
    view.start += row * view.row_step + column * view.column_step;
    view.columns = columns;
    return view;
}

static inline float view_at(const View *view, int64_t row, int64_t column) {
    const Tensor *tensor = view->tensor;
    int64_t i = view->start + row * view->row_step + column * view->column_step;
    if (tensor->type == INGOT_FLOAT32) return ((const float *)tensor->data)[i];
    if (tensor->type == INGOT_FLOAT16) return half_to_float(((const uint16_t *)tensor->data)[i]);
    float value = (float)tensor_get_real(tensor, i);
    return view->scale > 0 ? (value - view->zero_point) * view->scale : value;
}

/* Whether each column is stored as an array of floats. */
static inline bool view_has_arrays(const View *view) {
    return view->tensor->type == INGOT_FLOAT32 && view->row_step == 1;
}

/* Such a column, from `row` on. */
static inline const float *view_column(const View *view, int64_t row, int64_t column) {
    return (const float *)view->tensor->data + view->start + row + column * view->column_step;
}

/* sums[i] += weight * (the value at row + i of the column) */
static inline void view_add_column(const View *view, int64_t row, int64_t column, float weight, int64_t count,
                                   float *restrict sums) {
    if (view_has_arrays(view)) {
        const float *array = view_column(view, row, column);
        for (int64_t i = 0; i < count; i++)
            sums[i] += weight * array[i];
        return;
    }
    for (int64_t i = 0; i < count; i++)
        sums[i] += weight * view_at(view, row + i, column);
}

/* Whether the values mean something: floats, or integers with a scale. */
static inline bool view_is_real(const View *view) {
    return type_is_float(view->tensor->type) || view->scale > 0;
}

static inline float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

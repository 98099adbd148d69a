/* Pooling over windows, and its partial inverse. Global pooling is in reduce.c. */
#include <inttypes.h>
#include <string.h>

#include "ops/formulas.h"
#include "ops/operands.h"
#include "ops/wide.h"
#include "ops/window.h"

/* The inputs under one output: start + k * dilation along each axis, for k in `taps`. */
typedef struct ReceptiveField {
    int64_t start[MAX_SPATIAL];
    Span taps[MAX_SPATIAL];
} ReceptiveField;

typedef struct Pooled {
    double sum, largest;
    int64_t count, where; /* `where` is the first largest element's offset in the plane, or -1 */
} Pooled;

static ReceptiveField field_at(const Window *window, const int64_t *position) {
    ReceptiveField field;
    for (int i = 0; i < MAX_SPATIAL; i++) {
        const WindowAxis *axis = &window->axes[i];
        field.start[i] = position[i] * axis->stride - axis->pad_begin;
        field.taps[i] = span_inside(field.start[i], axis->dilation, axis->kernel, axis->input);
    }
    return field;
}

static Pooled pool_field(const Window *window, const ReceptiveField *field, const double *plane) {
    const WindowAxis *depth = &window->axes[0], *height = depth + 1, *width = depth + 2;
    Pooled pooled = {.largest = -INFINITY, .where = -1};
    for (int64_t i = field->taps[0].begin; i < field->taps[0].end; i++)
        for (int64_t j = field->taps[1].begin; j < field->taps[1].end; j++) {
            int64_t line = (field->start[0] + i * depth->dilation) * height->input + field->start[1] +
                           j * height->dilation;
            for (int64_t k = field->taps[2].begin; k < field->taps[2].end; k++) {
                int64_t at = line * width->input + field->start[2] + k * width->dilation;
                bool wins = plane[at] > pooled.largest || isnan(plane[at]) || pooled.count == 0;
                pooled.largest = wins ? plane[at] : pooled.largest;
                pooled.where = wins ? at : pooled.where;
                pooled.sum += plane[at];
                pooled.count++;
            }
        }
    return pooled;
}

/* Taps in the padding count, but not those that ceil_mode lets hang over its end. */
static double padded_count(const Window *window, const ReceptiveField *field) {
    double count = 1;
    for (int i = 0; i < MAX_SPATIAL; i++) {
        const WindowAxis *axis = &window->axes[i];
        count *= (double)span_inside(field->start[i] + axis->pad_begin, axis->dilation, axis->kernel,
                                     axis->pad_begin + axis->input + axis->pad_end)
                     .end;
    }
    return count;
}

static int64_t to_column_major(const Window *window, int64_t offset) {
    int64_t result = 0;
    for (int i = MAX_SPATIAL - 1; i >= 0; i--) {
        result = result * window->axes[i].input + offset % window->axes[i].input;
        offset /= window->axes[i].input;
    }
    return result;
}

/* PyTorch and ONNX Runtime leave the overhang out of the count, but ONNX's own test of dilated windows counts
 * it. */
static Status check_divisor(const Node *node, const Window *window) {
    for (int i = 0; attribute_int(node, "count_include_pad", 0) && i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        int64_t last_tap = (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation;
        if (axis->dilation > 1 && last_tap >= axis->pad_begin + axis->input + axis->pad_end)
            return FAIL(INGOT_UNSUPPORTED,
                        "runtimes disagree on what 'count_include_pad' counts where 'ceil_mode' lets a "
                        "dilated window hang over the padding; use explicit 'pads' instead");
    }
    return INGOT_OK;
}

static Status infer_pool(OpCall *call) {
    const Tensor *input = &call->inputs[0];
    Window window;
    TRY(expect_type(call, 0, node_is(call->node, "MaxPool") ? FLOAT_TYPES | BYTE_TYPES : FLOAT_TYPES));
    TRY(window_from_node(call->node, &input->shape, NULL, &window));
    TRY(check_divisor(call->node, &window));
    Shape output = window_output_shape(&window, input->shape.dims[0], input->shape.dims[1]);
    declare_output(call, 0, input->type, output);
    declare_output(call, 1, INGOT_INT64, output);
    call->scratch_bytes = (size_t)shape_product(&input->shape, 2, input->shape.rank) * sizeof(double);
    return INGOT_OK;
}

static Status run_pool(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *output = &call->outputs[0], *indices = op_output(call, 1);
    Window window;
    TRY(window_from_node(call->node, &input->shape, NULL, &window));
    window = window_in_3d(&window);
    bool is_max = node_is(call->node, "MaxPool"),
         counts_padding = attribute_int(call->node, "count_include_pad", 0),
         column_major = attribute_int(call->node, "storage_order", 0);
    Shape positions = {MAX_SPATIAL, {window.axes[0].output, window.axes[1].output, window.axes[2].output}};
    int64_t plane_size = shape_product(&input->shape, 2, input->shape.rank), next = 0;
    for (int64_t plane = 0; plane < shape_product(&input->shape, 0, 2); plane++) {
        load_reals(input, plane * plane_size, 1, plane_size, call->scratch);
        int64_t position[MAX_RANK] = {0};
        do {
            ReceptiveField field = field_at(&window, position);
            Pooled pooled = pool_field(&window, &field, call->scratch);
            if (cancelled_after(pooled.count + 1)) return INGOT_OK;
            double divisor = counts_padding ? padded_count(&window, &field) : (double)max64(pooled.count, 1);
            if (indices && pooled.count > 0)
                pooled.where = plane * plane_size +
                               (column_major ? to_column_major(&window, pooled.where) : pooled.where);
            if (indices) tensor_set_integer(indices, next, pooled.where);
            tensor_set_real(output, next++, is_max ? pooled.largest : pooled.sum / divisor);
        } while (shape_next_index(&positions, position));
    }
    return INGOT_OK;
}

static Status infer_unpool(OpCall *call) {
    const Tensor *input = &call->inputs[0], *wanted = op_input(call, 2);
    Window window;
    TRY(expect_type(call, 0, FLOAT_TYPES));
    TRY(expect_same_type(call, 1, 3, 1u << INGOT_INT64));
    TRY(expect_shape(call, 1, input->shape));
    TRY(expect_shape(call, 2, (Shape){1, {input->shape.rank}}));
    TRY(window_from_transposed_node(call->node, &input->shape, NULL, &window));
    Shape output = window_input_shape(&window, input->shape.dims[0], input->shape.dims[1]);
    for (int i = 0; wanted && i < output.rank; i++)
        output.dims[i] = tensor_get_integer(wanted, i);
    declare_output(call, 0, input->type, output);
    return INGOT_OK;
}

static Status run_unpool(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *output = &call->outputs[0];
    const int64_t *indices = call->inputs[1].data;
    int64_t size = shape_count(&output->shape);
    memset(output->data, 0, tensor_bytes(output));
    for (int64_t i = 0, count = shape_count(&input->shape); i < count; i++) {
        if (indices[i] < 0 || indices[i] >= size)
            return FAIL(INGOT_BAD_INPUT, "index %" PRId64 " is out of range for an output of shape %s",
                        indices[i], SHAPE_TEXT(&output->shape));
        tensor_set_real(output, indices[i], tensor_get_real(input, i));
    }
    return INGOT_OK;
}

#define POOL_ATTRIBUTES                                                                                      \
    "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints pads:ints strides:ints"

OP_FAMILY(pooling) = {
    {"AveragePool", 1, 1, 1, POOL_ATTRIBUTES " count_include_pad:int", infer_pool, run_pool},
    {"MaxPool", 1, 1, 2, POOL_ATTRIBUTES " storage_order:int", infer_pool, run_pool},
    {"MaxUnpool", 2, 3, 1, "kernel_shape:ints pads:ints strides:ints", infer_unpool, run_unpool,
     .shape_reads = READS(2)},
    {0},
};

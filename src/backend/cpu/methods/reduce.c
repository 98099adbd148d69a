/* Sums, means and extremes over any axes. Vectors run along the input's innermost axis, whether or not that
 * is one of the reduced ones. */
#include <math.h>

#include "backend/cpu/methods/plane_loop.h"
#include "backend/reduction.h"

enum {
    INPUT,
    OUTPUT,
    UNIT_OUTPUTS = 64,
    SOURCES_PER_SUBTOTAL = 256 /* so that late terms are not lost against a large total */
};

/* A unit is a stretch of the `kept` loop at one position of `outputs`; it gathers `reduced` at each position
 * of `sources`. */
typedef struct Reduce {
    Walk outputs, sources;
    Loop kept, reduced;
    bool along_reduced;
    ReductionKind reduction;
    float divisor;
} Reduce;

static bool find_axes(const Node *node, unsigned *axes) {
    return NODE_IS_ANY(node, "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin") && is_float_work(node) &&
           reduction_axes(node, axes);
}

static int output_axis(const Node *node, unsigned axes, int axis) {
    bool keeps_rank = node->outputs[0]->tensor.shape.rank == node_input(node, 0)->tensor.shape.rank;
    return keeps_rank ? axis : axis - __builtin_popcount(axes & LEADING_AXES(axis));
}

static bool lay_out(const Node *node, const View *inputs, Access *wanted) {
    unsigned axes;
    if (!find_axes(node, &axes)) return false;
    int inner = view_inner_axis(&inputs[0]);
    for (int i = 0; i < inputs[0].shape.rank; i++)
        if (inputs[0].shape.dims[i] > 1 && inputs[0].strides[i] == 0) inner = -1;
    if (inner < 0) return true; /* a broadcast input has no order of its own, and becomes dense */
    wanted[0] = ALONG(inner);
    wanted[node->input_count] = axes & AXIS_BIT(inner) ? ANY_LAYOUT : ALONG(output_axis(node, axes, inner));
    return true;
}

static Status prepare(Step *step) {
    unsigned axes = 0;
    find_axes(step->node, &axes);
    const View *input = &step->inputs[0];
    View output = reduction_output(&step->outputs[0], &input->shape, axes);
    const View *operands[] = {[INPUT] = input, [OUTPUT] = &output};
    Reduce reduce = {walk_over(~axes, operands, 2), walk_over(axes, operands, 2)};
    reduce.divisor = node_is(step->node, "ReduceMean") ? (float)walk_count(&reduce.sources) : 1;
    reduce.reduction = node_is(step->node, "ReduceMax")   ? REDUCTION_MAX
                       : node_is(step->node, "ReduceMin") ? REDUCTION_MIN
                                                          : REDUCTION_SUM;
    reduce.kept = walk_take_innermost(&reduce.outputs);
    reduce.reduced = walk_take_innermost(&reduce.sources);
    reduce.along_reduced = reduce.reduced.strides[INPUT] == 1;
    return KEEP_STATE(step, &reduce);
}

static void reduce_range(const Step *step, const Queue *queue, int64_t begin, int64_t end,
                         CpuWorker *worker) {
    (void)worker;
    const Reduce *reduce = step->state;
    const StatisticsKernels *kernels = KERNELS(statistics_kernels, step->tactic);
    const Loop *kept = &reduce->kept, *reduced = &reduce->reduced;
    int64_t stretches = divide_up(kept->count, UNIT_OUTPUTS), sources = walk_count(&reduce->sources);
    for (int64_t unit = begin; unit < end; unit++) {
        int64_t first = unit % stretches * UNIT_OUTPUTS, count = min64(UNIT_OUTPUTS, kept->count - first);
        int64_t offsets[WALK_OPERANDS], source[WALK_OPERANDS];
        walk_offsets(&reduce->outputs, unit / stretches, offsets);
        const float *in = step_floats(step, queue, 0, offsets[INPUT] + first * kept->strides[INPUT]);
        float results[UNIT_OUTPUTS],
            *out = step_output(step, queue, offsets[OUTPUT] + first * kept->strides[OUTPUT]);
        double earlier[UNIT_OUTPUTS]; /* the subtotals so far */
        for (int64_t i = 0; i < count; i++) {
            results[i] = reduce->reduction == REDUCTION_MAX   ? -INFINITY
                         : reduce->reduction == REDUCTION_MIN ? INFINITY
                                                              : 0;
            earlier[i] = -0.0;
        }
        for (int64_t position = 0; position < sources; position++) {
            walk_offsets(&reduce->sources, position, source);
            float *start = (float *)in + source[INPUT];
            if (reduce->along_reduced)
                kernels->reduce_rows(
                    &(Plane){count, reduced->count, {results, start}, {1, kept->strides[INPUT]}},
                    reduce->reduction);
            else
                kernels->reduce_columns(
                    &(Plane){reduced->count, count, {results, start}, {0, reduced->strides[INPUT]}},
                    reduce->reduction);
            if (reduce->reduction != REDUCTION_SUM || (position + 1) % SOURCES_PER_SUBTOTAL != 0) continue;
            for (int64_t i = 0; i < count; i++) {
                earlier[i] += results[i];
                results[i] = 0;
            }
        }
        for (int64_t i = 0; i < count; i++)
            out[i * kept->strides[OUTPUT]] = (float)(earlier[i] + results[i]) / reduce->divisor;
    }
}

static Status enqueue(const Step *step, Queue *queue) {
    const Reduce *reduce = step->state;
    return cpu_parallel(step, queue, reduce_range,
                        walk_count(&reduce->outputs) * divide_up(reduce->kept.count, UNIT_OUTPUTS));
}

const CpuMethod reduce_method = {{"reduce", applies_if_laid_out, prepare, enqueue}, lay_out};

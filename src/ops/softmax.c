/* Softmax, LogSoftmax, Hardmax and LpNormalization: functions of each lane along one axis. */
#include <inttypes.h>

#include "ops/arguments.h"
#include "ops/formulas.h"
#include "ops/operands.h"
#include "ops/wide.h"

typedef struct LaneFunction {
    void (*apply)(const Node *node, double *values, int64_t count);
} LaneFunction;

static void softmax(const Node *node, double *values, int64_t count) {
    (void)node;
    reals_softmax(values, count);
}

static int64_t first_largest(const double *values, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (values[i] > values[best]) best = i;
    return best;
}

/* The largest term, which is 1, stays out of the sum so that it does not swallow small ones. */
static void log_softmax(const Node *node, double *values, int64_t count) {
    (void)node;
    int64_t best = first_largest(values, count);
    double largest = values[best], others = 0;
    for (int64_t i = 0; i < count; i++)
        if (i != best) others += exp(values[i] - largest);
    double log_sum = log1p(others);
    for (int64_t i = 0; i < count; i++)
        values[i] = values[i] - largest - log_sum;
}

static void hardmax(const Node *node, double *values, int64_t count) {
    (void)node;
    int64_t best = first_largest(values, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = i == best;
}

/* A lane of zeros stays as it is. */
static void unit_norm(const Node *node, double *values, int64_t count) {
    bool euclidean = attribute_int(node, "p", 2) == 2;
    double norm = 0;
    for (int64_t i = 0; i < count; i++)
        norm += euclidean ? values[i] * values[i] : fabs(values[i]);
    if (euclidean) norm = sqrt(norm);
    for (int64_t i = 0; norm != 0 && i < count; i++)
        values[i] /= norm;
}

static Status infer_lanes(OpCall *call) {
    int axis;
    TRY(expect_type(call, 0, FLOAT_TYPES));
    TRY(read_axis(call, -1, &axis));
    declare_output(call, 0, call->inputs[0].type, call->inputs[0].shape);
    call->scratch_bytes = (size_t)call->inputs[0].shape.dims[axis] * sizeof(double);
    return INGOT_OK;
}

static Status infer_unit_norm(OpCall *call) {
    int64_t p = attribute_int(call->node, "p", 2);
    if (p != 1 && p != 2) return FAIL(INGOT_UNSUPPORTED, "the attribute 'p' must be 1 or 2, not %" PRId64, p);
    return infer_lanes(call);
}

static Status run_lanes(const OpCall *call) {
    const LaneFunction *function = op_variant(call);
    int axis;
    TRY(read_axis(call, -1, &axis));
    Lanes lanes = lanes_along(&call->inputs[0].shape, axis);
    for (int64_t lane = 0; lane < lanes.count && !cancelled_after(lanes.length); lane++) {
        int64_t offset = lane_offset(&lanes, lane);
        load_reals(&call->inputs[0], offset, lanes.step, lanes.length, call->scratch);
        function->apply(call->node, call->scratch, lanes.length);
        store_reals(&call->outputs[0], offset, lanes.step, lanes.length, call->scratch);
    }
    return INGOT_OK;
}

#define APPLIES(function) .variant = (&(const LaneFunction){function})

OP_FAMILY(softmax) = {
    {"Softmax", 1, 1, 1, "axis:int", infer_lanes, run_lanes, APPLIES(softmax)},
    {"LogSoftmax", 1, 1, 1, "axis:int", infer_lanes, run_lanes, APPLIES(log_softmax)},
    {"Hardmax", 1, 1, 1, "axis:int", infer_lanes, run_lanes, APPLIES(hardmax)},
    {"LpNormalization", 1, 1, 1, "axis:int p:int", infer_unit_norm, run_lanes, APPLIES(unit_norm)},
    {0},
};

/* Operators that work on each lane along one axis: the softmaxes, LpNormalization, ArgMax and CumSum. */
#include <inttypes.h>

#include "ops/arguments.h"
#include "ops/formulas.h"
#include "ops/operands.h"
#include "ops/wide.h"

/* ---- Functions from a lane of reals to another ---- */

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
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        int64_t offset = lane_offset(&lanes, lane);
        load_reals(&call->inputs[0], offset, lanes.step, lanes.length, call->scratch);
        function->apply(call->node, call->scratch, lanes.length);
        store_reals(&call->outputs[0], offset, lanes.step, lanes.length, call->scratch);
    }
    return INGOT_OK;
}

/* ---- ArgMax and ArgMin ---- */

static inline bool is_less(Domain domain, const void *values, int64_t i, int64_t j) {
    if (domain == DOMAIN_REAL) return ((const double *)values)[i] < ((const double *)values)[j];
    if (domain == DOMAIN_INTEGER) return ((const int64_t *)values)[i] < ((const int64_t *)values)[j];
    return ((const uint64_t *)values)[i] < ((const uint64_t *)values)[j];
}

static Status infer_arg(OpCall *call) {
    const Shape *input = &call->inputs[0].shape;
    int axis;
    TRY(expect_type(call, 0, NUMBER_TYPES));
    TRY(read_axis(call, 0, &axis));
    Shape output = {0};
    for (int i = 0; i < input->rank; i++)
        if (i != axis || attribute_int(call->node, "keepdims", 1))
            output.dims[output.rank++] = i == axis ? 1 : input->dims[i];
    if (input->dims[axis] == 0 && shape_count(&output) > 0)
        return FAIL(INGOT_BAD_INPUT, "axis %d of the shape %s has no element to choose", axis,
                    SHAPE_TEXT(input));
    declare_output(call, 0, INGOT_INT64, output);
    call->scratch_bytes = (size_t)input->dims[axis] * sizeof(double);
    return INGOT_OK;
}

static Status run_arg(const OpCall *call) {
    int axis;
    TRY(read_axis(call, 0, &axis));
    Lanes lanes = lanes_along(&call->inputs[0].shape, axis);
    Domain domain = domain_of(call->inputs[0].type);
    bool is_max = node_is(call->node, "ArgMax"),
         backwards = attribute_int(call->node, "select_last_index", 0);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        load_wide(&call->inputs[0], lane_offset(&lanes, lane), lanes.step, lanes.length, domain,
                  call->scratch);
        int64_t best = backwards ? lanes.length - 1 : 0;
        for (int64_t n = 1; n < lanes.length; n++) {
            int64_t i = backwards ? lanes.length - 1 - n : n;
            if (is_max ? is_less(domain, call->scratch, best, i) : is_less(domain, call->scratch, i, best))
                best = i;
        }
        ((int64_t *)call->outputs[0].data)[lane] = best;
    }
    return INGOT_OK;
}

/* ---- CumSum ---- */

static Status infer_cumsum(OpCall *call) {
    TRY(expect_type(call, 0, NUMBER_TYPES));
    TRY(expect_type(call, 1, INDEX_TYPES));
    declare_output(call, 0, call->inputs[0].type, call->inputs[0].shape);
    return expect_one_element(call, 1);
}

static Status run_cumsum(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *output = &call->outputs[0];
    int axis;
    TRY(op_axis(tensor_get_integer(&call->inputs[1], 0), input->shape.rank, &axis));
    Lanes lanes = lanes_along(&input->shape, axis);
    bool exclusive = attribute_int(call->node, "exclusive", 0),
         reverse = attribute_int(call->node, "reverse", 0);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        double real_sum = 0;
        uint64_t integer_sum = 0;
        for (int64_t n = 0, first = lane_offset(&lanes, lane); n < lanes.length; n++) {
            int64_t at = first + (reverse ? lanes.length - 1 - n : n) * lanes.step;
            if (type_is_float(input->type)) {
                double next = real_sum + tensor_get_real(input, at);
                tensor_set_real(output, at, exclusive ? real_sum : next);
                real_sum = next;
            } else {
                uint64_t next = integer_sum + (uint64_t)tensor_get_integer(input, at);
                tensor_set_integer(output, at, (int64_t)(exclusive ? integer_sum : next));
                integer_sum = next;
            }
        }
    }
    return INGOT_OK;
}

#define APPLIES(function) .variant = (&(const LaneFunction){function})

OP_FAMILY(lane) = {
    {"Softmax", 1, 1, 1, "axis:int", infer_lanes, run_lanes, APPLIES(softmax)},
    {"LogSoftmax", 1, 1, 1, "axis:int", infer_lanes, run_lanes, APPLIES(log_softmax)},
    {"Hardmax", 1, 1, 1, "axis:int", infer_lanes, run_lanes, APPLIES(hardmax)},
    {"LpNormalization", 1, 1, 1, "axis:int p:int", infer_unit_norm, run_lanes, APPLIES(unit_norm)},
    {"ArgMax", 1, 1, 1, "axis:int keepdims:int select_last_index:int", infer_arg, run_arg},
    {"ArgMin", 1, 1, 1, "axis:int keepdims:int select_last_index:int", infer_arg, run_arg},
    {"CumSum", 2, 2, 1, "exclusive:int reverse:int", infer_cumsum, run_cumsum},
    {0},
};

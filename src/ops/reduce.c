/* Reductions over any set of axes, and global pooling; ArgMax, ArgMin and CumSum along one. */
#include "base/arith.h"
#include "graph/elements.h"
#include "ops/arguments.h"
#include "ops/formulas.h"
#include "ops/geometry.h"
#include "ops/iterator.h"
#include "ops/operands.h"

/* Folds element i of the chunk into total `offset + i * step`. */
typedef void ReduceLoop(void *totals, int64_t offset, int64_t step, const Chunk *chunk, int64_t count);

typedef struct ReduceOp {
    unsigned types;
    double identity;                 /* an infinity stands for the type's limit */
    ReduceLoop *loops[DOMAIN_COUNT]; /* integers that have none are reduced as reals */
    enum {
        FINISH_NONE,
        FINISH_MEAN,
        FINISH_ROOT
    } finish;
    bool spatial; /* reduces the axes after the channels, rather than those of input 1 */
} ReduceOp;

/* log(exp(a) + exp(b)), without overflow. */
static double log_add(double a, double b) {
    return a == b ? a + M_LN2 : real_max(a, b) + log1p(exp(-fabs(a - b)));
}

#define REDUCE_LOOP(name, Wide, member, formula)                                                             \
    static inline Wide name##_step(Wide total, Wide x) {                                                     \
        return (formula);                                                                                    \
    }                                                                                                        \
    static void name(void *totals, int64_t offset, int64_t step, const Chunk *chunk, int64_t count) {        \
        Wide *first = (Wide *)totals + offset, total = *first;                                               \
        if (step == 0) {                                                                                     \
            for (int64_t i = 0; i < count; i++)                                                              \
                total = name##_step(total, chunk->member[i]);                                                \
            *first = total;                                                                                  \
        } else {                                                                                             \
            for (int64_t i = 0; i < count; i++)                                                              \
                first[i * step] = name##_step(first[i * step], chunk->member[i]);                            \
        }                                                                                                    \
    }
#define REALS(name, formula) REDUCE_LOOP(name##_reals, double, reals, formula)
#define INTEGERS(name, formula) REDUCE_LOOP(name##_integers, int64_t, integers, formula)
#define NATURALS(name, formula) REDUCE_LOOP(name##_naturals, uint64_t, naturals, formula)

// clang-format off
REALS(sum, total + x)
NATURALS(sum, total + x)
REALS(product, total * x)
NATURALS(product, total * x)
REALS(squares, total + x * x)
NATURALS(squares, total + x * x)
REALS(magnitudes, total + fabs(x))
INTEGERS(magnitudes, (int64_t)(x < 0 ? (uint64_t)total - (uint64_t)x : (uint64_t)total + (uint64_t)x))
REALS(max, real_max(total, x))
INTEGERS(max, max64(total, x))
NATURALS(max, total > x ? total : x)
REALS(min, real_min(total, x))
INTEGERS(min, min64(total, x))
NATURALS(min, total < x ? total : x)
REALS(log_sum_exp, log_add(total, x))
// clang-format on

Status reduce_axes(const OpCall *call, bool reduced[MAX_RANK]) {
    const ReduceOp *reduction = op_variant(call);
    const Tensor *axes = op_input(call, 1);
    TRY(expect_type(call, 1, INDEX_TYPES));
    int rank = call->inputs[0].shape.rank;
    int64_t count = axes ? shape_count(&axes->shape) : 0;
    bool all = count == 0 && !attribute_int(call->node, "noop_with_empty_axes", 0);
    for (int axis = 0; axis < MAX_RANK; axis++)
        reduced[axis] = axis < rank && (reduction->spatial ? axis >= 2 : all);
    for (int64_t i = 0; i < count; i++) {
        int axis;
        TRY(op_axis(tensor_get_integer(axes, i), rank, &axis));
        reduced[axis] = true;
    }
    return INGOT_OK;
}

static Status reduced_shape(const OpCall *call, bool keep_axes, Shape *shape) {
    const Shape *input = &call->inputs[0].shape;
    bool reduced[MAX_RANK];
    TRY(reduce_axes(call, reduced));
    *shape = (Shape){0};
    for (int axis = 0; axis < input->rank; axis++)
        if (keep_axes || !reduced[axis]) shape->dims[shape->rank++] = reduced[axis] ? 1 : input->dims[axis];
    return INGOT_OK;
}

static Status infer_reduce(OpCall *call) {
    const ReduceOp *reduction = op_variant(call);
    Shape shape;
    TRY(expect_type(call, 0, reduction->types));
    TRY(expect_rank(call, 0, reduction->spatial ? 2 : 0, MAX_RANK));
    TRY(reduced_shape(call, attribute_int(call->node, "keepdims", 1), &shape));
    declare_output(call, 0, call->inputs[0].type, shape);
    call->scratch_bytes = (size_t)shape_count(&shape) * sizeof(double);
    return INGOT_OK;
}

static double integer_identity(Type type, double identity) {
    return type == INGOT_BOOL ? identity > 0 : type_saturate(type, identity);
}

static void finish_total(const ReduceOp *reduction, const Tensor *totals, int64_t i, int64_t terms) {
    if (reduction->finish == FINISH_ROOT)
        ((double *)totals->data)[i] = sqrt(((double *)totals->data)[i]);
    else if (totals->type == INGOT_FLOAT64)
        ((double *)totals->data)[i] /= (double)terms;
    else if (totals->type == INGOT_INT64)
        ((int64_t *)totals->data)[i] /= max64(terms, 1);
    else
        ((uint64_t *)totals->data)[i] /= (uint64_t)max64(terms, 1);
}

static Status run_reduce(const OpCall *call) {
    const ReduceOp *reduction = op_variant(call);
    const Tensor *input = &call->inputs[0], *output = &call->outputs[0];
    Domain domain = domain_of(input->type);
    if (domain != DOMAIN_REAL && !reduction->loops[domain]) domain = DOMAIN_REAL;
    Tensor totals = {.type = domain_type(domain), .data = call->scratch};
    TRY(reduced_shape(call, true, &totals.shape));
    int64_t count = shape_count(&totals.shape), terms = shape_count(&input->shape) / count;
    double identity =
        domain == DOMAIN_REAL ? reduction->identity : integer_identity(input->type, reduction->identity);
    for (int64_t i = 0; i < count; i++)
        tensor_set_real(&totals, i, identity);
    for (TensorIterator it = iterator_broadcast(&input->shape, (const Tensor *[]){input, &totals}, 2);
         iterator_next(&it);) {
        Chunk chunk;
        iterator_load(&it, 0, domain, &chunk);
        reduction->loops[domain](totals.data, it.offsets[1], it.steps[1], &chunk, it.count);
    }
    for (int64_t i = 0; reduction->finish != FINISH_NONE && i < count; i++)
        finish_total(reduction, &totals, i, terms);
    store_wide(output, 0, 1, count, domain, totals.data);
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
    for (int64_t lane = 0; lane < lanes.count && !cancelled_after(lanes.length); lane++) {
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
    for (int64_t lane = 0; lane < lanes.count && !cancelled_after(lanes.length); lane++) {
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

#define REDUCE(name, ...)                                                                                    \
    {                                                                                                        \
        name, 1, 2, 1, "keepdims:int noop_with_empty_axes:int", infer_reduce, run_reduce, READS(1),          \
            .variant = &(const ReduceOp) {                                                                   \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }
#define GLOBAL_POOL(name, ...)                                                                               \
    {                                                                                                        \
        name, 1, 1, 1, NULL, infer_reduce, run_reduce, .variant = &(const ReduceOp) {                        \
            FLOAT_TYPES, __VA_ARGS__, .spatial = true                                                        \
        }                                                                                                    \
    }

OP_FAMILY(reduce) = {
    REDUCE("ReduceL1", NUMBER_TYPES, 0, {magnitudes_reals, magnitudes_integers, sum_naturals}),
    REDUCE("ReduceL2", NUMBER_TYPES, 0, {squares_reals}, FINISH_ROOT),
    REDUCE("ReduceLogSumExp", NUMBER_TYPES, -INFINITY, {log_sum_exp_reals}),
    REDUCE("ReduceMax", NUMBER_TYPES | BOOL_TYPE, -INFINITY, EXACT(max)),
    REDUCE("ReduceMean", NUMBER_TYPES, 0, WRAPPING(sum), FINISH_MEAN),
    REDUCE("ReduceMin", NUMBER_TYPES | BOOL_TYPE, INFINITY, EXACT(min)),
    REDUCE("ReduceProd", NUMBER_TYPES, 1, WRAPPING(product)),
    REDUCE("ReduceSum", NUMBER_TYPES, 0, WRAPPING(sum)),
    REDUCE("ReduceSumSquare", NUMBER_TYPES, 0, WRAPPING(squares)),
    GLOBAL_POOL("GlobalAveragePool", 0, {sum_reals}, FINISH_MEAN),
    GLOBAL_POOL("GlobalMaxPool", -INFINITY, {max_reals}),
    {"ArgMax", 1, 1, 1, "axis:int keepdims:int select_last_index:int", infer_arg, run_arg},
    {"ArgMin", 1, 1, 1, "axis:int keepdims:int select_last_index:int", infer_arg, run_arg},
    {"CumSum", 2, 2, 1, "exclusive:int reverse:int", infer_cumsum, run_cumsum},
    {0},
};

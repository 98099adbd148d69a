/* Reductions over any set of axes, and global pooling. */
#include "base/arith.h"
#include "graph/elements.h"
#include "ops/formulas.h"
#include "ops/geometry.h"
#include "ops/iterator.h"
#include "ops/operands.h"

/* Folds element i of the chunk into total `offset + i * step`. */
typedef void ReduceLoop(void *totals, int64_t offset, int64_t step, const Chunk *chunk, int64_t count);

typedef struct Reduction {
    unsigned types;
    double identity;                 /* an infinity stands for the type's limit */
    ReduceLoop *loops[DOMAIN_COUNT]; /* integers that have none are reduced as reals */
    enum {
        FINISH_NONE,
        FINISH_MEAN,
        FINISH_ROOT
    } finish;
    bool spatial; /* reduces the axes after the channels, rather than those of input 1 */
} Reduction;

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
    const Reduction *reduction = op_variant(call);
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
    const Reduction *reduction = op_variant(call);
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

static void finish_total(const Reduction *reduction, const Tensor *totals, int64_t i, int64_t terms) {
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
    const Reduction *reduction = op_variant(call);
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
    for (TensorIterator walk = walk_broadcast(&input->shape, (const Tensor *[]){input, &totals}, 2);
         walk_next(&walk);) {
        Chunk chunk;
        walk_load(&walk, 0, domain, &chunk);
        reduction->loops[domain](totals.data, walk.offsets[1], walk.steps[1], &chunk, walk.count);
    }
    for (int64_t i = 0; reduction->finish != FINISH_NONE && i < count; i++)
        finish_total(reduction, &totals, i, terms);
    store_wide(output, 0, 1, count, domain, totals.data);
    return INGOT_OK;
}

#define REDUCE(name, ...)                                                                                    \
    {                                                                                                        \
        name, 1, 2, 1, "keepdims:int noop_with_empty_axes:int", infer_reduce, run_reduce, READS(1),          \
            .variant = &(const Reduction) {                                                                  \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }
#define GLOBAL_POOL(name, ...)                                                                               \
    {                                                                                                        \
        name, 1, 1, 1, NULL, infer_reduce, run_reduce, .variant = &(const Reduction) {                       \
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
    {0},
};

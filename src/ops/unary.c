/* Functions of one element: arithmetic, activations, tests and casts. */
#include "ops/arguments.h"
#include "ops/formulas.h"
#include "ops/iterator.h"
#include "ops/operands.h"

/* Replaces each element of the chunk; `p` holds the operator's parameters. */
typedef void UnaryLoop(Chunk *chunk, int64_t count, const double p[2]);

typedef struct Unary {
    unsigned types;
    UnaryLoop *loops[DOMAIN_COUNT]; /* NULL where the function changes nothing */
    struct {
        const char *name;
        float fallback;
    } parameters[2];
    bool gives_bool;
} Unary;

#define UNARY_LOOP(name, Wide, member, formula)                                                              \
    static void name(Chunk *chunk, int64_t count, const double p[2]) {                                       \
        (void)p;                                                                                             \
        for (int64_t i = 0; i < count; i++) {                                                                \
            Wide x = chunk->member[i];                                                                       \
            chunk->member[i] = (formula);                                                                    \
        }                                                                                                    \
    }
#define REALS(name, formula) UNARY_LOOP(name##_reals, double, reals, formula)
#define INTEGERS(name, formula) UNARY_LOOP(name##_integers, int64_t, integers, formula)
#define NATURALS(name, formula) UNARY_LOOP(name##_naturals, uint64_t, naturals, formula)

// clang-format off
REALS(abs, fabs(x))
REALS(acos, acos(x))
REALS(asin, asin(x))
REALS(atan, atan(x))
REALS(ceil, ceil(x))
REALS(celu, x < 0 ? p[0] * expm1(x / p[0]) : x)
REALS(cos, cos(x))
REALS(elu, real_elu(x, p[0]))
REALS(erf, erf(x))
REALS(exp, exp(x))
REALS(floor, floor(x))
REALS(gelu, real_gelu(x))
REALS(gelu_tanh, real_gelu_tanh(x))
REALS(hard_sigmoid, real_hard_sigmoid(x, p[0], p[1]))
REALS(hard_swish, x * real_hard_sigmoid(x, 1.0 / 6, 0.5))
REALS(is_inf, (x == -INFINITY && p[0] != 0) || (x == INFINITY && p[1] != 0))
REALS(is_nan, isnan(x) != 0)
REALS(leaky, real_leaky(x, p[0]))
REALS(log, log(x))
REALS(mish, real_mish(x))
REALS(neg, -x)
REALS(reciprocal, 1 / x)
REALS(relu, x < 0 ? 0 : x)
REALS(round, rint(x))
REALS(selu, p[1] * real_elu(x, p[0]))
REALS(sigmoid, real_sigmoid(x))
REALS(sign, x > 0 ? 1 : x < 0 ? -1 : x)
REALS(sin, sin(x))
REALS(softplus, real_softplus(x))
REALS(softsign, real_softsign(x))
REALS(sqrt, sqrt(x))
REALS(swish, x * real_sigmoid(p[0] * x))
REALS(tan, tan(x))
REALS(tanh, tanh(x))
INTEGERS(abs, x < 0 ? (int64_t)(0 - (uint64_t)x) : x)
INTEGERS(not, !x)
INTEGERS(relu, x < 0 ? 0 : x)
INTEGERS(sign, (x > 0) - (x < 0))
NATURALS(neg, 0 - x)
NATURALS(sign, x > 0)
// clang-format on

static void map_elements(const OpCall *call, Domain domain, UnaryLoop *loop, const double parameters[2]) {
    const Tensor *tensors[] = {&call->inputs[0], &call->outputs[0]};
    for (TensorIterator it = iterator_broadcast(&call->inputs[0].shape, tensors, 2); iterator_next(&it);) {
        Chunk chunk;
        iterator_load(&it, 0, domain, &chunk);
        if (loop) loop(&chunk, it.count, parameters);
        iterator_store(&it, 1, domain, &chunk);
    }
}

static Status infer_unary(OpCall *call) {
    const Unary *unary = op_variant(call);
    declare_output(call, 0, unary->gives_bool ? INGOT_BOOL : call->inputs[0].type, call->inputs[0].shape);
    return expect_type(call, 0, unary->types);
}

static Status run_unary(const OpCall *call) {
    const Unary *unary = op_variant(call);
    double parameters[2] = {0};
    for (int i = 0; i < 2 && unary->parameters[i].name; i++)
        parameters[i] = attribute_float(call->node, unary->parameters[i].name, unary->parameters[i].fallback);
    Domain domain = domain_of(call->inputs[0].type);
    map_elements(call, domain, unary->loops[domain], parameters);
    return INGOT_OK;
}

static Status run_is_inf(const OpCall *call) {
    double detects[] = {attribute_int(call->node, "detect_negative", 1) != 0,
                        attribute_int(call->node, "detect_positive", 1) != 0};
    map_elements(call, DOMAIN_REAL, is_inf_reals, detects);
    return INGOT_OK;
}

static const char *const gelu_forms[] = {"none", "tanh", NULL};

static Status infer_gelu(OpCall *call) {
    int form;
    TRY(read_choice(call->node, "approximate", gelu_forms, &form));
    return infer_unary(call);
}

static Status run_gelu(const OpCall *call) {
    int form;
    TRY(read_choice(call->node, "approximate", gelu_forms, &form));
    map_elements(call, DOMAIN_REAL, form == 0 ? gelu_reals : gelu_tanh_reals, NULL);
    return INGOT_OK;
}

/* `saturate` and `round_mode` concern only the 8-bit float types, which are refused. */
static Status infer_cast(OpCall *call) {
    Type type = op_input(call, 1) ? call->inputs[1].type : INGOT_NO_TYPE;
    TRY(expect_type_attribute(call->node, "to", type, ALL_TYPES, &type));
    declare_output(call, 0, type, call->inputs[0].shape);
    return expect_type(call, 0, ALL_TYPES);
}

static Status run_cast(const OpCall *call) {
    Domain from = domain_of(call->inputs[0].type), to = domain_of(call->outputs[0].type);
    map_elements(call, from == DOMAIN_NATURAL && to == DOMAIN_REAL ? DOMAIN_REAL : from, NULL, NULL);
    return INGOT_OK;
}

#define UNARY_WITH(name, attributes, infer, run, ...)                                                        \
    {                                                                                                        \
        name, 1, 1, 1, attributes, infer, run, .flags = OP_ELEMENTWISE, .variant = &(const Unary) {          \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }
#define UNARY(name, attributes, ...) UNARY_WITH(name, attributes, infer_unary, run_unary, __VA_ARGS__)

OP_FAMILY(unary) = {
    UNARY("Abs", NULL, NUMBER_TYPES, {abs_reals, abs_integers}),
    UNARY("Acos", NULL, FLOAT_TYPES, {acos_reals}),
    UNARY("Asin", NULL, FLOAT_TYPES, {asin_reals}),
    UNARY("Atan", NULL, FLOAT_TYPES, {atan_reals}),
    UNARY("Ceil", NULL, FLOAT_TYPES, {ceil_reals}),
    UNARY("Celu", "alpha:float", FLOAT_TYPES, {celu_reals}, {{"alpha", 1}}),
    UNARY("Cos", NULL, FLOAT_TYPES, {cos_reals}),
    UNARY("Elu", "alpha:float", FLOAT_TYPES, {elu_reals}, {{"alpha", 1}}),
    UNARY("Erf", NULL, FLOAT_TYPES, {erf_reals}),
    UNARY("Exp", NULL, FLOAT_TYPES, {exp_reals}),
    UNARY("Floor", NULL, FLOAT_TYPES, {floor_reals}),
    UNARY_WITH("Gelu", "approximate:string", infer_gelu, run_gelu, FLOAT_TYPES),
    UNARY("HardSigmoid", "alpha:float beta:float", FLOAT_TYPES, {hard_sigmoid_reals},
          {{"alpha", 0.2f}, {"beta", 0.5f}}),
    UNARY("HardSwish", NULL, FLOAT_TYPES, {hard_swish_reals}),
    UNARY_WITH("IsInf", "detect_negative:int detect_positive:int", infer_unary, run_is_inf, FLOAT_TYPES,
               .gives_bool = true),
    UNARY("IsNaN", NULL, FLOAT_TYPES, {is_nan_reals}, .gives_bool = true),
    UNARY("LeakyRelu", "alpha:float", FLOAT_TYPES, {leaky_reals}, {{"alpha", 0.01f}}),
    UNARY("Log", NULL, FLOAT_TYPES, {log_reals}),
    UNARY("Mish", NULL, FLOAT_TYPES, {mish_reals}),
    UNARY("Neg", NULL, NUMBER_TYPES, {neg_reals, neg_naturals, neg_naturals}),
    UNARY("Not", NULL, BOOL_TYPE, {NULL, not_integers}),
    UNARY("Reciprocal", NULL, FLOAT_TYPES, {reciprocal_reals}),
    UNARY("Relu", NULL, NUMBER_TYPES, {relu_reals, relu_integers}),
    UNARY("Round", NULL, FLOAT_TYPES, {round_reals}),
    UNARY("Selu", "alpha:float gamma:float", FLOAT_TYPES, {selu_reals},
          {{"alpha", 1.67326319f}, {"gamma", 1.05070102f}}),
    UNARY("Sigmoid", NULL, FLOAT_TYPES, {sigmoid_reals}),
    UNARY("Sign", NULL, NUMBER_TYPES, {sign_reals, sign_integers, sign_naturals}),
    UNARY("Sin", NULL, FLOAT_TYPES, {sin_reals}),
    UNARY("Softplus", NULL, FLOAT_TYPES, {softplus_reals}),
    UNARY("Softsign", NULL, FLOAT_TYPES, {softsign_reals}),
    UNARY("Sqrt", NULL, FLOAT_TYPES, {sqrt_reals}),
    UNARY("Swish", "alpha:float", FLOAT_TYPES, {swish_reals}, {{"alpha", 1}}),
    UNARY("Tan", NULL, FLOAT_TYPES, {tan_reals}),
    UNARY("Tanh", NULL, FLOAT_TYPES, {tanh_reals}),
    {"Cast", 1, 1, 1, "to:int saturate:int round_mode:string", infer_cast, run_cast, .flags = OP_ELEMENTWISE},
    {"CastLike", 2, 2, 1, "saturate:int round_mode:string", infer_cast, run_cast},
    {0},
};

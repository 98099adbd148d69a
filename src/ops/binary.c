/* Functions of several broadcast elements: arithmetic, comparison, logic and selection. */
#include "base/arith.h"
#include "ops/formulas.h"
#include "ops/iterator.h"
#include "ops/operands.h"

/* Replaces each element of `left` with the function of it and its partner in `right`. */
typedef void BinaryLoop(Chunk *restrict left, const Chunk *restrict right, int64_t count);

typedef struct Binary {
    unsigned types;
    BinaryLoop *loops[DOMAIN_COUNT];
    bool gives_bool;
} Binary;

/* Integers wrap. ONNX leaves division by zero open; here it gives 0, as in NumPy. */
static int64_t quotient(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static int64_t truncated_remainder(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

static int64_t floored_remainder(int64_t a, int64_t b) {
    int64_t rest = truncated_remainder(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double floored_real_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static uint64_t natural_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

/* A negative exponent gives the truncated reciprocal. */
static int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    return (int64_t)natural_power((uint64_t)base, (uint64_t)exponent);
}

#define BINARY_LOOP(name, Wide, member, formula)                                                             \
    static void name(Chunk *restrict left, const Chunk *restrict right, int64_t count) {                     \
        for (int64_t i = 0; i < count; i++) {                                                                \
            Wide a = left->member[i], b = right->member[i];                                                  \
            left->member[i] = (formula);                                                                     \
        }                                                                                                    \
    }
#define REALS(name, formula) BINARY_LOOP(name##_reals, double, reals, formula)
#define INTEGERS(name, formula) BINARY_LOOP(name##_integers, int64_t, integers, formula)
#define NATURALS(name, formula) BINARY_LOOP(name##_naturals, uint64_t, naturals, formula)
#define ALL_DOMAINS(name, formula) REALS(name, formula) INTEGERS(name, formula) NATURALS(name, formula)

// clang-format off
REALS(add, a + b)
NATURALS(add, a + b)
REALS(sub, a - b)
NATURALS(sub, a - b)
REALS(mul, a * b)
NATURALS(mul, a * b)
REALS(div, a / b)
INTEGERS(div, quotient(a, b))
NATURALS(div, b ? a / b : 0)
REALS(mod, floored_real_remainder(a, b))
INTEGERS(mod, floored_remainder(a, b))
NATURALS(mod, b ? a % b : 0)
REALS(fmod, fmod(a, b))
INTEGERS(fmod, truncated_remainder(a, b))
REALS(pow, b == 2 ? a * a : pow(a, b))
INTEGERS(pow, integer_power(a, b))
NATURALS(pow, natural_power(a, b))
REALS(prelu, real_leaky(a, b))
INTEGERS(prelu, a < 0 ? (int64_t)((uint64_t)a * (uint64_t)b) : a)
NATURALS(prelu, ((void)b, a))
REALS(max, real_max(a, b))
INTEGERS(max, max64(a, b))
NATURALS(max, a > b ? a : b)
REALS(min, real_min(a, b))
INTEGERS(min, min64(a, b))
NATURALS(min, a < b ? a : b)
ALL_DOMAINS(equal, a == b)
ALL_DOMAINS(less, a < b)
ALL_DOMAINS(less_or_equal, a <= b)
ALL_DOMAINS(greater, a > b)
ALL_DOMAINS(greater_or_equal, a >= b)
INTEGERS(and, a & b)
INTEGERS(or, a | b)
INTEGERS(xor, a ^ b)
// clang-format on

/* result = function(left, right), or just `left` if `right` is NULL. `left` may be `result`. */
static void combine(BinaryLoop *const loops[DOMAIN_COUNT], const Tensor *left, const Tensor *right,
                    const Tensor *result) {
    Domain domain = right && type_is_float(right->type) ? DOMAIN_REAL : domain_of(left->type);
    const Tensor *tensors[] = {result, left, right};
    for (TensorIterator it = iterator_broadcast(&result->shape, tensors, right ? 3 : 2);
         iterator_next(&it);) {
        Chunk a, b;
        iterator_load(&it, 1, domain, &a);
        if (right) {
            iterator_load(&it, 2, domain, &b);
            loops[domain](&a, &b, it.count);
        }
        iterator_store(&it, 0, domain, &a);
    }
}

static Status declare_broadcast(OpCall *call, Type type) {
    Shape shape = call->inputs[0].shape;
    for (int i = 1; i < call->node->input_count; i++)
        TRY(shape_broadcast(&shape, &call->inputs[i].shape, &shape));
    declare_output(call, 0, type, shape);
    return INGOT_OK;
}

static Status infer_binary(OpCall *call) {
    const Binary *binary = op_variant(call);
    TRY(expect_same_type(call, 0, call->node->input_count, binary->types));
    return declare_broadcast(call, binary->gives_bool ? INGOT_BOOL : call->inputs[0].type);
}

/* More than two inputs are combined from the left. */
static Status run_binary(const OpCall *call) {
    const Binary *binary = op_variant(call);
    combine(binary->loops, &call->inputs[0], op_input(call, 1), &call->outputs[0]);
    for (int i = 2; i < call->node->input_count; i++)
        combine(binary->loops, &call->outputs[0], &call->inputs[i], &call->outputs[0]);
    return INGOT_OK;
}

static Status run_mean(const OpCall *call) {
    static BinaryLoop *const divide[] = EXACT(div);
    double count = call->node->input_count;
    TRY(run_binary(call));
    combine(divide, &call->outputs[0], &(Tensor){.type = INGOT_FLOAT64, .data = &count}, &call->outputs[0]);
    return INGOT_OK;
}

static Status run_mod(const OpCall *call) {
    static BinaryLoop *const truncated[] = {fmod_reals, fmod_integers, mod_naturals};
    if (!attribute_int(call->node, "fmod", 0)) return run_binary(call);
    combine(truncated, &call->inputs[0], &call->inputs[1], &call->outputs[0]);
    return INGOT_OK;
}

static Status infer_pow(OpCall *call) {
    TRY(expect_type(call, 0, NUMBER_TYPES));
    TRY(expect_type(call, 1, NUMBER_TYPES));
    return declare_broadcast(call, call->inputs[0].type);
}

static Status infer_clip(OpCall *call) {
    TRY(expect_same_type(call, 0, 3, NUMBER_TYPES));
    TRY(expect_one_element(call, 1));
    TRY(expect_one_element(call, 2));
    declare_output(call, 0, call->inputs[0].type, call->inputs[0].shape);
    return INGOT_OK;
}

static Status run_clip(const OpCall *call) {
    static BinaryLoop *const larger[] = EXACT(max), *const smaller[] = EXACT(min);
    combine(larger, &call->inputs[0], op_input(call, 1), &call->outputs[0]);
    if (op_input(call, 2)) combine(smaller, &call->outputs[0], &call->inputs[2], &call->outputs[0]);
    return INGOT_OK;
}

static Status infer_where(OpCall *call) {
    TRY(expect_type(call, 0, BOOL_TYPE));
    TRY(expect_same_type(call, 1, 3, ALL_TYPES));
    return declare_broadcast(call, call->inputs[1].type);
}

static Status run_where(const OpCall *call) {
    const Tensor *tensors[] = {&call->inputs[0], &call->inputs[1], &call->inputs[2], &call->outputs[0]};
    const uint8_t *conditions = call->inputs[0].data;
    Domain domain = domain_of(call->outputs[0].type);
    for (TensorIterator it = iterator_broadcast(&call->outputs[0].shape, tensors, 4); iterator_next(&it);) {
        Chunk chosen, otherwise;
        iterator_load(&it, 1, domain, &chosen);
        iterator_load(&it, 2, domain, &otherwise);
        for (int64_t i = 0; i < it.count; i++)
            if (!conditions[it.offsets[0] + i * it.steps[0]]) chosen.naturals[i] = otherwise.naturals[i];
        iterator_store(&it, 3, domain, &chosen);
    }
    return INGOT_OK;
}

#define FUNCTION(...) .flags = OP_ELEMENTWISE, .variant = (&(const Binary){__VA_ARGS__})
#define BINARY(name, ...)                                                                                    \
    { name, 2, 2, 1, NULL, infer_binary, run_binary, FUNCTION(__VA_ARGS__) }
#define FOLD(name, run, ...)                                                                                 \
    { name, 1, VARIADIC, 1, NULL, infer_binary, run, FUNCTION(__VA_ARGS__) }

OP_FAMILY(binary) = {
    BINARY("Add", NUMBER_TYPES, WRAPPING(add)),
    BINARY("Sub", NUMBER_TYPES, WRAPPING(sub)),
    BINARY("Mul", NUMBER_TYPES, WRAPPING(mul)),
    BINARY("Div", NUMBER_TYPES, EXACT(div)),
    BINARY("PRelu", NUMBER_TYPES, EXACT(prelu)),
    BINARY("Equal", NUMBER_TYPES | BOOL_TYPE, EXACT(equal), .gives_bool = true),
    BINARY("Less", NUMBER_TYPES, EXACT(less), .gives_bool = true),
    BINARY("LessOrEqual", NUMBER_TYPES, EXACT(less_or_equal), .gives_bool = true),
    BINARY("Greater", NUMBER_TYPES, EXACT(greater), .gives_bool = true),
    BINARY("GreaterOrEqual", NUMBER_TYPES, EXACT(greater_or_equal), .gives_bool = true),
    BINARY("And", BOOL_TYPE, {NULL, and_integers}),
    BINARY("Or", BOOL_TYPE, {NULL, or_integers}),
    BINARY("Xor", BOOL_TYPE, {NULL, xor_integers}),
    FOLD("Max", run_binary, NUMBER_TYPES, EXACT(max)),
    FOLD("Min", run_binary, NUMBER_TYPES, EXACT(min)),
    FOLD("Sum", run_binary, NUMBER_TYPES, WRAPPING(add)),
    FOLD("Mean", run_mean, FLOAT_TYPES, {add_reals}),
    {"Mod", 2, 2, 1, "fmod:int", infer_binary, run_mod, FUNCTION(NUMBER_TYPES, EXACT(mod))},
    {"Pow", 2, 2, 1, NULL, infer_pow, run_binary, FUNCTION(NUMBER_TYPES, EXACT(pow))},
    {"Clip", 1, 3, 1, NULL, infer_clip, run_clip, .flags = OP_ELEMENTWISE},
    {"Where", 3, 3, 1, NULL, infer_where, run_where, .flags = OP_ELEMENTWISE},
    {0},
};

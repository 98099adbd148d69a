/* Recognizes SiLU, hard-swish, hard-sigmoid, Mish and GELU where they are spelled out.
 *
 * Most are x * (a + b * gate(p(x))) for a polynomial p. Exporters order and bracket the arithmetic in many
 * ways, so it is multiplied out and its coefficients are compared, instead of matching each spelling. */
#include "ops/activation.h"

#include <math.h>

#include "base/half.h"
#include "passes/fuse/rules.h"

enum {
    TERMS = 4,     /* powers 0 to 3 of each variable */
    MAX_STEPS = 24 /* values in one expression */
};

/* Constants are written with six or seven digits, or three in a float16 model. */
#define TOLERANCE 1e-5
#define HALF_TOLERANCE 1e-3

/* at[i][j] is the coefficient of u^i v^j. */
typedef struct Polynomial {
    double at[TERMS][TERMS];
} Polynomial;

typedef struct Expression {
    Value *variables[2]; /* u and v, in the order in which they are met */
    int steps;
    bool has_fine_constant; /* one that float16 could not hold */
} Expression;

static bool multiply(const Polynomial *a, const Polynomial *b, Polynomial *product) {
    for (int m = 0; m < TERMS * TERMS; m++) {
        for (int n = 0; a->at[m / TERMS][m % TERMS] != 0 && n < TERMS * TERMS; n++) {
            double term = a->at[m / TERMS][m % TERMS] * b->at[n / TERMS][n % TERMS];
            int i = m / TERMS + n / TERMS, j = m % TERMS + n % TERMS;
            if (term == 0) continue;
            if (i >= TERMS || j >= TERMS) return false;
            product->at[i][j] += term;
        }
    }
    return true;
}

static bool expand_node(Expression *expression, const Node *node, Polynomial *result);

/* A value that others use too, or that is not arithmetic, is a variable. */
static bool expand_value(Expression *expression, Value *value, Polynomial *result) {
    *result = (Polynomial){0};
    float number;
    if (++expression->steps > MAX_STEPS) return false;
    if (scalar_of(value, &number)) {
        expression->has_fine_constant |= half_to_float(half_from_float(number)) != number;
        result->at[0][0] = number;
        return isfinite(number);
    }
    if (NODE_IS_ANY(sole_producer(value), "Add", "Sub", "Mul", "Div"))
        return expand_node(expression, value->producer, result);
    for (int i = 0; i < 2; i++) {
        if (!expression->variables[i]) expression->variables[i] = value;
        if (expression->variables[i] != value) continue;
        result->at[1 - i][i] = 1;
        return true;
    }
    return false;
}

static bool expand_node(Expression *expression, const Node *node, Polynomial *result) {
    Polynomial a, b;
    if (!expand_value(expression, node_input(node, 0), &a) ||
        !expand_value(expression, node_input(node, 1), &b))
        return false;
    *result = (Polynomial){0};
    if (node_is(node, "Div")) {
        float divisor;
        if (!scalar_of(node_input(node, 1), &divisor) || divisor == 0) return false;
        b.at[0][0] = 1.0 / divisor;
    }
    if (node_is(node, "Mul") || node_is(node, "Div")) return multiply(&a, &b, result);
    double sign = node_is(node, "Sub") ? -1 : 1;
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j < TERMS; j++)
            result->at[i][j] = a.at[i][j] + sign * b.at[i][j];
    return true;
}

static bool is_near(double actual, double wanted, double tolerance) {
    return fabs(actual - wanted) <= tolerance * fabs(wanted);
}

static bool matches(const Polynomial *actual, const Polynomial *wanted, double tolerance) {
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j < TERMS; j++)
            if (!is_near(actual->at[i][j], wanted->at[i][j], tolerance)) return false;
    return true;
}

/* Whether `value` is c0 + c1 x + c3 x^3. */
static bool is_polynomial(Value *value, Value *x, double c0, double c1, double c3) {
    Expression expression = {.variables = {x}};
    Polynomial actual, wanted = {.at = {{c0}, {c1}, {0}, {c3}}};
    if (!expand_value(&expression, value, &actual)) return false;
    bool is_rounded = !expression.has_fine_constant && c0 == 0 && c1 != 1; /* only GELU's are irrational */
    return matches(&actual, &wanted, is_rounded ? HALF_TOLERANCE : TOLERANCE);
}

/* x * (offset + factor * gate) */
typedef struct Gated {
    Value *x;
    const Node *gate;
    double offset, factor;
} Gated;

static bool has_weights(const Gated *gated, double offset, double factor) {
    return is_near(gated->offset, offset, TOLERANCE) && is_near(gated->factor, factor, TOLERANCE);
}

static bool is_hard_swish(const Gated *gated) {
    Activation gate;
    Value *argument = node_input(gated->gate, 0);
    if (!activation_from_node(gated->gate, &gate)) return false;
    if (gate.kind == ACTIVATION_HARD_SIGMOID)
        return argument == gated->x && has_weights(gated, 0, 1) && is_near(gate.alpha, 1.0 / 6, TOLERANCE) &&
               gate.beta == 0.5f;
    return gate.kind == ACTIVATION_CLAMP && gate.alpha == 0 && gate.beta == 6 &&
           has_weights(gated, 0, 1.0 / 6) && is_polynomial(argument, gated->x, 3, 1, 0);
}

static void replace_gated(Rewrite *rewrite, Node *node, const Gated *gated) {
    Value *x = gated->x, *argument = node_input(gated->gate, 0);
    const Node *softplus = producer_of(argument, "Softplus");
    double root = sqrt(2 / M_PI);
    if (node_is(gated->gate, "Sigmoid") && has_weights(gated, 0, 1) && argument == x)
        replace_node(rewrite, node, emit_unary(rewrite, "Swish", x));
    else if (is_hard_swish(gated))
        replace_node(rewrite, node, emit_unary(rewrite, "HardSwish", x));
    else if (node_is(gated->gate, "Tanh") && has_weights(gated, 0, 1) && softplus &&
             node_input(softplus, 0) == x)
        replace_node(rewrite, node, emit_unary(rewrite, "Mish", x));
    else if (node_is(gated->gate, "Erf") && has_weights(gated, 0.5, 0.5) &&
             is_polynomial(argument, x, 0, M_SQRT1_2, 0))
        replace_node(rewrite, node, emit_unary(rewrite, "Gelu", x));
    else if (node_is(gated->gate, "Tanh") && has_weights(gated, 0.5, 0.5) &&
             is_polynomial(argument, x, 0, root, root * 0.044715))
        replace_node(rewrite, node,
                     emit(rewrite, "Gelu", INPUTS(x), ATTRIBUTES(STRING_ATTRIBUTE("approximate", "tanh"))));
}

static void recognize_gated(Rewrite *rewrite, Node *node) {
    Expression expression = {0};
    Polynomial actual;
    if (!holds_floats(node->outputs[0]) || !expand_node(&expression, node, &actual) ||
        !expression.variables[1])
        return;
    for (int i = 0; i < 2 && !node->removed; i++) {
        Value *x = expression.variables[i], *gate = expression.variables[1 - i];
        Polynomial wanted = {0};
        double offset = wanted.at[1 - i][i] = actual.at[1 - i][i], factor = wanted.at[1][1] = actual.at[1][1];
        if (sole_producer(gate) && same_shape(x, node->outputs[0]) && matches(&actual, &wanted, 0))
            replace_gated(rewrite, node, &(Gated){x, gate->producer, offset, factor});
    }
}

/* Goes back from `value` through scalar arithmetic that nothing else uses. */
static ScalarAffine peel_affine(Value *value) {
    ScalarAffine total = {value, 1, 0}, step;
    for (int i = 0; i < MAX_STEPS && match_scalar_affine(sole_producer(total.x), &step); i++)
        total = (ScalarAffine){step.x, total.scale * step.scale, total.scale * step.shift + total.shift};
    return total;
}

/* A Clip of a scaled and shifted x whose bounds are, or are then scaled to, 0 and 1. */
static void recognize_hard_sigmoid(Rewrite *rewrite, Node *node) {
    ScalarAffine outer = {.scale = 1};
    const Node *clip = node;
    if (!node_is(node, "Clip"))
        clip = match_scalar_affine(node, &outer) ? sole_producer_of(outer.x, "Clip") : NULL;
    Activation clamp;
    if (!clip || !activation_from_node(clip, &clamp) || clamp.alpha != 0 || outer.scale <= 0 ||
        !is_near(outer.scale * clamp.beta, 1, TOLERANCE) || outer.shift != 0)
        return;
    ScalarAffine inner = peel_affine(node_input(clip, 0));
    float alpha = (float)(outer.scale * inner.scale), beta = (float)(outer.scale * inner.shift);
    if (inner.x == node_input(node, 0) || !isfinite(alpha) || !isfinite(beta)) return;
    if (is_near(beta, 0.5, TOLERANCE)) beta = 0.5f;
    replace_node(rewrite, node,
                 emit(rewrite, "HardSigmoid", INPUTS(inner.x),
                      ATTRIBUTES(FLOAT_ATTRIBUTE("alpha", alpha), FLOAT_ATTRIBUTE("beta", beta))));
}

const Rule activation_rules[] = {
    {"Mul", recognize_gated},
    {"Div", recognize_gated},
    {"Add", recognize_gated},
    {"Mul", recognize_hard_sigmoid},
    {"Div", recognize_hard_sigmoid},
    {"Clip", recognize_hard_sigmoid},
    {0},
};

#include "vision/identify/formula.h"

#include <math.h>

#include "base/arith.h"
#include "graph/attribute.h"

enum {
    MAX_STEPS = 2048,
    MAX_DEPTH = 96,
    MOST_MIXED = 4 /* elements that a constant matrix sums, if it is arithmetic rather than a layer */
};

typedef struct TailWalk {
    int64_t pick;
    int steps, depth;
    bool behind_layer;
} TailWalk;

static Formula evaluate(TailWalk *e, Element element);

/* ---- Linear arithmetic ---- */

static Formula constant(double value) {
    return (Formula){value, .low = value, .high = value};
}

/* The element as a term of its own, with what is known of the formula that it is computed from. */
static Formula term(Element element, const Formula *from, double low, double high) {
    return (Formula){0,
                     {{element, 1}},
                     1,
                     low,
                     high,
                     from->layer,
                     from->opaque && !isfinite(high - low),
                     .selected = from->selected};
}

static Formula opaque(Element element) {
    return term(element, &(Formula){.opaque = true}, -INFINITY, INFINITY);
}

double formula_weight(const Formula *formula, Element element) {
    for (int i = 0; i < formula->term_count; i++)
        if (same_element(formula->terms[i].element, element)) return formula->terms[i].weight;
    return 0;
}

/* A factor of 0 leaves the bounds: it says nothing of what the value is for. */
static Formula scaled(Formula f, double factor) {
    f.offset *= factor;
    for (int i = 0; i < f.term_count; i++)
        f.terms[i].weight *= factor;
    if (factor != 0 || f.term_count == 0) {
        double a = f.low * factor, b = f.high * factor;
        f.low = fmin(a, b);
        f.high = fmax(a, b);
    }
    f.whole &= factor == 1;
    return f;
}

static Formula sum(Element element, Formula a, const Formula *b) {
    if (!a.layer.value) a.layer = b->layer;
    a.offset += b->offset;
    a.low += b->low;
    a.high += b->high;
    a.opaque |= b->opaque;
    a.selected |= b->selected;
    a.whole =
        a.term_count ? a.whole && b->term_count == 0 && b->offset == 0 : b->whole && a.offset == b->offset;
    for (const Term *added = b->terms; added < b->terms + b->term_count; added++) {
        int i = 0;
        while (i < a.term_count && !same_element(a.terms[i].element, added->element))
            i++;
        if (i == MAX_TERMS) return term(element, &a, a.low, a.high);
        if (i == a.term_count) a.terms[a.term_count++] = (Term){added->element, 0};
        a.terms[i].weight += added->weight;
    }
    return a;
}

static double bound_product(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

/* A gated logit, as in SiLU, is still open at both ends. With one end open, it may be exp(x) / (1 + exp(x)).
 */
static Formula product(Element element, Formula a, Formula b) {
    if (a.term_count == 0) return scaled(b, a.offset);
    if (b.term_count == 0) return scaled(a, b.offset);
    double p = bound_product(a.low, b.low), q = bound_product(a.low, b.high),
           r = bound_product(a.high, b.low), s = bound_product(a.high, b.high);
    Formula both = sum(element, a, &b);
    double low = fmin(fmin(p, q), fmin(r, s)), high = fmax(fmax(p, q), fmax(r, s));
    both.opaque |= isfinite(low) || isfinite(high);
    return term(element, &both, low, high);
}

static Formula reciprocal(Element element, Formula f) {
    if (f.term_count == 0) return constant(1 / f.offset);
    return f.low > 0 ? term(element, &f, 1 / f.high, 1 / f.low) : opaque(element);
}

/* ---- Operators ---- */

static Formula operand(TailWalk *e, Element element, int input) {
    return evaluate(e, element_operand(element, input));
}

/* exp(x) / sum(exp(x)), or any other share of a sum. */
static bool divides_by_own_sum(const Node *division) {
    const Node *total = node_input(division, 1)->producer;
    while (NODE_IS_ANY(total, "Expand", "Unsqueeze", "Reshape"))
        total = node_input(total, 0)->producer;
    return node_is(total, "ReduceSum") && node_input(total, 0) == node_input(division, 0);
}

static Formula evaluate_arithmetic(TailWalk *e, Element element, const Node *node) {
    Formula a = operand(e, element, 0);
    if (node_is(node, "Div") && a.low >= 0 && divides_by_own_sum(node)) return term(element, &a, 0, 1);
    for (int i = 1; i < node->input_count; i++) {
        Formula b = operand(e, element, i);
        if (node_is(node, "Sub")) b = scaled(b, -1);
        if (node_is(node, "Div")) b = reciprocal(element, b);
        a = NODE_IS_ANY(node, "Mul", "Div") ? product(element, a, b) : sum(element, a, &b);
    }
    return node_is(node, "Mean") ? scaled(a, 1.0 / node->input_count) : a;
}

/* A box that is clipped to the picture is still that box, so only the bounds change. */
static Formula evaluate_clip(TailWalk *e, Element element, const Node *node) {
    Formula f = operand(e, element, 0);
    for (int i = node_is(node, "Relu") ? 0 : 1; i < node->input_count; i++) {
        if (!node_input(node, i)) continue;
        Formula limit = i ? operand(e, element, i) : constant(0);
        bool is_upper = node_is(node, "Min") || (node_is(node, "Clip") && i == 2);
        double (*keep)(double, double) = is_upper ? fmin : fmax;
        double low = keep(f.low, limit.low), high = keep(f.high, limit.high);
        if (f.term_count == 0)
            f = limit;
        else if (limit.term_count > 0)
            f = term(element, &f, low, high);
        f.low = low;
        f.high = high;
    }
    return f;
}

static Formula evaluate_function(TailWalk *e, Element element, const Node *node) {
    Formula x = operand(e, element, 0);
    if (node_is(node, "Neg")) return scaled(x, -1);
    if (node_is(node, "Reciprocal")) return reciprocal(element, x);
    if (node_is(node, "Tanh")) return term(element, &x, -1, 1);
    /* Of the functions below, only the logarithm of a softmax gives logits. */
    x.opaque = !node_is(node, "LogSoftmax") && !(node_is(node, "Log") && formula_is_made_by(&x, "Softmax"));
    if (node_is(node, "LogSoftmax")) return term(element, &x, -INFINITY, 0);
    if (node_is(node, "Exp")) return term(element, &x, exp(x.low), exp(x.high));
    if (NODE_IS_ANY(node, "Sigmoid", "HardSigmoid", "Softmax")) return term(element, &x, 0, 1);
    if (x.low < 0) return opaque(element);
    if (node_is(node, "Log")) return term(element, &x, log(x.low), log(x.high));
    Formula power = node_is(node, "Sqrt") ? constant(0.5) : operand(e, element, 1);
    if (power.term_count > 0 || power.offset <= 0) return opaque(element);
    return term(element, &x, pow(x.low, power.offset), pow(x.high, power.offset));
}

/* An ArgMax or a remainder tells how many classes there are. */
static Formula evaluate_index(TailWalk *e, Element element, const Node *node) {
    const Tensor *source = &node_input(node, node_is(node, "Mod"))->tensor;
    int64_t axis = attribute_int(node, "axis", 0), count = UNKNOWN;
    if (node_is(node, "ArgMax") && source->shape.rank > 0)
        count = source->shape.dims[axis < 0 ? axis + source->shape.rank : axis];
    if (node_is(node, "Mod") && source->data && shape_count(&source->shape) == 1)
        count = tensor_get_integer(source, 0);
    if (element.value->tensor.type == INGOT_BOOL) count = 2;
    Formula index = term(element, &(Formula){.opaque = true}, 0, count > 0 ? (double)count - 1 : INFINITY);
    if (NODE_IS_ANY(node, "ArgMax", "Greater")) index.layer = evaluate(e, element_nearby(element)).layer;
    index.whole = true;
    return index;
}

/* A TopK's values, or a maximum whose place is asked for too, and so is no pooling. */
static bool selects_best(const Node *node) {
    FOR_EACH_USE (use, node_input(node, 0))
        if (node_is(node, "ReduceMax") && node_is(use->node, "ArgMax")) return true;
    return node_is(node, "TopK");
}

/* Exporters turn centres into corners with a product by a sparse constant matrix. */
static bool evaluate_mixing(TailWalk *e, Element element, const Node *node, Formula *mixed) {
    bool on_left = value_is_constant(node_input(node, 0));
    const Tensor *matrix = &node_input(node, !on_left)->tensor;
    const Value *data = node_input(node, on_left);
    const Shape *shape = &element.value->tensor.shape;
    if (!matrix->data || matrix->shape.rank != 2 || element.index == UNKNOWN || data->tensor.shape.rank < 2)
        return false;
    int64_t columns = shape->dims[shape->rank - 1], rows = shape->dims[shape->rank - 2];
    int64_t depth = matrix->shape.dims[on_left], row = element.index / columns,
            column = element.index % columns;
    Term parts[MOST_MIXED];
    int count = 0;
    for (int64_t k = 0; k < depth; k++) {
        double weight = tensor_get_real(matrix, on_left ? row % rows * depth + k : k * columns + column);
        if (weight == 0) continue;
        if (count == MOST_MIXED) return false;
        parts[count++] =
            (Term){{data, on_left ? (row / rows * depth + k) * columns + column : row * depth + k}, weight};
    }
    if (count == 0 || count == depth) return false;
    *mixed = constant(0);
    for (int i = 0; i < count; i++) {
        Formula part = scaled(evaluate(e, parts[i].element), parts[i].weight);
        *mixed = sum(element, *mixed, &part);
    }
    return true;
}

bool node_is_layer(const Node *node) {
    return NODE_IS_ANY(node, "Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "DeformConv", "Gemm",
                       "MatMul", "MatMulInteger", "QLinearMatMul", "Einsum", "BatchNormalization",
                       "LayerNormalization");
}

/* A layer that reads probabilities may merely smooth them, or merge classes. */
static Formula evaluate_layer(TailWalk *e, Element element) {
    Formula layer = {.layer = element};
    if (!e->behind_layer) {
        Formula input =
            evaluate(&(TailWalk){e->pick, MAX_STEPS - 64, e->depth, true}, element_nearby(element));
        layer.opaque = formula_is_probability(&input);
    }
    return term(element, &layer, -INFINITY, INFINITY);
}

static Formula evaluate_node(TailWalk *e, Element element, const Node *node) {
    bool selected = false;
    Element origin = element_origin(element, e->pick, &selected);
    Formula f;
    if (origin.value) {
        f = evaluate(e, origin);
        f.selected |= selected;
        return f;
    }
    Type type = element.value->tensor.type;
    /* Integers stand for the real numbers, so a scale that is found at run time counts as 1. */
    if (node_is(node, "DynamicQuantizeLinear"))
        return element.value == node->outputs[0] ? operand(e, element, 0)
                                                 : constant(element.value == node->outputs[1]);
    if (NODE_IS_ANY(node, "Cast", "QuantizeLinear", "DequantizeLinear")) return operand(e, element, 0);
    if (type == INGOT_INT64 || type == INGOT_BOOL ||
        NODE_IS_ANY(node, "ArgMax", "Greater", "Mod", "Round", "Floor"))
        return evaluate_index(e, element, node);
    if (NODE_IS_ANY(node, "Add", "Sum", "Mean", "Sub", "Mul", "Div"))
        return evaluate_arithmetic(e, element, node);
    if (NODE_IS_ANY(node, "Clip", "Relu", "Min", "Max")) return evaluate_clip(e, element, node);
    if (NODE_IS_ANY(node, "Sigmoid", "HardSigmoid", "Softmax", "LogSoftmax", "Tanh", "Exp", "Log", "Sqrt",
                    "Pow", "Neg", "Reciprocal"))
        return evaluate_function(e, element, node);
    /* These stay within the bounds of what they read. */
    if (NODE_IS_ANY(node, "ReduceMean", "ReduceMax", "ReduceMin", "TopK", "AveragePool", "MaxPool",
                    "GlobalAveragePool", "GlobalMaxPool", "Resize", "DepthToSpace", "Pad")) {
        f = evaluate(e, element_nearby(element));
        Formula pooled = term(element, &f, f.low, f.high);
        pooled.whole = f.whole && NODE_IS_ANY(node, "Resize", "Pad");
        pooled.selected |= selects_best(node);
        return pooled;
    }
    /* These keep an unbounded value unbounded. */
    if (NODE_IS_ANY(node, "LeakyRelu", "PRelu", "Elu", "Selu", "Gelu", "Swish", "HardSwish", "Mish",
                    "ReduceSum")) {
        f = evaluate(e, element_nearby(element));
        return isfinite(f.high) ? opaque(element) : term(element, &f, -INFINITY, INFINITY);
    }
    if (node_is(node, "MatMul") && evaluate_mixing(e, element, node, &f)) return f;
    return node_is_layer(node) ? evaluate_layer(e, element) : opaque(element);
}

static Formula evaluate(TailWalk *e, Element element) {
    const Value *value = element.value;
    if (value_is_constant(value) && shape_count(&value->tensor.shape) > 0)
        return constant(tensor_get_real(&value->tensor, max64(element.index, 0)));
    if (!value->producer) return term(element, &(Formula){0}, -INFINITY, INFINITY);
    if (++e->steps > MAX_STEPS || e->depth == MAX_DEPTH) return opaque(element);
    e->depth++;
    Formula formula = evaluate_node(e, element, value->producer);
    e->depth--;
    return formula;
}

Formula formula_of(Element element, int64_t pick) {
    return evaluate(&(TailWalk){pick}, element);
}

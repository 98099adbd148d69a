/* The reference kernel adds the product of the inputs to the output for every value of all the labels. */
#include "ops/einsum.h"

#include <string.h>

#include "base/arith.h"
#include "ops/operands.h"

/* Hours of work, which nothing else bounds when there are many inputs. */
#define MAX_PRODUCTS ((int64_t)1 << 42)

static int letter_label(char letter) {
    if (letter >= 'A' && letter <= 'Z') return FIRST_CAPITAL_LABEL + letter - 'A';
    return letter >= 'a' && letter <= 'z' ? FIRST_SMALL_LABEL + letter - 'a' : -1;
}

static Status append_label(EinsumTerm *term, int label) {
    if (term->rank == MAX_RANK) return FAIL(INGOT_UNSUPPORTED, "a term has more than %d axes", MAX_RANK);
    term->labels[term->rank++] = label;
    return INGOT_OK;
}

static Status parse_term(const char *text, size_t length, int ellipsis_rank, EinsumTerm *term) {
    bool had_ellipsis = false;
    for (size_t i = 0; i < length; i++) {
        if (letter_label(text[i]) >= 0) {
            TRY(append_label(term, letter_label(text[i])));
        } else if (!had_ellipsis && strncmp(text + i, "...", 3) == 0) {
            for (int label = FIRST_CAPITAL_LABEL - ellipsis_rank; label < FIRST_CAPITAL_LABEL; label++)
                TRY(append_label(term, label));
            had_ellipsis = true;
            i += 2;
        } else if (text[i] != ' ') {
            return FAIL(INGOT_BAD_FILE, "a term may hold only letters and one ellipsis");
        }
    }
    return INGOT_OK;
}

static Status parse_input(const char *text, size_t length, const Shape *shape, EinsumTerm *term,
                          EinsumEquation *equation) {
    int ellipsis_rank = shape->rank;
    for (size_t i = 0; i < length && ellipsis_rank > 0; i++)
        ellipsis_rank -= letter_label(text[i]) >= 0;
    TRY(parse_term(text, length, ellipsis_rank, term));
    if (term->rank != shape->rank)
        return FAIL(INGOT_BAD_INPUT, "a term does not suit the shape %s", SHAPE_TEXT(shape));
    for (int axis = 0; axis < term->rank; axis++) {
        int label = term->labels[axis];
        if (equation->uses[label]++ == 0 || equation->sizes[label] == 1)
            equation->sizes[label] = shape->dims[axis];
        if (shape->dims[axis] != equation->sizes[label] && shape->dims[axis] != 1)
            return FAIL(INGOT_BAD_INPUT, "axis %d of the shape %s differs from another with its label", axis,
                        SHAPE_TEXT(shape));
    }
    return INGOT_OK;
}

static Status parse_output(const char *text, const EinsumEquation *equation, EinsumTerm *term) {
    int ellipsis_rank = 0;
    for (int label = 0; label < FIRST_CAPITAL_LABEL; label++)
        ellipsis_rank += equation->uses[label] > 0;
    TRY(parse_term(text, strlen(text), ellipsis_rank, term));
    bool seen[LABEL_COUNT] = {0};
    for (int axis = 0; axis < term->rank; axis++) {
        if (seen[term->labels[axis]] || !equation->uses[term->labels[axis]])
            return FAIL(INGOT_BAD_FILE, "the output has a label twice, or one that no input has");
        seen[term->labels[axis]] = true;
    }
    return INGOT_OK;
}

static Status parse_equation(const OpCall *call, const char *text, EinsumEquation *equation) {
    int count = call->node->input_count;
    *equation = (EinsumEquation){0};
    for (int i = 0; i < count; i++) {
        size_t length = strcspn(text, ",-");
        if ((text[length] == ',') != (i + 1 < count) || !op_input(call, i))
            return FAIL(INGOT_BAD_FILE, "there must be one term for each of the %d inputs", count);
        TRY(parse_input(text, length, &call->inputs[i].shape, &equation->terms[i], equation));
        text += length + (text[length] == ',');
    }
    if (*text) return parse_output(text + (text[1] == '>' ? 2 : 0), equation, &equation->terms[count]);
    for (int label = 0; label < LABEL_COUNT; label++)
        if (equation->uses[label] == 1 || (equation->uses[label] > 1 && label < FIRST_CAPITAL_LABEL))
            TRY(append_label(&equation->terms[count], label));
    return INGOT_OK;
}

Status einsum_equation(const OpCall *call, EinsumEquation *equation) {
    const char *text = attribute_string(call->node, "equation", "");
    TRY_IN(parse_equation(call, text, equation), "the equation '%s'", text);
    int labels = 0;
    int64_t products = 1;
    for (int label = 0; label < LABEL_COUNT; label++)
        if (equation->uses[label] &&
            (++labels > ITERATOR_MAX_AXES ||
             !CHECKED_MUL(products, max64(equation->sizes[label], 1), &products) || products > MAX_PRODUCTS))
            return FAIL(INGOT_UNSUPPORTED,
                        "the equation '%s' is past the limit of %d labels or 2^42 products", text,
                        ITERATOR_MAX_AXES);
    return INGOT_OK;
}

static Status infer_einsum(OpCall *call) {
    EinsumEquation equation;
    TRY(expect_same_type(call, 0, call->node->input_count, NUMBER_TYPES));
    TRY(einsum_equation(call, &equation));
    const EinsumTerm *term = &equation.terms[call->node->input_count];
    Shape output = {term->rank};
    for (int axis = 0; axis < term->rank; axis++)
        output.dims[axis] = equation.sizes[term->labels[axis]];
    declare_output(call, 0, call->inputs[0].type, output);
    call->scratch_bytes = (size_t)shape_count(&output) * sizeof(double);
    return INGOT_OK;
}

/* Takes the labels in the order in which the largest tensor has them last, so that it is read in sequence. */
static TensorIterator iterate_labels(const EinsumEquation *equation, const Tensor *const *tensors,
                                     int count) {
    int64_t strides[LABEL_COUNT][ITERATOR_MAX_TENSORS] = {0};
    int largest = 0;
    for (int t = 0; t < count; t++) {
        const Shape *shape = &tensors[t]->shape;
        int64_t own[MAX_RANK];
        shape_broadcast_strides(shape, shape->rank, own);
        for (int axis = 0; axis < shape->rank; axis++)
            strides[equation->terms[t].labels[axis]][t] += own[axis];
        if (shape_count(shape) > shape_count(&tensors[largest]->shape)) largest = t;
    }
    const EinsumTerm *inner = &equation->terms[largest];
    int place[LABEL_COUNT] = {0};
    for (int axis = 0; axis < inner->rank; axis++)
        place[inner->labels[axis]] = axis + 1;
    TensorIterator it = iterator_start(tensors, count);
    for (int turn = 0; turn <= inner->rank; turn++)
        for (int label = 0; label < LABEL_COUNT; label++)
            if (equation->uses[label] && place[label] == turn)
                iterator_add_axis(&it, equation->sizes[label], strides[label]);
    return it;
}

/* The last tensor of the iterator holds the sums. */
#define ADD_PRODUCTS(name, domain, Wide, member)                                                             \
    static void name(const TensorIterator *it) {                                                             \
        int last = it->tensor_count - 1;                                                                     \
        Chunk product, factor;                                                                               \
        iterator_load(it, 0, domain, &product);                                                              \
        for (int t = 1; t < last; t++) {                                                                     \
            iterator_load(it, t, domain, &factor);                                                           \
            for (int64_t i = 0; i < it->count; i++)                                                          \
                product.member[i] *= factor.member[i];                                                       \
        }                                                                                                    \
        Wide *sums = (Wide *)it->tensors[last]->data + it->offsets[last];                                    \
        for (int64_t i = 0; i < it->count; i++)                                                              \
            sums[i * it->steps[last]] += product.member[i];                                                  \
    }
ADD_PRODUCTS(add_real_products, DOMAIN_REAL, double, reals)
ADD_PRODUCTS(add_wrapping_products, DOMAIN_NATURAL, uint64_t, naturals)

static Status run_einsum(const OpCall *call) {
    const Tensor *output = &call->outputs[0], *tensors[ITERATOR_MAX_TENSORS];
    EinsumEquation equation;
    TRY(einsum_equation(call, &equation));
    bool real = type_is_float(output->type);
    Tensor sums = {real ? INGOT_FLOAT64 : INGOT_UINT64, output->shape, call->scratch};
    memset(sums.data, 0, tensor_bytes(&sums));
    int count = call->node->input_count;
    for (int i = 0; i <= count; i++)
        tensors[i] = i < count ? &call->inputs[i] : &sums;
    for (TensorIterator it = iterate_labels(&equation, tensors, count + 1); iterator_next(&it);)
        (real ? add_real_products : add_wrapping_products)(&it);
    store_wide(output, 0, 1, shape_count(&output->shape), domain_of(sums.type), sums.data);
    return INGOT_OK;
}

OP_FAMILY(einsum) = {
    {"Einsum", 1, EINSUM_MAX_INPUTS, 1, "equation:string", infer_einsum, run_einsum},
    {0},
};

#include "ops/wide.h"

#include "graph/elements.h"

/* Each type that C can convert by itself. */
#define INTEGER_CASES(CASE)                                                                                  \
    CASE(INGOT_UINT8, uint8_t)                                                                               \
    CASE(INGOT_INT8, int8_t)                                                                                 \
    CASE(INGOT_UINT16, uint16_t)                                                                             \
    CASE(INGOT_INT16, int16_t)                                                                               \
    CASE(INGOT_UINT32, uint32_t)                                                                             \
    CASE(INGOT_INT32, int32_t)                                                                               \
    CASE(INGOT_INT64, int64_t)
#define FLOAT_CASES(CASE)                                                                                    \
    CASE(INGOT_FLOAT32, float)                                                                               \
    CASE(INGOT_FLOAT64, double)

/* The contiguous and the broadcast loop are spelt out so that they are vectorized. */
#define LOAD(type, Element)                                                                                  \
    case type: {                                                                                             \
        const Element *elements = tensor->data;                                                              \
        if (step == 1)                                                                                       \
            for (int64_t i = 0; i < count; i++)                                                              \
                values[i] = elements[offset + i];                                                            \
        else if (step == 0)                                                                                  \
            for (int64_t i = 0; i < count; i++)                                                              \
                values[i] = elements[offset];                                                                \
        else                                                                                                 \
            for (int64_t i = 0; i < count; i++)                                                              \
                values[i] = elements[offset + i * step];                                                     \
        break;                                                                                               \
    }

#define STORE_AS(type, Element, convert)                                                                     \
    case type: {                                                                                             \
        Element *elements = tensor->data;                                                                    \
        if (step == 1)                                                                                       \
            for (int64_t i = 0; i < count; i++)                                                              \
                elements[offset + i] = (Element)convert(values[i]);                                          \
        else                                                                                                 \
            for (int64_t i = 0; i < count; i++)                                                              \
                elements[offset + i * step] = (Element)convert(values[i]);                                   \
        break;                                                                                               \
    }
#define STORE(type, Element) STORE_AS(type, Element, +)
#define STORE_TRUNCATED(type, Element) STORE_AS(type, Element, truncate_saturating)

void load_reals(const Tensor *tensor, int64_t offset, int64_t step, int64_t count, double *restrict values) {
    switch (tensor->type) {
        FLOAT_CASES(LOAD)
        INTEGER_CASES(LOAD)
    default:
        for (int64_t i = 0; i < count; i++)
            values[i] = tensor_get_real(tensor, offset + i * step);
    }
}

void store_reals(const Tensor *tensor, int64_t offset, int64_t step, int64_t count,
                 const double *restrict values) {
    switch (tensor->type) {
        FLOAT_CASES(STORE)
        INTEGER_CASES(STORE_TRUNCATED)
    default:
        for (int64_t i = 0; i < count; i++)
            tensor_set_real(tensor, offset + i * step, values[i]);
    }
}

static void load_integers(const Tensor *tensor, int64_t offset, int64_t step, int64_t count,
                          int64_t *restrict values) {
    switch (tensor->type) {
        INTEGER_CASES(LOAD) // NOLINT(bugprone-signed-char-misuse): int8 is a number
    default:
        for (int64_t i = 0; i < count; i++)
            values[i] = tensor_get_integer(tensor, offset + i * step);
    }
}

static void store_integers(const Tensor *tensor, int64_t offset, int64_t step, int64_t count,
                           const int64_t *restrict values) {
    switch (tensor->type) {
        FLOAT_CASES(STORE)
        INTEGER_CASES(STORE)
    default:
        for (int64_t i = 0; i < count; i++)
            tensor_set_integer(tensor, offset + i * step, values[i]);
    }
}

void load_wide(const Tensor *tensor, int64_t offset, int64_t step, int64_t count, Domain domain,
               void *values) {
    if (domain == DOMAIN_REAL)
        load_reals(tensor, offset, step, count, values);
    else
        load_integers(tensor, offset, step, count, values);
}

void store_wide(const Tensor *tensor, int64_t offset, int64_t step, int64_t count, Domain domain,
                const void *values) {
    if (domain == DOMAIN_REAL)
        store_reals(tensor, offset, step, count, values);
    else
        store_integers(tensor, offset, step, count, values);
}

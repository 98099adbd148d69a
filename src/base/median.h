/* The median of an array of doubles. */
#pragma once

#include <stdlib.h>

static inline int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Sorts the values, of which there must be at least one. */
static inline double median_of(double *values, size_t count) {
    qsort(values, count, sizeof(double), compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The operator registry: all families, and lookup by name. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "ops/op.h"

#define FAMILY(family) extern OP_FAMILY(family);
#include "ops/families.h"
#undef FAMILY

static const Op *const families[] = {
#define FAMILY(family) family##_ops,
#include "ops/families.h"
#undef FAMILY
};

enum {
    TABLE_CAPACITY = 256
};

static const Op *sorted[TABLE_CAPACITY];
static size_t op_count;

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const Op *const *)a)->name, (*(const Op *const *)b)->name);
}

static void sort_table(void) {
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Op *op = families[i]; op->name && op_count < TABLE_CAPACITY; op++)
            sorted[op_count++] = op;
    qsort(sorted, op_count, sizeof(const Op *), compare_names);
}

static void prepare_table(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, sort_table);
}

const Op *op_find(const char *name) {
    prepare_table();
    const Op *key = &(Op){.name = name};
    const Op *const *found = bsearch(&key, sorted, op_count, sizeof(const Op *), compare_names);
    return found ? *found : NULL;
}

const Op *op_at(size_t index) {
    prepare_table();
    return index < op_count ? sorted[index] : NULL;
}

/* The names of an enum's values, as options, JSON and messages spell them. */
#pragma once

#include <jansson.h>

#include "base/arith.h"
#include "base/status.h"

typedef struct NameTable {
    const char *const *names; /* by value; NULL for one that users cannot choose */
    int count;
} NameTable;

#define NAME_TABLE(table, ...)                                                                               \
    static const char *const table##_list[] = {__VA_ARGS__};                                                 \
    const NameTable table = {table##_list, (int)COUNT_OF(table##_list)}

/* "unknown" for a value that has no name. */
const char *name_of(const NameTable *table, int value);

/* Both fail with INGOT_BAD_OPTION and a message that lists the choices. */
Status name_find(const NameTable *table, const char *name, int *value);
Status name_from_json(const NameTable *table, const json_t *string, int *value);

/* What users call the values of the vision enums, in options, JSON and messages. */
#pragma once

#include <jansson.h>

#include "base/arith.h"
#include "base/status.h"

/* Names indexed by an enum's values. */
typedef struct NameTable {
    const char *const *names; /* NULL for a value that users cannot choose */
    int count;
} NameTable;

#define NAME_TABLE(table, ...)                                                                               \
    static const char *const table##_list[] = {__VA_ARGS__};                                                 \
    const NameTable table = {table##_list, (int)COUNT_OF(table##_list)}

extern const NameTable pixel_format_names, color_names, model_color_names, layout_names, resize_names,
    interpolation_names, pad_align_names, task_names, head_names;

/* "unknown" for a value that has no name. */
const char *name_of(const NameTable *table, int value);

/* Both fail with INGOT_BAD_OPTION and a message that lists the choices. */
Status name_find(const NameTable *table, const char *name, int *value);
Status name_from_json(const NameTable *table, const json_t *string, int *value);

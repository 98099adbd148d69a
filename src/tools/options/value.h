/* The text of one option's value: checking it, and reading what has passed. */
#pragma once

#include "graph/tensor.h"
#include "tools/options/table.h"

/* `text` has no INPUT= before it. */
Status value_check(const OptionSpec *spec, const char *text);

typedef struct Numbers {
    int count;
    double items[MAX_RANK];
} Numbers;

Numbers value_numbers(const char *text);
Shape value_shape(const char *text); /* UNKNOWN where it says nothing */
size_t value_bytes(const char *text);

/* The word that a choice stands for, in the table's own case; "" if it is none of them. */
FlagText value_word(const OptionSpec *spec, const char *text);

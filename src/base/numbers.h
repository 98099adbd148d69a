/* Decimal numbers as people type them, alone or in short lists: 0.5, 1x3x?x?, [640, 640]. */
#pragma once

#include <stdbool.h>

#include "ingot.h"

typedef struct Numbers {
    int count;
    double items[INGOT_MAX_RANK];
} Numbers;

/* Reads one finite number and the blanks around it. Returns what follows, or NULL if there is no number. */
const char *number_parse(const char *text, double *number);

/* Numbers between commas or x's, with or without brackets. Where a size `may_be_unknown`, ? gives -1. */
bool numbers_parse(const char *text, bool may_be_unknown, Numbers *numbers);

/* One of the commands: `ingot build`, `ingot run`, ... */
#pragma once

#include <jansson.h>

#include "ingot_tools.h"

/* A list of them ends with one that has no name. */
typedef struct Subcommand {
    const char *name, *summary;
    void (*print)(const json_t *result);
    const char *examples[12];                 /* ends with NULL */
    void (*summarize)(const json_t *results); /* may be NULL */
} Subcommand;

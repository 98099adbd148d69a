/* The subcommands (`ingot build`, `ingot run`, ...), and what is printed about them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "ingot_tools.h"

/* A list of them ends with one that has no name. */
typedef struct Subcommand {
    const char *name, *summary;
    void (*print)(const json_t *result);
    const char *examples[12];                 /* ends with NULL */
    void (*summarize)(const json_t *results); /* may be NULL */
    bool wraps_program; /* all that follows its first operand is that program's, with or without -- */
} Subcommand;

#define FOR_EACH_OPTION(option, command)                                                                     \
    for (size_t index_ = 0, once_ = 1; once_; once_ = 0)                                                     \
        for (const ingot_option *option; (option = ingot_tool_option(command, index_)); index_++)

/* manual.c: the page ingot(1), in roff with the man macros. */
void print_manual(const Subcommand *commands);

/* completion.c: what the last of the words may become, one on each line; nothing where it may be a file's
 * name. */
void print_completions(const Subcommand *commands, int count, const char *const *words);

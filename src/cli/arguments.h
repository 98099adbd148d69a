/* A command's arguments, read by the library's table of options. */
#pragma once

#include "cli/command.h"

typedef struct Arguments {
    bool help, json;
    ingot_argument *items; /* the options and operands */
    size_t count;
} Arguments;

/* `words` starts with the command's name, and is used up. Prints a message and gives false if they are
 * malformed. Values, and options that are not known, are left for the library to judge. */
bool arguments_parse(const Subcommand *command, int count, const char **words, Arguments *arguments);
void arguments_free(Arguments *arguments); /* whether or not that succeeds */

typedef struct FlagName {
    char text[64];
} FlagName;

FlagName flag_of(const ingot_option *option); /* "timing-cache" */

/* The parts of a command's help that come from the table. */
typedef struct UsageText {
    char text[192];
} UsageText;

UsageText usage_of(const char *command);       /* "ingot build MODEL [OPTION...]" */
UsageText form_of(const ingot_option *option); /* "-o, --output FILE" */
void arguments_print_options(const char *command);

/* `ingot --complete WORD...`, which the shells' scripts in share/ call. */
#pragma once

#include "cli/command.h"

/* Prints what the last of the words may become, one on each line; nothing where it may be a file's name. */
void print_completions(const Subcommand *commands, int count, const char *const *words);

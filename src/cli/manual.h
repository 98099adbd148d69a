/* `ingot --manual`: the page ingot(1), from the same tables as the help. */
#pragma once

#include "cli/command.h"

/* Prints it in roff, with the man macros. */
void print_manual(const Subcommand *commands);

/* Nothing that a command writes may replace a file that it also uses. */
#pragma once

#include "base/list.h"

/* Fails if `path`, which is to be written for the option `flag`, is among the files that the command's
 * options name, `used`. It may be there as the very same string, which is its own entry. */
Status destination_check_distinct(const Texts *used, const char *flag, const char *path);

/* The same, and it must be writable. A NULL path passes. */
Status destination_check(const Texts *used, const char *flag, const char *path);

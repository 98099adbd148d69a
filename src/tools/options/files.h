/* The files that a call's options name, which nothing that it writes may replace. */
#pragma once

#include "tools/options/options.h"

/* The first of those files, other than that of the option `own`, for which `matches(file, target)` holds; or
 * NULL. */
const char *options_find_file(const Options *options, const char *own,
                              bool (*matches)(const char *file, const char *target), const char *target);

/* Fails if `path`, which is to be written for the option `own`, is another option's file. */
Status options_check_distinct(const Options *options, const char *own, const char *path);

/* The same, and it must be writable. */
Status options_check_destination(const Options *options, const char *own, const char *path);

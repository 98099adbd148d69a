/* The second half of parsing: from an option's spelling to its typed member. */
#pragma once

#include "tools/options/gather.h"

/* Checks the values, of which there is at least one, and stores them in `member`. What that points to lies in
 * `region`. */
Status option_store(const OptionSpec *spec, const Spelling *spelling, Region *region, void *member);

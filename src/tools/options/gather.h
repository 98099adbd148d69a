/* The first half of parsing: which options are given, and how each was spelled. */
#pragma once

#include "tools/options/options.h"

/* What one option was given, as the command line spells it. Only one that repeats has several values. */
typedef struct Spelling {
    bool is_given;
    bool lists_names; /* the values are class names, where there would be a file of them */
    Texts values;
    bool is_from_first_release; /* of --config: the file is, and no other source adds to its recipe */
} Spelling;

/* Fills a zeroed Spelling for each row of the table, from `source` and then from the config file that it
 * names. The text lies in `region`. Free each one's list whether or not this succeeds. */
Status options_gather(Tool tool, const OptionSource *source, Region *region, Spelling *spellings);

/* The values that --start and --end name. */
#pragma once

#include "edit/edit.h"
#include "tools/options/options.h"

/* Appends them to the lists, each once. A name is a tensor's or else a node's, which stands for the node's
 * inputs that are not constant in --start, and for its outputs in --end. */
Status cut_points_find(const Options *options, const Graph *model, Values *starts, Values *ends);

/* Cutting a model where --start and --end say. */
#pragma once

#include "edit/edits.h"

/* A name is a tensor's or else a node's, which stands for the node's inputs that are not constant in --start,
 * and for its outputs in --end. The new outputs have no declared type or shape. */
Status cut_at_points(const EditConfig *config, Graph *model);

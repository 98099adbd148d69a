/* The layout planner: decides where every value lies in memory. */
#pragma once

#include "backend/backend.h"

/* By value id. A view's buffer is the id of the value that owns it: a graph input or output, a constant, or a
 * node's result. */
typedef LIST(View) ViewList;

/* Gives each value a view that suits its producer and all its readers on `device`, adding COPY_OP nodes where
 * no view can. Afterwards each graph output is the owner of a dense buffer. The caller frees `views` in any
 * case. */
Status layout_graph(const Device *device, Graph *graph, ViewList *views);

/* Whether the node's output is another view of its first input. */
bool layout_is_view(const Node *node);

/* Whether a node of a laid-out graph has anything to do at run time. */
bool layout_needs_step(const Node *node, const ViewList *views);

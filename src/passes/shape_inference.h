/* Type and shape inference for a model's inner values. There is no symbolic algebra: the model is specialized
 * for a few choices of its free sizes, and a size is free unless it comes out the same for all of them. */
#pragma once

#include "graph/graph.h"

typedef struct ValueInfo {
    Value *value; /* given; the rest is found */
    Type type;    /* INGOT_NO_TYPE, with an unknown rank, if nothing was found */
    Shape shape;
    const char *batch_name; /* if the first size is the inputs' free first size, the model's name for it */
} ValueInfo;

/* `usual`, which may be NULL, has shapes for the inputs that are known to suit the model. Values may depend
 * on nodes that are not `supported`, and then are not found. */
Status infer_value_info(const Graph *model, bool (*supported)(const Node *node), const Shape *usual,
                        ValueInfo *infos, size_t count);

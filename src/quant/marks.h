/* Which values are quantized, on which grids, and who reads them so. */
#pragma once

#include "quant/network.h"
#include "quant/spread.h"

typedef struct Mark {
    bool quantized;
    bool from_layer; /* an integer layer can write it, or the integers that it is moved from */
    bool wide;       /* it has 16 bits */
    Grid grid;

    /* Values that share a range form a tree, whose root has the last two members. */
    uint32_t parent;
    Range range;
    float finest; /* the least width that a member wants for itself, if more than a Concat reads it */
} Mark;

/* Fills a mark for each value, by id, from the policy and the layers that are integer now. */
void marks_place(const Network *network, Mark *marks);

/* Gives them their grids, from the range that each wants for itself. */
void marks_share(const Network *network, const Range *ranges, Mark *marks);

/* For a use of a quantized value; otherwise the node reads the value as it was. */
bool marks_reads_integers(const Network *network, const Mark *marks, const Use *use);

/* ---- qdq.c ---- */

/* A copy of the model with QuantizeLinear and DequantizeLinear nodes, in which values keep their ids. Destroy
 * it whether or not this succeeds. */
Status qdq_create(const Network *network, const Mark *marks, Graph **model);

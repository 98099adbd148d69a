/* Which values are quantized, on which grids, and who reads them so. */
#pragma once

#include "quant/histogram.h"
#include "quant/network.h"

typedef struct QuantAnnotation {
    bool quantized;
    bool from_layer; /* an integer layer can write it, or the integers that it is moved from */
    bool wide;       /* it has 16 bits */
    QuantParams params;

    /* Values that share a range form a tree, whose root has the last two members. */
    uint32_t parent;
    Range range;
    float finest; /* the least width that a member wants for itself, if more than a Concat reads it */
} QuantAnnotation;

/* Fills a annotation for each value, by id, from the policy and the layers that are integer now. */
void annotations_place(const Network *network, QuantAnnotation *annotations);

/* Gives them their grids, from the range that each wants for itself. */
void annotations_share_ranges(const Network *network, const Range *ranges, QuantAnnotation *annotations);

/* For a use of a quantized value; otherwise the node reads the value as it was. */
bool use_reads_quantized(const Network *network, const QuantAnnotation *annotations, const Use *use);

/* ---- qdq.c ---- */

/* A copy of the model with QuantizeLinear and DequantizeLinear nodes, in which values keep their ids. Destroy
 * it whether or not this succeeds. */
Status qdq_create(const Network *network, const QuantAnnotation *annotations, Graph **model);

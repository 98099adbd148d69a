/* The steps that quantize.c puts in order, and the state that they share. */
#pragma once

#include "quant/accuracy_check.h"

/* One round of calibrating, choosing the float layers and checking. */
typedef struct Quantizer {
    const QuantConfig *config;
    EngineDef *def;
    Pool *pool;
    Calibration *calibration;
    LabelledImages *labelled; /* NULL without labels */
    size_t round;             /* from 0 */
    Graph *float_model;       /* a copy of the definition's, since equalizing edits it */
    Network network;
    AccuracyCheck check;
    Graph *model;          /* the latest that was tried */
    AccuracyResult result; /* for that */
} Quantizer;

/* annotations.c. The first says which values are quantized, by the policy and the layers that are integer
 * now. The second, after calibration, gives them their parameters. */
void annotations_place(const Network *network);
void annotations_choose_params(const Network *network);

/* For a use of a quantized value; otherwise the node reads the value as it was. */
bool use_reads_quantized(const Network *network, const Use *use);

/* observe.c. The first pass gives each quantized value a histogram, with only its extents. The second fills
 * those and the moments of each integer layer, and chooses the ranges. */
Status observe_extents(Quantizer *q);
Status observe_histograms(Quantizer *q);

/* equalize.c. Edits the model's weights, and the extents to match. Values that change lose their names. */
Status equalize_layers(Network *network);

/* rounding.c. Rounds each integer layer, and frees its moments. */
Status round_weights(const Network *network, Pool *pool);

/* qdq.c. A copy of the model with QuantizeLinear and DequantizeLinear nodes, in which values keep their ids.
 * Destroy it whether or not this succeeds. */
Status qdq_create(const Network *network, Graph **model);

/* report.c. NULL if memory runs out. */
json_t *quant_report_create(const Quantizer *q);

#define TASK_ADVICE "For a classifier or detector, --task compares its answers rather than its tensors"

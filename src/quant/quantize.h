/* From a float model to a QDQ model that has proved its accuracy. docs/int8.md describes the steps. */
#pragma once

#include "quant/accuracy_check.h"
#include "quant/annotations.h"
#include "quant/observe.h"

/* Whether the model computes with integers already, or says where to. */
bool model_is_quantized(const Graph *model);

/* Replaces the engine definition's model, which needs its shapes, recipes and decoder, and sets its
 * int8_report. If the limit cannot be met, this is INGOT_LIMIT_MISSED. */
Status quantize(const QuantConfig *config, const QuantPolicy *policy, EngineDef *def);

/* ---- For advice.c ---- */

typedef struct Quantizer {
    const QuantConfig *config;
    EngineDef *def;
    Calibration calibration;
    AccuracyCheck check;
    Network network;
    Observations observations;

    Range *ranges;                /* by id: what each watched value wants for itself */
    QuantAnnotation *annotations; /* by id, for `model` */
    double *noises;        /* by layer: its own, as a share of its sums' variance, with every layer integer */
    double *clipped;       /* by layer: the share of its input */
    Graph *model;          /* the latest that was tried */
    AccuracyResult result; /* for that */
} Quantizer;

/* NULL if memory runs out. */
json_t *quant_report_create(const Quantizer *quantizer);

/* Inputs and outputs that are integers standing for reals. The model stays standard ONNX, and its metadata
 * holds the scale and zero point of each such port, so they go wherever it does. */
#pragma once

#include "graph/graph.h"

typedef struct RawForm {
    Type type;
    ingot_quantization quantization;
} RawForm;

/* A scale of 0 unless the port of this name and type is raw. */
ingot_quantization raw_port_quantization(const Graph *model, const char *name, Type type);

/* The integers that a port is only converted to or from, with views between at most. If there are none, this
 * is INGOT_BAD_OPTION, and the message says why. */
Status raw_find_input(const Graph *model, size_t index, RawForm *form);
Status raw_find_output(const Graph *model, size_t index, RawForm *form);

/* Make a float port take or give such integers. A conversion that is there already goes. */
Status raw_make_input(Graph *model, size_t index, const RawForm *form);
Status raw_make_output(Graph *model, size_t index, const RawForm *form);

/* Makes a raw input take float32 again. */
Status raw_undo_input(Graph *model, size_t index);

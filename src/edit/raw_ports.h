/* Inputs and outputs that are integers standing for reals. The model stays standard ONNX, and its metadata
 * holds the scale and zero point of each such port, so they go wherever it does. */
#pragma once

#include "edit/qdq_nodes.h"

/* A scale of 0 unless the port of this name and type is raw. */
ingot_quantization raw_port_quantization(const Graph *model, const char *name, Type type);

/* The integers that a port is only converted to or from, with views between at most. If there are none, this
 * is INGOT_BAD_OPTION, and the message says why. */
Status raw_find_input(const Graph *model, size_t index, QuantParams *params);
Status raw_find_output(const Graph *model, size_t index, QuantParams *params);

/* Make a float port take or give such integers. A conversion that is there already goes. */
Status raw_make_input(Graph *model, size_t index, Type type, ingot_quantization quantization);
Status raw_make_output(Graph *model, size_t index, Type type, ingot_quantization quantization);

/* Makes a raw input take float32 again. */
Status raw_undo_input(Graph *model, size_t index);

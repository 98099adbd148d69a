/* Reading and adding a model's QuantizeLinear and DequantizeLinear (QDQ) nodes. */
#pragma once

#include "graph/graph.h"
#include "ops/quant_params.h"

/* Of such a node with one constant scale, and 8 or 16 bits. For any other, this is INGOT_BAD_OPTION and the
 * message says why. The second is the same question of any node, or NULL. */
Status qdq_read_params(const Node *node, QuantParams *params);
bool params_of_node(const Node *node, QuantParams *params);

int32_t params_quantize(QuantParams params, double real); /* the nearest integer within the type */

/* All insert their nodes before `position`. The first adds one `op`, the second a QuantizeLinear and a
 * DequantizeLinear, and the third a DequantizeLinear for `constant`, which it quantizes. */
Status qdq_add_node(Graph *graph, Node *position, const char *op, QuantParams params, Value *value,
                    Value **result);
Status qdq_add_pair(Graph *graph, Node *position, QuantParams params, Value *value, Value **rounded);
Status qdq_add_constant(Graph *graph, Node *position, QuantParams params, const Tensor *constant,
                        Value **rounded);

/* Feeds an input of `node` from a DequantizeLinear of `integers`, with `scales` along `axis` and zero points
 * of 0. */
Status qdq_feed_symmetric(Graph *graph, Node *node, int slot, Value *integers, Value *scales, int axis);

/* A float model as the quantizer sees it: its layers, its tail, and which layers can be integer. */
#pragma once

#include "quant/moments.h"
#include "quant/policy.h"
#include "runtime/file/engine_def.h"

typedef enum FloatReason {
    NOT_FLOAT,
    FLOAT_UNSUPPORTED, /* no constant weights, or no integer form */
    FLOAT_TAIL,
    FLOAT_FASTER,
    FLOAT_ASKED,
    FLOAT_SENSITIVE
} FloatReason;

/* A convolution or a product. */
typedef struct QuantLayer {
    Node *node;
    FloatReason reason;
    double macs;

    /* Its weights as a matrix: a row for each output channel, which reads the columns of its group. */
    int64_t rows, columns, groups;
    bool column_major;

    Moments moments;                /* of what the columns read */
    Blob *integers, *scales, *bias; /* once it is rounded; `bias` is NULL if it stays as it is */
    /* As shares of the variance of its sums: what rounding the weights adds, and a unit of noise in its
     * input. */
    double weight_noise, input_gain;
} QuantLayer;

/* A zeroed Network is empty. Arrays by id do not cover the constants that are added later. */
typedef struct Network {
    Region region;
    Graph *model; /* borrowed */
    QuantPolicy policy;
    size_t value_count;
    Tensor *tensors; /* by id: type and shape for the sample; no type unless it is computed in each run */
    bool *in_tail;   /* by id: it leads to no layer that can be integer */
    LIST(QuantLayer) layers;
    QuantLayer **layer_of; /* by the id of its output */
    double macs;
} Network;

/* `sample` has a tensor for each input. Free the network whether or not this succeeds. */
Status network_analyze(Graph *model, const QuantPolicy *policy, const Tensor *sample, Network *network);
void network_free(Network *network);

/* Applies --keep-float. */
Status network_keep_float(Network *network, const Texts *patterns);

/* The share of the arithmetic that was returned to float, on request or for accuracy. */
double network_returned_share(const Network *network);

/* The share that is float for any reason. */
double network_float_share(const Network *network);

/* float32 that is computed in each run, with a known shape. */
bool network_is_activation(const Network *network, const Value *value);

/* NULL if the node is no layer. */
QuantLayer *network_layer(const Network *network, const Node *node);

/* Whether the layer has integer weights. */
bool network_is_integer(const Network *network, const QuantLayer *layer);

/* The value to quantize for the layer: its input or, if that is only padded with zeros, what is padded. */
Value *network_source(const Network *network, const QuantLayer *layer);

/* How many of the node's first inputs it only moves or selects from, so that it runs on integers as it is. */
int network_moved_inputs(const Network *network, const Node *node);

/* An activation function, a bias or a residual: what a layer's kernel can do before it writes. */
bool network_is_pointwise(const Network *network, const Node *node);

static inline int64_t layer_weight_index(const QuantLayer *layer, int64_t row, int64_t column) {
    return layer->column_major ? column * layer->rows + row : row * layer->columns + column;
}

/* Whether a number can be added to each row's sums through the node's own bias, which may be absent. */
bool layer_has_plain_bias(const QuantLayer *layer);

#define FOR_EACH_LAYER(layer, network)                                                                       \
    for (QuantLayer *layer = (network)->layers.items;                                                        \
         (layer) && (layer) < (network)->layers.items + (network)->layers.count; (layer)++)

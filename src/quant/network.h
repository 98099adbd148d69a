/* A float model as the quantizer sees it: its layers, its tail, and what is to be quantized. */
#pragma once

#include "quant/config.h"
#include "quant/moments.h"

typedef enum FloatReason {
    NOT_FLOAT,
    FLOAT_UNSUPPORTED, /* no constant weights, or no integer form */
    FLOAT_TAIL,
    FLOAT_FASTER,
    FLOAT_ASKED,
    FLOAT_SENSITIVE
} FloatReason;

/* A convolution or a matmul. */
typedef struct QuantLayer {
    Node *node;
    FloatReason reason;
    double macs;

    /* Its weights as a matrix: a row for each output channel, which reads the columns of its group. */
    int64_t rows, columns, groups;
    bool column_major;

    Moments moments;                /* of what the columns read */
    Blob *integers, *scales, *bias; /* once it is rounded; `bias` is NULL if it stays as it is */
    /* As shares of the variance of its sums: what rounding the weights adds, what a unit of noise in its
     * input adds, and its own noise in all, with every layer integer. */
    double weight_noise, input_gain, noise;
    double clipped; /* the share of its input */
} QuantLayer;

typedef struct QuantAnnotation {
    Histogram *histogram; /* NULL unless the value was calibrated */
    Range own_range;      /* chosen from that */

    bool quantized;
    bool from_layer; /* an integer layer can write it, or the integers that it is moved from */
    bool wide;       /* it has 16 bits */
    QuantParams params;

    /* Values that share a range form a tree (union-find), whose root has the last two members. */
    uint32_t parent;
    Range range;
    float finest; /* the least width that a member wants for itself, if more than a Concat reads it */
} QuantAnnotation;

/* A zeroed Network is empty. Arrays by id do not cover the constants that are added later. */
typedef struct Network {
    Region region;
    Graph *model; /* borrowed */
    QuantPolicy policy;
    size_t value_count;
    Tensor *tensors; /* by id: type and shape for the sample; no type unless it is computed in each run */
    bool *in_tail;   /* by id: it leads to no layer that can be integer */
    QuantAnnotation *annotations; /* by id */
    LIST(QuantLayer) layers;
    QuantLayer **layer_of; /* by the id of its output */
    double macs;
} Network;

/* `sample` has a tensor for each input. Free the network whether or not this succeeds. */
Status network_analyze(Graph *model, const QuantPolicy *policy, const Tensor *sample, Network *network);
void network_free(Network *network);

/* Applies --keep-float. */
Status network_keep_float(Network *network, const Texts *patterns);

/* The share of the arithmetic that is float for any reason, or only that which was returned to float, on
 * request or for accuracy. */
double network_float_share(const Network *network, bool only_returned);

/* Of those that are still INT8; NULL if there are none. */
const QuantLayer *network_noisiest_layer(const Network *network);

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

static inline QuantAnnotation *annotation_of(const Network *network, const Value *value) {
    return &network->annotations[value->id];
}

static inline int64_t layer_weight_index(const QuantLayer *layer, int64_t row, int64_t column) {
    return layer->column_major ? column * layer->rows + row : row * layer->columns + column;
}

float layer_largest_weight(const QuantLayer *layer, int64_t row); /* in magnitude */

/* Whether a number can be added to each row's sums through the node's own bias, which may be absent. */
bool layer_has_simple_bias(const QuantLayer *layer);

#define FOR_EACH_LAYER(layer, network)                                                                       \
    for (QuantLayer *layer = (network)->layers.items;                                                        \
         (layer) && (layer) < (network)->layers.items + (network)->layers.count; (layer)++)

/* From a graph to standard ONNX. Passes leave values without names or with the same one, and ONNX wants each
 * name once, also between a graph and its subgraphs; so names are given out here. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/map.h"
#include "onnx/onnx.h"
#include "onnx/schema.h"
#include "ops/op.h"

enum {
    LARGE_CONSTANT = 1024 /* bytes; other tools cannot infer shapes from constants that are external */
};

typedef struct OnnxWriter {
    WireWriter wire;
    Region region;
    Map value_names, node_names; /* those that are taken */
    size_t serial;
    const char *weights_location;
    OnnxEncoding *encoding;
} OnnxWriter;

/* The names in one graph. */
typedef struct GraphNames {
    const char **values; /* by id; NULL for a value that is not written */
    const char **outputs;
    bool *needs_identity; /* for each output */
} GraphNames;

static Status write_graph(OnnxWriter *writer, uint32_t number, const Graph *graph,
                          const char *const *captured);

/* ---- Names ---- */

static Status reserve(Map *taken, const char *name) {
    return map_put(taken, name, (void *)name);
}

/* Takes `wanted`, with a number after it if it is empty or taken. */
static Status claim(OnnxWriter *writer, Map *taken, const char *wanted, const char **name) {
    *name = wanted;
    while (!**name || map_get(taken, *name))
        TRY_ALLOC(*name =
                      region_format(&writer->region, "%s_%zu", *wanted ? wanted : "ingot", ++writer->serial));
    return reserve(taken, *name);
}

/* The model's inputs and outputs must keep their names. Only one value can go by each. */
static Status claim_exactly(OnnxWriter *writer, const char *name, Value *value) {
    if (!*name) return FAIL(INGOT_BAD_INPUT, "an input or output of the model has no name");
    const Value *owner = map_get(&writer->value_names, name);
    if (owner && owner != value) return FAIL(INGOT_BAD_INPUT, "two inputs or outputs are named '%s'", name);
    return map_put(&writer->value_names, name, value);
}

/* A node's result takes the name of the first output that it is. Other outputs need an Identity. */
static Status name_interface(OnnxWriter *writer, const Graph *graph, const char *const *captured,
                             GraphNames *names) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        Value *input = graph->inputs.items[i];
        if (!captured) TRY(claim_exactly(writer, input->name, input));
        names->values[input->id] = captured ? captured[i] : input->name;
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const GraphOutput *output = &graph->outputs.items[i];
        bool is_written = !captured && map_get(&writer->value_names, output->name);
        if (captured) TRY(claim(writer, &writer->value_names, output->name, &names->outputs[i]));
        if (!captured) TRY(claim_exactly(writer, names->outputs[i] = output->name, output->value));
        if (is_written) continue;
        if (output->value->producer && !names->values[output->value->id])
            names->values[output->value->id] = names->outputs[i];
        else
            names->needs_identity[i] = true;
    }
    return INGOT_OK;
}

static Status name_values(OnnxWriter *writer, const Graph *graph, GraphNames *names, bool those_with_names) {
    for (size_t i = 0; i < graph->values.count; i++) {
        const Value *value = graph->values.items[i];
        bool is_written = value->producer || (value_is_constant(value) && value_is_used(value));
        if (is_written && !names->values[i] && (*value->name != '\0') == those_with_names)
            TRY(claim(writer, &writer->value_names, value->name, &names->values[i]));
    }
    return INGOT_OK;
}

static Status name_graph(OnnxWriter *writer, const Graph *graph, const char *const *captured,
                         GraphNames *names) {
    TRY_ALLOC(names->values = REGION_NEW(&writer->region, const char *, graph->values.count));
    TRY_ALLOC(names->outputs = REGION_NEW(&writer->region, const char *, graph->outputs.count));
    TRY_ALLOC(names->needs_identity = REGION_NEW(&writer->region, bool, graph->outputs.count));
    TRY(name_interface(writer, graph, captured, names));
    TRY(name_values(writer, graph, names, true));
    return name_values(writer, graph, names, false);
}

static Status name_of(const GraphNames *names, const Value *value, const char **name) {
    *name = value ? names->values[value->id] : "";
    return *name ? INGOT_OK : FAIL(INGOT_INTERNAL_ERROR, "nothing defines the tensor '%s'", value->name);
}

/* ---- Tensors ---- */

static void write_entry(WireWriter *wire, uint32_t number, const char *key, const char *value) {
    size_t begin = wire_begin(wire, number);
    wire_put_text(wire, ENTRY_KEY, key);
    wire_put_text(wire, ENTRY_VALUE, value);
    wire_end(wire, begin);
}

static Status write_external(OnnxWriter *writer, const Tensor *tensor) {
    OnnxEncoding *encoding = writer->encoding;
    OnnxWeight weight = {tensor->data, tensor_bytes(tensor),
                         (uint64_t)round_up((int64_t)encoding->weights_size, MEMORY_ALIGNMENT)};
    char offset[24], length[24];
    snprintf(offset, sizeof offset, "%" PRIu64, weight.offset);
    snprintf(length, sizeof length, "%zu", weight.size);
    write_entry(&writer->wire, TENSOR_EXTERNAL, "location", writer->weights_location);
    write_entry(&writer->wire, TENSOR_EXTERNAL, "offset", offset);
    write_entry(&writer->wire, TENSOR_EXTERNAL, "length", length);
    wire_put_integer(&writer->wire, TENSOR_LOCATION, LOCATION_EXTERNAL);
    encoding->weights_size = weight.offset + weight.size;
    return LIST_PUSH(&encoding->weights, weight);
}

static Status write_tensor(OnnxWriter *writer, uint32_t number, const char *name, const Tensor *tensor) {
    WireWriter *wire = &writer->wire;
    size_t begin = wire_begin(wire, number);
    for (int i = 0; i < tensor->shape.rank; i++)
        wire_put_integer(wire, TENSOR_DIMS, tensor->shape.dims[i]);
    wire_put_integer(wire, TENSOR_TYPE, tensor->type);
    wire_put_text(wire, TENSOR_NAME, name);
    if (writer->weights_location && tensor_bytes(tensor) >= LARGE_CONSTANT)
        TRY(write_external(writer, tensor));
    else
        wire_put_bytes(wire, TENSOR_RAW, tensor->data, tensor_bytes(tensor));
    wire_end(wire, begin);
    return INGOT_OK;
}

static void write_shape(WireWriter *wire, const Shape *shape, const char *const *dim_names) {
    size_t begin = wire_begin(wire, TENSOR_TYPE_SHAPE);
    for (int i = 0; i < shape->rank; i++) {
        size_t dim = wire_begin(wire, SHAPE_DIM);
        if (shape->dims[i] >= 0)
            wire_put_integer(wire, DIM_VALUE, shape->dims[i]);
        else if (dim_names[i])
            wire_put_text(wire, DIM_NAME, dim_names[i]);
        wire_end(wire, dim);
    }
    wire_end(wire, begin);
}

static void write_declaration(WireWriter *wire, uint32_t number, const char *name, Type type,
                              const Shape *shape, const char *const *dim_names) {
    size_t begin = wire_begin(wire, number);
    wire_put_text(wire, INFO_NAME, name);
    if (type != INGOT_NO_TYPE) {
        size_t any_type = wire_begin(wire, INFO_TYPE), tensor_type = wire_begin(wire, TYPE_TENSOR);
        wire_put_integer(wire, TENSOR_TYPE_ELEMENT, type);
        if (shape->rank != UNKNOWN) write_shape(wire, shape, dim_names);
        wire_end(wire, tensor_type);
        wire_end(wire, any_type);
    }
    wire_end(wire, begin);
}

/* ---- Nodes ---- */

static Status write_attribute(OnnxWriter *writer, const Attribute *attribute, const char *const *captured) {
    WireWriter *wire = &writer->wire;
    size_t begin = wire_begin(wire, NODE_ATTRIBUTE);
    uint32_t number = attribute->kind + 1;
    wire_put_text(wire, ATTR_NAME, attribute->name);
    if (number == ATTR_TENSOR) TRY(write_tensor(writer, number, "", attribute->tensor));
    if (number == ATTR_GRAPH) TRY(write_graph(writer, number, attribute->graph, captured));
    for (size_t i = 0; i < attribute->count; i++) {
        if (number == ATTR_FLOAT || number == ATTR_FLOATS) wire_put_float(wire, number, attribute->floats[i]);
        if (number == ATTR_INT || number == ATTR_INTS) wire_put_integer(wire, number, attribute->ints[i]);
        if (number == ATTR_STRING || number == ATTR_STRINGS)
            wire_put_text(wire, number, attribute->strings[i]);
    }
    wire_put_integer(wire, ATTR_KIND, attribute->kind);
    wire_end(wire, begin);
    return INGOT_OK;
}

/* The inputs after these are passed to the node's subgraphs, which in ONNX name them directly. */
static int count_own_inputs(const Node *node) {
    for (const Attribute *attribute = node->attributes; attribute; attribute = attribute->next)
        if (attribute->kind == ATTRIBUTE_GRAPH)
            return node->input_count - (int)attribute->graph->inputs.count;
    return node->input_count;
}

static Status write_node(OnnxWriter *writer, const Node *node, const GraphNames *names) {
    WireWriter *wire = &writer->wire;
    if (strchr(node->op, '.'))
        return FAIL(INGOT_UNSUPPORTED, "node '%s' (%s) is not standard ONNX", node_label(node), node->op);
    const char *name, **inputs = REGION_NEW(&writer->region, const char *, (size_t)node->input_count);
    TRY_ALLOC(inputs);
    int own_inputs = count_own_inputs(node);
    size_t begin = wire_begin(wire, GRAPH_NODE);
    for (int i = 0; i < node->input_count; i++) {
        TRY(name_of(names, node_input(node, i), &inputs[i]));
        if (i < own_inputs) wire_put_text(wire, NODE_INPUT, inputs[i]);
    }
    for (int i = 0; i < node->output_count; i++) {
        TRY(name_of(names, node->outputs[i], &name));
        wire_put_text(wire, NODE_OUTPUT, name);
    }
    if (*node->name) {
        TRY(claim(writer, &writer->node_names, node->name, &name));
        wire_put_text(wire, NODE_NAME, name);
    }
    wire_put_text(wire, NODE_OP, node->op);
    for (const Attribute *attribute = node->attributes; attribute; attribute = attribute->next)
        TRY(write_attribute(writer, attribute, inputs + own_inputs));
    wire_end(wire, begin);
    return INGOT_OK;
}

static Status write_identity(WireWriter *wire, const GraphNames *names, const Value *value,
                             const char *output) {
    const char *input;
    TRY(name_of(names, value, &input));
    size_t begin = wire_begin(wire, GRAPH_NODE);
    wire_put_text(wire, NODE_INPUT, input);
    wire_put_text(wire, NODE_OUTPUT, output);
    wire_put_text(wire, NODE_OP, "Identity");
    wire_end(wire, begin);
    return INGOT_OK;
}

/* ---- Graphs and the model ---- */

/* `captured` names a subgraph's inputs in the enclosing graph; it is NULL for the model's own graph. */
static Status write_graph(OnnxWriter *writer, uint32_t number, const Graph *graph,
                          const char *const *captured) {
    WireWriter *wire = &writer->wire;
    GraphNames names;
    TRY(name_graph(writer, graph, captured, &names));
    size_t begin = wire_begin(wire, number);
    FOR_EACH_NODE (node, graph)
        TRY(write_node(writer, node, &names));
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (names.needs_identity[i])
            TRY(write_identity(wire, &names, graph->outputs.items[i].value, names.outputs[i]));
    wire_put_text(wire, GRAPH_NAME, captured ? "branch" : "main");
    for (size_t i = 0; i < graph->values.count; i++) {
        const Value *value = graph->values.items[i];
        if (value_is_constant(value) && !value->producer && value_is_used(value))
            TRY(write_tensor(writer, GRAPH_INITIALIZER, names.values[i], &value->tensor));
    }
    for (size_t i = 0; !captured && i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        write_declaration(wire, GRAPH_INPUT, input->name, input->tensor.type, &input->tensor.shape,
                          input->dim_names);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const GraphOutput *output = &graph->outputs.items[i];
        write_declaration(wire, GRAPH_OUTPUT, names.outputs[i], output->type, &output->shape,
                          output->value->dim_names);
    }
    wire_end(wire, begin);
    return wire->status;
}

/* Of entries with the same key, the last counts. */
static Status write_metadata(WireWriter *wire, const Graph *graph) {
    SCOPED(map_free) Map last = {0};
    for (size_t i = 0; i < graph->metadata.count; i++)
        TRY(map_put(&last, graph->metadata.items[i].key, &graph->metadata.items[i]));
    for (size_t i = 0; i < graph->metadata.count; i++) {
        const Metadata *entry = &graph->metadata.items[i];
        if (map_get(&last, entry->key) == entry) write_entry(wire, MODEL_METADATA, entry->key, entry->value);
    }
    return INGOT_OK;
}

/* The first that has the opset, since older tools refuse a later one. */
static int first_ir_version(int opset) {
    return 6 + (opset >= 12) + (opset >= 15) + (opset >= 19) + (opset >= 21) + (opset >= 23) + (opset >= 24);
}

Status onnx_encode(const Graph *graph, const char *weights_location, OnnxEncoding *encoding) {
    return onnx_encode_at(graph, (int)max64(graph->later_opset, ONNX_OPSET), weights_location, encoding);
}

static void writer_end(OnnxWriter *writer) {
    writer->encoding->model = writer->wire.bytes;
    map_free(&writer->value_names);
    map_free(&writer->node_names);
    region_free(&writer->region);
}

/* The opset goes after the metadata, so that a file that is cut off anywhere is refused. */
Status onnx_encode_at(const Graph *graph, int opset, const char *weights_location, OnnxEncoding *encoding) {
    *encoding = (OnnxEncoding){0};
    SCOPED(writer_end) OnnxWriter writer = {.weights_location = weights_location, .encoding = encoding};
    WireWriter *wire = &writer.wire;
    wire_put_integer(wire, MODEL_IR_VERSION, first_ir_version(opset));
    wire_put_text(wire, MODEL_PRODUCER_NAME, "ingot");
    wire_put_text(wire, MODEL_PRODUCER_VERSION, INGOT_VERSION);
    TRY(write_graph(&writer, MODEL_GRAPH, graph, NULL));
    TRY(write_metadata(wire, graph));
    size_t begin = wire_begin(wire, MODEL_OPSET);
    wire_put_text(wire, OPSET_DOMAIN, "");
    wire_put_integer(wire, OPSET_VERSION, opset);
    wire_end(wire, begin);
    if (wire->status == INGOT_OK && wire->bytes.count > INT32_MAX)
        return FAIL(INGOT_UNSUPPORTED, "the model is past ONNX's limit of 2 GiB for one file");
    return wire->status;
}

void onnx_encoding_free(OnnxEncoding *encoding) {
    LIST_FREE(&encoding->model);
    LIST_FREE(&encoding->weights);
}

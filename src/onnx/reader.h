/* What the parts of the ONNX reader share. */
#pragma once

#include "base/map.h"
#include "graph/attribute.h"
#include "onnx/schema.h"

/* A node that cannot be read in full carries the reason in this attribute, for onnx_check_operators() to
 * report. */
#define REFUSAL_ATTRIBUTE "ingot.refusal"

/* The state of reading one model. */
typedef struct OnnxReader {
    Region region; /* for whatever lasts until the model has been read */
    Blob *blob;    /* holds the model's bytes */
    Graph *graph;  /* the outermost one */

    const char *path; /* NULL for a model from onnx_decode(), whose external data is in `weights` */
    Bytes weights;
    Map side_files; /* real path -> Blob */

    Map functions; /* domain, name and overload -> OnnxFunction */

    bool for_cutting;      /* see onnx_read_for_cutting() */
    bool node_is_named;    /* in the message of a failure */
    bool has_other_floats; /* float16 or float64 occurs somewhere */
    LIST(Node *) casts;    /* see upgrade_finish() */
} OnnxReader;

/* The size of a run of nodes, with every call of a function counted anew. */
typedef struct InlinedSize {
    size_t nodes, call_bytes;
    int levels; /* of subgraphs and calls below it */
} InlinedSize;

typedef struct OnnxFunction {
    Bytes proto;
    InlinedSize size; /* of one call; zero until it is measured */
} OnnxFunction;

/* The values of the enclosing graph that a node's subgraphs read. */
typedef struct Closure {
    LIST(Value *) values;
    Map positions; /* name -> size_t */
} Closure;

/* The names of a graph, or of one call of a function, whose nodes go into the caller's graph. */
typedef struct OnnxScope {
    OnnxReader *reader;
    Graph *graph;
    Map values;
    struct OnnxScope *outer; /* for a subgraph: where other names are looked up ... */
    Closure *closure;        /* ... and recorded */
    const Map *bindings;     /* inside a function: attribute name -> Bytes */
    const char *prefix;      /* for the names of nodes and values, to tell calls apart */
    int64_t opset;
} OnnxScope;

static inline void scope_end(OnnxScope *scope) {
    map_free(&scope->values);
}

static inline const char *reader_text(OnnxReader *reader, Bytes bytes) {
    return region_string(&reader->region, (const char *)bytes.start, bytes.size);
}

static inline bool is_onnx_domain(Bytes domain) {
    return domain.size == 0 || bytes_equal(domain, "ai.onnx");
}

/* ---- scope.c ---- */

/* Adds a value with a name that must be new in the scope. */
Status scope_define(OnnxScope *scope, const char *name, Value **value);

/* Finds the value that a name stands for, capturing it if it belongs to an enclosing graph. Gives NULL for an
 * optional input that is left out. */
Status scope_resolve(OnnxScope *scope, Bytes name, Value **value);

/* Binds a function's parameter. `value` is NULL where the call leaves it out. */
Status scope_bind(OnnxScope *scope, const char *name, Value *value);

/* Gives a subgraph one input for each value that has been captured so far. */
Status closure_extend(const Closure *closure, Graph *subgraph);

/* ---- read_tensor.c ---- */

/* Refuses an element type that Ingot lacks, by name. */
Status read_element_type(OnnxReader *reader, int64_t code, Type *type);

/* These make `value` a constant; the first leaves its data for the caller to fill. */
Status constant_allocate(Value *value, Tensor tensor);
Status read_tensor(OnnxReader *reader, Bytes proto, Value *value);
Status read_sparse_tensor(OnnxReader *reader, Bytes proto, Value *value);

/* ---- external_data.c ---- */

/* Finds the `size` bytes of a tensor with external data. The reader holds the blob. */
Status side_file_find(OnnxReader *reader, Bytes tensor, size_t size, Blob **blob, const uint8_t **data);
void side_files_free(OnnxReader *reader);

/* ---- read_attribute.c ---- */

/* Follows a reference to an attribute of the function's call. Absent if the call has none. */
Status resolve_attribute(const OnnxScope *scope, Bytes proto, Bytes *resolved);

/* Reads the attributes of a node, and appends what its subgraphs capture to its inputs. */
Status read_attributes(OnnxScope *scope, Bytes proto, Node *node);

/* Makes `value` the constant that a Constant node holds. */
Status read_constant_node(OnnxScope *scope, Bytes proto, Value *value);

/* ---- read_node.c ---- */

/* Reads the nodes in field `number` of a graph or function, in the file's order. */
Status read_nodes(OnnxScope *scope, Bytes proto, uint32_t number);

/* ---- read_function.c ---- */

Status index_functions(OnnxReader *reader, Bytes model);

/* The model's function that a node calls, or NULL. */
Status find_function(OnnxReader *reader, Bytes node, OnnxFunction **function);

/* Replaces `call`, which has its inputs and outputs but no attributes, by the function's nodes. */
Status inline_function(OnnxScope *caller, Bytes proto, Bytes function, Node *call);

/* ---- size_limits.c ---- */

/* Refuses a graph that would pass MAX_NODES or MAX_NESTING, which bounds the reader's work and recursion. */
Status check_inlined_size(OnnxReader *reader, Bytes graph);

/* ---- read_graph.c ---- */

/* The version of ONNX's own domain among the imports in field `number`. */
int64_t read_opset(Bytes proto, uint32_t number, int64_t fallback);

/* Fills the scope's empty graph. */
Status read_graph(OnnxScope *scope, Bytes proto);

/* ---- sort.c ---- */

/* Puts the nodes in an order in which they can run, leaving such an order as it is. Refuses a cycle. */
Status sort_nodes(Graph *graph);

/* ---- upgrade.c ---- */

/* Brings the graph's last node from the scope's opset to ONNX_OPSET. It may add nodes around it. */
Status upgrade_node(OnnxScope *scope, Node *node);
void upgrade_finish(OnnxReader *reader);

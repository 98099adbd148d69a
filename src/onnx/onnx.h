/* ONNX in and out.
 *
 * A graph that has been read is in one form, whatever the file's opset: that of ONNX_OPSET, sorted, with
 * functions inlined, Constant nodes and initializers turned into constants, and every node passed by
 * op_check. Only its inputs, outputs and constants have types and shapes. */
#pragma once

#include "graph/graph.h"
#include "onnx/wire.h"

/* Reads a model file and its side files. Failures name the file; unsupported nodes are listed together. */
Status onnx_read(const char *path, Graph **graph);

/* The same, except that unsupported nodes stay, for the caller to check once it has cut the graph, and that
 * inner values have the types and shapes that the file declares. */
Status onnx_read_for_cutting(const char *path, Graph **graph);

/* Passes every node through op_check, and lists those that are not supported in one message. */
Status onnx_check_operators(const Graph *graph);
bool onnx_supports(const Node *node);

/* Reads a model that lies in `blob`, with its large weights in `weights_size` bytes at `weights`, also in
 * `blob`. Constants refer to the blob instead of copying it. An input's size of 0 is taken as it stands here;
 * in a file it is a free size, which is what exporters mean by it. */
Status onnx_decode(Blob *blob, const void *model, size_t model_size, const void *weights, size_t weights_size,
                   Graph **graph);

/* A large constant, and where an encoded model expects to find it among its weights: at a multiple of 64. */
typedef struct OnnxWeight {
    const void *data;
    size_t size;
    uint64_t offset;
} OnnxWeight;

typedef struct OnnxEncoding {
    ByteList model;
    LIST(OnnxWeight) weights; /* by rising offset; they point into the graph */
    uint64_t weights_size;
} OnnxEncoding;

/* Encodes a graph as standard ONNX. If `weights_location` is not NULL, large constants become external data
 * under that name, for the caller to store. Free the encoding whether or not this succeeds. */
Status onnx_encode(const Graph *graph, const char *weights_location, OnnxEncoding *encoding);
void onnx_encoding_free(OnnxEncoding *encoding);

/* The same under another opset, in which the caller knows the graph's nodes to mean the same. */
Status onnx_encode_at(const Graph *graph, int opset, const char *weights_location, OnnxEncoding *encoding);

#define ONNX_LARGEST_FILE ((uint64_t)INT32_MAX - (1 << 20))

typedef struct OnnxFile {
    int opset;
    const char *side_file; /* or NULL */
    uint64_t bytes;        /* of both */
} OnnxFile;

/* Writes a model file for other tools. If it would be past `largest_file`, the weights go to PATH.data. */
Status onnx_write(const Graph *graph, const char *path, uint64_t largest_file, Region *region,
                  OnnxFile *file);

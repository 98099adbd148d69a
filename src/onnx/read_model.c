/* The reader's entry points: from a file to a graph. */
#include <inttypes.h>

#include "base/os/file.h"
#include "onnx/identify.h"
#include "onnx/onnx.h"
#include "onnx/reader.h"

/* Almost any bytes are a message of some kind, so only a graph makes one a model. */
static Status check_is_model(Bytes model) {
    size_t graphs = wire_count(model, MODEL_GRAPH);
    Status status = schema_check_model(model);
    if (status == INGOT_OK && graphs == 1) return INGOT_OK;
    const char *identity = identify_foreign_file(model);
    if (identity) return FAIL(INGOT_BAD_FILE, "not an ONNX model: it is %s", identity);
    if (!identify_onnx(model))
        return FAIL(INGOT_BAD_FILE, "not an ONNX model, nor any other known kind of file");
    TRY(status);
    if (graphs > 1) return FAIL(INGOT_BAD_FILE, "the file holds %zu models, one after the other", graphs);
    return FAIL(INGOT_BAD_FILE, "the file has no graph: it is cut off, or not an ONNX model");
}

static Status read_metadata(OnnxReader *reader, Bytes model) {
    FOR_EACH_FIELD (entry, model, MODEL_METADATA) {
        const char *key = reader_text(reader, wire_bytes(entry, ENTRY_KEY));
        const char *value = reader_text(reader, wire_bytes(entry, ENTRY_VALUE));
        TRY_ALLOC(key && value);
        TRY(graph_set_metadata(reader->graph, key, value));
    }
    return INGOT_OK;
}

static void reader_free(OnnxReader *reader) {
    graph_destroy(reader->graph);
    LIST_FREE(&reader->casts);
    map_free(&reader->functions);
    side_files_free(reader);
    region_free(&reader->region);
}

static Status read_model(OnnxReader *reader, Bytes model, Graph **graph) {
    TRY(check_is_model(model));
    int64_t ir_version = wire_integer(model, MODEL_IR_VERSION, 0);
    int64_t opset = read_opset(model, MODEL_OPSET, ir_version == 1 || ir_version == 2 ? 1 : 0);
    if (opset < 1 && wire_count(model, MODEL_OPSET) == 0)
        return FAIL(INGOT_BAD_FILE,
                    "the model names no opset, so it may be cut off; copy or export it again");

    TRY_ALLOC(reader->graph = graph_create());
    TRY(index_functions(reader, model));
    TRY(check_inlined_size(reader, wire_bytes(model, MODEL_GRAPH)));
    SCOPED(scope_end) OnnxScope scope = {reader, reader->graph, .prefix = "", .opset = opset};
    TRY(read_graph(&scope, wire_bytes(model, MODEL_GRAPH)));
    if (reader->graph->outputs.count == 0) return FAIL(INGOT_BAD_FILE, "the model has no outputs");
    upgrade_finish(reader);
    if (!reader->for_cutting) TRY(onnx_check_operators(reader->graph));
    TRY(read_metadata(reader, model));
    *graph = TAKE(reader->graph);
    return INGOT_OK;
}

static Status read_file(const char *path, bool for_cutting, Graph **graph) {
    SCOPED_POINTER(blob_release) Blob *file = NULL;
    TRY(file_read(path, &file));
    SCOPED(reader_free) OnnxReader reader = {.blob = file, .path = path, .for_cutting = for_cutting};
    TRY_IN(read_model(&reader, (Bytes){blob_data(file), blob_size(file)}, graph), "%s", path);
    return INGOT_OK;
}

Status onnx_read(const char *path, Graph **graph) {
    return read_file(path, false, graph);
}

Status onnx_read_for_cutting(const char *path, Graph **graph) {
    return read_file(path, true, graph);
}

Status onnx_decode(Blob *blob, const void *model, size_t model_size, const void *weights, size_t weights_size,
                   Graph **graph) {
    SCOPED(reader_free) OnnxReader reader = {.blob = blob, .weights = {weights, weights_size}};
    return read_model(&reader, (Bytes){model, model_size}, graph);
}

/* A model as a file for other tools, which are the more likely to take it the older its opset is. */
#include "base/arith.h"
#include "base/os/authorship.h"
#include "base/os/file.h"
#include "base/os/overwrite.h"
#include "base/path.h"
#include "base/report.h"
#include "onnx/onnx.h"
#include "ops/op.h"

enum {
    OLDEST_OPSET = 21 /* apart from the cases below, its operators are those of ONNX_OPSET */
};

static const struct {
    const char *op, *attribute; /* NULL for any */
    int opset;
} later_features[] = {
    {"Attention", NULL, 23},
    {"RMSNormalization", NULL, 23},
    {"RotaryEmbedding", NULL, 23},
    {"QuantizeLinear", "precision", 23},
    {"DequantizeLinear", "output_dtype", 23},
    {"Swish", NULL, 24},
    {NULL, "round_mode", 24},
};

typedef struct OpsetNeeds {
    int opset;
    bool has_roi_align;
} OpsetNeeds;

static void find_needs(const Graph *graph, OpsetNeeds *needs) {
    FOR_EACH_NODE (node, graph) {
        for (size_t i = 0; i < COUNT_OF(later_features); i++)
            if ((!later_features[i].op || node_is(node, later_features[i].op)) &&
                (!later_features[i].attribute || attribute_find(node, later_features[i].attribute)))
                needs->opset = (int)max64(needs->opset, later_features[i].opset);
        /* Before 22, shape inference counts a last window that starts in the padding. */
        if (attribute_int(node, "ceil_mode", 0)) needs->opset = (int)max64(needs->opset, 22);
        needs->has_roi_align |= node_is(node, "RoiAlign");
        for (const Attribute *attribute = node->attributes; attribute; attribute = attribute->next)
            if (attribute->kind == ATTRIBUTE_GRAPH) find_needs(attribute->graph, needs);
    }
}

static Status write_weights(FILE *stream, void *context) {
    static const char padding[MEMORY_ALIGNMENT];
    const OnnxEncoding *encoding = context;
    uint64_t written = 0;
    for (size_t i = 0; i < encoding->weights.count; i++) {
        const OnnxWeight *weight = &encoding->weights.items[i];
        TRY(check_cancelled());
        fwrite(padding, 1, weight->offset - written, stream);
        fwrite(weight->data, 1, weight->size, stream);
        written = weight->offset + weight->size;
    }
    return INGOT_OK;
}

Status onnx_write(const Graph *graph, const char *path, uint64_t largest_file, Region *region,
                  OnnxFile *file) {
    OpsetNeeds needs = {(int)max64(graph->later_opset, OLDEST_OPSET)};
    find_needs(graph, &needs);
    if (needs.has_roi_align && needs.opset > OLDEST_OPSET)
        report_warning("%s needs opset %d, in which ONNX Runtime 1.32 cannot run its RoiAlign", path,
                       needs.opset);
    *file = (OnnxFile){needs.opset, region_format(region, "%s.data", path)};
    TRY_ALLOC(file->side_file);
    /* Encoding with a side file copies no weights, so it is a cheap way to learn the size. */
    SCOPED(onnx_encoding_free) OnnxEncoding encoding = {0};
    TRY(onnx_encode_at(graph, file->opset, path_name(file->side_file), &encoding));
    const char *unneeded = NULL;
    if (encoding.model.count + encoding.weights_size > largest_file) {
        TRY(overwrite_check(path));
        file_stamp_on_witness(file->side_file, path);
        TRY(overwrite_check(file->side_file));
        TRY(file_write(file->side_file, write_weights, &encoding));
    } else {
        unneeded = TAKE(file->side_file);
        onnx_encoding_free(&encoding);
        TRY(onnx_encode_at(graph, file->opset, NULL, &encoding));
        TRY(check_cancelled());
    }
    file->bytes = encoding.model.count + encoding.weights_size;
    TRY(file_write_bytes(path, encoding.model.items, encoding.model.count));
    bool is_stale = unneeded && file_authorship(unneeded) == AUTHOR_INGOT && !overwrite_is_input(unneeded);
    return is_stale ? overwrite_remove(unneeded) : INGOT_OK;
}

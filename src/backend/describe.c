#include "backend/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ops/integer.h"
#include "ops/window.h"

const char *step_op_name(const Step *step) {
    const char *name = step->node->op;
    if (strncmp(name, "ingot.", strlen("ingot.")) == 0) name += strlen("ingot.");
    return strncmp(name, "Fused", strlen("Fused")) == 0 ? name + strlen("Fused") : name;
}

static bool is_convolution(const Node *node) {
    return node_is(node, FUSED_CONV) || node_is(node, INTEGER_CONV);
}

typedef struct DetailText {
    char text[64];
} DetailText;

/* "/2" for a mark of "/" and 2 on both axes, "/2x1" if they differ, and nothing for 1. */
static DetailText describe_pair(const char *mark, int64_t vertical, int64_t horizontal) {
    DetailText phrase = {""};
    if (vertical != horizontal)
        snprintf(phrase.text, sizeof phrase.text, "%s%" PRId64 "x%" PRId64, mark, vertical, horizontal);
    else if (vertical != 1)
        snprintf(phrase.text, sizeof phrase.text, "%s%" PRId64, mark, vertical);
    return phrase;
}

static DetailText describe_epilogue(const Node *node) {
    Epilogue epilogue = epilogue_from_node(node);
    bool activates = epilogue.activation.kind != ACTIVATION_NONE, adds = node_input(node, RESIDUAL_INPUT);
    DetailText phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s%s%s%s", adds && epilogue.residual_first ? " +residual" : "",
             activates ? " " : "", activates ? activation_name(epilogue.activation.kind) : "",
             adds && !epilogue.residual_first ? " +residual" : "");
    return phrase;
}

static const char *describe_conv(Region *region, const Step *step) {
    Window window;
    if (window_from_node(step->node, &step->inputs[0].shape, &step->inputs[1].shape, &window) != INGOT_OK)
        return "";
    const WindowAxis *y = &window.axes[0], *x = &window.axes[1];
    int64_t groups = attribute_int(step->node, "group", 1);
    return region_format(region, "%" PRId64 "x%" PRId64 "%s%s %" PRId64 ">%" PRId64 "%s%s", y->kernel,
                         x->kernel, describe_pair("/", y->stride, x->stride).text,
                         describe_pair(" d", y->dilation, x->dilation).text, step->inputs[0].shape.dims[1],
                         step->outputs[0].shape.dims[1], describe_pair(" g", groups, groups).text,
                         describe_epilogue(step->node).text);
}

static int64_t last_dim(const View *view) {
    return view->shape.rank > 0 ? view->shape.dims[view->shape.rank - 1] : 1;
}

/* "Sub Mul", for a node that stands for several. */
static const char *describe_body(Region *region, const Graph *body) {
    const char *text = "";
    FOR_EACH_NODE (node, body)
        if (text) text = region_format(region, "%s%s%s", text, *text ? " " : "", step_op_name(&(Step){node}));
    return text;
}

const char *step_detail(Region *region, const Step *step) {
    if (is_convolution(step->node)) return describe_conv(region, step);
    if (node_is(step->node, FUSED_MATMUL))
        return region_format(region, "%" PRId64 ">%" PRId64 "%s", last_dim(&step->inputs[0]),
                             last_dim(&step->outputs[0]), describe_epilogue(step->node).text);
    if (node_is(step->node, INTEGER_ARITHMETIC)) return attribute_string(step->node, "op", "");
    if (attribute_graph(step->node, "body"))
        return describe_body(region, attribute_graph(step->node, "body"));
    if (node_is(step->node, COPY_OP) &&
        view_inner_axis(&step->inputs[0]) != view_inner_axis(&step->outputs[0]))
        return "transposing";
    return "";
}

double step_flops(const Step *step) {
    const Node *node = step->node;
    const View *inputs = step->inputs;
    double results = (double)shape_count(&step->outputs[0].shape);
    if (is_convolution(node) || node_is(node, "Conv") || node_is(node, "ConvInteger"))
        return 2 * results * (double)shape_product(&inputs[1].shape, 1, inputs[1].shape.rank);
    if (node_is(node, FUSED_MATMUL) || node_is(node, "MatMul") || node_is(node, "MatMulInteger"))
        return 2 * results * (double)last_dim(&inputs[0]);
    if (node_is(node, FUSED_ATTENTION))
        return 2 * ((double)shape_count(&inputs[0].shape) + results) * (double)last_dim(&inputs[1]);
    return 0;
}

double step_bytes(const Step *step) {
    double bytes = 0;
    for (int i = 0; i < step->node->input_count; i++)
        bytes += (double)tensor_bytes(&(Tensor){step->inputs[i].type, step->inputs[i].shape});
    for (int i = 0; i < step->node->output_count; i++)
        bytes += (double)tensor_bytes(&(Tensor){step->outputs[i].type, step->outputs[i].shape});
    return bytes;
}

Type step_precision(const Step *step) {
    Type result = step->outputs[0].type;
    return node_is(step->node, INTEGER_CONV) || result == INGOT_UINT8 ? INGOT_INT8 : result;
}

#include "passes/shape_inference.h"

#include "base/arith.h"
#include "graph/copy.h"
#include "passes/specialize.h"

/* What free axes are tried with. Every model accepts only some of these. */
typedef struct TrialSizes {
    int64_t batch, channels, size;
} TrialSizes;

static const TrialSizes trials[] = {{1, 3, 256}, {2, 3, 448}, {1, 3, 64},
                                    {3, 3, 224}, {2, 5, 96},  {1, 1, 128}};

typedef struct ShapeInference {
    Region region;
    Graph *part; /* what computes the values that can be found, which are its outputs */
    ValueInfo **infos;
    Tensor *inputs, *found;
    const Value *batched; /* an input whose first size is free and has a name */
    int successes;
} ShapeInference;

static Status find_unreachable(ShapeInference *s, bool (*supported)(const Node *), bool **unreachable) {
    bool *marks = *unreachable = REGION_NEW(&s->region, bool, s->part->values.count);
    TRY_ALLOC(marks);
    for (size_t i = 0; i < s->part->inputs.count; i++)
        marks[s->part->inputs.items[i]->id] = s->part->inputs.items[i]->tensor.shape.rank == UNKNOWN;
    FOR_EACH_NODE (node, s->part) {
        bool marked = supported && !supported(node);
        for (int i = 0; i < node->input_count; i++)
            marked |= node_input(node, i) && marks[node_input(node, i)->id];
        for (int i = 0; i < node->output_count; i++)
            marks[node->outputs[i]->id] = marked;
    }
    return INGOT_OK;
}

static Status choose_outputs(ShapeInference *s, bool (*supported)(const Node *), ValueInfo *infos,
                             size_t count) {
    Graph *part = s->part;
    bool *unreachable;
    TRY(find_unreachable(s, supported, &unreachable));
    graph_clear_outputs(part);
    for (size_t i = 0; i < count; i++) {
        infos[i] = (ValueInfo){infos[i].value, .shape.rank = UNKNOWN};
        if (unreachable[infos[i].value->id]) continue;
        s->infos[part->outputs.count] = &infos[i];
        TRY(graph_add_output(part, "", part->values.items[infos[i].value->id]));
        part->outputs.items[part->outputs.count - 1].type = INGOT_NO_TYPE;
    }
    graph_remove_dead(part);
    return INGOT_OK;
}

/* ---- One trial ---- */

/* Specializing widens float16. A result had that type if the operand that decides its type had. */
static bool was_widened(const Node *node, const bool *is_fp16) {
    for (int i = node_is(node, "CastLike"); !node_is(node, "Cast") && i < node->input_count; i++) {
        if (node_input(node, i) && is_fp16[node_input(node, i)->id]) return true;
        if (node_is(node, "Pow") || node_is(node, "Resize")) break;
    }
    return false;
}

/* `types` are by id, as specialized. */
static Status restore_fp16(ShapeInference *s, const Type *types) {
    bool *is_fp16 = REGION_NEW(&s->region, bool, s->part->values.count);
    TRY_ALLOC(is_fp16);
    for (size_t id = 0; id < s->part->values.count; id++)
        is_fp16[id] = types[id] == INGOT_FLOAT16;
    FOR_EACH_NODE (node, s->part)
        for (int i = 0, widened = was_widened(node, is_fp16); widened && i < node->output_count; i++) {
            Type type = types[node->outputs[i]->id];
            is_fp16[node->outputs[i]->id] |= type == INGOT_FLOAT32 || type == INGOT_NO_TYPE;
        }
    for (size_t i = 0; i < s->part->outputs.count; i++)
        if (s->found[i].type == INGOT_FLOAT32 && is_fp16[s->part->outputs.items[i].value->id])
            s->found[i].type = INGOT_FLOAT16;
    return INGOT_OK;
}

/* Past the first segment sizes depend on data, so only types and ranks count. */
static void read_segment(ShapeInference *s, const Graph *graph, bool is_first, Type *types) {
    for (size_t id = 0; id < s->part->values.count; id++)
        if (types[id] == INGOT_NO_TYPE) types[id] = graph->values.items[id]->tensor.type;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (s->found[i].type != INGOT_NO_TYPE) continue;
        s->found[i] = graph->outputs.items[i].value->tensor;
        for (int axis = 0; !is_first && axis < s->found[i].shape.rank; axis++)
            s->found[i].shape.dims[axis] = UNKNOWN;
    }
}

/* Ones, which suit a dynamic node that reads sizes, for what a segment hands on. */
static Status make_up_inputs(Region *region, const Graph *segment, Tensor **inputs) {
    TRY_ALLOC(*inputs = REGION_NEW(region, Tensor, segment->outputs.count));
    for (size_t i = 0; i < segment->outputs.count; i++) {
        Tensor *input = &(*inputs)[i], *declared = &segment->outputs.items[i].value->tensor;
        TRY(tensor_create(region, declared->type, &declared->shape, input));
        for (int64_t k = 0, count = shape_count(&input->shape); k < count; k++)
            tensor_set_integer(input, k, 1);
    }
    return INGOT_OK;
}

/* Fails unless the first segment suits the inputs. */
static Status follow_segments(ShapeInference *s, Type *types) {
    SCOPED(region_free) Region region = {0};
    SCOPED_POINTER(graph_destroy) Graph *rest = NULL;
    Tensor *inputs = s->inputs;
    for (bool is_first = true; is_first || rest; is_first = false) {
        SCOPED_POINTER(graph_destroy) Graph *graph = TAKE(rest), *segment = NULL;
        Status status = specialize(is_first ? s->part : graph, inputs, &segment, &rest);
        if (status != INGOT_OK) return is_first || status_is_fatal(status) ? status : INGOT_OK;
        read_segment(s, rest ? rest : segment, is_first, types);
        if (rest) TRY(make_up_inputs(&region, segment, &inputs));
    }
    return INGOT_OK;
}

static void merge(ShapeInference *s, const Tensor *found, int64_t batch, ValueInfo *info) {
    if (s->successes == 0) {
        info->type = found->type;
        info->shape = found->shape;
        info->batch_name = s->batched ? s->batched->dim_names[0] : NULL;
    }
    if (info->shape.rank != found->shape.rank) info->shape.rank = UNKNOWN;
    if (found->shape.rank < 1 || found->shape.dims[0] != batch) info->batch_name = NULL;
    for (int axis = 0; axis < info->shape.rank; axis++)
        if (info->shape.dims[axis] != found->shape.dims[axis]) info->shape.dims[axis] = UNKNOWN;
}

static Status run_trial(ShapeInference *s) {
    Type *types = REGION_NEW(&s->region, Type, s->part->values.count);
    TRY_ALLOC(types && (s->found = REGION_NEW(&s->region, Tensor, s->part->outputs.count)));
    int64_t batch = 0;
    for (size_t i = 0; i < s->part->inputs.count; i++) {
        if (shape_check(&s->inputs[i].shape) != INGOT_OK) return INGOT_OK;
        if (s->part->inputs.items[i] == s->batched) batch = s->inputs[i].shape.dims[0];
    }
    Status status = follow_segments(s, types);
    if (status != INGOT_OK) return status_is_fatal(status) ? status : INGOT_OK;
    TRY(restore_fp16(s, types));
    for (size_t i = 0; i < s->part->outputs.count; i++)
        merge(s, &s->found[i], batch, s->infos[i]);
    s->successes++;
    return INGOT_OK;
}

/* ---- All trials ---- */

static Shape trial_shape(const TrialSizes *trial, Shape shape) {
    bool channels_last =
        shape.rank > 2 && (shape.dims[shape.rank - 1] == 1 || shape.dims[shape.rank - 1] == 3);
    if (shape.rank == UNKNOWN) return (Shape){0}; /* nothing reads it */
    for (int axis = 0; axis < shape.rank; axis++) {
        bool is_spatial = axis >= shape.rank - 2 - channels_last;
        if (shape.dims[axis] == UNKNOWN)
            shape.dims[axis] = axis == 0 ? trial->batch : is_spatial ? trial->size : trial->channels;
    }
    return shape;
}

/* To the usual shapes if there is no trial. True if they differ from those. */
static bool set_inputs(ShapeInference *s, const TrialSizes *trial, const Shape *usual) {
    bool differs = !usual;
    for (size_t i = 0; i < s->part->inputs.count; i++) {
        const Value *input = s->part->inputs.items[i];
        s->inputs[i] =
            (Tensor){input->tensor.type, trial ? trial_shape(trial, input->tensor.shape) : usual[i]};
        differs |= usual && value_is_used(input) && !shape_equal(&s->inputs[i].shape, &usual[i]);
    }
    return differs;
}

/* A dynamic node reads its input's data, and there is none. Behind an Identity it is in a later segment. */
static Status hide_inputs(Graph *part) {
    for (size_t i = 0; i < part->inputs.count; i++) {
        Value *input = part->inputs.items[i];
        if (!value_is_used(input)) continue;
        Node *identity = graph_add_node(part, part->first, "Identity", "", (Value *[]){NULL}, 1, 1);
        TRY_ALLOC(identity);
        graph_replace_uses(part, input, identity->outputs[0]);
        use_set(&identity->inputs[0], input);
    }
    return INGOT_OK;
}

static void inference_free(ShapeInference *s) {
    graph_destroy(s->part);
    region_free(&s->region);
}

Status infer_value_info(const Graph *model, bool (*supported)(const Node *node), const Shape *usual,
                        ValueInfo *infos, size_t count) {
    SCOPED(inference_free) ShapeInference s = {0};
    TRY(graph_copy(model, &s.part));
    TRY_ALLOC(s.infos = REGION_NEW(&s.region, ValueInfo *, count));
    TRY_ALLOC(s.inputs = REGION_NEW(&s.region, Tensor, s.part->inputs.count));
    TRY(choose_outputs(&s, supported, infos, count));
    TRY(hide_inputs(s.part));
    bool any_free = false;
    for (size_t i = 0; i < s.part->inputs.count; i++) {
        const Value *input = s.part->inputs.items[i];
        if (!value_is_used(input)) continue;
        any_free |= !shape_is_known(&input->tensor.shape);
        if (!s.batched && input->dim_names[0]) s.batched = input;
    }
    if (usual) set_inputs(&s, NULL, usual);
    if (usual) TRY(run_trial(&s));
    for (size_t i = 0; i < (any_free ? COUNT_OF(trials) : 1); i++)
        if (set_inputs(&s, &trials[i], usual)) TRY(run_trial(&s));

    for (size_t i = 0; i < count; i++) {
        /* One trial cannot tell which sizes follow the free ones. */
        for (int axis = 0; any_free && s.successes < 2 && axis < infos[i].shape.rank; axis++)
            infos[i].shape.dims[axis] = UNKNOWN;
        /* The name must outlive the copy. */
        bool is_free = infos[i].batch_name && infos[i].shape.dims[0] == UNKNOWN && s.successes > 1;
        infos[i].batch_name = is_free ? model->values.items[s.batched->id]->dim_names[0] : NULL;
    }
    return INGOT_OK;
}

#include "passes/shape_inference.h"

#include "base/arith.h"
#include "graph/copy.h"
#include "passes/specialize.h"

/* What free axes are tried with. Every model accepts only some of these. */
typedef struct Trial {
    int64_t batch, channels, size;
} Trial;

static const Trial trials[] = {{1, 3, 256}, {2, 3, 448}, {1, 3, 64}, {3, 3, 224}, {2, 5, 96}, {1, 1, 128}};

typedef struct Prober {
    Region region;
    Graph *part; /* what computes the values that can be found, which are its outputs */
    ValueInfo **probed;
    Tensor *inputs, *found;
    const Value *batched; /* an input whose first size is free and has a name */
    int successes;
} Prober;

static Status find_unreachable(Prober *p, bool (*supported)(const Node *), bool **unreachable) {
    bool *marks = *unreachable = REGION_NEW(&p->region, bool, p->part->values.count);
    TRY_ALLOC(marks);
    for (size_t i = 0; i < p->part->inputs.count; i++)
        marks[p->part->inputs.items[i]->id] = p->part->inputs.items[i]->tensor.shape.rank == UNKNOWN;
    FOR_EACH_NODE (node, p->part) {
        bool marked = supported && !supported(node);
        for (int i = 0; i < node->input_count; i++)
            marked |= node_input(node, i) && marks[node_input(node, i)->id];
        for (int i = 0; i < node->output_count; i++)
            marks[node->outputs[i]->id] = marked;
    }
    return INGOT_OK;
}

static Status choose_outputs(Prober *p, bool (*supported)(const Node *), ValueInfo *probed, size_t count) {
    Graph *part = p->part;
    bool *unreachable;
    TRY(find_unreachable(p, supported, &unreachable));
    graph_clear_outputs(part);
    for (size_t i = 0; i < count; i++) {
        probed[i] = (ValueInfo){probed[i].value, .shape.rank = UNKNOWN};
        if (unreachable[probed[i].value->id]) continue;
        p->probed[part->outputs.count] = &probed[i];
        TRY(graph_add_output(part, "", part->values.items[probed[i].value->id]));
        part->outputs.items[part->outputs.count - 1].type = INGOT_NO_TYPE;
    }
    graph_remove_dead(part);
    return INGOT_OK;
}

/* ---- One trial ---- */

/* Specializing widens float16. A result had that type if the operand that decides its type had. */
static bool was_widened(const Node *node, const bool *is_half) {
    for (int i = node_is(node, "CastLike"); !node_is(node, "Cast") && i < node->input_count; i++) {
        if (node_input(node, i) && is_half[node_input(node, i)->id]) return true;
        if (node_is(node, "Pow") || node_is(node, "Resize")) break;
    }
    return false;
}

/* `types` are by id, as specialized. */
static Status restore_halves(Prober *p, const Type *types) {
    bool *is_half = REGION_NEW(&p->region, bool, p->part->values.count);
    TRY_ALLOC(is_half);
    for (size_t id = 0; id < p->part->values.count; id++)
        is_half[id] = types[id] == INGOT_FLOAT16;
    FOR_EACH_NODE (node, p->part)
        for (int i = 0, widened = was_widened(node, is_half); widened && i < node->output_count; i++) {
            Type type = types[node->outputs[i]->id];
            is_half[node->outputs[i]->id] |= type == INGOT_FLOAT32 || type == INGOT_NO_TYPE;
        }
    for (size_t i = 0; i < p->part->outputs.count; i++)
        if (p->found[i].type == INGOT_FLOAT32 && is_half[p->part->outputs.items[i].value->id])
            p->found[i].type = INGOT_FLOAT16;
    return INGOT_OK;
}

/* Past the first segment sizes depend on data, so only types and ranks count. */
static void read_segment(Prober *p, const Graph *graph, bool is_first, Type *types) {
    for (size_t id = 0; id < p->part->values.count; id++)
        if (types[id] == INGOT_NO_TYPE) types[id] = graph->values.items[id]->tensor.type;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (p->found[i].type != INGOT_NO_TYPE) continue;
        p->found[i] = graph->outputs.items[i].value->tensor;
        for (int axis = 0; !is_first && axis < p->found[i].shape.rank; axis++)
            p->found[i].shape.dims[axis] = UNKNOWN;
    }
}

/* Ones, which suit a gate that reads sizes, for what a segment hands on. */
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

static bool is_fatal(Status status) {
    return status == INGOT_OUT_OF_MEMORY || status == INGOT_CANCELLED;
}

/* Fails unless the first segment suits the inputs. */
static Status follow_segments(Prober *p, Type *types) {
    Region region = {0};
    Graph *segment = NULL, *rest = NULL;
    Tensor *inputs = p->inputs;
    Status status = specialize(p->part, inputs, &segment, &rest), later = INGOT_OK;
    for (bool is_first = true; status == INGOT_OK && later == INGOT_OK; is_first = false) {
        read_segment(p, rest ? rest : segment, is_first, types);
        if (!rest) break;
        Graph *next = rest;
        later = make_up_inputs(&region, segment, &inputs);
        graph_destroy(segment);
        segment = rest = NULL;
        if (later == INGOT_OK) later = specialize(next, inputs, &segment, &rest);
        graph_destroy(next);
    }
    graph_destroy(segment);
    graph_destroy(rest);
    region_free(&region);
    return is_fatal(later) ? later : status;
}

static void merge(Prober *p, const Tensor *found, int64_t batch, ValueInfo *probed) {
    if (p->successes == 0) {
        probed->type = found->type;
        probed->shape = found->shape;
        probed->batch_name = p->batched ? p->batched->dim_names[0] : NULL;
    }
    if (probed->shape.rank != found->shape.rank) probed->shape.rank = UNKNOWN;
    if (found->shape.rank < 1 || found->shape.dims[0] != batch) probed->batch_name = NULL;
    for (int axis = 0; axis < probed->shape.rank; axis++)
        if (probed->shape.dims[axis] != found->shape.dims[axis]) probed->shape.dims[axis] = UNKNOWN;
}

static Status run_trial(Prober *p) {
    Type *types = REGION_NEW(&p->region, Type, p->part->values.count);
    TRY_ALLOC(types && (p->found = REGION_NEW(&p->region, Tensor, p->part->outputs.count)));
    int64_t batch = 0;
    for (size_t i = 0; i < p->part->inputs.count; i++) {
        if (shape_check(&p->inputs[i].shape) != INGOT_OK) return INGOT_OK;
        if (p->part->inputs.items[i] == p->batched) batch = p->inputs[i].shape.dims[0];
    }
    Status status = follow_segments(p, types);
    if (status != INGOT_OK) return is_fatal(status) ? status : INGOT_OK;
    TRY(restore_halves(p, types));
    for (size_t i = 0; i < p->part->outputs.count; i++)
        merge(p, &p->found[i], batch, p->probed[i]);
    p->successes++;
    return INGOT_OK;
}

/* ---- All trials ---- */

static Shape trial_shape(const Trial *trial, Shape shape) {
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
static bool set_inputs(Prober *p, const Trial *trial, const Shape *usual) {
    bool differs = !usual;
    for (size_t i = 0; i < p->part->inputs.count; i++) {
        const Value *input = p->part->inputs.items[i];
        p->inputs[i] =
            (Tensor){input->tensor.type, trial ? trial_shape(trial, input->tensor.shape) : usual[i]};
        differs |= usual && value_is_used(input) && !shape_equal(&p->inputs[i].shape, &usual[i]);
    }
    return differs;
}

/* A gate reads its input's data, of which there is none. Behind an Identity it belongs to a later segment. */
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

static Status probe(Prober *p, bool (*supported)(const Node *), const Shape *usual, ValueInfo *probed,
                    size_t count) {
    TRY_ALLOC(p->probed = REGION_NEW(&p->region, ValueInfo *, count));
    TRY_ALLOC(p->inputs = REGION_NEW(&p->region, Tensor, p->part->inputs.count));
    TRY(choose_outputs(p, supported, probed, count));
    TRY(hide_inputs(p->part));
    bool any_free = false;
    for (size_t i = 0; i < p->part->inputs.count; i++) {
        const Value *input = p->part->inputs.items[i];
        if (!value_is_used(input)) continue;
        any_free |= !shape_is_known(&input->tensor.shape);
        if (!p->batched && input->dim_names[0]) p->batched = input;
    }
    if (usual) set_inputs(p, NULL, usual);
    if (usual) TRY(run_trial(p));
    for (size_t i = 0; i < (any_free ? COUNT_OF(trials) : 1); i++)
        if (set_inputs(p, &trials[i], usual)) TRY(run_trial(p));

    /* One trial cannot tell which sizes follow the free ones. */
    for (size_t i = 0; any_free && p->successes < 2 && i < count; i++)
        for (int axis = 0; axis < probed[i].shape.rank; axis++)
            probed[i].shape.dims[axis] = UNKNOWN;
    return INGOT_OK;
}

Status infer_value_info(const Graph *model, bool (*supported)(const Node *node), const Shape *usual,
                        ValueInfo *probed, size_t count) {
    Prober prober = {0};
    TRY(graph_copy(model, &prober.part));
    Status status = probe(&prober, supported, usual, probed, count);
    /* The name must outlive the copy. */
    for (size_t i = 0; status == INGOT_OK && i < count; i++) {
        bool is_free = probed[i].batch_name && probed[i].shape.dims[0] == UNKNOWN && prober.successes > 1;
        probed[i].batch_name = is_free ? model->values.items[prober.batched->id]->dim_names[0] : NULL;
    }
    graph_destroy(prober.part);
    region_free(&prober.region);
    return status;
}

#include "edit/edits.h"

#include <stdlib.h>
#include <string.h>

#include "edit/cut_points.h"
#include "edit/graph_edits.h"
#include "onnx/onnx.h"

/* ---- Editing ---- */

static Status set_config(InputConfigs *configs, InputConfig config) {
    for (size_t i = 0; i < configs->named.count; i++)
        if (!strcmp(configs->named.items[i].input, config.input)) {
            configs->named.items[i] = config;
            return INGOT_OK;
        }
    return LIST_PUSH(&configs->named, config);
}

/* What was said of the whole holds for each part that has no value of its own. */
static Status hand_down_config(InputConfigs *configs, const char *whole, Value *const *parts, size_t count) {
    InputConfig inherited = input_config(configs, whole, false);
    size_t kept = 0;
    for (size_t i = 0; i < configs->named.count; i++)
        if (strcmp(configs->named.items[i].input, whole) != 0)
            configs->named.items[kept++] = configs->named.items[i];
    configs->named.count = kept;
    for (size_t i = 0; i < count; i++)
        TRY(set_config(configs,
                       input_config_merge(input_config(configs, parts[i]->name, false), &inherited)));
    return INGOT_OK;
}

static Status split_input(const Split *split, Graph *model, Edits *edits) {
    size_t index, count;
    TRY(input_find(model, split->input, &index));
    Shape whole = model->inputs.items[index]->tensor.shape;
    TRY(edit_split(model, index, split->axis, &count));
    TRY(LIST_PUSH(&edits->list,
                  ((InputEdit){EDIT_SPLIT, index, whole, (split->axis + whole.rank) % whole.rank})));
    return hand_down_config(&edits->configs, split->input, model->inputs.items + index, count);
}

static Status change_layout(InputConfig config, Layout own, Graph *model, size_t index, Edits *edits) {
    int rank = model->inputs.items[index]->tensor.shape.rank;
    if (*config.layout != own || rank < 3 || rank > 4) {
        TRY(edit_layout(model, index, *config.layout));
        TRY(LIST_PUSH(&edits->list, ((InputEdit){EDIT_LAYOUT, index, .layout = own})));
    }
    return set_config(&edits->configs, config);
}

static Status change_layouts(Graph *model, Edits *edits) {
    InputConfigs *configs = &edits->configs;
    const Layout *for_images = configs->shared.layout;
    configs->shared.layout = NULL;
    bool any_image = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        InputConfig config = input_config(configs, input->name, false), unchanged = config;
        /* Hidden for now, so that input_is_image gives the model's own layout. */
        unchanged.layout = NULL;
        if (config.layout) TRY(set_config(configs, unchanged));
        Layout own;
        bool is_image = input_is_image(configs, model, input->name, &input->tensor.shape, &own);
        any_image |= is_image;
        if (!config.layout && is_image) config.layout = for_images;
        if (!config.layout) continue;
        Status status = INGOT_OK;
        if (!input_config(configs, config.input, is_image).pixel_format)
            status = change_layout(config, own, model, i, edits);
        else if (*config.layout != LAYOUT_NHWC)
            status =
                FAIL(INGOT_BAD_OPTION,
                     "frames have their channels last, as --pixel-format says; leave out one of the two");
        TRY_IN(status, "--layout %s: input '%s'", name_of(&layout_names, *config.layout), config.input);
    }
    if (!for_images || any_image) return INGOT_OK;
    return FAIL(
        INGOT_BAD_OPTION,
        "--layout is for image inputs, with 1 or 3 channels, and none of %s is one; for another, write "
        "--layout INPUT=%s",
        input_names(model).text, name_of(&layout_names, *for_images));
}

static bool cuts(const EditConfig *config) {
    return config->start.count || config->end.count;
}

static Status edit(const EditConfig *config, const InputConfigs *inputs, Graph *model, Edits *edits) {
    edits->configs.shared = inputs->shared;
    for (size_t i = 0; i < inputs->named.count; i++)
        TRY(LIST_PUSH(&edits->configs.named, inputs->named.items[i]));
    if (cuts(config)) TRY(cut_at_points(config, model));
    for (const Split *split = config->splits.items; split < config->splits.items + config->splits.count;
         split++)
        TRY_IN(split_input(split, model, edits), "--split %s:%d", split->input, split->axis);

    return change_layouts(model, edits);
}

Status edits_read_model(const char *path, const EditConfig *config, const InputConfigs *inputs, Graph **model,
                        Edits *edits) {
    *edits = (Edits){0};
    TRY(cuts(config) ? onnx_read_for_cutting(path, model) : onnx_read(path, model));
    TRY_IN(edit(config, inputs, *model, edits), "%s", path);
    return INGOT_OK;
}

void edits_free(Edits *edits) {
    LIST_FREE(&edits->list);
    LIST_FREE(&edits->configs.named);
}

/* ---- Mapping tensors ---- */

const Split *edits_find_split(const Splits *splits, const char *input, int64_t *part) {
    const char *last = strrchr(input, '_');
    if (!last || !last[1] || last[1 + strspn(last + 1, "0123456789")]) return NULL;
    *part = strtoll(last + 1, NULL, 10);
    size_t length = (size_t)(last - input);
    for (size_t i = 0; i < splits->count; i++)
        if (!strncmp(splits->items[i].input, input, length) && !splits->items[i].input[length])
            return &splits->items[i];
    return NULL;
}

Status tensor_change_layout(Region *region, Layout layout, Tensor *tensor) {
    Tensor given = *tensor;
    int first = given.shape.rank - 3,
        moved = layout == LAYOUT_NHWC ? 1 : 2; /* axes that go behind the others */
    if (first < 0) return FAIL(INGOT_BAD_INPUT, "%s has no channels to move", SHAPE_TEXT(&given.shape));
    for (int i = 0; i < 3; i++)
        tensor->shape.dims[first + i] = given.shape.dims[first + (i + moved) % 3];
    TRY(tensor_create(region, given.type, &tensor->shape, tensor));
    int64_t rows = shape_product(&given.shape, first, first + moved),
            columns = shape_product(&given.shape, first + moved, first + 3), i = 0;
    size_t size = ingot_type_size(given.type);
    for (int64_t start = 0, count = shape_count(&given.shape); start < count; start += rows * columns)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                memcpy((char *)tensor->data + (size_t)(start + column * rows + row) * size,
                       (char *)given.data + (size_t)i++ * size, size);
    return INGOT_OK;
}

/* Leaves the whole in the place of the first part. */
static Status join_parts(const InputEdit *split, Tensor *parts, Region *region) {
    Shape shape = split->whole;
    int lost = shape.rank - parts->shape.rank;
    for (int axis = 0; axis < shape.rank; axis++) /* its free sizes */
        if (axis != split->axis)
            shape.dims[axis] = parts->shape.dims[axis < split->axis ? axis : axis - lost];
    Tensor whole;
    TRY(tensor_create(region, parts->type, &shape, &whole));
    size_t runs = (size_t)shape_product(&shape, 0, split->axis),
           run_bytes = runs ? tensor_bytes(parts) / runs : 0;
    char *next = whole.data;
    for (size_t run = 0; run < runs; run++)
        for (int64_t part = 0; part < shape.dims[split->axis]; part++)
            next = mempcpy(next, (const char *)parts[part].data + run * run_bytes, run_bytes);
    *parts = whole;
    return INGOT_OK;
}

Status edits_undo(const Edits *edits, Tensor *tensors, size_t count, Region *region) {
    for (size_t i = edits->list.count; i-- > 0;) {
        const InputEdit *edit = &edits->list.items[i];
        Tensor *edited = &tensors[edit->input];
        if (edit->kind == EDIT_LAYOUT) {
            TRY(tensor_change_layout(region, edit->layout, edited));
            continue;
        }
        size_t part_count = (size_t)edit->whole.dims[edit->axis];
        TRY(join_parts(edit, edited, region));
        memmove(edited + 1, edited + part_count, (count - edit->input - part_count) * sizeof(Tensor));
        count -= part_count - 1;
    }
    return INGOT_OK;
}

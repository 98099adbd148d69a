/* `ingot export`: an engine's or a model's graph, as edited, in standard ONNX. */
#include "base/report.h"
#include "base/text.h"
#include "build/destinations.h"
#include "build/front.h"
#include "build/pipeline.h"
#include "build/shapes.h"
#include "edit/raw_ports.h"
#include "edit/recipe_nodes.h"
#include "onnx/onnx.h"
#include "runtime/io/feed.h"
#include "runtime/io/ports.h"
#include "tools/commands.h"
#include "vision/ultralytics.h"

/* Fixes the sizes of the image that the recipe makes. */
static Status place_source(const Options *options, Value *input, InputSpec *spec, Placement *placement) {
    TRY(recipes_pick_source_size(&options->build.inputs, input->name, spec));
    if (!spec->has_recipe) return INGOT_OK;
    FrameSize size = ports_usual_frame_size(spec);
    Shape shape;
    TRY(feed_place(spec, size.height, size.width, placement, &shape));
    for (int axis = shape.rank - 3; axis < shape.rank; axis++)
        input->tensor.shape.dims[axis] = spec->opt.dims[axis] = shape.dims[axis];
    return INGOT_OK;
}

static Status prepend_recipes(const Options *options, EngineDef *def) {
    Graph *model = def->model;
    Placement *placements = REGION_NEW(&def->region, Placement, model->inputs.count);
    TRY_ALLOC(placements);
    bool any = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        Value *input = model->inputs.items[i];
        TRY_IN(place_source(options, input, &def->inputs[i], &placements[i]), "input '%s'", input->name);
        any |= def->inputs[i].has_recipe;
    }
    if (!any)
        return FAIL(INGOT_BAD_OPTION, "--with-recipe: no input has a recipe; give one with --pixel-format, "
                                      "--resize, --mean and --std");
    TRY(shapes_declare_outputs(def, true));
    for (size_t i = 0; i < model->inputs.count; i++) {
        const InputSpec *spec = &def->inputs[i];
        if (spec->has_recipe)
            TRY_IN(recipe_prepend(model, i, &spec->recipe, spec->pixel_format, &placements[i]), "input '%s'",
                   model->inputs.items[i]->name);
    }
    return ultralytics_disown_inputs(model);
}

/* A recipe that is left out, or spelled out, no longer quantizes. */
static Status restore_float_inputs(const Options *options, EngineDef *def) {
    for (size_t i = 0; i < def->model->inputs.count; i++) {
        InputSpec *spec = &def->inputs[i];
        bool uses_recipe = spec->takes_frames || (spec->has_recipe && options->with_recipe);
        if (uses_recipe && spec->recipe.quantization.scale > 0) TRY(raw_undo_input(def->model, i));
    }
    return INGOT_OK;
}

static Status finish_model(const Options *options, EngineDef *def) {
    const Graph *model = def->model;
    TRY(restore_float_inputs(options, def));
    if (options->with_recipe) return prepend_recipes(options, def);
    for (size_t i = 0; i < model->inputs.count; i++)
        if (def->inputs[i].takes_frames) {
            report_warning(
                "the exported model takes prepared tensors, not frames; add --with-recipe for those");
            break;
        }
    return shapes_declare_outputs(def, true);
}

static json_t *describe_export(const char *source, const char *output, const Graph *model,
                               const OnnxFile *file) {
    json_t *inputs = json_array(), *outputs = json_array();
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Value *input = model->inputs.items[i];
        inputs = json_appended(inputs, json_port(input->name, input->tensor.type, &input->tensor.shape));
    }
    for (size_t i = 0; i < model->outputs.count; i++) {
        const GraphOutput *declared = &model->outputs.items[i];
        outputs = json_appended(outputs, json_port(declared->name, declared->type, &declared->shape));
    }
    return json_pack("{so so so so si so so}", "model", text_to_json(output), "engine", text_to_json(source),
                     "side_file", file->side_file ? text_to_json(file->side_file) : json_null(), "size_mb",
                     json_mib((double)file->bytes), "opset", file->opset, "inputs", inputs, "outputs",
                     outputs);
}

Status export_tool(ToolCall *call) {
    const Options *options = call->options;
    const char *source = options->engine, *output = options->output;
    if (!source) return FAIL(INGOT_BAD_OPTION, "name the engine or model to export");
    if (!output) return FAIL(INGOT_BAD_OPTION, "name the ONNX file to write, with -o");
    TRY(destination_check(&options->used_files, "--output", output, &onnx_format));
    SCOPED_POINTER(engine_def_destroy) EngineDef *def = NULL;
    if (is_engine_file(source)) {
        TRY(tool_check_suits_engine(options, source, options->with_recipe ? SIZES_FRAMES : 0));
        TRY(engine_def_read(source, &def));
        TRY(input_configs_check(&options->build.inputs, def->model));
    } else {
        TRY(compile(source, &options->build, false, &def, &(TuneSummary){0}));
    }
    TRY_IN(finish_model(options, def), "%s", source);
    OnnxFile file;
    TRY(onnx_write(def->model, output, ONNX_LARGEST_FILE, &call->region, &file));
    return tool_emit(call, describe_export(source, output, def->model, &file));
}

#include "runtime/io/ports.h"

#include <inttypes.h>

#include "base/arith.h"
#include "base/text.h"
#include "edit/raw_ports.h"
#include "vision/frame.h"

static ingot_port model_port(const Value *input, const InputSpec *spec) {
    ingot_port port = {input->name, input->tensor.type, spec->opt, spec->min, spec->opt, spec->max};
    for (int axis = 0; axis < spec->opt.rank; axis++)
        if (spec->min.dims[axis] != spec->max.dims[axis]) port.shape.dims[axis] = UNKNOWN;
    return port;
}

/* The pixels that share one chroma sample. */
static FrameSize smallest_frame(ingot_pixel_format format) {
    return (FrameSize){1 << pixel_formats[format].y_shift, 1 << pixel_formats[format].x_shift};
}

FrameSize ports_usual_frame_size(const InputSpec *spec) {
    if (spec->source.height) return spec->source;
    ImageAxes axes = recipe_axes(&spec->recipe, spec->opt.rank);
    FrameSize step = smallest_frame(spec->pixel_format);
    return (FrameSize){
        (int32_t)round_up(clamp64(spec->opt.dims[axes.height], 1, NO_MAXIMUM - 1), step.height),
        (int32_t)round_up(clamp64(spec->opt.dims[axes.width], 1, NO_MAXIMUM - 1), step.width)};
}

ingot_port ports_given(const Value *input, const InputSpec *spec) {
    ingot_port port = model_port(input, spec);
    if (!spec->takes_frames) return port;
    ingot_pixel_format format = spec->pixel_format;
    bool batched = spec->opt.rank == 4 && spec->max.dims[0] != 1, fixed = spec->source.height;
    FrameSize usual = ports_usual_frame_size(spec), least = fixed ? usual : smallest_frame(format);
    port.type = INGOT_UINT8;
    port.pixel_format = format;
    port.shape = frame_shape(format, batched, port.shape.dims[0], fixed ? usual.height : UNKNOWN,
                             fixed ? usual.width : UNKNOWN);
    port.min_shape = frame_shape(format, batched, max64(spec->min.dims[0], 1), least.height, least.width);
    port.opt_shape = frame_shape(format, batched, spec->opt.dims[0], usual.height, usual.width);
    port.max_shape = port.shape;
    for (int axis = 0; axis < port.shape.rank; axis++)
        if (port.shape.dims[axis] == UNKNOWN)
            port.max_shape.dims[axis] = batched && axis == 0 ? spec->max.dims[0] : NO_MAXIMUM;
    return port;
}

Status ports_create(Region *region, const EngineDef *def, Ports *ports) {
    const Graph *model = def->model;
    *ports = (Ports){REGION_NEW(region, ingot_port, model->inputs.count),
                     REGION_NEW(region, ingot_port, model->outputs.count),
                     REGION_NEW(region, ingot_port, model->inputs.count), .input_count = model->inputs.count,
                     .output_count = model->outputs.count};
    ports->output_quantization = REGION_NEW(region, ingot_quantization, ports->output_count);
    TRY_ALLOC(ports->inputs && ports->outputs && ports->given && ports->output_quantization);
    for (size_t i = 0; i < ports->input_count; i++) {
        ports->inputs[i] = model_port(model->inputs.items[i], &def->inputs[i]);
        ports->given[i] = ports_given(model->inputs.items[i], &def->inputs[i]);
        if (!def->inputs[i].takes_frames)
            ports->given[i].quantization =
                raw_port_quantization(model, ports->given[i].name, ports->given[i].type);
        ports->any_frames |= def->inputs[i].takes_frames;
    }
    for (size_t i = 0; i < ports->output_count; i++) {
        const GraphOutput *output = &model->outputs.items[i];
        ports->outputs[i] = (ingot_port){output->name, output->type, output->shape};
        ports->outputs[i].quantization = ports->output_quantization[i] =
            raw_port_quantization(model, output->name, output->type);
    }
    return INGOT_OK;
}

bool ports_are_fixed(const Ports *ports) {
    for (size_t i = 0; i < ports->input_count; i++)
        if (!shape_is_known(&ports->inputs[i].shape)) return false;
    return true;
}

void ports_refine_output(Ports *ports, size_t index, Tensor found) {
    ingot_port *port = &ports->outputs[index];
    bool fixed = ports_are_fixed(ports);
    for (int axis = 0; !fixed && axis < found.shape.rank; axis++)
        if (port->shape.rank != found.shape.rank || port->shape.dims[axis] != found.shape.dims[axis])
            found.shape.dims[axis] = UNKNOWN;
    port->type = found.type;
    port->shape = found.shape;
}

static bool has_fixed_sizes_of(const ingot_port *port, const Shape *shape) {
    if (shape->rank != port->shape.rank) return false;
    for (int axis = 0; axis < shape->rank; axis++)
        if (port->shape.dims[axis] != UNKNOWN && port->shape.dims[axis] != shape->dims[axis]) return false;
    return true;
}

static bool is_in_range_of(const ingot_port *port, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < port->min_shape.dims[axis] || shape->dims[axis] > port->max_shape.dims[axis])
            return false;
    return true;
}

static Status check_shape(const ingot_port *port, const Shape *shape) {
    TRY_IN(shape_check(shape), "input '%s'", port->name);
    if (!has_fixed_sizes_of(port, shape))
        return FAIL(INGOT_BAD_INPUT, "input '%s' must have the shape %s, not %s", port->name,
                    SHAPE_TEXT(&port->shape), SHAPE_TEXT(shape));
    if (is_in_range_of(port, shape)) return INGOT_OK;
    Shape largest = port->max_shape;
    for (int axis = 0; axis < largest.rank; axis++)
        if (largest.dims[axis] == NO_MAXIMUM) largest.dims[axis] = UNKNOWN;
    return FAIL(INGOT_BAD_INPUT,
                "input '%s' has the shape %s, but this engine takes %s to %s; build it with a wider "
                "range (--batch, --min-shape, --max-shape)",
                port->name, SHAPE_TEXT(shape), SHAPE_TEXT(&port->min_shape), SHAPE_TEXT(&largest));
}

static Status check_frames(const ingot_port *port, const InputSpec *spec, const Shape *shape) {
    ingot_frame frame;
    int64_t count;
    TRY_IN(shape_check(shape), "input '%s'", port->name);
    TRY_IN(frames_of_shape(spec->pixel_format, shape, &frame, &count), "input '%s'", port->name);
    if (spec->source.height && (frame.height != spec->source.height || frame.width != spec->source.width))
        return FAIL(INGOT_BAD_INPUT,
                    "input '%s' takes frames of %dx%d, not %dx%d; build without --source-size for any size",
                    port->name, spec->source.height, spec->source.width, frame.height, frame.width);
    bool has_batch = spec->opt.rank == 4;
    if (has_batch ? count >= spec->min.dims[0] && count <= spec->max.dims[0] : count == 1) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT,
                "input '%s' has the shape %s, and cannot take %" PRId64 " frame%s; see --batch", port->name,
                SHAPE_TEXT(&port->shape), count, count == 1 ? "" : "s");
}

Status port_check_given_shape(const ingot_port *port, const InputSpec *spec, const Shape *shape) {
    return spec->takes_frames ? check_frames(port, spec, shape) : check_shape(port, shape);
}

Status ports_check_shapes(const Ports *ports, const Tensor *inputs) {
    for (size_t i = 0; i < ports->input_count; i++)
        TRY(check_shape(&ports->inputs[i], &inputs[i].shape));
    return INGOT_OK;
}

Status ports_check_frame_count(const Ports *ports, const EngineDef *def, size_t frame_count) {
    size_t count = ports->input_count, recipes = 0;
    for (size_t i = 0; i < count; i++)
        recipes += def->inputs[i].has_recipe;
    if (recipes == 0)
        return FAIL(
            INGOT_BAD_INPUT,
            "the model does not say how it wants images prepared, so it only takes tensors. Build it with "
            "--resize as in training, --recipe imagenet|unit|signed|raw|FILE or --scale, --mean and --std, "
            "and "
            "--task to decode the outputs, such as\n"
            "  ImageNet: --recipe imagenet --resize crop --crop-ratio 0.875 --task classify\n"
            "  YOLO:     --scale 255 --resize letterbox --task detect");
    for (size_t i = 0; i < count; i++)
        if (!def->inputs[i].has_recipe)
            return FAIL(INGOT_BAD_INPUT,
                        "input '%s' has no recipe, so frames alone cannot run this engine; run it on tensors",
                        ports->inputs[i].name);
    if (frame_count != count)
        return FAIL(INGOT_BAD_INPUT, "the engine takes one frame for each input, which is %zu, not %zu",
                    count, frame_count);
    return INGOT_OK;
}

Status ports_check_given(const Ports *ports, const EngineDef *def, const Tensor *given, size_t count,
                         bool needs_data) {
    if (count != ports->input_count || (count > 0 && !given))
        return FAIL(INGOT_BAD_INPUT, "the engine takes %zu input tensors, not %zu", ports->input_count,
                    given ? count : 0);
    for (size_t i = 0; i < count; i++) {
        const ingot_port *port = &ports->given[i];
        if (given[i].type != port->type)
            return FAIL(INGOT_BAD_INPUT, "input '%s' must be %s, not %s", port->name,
                        ingot_type_name(port->type), ingot_type_name(given[i].type));
        TRY(port_check_given_shape(port, &def->inputs[i], &given[i].shape));
        if (!needs_data || shape_count(&given[i].shape) == 0) continue;
        if (!given[i].data || (uintptr_t)given[i].data % ingot_type_size(port->type) != 0)
            return FAIL(INGOT_BAD_INPUT,
                        "input '%s' has no data, or data that is not aligned to its elements", port->name);
    }
    return INGOT_OK;
}

json_t *json_shape(const Shape *shape) {
    if (shape->rank == UNKNOWN) return json_null();
    json_t *sizes = json_array();
    for (int i = 0; i < shape->rank; i++)
        sizes = json_appended(sizes, shape->dims[i] == UNKNOWN || shape->dims[i] == NO_MAXIMUM
                                         ? json_null()
                                         : json_integer(shape->dims[i]));
    return sizes;
}

json_t *json_port(const char *name, Type type, const Shape *shape) {
    return json_pack("{so ss so}", "name", text_to_json(name), "type", ingot_type_name(type), "shape",
                     json_shape(shape));
}

json_t *json_with_quantization(json_t *port, ingot_quantization quantization) {
    if (quantization.scale == 0) return port;
    json_t *params = json_pack("{sf si}", "scale", quantization.scale, "zero_point", quantization.zero_point);
    return json_with(port, "quantization", params);
}

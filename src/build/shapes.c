#include "build/shapes.h"

#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "base/map.h"
#include "build/namesakes.h"
#include "passes/shape_inference.h"
#include "vision/placement.h"
#include "vision/ultralytics.h"

/* Sizes to tune for when nothing tells. 224 suits strides up to 32, and patches of 14 and 16. */
enum {
    USUAL_IMAGE_SIZE = 224,
    USUAL_YOLO_SIZE = 640,
    USUAL_FRAME_HEIGHT = 480,
    USUAL_FRAME_WIDTH = 640,
    USUAL_CHANNELS = 3,
    USUAL_OTHER_SIZE = 32
};

static ImageAxes image_axes(Layout layout, int rank) {
    return recipe_axes(&(Recipe){.layout = layout}, rank);
}

/* ---- What the options ask for ---- */

typedef enum ShapeBound {
    MIN,
    OPT,
    MAX,
    BOUND_COUNT
} ShapeBound;

typedef struct AxisRequest {
    int64_t bounds[BOUND_COUNT];      /* UNKNOWN where nothing is asked */
    const char *options[BOUND_COUNT]; /* that asked, for messages */
} AxisRequest;

typedef struct ShapeRequest {
    const Value *input;
    Shape declared; /* with the rank of the options, if the model has none */
    AxisRequest sizes[MAX_RANK];
    const InputSpec
        *built; /* NULL for a model. In an engine, a fixed size may have been free in the export */
} ShapeRequest;

static bool is_asked(const AxisRequest *size) {
    return size->options[MIN] || size->options[OPT] || size->options[MAX];
}

static Status ask(ShapeRequest *request, int axis, ShapeBound bound, int64_t value, const char *option) {
    AxisRequest *size = &request->sizes[axis];
    int64_t fixed = request->declared.dims[axis];
    if (value == UNKNOWN) return INGOT_OK;
    if (fixed != UNKNOWN && fixed != value)
        return FAIL(INGOT_BAD_INPUT,
                    "%s asks for %" PRId64
                    " on axis %d of input '%s', but its shape is fixed at %s; %s from an "
                    "export that has that size, or leaves it free",
                    option, value, axis, request->input->name, SHAPE_TEXT(&request->declared),
                    request->built ? "give that size to `ingot build`, and start" : "build");
    if (size->options[bound] && size->bounds[bound] != value)
        return FAIL(INGOT_BAD_OPTION,
                    "%s and %s disagree on axis %d of input '%s': %" PRId64 " and %" PRId64
                    "; write ? for that size in the shape",
                    size->options[bound], option, axis, request->input->name, size->bounds[bound], value);
    size->bounds[bound] = value;
    size->options[bound] = option;
    return INGOT_OK;
}

/* `own` is given for this input by name, and `shared` without a name. */
static Status ask_shape(const Shape *own, const Shape *shared, const Graph *model, const char *option,
                        ShapeBound bound, ShapeRequest *request) {
    if (shared && model->inputs.count > 1)
        return FAIL(INGOT_BAD_OPTION, "%s %s: say which input, as in %s %s=%s; the model has %s", option,
                    SHAPE_TEXT(shared), option, request->input->name, SHAPE_TEXT(shared),
                    input_names(model).text);
    if (!own && !shared) return INGOT_OK;
    Shape shape = own ? *own : *shared;
    if (request->declared.rank == UNKNOWN) request->declared.rank = shape.rank;
    if (shape.rank != request->declared.rank)
        return FAIL(INGOT_BAD_INPUT, "%s %s has %d axes, but input '%s' has %d: %s", option,
                    SHAPE_TEXT(&shape), shape.rank, request->input->name, request->declared.rank,
                    SHAPE_TEXT(&request->declared));
    for (int axis = 0; axis < shape.rank; axis++)
        TRY(ask(request, axis, bound, shape.dims[axis], option));
    return INGOT_OK;
}

/* Where the sizes of some images are free, --imgsz is for those. */
static bool has_free_image(const BuildConfig *config, const Graph *model, const Value *input) {
    Layout layout;
    const Shape *shape = &input->tensor.shape;
    if (!input_is_image(&config->inputs, model, input->name, shape, &layout)) return false;
    ImageAxes axes = image_axes(layout, shape->rank);
    return shape->dims[axes.height] == UNKNOWN || shape->dims[axes.width] == UNKNOWN;
}

static Status ask_image_size(const BuildConfig *config, const Graph *model, ShapeRequest *requests) {
    if (!config->image_size) return INGOT_OK;
    bool any_free = false, applied = false;
    for (size_t i = 0; i < model->inputs.count; i++)
        any_free |= has_free_image(config, model, model->inputs.items[i]);
    for (ShapeRequest *request = requests; request < requests + model->inputs.count; request++) {
        Layout layout;
        if (!input_is_image(&config->inputs, model, request->input->name, &request->declared, &layout))
            continue;
        if (any_free && !has_free_image(config, model, request->input)) continue;
        ImageAxes axes = image_axes(layout, request->declared.rank);
        TRY(ask(request, axes.height, OPT, config->image_size->height, "--imgsz"));
        TRY(ask(request, axes.width, OPT, config->image_size->width, "--imgsz"));
        applied = true;
    }
    if (applied) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT,
                "--imgsz needs an image input, with 1 or 3 channels, and the model has none; use --shape");
}

/* The size in a recipe's file stands in for --imgsz, where the sizes are free and do not follow the frame. */
static Status ask_recipe_size(const BuildConfig *config, const Graph *model, ShapeRequest *request) {
    Layout layout;
    if (!input_is_image(&config->inputs, model, request->input->name, &request->declared, &layout))
        return INGOT_OK;
    InputConfig given = input_config(&config->inputs, request->input->name, true);
    if (!given.recipe || !given.recipe->size.height || (given.resize && *given.resize == RESIZE_FIT))
        return INGOT_OK;
    ImageAxes axes = image_axes(layout, request->declared.rank);
    for (int axis = axes.height; axis <= axes.width; axis++) {
        int64_t size = axis == axes.height ? given.recipe->size.height : given.recipe->size.width;
        if (request->declared.dims[axis] == UNKNOWN && !request->sizes[axis].options[OPT])
            TRY(ask(request, axis, OPT, size, "--recipe"));
    }
    return INGOT_OK;
}

/* How surely an input's first axis is the batch: 0 if it is fixed, 2 if it is called so, otherwise 1. */
static int batch_likeness(const ShapeRequest *request) {
    if (request->declared.rank < 1 || request->declared.dims[0] != UNKNOWN) return 0;
    const char *name = request->input->dim_names[0];
    return name && strcasestr(name, "batch") ? 2 : 1;
}

static Status ask_batch(const BatchRange *batch, const Graph *model, ShapeRequest *requests) {
    if (!batch) return INGOT_OK;
    int likest = 0;
    bool applied = false;
    for (size_t i = 0; i < model->inputs.count; i++)
        likest = (int)max64(likest, batch_likeness(&requests[i]));
    for (ShapeRequest *request = requests; request < requests + model->inputs.count; request++) {
        bool unnamed = batch_likeness(request) == 1 && !request->input->dim_names[0];
        if (request->declared.rank < 1 || (batch_likeness(request) < likest && !unnamed) ||
            (applied && !likest))
            continue;
        TRY(ask(request, 0, OPT, batch->opt, "--batch"));
        TRY(ask(request, 0, MIN, batch->min, "--batch"));
        TRY(ask(request, 0, MAX, batch->max, "--batch"));
        applied = true;
    }
    return applied ? INGOT_OK
                   : FAIL(INGOT_BAD_INPUT,
                          "--batch needs an input with at least one axis, and the model has none");
}

/* NULL for a name that only says "free", as one does that stands for both the batch and an image's size. */
static const char *shared_name(const ShapeRequest *request, int axis) {
    const char *const *names = request->input->dim_names, *name = names[axis];
    if (request->declared.dims[axis] != UNKNOWN || !name || !*name || !strcmp(name, "?") ||
        !strcmp(name, "None"))
        return NULL;
    if (request->declared.rank < 3 || !names[0] || strcmp(names[0], name) != 0) return name;
    for (int other = 1; other < request->declared.rank; other++)
        if (names[other] && !strcmp(names[other], name)) return NULL;
    return name;
}

/* The axis that others of its name follow. */
typedef struct NamedAxis {
    const ShapeRequest *request;
    int axis;
} NamedAxis;

/* The channels of an image input, which may be UNKNOWN; 0 for any other input. */
static int64_t image_channels(const BuildConfig *config, const Graph *model, const ShapeRequest *request) {
    Layout layout;
    if (!input_is_image(&config->inputs, model, request->input->name, &request->declared, &layout)) return 0;
    return request->declared.dims[image_axes(layout, request->declared.rank).channel];
}

/* Of each name, an axis that an option sizes or else an image's. */
static Status find_named_axes(const BuildConfig *config, const Graph *model, const ShapeRequest *requests,
                              Region *region, Map *by_name) {
    for (const ShapeRequest *request = requests; request < requests + model->inputs.count; request++)
        for (int axis = 0; axis < request->declared.rank; axis++) {
            const char *name = shared_name(request, axis);
            if (!name) continue;
            bool leads = is_asked(&request->sizes[axis]) ||
                         (!map_get(by_name, name) && image_channels(config, model, request));
            if (!leads) continue;
            NamedAxis *named = region_copy(region, &(NamedAxis){request, axis}, 1, sizeof *named);
            TRY_ALLOC(named);
            TRY(map_put(by_name, name, named));
        }
    return INGOT_OK;
}

/* Free axes that the model gives one name have one size, so what is asked of one holds for the rest. But
 * exporters also call the axes of a state "height" and "width": such namesakes of a map's axes are listed for
 * the graph to judge or, in an engine, follow only if they were tuned alike. */
static Status share_by_name(const BuildConfig *config, const Graph *model, ShapeRequest *requests,
                            Region *region, Namesakes *namesakes) {
    SCOPED(map_free) Map by_name = {0};
    TRY(find_named_axes(config, model, requests, region, &by_name));
    for (ShapeRequest *request = requests; request < requests + model->inputs.count; request++)
        for (int axis = 0; axis < request->declared.rank; axis++) {
            const char *name = shared_name(request, axis);
            const NamedAxis *named = name ? map_get(&by_name, name) : NULL;
            if (!named || is_asked(&request->sizes[axis])) continue;
            const ShapeRequest *leader = named->request;
            bool is_doubtful = axis > 0 && leader != request && leader->declared.rank >= 4 &&
                               image_channels(config, model, request) != 3;
            if (is_doubtful && !request->built)
                TRY(LIST_PUSH(namesakes, ((Namesake){(size_t)(request - requests), axis,
                                                     (size_t)(leader - requests), named->axis})));
            else if (!is_doubtful || request->built->opt.dims[axis] == leader->built->opt.dims[named->axis])
                request->sizes[axis] = leader->sizes[named->axis];
        }
    return INGOT_OK;
}

/* `built` has the inputs of an engine, and is NULL for a model. */
static Status read_requests(const BuildConfig *config, const Graph *model, const InputSpec *built,
                            Region *region, Namesakes *namesakes, ShapeRequest **result) {
    TRY(input_configs_check(&config->inputs, model));
    ShapeRequest *requests = *result = REGION_NEW(region, ShapeRequest, model->inputs.count);
    TRY_ALLOC(requests);
    for (size_t i = 0; i < model->inputs.count; i++) {
        ShapeRequest *request = &requests[i];
        request->input = model->inputs.items[i];
        request->declared = request->input->tensor.shape;
        request->built = built ? &built[i] : NULL;
        for (int axis = 0; axis < MAX_RANK; axis++) {
            if (request->declared.rank == UNKNOWN) request->declared.dims[axis] = UNKNOWN;
            request->sizes[axis] = (AxisRequest){{UNKNOWN, UNKNOWN, UNKNOWN}};
        }
        InputConfig own = input_config(&config->inputs, request->input->name, false),
                    shared = config->inputs.shared;
        TRY(ask_shape(own.shape, shared.shape, model, "--shape", OPT, request));
        TRY(ask_shape(own.min_shape, shared.min_shape, model, "--min-shape", MIN, request));
        TRY(ask_shape(own.max_shape, shared.max_shape, model, "--max-shape", MAX, request));
        if (request->declared.rank == UNKNOWN)
            return FAIL(INGOT_BAD_INPUT,
                        "the model does not say how many axes input '%s' has; give --shape %s=1x3x224x224 or "
                        "the like, with ? for sizes that stay free",
                        request->input->name, request->input->name);
    }
    TRY(ask_image_size(config, model, requests));
    for (size_t i = 0; i < model->inputs.count; i++)
        TRY(ask_recipe_size(config, model, &requests[i]));
    TRY(ask_batch(config->batch, model, requests));
    return share_by_name(config, model, requests, region, namesakes);
}

/* ---- From requests to ranges ---- */

static Shape usual_shape(const BuildConfig *config, const Graph *model, const ShapeRequest *request) {
    Shape shape = {request->declared.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == 0 ? 1 : USUAL_OTHER_SIZE;
    Layout layout;
    if (!input_is_image(&config->inputs, model, request->input->name, &request->declared, &layout))
        return shape;
    UltralyticsFacts facts = ultralytics_facts(model);
    int fallback = facts.stride ? USUAL_YOLO_SIZE : USUAL_IMAGE_SIZE;
    ImageAxes axes = image_axes(layout, shape.rank);
    shape.dims[axes.channel] = USUAL_CHANNELS;
    shape.dims[axes.height] = facts.height ? facts.height : fallback;
    shape.dims[axes.width] = facts.width ? facts.width : fallback;
    return shape;
}

static Status resolve_axis(const ShapeRequest *request, int axis, int64_t usual, InputSpec *spec) {
    const AxisRequest *size = &request->sizes[axis];
    int64_t min = size->bounds[MIN], opt = size->bounds[OPT], max = size->bounds[MAX];
    if (request->declared.dims[axis] != UNKNOWN) opt = request->declared.dims[axis];
    if (min == UNKNOWN) min = opt != UNKNOWN ? opt : request->input->may_be_empty[axis] ? 0 : 1;
    if (max == UNKNOWN) max = opt == UNKNOWN ? NO_MAXIMUM : opt;
    if (opt == UNKNOWN) opt = clamp64(usual, min, max);
    if (min > opt || opt > max) {
        ShapeBound wrong = min > opt && size->options[MIN] ? MIN : MAX;
        return FAIL(INGOT_BAD_OPTION,
                    "%s: on axis %d of input '%s' the smallest size is %" PRId64 ", the usual one %" PRId64
                    " and the largest %" PRId64 "; they must rise in that order",
                    size->options[wrong], axis, request->input->name, min, opt, max);
    }
    spec->min.dims[axis] = min;
    spec->opt.dims[axis] = opt;
    spec->max.dims[axis] = max;
    return INGOT_OK;
}

/* The feature maps of a YOLO only line up at multiples of its stride. */
static Status check_stride(const Graph *model, const ShapeRequest *request) {
    UltralyticsFacts facts = ultralytics_facts(model);
    if (!facts.stride || request->declared.rank != 4 || facts.is_yolov5 || facts.task == INGOT_TASK_CLASSIFY)
        return INGOT_OK;
    int first = request->declared.dims[3] == 3 ? 1 : 2; /* --layout may have moved the channels */
    for (int axis = first; axis < first + 2; axis++) {
        const AxisRequest *size = &request->sizes[axis];
        if (request->declared.dims[axis] == UNKNOWN && size->options[OPT] &&
            size->bounds[OPT] % facts.stride != 0)
            return FAIL(INGOT_BAD_INPUT,
                        "%s: %" PRId64 " is not a multiple of the model's stride, %d; use %" PRId64,
                        size->options[OPT], size->bounds[OPT], facts.stride,
                        round_up(size->bounds[OPT], facts.stride));
    }
    return INGOT_OK;
}

/* A fit is tuned for what it makes of the usual frame. */
static void tune_for_fit(const InputConfig *given, const ShapeRequest *request, Layout layout,
                         InputSpec *spec) {
    Recipe recipe = recipe_default();
    input_config_apply(given, &recipe);
    if (recipe.resize != RESIZE_FIT || recipe_check(&recipe) != INGOT_OK) return;
    ImageAxes axes = image_axes(layout, spec->opt.rank);
    FrameSize frame =
        given->source_size ? *given->source_size : (FrameSize){USUAL_FRAME_HEIGHT, USUAL_FRAME_WIDTH};
    FrameSize size = fit_frame(&recipe, frame, size_range_of(axes, &spec->min, &spec->max));
    if (!request->sizes[axes.height].options[OPT]) spec->opt.dims[axes.height] = size.height;
    if (!request->sizes[axes.width].options[OPT]) spec->opt.dims[axes.width] = size.width;
}

static Status resolve_input(const BuildConfig *config, const Graph *model, const ShapeRequest *request,
                            InputSpec *spec) {
    Shape usual = usual_shape(config, model, request);
    TRY(check_stride(model, request));
    spec->min.rank = spec->opt.rank = spec->max.rank = usual.rank;
    for (int axis = 0; axis < usual.rank; axis++) {
        TRY(resolve_axis(request, axis, usual.dims[axis], spec));
        if (spec->min.dims[axis] != spec->max.dims[axis] && !request->sizes[axis].options[OPT])
            spec->guessed_axes |= 1u << axis;
    }
    Layout layout;
    InputConfig given = input_config(&config->inputs, request->input->name, true);
    if (input_is_image(&config->inputs, model, request->input->name, &request->declared, &layout))
        tune_for_fit(&given, request, layout, spec);
    TRY_IN(shape_check(&spec->opt), "input '%s'", request->input->name);
    return INGOT_OK;
}

static void declare_input(const InputSpec *spec, Value *input) {
    input->tensor.shape = spec->opt;
    for (int axis = 0; axis < spec->opt.rank; axis++) {
        if (spec->min.dims[axis] == spec->max.dims[axis])
            input->dim_names[axis] = NULL;
        else
            input->tensor.shape.dims[axis] = UNKNOWN;
    }
}

Status shapes_resolve(const BuildConfig *config, bool wants_fixed, EngineDef *def, int *guessed) {
    Graph *model = def->model;
    ShapeRequest *requests;
    SCOPED(list_free) Namesakes namesakes = {0};
    TRY(read_requests(config, model, NULL, &def->region, &namesakes, &requests));
    TRY_ALLOC(def->inputs = REGION_NEW(&def->region, InputSpec, model->inputs.count));
    for (size_t i = 0; i < model->inputs.count; i++)
        TRY(resolve_input(config, model, &requests[i], &def->inputs[i]));
    TRY(namesakes_settle(&namesakes, wants_fixed, def));
    *guessed = -1;
    for (size_t i = 0; i < model->inputs.count; i++) {
        unsigned axes = def->inputs[i].guessed_axes;
        declare_input(&def->inputs[i], model->inputs.items[i]);
        if (axes > 1 || (axes && *guessed < 0)) *guessed = (int)i;
    }
    return INGOT_OK;
}

Status shapes_pick(const BuildConfig *config, const EngineDef *def, size_t input, Shape *shape) {
    SCOPED(region_free) Region region = {0};
    ShapeRequest *requests;
    TRY(read_requests(config, def->model, def->inputs, &region, NULL, &requests));
    const ShapeRequest *request = &requests[input];
    const InputSpec *spec = &def->inputs[input];
    *shape = spec->opt;
    for (int axis = 0; axis < shape->rank; axis++) {
        const AxisRequest *size = &request->sizes[axis];
        if (!size->options[OPT]) continue;
        shape->dims[axis] = size->bounds[OPT];
        if (shape->dims[axis] < spec->min.dims[axis] || shape->dims[axis] > spec->max.dims[axis])
            return FAIL(INGOT_BAD_INPUT,
                        "%s asks for %" PRId64 " on axis %d of input '%s', but the engine takes %" PRId64
                        " to %" PRId64 " there; rebuild it with a wider range",
                        size->options[OPT], shape->dims[axis], axis, request->input->name,
                        spec->min.dims[axis], spec->max.dims[axis]);
    }
    TRY(check_stride(def->model, request));
    return shape_check(shape);
}

Status shapes_explain(const EngineDef *def, int guessed, Status status) {
    if (guessed < 0 || (status != INGOT_BAD_INPUT && status != INGOT_BAD_FILE && status != INGOT_UNSUPPORTED))
        return status;
    const Value *input = def->model->inputs.items[guessed];
    return FAIL(status,
                "%s. Input '%s' is %s in the model, and %s was a guess; give the real sizes with --shape, "
                "--imgsz or --batch",
                ingot_error_message(), input->name, SHAPE_TEXT(&input->tensor.shape),
                SHAPE_TEXT(&def->inputs[guessed].opt));
}

/* ---- The outputs' shapes ---- */

Status shapes_declare_outputs(EngineDef *def, bool fix_sizes) {
    Graph *model = def->model;
    Shape *usual = REGION_NEW(&def->region, Shape, model->inputs.count);
    ValueInfo *probed = REGION_NEW(&def->region, ValueInfo, model->outputs.count);
    TRY_ALLOC(usual && probed);
    for (size_t i = 0; i < model->inputs.count; i++) {
        usual[i] = def->inputs[i].opt;
        fix_sizes &= shape_is_known(&model->inputs.items[i]->tensor.shape);
    }
    for (size_t i = 0; i < model->outputs.count; i++)
        probed[i].value = model->outputs.items[i].value;
    TRY(infer_value_info(model, NULL, usual, probed, model->outputs.count));
    for (size_t i = 0; i < model->outputs.count; i++) {
        GraphOutput *output = &model->outputs.items[i];
        bool is_declared = output->type != INGOT_NO_TYPE && output->shape.rank != UNKNOWN;
        if (is_declared && !(fix_sizes && shape_is_known(&probed[i].shape))) continue;
        if (output->type == INGOT_NO_TYPE) output->type = probed[i].type;
        output->shape = probed[i].shape;
        if (!output->value->producer) continue;
        memset(output->value->dim_names, 0, sizeof output->value->dim_names);
        output->value->dim_names[0] = probed[i].batch_name;
    }
    return INGOT_OK;
}

#include "runtime/plan/feed.h"

#include <string.h>

#include "base/arith.h"
#include "vision/frame.h"

static bool accepts(const InputSpec *spec, int axis, int64_t size) {
    return size >= spec->min.dims[axis] && size <= spec->max.dims[axis];
}

Status feed_place(const InputSpec *spec, int32_t height, int32_t width, Placement *placement, Shape *shape) {
    *shape = spec->opt;
    ImageAxes axes = recipe_axes(&spec->recipe, shape->rank);
    if (shape->rank == 4) shape->dims[0] = max64(spec->min.dims[0], 1);
    int64_t input_height = shape->dims[axes.height], input_width = shape->dims[axes.width];
    if (min64(input_height, input_width) < 1 || max64(input_height, input_width) > INT32_MAX)
        return FAIL(INGOT_BAD_INPUT, "no frame fits an input of %s", SHAPE_TEXT(shape));
    *placement = place_frame(&spec->recipe, height, width, input_height, input_width);
    Placement trimmed = placement_trim(&spec->recipe, *placement);
    if (accepts(spec, axes.height, trimmed.y.input) && accepts(spec, axes.width, trimmed.x.input))
        *placement = trimmed;
    shape->dims[axes.height] = placement->y.input;
    shape->dims[axes.width] = placement->x.input;
    return shape_check(shape);
}

Status feed_from_frame(const EngineDef *def, size_t index, const ingot_frame *frame, Feed *feed,
                       Tensor *input) {
    const InputSpec *spec = &def->inputs[index];
    *input = (Tensor){def->model->inputs.items[index]->tensor.type};
    *feed = (Feed){{&spec->recipe, .type = input->type}, .frame_count = 1};
    Preprocess *job = &feed->job;
    TRY(isa_select(&job->isa));
    TRY(recipe_check_input(job->recipe, job->type, &spec->opt));
    TRY(frame_resolve(frame, job->recipe->yuv, &job->frame));
    return feed_place(spec, job->frame.height, job->frame.width, &job->placement, &input->shape);
}

static Status feed_from_tensor(const EngineDef *def, size_t index, const Tensor *given, Feed *feed,
                               Tensor *input) {
    static const uint8_t unread; /* tensors that are only planned for have no data */
    ingot_frame frame;
    int64_t count;
    TRY(frames_of_shape(def->inputs[index].pixel_format, &given->shape, &frame, &count));
    frame.planes[0] = given->data;
    for (int plane = 0; !given->data && plane < 3; plane++)
        frame.planes[plane] = &unread;
    TRY(feed_from_frame(def, index, &frame, feed, input));
    feed->frame_count = (size_t)count;
    feed->frame_bytes = tensor_bytes(given) / (size_t)count;
    if (input->shape.rank == 4) input->shape.dims[0] = count;
    return shape_check(&input->shape);
}

Status feeds_from_tensors(const EngineDef *def, const Tensor *given, Region *region, Feed **feeds,
                          Tensor **inputs) {
    const Graph *model = def->model;
    TRY_ALLOC(*feeds = REGION_NEW(region, Feed, model->inputs.count));
    TRY_ALLOC(*inputs = region_copy(region, given, model->inputs.count, sizeof(Tensor)));
    for (size_t i = 0; i < model->inputs.count; i++)
        if (def->inputs[i].takes_frames)
            TRY_IN(feed_from_tensor(def, i, &given[i], &(*feeds)[i], &(*inputs)[i]), "input '%s'",
                   model->inputs.items[i]->name);
    return INGOT_OK;
}

Preprocess feeds_job(const void *feeds, size_t input, size_t item) {
    const Feed *feed = (const Feed *)feeds + input;
    Preprocess job = feed->job;
    for (int plane = 0; item < feed->frame_count && plane < 3 && job.frame.planes[plane]; plane++)
        job.frame.planes[plane] += item * feed->frame_bytes;
    return job;
}

/* A batch with more items than there are frames is filled with copies of the first. */
static void fill_input(const Feed *feed, const Tensor *input, Pool *pool, void *scratch) {
    size_t items = input->shape.rank == 4 ? (size_t)input->shape.dims[0] : 1,
           bytes = tensor_bytes(input) / items;
    for (size_t i = 0; i < feed->frame_count; i++) {
        Preprocess job = feeds_job(feed, 0, i);
        preprocess_run(&job, pool, scratch, (char *)input->data + i * bytes);
    }
    for (size_t i = feed->frame_count; i < items; i++)
        memcpy((char *)input->data + i * bytes, input->data, bytes);
}

Status feeds_fill(const Feed *feeds, Tensor *inputs, size_t count, Stream *stream) {
    size_t scratch_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (!feeds[i].frame_count) continue;
        size_t needed = preprocess_scratch_bytes(&feeds[i].job, pool_threads(stream_pool(stream)));
        if (needed > scratch_bytes) scratch_bytes = needed;
        inputs[i].data = NULL;
    }
    void *scratch;
    TRY(stream_stage(stream, inputs, count, scratch_bytes, &scratch));
    for (size_t i = 0; i < count; i++)
        if (feeds[i].frame_count) fill_input(&feeds[i], &inputs[i], stream_pool(stream), scratch);
    return INGOT_OK;
}

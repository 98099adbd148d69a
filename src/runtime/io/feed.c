#include "runtime/io/feed.h"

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
    if (spec->recipe.resize == RESIZE_FIT) {
        SizeRange range = size_range_of(axes, &spec->min, &spec->max);
        FrameSize size = fit_frame(&spec->recipe, (FrameSize){height, width}, range);
        input_height = size.height, input_width = size.width;
    }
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

Status feed_from_frame(const EngineDef *def, size_t index, const ingot_frame *frame, Region *region,
                       Feed *feed, Tensor *input) {
    const InputSpec *spec = &def->inputs[index];
    *input = (Tensor){def->model->inputs.items[index]->tensor.type};
    Preprocess job = {&spec->recipe, .type = input->type};
    TRY(isa_select(&job.isa));
    TRY(recipe_check_input(job.recipe, job.type, &spec->opt));
    TRY(frame_resolve(frame, job.recipe->yuv, &job.frame));
    TRY(feed_place(spec, job.frame.height, job.frame.width, &job.placement, &input->shape));
    *feed = (Feed){region_copy(region, &(FeedSample){job}, 1, sizeof(FeedSample)), 1,
                   input->shape.rank == 4 ? (size_t)input->shape.dims[0] : 1};
    TRY_ALLOC(feed->samples);
    return INGOT_OK;
}

static Status feed_from_tensor(const EngineDef *def, size_t index, const Tensor *given, Region *region,
                               Feed *feed, Tensor *input) {
    static const uint8_t unread; /* tensors that are only planned for have no data */
    ingot_frame frame;
    int64_t count;
    TRY(frames_of_shape(def->inputs[index].pixel_format, &given->shape, &frame, &count));
    frame.planes[0] = given->data;
    for (int plane = 0; !given->data && plane < 3; plane++)
        frame.planes[plane] = &unread;
    TRY(feed_from_frame(def, index, &frame, region, feed, input));
    if (input->shape.rank == 4) input->shape.dims[0] = count;
    TRY(shape_check(&input->shape));
    if (!given->data) return INGOT_OK;

    FeedSample sample = feed->samples[0];
    *feed = (Feed){REGION_NEW(region, FeedSample, (size_t)count), (size_t)count, (size_t)count};
    TRY_ALLOC(feed->samples);
    for (size_t i = 0; i < feed->count; i++) {
        feed->samples[i] = sample;
        for (int plane = 0; plane < pixel_formats[frame.format].plane_count; plane++)
            sample.preprocess.frame.planes[plane] += tensor_bytes(given) / feed->count;
    }
    return INGOT_OK;
}

Status feeds_from_tensors(const EngineDef *def, const Tensor *given, Region *region, Feed **feeds,
                          Tensor **inputs) {
    const Graph *model = def->model;
    TRY_ALLOC(*feeds = REGION_NEW(region, Feed, model->inputs.count));
    TRY_ALLOC(*inputs = region_copy(region, given, model->inputs.count, sizeof(Tensor)));
    for (size_t i = 0; i < model->inputs.count; i++)
        if (def->inputs[i].takes_frames)
            TRY_IN(feed_from_tensor(def, i, &given[i], region, &(*feeds)[i], &(*inputs)[i]), "input '%s'",
                   model->inputs.items[i]->name);
    return INGOT_OK;
}

bool feeds_are_frames(const Feed *feeds, size_t count) {
    for (const Feed *feed = feeds; feed < feeds + count; feed++)
        for (size_t i = 0; i < feed->count; i++)
            if (feed->samples[i].tensor) return false;
    return true;
}

Preprocess feeds_preprocess(const void *feeds, size_t input, size_t sample) {
    const Feed *feed = (const Feed *)feeds + input;
    return feed->samples[sample < feed->count ? sample : 0].preprocess;
}

static size_t most_scratch_bytes(const Feed *feeds, size_t count, int threads) {
    size_t most = 0;
    for (const Feed *feed = feeds; feed < feeds + count; feed++)
        for (size_t i = 0; i < feed->count; i++) {
            const FeedSample *sample = &feed->samples[i];
            size_t bytes = sample->tensor ? 0 : preprocess_scratch_bytes(&sample->preprocess, threads);
            if (bytes > most) most = bytes;
        }
    return most;
}

static size_t staged_bytes(const Feed *feed, const Tensor *input) {
    return feed->count ? (size_t)round_up((int64_t)tensor_bytes(input), MEMORY_ALIGNMENT) : 0;
}

static void fill_input(const Feed *feed, const Tensor *input, Pool *pool, void *scratch) {
    size_t bytes = tensor_bytes(input) / feed->batch;
    for (size_t i = 0; i < feed->batch; i++) {
        char *out = (char *)input->data + i * bytes;
        if (i >= feed->count)
            memcpy(out, input->data, bytes);
        else if (feed->samples[i].tensor)
            memcpy(out, feed->samples[i].tensor, bytes);
        else
            preprocess_run(&feed->samples[i].preprocess, pool, scratch, out);
    }
}

Status feeds_fill(const Feed *feeds, Tensor *inputs, size_t count, Pool *pool, StagingBuffer *staging) {
    size_t scratch_bytes = most_scratch_bytes(feeds, count, pool_threads(pool)), total = scratch_bytes;
    for (size_t i = 0; i < count; i++)
        if (!CHECKED_ADD(total, staged_bytes(&feeds[i], &inputs[i]), &total)) total = SIZE_MAX;
    TRY(LIST_RESERVE(staging, total));
    char *next = staging->items, *scratch = next + (total - scratch_bytes);
    for (size_t i = 0; i < count; i++) {
        if (!feeds[i].count) continue;
        inputs[i].data = next;
        next += staged_bytes(&feeds[i], &inputs[i]);
        fill_input(&feeds[i], &inputs[i], pool, scratch);
    }
    return INGOT_OK;
}

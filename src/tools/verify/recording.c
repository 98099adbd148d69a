#include "tools/verify/recording.h"

#include <string.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "data/raw.h"
#include "tools/inputs.h"
#include "tools/listing.h"

struct RecordedArray {
    Tensor array;
    int64_t taken; /* along its first axis */
    bool has_more;
};

static size_t output_count(const RecordedOutputs *recording) {
    return ingot_engine_output_count(recording->engine);
}

static const char *output_name(const RecordedOutputs *recording, size_t index) {
    return ingot_engine_output(recording->engine, index)->name;
}

/* ---- Finding the parts ---- */

/* NAME.raw or NAME.npy; `*path` is NULL if there is neither. */
static Status find_file(const RecordedOutputs *recording, const char *folder, size_t index, Region *region,
                        const char **path) {
    const char *raw = recording->raw_names.items[index];
    for (int is_raw = 1; is_raw >= 0; is_raw--) {
        TRY_ALLOC(*path = region_format(region, "%s/%.*s.%s", folder, path_stem_length(raw), raw,
                                        is_raw ? "raw" : "npy"));
        if (access(*path, F_OK) == 0) return INGOT_OK;
    }
    *path = NULL;
    return INGOT_OK;
}

static Status find_parts(RecordedOutputs *recording) {
    const char *path = recording->path, *file;
    if (!path_is_folder(path)) return LIST_PUSH(&recording->parts, path);
    for (;;) {
        const char *folder = region_format(&recording->region, "%s/Result_%zu", path, recording->parts.count);
        TRY_ALLOC(folder);
        if (!path_is_folder(folder)) break;
        TRY(LIST_PUSH(&recording->parts, folder));
    }
    if (recording->parts.count) return INGOT_OK;
    TRY(find_file(recording, path, 0, &recording->region, &file));
    if (file) return LIST_PUSH(&recording->parts, path);
    TRY(path_list_folder(path, is_numpy_file, &recording->region, &recording->parts));
    if (recording->parts.count) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "%s has no Result_0/%s, and no .npy or .npz files", path,
                recording->raw_names.items[0]);
}

Status recording_open(const char *path, const Engine *engine, RecordedOutputs *recording) {
    *recording = (RecordedOutputs){path, engine};
    size_t count = output_count(recording);
    TRY_ALLOC(recording->tracks = REGION_NEW(&recording->region, RecordedArray, count));
    TRY_ALLOC(recording->outputs = REGION_NEW(&recording->region, Tensor, count));
    TRY(listing_result_files(engine, &recording->region, &recording->raw_names));
    return find_parts(recording);
}

void recording_close(RecordedOutputs *recording) {
    LIST_FREE(&recording->parts);
    LIST_FREE(&recording->raw_names);
    region_free(&recording->part_region);
    region_free(&recording->region);
}

/* ---- Loading a part ---- */

/* Float32 or, where only that fits, the output's own type. If neither does, it is a row of floats. */
static Status read_raw(const char *path, const Tensor *like, Region *region, Tensor *array) {
    TRY(raw_read(path, region, array));
    size_t size = tensor_bytes(array);
    *array = (Tensor){INGOT_FLOAT32, like->shape, array->data};
    if (size != tensor_bytes(array)) array->type = like->type;
    if (size == tensor_bytes(array)) return INGOT_OK;
    if (size % sizeof(float))
        return FAIL(INGOT_BAD_FILE, "%s has %zu bytes, so it does not hold float32", path, size);
    *array = (Tensor){INGOT_FLOAT32, {1, {(int64_t)(size / sizeof(float))}}, array->data};
    return INGOT_OK;
}

/* By name, unless there is only one of each. */
static Status pick_array(const RecordedOutputs *recording, const NamedTensors *arrays, size_t index,
                         bool alone, Tensor *array) {
    const char *name = output_name(recording, index);
    for (size_t i = 0; i < arrays->count; i++)
        if ((alone && arrays->count == 1) ||
            (arrays->items[i].name && !strcmp(arrays->items[i].name, name))) {
            *array = arrays->items[i].tensor;
            return INGOT_OK;
        }
    return FAIL(INGOT_BAD_INPUT, "there is no array '%s'; save each output under its name, in a .npz file",
                name);
}

/* Into the tracks from `first` to `end`. */
static Status read_arrays(RecordedOutputs *recording, const char *path, size_t first, size_t end) {
    NamedTensors arrays = {0};
    Status status = npy_read(path, &recording->part_region, &arrays);
    for (size_t i = first; status == INGOT_OK && i < end; i++) {
        status = pick_array(recording, &arrays, i, end - first == 1, &recording->tracks[i].array);
        if (status != INGOT_OK) prefix_message("%s", path);
    }
    LIST_FREE(&arrays);
    return status;
}

static Status load_part(RecordedOutputs *recording, const char *part, const Tensor *like) {
    region_free(&recording->part_region);
    for (size_t i = 0; i < output_count(recording); i++)
        recording->tracks[i] = (RecordedArray){.has_more = true};
    if (!path_is_folder(part)) return read_arrays(recording, part, 0, output_count(recording));
    for (size_t i = 0; i < output_count(recording); i++) {
        const char *file;
        TRY(find_file(recording, part, i, &recording->part_region, &file));
        if (!file)
            return FAIL(INGOT_BAD_INPUT, "%s/%s is missing, for output '%s'", part,
                        recording->raw_names.items[i], output_name(recording, i));
        TRY(is_numpy_file(file)
                ? read_arrays(recording, file, i, i + 1)
                : read_raw(file, &like[i], &recording->part_region, &recording->tracks[i].array));
    }
    return INGOT_OK;
}

/* ---- Cutting samples ---- */

static bool ends_equal(const Shape *a, int a_from, const Shape *b, int b_from) {
    return a->rank >= a_from && a->rank - a_from == b->rank - b_from &&
           !memcmp(a->dims + a_from, b->dims + b_from, (size_t)(a->rank - a_from) * sizeof a->dims[0]);
}

/* Samples are stacked on a new first axis or joined along their own;
 * a lone one may lack a batch axis of 1. */
static Tensor take(RecordedArray *track, const Shape *like) {
    const Shape *shape = &track->array.shape;
    Tensor sample = track->array;
    int64_t step = ends_equal(shape, 1, like, 0) ? 1 : ends_equal(shape, 1, like, 1) ? like->dims[0] : 0;
    track->has_more = false;
    if (step > 0 && step <= shape->dims[0] - track->taken) {
        size_t item_bytes = tensor_bytes(&sample) / (size_t)shape->dims[0];
        sample.data = (char *)sample.data + (size_t)track->taken * item_bytes;
        sample.shape = *like;
        track->taken += step;
        track->has_more = track->taken < shape->dims[0];
    } else if (ends_equal(shape, 0, like, 1) && like->dims[0] == 1) {
        sample.shape = *like;
    }
    return sample;
}

static size_t tracks_with_more(const RecordedOutputs *recording) {
    size_t count = 0;
    for (size_t i = 0; i < output_count(recording); i++)
        count += recording->tracks[i].has_more;
    return count;
}

Status recording_next(RecordedOutputs *recording, const Tensor *like) {
    if (tracks_with_more(recording) == 0 && recording->next_part < recording->parts.count)
        TRY(load_part(recording, recording->parts.items[recording->next_part++], like));
    for (size_t i = 0; i < output_count(recording); i++) {
        if (!recording->tracks[i].has_more)
            return FAIL(INGOT_BAD_INPUT, "%s has output '%s' for only %zu sample%s, and the data has more",
                        recording->path, output_name(recording, i), recording->sample_count,
                        recording->sample_count == 1 ? "" : "s");
        recording->outputs[i] = take(&recording->tracks[i], &like[i].shape);
    }
    recording->sample_count++;
    return INGOT_OK;
}

Status recording_check_end(const RecordedOutputs *recording) {
    if (tracks_with_more(recording) == 0 && recording->next_part == recording->parts.count) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "%s holds more than the outputs for the data's %zu sample%s",
                recording->path, recording->sample_count, recording->sample_count == 1 ? "" : "s");
}

#include "data/samples/recorded_outputs.h"

#include <string.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "data/npy.h"

struct RecordedArray {
    char path[PATH_MAX + NAME_MAX];
    ArrayStream *stream;
    Tensor whole;
    int64_t taken; /* along its first axis */
    bool has_more;
};

/* ---- Finding the parts ---- */

/* Sets the output's path to NAME.raw or NAME.npy, if there is either. */
static bool find_file(const RecordedOutputs *recorded, const char *folder, size_t index) {
    const char *raw = recorded->raw_names[index];
    RecordedArray *array = &recorded->arrays[index];
    snprintf(array->path, sizeof array->path, "%s/%s", folder, raw);
    if (access(array->path, F_OK) == 0) return true;
    snprintf(array->path, sizeof array->path, "%s/%.*s.npy", folder, path_stem_length(raw), raw);
    return access(array->path, F_OK) == 0;
}

static Status find_parts(RecordedOutputs *recorded) {
    const char *path = recorded->path;
    if (!path_is_folder(path)) return LIST_PUSH(&recorded->parts, path);
    for (;;) {
        const char *folder = region_format(&recorded->region, "%s/Result_%zu", path, recorded->parts.count);
        TRY_ALLOC(folder);
        if (!path_is_folder(folder)) break;
        TRY(LIST_PUSH(&recorded->parts, folder));
    }
    if (recorded->parts.count) return INGOT_OK;
    if (find_file(recorded, path, 0)) return LIST_PUSH(&recorded->parts, path);
    TRY(path_list_folder(path, is_numpy_file, &recorded->region, &recorded->parts));
    if (recorded->parts.count) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "%s has no Result_0/%s, and no .npy or .npz files", path,
                recorded->raw_names[0]);
}

Status recorded_open(const char *path, const Graph *model, RawType raw_type, RecordedOutputs *recorded) {
    *recorded = (RecordedOutputs){path, model, raw_type};
    TRY_ALLOC(recorded->arrays = REGION_NEW(&recorded->region, RecordedArray, model->outputs.count));
    TRY_ALLOC(recorded->outputs = REGION_NEW(&recorded->region, Tensor, model->outputs.count));
    TRY(result_file_names(model, &recorded->region, &recorded->raw_names));
    return find_parts(recorded);
}

void recorded_close(RecordedOutputs *recorded) {
    for (size_t i = 0; recorded->arrays && i < recorded->model->outputs.count; i++)
        npy_close(recorded->arrays[i].stream);
    LIST_FREE(&recorded->parts);
    region_free(&recorded->region);
}

/* ---- Opening a part ---- */

/* Float32 or, where the user, its size or its bits say so, the output's own type. If that does not fit, it is
 * a row of floats. */
static Status open_raw(RecordedArray *array, const Tensor *like, RawType stated) {
    Tensor bytes;
    TRY(npy_open_raw(array->path, &array->stream, &bytes));
    size_t size = tensor_bytes(&bytes);
    array->whole = (Tensor){INGOT_FLOAT32, like->shape};
    bool is_native = size != tensor_bytes(&array->whole) ||
                     (size == tensor_bytes(like) && raw_holds_integers(&bytes, like->type));
    if (stated ? stated == RAW_NATIVE : is_native) array->whole.type = like->type;
    if (size == tensor_bytes(&array->whole)) return INGOT_OK;
    array->whole = (Tensor){INGOT_FLOAT32, {1, {(int64_t)(size / sizeof(float))}}};
    if (size % sizeof(float) == 0) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "%s has %zu bytes, so it does not hold float32", array->path, size);
}

/* By name, unless the file has one array and is for this output `alone`. */
static Status open_numpy(RecordedArray *array, const char *path, const char *name, bool alone) {
    SCOPED(region_free) Region region = {0};
    SCOPED(list_free) Texts keys = {0};
    TRY(npy_list(path, &region, &keys));
    const char *key = alone && keys.count == 1 ? keys.items[0] : texts_find(&keys, name);
    if (key || (alone && keys.count == 0)) return npy_open(path, key, &array->stream, &array->whole);
    return FAIL(INGOT_BAD_INPUT,
                "%s: there is no array '%s'; save each output under its name, in a .npz file", path, name);
}

static Status open_output(RecordedOutputs *recorded, const char *part, size_t index, const Tensor *like) {
    RecordedArray *array = &recorded->arrays[index];
    const char *name = recorded->model->outputs.items[index].name;
    npy_close(array->stream);
    *array = (RecordedArray){.has_more = true};
    if (!path_is_folder(part)) return open_numpy(array, part, name, recorded->model->outputs.count == 1);
    if (!find_file(recorded, part, index))
        return FAIL(INGOT_BAD_INPUT, "%s/%s is missing, for output '%s'", part, recorded->raw_names[index],
                    name);
    return is_numpy_file(array->path) ? open_numpy(array, array->path, name, true)
                                      : open_raw(array, like, recorded->raw_type);
}

/* ---- Cutting samples ---- */

static bool ends_equal(const Shape *a, int a_from, const Shape *b, int b_from) {
    return a->rank >= a_from && a->rank - a_from == b->rank - b_from &&
           !memcmp(a->dims + a_from, b->dims + b_from, (size_t)(a->rank - a_from) * sizeof a->dims[0]);
}

/* Samples are stacked on a new first axis or joined along their own; a lone one may lack a batch axis of 1.
 */
static Status take_sample(RecordedArray *array, const Shape *like, Tensor *sample) {
    const Shape *shape = &array->whole.shape;
    int64_t step = ends_equal(shape, 1, like, 0) ? 1 : ends_equal(shape, 1, like, 1) ? like->dims[0] : 0;
    bool is_cut = step > 0 && step <= shape->dims[0] - array->taken;
    *sample = array->whole;
    if (array->taken) sample->shape.dims[0] -= array->taken;
    if (is_cut || (ends_equal(shape, 0, like, 1) && like->dims[0] == 1 && !array->taken))
        sample->shape = *like;
    array->taken += step;
    array->has_more = is_cut && array->taken < shape->dims[0];
    return npy_next(array->stream, sample);
}

static bool has_more(const RecordedOutputs *recorded) {
    for (size_t i = 0; i < recorded->model->outputs.count; i++)
        if (recorded->arrays[i].has_more) return true;
    return false;
}

Status recorded_next(RecordedOutputs *recorded, const Tensor *like) {
    bool opens = !has_more(recorded) && recorded->next_part < recorded->parts.count;
    for (size_t i = 0; i < recorded->model->outputs.count; i++) {
        if (opens) TRY(open_output(recorded, recorded->parts.items[recorded->next_part], i, &like[i]));
        if (!recorded->arrays[i].has_more)
            return FAIL(INGOT_BAD_INPUT, "%s has output '%s' for only %zu sample%s, and the data has more",
                        recorded->path, recorded->model->outputs.items[i].name, recorded->sample_count,
                        recorded->sample_count == 1 ? "" : "s");
        TRY(take_sample(&recorded->arrays[i], &like[i].shape, &recorded->outputs[i]));
    }
    recorded->next_part += opens;
    recorded->sample_count++;
    return INGOT_OK;
}

Status recorded_check_end(const RecordedOutputs *recorded) {
    if (!has_more(recorded) && recorded->next_part == recorded->parts.count) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "%s holds more than the outputs for the data's %zu sample%s", recorded->path,
                recorded->sample_count, recorded->sample_count == 1 ? "" : "s");
}

/* Which array of a file belongs to an input, and how it divides into samples. */
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/report.h"
#include "base/text.h"
#include "data/samples/input_reader.h"
#include "edit/input_config.h"
#include "runtime/io/ports.h"
#include "vision/frame.h"

bool is_numpy_file(const char *path) {
    return text_has_extension(path, ".npy") || text_has_extension(path, ".npz");
}

bool is_array_file(const char *path) {
    return is_numpy_file(path) || text_has_extension(path, ".raw") || text_has_extension(path, ".bin");
}

static bool tells(const InputReader *reader) {
    return !reader->quiet && reader->next_file == 1;
}

/* ---- Keys ---- */

/* The N of Hailo's NET/input_layerN, or -1. */
static long hailo_number(const char *key) {
    static const char stem[] = "input_layer";
    const char *name = path_name(key);
    if (strncmp(name, stem, strlen(stem)) != 0) return -1;
    char *end;
    long number = strtol(name + strlen(stem), &end, 10);
    return *end || end == name + strlen(stem) ? -1 : number;
}

static const char *hailo_key(const Paths *keys, size_t input) {
    const char *found = NULL;
    for (size_t i = 0; i < keys->count; i++) {
        if (hailo_number(keys->items[i]) < 0) return NULL;
        size_t earlier = 0;
        for (size_t j = 0; j < keys->count; j++)
            earlier += hailo_number(keys->items[j]) < hailo_number(keys->items[i]);
        if (earlier == input) found = keys->items[i];
    }
    return found;
}

static Status fail_for_key(const InputReader *reader, const Paths *keys) {
    char list[512] = "";
    for (size_t i = 0, length = 0; i < keys->count && length < sizeof list; i++)
        length +=
            (size_t)snprintf(list + length, sizeof list - length, "%s'%s'", i ? ", " : "", keys->items[i]);
    return FAIL(INGOT_BAD_INPUT, "%s has no key '%s': it has %s, and the model's inputs are %s", reader->file,
                reader->input->name, list, input_names(reader->def->model).text);
}

static const char *find_key(const Paths *keys, const char *name) {
    for (size_t i = 0; name && i < keys->count; i++)
        if (!strcmp(keys->items[i], name)) return keys->items[i];
    return NULL;
}

static Status choose_key(InputReader *reader, const Paths *keys, const char **key) {
    size_t input_count = reader->def->model->inputs.count;
    bool has_only_parts = !reader->aimed && reader->part.count == (int64_t)input_count;
    bool is_sole = reader->aimed || input_count == 1 || has_only_parts;
    if ((*key = find_key(keys, reader->input->name))) return INGOT_OK;
    *key = find_key(keys, reader->part.whole);
    reader->form.holds_whole = *key || reader->for_whole || (has_only_parts && keys->count <= 1);
    if (keys->count == 0 && !is_sole)
        return FAIL(INGOT_BAD_INPUT,
                    "%s is one array, but the model's inputs are %s; give a .npz file with those keys, or "
                    "%s INPUT=PATH for each",
                    reader->file, input_names(reader->def->model).text, reader->flag);
    if (*key || keys->count == 0) return INGOT_OK;
    if (keys->count == input_count) *key = hailo_key(keys, reader->index);
    if (keys->count == 1 && is_sole) *key = keys->items[0];
    if (!*key) return fail_for_key(reader, keys);
    if (tells(reader)) report_info("%s: '%s' feeds input '%s'", reader->flag, *key, reader->input->name);
    return INGOT_OK;
}

static Status open_numpy(InputReader *reader, Tensor *whole) {
    Region region = {0};
    Paths keys = {0};
    const char *key;
    Status status = npy_list(reader->file, &region, &keys);
    if (status == INGOT_OK) status = choose_key(reader, &keys, &key);
    if (status == INGOT_OK) status = npy_open(reader->file, key, &reader->array, whole);
    LIST_FREE(&keys);
    region_free(&region);
    return status;
}

/* ---- Raw files ---- */

/* A raw file has only its size to say what it holds: the input's own type or, as vendors' tools write it,
 * float32. The size can also settle one free axis. With several, the shape is the one that was tuned for. */
Status raw_file_form(const ingot_port *port, size_t size, Tensor *tensor) {
    *tensor = (Tensor){port->type, port->opt_shape};
    Tensor floats = {INGOT_FLOAT32, port->opt_shape};
    size_t own_size = tensor_bytes(tensor);
    if (size == own_size) return INGOT_OK;
    int free_axes = 0, axis = 0;
    for (int i = 0; i < tensor->shape.rank; i++)
        if (port->min_shape.dims[i] != port->max_shape.dims[i]) free_axes++, axis = i;
    if (size == tensor_bytes(&floats)) {
        *tensor = floats;
        return free_axes == 0 ? INGOT_OK
                              : FAIL(INGOT_BAD_INPUT,
                                     "its %zu bytes could be float32 %s, or %s of another size; use a .npy "
                                     "file, or fix the shape",
                                     size, SHAPE_TEXT(&floats.shape), ingot_type_name(port->type));
    }
    size_t slice = free_axes == 1 && own_size ? own_size / (size_t)tensor->shape.dims[axis] : 0;
    if (!slice || !size || size % slice)
        return FAIL(
            INGOT_BAD_INPUT, "it has %zu bytes, but input '%s' (%s %s) takes %zu%s", size, port->name,
            ingot_type_name(port->type), SHAPE_TEXT(&tensor->shape), own_size,
            free_axes > 1
                ? "; for another shape, give a .npy file, or build with --shape or, for frames, --source-size"
                : "");
    tensor->shape.dims[axis] = (int64_t)(size / slice);
    return INGOT_OK;
}

/* A raw file is one sample. For the model itself it may also hold the model's own tensor, or one item. */
static Status open_raw(InputReader *reader, Tensor *whole) {
    TRY(file_read(reader->file, &reader->raw));
    const InputSpec *spec = reader->spec;
    ingot_port given = ports_given(reader->input, spec);
    Tensor forms[] = {
        {given.type, given.opt_shape}, {reader->input->tensor.type, spec->opt}, {INGOT_FLOAT32, spec->opt}};
    for (size_t i = 0; reader->wanted_form == AS_MODEL_TAKES && i < 2 * COUNT_OF(forms); i++) {
        *whole = forms[i % COUNT_OF(forms)];
        if (i >= COUNT_OF(forms) && whole->shape.rank == 4) whole->shape.dims[0] = 1;
        if (tensor_bytes(whole) == blob_size(reader->raw)) return INGOT_OK;
    }
    TRY_IN(raw_file_form(&given, blob_size(reader->raw), whole), "%s", reader->file);
    return INGOT_OK;
}

/* ---- Shapes ---- */

static Shape last_axes(const Shape *shape, int count) {
    Shape last = {count};
    memcpy(last.dims, shape->dims + shape->rank - count, (size_t)count * sizeof last.dims[0]);
    return last;
}

/* Whether the input takes these sizes on its last axes. */
static bool accepts(const InputSpec *spec, const Shape *last) {
    for (int i = 0, axis = spec->opt.rank - last->rank; i < last->rank; i++, axis++)
        if (last->dims[i] < spec->min.dims[axis] || last->dims[i] > spec->max.dims[axis]) return false;
    return true;
}

static bool has_batch(const InputSpec *spec) {
    return spec->opt.rank > (spec->has_recipe ? 3 : 0);
}

static int64_t least_batch(const InputSpec *spec) {
    return has_batch(spec) ? max64(spec->min.dims[0], 1) : 1;
}

static bool fit_format(InputReader *reader, const Shape *shape, ingot_pixel_format format, bool transposed) {
    int rank = frame_shape(format, false, 1, 2, 2).rank;
    if (shape->rank < rank || shape->rank > rank + 2) return false;
    Shape item = last_axes(shape, rank), pixels = item;
    if (transposed) pixels = (Shape){3, {item.dims[1], item.dims[2], item.dims[0]}};
    ingot_frame frame;
    int64_t count;
    if (frames_of_shape(format, &pixels, &frame, &count) != INGOT_OK) return false;
    reader->form = (ArrayForm){{reader->form.item.type, item},
                               shape_product(shape, 0, shape->rank - rank),
                               least_batch(reader->spec),
                               transposed,
                               .to_last = true,
                               .is_frame = true,
                               .format = format};
    return true;
}

static bool fit_frames(InputReader *reader, const Shape *shape) {
    const InputSpec *spec = reader->spec;
    ingot_pixel_format own = spec->pixel_format, packed = own == INGOT_PIXELS_BGR ? own : INGOT_PIXELS_RGB;
    Shape grey = *shape;
    if (grey.rank >= 3 && grey.dims[grey.rank - 1] == 1) grey.rank--;
    bool looks_packed = shape->rank >= 3 && shape->dims[shape->rank - 1] == 3;
    bool looks_planar = shape->rank >= 4 && shape->dims[shape->rank - 3] == 3;
    if (own == INGOT_PIXELS_YUV444) packed = own;
    if (looks_packed) return fit_format(reader, shape, packed, false);
    if (spec->takes_frames && !(looks_planar && spec->opt.dims[0] != 3) &&
        fit_format(reader, &grey, own, false))
        return true;
    if (shape->rank >= 3 && fit_format(reader, shape, packed, true)) return true;
    return spec->recipe.color == MODEL_GRAY && fit_format(reader, &grey, INGOT_PIXELS_GRAY, false);
}

/* An image may come with its channels at the other end. */
static bool fit_item(InputReader *reader, const Shape *item) {
    const InputSpec *spec = reader->spec;
    const int64_t *dims = item->dims;
    reader->form.item.shape = *item;
    if (item->rank != 3) return accepts(spec, item);
    bool wants_last = spec->has_recipe
                          ? spec->recipe.layout == LAYOUT_NHWC
                          : spec->opt.dims[spec->opt.rank - 1] < spec->opt.dims[spec->opt.rank - 3];
    Shape turned =
        wants_last ? (Shape){3, {dims[1], dims[2], dims[0]}} : (Shape){3, {dims[2], dims[0], dims[1]}};
    bool as_it_is = accepts(spec, item), when_turned = accepts(spec, &turned);
    reader->form.transposed = !as_it_is && when_turned;
    reader->form.to_last = wants_last;
    if (reader->form.transposed && tells(reader))
        report_info("%s is transposed from %s to %s for input '%s'", reader->file,
                    wants_last ? "NCHW" : "NHWC", wants_last ? "NHWC" : "NCHW", reader->input->name);
    if (as_it_is && when_turned && dims[0] == dims[2] && dims[0] > 1 && dims[0] <= 4 && tells(reader))
        report_warning("%s fits input '%s' as NCHW and as NHWC, so its layout is ambiguous. Is it "
                       "the model's? If not, transpose it",
                       reader->file, reader->input->name);
    return as_it_is || when_turned;
}

/* A first axis that is free need not be a batch. So unless the input is a lone image, an array that fits is
 * one sample, as a caller would give it; for the model, only where there are more such files. */
static bool keeps_first_axis(const InputReader *reader) {
    bool is_lone_image = reader->def->model->inputs.count == 1 && reader->spec->opt.rank >= 4;
    return !is_lone_image && (reader->wanted_form == AS_CALLER_GIVES || reader->files.count > 1);
}

static bool fit_tensors(InputReader *reader, const Shape *shape) {
    const InputSpec *spec = reader->spec;
    int rank = spec->opt.rank, item_rank = rank - has_batch(spec), outer = shape->rank - item_rank;
    if (outer < 0 || shape->rank > rank + 1) return false;
    Shape item = last_axes(shape, item_rank);
    if (!fit_item(reader, &item)) return false;
    reader->form.items = shape_product(shape, 0, outer);
    reader->form.batch = least_batch(spec);
    if (outer == 0 || !has_batch(spec) || (outer == 1 && !keeps_first_axis(reader))) return true;
    int64_t batch = shape->dims[outer - 1];
    if (batch >= reader->form.batch && batch <= spec->max.dims[0]) reader->form.batch = batch;
    return outer == 1 || batch == 1 || batch == reader->form.batch;
}

/* An input of 1x1xTxC, such as a sequence that a target has given four axes, also takes NxTxC. */
static bool fit_without_unit_axes(InputReader *reader, const Shape *shape) {
    const Shape *opt = &reader->spec->opt;
    if (opt->rank != 4 || opt->dims[0] != 1 || opt->dims[1] != 1) return false;
    Shape padded = {4, {1, 1, 1, 1}};
    int kept = opt->dims[2] == 1 ? 1 : 2;
    if (shape->rank < kept || shape->rank > 3) return false;
    memcpy(padded.dims + 4 - kept, shape->dims + shape->rank - kept, (size_t)kept * sizeof *padded.dims);
    padded.dims[0] = shape_product(shape, 0, shape->rank - kept);
    return fit_tensors(reader, &padded);
}

static Status fail_for_shape(const InputReader *reader, const Shape *found, const Shape *wanted) {
    return FAIL(INGOT_BAD_INPUT, "%s has the shape %s, which is not a number of samples for input '%s' (%s)",
                reader->file, SHAPE_TEXT(found), reader->input->name, SHAPE_TEXT(wanted));
}

static Status fail_for_type(const InputReader *reader, Type found, Type wanted) {
    return FAIL(INGOT_BAD_INPUT, "%s is %s, but input '%s' takes %s; convert and scale it first",
                reader->file, ingot_type_name(found), reader->input->name, ingot_type_name(wanted));
}

static Status fit_given_frames(InputReader *reader, const Tensor *whole) {
    const InputSpec *spec = reader->spec;
    if (whole->type != INGOT_UINT8 && !reader->raw) return fail_for_type(reader, whole->type, INGOT_UINT8);
    if (fit_format(reader, &whole->shape, spec->pixel_format, false)) return INGOT_OK;
    ingot_port given = ports_given(reader->input, spec);
    return fail_for_shape(reader, &whole->shape, &given.shape);
}

static Status check_type(const InputReader *reader, Type found) {
    Type wanted = reader->input->tensor.type;
    bool for_model = reader->wanted_form == AS_MODEL_TAKES;
    bool may_round = reader->raw || (for_model && reader->spec->has_recipe);
    if (type_is_float(found) != type_is_float(wanted) && !(type_is_float(found) ? may_round : for_model))
        return fail_for_type(reader, found, wanted);
    if (found == INGOT_UINT8 && type_is_float(wanted) && tells(reader))
        report_warning("the uint8 values in %s go into input '%s' unscaled. If they are pixels, give the "
                       "recipe: --scale, --mean and --std",
                       reader->file, reader->input->name);
    return INGOT_OK;
}

static Status fit_array(InputReader *reader, Tensor whole) {
    const InputSpec *spec = reader->spec;
    const Tensor *input = &reader->input->tensor;
    reader->form = (ArrayForm){{whole.type}};
    reader->next_item = 0;
    if (input_reader_keeps_frames(reader)) return fit_given_frames(reader, &whole);
    bool are_bytes = whole.type == INGOT_UINT8 && (spec->takes_frames || input->type != INGOT_UINT8);
    if (spec->has_recipe && (are_bytes || reader->has_pixels) && fit_frames(reader, &whole.shape))
        return INGOT_OK;
    if (!fit_tensors(reader, &whole.shape) && !fit_without_unit_axes(reader, &whole.shape))
        return fail_for_shape(reader, &whole.shape,
                              input->shape.rank == UNKNOWN ? &spec->opt : &input->shape);
    return check_type(reader, whole.type);
}

static Status fit_array_of_whole(InputReader *reader, Tensor whole) {
    Shape given = whole.shape;
    int64_t count = reader->part.count;
    if (given.rank > 4) {
        whole.shape = last_axes(&given, 4);
        whole.shape.dims[0] = shape_product(&given, 0, given.rank - 3);
    }
    TRY(fit_array(reader, whole));
    reader->form.holds_whole = true;
    if (reader->form.items % count == 0 && (given.rank <= 4 || given.dims[given.rank - 4] == count))
        return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT,
                "%s has the shape %s, which is not a number of samples for the %lld parts of input '%s'",
                reader->file, SHAPE_TEXT(&given), (long long)count, reader->part.whole);
}

Status input_reader_open_array(InputReader *reader) {
    Tensor whole = {0};
    reader->form.holds_whole = false;
    TRY(is_numpy_file(reader->file) ? open_numpy(reader, &whole) : open_raw(reader, &whole));
    return (reader->form.holds_whole ? fit_array_of_whole : fit_array)(reader, whole);
}

/* Which array of a file belongs to an input, and how it divides into samples. docs/samples.md has the rules.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/path.h"
#include "base/report.h"
#include "data/samples/input_reader.h"
#include "edit/input_config.h"
#include "runtime/io/ports.h"
#include "vision/frame.h"

typedef enum ReaderNote {
    NOTE_KEY = 1,
    NOTE_TRANSPOSED = 2
} ReaderNote;

/* Each note is given once, for the first file that calls for it. */
static bool is_due(InputReader *reader, ReaderNote note) {
    bool due = !reader->quiet && !(reader->notes_given & note);
    reader->notes_given |= note;
    return due;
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

static const char *hailo_key(const Texts *keys, size_t input) {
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

static Status fail_for_key(const InputReader *reader, const Texts *keys) {
    char list[512] = "";
    for (size_t i = 0, length = 0; i < keys->count && length < sizeof list; i++)
        length +=
            (size_t)snprintf(list + length, sizeof list - length, "%s'%s'", i ? ", " : "", keys->items[i]);
    return FAIL(INGOT_BAD_INPUT, "%s has no key '%s': it has %s, and the model's inputs are %s", reader->file,
                reader->input->name, list, input_names(reader->def->model).text);
}

/* Also settles the stride. A .npy or raw file has no keys. */
static Status choose_key(InputReader *reader, const Texts *keys, const char **key) {
    size_t input_count = reader->def->model->inputs.count;
    bool has_only_parts = !reader->aimed && reader->part.count == (int64_t)input_count;
    bool is_sole = reader->aimed || input_count == 1 || has_only_parts;
    reader->stride = 1;
    if ((*key = texts_find(keys, reader->input->name))) return INGOT_OK;
    *key = texts_find(keys, reader->part.whole);
    if (*key || reader->for_whole || (has_only_parts && keys->count <= 1))
        reader->stride = reader->part.count;
    if (keys->count == 0 && !is_sole)
        return FAIL(INGOT_BAD_OPTION,
                    "%s is one array, but the model's inputs are %s; say which input it is, with %s "
                    "INPUT=PATH, or give a .npz file with those keys",
                    reader->file, input_names(reader->def->model).text, reader->flag);
    if (*key || keys->count == 0) return INGOT_OK;
    if (keys->count == input_count) *key = hailo_key(keys, reader->index);
    if (keys->count == 1 && is_sole) *key = keys->items[0];
    if (!*key) return fail_for_key(reader, keys);
    if (is_due(reader, NOTE_KEY))
        report_info("%s: '%s' feeds input '%s'", reader->flag, *key, reader->input->name);
    return INGOT_OK;
}

static Status open_numpy(InputReader *reader, Tensor *whole) {
    SCOPED(region_free) Region region = {0};
    SCOPED(list_free) Texts keys = {0};
    const char *key;
    TRY(npy_list(reader->file, &region, &keys));
    TRY(choose_key(reader, &keys, &key));
    return npy_open(reader->file, key, &reader->array, whole);
}

static Status open_raw(InputReader *reader, Tensor *whole) {
    Tensor bytes;
    TRY(choose_key(reader, &(Texts){0}, &(const char *){NULL}));
    if (reader->stride > 1)
        return FAIL(INGOT_BAD_INPUT,
                    "%s is raw, so it does not say how it holds the parts of input '%s'; give a .npy file, "
                    "or a file for each part",
                    reader->file, reader->part.whole);
    TRY(npy_open_raw(reader->file, &reader->array, &bytes));
    TRY_IN(input_reader_fit_raw(reader, &bytes, whole), "%s", reader->file);
    return INGOT_OK;
}

/* ---- Batches ---- */

static Shape last_axes(const Shape *shape, int count) {
    Shape last = {count};
    memcpy(last.dims, shape->dims + shape->rank - count, (size_t)count * sizeof last.dims[0]);
    return last;
}

static bool has_batch(const InputSpec *spec) {
    return spec->opt.rank > (spec->has_recipe ? 3 : 0);
}

/* The last `item_rank` axes are one item, and those before them are divided into samples. Each sample has the
 * input's smallest batch, unless the array `keeps` its own, is a line of a list, or is AS_ONE_CALL; in the
 * last case the engine checks that batch. Gives the array's own batch. */
static int64_t divide_into_samples(InputReader *reader, const Shape *shape, int item_rank, bool keeps) {
    const InputSpec *spec = reader->spec;
    int outer = shape->rank - item_rank;
    int64_t own = has_batch(spec) && outer > 0 ? shape->dims[outer - 1] / reader->stride : 1;
    int64_t least = has_batch(spec) ? max64(spec->min.dims[0], 1) : 1;
    keeps |= reader->listed && reader->form == AS_CALLER_GIVES;
    keeps &= own >= least && own <= spec->max.dims[0];
    reader->layout.item.shape = last_axes(shape, item_rank);
    reader->layout.items = shape_product(shape, 0, outer);
    reader->layout.batch = keeps || reader->form == AS_ONE_CALL ? own : least;
    return own;
}

/* ---- Pixels ---- */

static bool fit_format(InputReader *reader, const Shape *shape, ingot_pixel_format format, bool planar) {
    int rank = frame_shape(format, false, 1, 2, 2).rank;
    if (shape->rank < rank || shape->rank > rank + 2) return false;
    Shape pixels = last_axes(shape, rank);
    if (planar) pixels = (Shape){3, {pixels.dims[1], pixels.dims[2], pixels.dims[0]}};
    if (frames_of_shape(format, &pixels, &(ingot_frame){0}, &(int64_t){0}) != INGOT_OK) return false;
    reader->layout = (ArrayLayout){reader->layout.item, .transposed = planar, .to_last = true,
                                   .is_frame = true, .format = format};
    divide_into_samples(reader, shape, rank, false);
    reader->layout.lacks_batch_axis = shape->rank == rank && reader->layout.batch == 1;
    return reader->layout.batch > 0;
}

/* In this order: packed colour, the input's own pixel format, planar colour, grey. */
static bool fit_frames(InputReader *reader, const Shape *shape) {
    const InputSpec *spec = reader->spec;
    ingot_pixel_format own = spec->pixel_format;
    ingot_pixel_format colour =
        own == INGOT_PIXELS_BGR || own == INGOT_PIXELS_YUV444 ? own : INGOT_PIXELS_RGB;
    Shape grey = *shape;
    if (grey.rank >= 3 && grey.dims[grey.rank - 1] == 1) grey.rank--;
    bool looks_planar = shape->rank >= 4 && shape->dims[shape->rank - 3] == 3 && spec->opt.dims[0] != 3;
    if (shape->rank >= 3 && shape->dims[shape->rank - 1] == 3)
        return fit_format(reader, shape, colour, false);
    if (spec->takes_frames && !looks_planar && fit_format(reader, &grey, own, false)) return true;
    if (fit_format(reader, shape, colour, true)) return true;
    return spec->recipe.color == MODEL_GRAY && fit_format(reader, &grey, INGOT_PIXELS_GRAY, false);
}

/* ---- Tensors ---- */

/* Whether the input takes these sizes on its last axes. */
static bool accepts(const InputSpec *spec, const Shape *last) {
    for (int i = 0, axis = spec->opt.rank - last->rank; i < last->rank; i++, axis++)
        if (last->dims[i] < spec->min.dims[axis] || last->dims[i] > spec->max.dims[axis]) return false;
    return true;
}

/* An image may come with its channels at the other end. A shape that the input takes is the input's own. */
static bool fit_item(InputReader *reader, const Shape *item) {
    const InputSpec *spec = reader->spec;
    const int64_t *dims = item->dims;
    if (item->rank != 3 || reader->is_raw) return accepts(spec, item);
    bool wants_last = spec->has_recipe
                          ? spec->recipe.layout == LAYOUT_NHWC
                          : spec->opt.dims[spec->opt.rank - 1] < spec->opt.dims[spec->opt.rank - 3];
    Shape turned =
        wants_last ? (Shape){3, {dims[1], dims[2], dims[0]}} : (Shape){3, {dims[2], dims[0], dims[1]}};
    bool as_it_is = accepts(spec, item), when_turned = accepts(spec, &turned);
    reader->layout.transposed = !as_it_is && when_turned;
    reader->layout.to_last = wants_last;
    reader->layout.fits_either_way =
        as_it_is && when_turned && dims[0] == dims[2] && dims[0] == 3 && dims[1] > 4;
    return as_it_is || when_turned;
}

/* A free first axis need not be a batch, so an array that fits the input is one sample. It is cut up only
 * for a model with a single image input, or if it is an input's only file of calibration data. */
static bool keeps_first_axis(const InputReader *reader) {
    bool is_lone_image = reader->def->model->inputs.count == 1 && reader->spec->opt.rank >= 4;
    return !is_lone_image && (reader->form != AS_MODEL_TAKES || reader->files.count > 1);
}

static bool fit_tensors(InputReader *reader, const Shape *shape) {
    int rank = reader->spec->opt.rank, item_rank = rank - has_batch(reader->spec);
    if (shape->rank < item_rank || shape->rank > rank + 1) return false;
    bool is_stacked = shape->rank > rank;
    int64_t own = divide_into_samples(reader, shape, item_rank, is_stacked || keeps_first_axis(reader));
    return fit_item(reader, &reader->layout.item.shape) &&
           (!is_stacked || own == 1 || own == reader->layout.batch);
}

/* A grey 1xHxW also takes HxW. 1x1xTxC, such as a sequence that a target has given four axes, takes NxTxC. */
static bool fit_without_unit_axes(InputReader *reader, const Shape *shape) {
    const Shape *opt = &reader->spec->opt;
    if (opt->rank == 3 && shape->rank == 2)
        return fit_tensors(reader, &(Shape){3, {1, shape->dims[0], shape->dims[1]}});
    if (opt->rank != 4 || opt->dims[0] != 1 || opt->dims[1] != 1) return false;
    Shape padded = {4, {1, 1, 1, 1}};
    int kept = opt->dims[2] == 1 ? 1 : 2;
    if (shape->rank < kept || shape->rank > 3) return false;
    memcpy(padded.dims + 4 - kept, shape->dims + shape->rank - kept, (size_t)kept * sizeof *padded.dims);
    padded.dims[0] = shape_product(shape, 0, shape->rank - kept);
    return fit_tensors(reader, &padded);
}

/* ---- The whole array ---- */

static Status fail_for_shape(const InputReader *reader, const Shape *shape) {
    ingot_port port = ports_given(reader->input, reader->spec);
    if (reader->form == AS_ONE_CALL && reader->stride == 1)
        TRY_IN(port_check_given_shape(&port, reader->spec, shape), "%s", reader->file);
    if (reader->spec->takes_frames && reader->form == AS_MODEL_TAKES) port.shape = reader->spec->opt;
    return FAIL(INGOT_BAD_INPUT, "%s has the shape %s, which is not a number of samples for input '%s' (%s)",
                reader->file, SHAPE_TEXT(shape), reader->input->name, SHAPE_TEXT(&port.shape));
}

/* Floats stay floats, and integers and booleans do not become them. The exceptions are raw float32, which
 * vendors' tools write for any type, and calibration data, where either may stand for the other. */
static Status check_type(const InputReader *reader, Type found, Type wanted) {
    bool calibrates = reader->form == AS_MODEL_TAKES && (!type_is_float(found) || reader->spec->has_recipe);
    if (type_is_float(found) != type_is_float(wanted) && !reader->is_raw && !calibrates)
        return FAIL(INGOT_BAD_INPUT, "%s is %s, but input '%s' takes %s; convert and scale it first",
                    reader->file, ingot_type_name(found), reader->input->name, ingot_type_name(wanted));
    const Shape *item = &reader->layout.item.shape;
    bool is_picture = item->rank == 3 &&
                      (min64(item->dims[0], item->dims[2]) == 1 || item->dims[0] == 3 || item->dims[2] == 3);
    if (found == INGOT_UINT8 && type_is_float(wanted) && is_picture)
        return FAIL(
            INGOT_BAD_OPTION,
            "%s holds uint8 pixels, which would go into input '%s' unscaled; give the training code's "
            "--scale, --mean and --std, or --scale 1 if the model takes 0-255",
            reader->file, reader->input->name);
    return INGOT_OK;
}

/* For an input with a recipe, uint8 is pixels, unless the input's own integers could be meant. */
static bool may_be_pixels(const InputReader *reader, const Tensor *whole) {
    const InputSpec *spec = reader->spec;
    Type type = reader->input->tensor.type;
    if (!spec->has_recipe || whole->type != INGOT_UINT8) return reader->has_pixels;
    if (spec->takes_frames || type_is_float(type)) return true;
    if (type == INGOT_UINT8 || whole->shape.rank < 3) return type != INGOT_UINT8;
    Shape item = last_axes(&whole->shape, 3);
    return reader->form == AS_MODEL_TAKES || !accepts(spec, &item);
}

static Status fit_array(InputReader *reader, const Tensor *whole) {
    const Shape *shape = &whole->shape;
    const ArrayLayout *layout = &reader->layout;
    reader->layout = (ArrayLayout){{whole->type}};
    if (input_reader_keeps_frames(reader)) {
        TRY(check_type(reader, whole->type, INGOT_UINT8));
        if (!fit_frames(reader, shape)) return fail_for_shape(reader, shape);
        if (layout->format == reader->spec->pixel_format) return INGOT_OK;
        return FAIL(INGOT_BAD_INPUT,
                    "%s has the shape %s, which looks like %s, but input '%s' takes frames in %s",
                    reader->file, SHAPE_TEXT(shape), name_of(&pixel_format_names, layout->format),
                    reader->input->name, name_of(&pixel_format_names, reader->spec->pixel_format));
    }
    if (may_be_pixels(reader, whole) && fit_frames(reader, shape)) {
        if (!layout->transposed || shape->rank > 3 || reader->spec->recipe.color != MODEL_GRAY)
            return INGOT_OK;
        return FAIL(INGOT_BAD_INPUT,
                    "%s has the shape %s, which could be one colour picture or three grey ones; store it as "
                    "HxWx3 or 3xHxWx1",
                    reader->file, SHAPE_TEXT(shape));
    }
    reader->layout = (ArrayLayout){{whole->type}};
    if (!fit_tensors(reader, shape) && !fit_without_unit_axes(reader, shape))
        return fail_for_shape(reader, shape);
    if (layout->fits_either_way && reader->form == AS_MODEL_TAKES)
        return FAIL(
            INGOT_BAD_INPUT,
            "%s has the shape %s, which is ambiguous: input '%s' takes it as NCHW and as NHWC; give the "
            "input's own shape with --shape",
            reader->file, SHAPE_TEXT(shape), reader->input->name);
    return check_type(reader, whole->type, reader->input->tensor.type);
}

/* Whether an array of five or more axes has one item of each part in turn. A split on the first axis puts
 * the parts before their own batch, which must then be 1. */
static bool interleaves_parts(const InputReader *reader, const Shape *shape) {
    int64_t outer = shape->dims[shape->rank - 5], inner = shape->dims[shape->rank - 4];
    if (reader->part.axis == 0 && (inner == 1 || reader->spec->max.dims[0] > 1))
        return outer == reader->stride && inner == 1;
    return inner == reader->stride;
}

static Status fit_array_of_parts(InputReader *reader, Tensor whole) {
    Shape given = whole.shape;
    if (given.rank > 4) {
        whole.shape = last_axes(&given, 4);
        whole.shape.dims[0] = shape_product(&given, 0, given.rank - 3);
    }
    TRY(fit_array(reader, &whole));
    if (reader->layout.items % reader->stride == 0 && (given.rank <= 4 || interleaves_parts(reader, &given)))
        return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT,
                "%s has the shape %s, which is not a number of samples for the %" PRId64
                " parts of input '%s'; give an array for each part",
                reader->file, SHAPE_TEXT(&given), reader->stride, reader->part.whole);
}

Status input_reader_open_array(InputReader *reader) {
    const ArrayLayout *layout = &reader->layout;
    const char *file = reader->file = reader->files.items[reader->next_file++];
    reader->is_raw = !is_numpy_file(file) && (reader->listed || is_array_file(file));
    Tensor whole = {0};
    TRY(reader->is_raw ? open_raw(reader, &whole) : open_numpy(reader, &whole));
    TRY(reader->stride > 1 ? fit_array_of_parts(reader, whole) : fit_array(reader, &whole));
    if (reader->form == AS_ONE_CALL && layout->items != layout->batch * reader->stride)
        return FAIL(INGOT_BAD_INPUT,
                    "%s has the shape %s, which is not one sample for input '%s'; for several, give "
                    "--input-list a file for each",
                    file, SHAPE_TEXT(&whole.shape), reader->input->name);
    if (layout->transposed && !layout->is_frame && is_due(reader, NOTE_TRANSPOSED))
        report_info("%s is transposed from %s to %s for input '%s'", file, layout->to_last ? "NCHW" : "NHWC",
                    layout->to_last ? "NHWC" : "NCHW", reader->input->name);
    return INGOT_OK;
}

#include "data/samples/input_reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/report.h"
#include "edit/edits.h"
#include "vision/frame.h"
#include "vision/preprocess/preprocess.h"

/* Shapes the sample for items like `item`, of which this is number `index`, and says where that one goes. */
static Status place_item(InputReader *reader, const Shape *item, int64_t index, Tensor *place) {
    bool keeps_frames = input_reader_keeps_frames(reader);
    int rank = keeps_frames ? item->rank + !reader->layout.lacks_batch_axis : reader->spec->opt.rank;
    Shape shape = {rank, {reader->layout.batch}};
    memcpy(shape.dims + rank - item->rank, item->dims, (size_t)item->rank * sizeof item->dims[0]);
    if (index > 0 && !shape_equal(&shape, &reader->sample.shape))
        return FAIL(INGOT_BAD_INPUT, "%s does not have the size of the others in its batch", reader->file);
    TRY(shape_check(&shape));
    reader->sample = (Tensor){keeps_frames ? INGOT_UINT8 : reader->input->tensor.type, shape};
    TRY(LIST_RESERVE(&reader->sample_bytes, tensor_bytes(&reader->sample) + 1));
    reader->sample.data = reader->sample_bytes.items;
    *place = (Tensor){reader->sample.type, *item};
    place->data = reader->sample_bytes.items + (size_t)index * tensor_bytes(place);
    return INGOT_OK;
}

/* Frames always fill the opt shape, so that one plan serves them all. */
static Status take_frame(InputReader *reader, const ingot_frame *frame, int64_t index, bool wanted) {
    const InputSpec *spec = reader->spec;
    const int64_t *dims = spec->opt.dims + spec->opt.rank - 3;
    Tensor place;
    TRY(place_item(reader, &(Shape){3, {dims[0], dims[1], dims[2]}}, index, &place));
    reader->prepared = false;
    if (!wanted) return INGOT_OK;
    ImageAxes axes = recipe_axes(&spec->recipe, 3);
    Preprocess job = {&spec->recipe, .type = place.type};
    TRY(isa_select(&job.isa));
    TRY_IN(frame_resolve(frame, spec->recipe.yuv, &job.frame), "%s", reader->file);
    job.placement =
        place_frame(&spec->recipe, frame->height, frame->width, dims[axes.height], dims[axes.width]);
    TRY(LIST_RESERVE(&reader->scratch, preprocess_scratch_bytes(&job, 1)));
    preprocess_run(&job, NULL, reader->scratch.items, place.data);
    return INGOT_OK;
}

/* ---- Pictures ---- */

static Status read_picture(InputReader *reader, const Picture **picture) {
    SourceReaderOptions options = {reader->spec->video_color, .bit_depth = reader->spec->bit_depth};
    if (!reader->pictures) TRY(reader_open(&reader->files, &options, &reader->pictures));
    for (Status status; (status = reader_next(reader->pictures, picture)) != INGOT_OK;
         reader->skipped_count++) {
        if (reader->never_skips || status_is_fatal(status)) return status;
        if (!reader->quiet) report_warning("%s; skipped", ingot_error_message());
    }
    return INGOT_OK;
}

static Status next_picture(InputReader *reader, int64_t index, bool wanted, bool *found) {
    const Picture *picture;
    TRY(read_picture(reader, &picture));
    if (!(*found = picture)) return INGOT_OK;
    reader->file = reader->files.items[picture->source];
    reader->is_live = picture->kind == SOURCE_LIVE;
    reader->known_left =
        reader->files.count - picture->source - 1 + (size_t)max64(picture->count - picture->number - 1, 0);
    if (reader->form == AS_CALLER_GIVES && reader->def->model->inputs.count == 1) {
        reader->frame = &picture->frame;
        return INGOT_OK;
    }
    const InputSpec *spec = reader->spec;
    reader->layout.batch = spec->opt.rank == 4 ? max64(spec->min.dims[0], 1) : 1;
    return take_frame(reader, &picture->frame, index, wanted);
}

/* ---- Arrays ---- */

static void close_array(InputReader *reader) {
    npy_close(TAKE(reader->array));
    reader->next_item = reader->layout.items = 0;
}

/* Floats may be rounded, but must stay finite; integers must keep their values. */
static Status convert_item(const InputReader *reader, const Tensor *from, const Tensor *to) {
    if (from->type == to->type) {
        memcpy(to->data, from->data, tensor_bytes(to));
        return INGOT_OK;
    }
    bool rounds = !type_is_float(to->type) && reader->form == AS_MODEL_TAKES && reader->spec->has_recipe;
    for (int64_t i = 0, count = shape_count(&from->shape); i < count; i++) {
        double value = rounds ? rint(tensor_get_real(from, i)) : tensor_get_real(from, i);
        if (type_is_float(from->type))
            tensor_set_real(to, i, value);
        else
            tensor_set_integer(to, i, tensor_get_integer(from, i));
        double stored = tensor_get_real(to, i);
        if (type_is_float(to->type) ? isfinite(value) && !isfinite(stored) : stored != value)
            return FAIL(INGOT_BAD_INPUT, "%s holds %g, which does not fit in %s for input '%s'", reader->file,
                        value, ingot_type_name(to->type), reader->input->name);
    }
    return INGOT_OK;
}

static Status take_item(InputReader *reader, int64_t index, bool wanted) {
    const ArrayLayout *layout = &reader->layout;
    Tensor item = layout->item, place;
    region_free(&reader->item_region);
    if (layout->transposed)
        TRY(tensor_change_layout(&reader->item_region, layout->to_last ? LAYOUT_NHWC : LAYOUT_NCHW, &item));
    if (!layout->is_frame || input_reader_keeps_frames(reader)) {
        reader->prepared = true;
        TRY(place_item(reader, &item.shape, index, &place));
        return wanted ? convert_item(reader, &item, &place) : INGOT_OK;
    }
    TRY(tensor_create(&reader->item_region, INGOT_UINT8, &item.shape, &place));
    if (wanted) TRY(convert_item(reader, &item, &place));
    ingot_frame frame;
    TRY(frames_of_shape(layout->format, &place.shape, &frame, &(int64_t){0}));
    frame.planes[0] = place.data;
    return take_frame(reader, &frame, index, wanted);
}

/* Of a whole split input, this passes over the other parts' items. */
static Status read_item(InputReader *reader, int64_t index, bool wanted) {
    for (int64_t part = 0; part < reader->stride; part++, reader->next_item++) {
        TRY(npy_next(reader->array, &reader->layout.item));
        if (reader->stride == 1 || part == reader->part.index) TRY(take_item(reader, index, wanted));
    }
    return INGOT_OK;
}

static Status next_of_arrays(InputReader *reader, int64_t index, bool wanted, bool *found) {
    while (reader->next_item == reader->layout.items) {
        close_array(reader);
        if (!(*found = reader->next_file < reader->files.count)) return INGOT_OK;
        TRY(input_reader_open_array(reader));
    }
    *found = true;
    TRY(read_item(reader, index, wanted));
    int64_t samples_left = (reader->layout.items - reader->next_item) / reader->layout.batch / reader->stride;
    reader->known_left = reader->files.count - reader->next_file + (size_t)samples_left;
    return INGOT_OK;
}

/* ---- Samples ---- */

Status input_reader_next(InputReader *reader, bool wanted, bool *found) {
    int64_t index = 0;
    do {
        TRY((reader->has_pictures ? next_picture : next_of_arrays)(reader, index, wanted, found));
    } while (*found && ++index < reader->layout.batch);
    if (!*found && index > 0 && !reader->quiet)
        report_warning("%s: input '%s' takes batches of %" PRId64 ", so the last %" PRId64
                       " in %s are not used",
                       reader->flag, reader->input->name, reader->layout.batch, index, reader->file);
    return INGOT_OK;
}

Status input_reader_read_all(InputReader *reader) {
    if (reader->files.count > 1)
        return FAIL(INGOT_BAD_OPTION, "input '%s' is given twice: in %s and %s", reader->input->name,
                    reader->files.items[0], reader->files.items[1]);
    TRY(input_reader_open_array(reader));
    const Shape *item = &reader->layout.item.shape;
    if (reader->layout.batch == 0 || shape_count(item) == 0) return place_item(reader, item, 0, &(Tensor){0});
    for (int64_t index = 0; index < reader->layout.batch; index++)
        TRY(read_item(reader, index, true));
    return INGOT_OK;
}

void input_reader_rewind(InputReader *reader) {
    close_array(reader);
    reader_close(TAKE(reader->pictures));
    reader->next_file = reader->skipped_count = 0;
    reader->repeats = false;
}

void input_reader_free(InputReader *reader) {
    input_reader_rewind(reader);
    region_free(&reader->item_region);
    LIST_FREE(&reader->files);
    LIST_FREE(&reader->sample_bytes);
    LIST_FREE(&reader->scratch);
}

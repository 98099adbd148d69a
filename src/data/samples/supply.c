#include "data/samples/supply.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/report.h"
#include "vision/frame.h"
#include "vision/preprocess/preprocess.h"

void recipe_extent(const Recipe *recipe, float *low, float *high) {
    *low = INFINITY, *high = -INFINITY;
    for (int c = 0; c < (recipe->color == MODEL_GRAY ? 1 : 3); c++) {
        *low = fminf(*low, -recipe->mean[c] / recipe->std[c]);
        *high = fmaxf(*high, (255 / recipe->scale - recipe->mean[c]) / recipe->std[c]);
    }
}

/* Shapes the sample for items like `item`, of which this is number `index`, and says where that one goes. */
static Status place_item(Supply *supply, const Shape *item, int64_t index, int64_t batch, Tensor *place) {
    bool keeps_frames = supply_keeps_frames(supply);
    Shape shape = {keeps_frames ? item->rank + 1 : supply_spec(supply)->opt.rank, {batch}};
    memcpy(shape.dims + shape.rank - item->rank, item->dims, (size_t)item->rank * sizeof item->dims[0]);
    if (index > 0 && !shape_equal(&shape, &supply->sample.shape))
        return FAIL(INGOT_BAD_INPUT, "%s does not have the size of the others in its batch", supply->file);
    TRY(shape_check(&shape));
    supply->sample = (Tensor){keeps_frames ? INGOT_UINT8 : supply_input(supply)->tensor.type, shape};
    TRY(LIST_RESERVE(&supply->sample_bytes, tensor_bytes(&supply->sample) + 1));
    supply->sample.data = supply->sample_bytes.items;
    *place = (Tensor){supply->sample.type, *item};
    place->data = supply->sample_bytes.items + (size_t)index * tensor_bytes(place);
    return INGOT_OK;
}

/* Frames always fill the opt shape, so that one plan serves them all. */
static Status take_frame(Supply *supply, const ingot_frame *frame, int64_t index, bool wanted) {
    const InputSpec *spec = supply_spec(supply);
    const int64_t *dims = spec->opt.dims + spec->opt.rank - 3;
    Tensor place;
    TRY(place_item(supply, &(Shape){3, {dims[0], dims[1], dims[2]}}, index, supply->form.batch, &place));
    supply->prepared = false;
    if (!wanted) return INGOT_OK;
    ImageAxes axes = recipe_axes(&spec->recipe, 3);
    Preprocess job = {&spec->recipe, .type = place.type};
    TRY(isa_select(&job.isa));
    TRY_IN(frame_resolve(frame, spec->recipe.yuv, &job.frame), "%s", supply->file);
    job.placement =
        place_frame(&spec->recipe, frame->height, frame->width, dims[axes.height], dims[axes.width]);
    TRY(LIST_RESERVE(&supply->scratch, preprocess_scratch_bytes(&job, 1)));
    preprocess_run(&job, NULL, supply->scratch.items, place.data);
    return INGOT_OK;
}

/* ---- Pictures ---- */

static Status read_picture(Supply *supply, const Picture **picture) {
    if (!supply->reader)
        TRY(reader_open(&supply->files, &(SourceReaderOptions){supply_spec(supply)->recipe.yuv},
                        &supply->reader));
    for (Status status; (status = reader_next(supply->reader, picture)) != INGOT_OK;
         supply->skipped_count++) {
        if (supply->never_skips || status == INGOT_CANCELLED || status == INGOT_OUT_OF_MEMORY) return status;
        if (!supply->quiet) report_warning("%s; skipped", ingot_error_message());
    }
    return INGOT_OK;
}

static Status next_picture(Supply *supply, int64_t index, bool wanted, bool *found) {
    const Picture *picture;
    TRY(read_picture(supply, &picture));
    if (!(*found = picture)) return INGOT_OK;
    supply->file = supply->files.items[picture->source];
    if (source_kind(supply->file) == SOURCE_LIVE) {
        region_free(&supply->title);
        TRY_ALLOC(supply->file = source_title(supply->file, &supply->title));
    }
    supply->is_live = picture->kind == SOURCE_LIVE;
    supply->known_left =
        supply->files.count - picture->source - 1 + (size_t)max64(picture->count - picture->number - 1, 0);
    if (supply->wanted_form == AS_CALLER_GIVES && supply->def->model->inputs.count == 1) {
        supply->frame = &picture->frame;
        return INGOT_OK;
    }
    const InputSpec *spec = supply_spec(supply);
    supply->form.batch = spec->opt.rank == 4 ? max64(spec->min.dims[0], 1) : 1;
    return take_frame(supply, &picture->frame, index, wanted);
}

/* ---- Arrays ---- */

static void close_array(Supply *supply) {
    npy_close(supply->array);
    blob_release(supply->raw);
    supply->array = NULL;
    supply->raw = NULL;
    supply->next_item = supply->form.items = 0;
}

static Shape item_shape(const ArrayForm *form) {
    const int64_t *dims = form->item.shape.dims;
    if (!form->transposed) return form->item.shape;
    return form->to_last ? (Shape){3, {dims[1], dims[2], dims[0]}} : (Shape){3, {dims[2], dims[0], dims[1]}};
}

/* Moving the channels to the other end transposes a matrix. */
static Status convert_item(const Supply *supply, const Tensor *to) {
    const Tensor *from = &supply->form.item;
    const ArrayForm *form = &supply->form;
    int64_t count = shape_count(&from->shape);
    if (!form->transposed && from->type == to->type) {
        memcpy(to->data, from->data, tensor_bytes(to));
        return INGOT_OK;
    }
    bool rounds = type_is_float(from->type) && !type_is_float(to->type);
    int64_t rows = form->transposed ? shape_product(&from->shape, 0, form->to_last ? 1 : 2) : 1;
    for (int64_t row = 0, i = 0; row < rows; row++)
        for (int64_t place = row; place < count; place += rows) {
            double value = rounds ? rint(tensor_get_real(from, i++)) : tensor_get_real(from, i++);
            tensor_set_real(to, place, value);
            double stored = tensor_get_real(to, place);
            if (type_is_float(to->type) ? isfinite(value) && !isfinite(stored) : stored != value)
                return FAIL(INGOT_BAD_INPUT, "%s holds %g, which does not fit in %s for input '%s'",
                            supply->file, value, ingot_type_name(to->type), supply_input(supply)->name);
        }
    return INGOT_OK;
}

static Status read_item(Supply *supply) {
    Tensor *item = &supply->form.item;
    size_t bytes = tensor_bytes(item);
    TRY(LIST_RESERVE(&supply->item_bytes, bytes + 1));
    item->data = supply->item_bytes.items;
    int64_t number = supply->next_item++;
    if (supply->array) return npy_next(supply->array, item);
    memcpy(item->data, (char *)blob_data(supply->raw) + (size_t)number * bytes, bytes);
    return INGOT_OK;
}

static Status take_item(Supply *supply, int64_t index, bool wanted) {
    const ArrayForm *form = &supply->form;
    Tensor place = {INGOT_UINT8, item_shape(form)};
    if (!form->is_frame || supply_keeps_frames(supply)) {
        supply->prepared = true;
        Shape shape = place.shape;
        TRY(place_item(supply, &shape, index, form->batch, &place));
        return wanted ? convert_item(supply, &place) : INGOT_OK;
    }
    TRY(LIST_RESERVE(&supply->frame_bytes, tensor_bytes(&place) + 1));
    place.data = supply->frame_bytes.items;
    if (wanted) TRY(convert_item(supply, &place));
    ingot_frame frame;
    int64_t count;
    TRY(frames_of_shape(form->format, &place.shape, &frame, &count));
    frame.planes[0] = place.data;
    return take_frame(supply, &frame, index, wanted);
}

static Status next_of_arrays(Supply *supply, int64_t index, bool wanted, bool *found) {
    while (supply->next_item == supply->form.items) {
        close_array(supply);
        if (!(*found = supply->next_file < supply->files.count)) return INGOT_OK;
        supply->file = supply->files.items[supply->next_file++];
        TRY(supply_open_array(supply));
    }
    *found = true;
    SplitPart part = supply->form.holds_whole ? supply->part : (SplitPart){.count = 1};
    for (int64_t i = 0; i < part.count; i++) {
        TRY(read_item(supply));
        if (i == part.index) TRY(take_item(supply, index, wanted));
    }
    supply->known_left = supply->files.count - supply->next_file +
                         (size_t)((supply->form.items - supply->next_item) / supply->form.batch / part.count);
    return INGOT_OK;
}

/* ---- Samples ---- */

Status supply_next(Supply *supply, bool wanted, bool *found) {
    int64_t index = 0;
    do {
        TRY((supply->has_pictures ? next_picture : next_of_arrays)(supply, index, wanted, found));
    } while (*found && ++index < supply->form.batch);
    if (!*found && index > 0 && !supply->quiet)
        report_warning("%s: input '%s' takes batches of %" PRId64 ", so the last %" PRId64
                       " in %s are not used",
                       supply->flag, supply_input(supply)->name, supply->form.batch, index, supply->file);
    return INGOT_OK;
}

void supply_rewind(Supply *supply) {
    close_array(supply);
    reader_close(supply->reader);
    supply->reader = NULL;
    supply->next_file = supply->skipped_count = 0;
    supply->repeats = false;
}

void supply_free(Supply *supply) {
    supply_rewind(supply);
    region_free(&supply->title);
    LIST_FREE(&supply->files);
    LIST_FREE(&supply->sample_bytes);
    LIST_FREE(&supply->item_bytes);
    LIST_FREE(&supply->frame_bytes);
    LIST_FREE(&supply->scratch);
}

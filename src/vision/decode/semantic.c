/* Semantic segmentation: a class for each pixel of the frame, and a prediction for each class that occurs. */
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "vision/decode/tasks.h"
#include "vision/decode/upsample.h"

/* The pixels of one class. */
typedef struct ClassExtent {
    int64_t count;
    int32_t top, left, bottom, right; /* inclusive */
} ClassExtent;

typedef struct SemanticDecoding {
    const DecodeJob *job;
    OutputMap grid;
    int64_t height, width; /* of the frame */
    uint16_t *map;
    float *line;      /* [class][cell] the scores along one row of the frame */
    int32_t *winners; /* [cell] the best class there */
    ClassExtent *extents;
} SemanticDecoding;

/* ---- Finding the output ---- */

static bool find_class_map(const DecodeJob *job, size_t index, OutputMap *map) {
    const Shape *shape = &job->outputs[index].shape;
    if (shape_check(shape) != INGOT_OK || shape_count(shape) == 0) return false;
    map->height = shape->dims[1];
    map->width = shape->dims[2];
    map->matrix = matrix_of(job, index, map->height * map->width, 1, true);
    return true;
}

static bool is_map_of_scores(const DecodeJob *job, size_t index, OutputMap *scores) {
    bool has_channels = job->outputs[index].shape.rank != 3;
    if (!(has_channels ? find_image_map(job, index, scores) : find_class_map(job, index, scores)))
        return false;
    if (aspect_error(job, scores) > 0.25) return false;
    int64_t channels = scores->matrix.columns;
    if (channels == 1) return true; /* classes, or the score of the second of two */
    return matrix_is_real(&scores->matrix) && channels < INGOT_NO_CLASS &&
           has_classes(job->decoder, channels);
}

bool find_pixel_scores(const DecodeJob *job, OutputMap *scores) {
    FOR_EACH_ALLOWED_OUTPUT (i, job)
        if (is_map_of_scores(job, i, scores)) return true;
    return false;
}

static bool map_has_nan(const OutputMap *map) {
    const Tensor *tensor = map->matrix.tensor;
    int64_t count = map->height * map->width * map->matrix.columns;
    if (tensor->type == INGOT_FLOAT32) return floats_have_nan(tensor->data, count);
    for (int64_t i = 0; type_is_float(tensor->type) && i < count; i++)
        if (isnan(tensor_get_real(tensor, i))) return true;
    return false;
}

/* ---- From a map of classes ---- */

/* Nearest neighbours twice, in PyTorch's arithmetic: from the frame to the input, and on to the map. */
static int64_t nearest_cell(const AxisPlacement *span, int64_t cells, int64_t i) {
    int64_t resized =
        min64((int64_t)((float)i * ((float)span->resized / (float)span->frame)), span->resized - 1);
    int64_t input = clamp64(resized + span->offset, 0, span->input - 1);
    return min64((int64_t)((float)input * ((float)cells / (float)span->input)), cells - 1);
}

static void resize_classes(const SemanticDecoding *s) {
    const Placement *placement = &s->job->placement;
    for (int64_t y = 0; y < s->height; y++) {
        int64_t row = nearest_cell(&placement->y, s->grid.height, y) * s->grid.width;
        for (int64_t x = 0; x < s->grid.width; x++) {
            float class_id = matrix_at(&s->grid.matrix, row + x, 0);
            s->winners[x] = class_id >= 0 && class_id < INGOT_NO_CLASS ? (int32_t)class_id : INGOT_NO_CLASS;
        }
        for (int64_t x = 0; x < s->width; x++)
            s->map[y * s->width + x] = (uint16_t)s->winners[nearest_cell(&placement->x, s->grid.width, x)];
    }
}

/* ---- From scores ---- */

/* With a lone channel, class 0 has the threshold as its score. */
static int64_t class_count(const SemanticDecoding *s) {
    return max64(s->grid.matrix.columns, 2);
}

static void score_line(const SemanticDecoding *s, const UpsampleTaps *row) {
    int64_t width = s->grid.width, channels = s->grid.matrix.columns;
    float *line = s->line + (class_count(s) - channels) * width;
    memset(line, 0, (size_t)(channels * width) * sizeof(float));
    for (int64_t c = 0; c < channels; c++)
        for (int k = 0; k < UPSAMPLE_TAPS; k++)
            if (row->weights[k] > 0)
                matrix_add_column(&s->grid.matrix, row->cells[k] * width, c, row->weights[k], width,
                                  line + c * width);
}

static void find_argmax(const SemanticDecoding *s, int32_t *restrict winners, float *restrict best) {
    int64_t width = s->grid.width;
    for (int64_t x = 0; x < width; x++) {
        winners[x] = INGOT_NO_CLASS;
        best[x] = -INFINITY;
    }
    for (int32_t c = 0; c < class_count(s); c++) {
        const float *scores = s->line + c * width;
        for (int64_t x = 0; x < width; x++) {
            int32_t wins = -(int32_t)(scores[x] > best[x]);
            winners[x] = (c & wins) | (winners[x] & ~wins);
            best[x] = scores[x] > best[x] ? scores[x] : best[x];
        }
    }
}

/* A class that wins in all the cells that a pixel blends wins in the blend,
 * so only borders need the scores. */
static uint16_t class_at(const SemanticDecoding *s, const UpsampleTaps *column) {
    int32_t winner = s->winners[column->cells[0]];
    bool agreed = true;
    for (int k = 1; k < UPSAMPLE_TAPS; k++)
        agreed &= s->winners[column->cells[k]] == winner;
    float best = -INFINITY;
    for (int32_t c = 0; !agreed && c < class_count(s); c++) {
        float score = upsample_read(column, s->line + c * s->grid.width, 1);
        if (score > best) {
            best = score;
            winner = c;
        }
    }
    return (uint16_t)winner;
}

static Status resize_scores(SemanticDecoding *s) {
    const Placement *placement = &s->job->placement;
    SCOPED_POINTER(memory_free)
    UpsampleTaps *rows = upsample_taps_create(&placement->y, s->grid.height, 1),
                 *columns = upsample_taps_create(&placement->x, s->grid.width, 1);
    SCOPED_POINTER(memory_free) float *best = memory_alloc((size_t)s->grid.width, sizeof(float));
    TRY_ALLOC(rows && columns && best);
    TRY_ALLOC(s->line = memory_alloc((size_t)(class_count(s) * s->grid.width), sizeof(float)));
    float threshold = s->job->decoder->scores == SCORES_PROBABILITIES ? 0.5f : 0;
    for (int64_t x = 0; x < s->grid.width; x++)
        s->line[x] = threshold;
    for (int64_t y = 0; y < s->height; y++) {
        score_line(s, &rows[y]);
        find_argmax(s, s->winners, best);
        for (int64_t x = 0; x < s->width; x++)
            s->map[y * s->width + x] = class_at(s, &columns[x]);
    }
    return INGOT_OK;
}

/* ---- Predictions ---- */

/* A crop hides the frame's edges from the model. */
static bool was_seen(const AxisPlacement *span, int64_t i) {
    double position = ((double)i + 0.5) * span_gain(span) + (double)span->offset;
    return position >= 0 && position < (double)span->input;
}

static void extend(ClassExtent *extent, int32_t y, int32_t left, int32_t right) {
    if (extent->count == 0) *extent = (ClassExtent){0, y, left, y, right};
    extent->count += right - left + 1;
    extent->left = (int32_t)min64(extent->left, left);
    extent->right = (int32_t)max64(extent->right, right);
    extent->bottom = y;
}

/* Clears the pixels that were not seen or are not wanted, and measures the rest run by run. */
static void measure_row(const SemanticDecoding *s, int32_t y) {
    const Placement *placement = &s->job->placement;
    uint16_t *row = s->map + y * s->width;
    bool row_was_seen = was_seen(&placement->y, y);
    for (int64_t x = 0; x < s->width && !(row_was_seen && was_seen(&placement->x, x)); x++)
        row[x] = INGOT_NO_CLASS;
    for (int64_t x = s->width - 1; x >= 0 && !was_seen(&placement->x, x); x--)
        row[x] = INGOT_NO_CLASS;
    for (int32_t begin = 0, end = 0; begin < s->width; begin = end) {
        uint16_t class_id = row[begin];
        bool wanted = class_id != INGOT_NO_CLASS && class_is_wanted(&s->job->options, class_id);
        for (; end < s->width && row[end] == class_id; end++)
            if (!wanted) row[end] = INGOT_NO_CLASS;
        if (wanted) extend(&s->extents[class_id], y, begin, end - 1);
    }
}

static Status report_class(const SemanticDecoding *s, const Proposal *proposal, Decoded *decoded) {
    const ClassExtent *e = &s->extents[proposal->class_id];
    ingot_mask mask = {e->top, e->left, e->bottom - e->top + 1, e->right - e->left + 1, NULL};
    uint8_t *pixels = region_alloc(&decoded->region, (size_t)mask.height, (size_t)mask.width);
    TRY_ALLOC(mask.pixels = pixels);
    for (int64_t y = 0; y < mask.height; y++) {
        const uint16_t *row = s->map + (mask.top + y) * s->width + mask.left;
        for (int64_t x = 0; x < mask.width; x++)
            pixels[y * mask.width + x] = row[x] == (uint16_t)proposal->class_id;
    }
    ingot_prediction prediction = {
        .class_id = proposal->class_id,
        .score = proposal->score,
        .box = {(float)e->left, (float)e->top, (float)e->right + 1, (float)e->bottom + 1}};
    TRY_ALLOC(prediction.mask = region_copy(&decoded->region, &mask, 1, sizeof mask));
    return LIST_PUSH(&decoded->predictions, prediction);
}

static Status report_classes(SemanticDecoding *s, Decoded *decoded) {
    int32_t classes = 1;
    for (int64_t i = 0; i < s->height * s->width; i++)
        classes = s->map[i] != INGOT_NO_CLASS && s->map[i] >= classes ? s->map[i] + 1 : classes;
    TRY_ALLOC(s->extents = memory_alloc_zeroed((size_t)classes, sizeof(ClassExtent)));
    SCOPED_POINTER(memory_free) Proposal *order = memory_alloc((size_t)classes, sizeof(Proposal));
    TRY_ALLOC(order);
    for (int32_t y = 0; y < s->height; y++)
        measure_row(s, y);
    for (int32_t c = 0; c < classes; c++)
        order[c] = (Proposal){(float)((double)s->extents[c].count / (double)(s->height * s->width)), c, 0, 0};
    sort_proposals(order, (size_t)classes);
    for (int32_t i = 0; i < classes && i < s->job->options.max_detections && order[i].score > 0; i++)
        TRY(report_class(s, &order[i], decoded));
    return INGOT_OK;
}

static void semantic_free(SemanticDecoding *s) {
    memory_free(s->line);
    memory_free(s->winners);
    memory_free(s->extents);
}

Status decode_pixels(const DecodeJob *job, Decoded *decoded) {
    SCOPED(semantic_free)
    SemanticDecoding s = {job, .height = job->placement.y.frame, .width = job->placement.x.frame};
    if (!find_pixel_scores(job, &s.grid)) return fail_to_fit(job, INGOT_BAD_INPUT);
    if (map_has_nan(&s.grid)) return fail_on_nan("a pixel");
    TRY_ALLOC(s.map = REGION_NEW(&decoded->region, uint16_t, (size_t)(s.height * s.width)));
    TRY_ALLOC(s.winners = memory_alloc((size_t)s.grid.width, sizeof(int32_t)));
    decoded->class_map = (Tensor){INGOT_UINT16, {2, {s.height, s.width}}, s.map};
    if (s.grid.matrix.columns == 1 && job->decoder->scores == SCORES_CLASSES)
        resize_classes(&s);
    else
        TRY(resize_scores(&s));
    return report_classes(&s, decoded);
}

#include "vision/decode/unsettled.h"

#include "base/arith.h"
#include "vision/decode/anchors.h"
#include "vision/decode/fit.h"

enum {
    MANY_CLASSES = 8 /* whose logits are never all between 0 and 1 */
};

typedef struct ValueSummary {
    double low, high, sum;
    bool whole;
} ValueSummary;

static ValueSummary summarize(const OutputMatrix *matrix, int64_t rows, int64_t columns) {
    ValueSummary values = {INFINITY, -INFINITY, .whole = true};
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++) {
            float value = matrix_at(matrix, row, column);
            values = (ValueSummary){fmin(values.low, value), fmax(values.high, value), values.sum + value,
                                    values.whole && value == floorf(value)};
        }
    return values;
}

/* How far rounding can move a probability. */
static double slack_of(const OutputMatrix *matrix) {
    return fmax(matrix->scale, matrix->tensor->type == INGOT_FLOAT16 ? 1e-3 : 1e-5);
}

static bool proves_logits(const OutputMatrix *matrix, ValueSummary values) {
    return values.low < -slack_of(matrix) || values.high > 1 + slack_of(matrix);
}

static Status ask(const DecodeJob *job) {
    return ask_for_scores(job, "values between 0 and 1 do not tell");
}

static Status settle_classes(Decoder *decoder, const DecodeJob *job) {
    OutputMatrix scores;
    if (!find_scores(job, &scores) || shape_count(&scores.tensor->shape) == 0) return INGOT_OK;
    ValueSummary values = summarize(&scores, 1, scores.columns);
    if (isnan(values.sum)) return fail_on_nan("a score");
    decoder->scores = proves_logits(&scores, values) ? SCORES_LOGITS : SCORES_PROBABILITIES;
    bool sums_to_one =
        scores.columns > 1 && fabs(values.sum - 1) <= slack_of(&scores) * (double)scores.columns;
    return decoder->scores == SCORES_LOGITS || sums_to_one || scores.columns >= MANY_CLASSES ? INGOT_OK
                                                                                             : ask(job);
}

static Status settle_pixels(Decoder *decoder, const DecodeJob *job) {
    OutputMap map;
    decoder->scores = SCORES_LOGITS; /* among several channels, the highest wins either way */
    if (!find_pixel_scores(job, &map) || map.matrix.columns > 1) return INGOT_OK;
    ValueSummary values = summarize(&map.matrix, map.height * map.width, 1);
    if (isnan(values.sum)) return fail_on_nan("a pixel");
    if (!matrix_is_real(&map.matrix) || (values.whole && values.low >= 0)) decoder->scores = SCORES_CLASSES;
    if (decoder->scores == SCORES_CLASSES) return INGOT_OK;
    const Shape *shape = &map.matrix.tensor->shape;
    bool may_lack_batch = shape->rank == 3 && shape->dims[0] > 1; /* C x H x W */
    if (may_lack_batch || decoder->name_count > 2) return fail_to_fit(job, INGOT_BAD_INPUT);
    return proves_logits(&map.matrix, values) ? INGOT_OK : ask(job);
}

/* YOLOX is exported with or without its last step. With it, the last anchors lie far from the origin. */
static bool boxes_are_in_pixels(const DecodeJob *job, const HeadLevel *level) {
    return matrix_at(&level->box[0], level->anchors - 1, 0) > (float)job->placement.x.input / 2 &&
           matrix_at(&level->box[1], level->anchors - 1, 0) > (float)job->placement.y.input / 2;
}

/* What a misread table gives: a coordinate for a score, a score for a class, or a box in the wrong units. */
static const char *flaw_of(const DecodeJob *job, const ObjectHead *head, const Proposal *best,
                           const Box *box) {
    const HeadLevel *level = &head->levels[best->level];
    if (best->score > 1 + slack_of(&level->scores)) return "a score above 1";
    if (level->class_id.tensor && fabsf(matrix_at(&level->class_id, best->anchor, 0) -
                                        (float)best->class_id) > slack_of(&level->class_id))
        return "a class that is no whole number";
    if (fmaxf(box->x2, box->y2) < 2 && box->x2 + box->y2 > 0) return "a box within the input's first pixels";
    float reach = 2 * (float)max64(job->placement.x.input, job->placement.y.input);
    if (fabsf(box->x1 + box->x2) / 2 > reach || fabsf(box->y1 + box->y2) / 2 > reach)
        return "a box far outside the input";
    return NULL;
}

static Status check_best_object(const DecodeJob *job, const ObjectHead *head) {
    SCOPED(list_free) Proposals proposals = {0};
    TRY(gather_proposals(job, head, &proposals));
    if (proposals.count == 0) return INGOT_OK;
    sort_proposals(proposals.items, proposals.count);
    Box box;
    TRY(anchor_box(head, proposals.items, job->decoder->task == INGOT_TASK_OBB, &box));
    const char *flaw = flaw_of(job, head, proposals.items, &box);
    if (!flaw) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT,
                "read as '%s', the outputs give %s; state their columns, as in --head "
                "rows:cxn,cyn,wn,hn,scores, and --scores logits or --scores probabilities",
                HEAD_TEXT(&job->decoder->head), flaw);
}

static Status settle_objects(Decoder *decoder, const DecodeJob *job) {
    ObjectHead head;
    decoder->scores = SCORES_PROBABILITIES;
    if (!find_object_head(job, &head)) return INGOT_OK;
    const HeadLevel *finest = &head.levels[0];
    if (decoder->head.kind == HEAD_YOLOV8_RAW) {
        /* It may be cut before or after its sigmoid. Most anchors see nothing, so their logits are negative.
         */
        if (proves_logits(&finest->scores, summarize(&finest->scores, finest->anchors, 1)))
            decoder->scores = SCORES_LOGITS;
        return INGOT_OK;
    }
    if (decoder->head.kind == HEAD_YOLOX && boxes_are_in_pixels(job, finest)) {
        if (decoder->name_count == 0)
            return FAIL(INGOT_BAD_OPTION,
                        "the outputs do not tell whether their fifth column is an objectness "
                        "or the first class; add --head yolov5 or --head yolov8, or --names");
        decoder->head = head_named("yolov5");
        if (!find_object_head(job, &head)) return INGOT_OK;
    }
    return check_best_object(job, &head);
}

/* Outputs that do not fit are left for decoding to refuse. */
Status settle_by_values(Decoder *decoder, const DecodeJob *job) {
    if (decoder->task == INGOT_TASK_CLASSIFY) return settle_classes(decoder, job);
    return decoder->task == INGOT_TASK_SEMANTIC ? settle_pixels(decoder, job) : settle_objects(decoder, job);
}

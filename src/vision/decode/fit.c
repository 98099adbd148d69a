#include "vision/decode/fit.h"

#include <string.h>

#include "base/arith.h"

/* ---- Questions ---- */

static Status ask_for_head(const DecodeJob *job, const Head *heads, size_t count) {
    set_message("the outputs (%s) can be read in several ways for the task '%s', and the model does not tell "
                "which is right. Add",
                outputs_to_text(job).text, name_of(&task_names, job->decoder->task));
    for (size_t i = 0; i < count; i++)
        set_message("%s --head %s%s", ingot_error_message(), HEAD_TEXT(&heads[i]),
                    i + 1 < count ? "," : ", or");
    return FAIL(
        INGOT_BAD_OPTION,
        "%s its columns, as in --head rows:x1,y1,x2,y2,score%sclass (x1n and so on for 0 to 1; cx,cy,w,h "
        "for a centre; scores for one column a class; / before the next output's). --task none gives the raw "
        "outputs",
        ingot_error_message(), job->output_count > 1 ? "/" : ",");
}

Status ask_for_output(const DecodeJob *job, uint64_t outputs, const Graph *model) {
    const char *head = job->decoder->task == INGOT_TASK_CLASSIFY ? "scores" : "pixels", *joint = "";
    set_message("more than one of the outputs (%s) could hold the scores; add", outputs_to_text(job).text);
    for (size_t i = 0; outputs; i++, outputs >>= 1) {
        if (!(outputs & 1)) continue;
        if (model)
            set_message("%s%s --head %s:%s", ingot_error_message(), joint, head,
                        model->outputs.items[i].name);
        else
            set_message("%s%s --head %s:%zu", ingot_error_message(), joint, head, i);
        joint = " or";
    }
    return INGOT_BAD_OPTION;
}

#define HOW_TO_GET_SOFTMAX "for a softmax, as in DETR, name the column of no object, as in scores,background"

Status ask_for_scores(const DecodeJob *job, const char *reason) {
    const char *more =
        job->decoder->task == INGOT_TASK_SEMANTIC  ? ", or --scores classes for a map of classes"
        : may_lack_background(&job->decoder->head) ? ". Logits each get a sigmoid; " HOW_TO_GET_SOFTMAX
                                                   : "";
    return FAIL(
        INGOT_BAD_OPTION,
        "%s whether the scores are logits or probabilities; add --scores logits or --scores probabilities%s",
        reason, more);
}

Status ask_for_activation(void) {
    return FAIL(INGOT_BAD_OPTION,
                "the scores are logits, and the model does not tell how they are activated; add --scores "
                "logits if each gets a sigmoid or, " HOW_TO_GET_SOFTMAX);
}

Status ask_for_nms(const Head *head) {
    Head suppressed = *head;
    suppressed.nms = NMS_UNSTATED;
    return FAIL(
        INGOT_BAD_OPTION,
        "the model keeps its best rows, and does not tell whether they still need non-maximum suppression. "
        "Add --head %s%s if it was trained to need none, as YOLO26 is, or else --head %s,nms",
        HEAD_TEXT(head), strchr(HEAD_TEXT(head), ':') ? ",no-nms" : "", HEAD_TEXT(&suppressed));
}

/* ---- Classes and pixels ---- */

static bool find_class_count(const DecodeJob *job, int *count) {
    OutputMap map;
    bool is_vector = job->decoder->task == INGOT_TASK_CLASSIFY;
    if (!(is_vector ? find_scores(job, &map.matrix) : find_pixel_scores(job, &map))) return false;
    if (is_vector || map.matrix.columns > 1) *count = (int)map.matrix.columns;
    return true;
}

uint64_t outputs_with_scores(const DecodeJob *job) {
    Decoder decoder = *job->decoder;
    DecodeJob trial = *job;
    trial.decoder = &decoder;
    decoder.head.names_output = true;
    uint64_t outputs = 0;
    FOR_EACH_ALLOWED_OUTPUT (i, job) {
        decoder.head.output = i;
        if (i < 64 && find_class_count(&trial, &(int){0})) outputs |= (uint64_t)1 << i;
    }
    return outputs;
}

static Status fit_scores(Decoder *decoder, const DecodeJob *job) {
    HeadKind kind = decoder->task == INGOT_TASK_CLASSIFY ? HEAD_SCORES : HEAD_PIXELS;
    if (decoder->head.kind == HEAD_AUTO) decoder->head.kind = kind;
    if (decoder->head.kind == kind && find_class_count(job, &decoder->class_count)) return INGOT_OK;
    return fail_to_fit(job, INGOT_BAD_OPTION);
}

/* ---- Objects ---- */

/* Whether a table fits as it is stored, and how many rows it then has. */
static bool fits_as_stored(const DecodeJob *job, ObjectHead *found, int64_t *rows) {
    const Head *head = &job->decoder->head;
    if (!find_object_head(job, found) || (head->kind == HEAD_ROWS && found->transposed != head->transposed))
        return false;
    *rows = 0;
    for (int i = 0; i < found->level_count; i++)
        *rows += found->levels[i].anchors;
    return true;
}

static int64_t longest_side(const DecodeJob *job) {
    int64_t longest = 0;
    for (size_t i = 0; i < job->output_count; i++)
        for (int axis = 1; axis < job->outputs[i].shape.rank; axis++)
            longest = max64(longest, job->outputs[i].shape.dims[axis]);
    return longest;
}

enum {
    MOST_KEYPOINTS = 1024,
    ANCHORS_PER_CLASS = 8 /* with fewer, a table's sides could be taken for each other */
};

/* Without a number of classes, any side of a table could be its scores: it is the short one, if that is
 * clear. */
static bool is_credible(const DecodeJob *job, const ObjectHead *found, int64_t rows, bool as_documented) {
    const Decoder *decoder = job->decoder;
    if (expected_classes(decoder) || !head_has(&decoder->head, COLUMN_SCORES)) return true;
    return rows == UNKNOWN || rows >= found->class_count * (as_documented ? 1 : ANCHORS_PER_CLASS);
}

/* Counts the shapes of keypoints with which the head fits, up to two, and leaves the first in the decoder. */
static int count_readings(Decoder *decoder, const DecodeJob *job, bool as_documented) {
    ObjectHead found;
    int64_t rows;
    if (decoder->task != INGOT_TASK_POSE || decoder->keypoint_count > 0)
        return fits_as_stored(job, &found, &rows) && is_credible(job, &found, rows, as_documented);
    Decoder first = *decoder;
    int readings = 0, most = (int)min64(longest_side(job) / 2, MOST_KEYPOINTS);
    for (decoder->keypoint_size = 2; decoder->keypoint_size <= 3; decoder->keypoint_size++)
        for (decoder->keypoint_count = 1; decoder->keypoint_count <= most; decoder->keypoint_count++)
            if (readings < 2 && count_readings(decoder, job, as_documented) && !readings++) first = *decoder;
    *decoder = first;
    return readings;
}

static Status fit_objects(Decoder *decoder, const DecodeJob *job) {
    BoxEncoding encoding;
    if (decoder->task == INGOT_TASK_OBB && decoder->head.spelled_out &&
        head_box_encoding(&decoder->head, &encoding) && encoding != BOX_CENTRE)
        return FAIL(INGOT_BAD_OPTION,
                    "a rotated box has no upright corners; name its columns cx,cy,w,h in --head");
    Decoder given = *decoder;
    int readings = count_readings(decoder, job, true);
    bool may_be_transposed = head_is(&given.head, "yolov8") || given.head.spelled_out;
    if (readings == 0 && may_be_transposed) {
        decoder->head.transposed = !given.head.transposed;
        readings = count_readings(decoder, job, false);
    }
    if (readings != 1) *decoder = given;
    if (readings > 1)
        return FAIL(
            INGOT_BAD_OPTION,
            "the outputs (%s) can be divided into classes and keypoints in several ways; add --names, or "
            "the keypoints' number and size, as in --kpt-shape 17,3",
            outputs_to_text(job).text);
    ObjectHead found;
    int64_t rows;
    if (readings == 0 &&
        (may_be_transposed ? find_object_head(job, &found) : fits_as_stored(job, &found, &rows)))
        return FAIL(INGOT_BAD_OPTION, "the outputs (%s) do not tell classes from rows; add --names",
                    outputs_to_text(job).text);
    if (readings == 0 || !fits_as_stored(job, &found, &rows)) return fail_to_fit(job, INGOT_BAD_OPTION);
    decoder->class_count = (int)min64(found.class_count, MAX_CLASSES);
    if (decoder->head.nms == NMS_UNSTATED)
        decoder->head.nms =
            head_has(&decoder->head, COLUMN_SCORES) || rows > MOST_DETECTIONS ? NMS_NEEDED : NMS_NOT_NEEDED;
    return INGOT_OK;
}

Status decoder_fit(Decoder *decoder, const DecodeJob *job) {
    bool has_objects = decoder->task != INGOT_TASK_CLASSIFY && decoder->task != INGOT_TASK_SEMANTIC;
    return has_objects ? fit_objects(decoder, job) : fit_scores(decoder, job);
}

/* ---- One head of several ---- */

static const char *const table_heads[] = {"yolov8", "yolov5", "yolox", "end-to-end", "rt-detr"};

static bool head_fits(const DecodeJob *job, const Head *head, bool as_documented, int64_t *rows) {
    Decoder decoder = *job->decoder;
    DecodeJob trial = *job;
    trial.decoder = &decoder;
    decoder.head = *head;
    ObjectHead found;
    return count_readings(&decoder, &trial, as_documented) && fits_as_stored(&trial, &found, rows);
}

/* Whether some list of columns could describe the outputs. */
static bool has_table(const DecodeJob *job) {
    ObjectHead head;
    if (job->decoder->task == INGOT_TASK_SEGMENT && !find_prototypes(job, &head.prototypes)) return false;
    for (size_t i = 0; i < job->output_count; i++) {
        const Shape *shape = &job->outputs[i].shape;
        bool is_vector = shape->rank == 2 && shape->dims[0] == 1;
        if (shape->rank >= 2 && shape->rank <= 3 && !is_vector) return true;
    }
    return only_table(job) >= 0 && job->outputs[only_table(job)].shape.rank == 4;
}

/* Offers the named heads that fit. */
static Status ask_about_table(const DecodeJob *job) {
    if (!has_table(job)) return fail_to_fit(job, INGOT_BAD_OPTION);
    Head fitting[COUNT_OF(table_heads) + 1];
    size_t count = 0;
    for (size_t i = 0; table_stands_alone(job) && i < COUNT_OF(table_heads); i++) {
        Head head = head_named(table_heads[i]), other = head;
        other.transposed = !head.transposed;
        if (head_fits(job, &head, true, &(int64_t){0}) ||
            (head.transposed && head_fits(job, &other, false, &(int64_t){0})))
            fitting[count++] = head;
    }
    if (table_width_is_unknown(job)) fitting[count++] = head_named("end-to-end");
    if (count == 0 && expected_classes(job->decoder)) {
        Status status = ask_for_head(job, NULL, 0);
        return FAIL(status, "%s. No well-known head fits %lld classes, so check --names too",
                    ingot_error_message(), (long long)expected_classes(job->decoder));
    }
    return ask_for_head(job, fitting, count);
}

Status decoder_fit_one_of(Decoder *decoder, const DecodeJob *job, const Head *heads, size_t count) {
    const Head *chosen = NULL;
    for (const Head *head = heads; head < heads + count; head++) {
        if (!head_fits(job, head, true, &(int64_t){0})) continue;
        if (chosen) return ask_about_table(job);
        chosen = head;
    }
    if (!chosen) return ask_about_table(job);
    decoder->head = *chosen;
    return decoder_fit(decoder, job);
}

/* ---- Without a graph ---- */

/* Whether a stock export of this head can have as many rows. A named number of classes vouches for a long
 * table whose strides are unusual. */
static bool rows_suit(const DecodeJob *job, const Head *head, int64_t rows) {
    bool is_pyramid = pyramid_start(&job->placement, rows, head_is(head, "yolov5") ? 3 : 1);
    bool knows_width = expected_classes(job->decoder) > 0;
    if (head_is(head, "yolov5"))
        return is_pyramid ||
               (knows_width && rows > MOST_DETECTIONS && !pyramid_start(&job->placement, rows, 1));
    if (head_is(head, "yolov8")) return is_pyramid || (knows_width && head->transposed);
    return true;
}

Status decoder_fit_without_graph(Decoder *decoder, const DecodeJob *job) {
    if (decoder->task == INGOT_TASK_CLASSIFY || decoder->task == INGOT_TASK_SEMANTIC) {
        uint64_t outputs = outputs_with_scores(job);
        bool is_settled = decoder->head.kind != HEAD_AUTO && decoder->class_count > 0; /* by a sidecar */
        if (outputs & (outputs - 1) && !is_settled) return ask_for_output(job, outputs, NULL);
    }
    if (decoder->head.kind != HEAD_AUTO || decoder->task == INGOT_TASK_CLASSIFY ||
        decoder->task == INGOT_TASK_SEMANTIC)
        return decoder_fit(decoder, job);
    Head stock[] = {head_named("yolov8-raw"), head_named("yolov8"), head_named("yolov8"),
                    head_named("yolov5"),     head_named("yolox"),  head_named("end-to-end")};
    stock[2].transposed = false;
    size_t count = 0;
    for (size_t i = 0; i < (table_stands_alone(job) ? COUNT_OF(stock) : 1); i++) {
        int64_t rows;
        if (!head_fits(job, &stock[i], true, &rows) || !rows_suit(job, &stock[i], rows)) continue;
        if (head_is(&stock[i], "end-to-end") && rows > MOST_DETECTIONS) return ask_about_table(job);
        stock[count++] = stock[i];
    }
    return decoder_fit_one_of(decoder, job, stock, count);
}

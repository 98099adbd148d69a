#include "vision/identify/identify.h"

#include <string.h>

#include "base/arith.h"
#include "vision/decode/fit.h"
#include "vision/identify/evidence.h"

static Status ask_graph_for_scores(const DecodeJob *job) {
    return ask_for_scores(job, "the model's graph does not tell");
}

/* ---- Classes and pixels ---- */

static OutputMatrix scores_of(const DecodeJob *job) {
    OutputMap map;
    if (job->decoder->task == INGOT_TASK_CLASSIFY)
        find_scores(job, &map.matrix);
    else
        find_pixel_scores(job, &map);
    return map.matrix;
}

/* Logits and their softmax say the same, and so do a segmenter's main and auxiliary maps, of which the first
 * is the main one. */
static bool say_the_same(const Graph *model, const DecodeJob *job, uint64_t outputs) {
    size_t first = (size_t)__builtin_ctzll(outputs);
    for (size_t i = first + 1; i < 64 && outputs >> i; i++) {
        if (!(outputs >> i & 1)) continue;
        if (!shape_equal(&job->outputs[i].shape, &job->outputs[first].shape)) return false;
        const Value *layer = layer_behind(model, i);
        if (job->decoder->task == INGOT_TASK_CLASSIFY && (!layer || layer != layer_behind(model, first)))
            return false;
    }
    return true;
}

static Status identify_scores(Decoder *decoder, const Graph *model, const DecodeJob *job) {
    uint64_t outputs = outputs_with_scores(job);
    if (outputs && !say_the_same(model, job, outputs)) return ask_for_output(job, outputs, model);
    TRY(decoder_fit(decoder, job));
    OutputMatrix scores = scores_of(job);
    bool is_map = decoder->task == INGOT_TASK_SEMANTIC;
    if (!decoder->scores)
        decoder->scores =
            matrix_is_real(&scores) ? scores_in_graph(model, job, &scores, NULL) : SCORES_CLASSES;
    if (is_map && scores.columns > 1) { /* the highest wins, whatever they are */
        if (decoder->scores != SCORES_PROBABILITIES) decoder->scores = SCORES_LOGITS;
        return INGOT_OK;
    }
    if (!decoder->scores || (!is_map && decoder->scores == SCORES_CLASSES)) return ask_graph_for_scores(job);
    if (is_map && decoder->scores != SCORES_CLASSES && decoder->name_count > 2)
        return FAIL(INGOT_BAD_OPTION,
                    "one channel of scores tells two classes apart, not %zu; check --names, or add --scores "
                    "classes if the map holds the classes themselves",
                    decoder->name_count);
    return INGOT_OK;
}

/* ---- Objects ---- */

static bool has_same_scores(const Head *a, const Head *b) {
    return head_has(a, COLUMN_OBJECTNESS) == head_has(b, COLUMN_OBJECTNESS) &&
           head_has(a, COLUMN_SCORES) == head_has(b, COLUMN_SCORES) && a->kind != HEAD_YOLOV8_RAW;
}

/* A name stands for a family, whose exports differ in the form and units of their boxes. */
static Status follow_graph(Decoder *decoder, Decoder told) {
    if (decoder->head.kind != HEAD_AUTO && !has_same_scores(&decoder->head, &told.head))
        return FAIL(INGOT_BAD_OPTION, "the model's graph computes the head '%s', not '%s'; leave out --head",
                    HEAD_TEXT(&told.head), HEAD_TEXT(&decoder->head));
    if (told.class_count && decoder->name_count && (size_t)told.class_count != decoder->name_count)
        return FAIL(INGOT_BAD_OPTION,
                    "the model has %d classes, but there are %zu class names; check --names",
                    told.class_count, decoder->name_count);
    if (decoder->scores) told.scores = decoder->scores;
    *decoder = told;
    return INGOT_OK;
}

/* The heads that an export with this metadata can have. Any model may have been cut before its decoding. */
static size_t heads_in_metadata(const UltralyticsFacts *facts, const DecodeJob *job, Head heads[4]) {
    size_t count = 0;
    heads[count++] = head_named("yolov8-raw");
    if (facts->task == INGOT_TASK_NONE || only_table(job) < 0) return count;
    if (facts->is_detr) {
        heads[count++] = head_named("rt-detr");
        heads[count] = (Head){HEAD_ROWS, .normalized = true, .nms = NMS_NOT_NEEDED}; /* its earlier exports */
        HEAD_APPEND(&heads[count++], COLUMN_CX, COLUMN_CY, COLUMN_W, COLUMN_H, COLUMN_SCORES);
    } else if (facts->is_yolov5) {
        heads[count++] = head_named("yolov5");
        heads[count++] = head_named("yolov8"); /* YOLOv9 has the same exporter */
    } else {
        if (!facts->end_to_end) heads[count++] = head_named("yolov8");
        if (facts->end_to_end || !facts->states_end_to_end) heads[count++] = head_named("end-to-end");
    }
    return count;
}

/* With two classes, both of RT-DETR's tables are six wide. The last column tells them apart. */
static size_t drop_contradicted(const Graph *model, const DecodeJob *job, Head *heads, size_t count) {
    Decoder decoder = *job->decoder;
    DecodeJob trial = *job;
    trial.decoder = &decoder;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        ObjectHead found;
        decoder.head = heads[i];
        if (heads[i].kind == HEAD_ROWS && find_oriented_rows(&trial, heads[i].transposed, &found)) {
            const HeadLevel *table = &found.levels[0];
            OutputMatrix last = table->class_id.tensor
                                    ? table->class_id
                                    : matrix_part(table->scores, 0, table->scores.columns - 1, 1);
            ScoreKind wrong = table->class_id.tensor ? SCORES_PROBABILITIES : SCORES_CLASSES;
            if (scores_in_graph(model, job, &last, NULL) == wrong) continue;
        }
        heads[kept++] = heads[i];
    }
    return kept;
}

/* A named table has probabilities, and so has one of chosen detections unless a layer gives them bare. */
static Status settle_scores(Decoder *decoder, const Graph *model, const DecodeJob *job) {
    const Head *head = &decoder->head;
    ObjectHead found;
    if (decoder->scores || !find_object_head(job, &found)) return INGOT_OK;
    decoder->scores = SCORES_PROBABILITIES;
    if (head->kind != HEAD_YOLOV8_RAW && !head->spelled_out) return INGOT_OK;
    bool learned;
    ScoreKind kind = scores_in_graph(model, job, &found.levels[0].scores, &learned);
    if (kind == SCORES_LOGITS && learned)
        decoder->scores = kind;
    else if (kind != SCORES_PROBABILITIES && !head_has(head, COLUMN_SCORE))
        return ask_graph_for_scores(job);
    return INGOT_OK;
}

static Status identify_objects(Decoder *decoder, const Graph *model, const UltralyticsFacts *facts,
                               const DecodeJob *job) {
    if (decoder->scores == SCORES_CLASSES)
        return FAIL(INGOT_BAD_OPTION, "--scores classes is for --task semantic");

    Decoder told;
    if (table_in_graph(model, job, &told)) {
        if (!decoder->head.spelled_out) return follow_graph(decoder, told);
        if (!decoder->head.nms) decoder->head.nms = told.head.nms;
    }
    if (decoder->task == INGOT_TASK_POSE && decoder->keypoint_count == 0) {
        decoder->keypoint_count = facts->keypoint_count;
        decoder->keypoint_size = facts->keypoint_size;
    }
    if (table_width_is_unknown(job) && (facts->end_to_end || head_has(&decoder->head, COLUMN_SCORE))) {
        if (decoder->head.kind == HEAD_AUTO) decoder->head = head_named("end-to-end");
        if (!decoder->head.nms) decoder->head.nms = NMS_NOT_NEEDED;
        if (!decoder->scores) decoder->scores = SCORES_PROBABILITIES;
        decoder->class_count = (int)min64(expected_classes(decoder), MAX_CLASSES);
        return INGOT_OK;
    }
    if (decoder->head.kind == HEAD_AUTO) {
        Head heads[4];
        size_t count = drop_contradicted(model, job, heads, heads_in_metadata(facts, job, heads));
        TRY(decoder_fit_one_of(decoder, job, heads, count));
    } else {
        TRY(decoder_fit(decoder, job));
    }
    return settle_scores(decoder, model, job);
}

Status decoder_identify(Decoder *decoder, const Graph *model, const UltralyticsFacts *facts,
                        const Tensor *outputs, int64_t input_height, int64_t input_width) {
    DecodeJob job = {.decoder = decoder, .outputs = outputs, .output_count = model->outputs.count};
    job.placement.y.input = clamp64(input_height, 1, INT32_MAX);
    job.placement.x.input = clamp64(input_width, 1, INT32_MAX);
    bool has_objects = decoder->task != INGOT_TASK_CLASSIFY && decoder->task != INGOT_TASK_SEMANTIC;
    return has_objects ? identify_objects(decoder, model, facts, &job)
                       : identify_scores(decoder, model, &job);
}

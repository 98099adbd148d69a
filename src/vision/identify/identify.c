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

static ScoreEvidence evidence_for(const Graph *model, const DecodeJob *job, size_t output) {
    Decoder decoder = *job->decoder;
    DecodeJob trial = *job;
    trial.decoder = &decoder;
    decoder.head.names_output = true;
    decoder.head.output = output;
    OutputMatrix scores = scores_of(&trial);
    return scores_in_graph(model, job, &scores);
}

/* Decoding reads an output's first sample, which is all of a picture's only if that axis is the batch. */
static bool starts_with_batch(const Graph *model, const Shape *shape) {
    if (shape->rank < 2 || shape->dims[0] <= 1) return true;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const Shape *input = &model->inputs.items[i]->tensor.shape;
        if (input->rank < 1 || input->dims[0] == UNKNOWN || input->dims[0] == shape->dims[0]) return true;
    }
    return false;
}

/* Of the outputs whose shapes suit, those with one score for each class. Fails if there is none. */
static Status find_candidates(const Graph *model, const DecodeJob *job, uint64_t *candidates) {
    Status status = fail_to_fit(job, INGOT_BAD_OPTION);
    *candidates = 0;
    for (uint64_t rest = outputs_with_scores(job); rest; rest &= rest - 1) {
        size_t i = (size_t)__builtin_ctzll(rest);
        if (!starts_with_batch(model, &job->outputs[i].shape)) continue;
        if (job->decoder->head.names_output || !evidence_for(model, job, i).selected)
            *candidates |= (uint64_t)1 << i;
        else
            set_message("the output '%s' holds only the best scores, so their places are no classes; cut the "
                        "model before they are chosen with --end, or use --task none for the raw outputs",
                        model->outputs.items[i].name);
    }
    return *candidates ? INGOT_OK : status;
}

/* A segmenter's auxiliary maps branch off before its main one is done. */
static Status is_auxiliary(const Graph *model, size_t output, size_t main_output, bool *is) {
    size_t layers, main_layers;
    TRY(count_layers_behind(model, output, &layers));
    TRY(count_layers_behind(model, main_output, &main_layers));
    *is = layers < main_layers;
    return INGOT_OK;
}

/* The first candidate, if the others say the same or are auxiliary. Where it has logits, and another has
 * their probabilities, that one: it tells whether they get a softmax or a sigmoid. */
static Status choose_output(const Graph *model, const DecodeJob *job, size_t *chosen) {
    uint64_t candidates;
    TRY(find_candidates(model, job, &candidates));
    *chosen = (size_t)__builtin_ctzll(candidates);
    for (uint64_t rest = candidates & (candidates - 1); rest; rest &= rest - 1) {
        size_t i = (size_t)__builtin_ctzll(rest);
        ScoreEvidence best = evidence_for(model, job, *chosen), other = evidence_for(model, job, i);
        bool same_shape = shape_equal(&job->outputs[i].shape, &job->outputs[*chosen].shape);
        bool is_redundant = best.layer.value && same_element(best.layer, other.layer) &&
                            (same_shape || best.kind == SCORES_CLASSES || other.kind == SCORES_CLASSES);
        if (is_redundant && best.kind == SCORES_LOGITS && other.kind == SCORES_PROBABILITIES) *chosen = i;
        if (!is_redundant && same_shape && job->decoder->task == INGOT_TASK_SEMANTIC)
            TRY(is_auxiliary(model, i, *chosen, &is_redundant));
        if (!is_redundant) return ask_for_output(job, candidates, model);
    }
    return INGOT_OK;
}

/* Integers are classes, unless the graph rounds scores to them. */
static Status settle_map(Decoder *decoder, const DecodeJob *job, const OutputMatrix *map,
                         ScoreEvidence evidence) {
    if (!decoder->scores && !matrix_is_real(map)) {
        if (evidence.layer.value && evidence.kind != SCORES_CLASSES)
            return FAIL(INGOT_BAD_OPTION,
                        "the model turns its map into integers that need not be classes; cut it before that "
                        "with --end, or add --scores classes");
        decoder->scores = SCORES_CLASSES;
    }
    if (!decoder->scores) decoder->scores = evidence.kind;
    if (map->columns > 1 && decoder->scores != SCORES_PROBABILITIES)
        decoder->scores = SCORES_LOGITS; /* the highest wins, whatever they are */
    if (!decoder->scores) return ask_graph_for_scores(job);
    if (map->columns == 1 && decoder->scores != SCORES_CLASSES && decoder->name_count > 2)
        return FAIL(INGOT_BAD_OPTION,
                    "one channel of scores tells two classes apart, not %zu; check --names, or add --scores "
                    "classes if the map holds the classes themselves",
                    decoder->name_count);
    return INGOT_OK;
}

static Status identify_scores(Decoder *decoder, const Graph *model, const DecodeJob *job) {
    size_t output;
    TRY(choose_output(model, job, &output));
    decoder->head.names_output |= output != (size_t)__builtin_ctzll(outputs_with_scores(job));
    decoder->head.output = output;
    TRY(decoder_fit(decoder, job));
    OutputMatrix scores = scores_of(job);
    ScoreEvidence evidence = scores_in_graph(model, job, &scores);
    if (decoder->task == INGOT_TASK_SEMANTIC) return settle_map(decoder, job, &scores, evidence);
    if (!decoder->scores) decoder->scores = evidence.kind;
    return decoder->scores && decoder->scores != SCORES_CLASSES ? INGOT_OK : ask_graph_for_scores(job);
}

/* ---- Objects ---- */

static bool has_same_scores(const Head *a, const Head *b) {
    return head_has(a, COLUMN_OBJECTNESS) == head_has(b, COLUMN_OBJECTNESS) &&
           head_has(a, COLUMN_SCORES) == head_has(b, COLUMN_SCORES) && a->kind != HEAD_YOLOV8_RAW;
}

/* A name stands for a family, whose exports differ in the form and units of their boxes. */
static Status follow_graph(Decoder *decoder, Decoder told) {
    if (decoder->head.kind != HEAD_AUTO && !has_same_scores(&decoder->head, &told.head))
        return FAIL(INGOT_BAD_OPTION,
                    "the model's graph computes the head '%s', not '%s'; leave out --head, or list the "
                    "columns with --head rows:",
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
            if (scores_in_graph(model, job, &last).kind == wrong) continue;
        }
        heads[kept++] = heads[i];
    }
    return kept;
}

/* Unless a layer gives them bare, a well-known table has probabilities, and so has one of chosen detections.
 */
static Status settle_scores(Decoder *decoder, const Graph *model, const DecodeJob *job) {
    const Head *head = &decoder->head;
    ObjectHead found;
    if (decoder->scores || !find_object_head(job, &found)) return INGOT_OK;
    ScoreEvidence evidence = scores_in_graph(model, job, &found.levels[0].scores);
    decoder->scores =
        evidence.kind == SCORES_LOGITS && evidence.layer.value ? SCORES_LOGITS : SCORES_PROBABILITIES;
    if (decoder->scores == SCORES_LOGITS && may_lack_background(head)) return ask_for_activation();
    bool is_customary = head->spelled_out ? head_has(head, COLUMN_SCORE) : head->kind != HEAD_YOLOV8_RAW;
    return decoder->scores == evidence.kind || is_customary ? INGOT_OK : ask_graph_for_scores(job);
}

/* Rows that a TopK selects are those of a model that was trained to need no NMS, or only the candidates for
 * it. */
static Status settle_nms(const Head *given, const UltralyticsFacts *facts, Head *told) {
    if (told->nms != NMS_NOT_NEEDED || facts->end_to_end || given->nms) return INGOT_OK;
    if (facts->states_end_to_end) told->nms = NMS_NEEDED;
    return facts->task == INGOT_TASK_NONE ? ask_for_nms(given->spelled_out ? given : told) : INGOT_OK;
}

static Status identify_objects(Decoder *decoder, const Graph *model, const UltralyticsFacts *facts,
                               const DecodeJob *job) {
    if (decoder->scores == SCORES_CLASSES)
        return FAIL(INGOT_BAD_OPTION, "--scores classes is for --task semantic");

    Decoder told;
    if (table_in_graph(model, job, &told)) {
        TRY(settle_nms(&decoder->head, facts, &told.head));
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
        Decoder stated = *decoder;
        TRY(decoder_fit_one_of(decoder, job, heads, count));
        if (grid_contradicts_head(model, job)) {
            *decoder = stated;
            return decoder_fit_one_of(decoder, job, heads, 0);
        }
        if (!decoder->scores && decoder->head.kind == HEAD_ROWS) decoder->scores = SCORES_PROBABILITIES;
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

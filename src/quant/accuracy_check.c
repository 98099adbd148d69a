#include "quant/accuracy_check.h"

#include <stdlib.h>

#include "accuracy/decode_job.h"
#include "accuracy/evaluate.h"
#include "base/arith.h"
#include "base/os/filesystem.h"
#include "base/report.h"
#include "graph/elements.h"
#include "ops/op.h"

#define DEFAULT_MAX_LOSS 1.0  /* points of top-1 or mAP */
#define DEFAULT_MAX_DRIFT 2.0 /* points */
#define DEFAULT_MIN_SNR 20.0  /* dB */

/* Box counts may differ by this share, or by chance, before it is worth a warning. */
#define NOTABLE_COUNT_CHANGE 0.05

enum {
    ENOUGH_HELD_OUT = 16,
    ENOUGH_LABELLED = 100,
    MOST_HELD_OUT = 64,
    MOST_FITTED_WITH_LABELS = 128, /* true accuracy needs all the other images */
    FOLDS = 8,                     /* parts of the labelled images, whose results give the interval */
    MOST_PARTS = 8                 /* of a Concat that are compared one by one */
};

/* ---- Samples and labels ---- */

/* A file may be reached by several paths. */
static const char *real_path(const char *path, Region *region) {
    char real[PATH_MAX];
    return region_format(region, "%s", realpath(path, real) ? real : path);
}

static Status drop_fitted_images(AccuracyCheck *check) {
    SCOPED(map_free) Map fitted = {0};
    const Calibration *calibration = check->calibration;
    Labels *labels = &check->labels;
    const char *path;
    for (size_t i = 0; i < calibration->count; i++) {
        if (!calibration_includes(calibration, SAMPLES_TO_FIT, i)) continue;
        TRY_ALLOC(path = real_path(calibration->origins.items[i], &labels->region));
        TRY(map_put(&fitted, path, check));
    }
    size_t kept = 0;
    for (size_t i = 0; i < labels->images.count; i++) {
        TRY_ALLOC(path = real_path(labels->images.items[i].path, &labels->region));
        if (!map_get(&fitted, path)) labels->images.items[kept++] = labels->images.items[i];
    }
    labels->images.count = kept;
    return kept ? INGOT_OK
                : FAIL(INGOT_BAD_INPUT, "every labelled image is needed for calibration; give more, or other "
                                        "labelled images with --images");
}

static Status read_labels(AccuracyCheck *check) {
    const char *folder = check->config->images, *labels = check->config->labels;
    const Decoder *decoder = &check->def->decoder;
    if (!task_has_drift(decoder->task) || decoder->task == INGOT_TASK_OBB)
        return FAIL(INGOT_BAD_OPTION, "--labels needs a --task with classes or upright boxes");
    const char *calib = check->config->calib.paths.items[0];
    if (!folder && !(path_is_folder(calib) && check->calibration->samples.readers[0].has_pictures))
        return FAIL(INGOT_BAD_OPTION,
                    "--calib is no folder of images, so name the labelled ones with --images");
    if (!folder || path_same_file(folder, calib)) folder = calib;
    if (labels && decoder->task == INGOT_TASK_CLASSIFY && path_same_file(labels, folder)) labels = NULL;
    TRY(labels_read(folder, labels, &check->config->label_matching, decoder, &check->labels));
    int64_t count = (int64_t)check->calibration->count;
    if (folder == calib)
        check->calibration->held_count = (size_t)max64(count / 2, count - MOST_FITTED_WITH_LABELS);
    return drop_fitted_images(check);
}

/* ---- Which values to compare ---- */

static Status compare_once(AccuracyCheck *check, const Value *value, bool *seen) {
    if (seen[value->id] || !network_is_activation(check->network, value)) return INGOT_OK;
    seen[value->id] = true;
    return LIST_PUSH(&check->compared, value->id);
}

/* A Concat may join boxes of 0-640 with scores of 0-1, whose errors would not show in the whole, so its
 * parts are compared instead. */
static Status compare_parts(AccuracyCheck *check, const Value *value, bool *seen) {
    const Network *network = check->network;
    const Value *whole = value;
    while ((network_moved_inputs(network, whole->producer) == 1 && whole->producer->output_count == 1 &&
            (op_find(whole->producer->op)->flags & OP_RESHAPES || node_is(whole->producer, "Transpose"))) ||
           node_is(whole->producer, "Cast"))
        whole = node_input(whole->producer, 0);
    const Node *concat = whole->producer;
    if (!node_is(concat, "Concat") || !network_moved_inputs(network, concat) ||
        concat->input_count > MOST_PARTS)
        return compare_once(check, network_is_activation(network, value) ? value : whole, seen);
    for (int i = 0; i < concat->input_count; i++)
        TRY(compare_once(check, node_input(concat, i), seen));
    return INGOT_OK;
}

/* What follows a selection jumps, in order or in size, so what goes into it is compared instead. */
static Status choose_compared(AccuracyCheck *check, bool *selected, bool *seen) {
    const Network *network = check->network;
    FOR_EACH_NODE (node, network->model) {
        bool leaps =
            NODE_IS_ANY(node, "TopK", "NonMaxSuppression", "NonZero", "ArgMax", "ArgMin", "Compress") &&
            network->in_tail[node->outputs[0]->id];
        for (int i = 0; i < node->input_count; i++)
            leaps |= node_input(node, i) && !value_is_constant(node_input(node, i)) &&
                     selected[node_input(node, i)->id];
        for (int i = 0; i < node->output_count; i++)
            selected[node->outputs[i]->id] = leaps;
        for (int i = 0; leaps && i < node->input_count; i++)
            if (network_is_activation(network, node_input(node, i)) && !selected[node_input(node, i)->id])
                TRY(compare_parts(check, node_input(node, i), seen));
    }
    for (size_t i = 0; i < network->model->outputs.count; i++)
        if (!selected[network->model->outputs.items[i].value->id])
            TRY(compare_parts(check, network->model->outputs.items[i].value, seen));
    FOR_EACH_LAYER (layer, network)
        if (check->compared.count == 0 && network->in_tail[layer->node->outputs[0]->id])
            TRY(compare_once(check, layer->node->outputs[0], seen));
    return INGOT_OK;
}

static Status score(const AccuracyCheck *check, Engine *engine, size_t first, size_t count, double *points) {
    Labels part = check->labels;
    part.images.items += first;
    part.images.count = count;
    ingot_predict_options options = evaluate_options();
    Accuracy accuracy;
    TRY(evaluate(engine, &part, &options, &accuracy));
    *points = ingot_engine_task(engine) == INGOT_TASK_CLASSIFY ? accuracy.top1 : accuracy.map50_95;
    return INGOT_OK;
}

Status accuracy_check_open(AccuracyCheck *check) {
    Network *network = check->network;
    check->calibration->held_count = (size_t)min64((int64_t)check->calibration->count / 4, MOST_HELD_OUT);
    if (check->config->labels || check->config->images) TRY(read_labels(check));
    size_t count = network->model->values.count;
    bool *flags = REGION_NEW(&network->region, bool, 2 * count);
    TRY_ALLOC(flags);
    TRY(choose_compared(check, flags, flags + count));
    TRY(scratch_engine_create(check->def, network->model, &check->compared, check->threads,
                              &check->reference));
    if (check->labels.images.count == 0) return INGOT_OK;
    TRY(scratch_engine_create(check->def, network->model, NULL, check->threads, &check->predictor));
    TRY_IN(evaluate_check(check->predictor), "--labels cannot be used");
    return score(check, check->predictor, 0, check->labels.images.count, &check->float_score);
}

void accuracy_check_close(AccuracyCheck *check) {
    ingot_engine_release(check->reference);
    ingot_engine_release(check->predictor);
    labels_free(&check->labels);
    LIST_FREE(&check->compared);
}

/* ---- Judging ---- */

typedef struct QuantTrial {
    const AccuracyCheck *check;
    Engine *engine; /* as the check's reference, of the quantized model */
    Ratio *noises;  /* for each compared value */
    AccuracyResult *result;
} QuantTrial;

/* Adds the energy of the error over that of the expected values. */
static void add_noise(Ratio *noise, const Tensor *actual, const Tensor *expected) {
    bool comparable = shape_equal(&actual->shape, &expected->shape);
    double error = comparable ? 0 : INFINITY, signal = 0;
    for (int64_t i = 0, count = comparable ? shape_count(&expected->shape) : 0; i < count; i++) {
        double got = real_at(actual, i), wanted = real_at(expected, i);
        if (!isfinite(wanted)) continue;
        error += isfinite(got) ? (got - wanted) * (got - wanted) : INFINITY;
        signal += wanted * wanted;
    }
    ratio_add(noise, error, signal);
}

static Status compare_sample(void *context, const Tensor *inputs) {
    const QuantTrial *trial = context;
    const EngineDef *def = trial->check->def;
    SCOPED_POINTER(ingot_result_free) ingot_result *actual = NULL, *expected = NULL;
    TRY(ingot_run(trial->engine, inputs, def->model->inputs.count, &actual));
    TRY(ingot_run(trial->check->reference, inputs, def->model->inputs.count, &expected));
    size_t own = def->model->outputs.count;
    for (size_t i = 0; i < trial->check->compared.count; i++)
        add_noise(&trial->noises[i], &actual->outputs.items[own + i], &expected->outputs.items[own + i]);
    if (!task_has_drift(def->decoder.task)) return INGOT_OK;
    DecodeJob job;
    TRY(engine_def_decode_job(def, inputs, &job));
    return answers_add(&trial->result->answers, job, actual->outputs.items, expected->outputs.items);
}

static double decibels(double noise) {
    return noise > 1e-20 ? -10 * log10(noise) : isnan(noise) ? NAN : 200;
}

/* The interval is made symmetric in decibels, where its upper end cannot run off to infinity. */
static void judge_noise(const QuantTrial *trial) {
    AccuracyResult *result = trial->result;
    result->estimate = (Estimate){decibels(0), NAN, NAN};
    for (size_t i = 0; i < trial->check->compared.count; i++) {
        Estimate noise = ratio_estimate(&trial->noises[i]);
        double snr = decibels(noise.value), low = decibels(noise.high);
        if (!(snr > result->estimate.value)) result->estimate = (Estimate){snr, low, 2 * snr - low};
    }
    result->measure = MEASURE_SNR;
    result->snr_db = result->estimate.value;
    result->limit = trial->check->config->min_snr ? *trial->check->config->min_snr : DEFAULT_MIN_SNR;
    result->passed = result->estimate.value >= result->limit;
}

static void judge_drift(const QuantTrial *trial) {
    AccuracyResult *result = trial->result;
    result->measure =
        trial->check->def->decoder.task == INGOT_TASK_CLASSIFY ? MEASURE_CLASS_DRIFT : MEASURE_BOX_DRIFT;
    result->estimate = answers_drift_points(&result->answers);
    result->limit = trial->check->config->max_loss ? *trial->check->config->max_loss : DEFAULT_MAX_DRIFT;
    result->passed = result->estimate.value <= result->limit;
}

/* A part without objects has no mAP, and is passed over. */
static Status find_loss_interval(const AccuracyCheck *check, Engine *quantized, Estimate *loss) {
    size_t total = check->labels.images.count;
    Ratio losses = {0};
    for (size_t fold = 0; fold < FOLDS; fold++) {
        size_t first = total * fold / FOLDS, count = total * (fold + 1) / FOLDS - first;
        double before, after;
        Status status = count ? score(check, check->predictor, first, count, &before) : INGOT_BAD_INPUT;
        if (status == INGOT_OK) status = score(check, quantized, first, count, &after);
        if (status_is_fatal(status)) return status;
        if (status == INGOT_OK) ratio_add(&losses, (before - after) * (double)count, (double)count);
    }
    Estimate mean = ratio_estimate(&losses);
    loss->low = loss->value - (mean.value - mean.low);
    loss->high = loss->value + (mean.high - mean.value);
    return INGOT_OK;
}

static Status judge_labels(const AccuracyCheck *check, const Graph *quantized, bool final,
                           AccuracyResult *result) {
    SCOPED_POINTER(ingot_engine_release) Engine *predictor = NULL;
    TRY(scratch_engine_create(check->def, quantized, NULL, check->threads, &predictor));
    result->sample_count = check->labels.images.count;
    TRY(score(check, predictor, 0, result->sample_count, &result->quantized_score));
    result->measure = check->def->decoder.task == INGOT_TASK_CLASSIFY ? MEASURE_TOP1_LOSS : MEASURE_MAP_LOSS;
    result->estimate = (Estimate){check->float_score - result->quantized_score, NAN, NAN};
    result->limit = check->config->max_loss ? *check->config->max_loss : DEFAULT_MAX_LOSS;
    result->passed = result->estimate.value <= result->limit + 1e-9;
    return final ? find_loss_interval(check, predictor, &result->estimate) : INGOT_OK;
}

Status accuracy_check_run(AccuracyCheck *check, const Graph *quantized, bool final, AccuracyResult *result) {
    *result = (AccuracyResult){.sample_count = calibration_count(check->calibration, SAMPLES_HELD_OUT)};
    SCOPED_POINTER(ingot_engine_release) Engine *engine = NULL;
    TRY(scratch_engine_create(check->def, quantized, &check->compared, check->threads, &engine));
    QuantTrial trial = {check, engine, REGION_NEW(&check->network->region, Ratio, check->compared.count),
                        result};
    TRY_ALLOC(trial.noises);
    TRY(calibration_each(check->calibration, SAMPLES_HELD_OUT, SIZE_MAX, "checking accuracy", compare_sample,
                         &trial));
    judge_noise(&trial);
    if (!result->passed && check->config->min_snr) return INGOT_OK;
    if (check->labels.images.count) return judge_labels(check, quantized, final, result);
    if (result->answers.drift.bottom > 0) judge_drift(&trial);
    return INGOT_OK;
}

/* ---- Telling the user ---- */

void accuracy_check_explain(const AccuracyResult *result) {
    static const char *const names[] = {[MEASURE_SNR] = "a signal-to-noise ratio",
                                        [MEASURE_CLASS_DRIFT] = "a drift in class probabilities",
                                        [MEASURE_BOX_DRIFT] = "a drift in boxes and scores",
                                        [MEASURE_TOP1_LOSS] = "a loss in top-1",
                                        [MEASURE_MAP_LOSS] = "a loss in mAP"};
    bool is_snr = result->measure == MEASURE_SNR;
    set_message("%s of %.3g %s, where the limit is %g (%s)", names[result->measure], result->estimate.value,
                is_snr ? "dB" : "points", result->limit, is_snr ? "--min-snr" : "--max-loss");
}

static void warn_of_evidence(const AccuracyCheck *check, const AccuracyResult *result) {
    bool has_labels = check->labels.images.count > 0, has_images = check->config->images;
    size_t enough = has_labels ? ENOUGH_LABELLED : ENOUGH_HELD_OUT;
    size_t given_for_each = has_images ? 1 : has_labels ? 2 : 4;
    if (check->calibration->held_count == 0 && !has_labels)
        report_warning(
            "too few samples to hold any out, so accuracy was checked on the calibration data itself");
    else if (result->sample_count < enough)
        report_warning("accuracy was checked on %zu held-out sample%s, too few to be sure; give %zu in %s",
                       result->sample_count, result->sample_count == 1 ? "" : "s", enough * given_for_each,
                       has_images ? "--images" : "--calib");
    if (result->measure != MEASURE_SNR) return;
    if (task_has_drift(check->def->decoder.task))
        report_warning(
            "the model finds no box in the held-out samples, so its tensors were compared instead");
    else if (check->config->max_loss)
        report_warning("--max-loss is not used without a --task that has classes or objects; --min-snr is");
}

void accuracy_check_warn(const AccuracyCheck *check, const AccuracyResult *result) {
    warn_of_evidence(check, result);
    for (int t = 0; t < THRESHOLD_COUNT; t++) {
        double before = (double)result->answers.expected_boxes[t],
               after = (double)result->answers.actual_boxes[t];
        if (fabs(after - before) > fmax(NOTABLE_COUNT_CHANGE * before, sqrt(before) + 1))
            report_warning(
                "INT8 finds %.0f boxes over %g where float finds %.0f; check your confidence threshold",
                after, score_thresholds[t], before);
    }
}

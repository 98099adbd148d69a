#include "quant/accuracy_check.h"

#include "accuracy/continuity.h"
#include "accuracy/decode_job.h"
#include "accuracy/difference.h"
#include "accuracy/tolerances.h"
#include "base/arith.h"
#include "base/report.h"

#define DEFAULT_MAX_LOSS 1.0  /* points of top-1 or mAP */
#define DEFAULT_MAX_DRIFT 2.0 /* points */
#define DEFAULT_MIN_SNR 20.0  /* dB */

/* The number of boxes over a threshold may change by this share, or by chance if that is more. */
#define MOST_COUNT_CHANGE 0.05

enum {
    ENOUGH_HELD_OUT = 16,
    ENOUGH_LABELLED = 100,
    CHANCE_IMAGES = 2, /* that a good model may lose, however few are labelled */
    CHANCE_BOXES = 1,  /* beyond the square root of their number */
    MOST_HELD_OUT = 64,
    MOST_FITTED_WITH_LABELS = 128 /* true accuracy needs many more images than ranges do */
};

/* ---- Opening ---- */

static Status split_samples(AccuracyCheck *check, size_t round) {
    Calibration *calibration = check->calibration;
    LabelledImages *labelled = check->labelled;
    int64_t count = (int64_t)calibration->distinct_count;
    if (count == 1 && !(labelled && labelled->pictures.count))
        return FAIL(
            INGOT_BAD_INPUT,
            "--calib has only one distinct sample, which leaves none to check the result on; give 64 or "
            "more typical ones");
    if (labelled && labelled->are_calib)
        calibration_split(calibration, (size_t)count / 2, MOST_FITTED_WITH_LABELS, round);
    else
        calibration_split(calibration, (size_t)clamp64(count / 4, count > 1, MOST_HELD_OUT), SIZE_MAX, round);
    return labelled ? labelled_split(labelled, calibration, round) : INGOT_OK;
}

Status accuracy_check_open(AccuracyCheck *check, size_t round) {
    TRY(split_samples(check, round));
    TRY(compared_values_choose(check->network, &check->compared));
    return scratch_engine_create(check->def, check->network->model, &check->compared.ids, check->threads,
                                 &check->reference);
}

void accuracy_check_close(AccuracyCheck *check) {
    ingot_engine_release(check->reference);
    compared_values_free(&check->compared);
}

/* ---- Limits ---- */

static double decibels(double relative_l2) {
    return relative_l2 > 1e-10 ? -20 * log10(relative_l2) : isnan(relative_l2) ? NAN : 200;
}

static bool uses_labels(const AccuracyCheck *check) {
    return check->labelled && !check->labelled->are_at_chance;
}

static double max_label_loss(const AccuracyCheck *check, size_t image_count) {
    const double *given = check->config->max_loss;
    return given ? *given : fmax(DEFAULT_MAX_LOSS, 100.0 * CHANCE_IMAGES / (double)image_count);
}

/* With labels --max-loss is about them, and can only loosen this. */
static double max_drift(const AccuracyCheck *check) {
    const double *given = check->config->max_loss;
    return !given ? DEFAULT_MAX_DRIFT : check->labelled ? fmax(*given, DEFAULT_MAX_DRIFT) : *given;
}

/* A limit for the drift that is over the default loosens those that back it up by as much. */
static double leniency(const AccuracyCheck *check) {
    return fmax(max_drift(check) / DEFAULT_MAX_DRIFT, 1);
}

/* Where the drift says how good the answers are, noise need only fall short of ruin. */
static double min_snr(const AccuracyCheck *check, Criterion criterion, bool has_drift) {
    const double *given = check->config->min_snr;
    double ruin = decibels(RUIN * sqrt(has_drift ? leniency(check) : 1));
    if (criterion == CRITERION_CHANNELS) return given ? *given : has_drift ? ruin : DEFAULT_MIN_SNR;
    return given ? fmin(ruin, *given - DEFAULT_MIN_SNR + decibels(RUIN)) : ruin;
}

/* Neither mAP nor a small drift notices when all scores sink, but a user's threshold does. */
static AccuracyFigure box_count_change(const Answers *answers, int threshold) {
    double before = (double)answers->expected_boxes[threshold], percent = 100 / fmax(before, 1);
    double change = fabs((double)answers->actual_boxes[threshold] - before);
    return (AccuracyFigure){.estimate = {percent * change, NAN, NAN},
                            percent * fmax(MOST_COUNT_CHANGE * before, sqrt(before) + CHANCE_BOXES)};
}

/* The share of what the limit allows that is used: over 1, it is missed. */
static double share_of_limit(Criterion criterion, const AccuracyFigure *figure) {
    double value = figure->estimate.value;
    if (figure->sample_count == 0) return -INFINITY;
    if (isnan(value)) return INFINITY;
    if (criterion_is_snr(criterion)) return pow(10, (figure->limit - value) / 10);
    return value / (figure->limit + 1e-9);
}

Criterion accuracy_headline(const AccuracyResult *result) {
    Criterion criterion = 0;
    while (criterion < CRITERION_CHANNELS && result->figures[criterion].sample_count == 0)
        criterion++;
    return criterion;
}

Criterion accuracy_first_miss(const AccuracyResult *result, double share) {
    Criterion criterion = 0;
    while (criterion < CRITERION_COUNT && share_of_limit(criterion, &result->figures[criterion]) <= share)
        criterion++;
    return criterion;
}

/* ---- Agreement with the float model ---- */

typedef struct QuantTrial {
    const AccuracyCheck *check;
    Engine *engine; /* as the check's reference, of the quantized model */
    const Calibration *data;
    SampleSet set;
    AccuracyResult *result;
    Region region;
    Difference *differences; /* for each compared value */
    bool *is_undecoded;      /* likewise: it is of an output that the answers do not tell of */
    Answers answers;
} QuantTrial;

static void trial_free(QuantTrial *trial) {
    region_free(&trial->region);
}

/* The place in all the data of the sample that is at `place` in the trial's set. */
static size_t sample_number(const QuantTrial *trial, size_t place) {
    size_t number = 0;
    while (!(trial->data->records.items[number].sets & trial->set) || place-- > 0)
        number++;
    return number;
}

/* A value that an edit has put before an output has no name of its own. */
static const char *compared_name(const AccuracyCheck *check, size_t index) {
    const Graph *model = engine_def(check->reference)->model;
    const char *name = model->values.items[check->compared.ids.items[index]]->name;
    for (size_t i = 0; !*name && i < model->outputs.count; i++)
        if (model->outputs.items[i].value->id == check->compared.wholes.items[index])
            name = model->outputs.items[i].name;
    return name;
}

static Status find_undecoded(QuantTrial *trial, const DecodeJob *job, const Tensor *outputs) {
    const ValueIds *wholes = &trial->check->compared.wholes;
    for (size_t output = 0; output < job->output_count; output++) {
        bool reads;
        TRY(answers_read_output(*job, outputs, output, &reads));
        for (size_t i = 0; !reads && i < wholes->count; i++)
            trial->is_undecoded[i] |=
                wholes->items[i] == trial->check->def->model->outputs.items[output].value->id;
    }
    return INGOT_OK;
}

static Status compare_sample(void *context, const Tensor *inputs) {
    QuantTrial *trial = context;
    const AccuracyCheck *check = trial->check;
    const Graph *model = check->def->model;
    SCOPED_POINTER(ingot_result_free) ingot_result *actual = NULL, *expected = NULL;
    TRY(ingot_run(trial->engine, inputs, model->inputs.count, &actual));
    TRY(ingot_run(check->reference, inputs, model->inputs.count, &expected));
    bool decodes = task_has_drift(check->def->decoder.task);
    for (size_t i = 0, own = model->outputs.count; i < check->compared.ids.count; i++) {
        Difference *difference = &trial->differences[i];
        TRY(difference_add(difference, &actual->outputs.items[own + i], &expected->outputs.items[own + i],
                           &trial->region));
        if (difference->expects_nan) {
            size_t number = sample_number(trial, difference->sample_count - 1);
            return FAIL(INGOT_BAD_INPUT,
                        "%s: for sample %zu the float model itself gives NaN in '%s'; check the recipe, or "
                        "remove the sample",
                        trial->data->records.items[number].file, number, compared_name(check, i));
        }
        decodes &= !difference_is_beyond_measure(difference);
    }
    if (!decodes) return INGOT_OK;
    DecodeJob job;
    TRY(engine_def_decode_job(check->def, inputs, &job));
    if (trial->answers.drift.count == 0) TRY(find_undecoded(trial, &job, expected->outputs.items));
    return answers_add(&trial->answers, job, batch_of_pictures(&inputs[0].shape), actual->outputs.items,
                       expected->outputs.items);
}

/* Of several tensors, and of --calib and --images, the result keeps the worst. */
static bool add_figure(const QuantTrial *trial, Criterion criterion, AccuracyFigure figure) {
    figure.sample_count = calibration_count(trial->data, trial->set);
    figure.data = trial->data->samples.flag;
    AccuracyFigure *kept = &trial->result->figures[criterion];
    bool is_worse = share_of_limit(criterion, &figure) > share_of_limit(criterion, kept);
    if (is_worse) *kept = figure;
    return is_worse;
}

/* The interval is made symmetric in decibels, where its upper end cannot run off to infinity. */
static void add_noise(const QuantTrial *trial, Criterion criterion, size_t index, WorstError noise) {
    bool has_drift = trial->answers.drift.bottom > 0 && !trial->is_undecoded[index];
    double snr = decibels(noise.share), low = decibels(noise.share * noise.spread);
    noise.sample = sample_number(trial, noise.sample);
    add_figure(trial, criterion,
               (AccuracyFigure){.estimate = {snr, low, 2 * snr - low},
                                min_snr(trial->check, criterion, has_drift),
                                compared_name(trial->check, index),
                                noise});
}

/* The worst channel, or the tensor as a whole if that is worse. */
static WorstError noise_of_tensor(const Difference *difference) {
    Estimate whole = ratio_estimate(&difference->noise_by_sample);
    WorstError worst = difference_worst_noise(difference);
    if (sqrt(whole.value) > worst.share && !channels_are_idle(difference->slices, difference->hints))
        worst = (WorstError){sqrt(whole.value), -1};
    if (worst.channel < 0) worst.spread = sqrt(whole.high / whole.value);
    return worst;
}

/* Scores that are all low found nothing, which the model's other outputs show as well as its own would. */
static bool are_scores(const AccuracyCheck *check, size_t index) {
    return score_activation_of(check->network->model->values.items[check->compared.ids.items[index]]);
}

static void judge_noise(const QuantTrial *trial) {
    const AccuracyCheck *check = trial->check;
    const ValueIds *wholes = &check->compared.wholes;
    if (wholes->count == 0) /* no layer is integer */
        add_figure(trial, CRITERION_CHANNELS,
                   (AccuracyFigure){.estimate = {decibels(0), NAN, NAN},
                                    min_snr(check, CRITERION_CHANNELS, false),
                                    .place = {.channel = -1}});
    for (size_t i = 0; i < wholes->count; i++) {
        Difference *difference = &trial->differences[i];
        difference->hints.are_alike =
            check->def->decoder.task == INGOT_TASK_CLASSIFY && !trial->is_undecoded[i];
        for (size_t j = 0; j < wholes->count; j++)
            if (wholes->items[j] == wholes->items[i] || are_scores(check, i))
                difference->hints.peak =
                    fmax(difference->hints.peak, channels_peak(trial->differences[j].slices));
        add_noise(trial, CRITERION_CHANNELS, i, noise_of_tensor(difference));
        add_noise(trial, CRITERION_SAMPLES, i, difference_worst_sample(difference));
    }
}

static void judge_answers(const QuantTrial *trial) {
    const Answers *answers = &trial->answers;
    if (answers->drift.bottom == 0) return;
    AccuracyFigure drift = {.estimate = answers_drift_points(answers), max_drift(trial->check)};
    if (add_figure(trial, CRITERION_DRIFT, drift)) trial->result->answers = *answers;
    for (int t = 0; t < THRESHOLD_COUNT && trial->check->def->decoder.task != INGOT_TASK_CLASSIFY; t++) {
        AccuracyFigure change = box_count_change(answers, t);
        change.limit *= leniency(trial->check);
        add_figure(trial, CRITERION_BOXES, change);
    }
}

static Status measure_agreement(const AccuracyCheck *check, Engine *engine, Calibration *data, SampleSet set,
                                AccuracyResult *result) {
    if (calibration_count(data, set) == 0) return INGOT_OK;
    SCOPED(trial_free) QuantTrial trial = {check, engine, data, set, result};
    TRY_ALLOC(trial.differences = REGION_NEW(&trial.region, Difference, check->compared.ids.count));
    TRY_ALLOC(trial.is_undecoded = REGION_NEW(&trial.region, bool, check->compared.ids.count));
    TRY(calibration_each(data, set, SIZE_MAX,
                         set == SAMPLES_HELD_OUT ? "checking accuracy" : "choosing float layers",
                         compare_sample, &trial));
    judge_noise(&trial);
    judge_answers(&trial);
    return INGOT_OK;
}

/* ---- Running ---- */

static Status measure_labels(const AccuracyCheck *check, const Graph *quantized, SampleSet use,
                             AccuracyFigure *figure) {
    const LabelledImages *images = check->labelled;
    const LabelledSet *set = use == SAMPLES_HELD_OUT ? &images->held_out : &images->choosing;
    if (isnan(set->float_score)) return INGOT_OK;
    SCOPED_POINTER(ingot_engine_release) Engine *predictor = NULL;
    TRY(scratch_engine_create(check->def, quantized, NULL, check->threads, &predictor));
    *figure = (AccuracyFigure){set->labels.images.count, images->are_calib ? "--calib" : "--images",
                               .limit = max_label_loss(check, set->labels.images.count)};
    return labelled_measure_loss(images, set, predictor, &figure->estimate);
}

Status accuracy_check_run(AccuracyCheck *check, const Graph *quantized, SampleSet set,
                          AccuracyResult *result) {
    *result = (AccuracyResult){0};
    SCOPED_POINTER(ingot_engine_release) Engine *engine = NULL;
    TRY(scratch_engine_create(check->def, quantized, &check->compared.ids, check->threads, &engine));
    TRY(measure_agreement(check, engine, check->calibration, set, result));
    if (check->labelled) TRY(measure_agreement(check, engine, &check->labelled->pictures, set, result));
    if (!uses_labels(check) || accuracy_first_miss(result, 1) < CRITERION_COUNT) return INGOT_OK;
    return measure_labels(check, quantized, set, &result->figures[CRITERION_LABELS]);
}

/* ---- Telling the user ---- */

void accuracy_check_explain(const AccuracyCheck *check, const AccuracyResult *result, Criterion criterion) {
    const AccuracyFigure *figure = &result->figures[criterion];
    double value = figure->estimate.value;
    bool classifies = check->def->decoder.task == INGOT_TASK_CLASSIFY;
    if (criterion == CRITERION_LABELS)
        set_message("a loss in %s of %.3g points", classifies ? "top-1" : "mAP", value);
    else if (criterion == CRITERION_DRIFT)
        set_message("a drift in %s of %.3g points", classifies ? "class probabilities" : "boxes and scores",
                    value);
    else if (criterion == CRITERION_BOXES)
        set_message("a change of %.3g%% in the number of boxes over 0.25 or 0.5", value);
    else if (isinf(value))
        set_message("NaN, an infinity or noise without a signal in '%s'", figure->value);
    else if (figure->place.channel < 0)
        set_message("a signal-to-noise ratio of %.3g dB in '%s'", value, figure->value);
    else
        set_message("a signal-to-noise ratio of %.3g dB in '%s', %s,", value, figure->value,
                    CHANNEL_TEXT(&figure->place));
    if (criterion == CRITERION_SAMPLES)
        set_message("%s on sample %zu", ingot_error_message(), figure->place.sample);
    else
        set_message("%s on %zu sample%s", ingot_error_message(), figure->sample_count,
                    figure->sample_count == 1 ? "" : "s");
    set_message("%s of %s, where the limit is %.3g (%s)", ingot_error_message(), figure->data, figure->limit,
                criterion_is_snr(criterion) ? "--min-snr" : "--max-loss");
}

static void warn_of_evidence(const AccuracyCheck *check, const AccuracyResult *result) {
    Criterion headline = accuracy_headline(result);
    const AccuracyFigure *figure = &result->figures[headline];
    size_t enough = headline == CRITERION_LABELS ? ENOUGH_LABELLED : ENOUGH_HELD_OUT;
    if (figure->sample_count < enough)
        report_warning("accuracy was checked on %zu held-out sample%s, too few to be sure; give %zu in %s",
                       figure->sample_count, figure->sample_count == 1 ? "" : "s",
                       enough * (check->labelled ? 2 : 4), figure->data);
    if (headline != CRITERION_CHANNELS) return;
    if (task_has_drift(check->def->decoder.task))
        report_warning(
            "the model finds no box in the held-out samples, so its tensors were compared instead");
    else if (check->config->max_loss)
        report_warning("--max-loss is not used without a --task that has classes or objects; --min-snr is");
}

void accuracy_check_warn(const AccuracyCheck *check, const AccuracyResult *result) {
    warn_of_evidence(check, result);
    for (int t = 0; t < THRESHOLD_COUNT; t++) {
        AccuracyFigure change = box_count_change(&result->answers, t);
        if (change.estimate.value > change.limit)
            report_warning("INT8 finds %zu boxes over %g where float finds %zu, which your --max-loss allows",
                           result->answers.actual_boxes[t], score_thresholds[t],
                           result->answers.expected_boxes[t]);
    }
}

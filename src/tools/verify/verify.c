/* `ingot verify`. Actual outputs come from the engine or from a device's files, and expected ones from the
 * source model or from the training code's files. */
#include "accuracy/compare.h"
#include "accuracy/decode_job.h"
#include "accuracy/layers.h"
#include "accuracy/reference_model.h"
#include "accuracy/scratch_engine.h"
#include "base/report.h"
#include "base/text.h"
#include "data/samples/recorded_outputs.h"
#include "runtime/io/feed.h"
#include "tools/commands.h"
#include "vendors/common/sidecar.h"
#include "vision/frame.h"

enum {
    ENOUGH_SAMPLES = 8, /* for the default drift; one sample near a tie may use up all that they may have */
    ENOUGH_ANSWERS = 25 /* for the default agreement; among fewer, chance decides */
};

typedef struct Verification {
    ToolCall *call;
    const char *engine_path, *model_path, *device_path, *reference_path;
    Engine *engine, *reference_engine;
    Options built; /* those that the engine keeps, which tell its edits */
    Graph *source;
    RecordedOutputs device, reference;
    Samples samples;
    size_t most_samples, sample_count, skipped_count;
    bool on_pictures, device_rounds;
    Comparison comparison;
} Verification;

static void verification_free(Verification *v) {
    samples_close(&v->samples);
    recorded_close(&v->device);
    recorded_close(&v->reference);
    graph_destroy(v->source);
    options_free(&v->built);
    ingot_engine_release(v->reference_engine);
    ingot_engine_release(v->engine);
}

/* ---- One sample ---- */

/* Answers are compared in the frame's pixels or, for tensors, as if the input were the frame. */
static Status place_sample(const Engine *engine, const Sample *sample, DecodeJob *job) {
    const EngineDef *def = engine_def(engine);
    const Ports *ports = engine_ports(engine);
    TRY(engine_def_decode_job(def, sample->frame || ports->any_frames ? NULL : sample->tensors, job));
    job->quantization = ports->output_quantization;
    Shape shape;
    if (sample->frame)
        return feed_place(&def->inputs[0], sample->frame->height, sample->frame->width, &job->placement,
                          &shape);
    for (size_t i = 0; i < ports->input_count; i++) {
        const InputSpec *spec = &def->inputs[i];
        if (!spec->takes_frames) continue;
        ingot_frame frame;
        int64_t count;
        TRY(frames_of_shape(spec->pixel_format, &sample->tensors[i].shape, &frame, &count));
        return feed_place(spec, frame.height, frame.width, &job->placement, &shape);
    }
    return INGOT_OK;
}

/* Whichever side is computed tells the shapes that recordings are cut into. */
static Status compare_sample(Verification *v, const Sample *sample) {
    SCOPED_POINTER(ingot_result_free) ingot_result *ours = NULL, *theirs = NULL;
    v->on_pictures |= sample->frame != NULL;
    if (v->reference_engine) TRY_IN(sample_run(v->reference_engine, sample, &theirs), "%s", v->model_path);
    if (!v->reference_engine || !v->device_path) TRY(sample_run(v->engine, sample, &ours));
    const Tensor *like = ingot_result_output(theirs ? theirs : ours, 0);
    if (v->device_path) TRY(recorded_next(&v->device, like));
    if (v->reference_path) TRY(recorded_next(&v->reference, like));
    DecodeJob job;
    TRY(place_sample(v->engine, sample, &job));
    v->comparison.batch = sample->frame ? 1 : batch_of_pictures(&sample->tensors[0].shape);
    return comparison_add(&v->comparison, v->device_path ? v->device.outputs : ingot_result_output(ours, 0),
                          v->reference_path ? v->reference.outputs : like, &job);
}

static Status visit_all(Verification *v) {
    Samples *samples = &v->samples;
    /* Recorded outputs go by position, so with them nothing can be skipped. */
    for (size_t i = 0; i < samples->input_count; i++)
        samples->readers[i].never_skips = v->device_path || v->reference_path;
    for (const Sample *sample; samples->count < v->most_samples;) {
        TRY(samples_next(samples, true, &sample));
        if (!sample) break;
        const InputReader *first = &samples->readers[0];
        if (first->is_live && v->most_samples == SIZE_MAX)
            return FAIL(INGOT_BAD_OPTION, "%s does not end; say how many frames to take, with --samples",
                        first->file);
        size_t expected = samples_expected_count(samples);
        TRY(report_progress("comparing", samples->count - 1,
                            expected < v->most_samples ? expected : v->most_samples));
        TRY_IN(compare_sample(v, sample), "%s, sample %zu", first->file, samples->count - 1);
    }
    v->sample_count = samples->count;
    v->skipped_count = samples_skipped_count(samples);
    return INGOT_OK;
}

/* ---- Layers, on the worst sample ---- */

static Status compare_layers(Verification *v, const Tolerances *limits, json_t **layers) {
    WorstError worst = {0};
    for (size_t i = 0; i < ingot_engine_output_count(v->engine); i++) {
        WorstError error = difference_worst(&v->comparison.outputs[i], limits->range_floor);
        if (error.share > worst.share) worst = error;
    }
    samples_rewind(&v->samples);
    const Sample *sample = NULL;
    for (size_t i = 0; i <= worst.sample; i++) {
        TRY(check_cancelled());
        TRY(samples_next(&v->samples, i == worst.sample, &sample));
        if (!sample) return FAIL(INGOT_IO_ERROR, "the data has changed");
    }
    return layers_compare(v->engine, v->source, sample, v->call->options->verify.layers, layers);
}

/* ---- Limits ---- */

static bool has_float16(const Graph *model) {
    for (size_t i = 0; i < model->values.count; i++)
        if (model->values.items[i]->tensor.type == INGOT_FLOAT16) return true;
    return false;
}

/* One rounding that falls the other way is a whole step, and later layers amplify it. */
static bool rounds_activations(const Graph *model) {
    FOR_EACH_NODE (node, model)
        if ((node_is(node, "QuantizeLinear") || node_is(node, "DynamicQuantizeLinear")) &&
            !value_is_constant(node_input(node, 0)))
            return true;
    return false;
}

/* The options, or else the row for the arithmetic that is compared. */
static Tolerances choose_limits(const Verification *v, bool is_decoded) {
    const VerifyConfig *config = &v->call->options->verify;
    const Answers *answers = &v->comparison.answers;
    const Graph *model = engine_def(v->engine)->model;
    Tolerances limits = FP32_TOLERANCES;
    if (has_float16(model) || engine_has_reduced_precision(v->engine) || config->device_outputs)
        limits = FP16_TOLERANCES;
    if (v->on_pictures && config->reference) limits = PICTURE_TOLERANCES;
    if (v->device_rounds || rounds_activations(model)) limits = INT8_TOLERANCES;
    if (is_decoded && answers->drift.bottom > 0 && !isnan(limits.max_drift)) {
        limits.max_drift *= fmax(1, ENOUGH_SAMPLES / answers->drift.count);
        /* The worst values are then the sizes of boxes that are never reported. */
        limits.max_error = limits.max_l2 = NO_LIMIT;
        limits.max_channel_l2 = RUIN;
        /* Between two likely classes, a little noise turns the probabilities of a sample far. */
        if (engine_def(v->engine)->decoder.task == INGOT_TASK_CLASSIFY) limits.min_cosine = 0;
    } else {
        limits.max_drift = NO_LIMIT;
    }
    if (answers->actual_count < ENOUGH_ANSWERS && answers->expected_count < ENOUGH_ANSWERS)
        limits.min_agreement = NO_LIMIT;

    if (config->min_cosine) limits.min_cosine = *config->min_cosine;
    if (config->max_error) limits.max_error = *config->max_error;
    if (config->max_noise) {
        limits.max_l2 = limits.max_channel_l2 = *config->max_noise;
        limits.max_sample_l2 = fmax(RUIN, *config->max_noise * RUIN / INT8_TOLERANCES.max_l2);
    }
    if (config->max_drift) limits.max_drift = *config->max_drift;
    if (config->min_agreement) limits.min_agreement = *config->min_agreement;
    limits.has_options = true;
    return limits;
}

/* ---- The verdict ---- */

static json_t *problem_of(Status verdict) {
    return verdict == INGOT_OK ? json_null() : json_string(ingot_error_message());
}

static json_t *channel_to_json(const WorstError *worst) {
    return worst->channel < 0 ? json_null() : json_integer(worst->channel);
}

static json_t *noise_to_json(const Difference *difference) {
    WorstError channel = difference_worst_noise(difference), sample = difference_worst_sample(difference);
    return json_pack("{so so so sI}", "channel_noise", json_rounded(channel.share), "noisiest_channel",
                     channel_to_json(&channel), "sample_noise", json_rounded(sample.share), "noisiest_sample",
                     (json_int_t)sample.sample);
}

static json_t *outputs_to_json(const Comparison *comparison, const Tolerances *limits) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < comparison->model->outputs.count; i++) {
        const Difference *difference = &comparison->outputs[i];
        WorstError worst = difference_worst(difference, limits->range_floor);
        double magnitude = difference_magnitude(difference); /* NaN where there is no cosine either */
        json_t *output = json_pack(
            "{so so so so so so so sI so}", "name", text_to_json(comparison->model->outputs.items[i].name),
            "shape", json_shape(&difference->actual_shape), "cosine",
            json_rounded(isnan(magnitude) ? NAN : difference->cosine), "error", json_rounded(worst.share),
            "magnitude", json_rounded(magnitude), "noise", json_rounded(difference_relative_l2(difference)),
            "worst_channel", channel_to_json(&worst), "worst_sample",
            (json_int_t)(difference->flaw ? difference->flawed_sample : worst.sample), "problem",
            problem_of(comparison_judge_output(comparison, i, limits)));
        outputs = json_appended(outputs, json_merged(output, noise_to_json(difference)));
    }
    return outputs;
}

static json_t *answers_to_json(const Comparison *comparison, const Tolerances *limits, ingot_task task) {
    const Answers *answers = &comparison->answers;
    const char *of = task == INGOT_TASK_CLASSIFY   ? "classes"
                     : task == INGOT_TASK_SEMANTIC ? "pixels"
                                                   : "boxes";
    double drift = answers->drift.bottom > 0 ? answers_drift_points(answers).value : NAN;
    return json_pack("{ss so sI sI so so}", "of", of, "percent",
                     json_rounded(answers_agreement_percent(answers)), "count",
                     (json_int_t)answers->actual_count, "expected_count", (json_int_t)answers->expected_count,
                     "drift_points", json_rounded(drift), "problem",
                     problem_of(comparison_judge_answers(comparison, limits)));
}

static json_t *describe(const Verification *v, const Tolerances *limits, bool passed, json_t *layers) {
    json_t *result = json_pack(
        "{so so sb sI sI so so so so so so}", "actual",
        text_to_json(v->device_path ? v->device_path : v->engine_path), "expected",
        text_to_json(v->reference_path ? v->reference_path : v->model_path), "passed", passed, "sample_count",
        (json_int_t)v->sample_count, "skipped_count", (json_int_t)v->skipped_count, "min_cosine",
        json_real(limits->min_cosine), "max_error", json_rounded(limits->max_error), "max_noise",
        json_rounded(limits->max_l2), "max_drift", json_rounded(limits->max_drift), "min_agreement",
        json_rounded(limits->min_agreement), "outputs", outputs_to_json(&v->comparison, limits));
    ingot_task task = ingot_engine_task(v->engine);
    if (task != INGOT_TASK_NONE)
        result = json_with(result, "agreement", answers_to_json(&v->comparison, limits, task));
    return layers ? json_with(result, "layers", json_incref(layers)) : result;
}

static Status judge(Verification *v) {
    Tolerances limits = choose_limits(v, true), undecoded = choose_limits(v, false);
    limits.undecoded = &undecoded;
    bool passed = comparison_judge(&v->comparison, &limits) == INGOT_OK;
    json_auto_t *layers = NULL;
    if (v->source && !v->device_path && (!passed || v->call->options->verify.layers)) {
        Status status = compare_layers(v, &limits, &layers);
        if (status_is_fatal(status)) return status;
        if (status != INGOT_OK) report_warning("the layers could not be compared: %s", ingot_error_message());
    }
    TRY(tool_emit(v->call, describe(v, &limits, passed, layers)));
    Status status = comparison_judge(&v->comparison, &limits);
    if (!passed && v->on_pictures && v->reference_path && !v->device_path)
        set_message(
            "%s; compare the recipe that `ingot inspect` shows with the training code's preprocessing",
            ingot_error_message());
    TRY(status);
    if (v->skipped_count == 0) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "%zu of the sources could not be read", v->skipped_count);
}

/* ---- The tool ---- */

/* The sidecar's engine computes what the device should, and was proven equal to the model in the build. */
static Status open_sidecar(Verification *v) {
    Sidecar sidecar;
    if (!v->device_path)
        return FAIL(INGOT_BAD_OPTION,
                    "%s is for a vendor's file; give what the device computed with --outputs",
                    v->engine_path);
    TRY(sidecar_read(v->engine_path, v->model_path, &v->call->region, &sidecar));
    v->model_path = v->engine_path = sidecar.reference;
    v->device_rounds = sidecar.is_quantized;
    return tool_open(v->call->options, v->engine_path, 0, &v->engine);
}

static Status read_options(Verification *v) {
    const VerifyConfig *config = &v->call->options->verify;
    if (!v->engine_path) return FAIL(INGOT_BAD_OPTION, "name the engine to verify, and its source model");
    if (is_sidecar_path(v->engine_path)) TRY(open_sidecar(v));
    if (!v->model_path && !is_engine_file(v->engine_path)) v->model_path = v->engine_path;
    if (!v->model_path && !v->reference_path)
        return FAIL(INGOT_BAD_OPTION, "name the model that %s was built from, or give --reference",
                    v->engine_path);
    if (!v->engine && v->model_path && is_engine_file(v->model_path))
        return FAIL(INGOT_BAD_OPTION,
                    "%s is an engine; the second operand is the ONNX model that the first was built from",
                    v->model_path);
    if (v->device_path && config->layers)
        return FAIL(INGOT_BAD_OPTION,
                    "--layers looks inside an engine, and --outputs has only a device's outputs");
    if (!v->model_path && config->layers)
        return FAIL(INGOT_BAD_OPTION, "--layers needs the model that %s was built from", v->engine_path);
    if (config->data.count == 0)
        return FAIL(INGOT_BAD_OPTION,
                    "give --data: images, a video, a folder, .npy or .npz files, or an input list");
    v->most_samples = config->samples ? (size_t)config->samples : SIZE_MAX;
    return INGOT_OK;
}

static Status open_both_sides(Verification *v) {
    bool from_sidecar = v->engine != NULL;
    if (!from_sidecar) TRY(tool_open(v->call->options, v->engine_path, 0, &v->engine));
    const EngineDef *def = engine_def(v->engine);
    TRY(tool_read_build_options(def->config, v->engine_path, &v->built));
    const BuildConfig *built = &v->built.build;
    DataSource data = {"--data", v->call->options->verify.data, built->edits.splits,
                       v->call->options->raw_type};
    TRY(samples_open(&data, def, AS_CALLER_GIVES, &v->samples));
    if (ingot_engine_output_count(v->engine) == 0)
        return FAIL(INGOT_BAD_INPUT, "%s has no outputs", v->engine_path);
    v->comparison = (Comparison){def->model, &v->call->region, .pairs_ties = true, .needs_signal = true};
    if (v->model_path && !from_sidecar)
        TRY(reference_model_read(v->engine, v->model_path, &built->edits, &built->inputs, &v->source));
    if (!v->reference_path)
        TRY_IN(scratch_engine_like(v->engine, v->source, NULL, &v->reference_engine), "%s", v->model_path);
    if (v->device_path) TRY(recorded_open(v->device_path, def->model, data.raw_type, &v->device));
    return v->reference_path ? recorded_open(v->reference_path, def->model, data.raw_type, &v->reference)
                             : INGOT_OK;
}

static Status check_recordings_end(const Verification *v) {
    bool took_all = v->sample_count < v->most_samples;
    for (size_t i = 0; i < ingot_engine_output_count(v->engine); i++)
        took_all &= v->comparison.outputs[i].flaw != FLAW_SHAPE;
    if (took_all && v->device_path) TRY(recorded_check_end(&v->device));
    return took_all && v->reference_path ? recorded_check_end(&v->reference) : INGOT_OK;
}

Status verify_tool(ToolCall *call) {
    const Options *options = call->options;
    SCOPED(verification_free) Verification v = {call, options->engine, options->model};
    v.device_path = options->verify.device_outputs;
    v.reference_path = options->verify.reference;
    TRY(read_options(&v));
    TRY(open_both_sides(&v));
    TRY(visit_all(&v));
    TRY(check_recordings_end(&v));
    return judge(&v);
}

#include "tools/verify/verdict.h"

#include "base/text.h"

enum {
    GROWING_LAYERS_SHOWN = 5,
    ENOUGH_SAMPLES = 8, /* for the default drift; one sample near a tie may use up all that they may have */
    ENOUGH_ANSWERS = 25 /* for the default agreement; among fewer, chance decides */
};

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

Tolerances tolerances_choose(const VerifyConfig *config, const Engine *engine, bool on_pictures,
                             bool device_rounds, const Answers *answers) {
    const Graph *model = engine_def(engine)->model;
    Tolerances limits = FP32_TOLERANCES;
    if (has_float16(model) || engine_has_reduced_precision(engine) || config->device_outputs)
        limits = FP16_TOLERANCES;
    if (on_pictures && config->reference) limits = PICTURE_TOLERANCES;
    if (device_rounds || rounds_activations(model)) limits = INT8_TOLERANCES;
    if (answers->drift.bottom > 0 && !isnan(limits.max_drift)) {
        limits.max_drift *= fmax(1, ENOUGH_SAMPLES / answers->drift.count);
        /* The worst values are then the sizes of boxes that are never reported. */
        limits.max_error = limits.max_l2 = NO_LIMIT;
    } else {
        limits.max_drift = NO_LIMIT;
    }
    if (answers->actual_count < ENOUGH_ANSWERS && answers->expected_count < ENOUGH_ANSWERS)
        limits.min_agreement = NO_LIMIT;

    if (config->min_cosine) limits.min_cosine = *config->min_cosine;
    if (config->max_error) limits.max_error = *config->max_error;
    if (config->max_noise) limits.max_l2 = *config->max_noise;
    if (config->max_drift) limits.max_drift = *config->max_drift;
    if (config->min_agreement) limits.min_agreement = *config->min_agreement;
    limits.has_options = true;
    return limits;
}

/* ---- JSON ---- */

static json_t *problem_of(Status verdict) {
    return verdict == INGOT_OK ? json_null() : json_string(ingot_error_message());
}

json_t *outputs_to_json(const Comparison *comparison, const Tolerances *limits) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < comparison->model->outputs.count; i++) {
        const Difference *difference = &comparison->outputs[i];
        WorstError worst = difference_worst(difference, limits->range_floor);
        double magnitude = difference_magnitude(difference); /* NaN where there is no cosine either */
        outputs = json_appended(
            outputs, json_pack("{so so so so so so so sI so}", "name",
                               text_to_json(comparison->model->outputs.items[i].name), "shape",
                               json_shape(&difference->actual_shape), "cosine",
                               json_rounded(isnan(magnitude) ? NAN : difference->cosine), "error",
                               json_rounded(worst.share), "magnitude", json_rounded(magnitude), "noise",
                               json_rounded(difference_relative_l2(difference)), "worst_channel",
                               worst.channel < 0 ? json_null() : json_integer(worst.channel), "worst_sample",
                               (json_int_t)(difference->flaw ? difference->flawed_sample : worst.sample),
                               "problem", problem_of(comparison_judge_output(comparison, i, limits))));
    }
    return outputs;
}

json_t *answers_to_json(const Comparison *comparison, const Tolerances *limits, ingot_task task) {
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

json_t *layers_to_json(const LayerError *layers, size_t count, bool all) {
    json_t *list = json_array();
    for (size_t i = 0; i < count && (all || json_array_size(list) < GROWING_LAYERS_SHOWN); i++) {
        const LayerError *layer = &layers[i];
        if (!all && !layer->grows) continue;
        list = json_appended(list, json_pack("{so so so so sb}", "name", text_to_json(layer->value), "nodes",
                                             json_texts(&layer->nodes), "noise", json_rounded(layer->error),
                                             "input_noise", json_rounded(layer->input_error), "grows",
                                             layer->grows));
    }
    return list;
}

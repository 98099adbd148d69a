#include "tools/verify/verdict.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

enum {
    GROWING_LAYERS_SHOWN = 5,
    ENOUGH_SAMPLES = 8, /* for the default drift; one sample near a tie may use up all that they may have */
    ENOUGH_ANSWERS = 25 /* for the default agreement; among fewer, chance decides */
};

/* ---- Limits ---- */

static const Tolerances exact = {0.9999, 1e-3, RANGE_FLOOR}, half_precision = {0.999, 2e-2, RANGE_FLOOR},
                        other_decoder = {0.999, 0.1, RANGE_FLOOR};

/* One step may be a faint channel's whole range, so here an error is a share of at least the magnitude. */
static const Tolerances quantized = {0.95, 0.5, 1};

/* Those limits let rounding through, and with it outputs that have lost a third of their size. These do not.
 * The first two are twice what a build allows itself, since there may be few samples. */
#define QUANTIZED_NOISE 0.2
#define QUANTIZED_DRIFT 4.0
#define QUANTIZED_AGREEMENT 80.0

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

static double given_or(const double *given, double fallback) {
    return given ? *given : fallback;
}

Tolerances tolerances_choose(const VerifyConfig *config, const Engine *engine, bool on_pictures,
                             bool device_rounds, const Answers *answers) {
    const Graph *model = engine_def(engine)->model;
    Tolerances limits = exact;
    if (has_float16(model) || engine_has_reduced_precision(engine) || config->device_outputs)
        limits = half_precision;
    if (on_pictures && config->reference) limits = other_decoder;
    bool rounds = device_rounds || rounds_activations(model), has_drift = answers->drift.distance.bottom > 0;
    const Agreement *agreement = &answers->agreement;
    bool has_many = agreement->actual_count >= ENOUGH_ANSWERS || agreement->expected_count >= ENOUGH_ANSWERS;
    double drift = QUANTIZED_DRIFT * fmax(1, ENOUGH_SAMPLES / answers->drift.distance.count);
    if (rounds) limits = quantized;
    /* The worst single value is then the size of some box that is never reported. */
    if (rounds && has_drift) limits.max_error = INFINITY;
    return (Tolerances){given_or(config->min_cosine, limits.min_cosine),
                        given_or(config->max_error, limits.max_error),
                        limits.range_floor,
                        given_or(config->max_noise, rounds && !has_drift ? QUANTIZED_NOISE : NAN),
                        given_or(config->max_drift, rounds && has_drift ? drift : NAN),
                        given_or(config->min_agreement, rounds && has_many ? QUANTIZED_AGREEMENT : NAN)};
}

/* Indices may rightly all be 0, as long as another output shows that something was computed. */
static bool may_be_zero(const Engine *engine, const Difference *differences, size_t index) {
    if (type_is_float(ingot_engine_output(engine, index)->type)) return false;
    for (size_t i = 0; i < ingot_engine_output_count(engine); i++)
        if (differences[i].actual_energy > 0) return true;
    return false;
}

Problem output_problem(const Engine *engine, const Difference *differences, size_t index, Tolerances limits) {
    const Difference *difference = &differences[index];
    WorstError worst = difference_worst(difference, limits.range_floor);
    Problem problem = {""};
    char *text = problem.text;
    if (difference->flaw == FLAW_SHAPE)
        snprintf(text, sizeof problem.text, "its shape is %s where %s is expected",
                 SHAPE_TEXT(&difference->actual_shape), SHAPE_TEXT(&difference->expected_shape));
    else if (difference->flaw == FLAW_NOT_FINITE)
        snprintf(text, sizeof problem.text, "there is NaN, or an infinity on one side only");
    else if (difference->flaw == FLAW_ALL_ZERO)
        snprintf(text, sizeof problem.text, "it is all zeros on one side");
    else if (difference->actual_energy == 0 && !may_be_zero(engine, differences, index))
        snprintf(text, sizeof problem.text,
                 "it is all zeros or empty on both sides, which proves nothing; use other data");
    else if (!(worst.share <= limits.max_error))
        snprintf(text, sizeof problem.text, "its error is %.3g of a channel's range, and --max-error is %g",
                 worst.share, limits.max_error);
    else if (!(difference->cosine >= limits.min_cosine))
        snprintf(text, sizeof problem.text, "its cosine is %.8g, and --min-cosine is %g", difference->cosine,
                 limits.min_cosine);
    else if (difference_relative_l2(difference) > limits.max_noise)
        snprintf(text, sizeof problem.text, "its noise is %.3g of its norm, and --max-noise is %g",
                 difference_relative_l2(difference), limits.max_noise);
    return problem;
}

Problem answers_problem(const Answers *answers, Tolerances limits) {
    Problem problem = {""};
    double drift = drift_points(&answers->drift).value, percent = agreement_percent(&answers->agreement);
    if (drift > limits.max_drift)
        snprintf(problem.text, sizeof problem.text, "they drift by %.3g points, and --max-drift is %g", drift,
                 limits.max_drift);
    else if (percent < limits.min_agreement)
        snprintf(problem.text, sizeof problem.text, "%.3g%% of them agree, and --min-agreement is %g",
                 percent, limits.min_agreement);
    return problem;
}

/* ---- JSON ---- */

json_t *outputs_to_json(const Engine *engine, const Difference *differences, Tolerances limits) {
    json_t *outputs = json_array();
    for (size_t i = 0; i < ingot_engine_output_count(engine); i++) {
        const Difference *difference = &differences[i];
        WorstError worst = difference_worst(difference, limits.range_floor);
        Problem problem = output_problem(engine, differences, i, limits);
        bool has_cosine = difference->flaw != FLAW_SHAPE && difference->flaw != FLAW_NOT_FINITE &&
                          difference->actual_energy + difference->expected_energy > 0;
        outputs = json_appended(
            outputs,
            json_pack("{so so so so so so so sI so}", "name",
                      text_to_json(ingot_engine_output(engine, i)->name), "shape",
                      json_shape(&difference->actual_shape), "cosine",
                      has_cosine ? json_rounded(difference->cosine) : json_null(), "error",
                      json_rounded(worst.share), "magnitude", json_rounded(difference_magnitude(difference)),
                      "noise", json_rounded(difference_relative_l2(difference)), "worst_channel",
                      worst.channel < 0 ? json_null() : json_integer(worst.channel), "worst_sample",
                      (json_int_t)(difference->flaw ? difference->flawed_sample : worst.sample), "problem",
                      *problem.text ? json_string(problem.text) : json_null()));
    }
    return outputs;
}

json_t *answers_to_json(ingot_task task, const Answers *answers, Tolerances limits) {
    const Agreement *agreement = &answers->agreement;
    Problem problem = answers_problem(answers, limits);
    double drift = answers->drift.distance.bottom > 0 ? drift_points(&answers->drift).value : NAN;
    return json_pack("{ss so sI sI so ss?}", "of",
                     task == INGOT_TASK_CLASSIFY   ? "classes"
                     : task == INGOT_TASK_SEMANTIC ? "pixels"
                                                   : "boxes",
                     "percent", json_rounded(agreement_percent(agreement)), "count",
                     (json_int_t)agreement->actual_count, "expected_count",
                     (json_int_t)agreement->expected_count, "drift_points", json_rounded(drift), "problem",
                     *problem.text ? problem.text : NULL);
}

json_t *layers_to_json(const LayerError *layers, size_t count, bool all) {
    json_t *list = json_array();
    for (size_t i = 0; i < count && (all || json_array_size(list) < GROWING_LAYERS_SHOWN); i++) {
        const LayerError *layer = &layers[i];
        if (!all && !layer->grows) continue;
        json_t *nodes = json_array();
        for (size_t j = 0; j < layer->node_count; j++)
            nodes = json_appended(nodes, text_to_json(layer->nodes[j]));
        list = json_appended(list, json_pack("{so so so so sb}", "name", text_to_json(layer->value), "nodes",
                                             nodes, "noise", json_rounded(layer->noise), "input_noise",
                                             json_rounded(layer->input_noise), "grows", layer->grows));
    }
    return list;
}

/* What a quantizing build found, as the JSON that the engine keeps. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/path.h"
#include "base/text.h"
#include "quant/steps.h"

#define NOTABLE_CLIPPING 0.001 /* of a layer's input */

/* To a few digits, so that the text is short and the same everywhere. */
static json_t *figure(double number) {
    return json_rounded_to(number, 4);
}

static const char *reason_text(const QuantLayer *layer) {
    switch (layer->reason) {
    case FLOAT_UNSUPPORTED:
        return layer->macs == 0                                ? "its shape depends on data"
               : value_is_constant(node_input(layer->node, 1)) ? "it has no integer kernel"
                                                               : "it multiplies two activations";
    case FLOAT_TAIL: return "it is part of the decoding tail";
    case FLOAT_FASTER: return "it is faster in float";
    case FLOAT_ASKED: return "--keep-float names it";
    case FLOAT_SENSITIVE: return "the accuracy limit needs it";
    case NOT_FLOAT: break;
    }
    return NULL;
}

static double snr_of(const QuantLayer *layer) {
    return layer->noise > 0 ? -10 * log10(layer->noise) : NAN;
}

static json_t *describe_layer(const Quantizer *q, const QuantLayer *layer) {
    const char *precision = layer->reason == NOT_FLOAT               ? "int8"
                            : network_is_integer(&q->network, layer) ? "int16"
                                                                     : "fp32";
    return json_pack("{so ss ss ss? so so so}", "name", text_to_json(node_label(layer->node)), "op",
                     layer->node->op, "precision", precision, "reason", reason_text(layer),
                     "arithmetic_percent", figure(100 * layer->macs / q->network.macs), "snr_db",
                     figure(snr_of(layer)), "clipped_percent",
                     figure(layer->integers ? 100 * layer->clipped : NAN));
}

static json_t *describe_boxes(const Answers *answers, int threshold) {
    return json_pack("{sI sI}", "float", (json_int_t)answers->expected_boxes[threshold], "int8",
                     (json_int_t)answers->actual_boxes[threshold]);
}

static const char *measure_name(Criterion criterion, bool classifies) {
    static const char *const names[][2] = {[CRITERION_LABELS] = {"map_loss_points", "top1_loss_points"},
                                           [CRITERION_DRIFT] = {"box_drift_points", "class_drift_points"},
                                           [CRITERION_BOXES] = {"box_count_change_percent"},
                                           [CRITERION_CHANNELS] = {"snr_db", "snr_db"},
                                           [CRITERION_SAMPLES] = {"sample_snr_db", "sample_snr_db"}};
    return names[criterion][classifies];
}

static json_t *describe_figure(const Quantizer *q, Criterion criterion) {
    const AccuracyFigure *f = &q->result.figures[criterion];
    bool is_snr = criterion_is_snr(criterion), has_channel = is_snr && f->place.channel >= 0;
    return json_pack("{ss so s[oo] so sI ss? so* so* so* so*}", "measure",
                     measure_name(criterion, q->def->decoder.task == INGOT_TASK_CLASSIFY), "value",
                     figure(f->estimate.value), "interval", figure(f->estimate.low), figure(f->estimate.high),
                     "limit", figure(f->limit), "sample_count", (json_int_t)f->sample_count, "data", f->data,
                     "tensor", f->value ? text_to_json(f->value) : NULL, "channel",
                     has_channel ? json_integer(f->place.channel) : NULL, "axis",
                     has_channel ? json_integer(f->place.axis) : NULL, "sample",
                     criterion == CRITERION_SAMPLES ? json_integer((json_int_t)f->place.sample) : NULL);
}

/* The numbers of the samples of --calib, and the names of the labelled images. */
static json_t *describe_held_out(const Quantizer *q) {
    json_t *numbers = json_array(), *names = json_array();
    for (size_t i = 0; i < q->calibration->count; i++)
        if (q->calibration->records.items[i].sets & SAMPLES_HELD_OUT)
            numbers = json_appended(numbers, json_integer((json_int_t)i));
    for (size_t i = 0; q->labelled && i < q->labelled->held_out.labels.images.count; i++)
        names =
            json_appended(names, text_to_json(path_name(q->labelled->held_out.labels.images.items[i].path)));
    return json_pack("{so so}", "calib", numbers, "images", names);
}

/* Labels that can show no loss get no score for INT8. */
static json_t *describe_scores(const Quantizer *q) {
    double exact = q->labelled->held_out.float_score,
           loss = q->result.figures[CRITERION_LABELS].estimate.value;
    return json_pack("{so so}", "float", figure(exact), "int8",
                     figure(q->labelled->are_at_chance ? NAN : exact - loss));
}

static json_t *describe_check(const Quantizer *q) {
    const AccuracyResult *r = &q->result;
    ingot_task task = q->def->decoder.task;
    bool classes = task == INGOT_TASK_CLASSIFY, boxes = !classes && task_has_drift(task);
    json_t *checks = json_array();
    for (Criterion criterion = 0; criterion < CRITERION_COUNT; criterion++)
        if (r->figures[criterion].sample_count) checks = json_appended(checks, describe_figure(q, criterion));
    json_t *rest = json_pack(
        "{so so* so* so* so* so so}", "snr_db", figure(r->figures[CRITERION_CHANNELS].estimate.value),
        "same_top1_percent",
        classes ? figure(100 * (double)r->answers.shared_count / r->answers.drift.count) : NULL,
        "boxes_over_25", boxes ? describe_boxes(&r->answers, 0) : NULL, "boxes_over_50",
        boxes ? describe_boxes(&r->answers, 1) : NULL, "accuracy_percent",
        q->labelled ? describe_scores(q) : NULL, "checks", checks, "held_out", describe_held_out(q));
    return json_merged(describe_figure(q, accuracy_headline(r)), rest);
}

/* ---- What to try next ---- */

/* `*advice` becomes NULL if memory runs out. */
PRINTF_LIKE(2) static void suggest(json_t **advice, const char *format, ...) {
    char text[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    *advice = json_appended(*advice, text_to_json(text));
}

static void advise_on_layers(const Quantizer *q, const QuantLayer *noisiest, json_t **advice) {
    const QuantLayer *most_clipped = NULL;
    size_t sensitive = 0;
    double clipped = NOTABLE_CLIPPING;
    FOR_EACH_LAYER (layer, &q->network) {
        sensitive += layer->reason == FLOAT_SENSITIVE;
        if (layer->reason == NOT_FLOAT && layer->clipped > clipped)
            most_clipped = layer, clipped = layer->clipped;
    }
    suggest(advice, "For more accuracy, start with the noisiest layer (%.0f dB): --keep-float '%s'.",
            snr_of(noisiest), node_label(noisiest->node));
    if (most_clipped)
        suggest(
            advice,
            "'%s' has %.2g%% of its input clipped; if rare large values matter, try --calib-method minmax.",
            node_label(most_clipped->node), 100 * clipped);
    if (sensitive)
        suggest(advice, "For more speed, relax %s: it keeps %zu layer%s in float.",
                criterion_is_snr(accuracy_headline(&q->result)) ? "--min-snr" : "--max-loss", sensitive,
                sensitive == 1 ? "" : "s");
}

static json_t *advise(const Quantizer *q) {
    Criterion headline = accuracy_headline(&q->result);
    const AccuracyFigure *result = &q->result.figures[headline];
    const QuantLayer *noisiest = network_noisiest_layer(&q->network);
    json_t *advice = json_array();
    if (noisiest)
        advise_on_layers(q, noisiest, &advice);
    else
        suggest(&advice, "No layer gains from INT8, so this is a float engine.");
    if (!(result->limit < result->estimate.low || result->limit > result->estimate.high))
        suggest(&advice, "The interval does not exclude the limit; more samples would settle it.");
    if (q->labelled && q->labelled->are_at_chance)
        suggest(&advice,
                "The float model scores about chance on the labels, so they or the recipe are wrong.");
    else if (headline == CRITERION_DRIFT)
        suggest(&advice, "To measure true accuracy, add --labels.");
    if (headline == CRITERION_CHANNELS && q->def->decoder.task == INGOT_TASK_NONE)
        suggest(&advice, TASK_ADVICE ".");
    return advice;
}

json_t *quant_report_create(const Quantizer *q) {
    json_t *layers = json_array();
    FOR_EACH_LAYER (layer, &q->network)
        layers = json_appended(layers, describe_layer(q, layer));
    return json_pack("{ss sI so so so so}", "calib_method", name_of(&range_method_names, q->config->method),
                     "sample_count", (json_int_t)calibration_count(q->calibration, SAMPLES_TO_FIT), "gate",
                     describe_check(q), "float_percent",
                     figure(100 * network_float_share(&q->network, false)), "layers", layers, "advice",
                     advise(q));
}

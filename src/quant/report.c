/* What a quantizing build found, as the JSON that the engine keeps. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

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

static json_t *describe_check(const Quantizer *q) {
    static const char *const measures[] = {[MEASURE_SNR] = "snr_db",
                                           [MEASURE_CLASS_DRIFT] = "class_drift_points",
                                           [MEASURE_BOX_DRIFT] = "box_drift_points",
                                           [MEASURE_TOP1_LOSS] = "top1_loss_points",
                                           [MEASURE_MAP_LOSS] = "map_loss_points"};
    const AccuracyResult *r = &q->result;
    ingot_task task = q->def->decoder.task;
    bool classes = task == INGOT_TASK_CLASSIFY, boxes = !classes && task_has_drift(task);
    bool labelled = r->measure == MEASURE_TOP1_LOSS || r->measure == MEASURE_MAP_LOSS;
    return json_pack("{ss so s[oo] so sI so so* so* so* so*}", "measure", measures[r->measure], "value",
                     figure(r->estimate.value), "interval", figure(r->estimate.low), figure(r->estimate.high),
                     "limit", figure(r->limit), "sample_count", (json_int_t)r->sample_count, "snr_db",
                     figure(r->snr_db), "same_top1_percent",
                     classes ? figure(100 * (double)r->answers.shared_count / r->answers.drift.count) : NULL,
                     "boxes_over_25", boxes ? describe_boxes(&r->answers, 0) : NULL, "boxes_over_50",
                     boxes ? describe_boxes(&r->answers, 1) : NULL, "accuracy_percent",
                     labelled ? json_pack("{so so}", "float", figure(q->check.float_score), "int8",
                                          figure(r->quantized_score))
                              : NULL);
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
                q->result.measure == MEASURE_SNR ? "--min-snr" : "--max-loss", sensitive,
                sensitive == 1 ? "" : "s");
}

static json_t *advise(const Quantizer *q) {
    const AccuracyResult *result = &q->result;
    const QuantLayer *noisiest = network_noisiest_layer(&q->network);
    json_t *advice = json_array();
    if (noisiest)
        advise_on_layers(q, noisiest, &advice);
    else
        suggest(&advice, "No layer gains from INT8, so this is a float engine.");
    if (!(result->limit < result->estimate.low || result->limit > result->estimate.high))
        suggest(&advice, "The interval does not exclude the limit; more samples would settle it.");
    if (result->measure == MEASURE_CLASS_DRIFT || result->measure == MEASURE_BOX_DRIFT)
        suggest(&advice, "To measure true accuracy, add --labels.");
    if (result->measure == MEASURE_SNR && q->def->decoder.task == INGOT_TASK_NONE)
        suggest(&advice,
                "For a classifier or detector, --task compares its answers rather than its tensors.");
    return advice;
}

json_t *quant_report_create(const Quantizer *q) {
    json_t *layers = json_array();
    FOR_EACH_LAYER (layer, &q->network)
        layers = json_appended(layers, describe_layer(q, layer));
    return json_pack("{ss sI so so so so}", "calib_method", name_of(&range_method_names, q->config->method),
                     "sample_count", (json_int_t)calibration_count(&q->calibration, SAMPLES_TO_FIT), "gate",
                     describe_check(q), "float_percent",
                     figure(100 * network_float_share(&q->network, false)), "layers", layers, "advice",
                     advise(q));
}

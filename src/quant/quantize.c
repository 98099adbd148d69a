#include "quant/quantize.h"

#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/machine.h"
#include "base/report.h"
#include "edit/fp16.h"
#include "graph/copy.h"
#include "quant/steps.h"

#define MOST_FLOAT 0.25 /* of the arithmetic */

/* Returning a layer to float costs its arithmetic, and this share of the model's for conversions. */
#define CONVERSION_COST 0.005

/* The float layers are chosen until the loss or the noise is this share of what the limits allow. Samples
 * differ, so if the held-out ones then miss a limit, a second round leaves room for that, and a third as much
 * as it may. */
static const double round_aims[] = {1, 0.6, -INFINITY};

bool model_is_quantized(const Graph *model) {
    FOR_EACH_NODE (node, model) {
        bool is_weight = node_is(node, "DequantizeLinear") && value_is_constant(node_input(node, 0));
        if (!is_weight && (strstr(node->op, "QuantizeLinear") || strstr(node->op, "QLinear") ||
                           strstr(node->op, "Integer")))
            return true;
    }
    return false;
}

/* ---- Calibrating ---- */

static Status analyze(Quantizer *q, const QuantPolicy *policy) {
    TRY(graph_copy(q->def->model, &q->float_model));
    TRY(network_analyze(q->float_model, policy, q->calibration->samples.tensors, &q->network));
    TRY(network_keep_float(&q->network, &q->config->keep_float));
    double share = network_float_share(&q->network, true);
    if (share > MOST_FLOAT)
        return FAIL(
            INGOT_LIMIT_MISSED,
            "--keep-float leaves %.0f%% of the arithmetic in float, and over a quarter is not worth an INT8 "
            "engine; name fewer layers, or build with --precision fp32",
            100 * share);
    return INGOT_OK;
}

/* Returning layers to float only ever quantizes fewer values, so this covers all that can need a range. */
static Status calibrate(Quantizer *q) {
    Network *network = &q->network;
    annotations_place(network);
    TRY(observe_extents(q));
    TRY(equalize_layers(network));
    TRY(observe_histograms(q));
    TRY(round_weights(network, q->pool));
    annotations_choose_params(network);
    FOR_EACH_LAYER (layer, network) {
        if (!layer->integers) continue;
        const QuantAnnotation *input = annotation_of(network, network_source(network, layer));
        QuantLoss loss = histogram_loss(input->histogram, input->params);
        layer->noise = layer->weight_noise + layer->input_gain * (loss.rounding + loss.clipping);
        layer->clipped = loss.clipped_share;
    }
    return INGOT_OK;
}

/* ---- Mixed precision: returning sensitive layers to float ---- */

typedef struct FallbackCandidate {
    QuantLayer *layer;
    double gain; /* noise that goes, for the cost */
} FallbackCandidate;

static int by_gain(const void *a, const void *b) {
    const FallbackCandidate *first = a, *second = b;
    if (first->gain != second->gain) return first->gain > second->gain ? -1 : 1;
    return first->layer < second->layer ? -1 : 1;
}

/* The best first, and only as many as fit in the share that may be float. */
static size_t rank_candidates(const Network *network, FallbackCandidate *candidates) {
    size_t count = 0, kept = 0;
    FOR_EACH_LAYER (layer, network)
        if (layer->reason == NOT_FLOAT)
            candidates[count++] =
                (FallbackCandidate){layer, layer->noise / (layer->macs / network->macs + CONVERSION_COST)};
    qsort(candidates, count, sizeof(FallbackCandidate), by_gain);
    double share = network_float_share(network, true);
    for (size_t i = 0; i < count; i++) {
        if (share + candidates[i].layer->macs / network->macs > MOST_FLOAT) continue;
        share += candidates[i].layer->macs / network->macs;
        candidates[kept++] = candidates[i];
    }
    return kept;
}

typedef struct FallbackSearch {
    Quantizer *quantizer;
    FallbackCandidate *candidates;
    size_t count, tried; /* `tried` is how many of them are float in the quantizer's model */
} FallbackSearch;

static Status return_layers(FallbackSearch *search, size_t returned) {
    Quantizer *q = search->quantizer;
    for (size_t i = 0; i < search->count; i++)
        search->candidates[i].layer->reason = i < returned ? FLOAT_SENSITIVE : NOT_FLOAT;
    search->tried = returned;
    annotations_place(&q->network);
    annotations_choose_params(&q->network);
    graph_destroy(TAKE(q->model));
    return qdq_create(&q->network, &q->model);
}

static Status try_returning(FallbackSearch *search, size_t returned, bool *suffices) {
    Quantizer *q = search->quantizer;
    TRY(return_layers(search, returned));
    TRY(accuracy_check_run(&q->check, q->model, SAMPLES_TO_CHOOSE, &q->result));
    double aim = returned < search->count ? round_aims[q->round] : 1;
    *suffices = accuracy_first_miss(&q->result, aim) == CRITERION_COUNT;
    return INGOT_OK;
}

static Status fail_check(const FallbackSearch *search) {
    const Quantizer *q = search->quantizer;
    accuracy_check_explain(&q->check, &q->result, accuracy_first_miss(&q->result, 1));
    if (q->network.policy.wide_fallback)
        return FAIL(
            INGOT_LIMIT_MISSED,
            "even 16-bit activations give %s. Give more typical --calib data, relax the limit, or build with "
            "--precision fp16 for a chip that has it",
            ingot_error_message());
    const QuantLayer *worst = network_noisiest_layer(&q->network);
    const char *task_advice = q->def->decoder.task == INGOT_TASK_NONE ? ". " TASK_ADVICE : "";
    return FAIL(
        INGOT_LIMIT_MISSED,
        "INT8 gives %s, even with %zu more layers in float; any more would put over a quarter of the "
        "arithmetic there, such as the noisiest that is left, '%s'. Give more typical --calib data, try "
        "another --calib-method, relax the limit, or build with --precision fp32%s",
        ingot_error_message(), search->count, worst ? node_label(worst->node) : "", task_advice);
}

/* Doubles the number of float layers until that suffices, then halves the gap to the last that did not. */
static Status choose_float_layers(FallbackSearch *search) {
    size_t failed = 0, enough = 0;
    bool suffices;
    if (isinf(round_aims[search->quantizer->round])) failed = enough = search->count;
    TRY(try_returning(search, enough, &suffices));
    while (!suffices) {
        if ((failed = enough) == search->count) return fail_check(search);
        enough = (size_t)clamp64(2 * (int64_t)failed, 1, (int64_t)search->count);
        TRY(try_returning(search, enough, &suffices));
    }
    while (enough > failed + 1) {
        TRY(try_returning(search, (failed + enough) / 2, &suffices));
        *(suffices ? &enough : &failed) = search->tried;
    }
    return search->tried == enough ? INGOT_OK : return_layers(search, enough);
}

/* After a miss on the held-out samples another round may do better, since they then help to calibrate and to
 * choose. */
static Status meet_limits(Quantizer *q, bool *may_repeat) {
    FallbackSearch search = {q, REGION_NEW(&q->network.region, FallbackCandidate, q->network.layers.count)};
    TRY_ALLOC(search.candidates);
    if (q->network.policy.activations != INGOT_UINT16)
        search.count = rank_candidates(&q->network, search.candidates);
    TRY(choose_float_layers(&search));
    TRY(accuracy_check_run(&q->check, q->model, SAMPLES_HELD_OUT, &q->result));
    if (accuracy_first_miss(&q->result, 1) == CRITERION_COUNT) return INGOT_OK;
    *may_repeat = search.tried < search.count || q->round == 0;
    return fail_check(&search);
}

/* ---- The whole ---- */

static void quantizer_free(Quantizer *q) {
    accuracy_check_close(&q->check);
    network_free(&q->network);
    graph_destroy(q->model);
    graph_destroy(q->float_model);
}

static void warn_of_labels(const LabelledImages *labelled, const Decoder *decoder) {
    report_warning(
        "the float model itself has a %s of only %.3g%% on the labels, about what guessing gets, so "
        "they or the recipe are wrong; check both with `ingot eval`. INT8 is held to the float "
        "model's answers instead",
        decoder->task == INGOT_TASK_CLASSIFY ? "top-1" : "mAP", labelled->held_out.float_score);
}

static Status deliver(Quantizer *q) {
    if (network_float_share(&q->network, false) > MOST_FLOAT)
        report_warning(
            "%.0f%% of the arithmetic stays in float, mostly in layers that have no integer form or "
            "would be slower in it; expect little gain",
            100 * network_float_share(&q->network, false));
    accuracy_check_warn(&q->check, &q->result);
    TRY_FOREIGN_ALLOC(q->def->int8_report = quant_report_create(q));
    Graph *float_model = q->def->model;
    q->def->model = q->model;
    q->model = float_model;
    return INGOT_OK;
}

static Status run_round(Quantizer *q, const QuantPolicy *policy, bool *may_repeat) {
    TRY(analyze(q, policy));
    q->check =
        (AccuracyCheck){q->config, q->def, q->calibration, &q->network, q->labelled, pool_threads(q->pool)};
    TRY(accuracy_check_open(&q->check, q->round));
    if (q->round == 0 && q->labelled && q->labelled->are_at_chance)
        warn_of_labels(q->labelled, &q->def->decoder);
    TRY(calibrate(q));
    TRY(meet_limits(q, may_repeat));
    return deliver(q);
}

Status quantize(const QuantConfig *config, const QuantPolicy *policy, EngineDef *def) {
    if (config->calib.paths.count == 0)
        return FAIL(INGOT_BAD_OPTION,
                    "--precision int8 needs samples to calibrate with; give 64 or more typical "
                    "images or arrays with --calib");
    int threads = config->threads ? config->threads : (int)min64(machine_granted_cores(), POOL_MAX_THREADS);
    SCOPED(calibration_close) Calibration calibration = {0};
    SCOPED(labelled_free) LabelledImages labelled = {0};
    SCOPED_POINTER(pool_destroy) Pool *pool = NULL;
    bool has_labels = config->labels || config->images;
    TRY(fp16_widen_model(def->model));
    TRY(calibration_open(&config->calib, def, false, &calibration));
    if (has_labels) TRY(labelled_read(config, def, &calibration, threads, &labelled));
    TRY(pool_create(threads, &pool));
    for (size_t round = 0;; round++) {
        SCOPED(quantizer_free)
        Quantizer q = {config, def, pool, &calibration, has_labels ? &labelled : NULL, round};
        bool may_repeat = false;
        Status status = run_round(&q, policy, &may_repeat);
        if (!may_repeat || round + 1 == COUNT_OF(round_aims)) return status;
        report_info("the held-out samples miss a limit, so the build starts again with others held out");
    }
}

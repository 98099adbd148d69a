#include "quant/quantize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/machine.h"
#include "base/report.h"
#include "edit/fp16.h"
#include "quant/equalize.h"
#include "quant/rounding.h"

#define MOST_FLOAT 0.25 /* of the arithmetic */

/* Returning a layer to float costs its arithmetic, and conversions that count as this share of the model's.
 */
#define CONVERSION_COST 0.005

/* Box counts may differ by this share, or by chance, before it is worth a warning. */
#define NOTABLE_COUNT_CHANGE 0.05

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

static Status analyse(Quantizer *q, const QuantPolicy *policy) {
    TRY(network_analyze(q->def->model, policy, q->calibration.samples.tensors, &q->network));
    TRY(network_keep_float(&q->network, &q->config->keep_float));
    double share = network_returned_share(&q->network);
    if (share > MOST_FLOAT)
        return FAIL(
            INGOT_LIMIT_MISSED,
            "--keep-float leaves %.0f%% of the arithmetic in float, and over a quarter is not worth an INT8 "
            "engine; name fewer layers, or build with --precision fp32",
            100 * share);
    return INGOT_OK;
}

static void choose_range(void *context, int64_t id, int thread) {
    (void)thread;
    const Quantizer *q = context;
    if (q->observations.histograms[id])
        q->ranges[id] =
            observed_range(&q->observations, q->network.model->values.items[id], q->config->method);
}

/* Returning layers to float only ever takes annotations away, so these are all the values that can need a
 * range. */
static Status calibrate(Quantizer *q) {
    Network *network = &q->network;
    bool *watched = REGION_NEW(&network->region, bool, network->value_count);
    TRY_ALLOC(watched);
    TRY_ALLOC(q->annotations = REGION_NEW(&network->region, QuantAnnotation, network->value_count));
    TRY_ALLOC(q->ranges = REGION_NEW(&network->region, Range, network->value_count));
    annotations_place(network, q->annotations);
    for (size_t id = 0; id < network->value_count; id++)
        watched[id] = q->annotations[id].quantized;
    TRY(observe_extents(&q->observations, watched));
    TRY(equalize_layers(&q->observations));
    TRY(observe_counts(&q->observations, true));
    pool_run(q->observations.pool, choose_range, q, (int64_t)network->value_count);
    return round_weights(&q->observations);
}

/* ---- Returning layers to float ---- */

typedef struct FallbackCandidate {
    QuantLayer *layer;
    double gain; /* noise that goes, for the cost */
} FallbackCandidate;

static int by_gain(const void *a, const void *b) {
    const FallbackCandidate *first = a, *second = b;
    if (first->gain != second->gain) return first->gain > second->gain ? -1 : 1;
    return first->layer < second->layer ? -1 : 1;
}

static Status measure_layers(Quantizer *q) {
    Network *network = &q->network;
    TRY_ALLOC(q->noises = REGION_NEW(&network->region, double, network->layers.count));
    TRY_ALLOC(q->clipped = REGION_NEW(&network->region, double, network->layers.count));
    annotations_share_ranges(network, q->ranges, q->annotations);
    for (size_t i = 0; i < network->layers.count; i++) {
        const QuantLayer *layer = &network->layers.items[i];
        if (!layer->integers) continue;
        uint32_t id = network_source(network, layer)->id;
        QuantLoss loss = histogram_loss(q->observations.histograms[id], q->annotations[id].params);
        q->noises[i] = layer->weight_noise + layer->input_gain * (loss.rounding + loss.clipping);
        q->clipped[i] = loss.clipped_share;
    }
    return INGOT_OK;
}

/* The best first, and only as many as fit in the share that may be float. */
static size_t rank_candidates(const Quantizer *q, FallbackCandidate *candidates) {
    const Network *network = &q->network;
    size_t count = 0, kept = 0;
    FOR_EACH_LAYER (layer, network)
        if (layer->reason == NOT_FLOAT)
            candidates[count++] =
                (FallbackCandidate){layer, q->noises[layer - network->layers.items] /
                                               (layer->macs / network->macs + CONVERSION_COST)};
    qsort(candidates, count, sizeof(FallbackCandidate), by_gain);
    double share = network_returned_share(network);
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

static Status try_returning(FallbackSearch *search, size_t returned, bool final) {
    Quantizer *q = search->quantizer;
    for (size_t i = 0; i < search->count; i++)
        search->candidates[i].layer->reason = i < returned ? FLOAT_SENSITIVE : NOT_FLOAT;
    search->tried = returned;
    annotations_place(&q->network, q->annotations);
    for (size_t id = 0; id < q->network.value_count; id++)
        q->annotations[id].quantized &= q->observations.histograms[id] != NULL;
    annotations_share_ranges(&q->network, q->ranges, q->annotations);
    graph_destroy(q->model);
    q->model = NULL;
    TRY(qdq_create(&q->network, q->annotations, &q->model));
    return accuracy_check_run(&q->check, q->model, final, &q->result);
}

static Status fail_check(const FallbackSearch *search) {
    const Quantizer *q = search->quantizer;
    if (q->network.policy.wide_fallback)
        return FAIL(
            INGOT_LIMIT_MISSED,
            "even 16-bit activations give %s. Give more typical --calib data, relax the limit, or build with "
            "--precision fp16 for a chip that has it",
            gate_describe(&q->result).text);
    const QuantLayer *worst = NULL;
    FOR_EACH_LAYER (layer, &q->network)
        if (layer->reason == NOT_FLOAT && (!worst || q->noises[layer - q->network.layers.items] >
                                                         q->noises[worst - q->network.layers.items]))
            worst = layer;
    return FAIL(
        INGOT_LIMIT_MISSED,
        "INT8 gives %s, even with %zu more layers in float; any more would put over a quarter of the "
        "arithmetic there, such as the noisiest that is left, '%s'. Give more typical --calib data, try "
        "another --calib-method, relax the limit, or build with --precision fp32",
        gate_describe(&q->result).text, search->count, worst ? node_label(worst->node) : "");
}

/* Doubles the number of float layers until the limit holds, then halves the gap to the last that failed. */
static Status meet_limit(Quantizer *q) {
    FallbackSearch search = {q, REGION_NEW(&q->network.region, FallbackCandidate, q->network.layers.count)};
    TRY_ALLOC(search.candidates);
    if (q->network.policy.activations != INGOT_UINT16) search.count = rank_candidates(q, search.candidates);
    size_t failed = 0, enough = 0;
    TRY(try_returning(&search, 0, false));
    while (!q->result.passed) {
        if ((failed = enough) == search.count) return fail_check(&search);
        enough = (size_t)clamp64(2 * (int64_t)failed, 1, (int64_t)search.count);
        TRY(try_returning(&search, enough, false));
    }
    while (enough > failed + 1) {
        TRY(try_returning(&search, (failed + enough) / 2, false));
        *(q->result.passed ? &enough : &failed) = search.tried;
    }
    bool needs_interval = q->check.labels.images.count > 0;
    return search.tried != enough || needs_interval ? try_returning(&search, enough, true) : INGOT_OK;
}

/* ---- The whole ---- */

static void warn_of_evidence(const Quantizer *q) {
    const AccuracyResult *result = &q->result;
    bool has_labels = q->check.labels.images.count > 0, has_images = q->config->images;
    size_t enough = has_labels ? ENOUGH_LABELLED : ENOUGH_HELD_OUT;
    if (q->calibration.held_count == 0 && !has_labels)
        report_warning(
            "too few samples to hold any out, so accuracy was checked on the calibration data itself");
    else if (result->sample_count < enough)
        report_warning("accuracy was checked on %zu held-out sample%s, too few to be sure; give %zu in %s",
                       result->sample_count, result->sample_count == 1 ? "" : "s",
                       enough * (has_images   ? 1
                                 : has_labels ? 2
                                              : 4),
                       has_images ? "--images" : "--calib");
    if (result->measure != MEASURE_SNR) return;
    if (task_has_drift(q->def->decoder.task))
        report_warning(
            "the model finds no box in the held-out samples, so its tensors were compared instead");
    else if (q->config->max_loss)
        report_warning("--max-loss is not used without a --task that has classes or objects; --min-snr is");
}

static void warn_of_result(const Quantizer *q) {
    double float_share = network_float_share(&q->network);
    if (float_share > MOST_FLOAT)
        report_warning(
            "%.0f%% of the arithmetic stays in float, mostly in layers that have no integer form or "
            "would be slower in it; expect little gain",
            100 * float_share);
    warn_of_evidence(q);
    const AccuracyResult *result = &q->result;
    for (int t = 0; t < THRESHOLD_COUNT; t++) {
        double before = (double)result->answers.expected_boxes[t],
               after = (double)result->answers.actual_boxes[t];
        if (fabs(after - before) > fmax(NOTABLE_COUNT_CHANGE * before, sqrt(before) + 1))
            report_warning(
                "INT8 finds %.0f boxes over %g where float finds %.0f; check your confidence threshold",
                after, score_thresholds[t], before);
    }
}

static Status run_steps(Quantizer *q, const QuantPolicy *policy) {
    int threads = q->config->threads;
    if (threads == 0) threads = (int)min64(machine_granted_cores(), POOL_MAX_THREADS);
    TRY(fp16_widen_model(q->def->model));
    TRY(calibration_open(&q->config->calib, q->def, false, &q->calibration));
    TRY(accuracy_check_open(q->config, &q->calibration, threads, &q->check));
    TRY(analyse(q, policy));
    TRY(accuracy_check_start(&q->check, &q->network));
    q->observations = (Observations){&q->network, &q->calibration};
    TRY(pool_create(threads, &q->observations.pool));
    TRY(calibrate(q));
    TRY(measure_layers(q));
    TRY(meet_limit(q));
    warn_of_result(q);
    if (!(q->def->int8_report = quant_report_create(q))) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    Graph *float_model = q->def->model;
    q->def->model = q->model;
    q->model = float_model;
    return INGOT_OK;
}

Status quantize(const QuantConfig *config, const QuantPolicy *policy, EngineDef *def) {
    if (config->calib.paths.count == 0)
        return FAIL(INGOT_BAD_OPTION,
                    "--precision int8 needs samples to calibrate with; give 64 or more typical "
                    "images or arrays with --calib");
    Quantizer q = {config, def};
    Status status = run_steps(&q, policy);
    if (q.observations.pool) pool_destroy(q.observations.pool);
    accuracy_check_close(&q.check);
    network_free(&q.network);
    calibration_close(&q.calibration);
    graph_destroy(q.model);
    return status;
}

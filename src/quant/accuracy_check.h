/* The accuracy check: compares a quantized model with the float one on samples that calibration did not see.
 */
#pragma once

#include "accuracy/answers.h"
#include "accuracy/evaluate.h"
#include "accuracy/scratch_engine.h"
#include "quant/calibration.h"
#include "quant/config.h"
#include "quant/network.h"

#define DEFAULT_MAX_LOSS 1.0  /* points of top-1 or mAP */
#define DEFAULT_MAX_DRIFT 2.0 /* points */
#define DEFAULT_MIN_SNR 20.0  /* dB */

enum {
    ENOUGH_HELD_OUT = 16,
    ENOUGH_LABELLED = 100
};

typedef enum AccuracyMeasure {
    MEASURE_SNR,
    MEASURE_CLASS_DRIFT,
    MEASURE_BOX_DRIFT,
    MEASURE_TOP1_LOSS,
    MEASURE_MAP_LOSS
} AccuracyMeasure;

typedef struct AccuracyResult {
    AccuracyMeasure measure; /* the one that decides */
    Estimate estimate;
    double limit;
    size_t sample_count;
    bool passed;

    size_t paired_count; /* of samples, for the rest */
    Estimate snr_db;     /* of the noisiest value that is compared */
    const char *noisiest;
    Answers answers;
    double float_score, quantized_score; /* with labels: top-1 or mAP */
} AccuracyResult;

/* A zeroed AccuracyCheck is closed. */
typedef struct AccuracyCheck {
    const QuantConfig *config;
    Calibration *calibration;
    const Network *network;
    int threads;
    ValueIds compared;
    Engine *reference; /* the float model, which also returns the compared values */
    Engine *predictor; /* the same without them, for the labels */
    Labels labels;
    double float_score; /* on the labels */
} AccuracyCheck;

/* Decides which samples are held out, and reads the labels. Close the check whether or not this succeeds. */
Status accuracy_check_open(const QuantConfig *config, Calibration *calibration, int threads,
                           AccuracyCheck *check);
void accuracy_check_close(AccuracyCheck *check);

/* Takes the network's model, as it is now, for the float one. */
Status accuracy_check_start(AccuracyCheck *check, const Network *network);

/* `quantized` has that model's ids. With labels, only a `final` result has an interval, which takes more
 * runs.
 */
Status accuracy_check_run(AccuracyCheck *check, const Graph *quantized, bool final, AccuracyResult *result);

/* "a signal-to-noise ratio of 12.3 dB, where the limit is 20 (--min-snr)" */
typedef struct GateText {
    char text[160];
} GateText;
GateText gate_describe(const AccuracyResult *result);

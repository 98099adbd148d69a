/* The accuracy check: compares a quantized model with the float one on held-out samples. */
#pragma once

#include "accuracy/answers.h"
#include "accuracy/scratch_engine.h"
#include "data/labels/labels.h"
#include "quant/calibration.h"
#include "quant/network.h"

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

    double snr_db; /* of the noisiest value that is compared */
    Answers answers;
    double quantized_score; /* with labels: top-1 or mAP */
} AccuracyResult;

/* A zeroed AccuracyCheck is closed. */
typedef struct AccuracyCheck {
    const QuantConfig *config;
    const EngineDef *def;
    Calibration *calibration;
    Network *network;
    int threads;
    ValueIds compared;
    Engine *reference; /* the float model, which also returns the compared values */
    Engine *predictor; /* the same without them, for the labels */
    Labels labels;
    double float_score; /* on the labels */
} AccuracyCheck;

/* Set the members up to `threads` first. Decides which samples are held out, reads the labels, and takes the
 * network's model, as it is now, for the float one. Close the check whether or not this succeeds. */
Status accuracy_check_open(AccuracyCheck *check);
void accuracy_check_close(AccuracyCheck *check);

/* `quantized` has that model's ids. With labels, only a `final` result has an interval, as that is slow. */
Status accuracy_check_run(AccuracyCheck *check, const Graph *quantized, bool final, AccuracyResult *result);

/* Sets the message: "a loss in mAP of 2.3 points, where the limit is 1 (--max-loss)". */
void accuracy_check_explain(const AccuracyResult *result);

/* Of thin evidence, and of what the measure does not notice. */
void accuracy_check_warn(const AccuracyCheck *check, const AccuracyResult *result);

/* The accuracy check: compares a quantized model with the float one, on samples that choose its float layers
 * and then on those that are held out. */
#pragma once

#include "accuracy/answers.h"
#include "accuracy/channels.h"
#include "quant/compared.h"
#include "quant/labelled.h"

/* What is held to a limit. Each adds to the others, and the first that is measured heads the report. */
typedef enum Criterion {
    CRITERION_LABELS,   /* points of top-1 or mAP that are lost */
    CRITERION_DRIFT,    /* points, of classes or objects */
    CRITERION_BOXES,    /* the change in their number over a threshold, in percent */
    CRITERION_CHANNELS, /* decibels, of the noisiest */
    CRITERION_SAMPLES,  /* likewise */
    CRITERION_COUNT
} Criterion;

typedef struct AccuracyFigure {
    size_t sample_count; /* 0 if it was not measured */
    const char *data;    /* the option that names those samples */
    Estimate estimate;
    double limit;
    const char *value; /* for noise: the tensor's name, and the place in it */
    WorstError place;
} AccuracyFigure;

typedef struct AccuracyResult {
    AccuracyFigure figures[CRITERION_COUNT];
    Answers answers;
} AccuracyResult;

/* A zeroed AccuracyCheck is closed. */
typedef struct AccuracyCheck {
    const QuantConfig *config;
    const EngineDef *def;
    Calibration *calibration;
    Network *network;
    LabelledImages *labelled; /* NULL without labels */
    int threads;
    ComparedValues compared;
    Engine *reference; /* the float model, which also returns the compared values */
} AccuracyCheck;

/* Set the members up to `threads` first. Decides what each sample is for in this round, and takes the
 * network's model, as it is now, for the float one. Close the check whether or not this succeeds. */
Status accuracy_check_open(AccuracyCheck *check, size_t round);
void accuracy_check_close(AccuracyCheck *check);

/* `quantized` has that model's ids. */
Status accuracy_check_run(AccuracyCheck *check, const Graph *quantized, SampleSet set,
                          AccuracyResult *result);

static inline bool criterion_is_snr(Criterion criterion) {
    return criterion >= CRITERION_CHANNELS;
}

/* The first that is measured. */
Criterion accuracy_headline(const AccuracyResult *result);

/* The first whose loss or noise power is over this share of what its limit allows, or CRITERION_COUNT. */
Criterion accuracy_first_miss(const AccuracyResult *result, double share);

/* Sets the message: "a loss in mAP of 2.3 points, where the limit is 1 (--max-loss)". */
void accuracy_check_explain(const AccuracyCheck *check, const AccuracyResult *result, Criterion criterion);

/* Of thin evidence, and of what the measures do not notice. */
void accuracy_check_warn(const AccuracyCheck *check, const AccuracyResult *result);

/* The labelled images of an accuracy check: which of them choose, which are held out, and how they score. */
#pragma once

#include "accuracy/estimate.h"
#include "data/labels/labels.h"
#include "quant/calibration.h"
#include "quant/config.h"
#include "runtime/engine.h"

typedef struct LabelledSet {
    Labels labels;      /* its images are its own, and all else is borrowed */
    double float_score; /* top-1 or mAP; NaN if the set cannot be scored */
} LabelledSet;

/* A zeroed LabelledImages is empty. */
typedef struct LabelledImages {
    Labels labels;
    bool are_calib;       /* they are the images of --calib */
    Calibration pictures; /* those that --calib does not name, as samples; it may be empty */
    LabelledSet choosing, held_out;
    Engine *predictor;  /* the float model */
    bool are_at_chance; /* that scores no better than guessing, so they can show no loss */
} LabelledImages;

/* Reads the labels that `config` names. Free `images` whether or not this succeeds. */
Status labelled_read(const QuantConfig *config, const EngineDef *def, const Calibration *calibration,
                     int threads, LabelledImages *images);
void labelled_free(LabelledImages *images);

/* After the calibration samples have been split: an image among those keeps its use, and the rest are halved.
 * Scores the float model on both sets. */
Status labelled_split(LabelledImages *images, const Calibration *calibration, size_t round);

/* The points that `quantized` loses on the set. Only the held-out one gets an interval, which is slow. */
Status labelled_measure_loss(const LabelledImages *images, const LabelledSet *set, Engine *quantized,
                             Estimate *loss);

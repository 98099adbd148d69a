/* Fitting a decoder to the outputs' shapes: the counts that a head leaves open, and the questions to ask
 * where two readings fit. No data is read. In each function, `decoder` is the job's own. */
#pragma once

#include "vision/decode/outputs.h"

/* Sets the numbers of classes and keypoints, which way a table is stored, and whether it needs NMS. The head
 * must be chosen, unless the task has only one. Fails with INGOT_BAD_OPTION. */
Status decoder_fit(Decoder *decoder, const DecodeJob *job);

/* Takes the one of these heads that fits, as it is stored there. If `count` is 0 or several fit, it asks. */
Status decoder_fit_one_of(Decoder *decoder, const DecodeJob *job, const Head *heads, size_t count);

/* For outputs that come without a graph: without a head, they are taken to be those of a stock YOLO export.
 */
Status decoder_fit_without_graph(Decoder *decoder, const DecodeJob *job);

/* The outputs that hold scores for a task of classes or pixels, as a set of bits. */
uint64_t outputs_with_scores(const DecodeJob *job);

/* Fails, with the words that would name each of those. `model` may be NULL. */
Status ask_for_output(const DecodeJob *job, uint64_t outputs, const Graph *model);

/* Fails, with the words that would state what the scores are. */
Status ask_for_scores(const DecodeJob *job, const char *reason);

/* Likewise for the activation of a table's logits, and for whether its selected rows need NMS. */
Status ask_for_activation(void);
Status ask_for_nms(const Head *head);

enum {
    MOST_DETECTIONS = 1000 /* that a model returns once it has chosen among its anchors */
};

/* What a model's graph proves about its outputs. `model` is specialized where it can be, so that its values
 * have shapes; the job has the outputs' shapes. */
#pragma once

#include "vision/decode/outputs.h"

/* What the values of a matrix among the job's outputs are, by its first and last column: probabilities if
 * they cannot leave 0 to 1, and logits if nothing bounds them. Otherwise unstated. `learned`, unless it is
 * NULL, tells whether a layer is behind them. */
ScoreKind scores_in_graph(const Graph *model, const DecodeJob *job, const OutputMatrix *matrix,
                          bool *learned);

/* The layer that an output's first element comes from, or NULL. */
const Value *layer_behind(const Graph *model, size_t output);

/* Reads a table's columns from how they are computed: boxes that follow a grid of anchors, in which form and
 * units; objectness, scores and class. Gives a copy of the job's decoder with the head, scores and counts
 * that follow, or false if any of that is not proven. */
bool table_in_graph(const Graph *model, const DecodeJob *job, Decoder *told);

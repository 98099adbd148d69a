/* What a model's graph proves about its outputs. `model` is specialized where it can be, so that its values
 * have shapes; the job has the outputs' shapes. */
#pragma once

#include "vision/decode/outputs.h"
#include "vision/identify/element.h"

typedef struct ScoreEvidence {
    ScoreKind
        kind;      /* probabilities if they cannot leave 0 to 1, logits if nothing bounds them, or unstated */
    Element layer; /* that the first comes from; its value is NULL if there is none */
    bool selected; /* they are the best of more, so their places are no classes */
} ScoreEvidence;

/* For a matrix among the job's outputs, by its first and last column. */
ScoreEvidence scores_in_graph(const Graph *model, const DecodeJob *job, const OutputMatrix *matrix);

/* How many learned layers an output depends on. */
Status count_layers_behind(const Graph *model, size_t output, size_t *count);

/* Reads a table's columns from how they are computed: boxes that follow a grid of anchors, in which form and
 * units; objectness, scores and class. Gives a copy of the job's decoder with the head, scores and counts
 * that follow, or false if any of that is not proven. */
bool table_in_graph(const Graph *model, const DecodeJob *job, Decoder *told);

/* Whether the table that the job's head reads follows a grid, but not the input's in that head's units. */
bool grid_contradicts_head(const Graph *model, const DecodeJob *job);

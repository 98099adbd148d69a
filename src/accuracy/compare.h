/* Do two sets of outputs match? A comparison gathers all of a model's outputs over any number of samples, and
 * is then judged against a row of tolerances. */
#pragma once

#include "accuracy/answers.h"
#include "accuracy/continuity.h"
#include "accuracy/difference.h"
#include "accuracy/tolerances.h"
#include "graph/graph.h"

/* Set the first members and zero the rest. */
typedef struct Comparison {
    const Graph *model; /* whose outputs these are */
    Region *region;     /* for all that the comparison needs */
    bool pairs_ties;    /* actual rows may be moved; see difference_pair_ties() */
    bool needs_signal;  /* an output that is all zeros on both sides proves nothing, and fails */
    int64_t batch;      /* see answers_add() */

    Difference *outputs;
    bool *is_decoded;       /* for each output: the answers tell of it */
    Continuity *continuity; /* of each of the model's values, by id */
    bool has_raw_head;
    Answers answers;
} Comparison;

/* Adds a sample. Both sides are also decoded as `job` says, unless that is NULL or has no task. */
Status comparison_add(Comparison *c, const Tensor *actual, const Tensor *expected, const DecodeJob *job);

/* Of an output, after at least one sample. */
static inline Continuity comparison_continuity(const Comparison *c, size_t index) {
    return c->continuity[c->model->outputs.items[index].value->id];
}

/* After at least one sample, these give INGOT_OK, or INGOT_LIMIT_MISSED with the reason as the message. The
 * last judges all outputs and then the answers, and names the first that fails. */
Status comparison_judge_output(const Comparison *c, size_t index, const Tolerances *limits);
Status comparison_judge_answers(const Comparison *c, const Tolerances *limits);
Status comparison_judge(const Comparison *c, const Tolerances *limits);

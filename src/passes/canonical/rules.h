/* Canonicalization: rules that leave one spelling for each thing, and remove work that is not needed.
 * Only folding_rules apply to a graph without shapes. */
#pragma once

#include "passes/rewrite/match.h"

/* A table lies in the file that it is named after, or in the one named beside it. */
extern const Rule arithmetic_rules[];
extern const Rule broadcast_rules[], small_operand_rules[]; /* broadcast.c */
extern const Rule concat_rules[];
extern const Rule einsum_rules[];
extern const Rule folding_rules[], deferring_rules[];   /* constant_folding.c */
extern const Rule gather_and_tile_rules[], pad_rules[]; /* decompose.c */
extern const Rule noop_rules[];
extern const Rule pooling_rules[], separable_max_pool_rules[]; /* pooling.c */
extern const Rule slice_pushdown_rules[];                      /* for a backward sweep */
extern const Rule view_rules[];

/* Common subexpression elimination, in common_subexpressions.c. */
Status merge_duplicates(Graph *graph);

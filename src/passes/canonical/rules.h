/* Canonicalization: rules that leave one spelling for each thing, and remove work that is not needed.
 * Only folding_rules apply to a graph without shapes. */
#pragma once

#include "passes/rewrite/match.h"

extern const Rule arithmetic_rules[];
extern const Rule assembly_rules[];
extern const Rule border_rules[]; /* in assembly.c */
extern const Rule broadcast_rules[];
extern const Rule small_operand_rules[]; /* in broadcast.c */
extern const Rule concat_rules[];
extern const Rule einsum_rules[];
extern const Rule folding_rules[];
extern const Rule narrowing_rules[];
extern const Rule noop_rules[];
extern const Rule pooling_rules[];
extern const Rule separation_rules[]; /* in pooling.c */
extern const Rule view_rules[];

/* Leaves one of each set of nodes that compute the same from the same. */
Status merge_duplicates(Graph *graph);

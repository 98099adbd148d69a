/* The sweeps that passes.c puts in order. Each table is defined in the file of the same name. */
#pragma once

#include "passes/match.h"

/* These need no shapes, and leave standard ONNX. */
extern const Rule folding_rules[];
extern const Rule affine_rules[];

/* These are for specialized graphs. */
extern const Rule noop_rules[];
extern const Rule view_rules[];
extern const Rule assembly_rules[];
extern const Rule concat_rules[];
extern const Rule arithmetic_rules[];
extern const Rule broadcast_rules[];
extern const Rule einsum_rules[];
extern const Rule activation_rules[];
extern const Rule normalization_rules[];
extern const Rule attention_rules[];
extern const Rule pooling_rules[];
extern const Rule convolution_rules[];
extern const Rule product_rules[];
extern const Rule border_rules[];                 /* in assembly.c */
extern const Rule separation_rules[];             /* in pooling.c */
extern const Rule small_operand_rules[];          /* in broadcast.c */
extern const Rule enlargement_rules[];            /* in pointwise.c */
extern const Rule composition_rules[];            /* in pointwise.c */
extern const Rule transposed_convolution_rules[]; /* in convolution.c */
extern const Rule lone_batch_norm_rules[];        /* in affine.c */
extern const Rule epilogue_rules[];
extern const Rule narrowing_rules[];
extern const Rule sign_rules[];              /* in requantize.c */
extern const Rule raising_rules[];           /* in requantize.c */
extern const Rule lowering_rules[];          /* in requantize.c */
extern const Rule explicit_integer_rules[];  /* in integer.c */
extern const Rule dequantized_layer_rules[]; /* in integer.c */
extern const Rule leftover_weight_rules[];   /* in integer.c */
extern const Rule integer_epilogue_rules[];

/* Leaves one of each set of nodes that compute the same from the same. */
Status merge_duplicates(Graph *graph);

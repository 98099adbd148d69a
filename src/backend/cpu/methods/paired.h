/* The weights' side of the paired tiles, which kernels/gemm_paired.c explains. */
#pragma once

#include "backend/cpu/methods/gemm.h"

/* Whether a GEMM with the step's constant weights may use a paired tile. If so, completes its panels. */
bool paired_plan(const Step *step, Panels *panels);

/* The time of a paired tile's loop on this processor, as a share of an ordinary one's. */
double paired_share(const Tile *tile);

/* Turns ordinary panels, which lie panel_bytes() apart, into paired ones, and adds the input scales after
 * them. */
Status paired_finish_packing(const Panels *panels, void *packed);

static inline float *paired_input_scales(const Panels *panels, void *packed) {
    return (float *)((char *)packed + panels_count(panels) * panel_bytes(panels));
}

/* Whether the weights of each output sum to about zero, as they do to remove an offset from the inputs. A
 * paired tile's error grows with that offset many times faster than an ordinary sum's. */
bool weights_cancel(const Node *node);

/* Multiplies the cost of a tactic that should run only if an engine or a filter asks for it. */
#define LAST_RESORT 100

/* An engine's inputs and outputs, as its callers see them. */
#pragma once

#include "runtime/plan/plan.h"

typedef struct Ports {
    ingot_port *inputs, *outputs;            /* of the model */
    ingot_port *given;                       /* what callers give for each input: the same, or frames */
    ingot_quantization *output_quantization; /* as decoders take it */
    bool any_frames;
    size_t input_count, output_count;
} Ports;

/* The ports live in `region` and point into the engine definition. */
Status ports_create(Region *region, const EngineDef *def, Ports *ports);

/* What callers give for one input. */
ingot_port ports_given(const Value *input, const InputSpec *spec); /* without its quantization */

/* The source size of an input that has a recipe or, if that is free, the model's own, made even where the
 * pixel format needs it. */
FrameSize ports_usual_frame_size(const InputSpec *spec);

/* Whether every input has a single shape. */
bool ports_are_fixed(const Ports *ports);

/* Corrects what the model declares about its outputs by what a one-segment plan found. */
void ports_refine(Ports *ports, const Plan *plan);

/* Refuses tensors that do not suit the model's inputs, saying what would. */
Status ports_check(const Ports *ports, const Tensor *inputs, size_t input_count, bool needs_data);

/* The same for a caller's tensors. Frames may come with or without a batch axis. */
Status ports_check_given(const Ports *ports, const EngineDef *def, const Tensor *given, size_t count,
                         bool needs_data);

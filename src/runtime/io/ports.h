/* An engine's inputs and outputs, as its callers see them. */
#pragma once

#include "runtime/file/engine_def.h"

typedef struct Ports {
    ingot_port *inputs, *outputs;            /* of the model */
    ingot_port *given;                       /* what callers give for each input: the same, or frames */
    ingot_quantization *output_quantization; /* as decoders take it */
    bool any_frames;
    size_t input_count, output_count;
} Ports;

/* The ports live in `region` and point into `def`. */
Status ports_create(Region *region, const EngineDef *def, Ports *ports);

/* What callers give for one input, without its quantization. */
ingot_port ports_given(const Value *input, const InputSpec *spec);

/* The source size of an input that has a recipe or, if that is free, the model's own, made even where the
 * pixel format needs it. */
FrameSize ports_usual_frame_size(const InputSpec *spec);

/* Whether every input has a single shape. */
bool ports_are_fixed(const Ports *ports);

/* Corrects what the model declares about an output by what shape inference found for the opt shapes. */
void ports_refine_output(Ports *ports, size_t index, Tensor found);

/* Refuses shapes that are out of the model's range, saying what would do. */
Status ports_check_shapes(const Ports *ports, const Tensor *inputs);

/* The same for what a caller gives one input, which may be frames. */
Status port_check_given_shape(const ingot_port *port, const InputSpec *spec, const Shape *shape);

/* Fails unless this many frames, and nothing else, can run the model. */
Status ports_check_frame_count(const Ports *ports, const EngineDef *def, size_t frame_count);

/* Checks the number, types and shapes of a caller's tensors. Frames may come with or without a batch axis. */
Status ports_check_given(const Ports *ports, const EngineDef *def, const Tensor *given, size_t count,
                         bool needs_data);

/* Ports in results: null stands for an unknown or unbounded size, or rank. NULL if memory runs out. */
json_t *json_shape(const Shape *shape);
json_t *json_port(const char *name, Type type, const Shape *shape);
json_t *json_with_quantization(json_t *port, ingot_quantization quantization); /* if it has one */

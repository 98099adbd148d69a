/* Parts of an engine as JSON, which several tools report alike. Each gives NULL if memory runs out. */
#pragma once

#include "tools/roofline.h"

/* Adds "quantization" to the description of a port that has one. */
json_t *describe_quantization(json_t *port, ingot_quantization quantization);

json_t *describe_inputs(const EngineDef *def);

/* With the timings unless `roofline` is NULL. */
json_t *describe_layers(const Profile *profile, const Roofline *roofline);

/* These add keys, like json_with. */
json_t *json_with_memory(json_t *result, const Profile *profile);
json_t *json_with_roofline(json_t *result, const Roofline *roofline);

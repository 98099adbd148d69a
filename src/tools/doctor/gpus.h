/* What `doctor` says about GPUs. */
#pragma once

#include <jansson.h>

/* Adds "gpus" to the report, and to its "advice". Takes over the report; NULL if memory runs out. */
json_t *doctor_with_gpus(json_t *report);

/* A step's name, details, FLOPs and bytes, for reports; nothing stored depends on them. Text lives in the
 * region, and is NULL if memory runs out. */
#pragma once

#include "backend/backend.h"

/* As users know it: "Conv" for a fused convolution. */
const char *step_op_name(const Step *step);

/* "3x3/2 16>32 silu +residual"; may be "". */
const char *step_detail(Region *region, const Step *step);

/* Arithmetic by the direct method, and the bytes of all operands. */
double step_flops(const Step *step);
double step_bytes(const Step *step);

/* INGOT_INT8 for any work on quantized 8-bit values, and otherwise the type of the result. */
Type step_precision(const Step *step);

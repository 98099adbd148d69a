/* The cases of test_kernels.c that are about 8-bit codes. */
#pragma once

void integer_convolution(void **state);
void extreme_integer_sums(void **state);
void extreme_winograd_sums(void **state);
void huge_steps_saturate(void **state);
void code_conversions(void **state);
void code_arithmetic(void **state);
void code_selections(void **state);

/* The cases of test_kernels.c that are about quantized values. */
#pragma once

void integer_convolution(void **state);
void extreme_int8_accumulators(void **state);
void extreme_winograd_accumulators(void **state);
void huge_values_saturate(void **state);
void quantize_and_dequantize(void **state);
void quantized_arithmetic(void **state);
void quantized_pooling_and_resizing(void **state);

/* Strided copies and transpositions, which other methods use to pack their operands. */
#pragma once

#include "backend/cpu/kernels/kernels.h"

/* Copies operand 1 to operand 0, for any strides and elements of 1, 2, 4 or 8 bytes. */
void copy_plane(const ElementwiseKernels *kernels, const Plane *plane, size_t element_size);

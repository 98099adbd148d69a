/* What the methods for convolutions and products share. */
#pragma once

#include "backend/gpu/methods/methods.h"
#include "ops/integer.h"
#include "ops/window.h"

typedef struct Convolution {
    WindowAxis y, x;
    int64_t channels, filters, groups;
    bool is_integer;
    bool has_byte_weights; /* they are integers, and still fit a signed byte without their zero points */
    float input_zero;      /* the code that padding has */
} Convolution;

/* False unless the node is a FusedConv, or an IntegerConv with constant scales, that kernels can run. */
bool convolution_from_node(const Node *node, Convolution *conv);

/* Channels innermost for the result. The same for the input, unless it has so few that it may as well be read
 * from its planes. */
bool convolution_lay_out(const Node *node, const View *inputs, Access *wanted);

/* False for a window whose reach could overflow a kernel's indices. */
bool window_is_modest(const Window *window);

/* Defines HEIGHT, STRIDE_Y, PAD_TOP and their kin. */
void spec_window(Spec *spec, const WindowAxis *y, const WindowAxis *x);

/* Where weight (filter, channel, tap) goes. */
typedef struct WeightStrides {
    int64_t filter, channel, tap;
} WeightStrides;

/* Uploads the weights, less their zero points, as a tensor of this type and shape with zeros in any gaps.
 * Unless `scales` is NULL, they are rounded with round_filter, and it receives what an Ending needs. */
View spec_weights(Spec *spec, const Convolution *conv, Type type, Shape shape, WeightStrides strides,
                  View *scales);

/* What kernels/epilogue.cl does. Views without a type are left out. */
typedef struct Ending {
    View bias, scales, residual;
    float sum_scale; /* if there are no `scales` */
    Epilogue epilogue;
    QuantParams result_coding, residual_coding;
} Ending;

/* Of a FusedConv, FusedMatMul or IntegerConv. If the kernel multiplies an integer input as it is, rather than
 * its distance from `input_zero`, the bias makes up for that. */
Ending ending_of_step(Spec *spec, float input_zero);

/* The residual's lanes run along `axis`. */
void spec_ending(Spec *spec, const Ending *ending, int axis);

/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear: real = (quantized - zero point) * scale. */
#include <inttypes.h>

#include "base/arith.h"
#include "base/half.h"
#include "graph/elements.h"
#include "ops/arguments.h"
#include "ops/formulas.h"
#include "ops/operands.h"
#include "ops/wide.h"

enum {
    SCALE = 1,
    ZERO_POINT = 2
};

enum {
    QUANTIZED_TYPES = BYTE_TYPES | 1 << INGOT_INT16 | 1 << INGOT_UINT16 | 1 << INGOT_INT32,
    REAL_TYPES = FLOAT_TYPES | 1 << INGOT_FLOAT16
};

/* The data as outer x length x inner. Element (o, a, i) has the scale and the zero point at
 * o * outer_step + a / block * block_step + i * inner_step. */
typedef struct Granularity {
    int64_t outer, length, inner;
    int64_t block, outer_step, block_step, inner_step;
} Granularity;

static Status read_granularity(const OpCall *call, Granularity *g) {
    const Shape *data = &call->inputs[0].shape;
    if (shape_count(&call->inputs[SCALE].shape) == 1) {
        *g = (Granularity){1, 1, shape_count(data), .block = 1};
        return expect_one_element(call, ZERO_POINT);
    }
    int axis;
    TRY(read_axis(call, 1, &axis));
    int64_t block = attribute_int(call->node, "block_size", 0);
    if (block < 0) return FAIL(INGOT_BAD_FILE, "the attribute 'block_size' cannot be %" PRId64, block);
    *g = (Granularity){shape_product(data, 0, axis), data->dims[axis],
                       shape_product(data, axis + 1, data->rank), .block = 1, .block_step = 1};
    Shape parameters = {1, {g->length}};
    if (block > 0) {
        parameters = *data;
        parameters.dims[axis] = divide_up(g->length, block);
        *g = (Granularity){g->outer, g->length, g->inner, block, parameters.dims[axis] * g->inner,
                           g->inner, 1};
    }
    TRY(expect_shape(call, SCALE, parameters));
    return expect_shape(call, ZERO_POINT, parameters);
}

typedef struct QdqOperands {
    const Tensor *input, *scale, *zero_point, *output; /* the zero point may be NULL */
    Type precision; /* in which quantizing divides; INGOT_NO_TYPE to dequantize */
} QdqOperands;

static void quantize(const QdqOperands *qdq, double *x, const double *scale, const double *zero_point,
                     int64_t count) {
    Type type = qdq->output->type;
    double lowest = (double)type_lowest(type), highest = (double)type_highest(type);
    for (int64_t i = 0; i < count; i++)
        x[i] /= scale[i];
    if (qdq->precision == INGOT_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            x[i] = (float)x[i];
    if (qdq->precision == INGOT_FLOAT16)
        for (int64_t i = 0; i < count; i++)
            x[i] = half_to_float(half_from_double(x[i]));
    for (int64_t i = 0; i < count; i++)
        x[i] = real_clamp(real_round_small(x[i]) + zero_point[i], lowest, highest);
}

static void convert_run(const QdqOperands *qdq, int64_t offset, int64_t count, int64_t parameter,
                        int64_t parameter_step) {
    double x[CHUNK_LENGTH], scale[CHUNK_LENGTH], zero_point[CHUNK_LENGTH];
    Tensor no_zero_point = {.type = INGOT_FLOAT64, .data = &(double){0}};
    load_reals(qdq->input, offset, 1, count, x);
    load_reals(qdq->scale, parameter, parameter_step, count, scale);
    if (qdq->zero_point)
        load_reals(qdq->zero_point, parameter, parameter_step, count, zero_point);
    else
        load_reals(&no_zero_point, 0, 0, count, zero_point);
    if (qdq->precision != INGOT_NO_TYPE)
        quantize(qdq, x, scale, zero_point, count);
    else
        for (int64_t i = 0; i < count; i++)
            x[i] = (x[i] - zero_point[i]) * scale[i];
    store_reals(qdq->output, offset, 1, count, x);
}

static void convert(const QdqOperands *qdq, Granularity g) {
    /* Scales along the last axis make one long run rather than many of one element. */
    if (g.inner == 1 && g.block == 1)
        g = (Granularity){g.outer, 1, g.length, 1, g.outer_step, 0, g.block_step};
    for (int64_t o = 0; o < g.outer; o++)
        for (int64_t a = 0; a < g.length; a++)
            for (int64_t i = 0; i < g.inner; i += CHUNK_LENGTH)
                convert_run(qdq, (o * g.length + a) * g.inner + i, min64(g.inner - i, CHUNK_LENGTH),
                            o * g.outer_step + a / g.block * g.block_step + i * g.inner_step, g.inner_step);
}

static Status run_conversion(const OpCall *call, Type precision) {
    Granularity granularity;
    TRY(read_granularity(call, &granularity));
    convert(&(QdqOperands){&call->inputs[0], &call->inputs[SCALE], op_input(call, ZERO_POINT),
                           &call->outputs[0], precision},
            granularity);
    return INGOT_OK;
}

static Status read_precision(const OpCall *call, Type *precision) {
    Type of_scale = call->inputs[SCALE].type;
    return expect_type_attribute(call->node, "precision", type_is_float(of_scale) ? of_scale : INGOT_FLOAT64,
                                 REAL_TYPES, precision);
}

/* `saturate` concerns only the 8-bit float types, which are refused. */
static Status infer_quantize(OpCall *call) {
    Granularity granularity;
    Type type = op_input(call, ZERO_POINT) ? call->inputs[ZERO_POINT].type : INGOT_UINT8, precision;
    TRY(expect_type(call, 0, FLOAT_TYPES | 1u << INGOT_INT32));
    TRY(expect_type(call, SCALE, FLOAT_TYPES | 1u << INGOT_INT32));
    TRY(expect_type(call, ZERO_POINT, QUANTIZED_TYPES));
    TRY(expect_type_attribute(call->node, "output_dtype", type, QUANTIZED_TYPES, &type));
    TRY(expect_type(call, ZERO_POINT, 1u << type));
    TRY(read_precision(call, &precision));
    declare_output(call, 0, type, call->inputs[0].shape);
    return read_granularity(call, &granularity);
}

static Status run_quantize(const OpCall *call) {
    Type precision;
    TRY(read_precision(call, &precision));
    return run_conversion(call, precision);
}

static Status infer_dequantize(OpCall *call) {
    Granularity granularity;
    Type type;
    TRY(expect_type(call, 0, QUANTIZED_TYPES));
    TRY(expect_type(call, SCALE, FLOAT_TYPES));
    TRY(expect_type(call, ZERO_POINT, 1u << call->inputs[0].type));
    TRY(expect_type_attribute(call->node, "output_dtype", call->inputs[SCALE].type, REAL_TYPES, &type));
    declare_output(call, 0, type, call->inputs[0].shape);
    return read_granularity(call, &granularity);
}

static Status run_dequantize(const OpCall *call) {
    return run_conversion(call, INGOT_NO_TYPE);
}

static Status infer_dynamic(OpCall *call) {
    declare_output(call, 0, INGOT_UINT8, call->inputs[0].shape);
    declare_output(call, SCALE, INGOT_FLOAT32, (Shape){0});
    declare_output(call, ZERO_POINT, INGOT_UINT8, (Shape){0});
    return expect_type(call, 0, 1u << INGOT_FLOAT32);
}

/* The range always includes 0. If that is all of it, the scale is 1, as in ONNX Runtime. */
static Status run_dynamic(const OpCall *call) {
    const float *x = call->inputs[0].data;
    int64_t count = shape_count(&call->inputs[0].shape);
    float low = 0, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = x[i] < low ? x[i] : low;
        high = x[i] > high ? x[i] : high;
    }
    float scale = high == low ? 1 : (high - low) / UINT8_MAX;
    double zero_point = real_clamp(rintf(-low / scale), 0, UINT8_MAX);
    QdqOperands qdq = {&call->inputs[0], &(Tensor){.type = INGOT_FLOAT32, .data = &scale},
                       &(Tensor){.type = INGOT_FLOAT64, .data = &zero_point}, &call->outputs[0],
                       INGOT_FLOAT32};
    convert(&qdq, (Granularity){1, 1, count, .block = 1});
    if (op_output(call, SCALE)) tensor_set_real(&call->outputs[SCALE], 0, scale);
    if (op_output(call, ZERO_POINT)) tensor_set_real(&call->outputs[ZERO_POINT], 0, zero_point);
    return INGOT_OK;
}

OP_FAMILY(quantize) = {
    {"QuantizeLinear", 2, 3, 1, "axis:int block_size:int output_dtype:int precision:int saturate:int",
     infer_quantize, run_quantize},
    {"DequantizeLinear", 2, 3, 1, "axis:int block_size:int output_dtype:int", infer_dequantize,
     run_dequantize},
    {"DynamicQuantizeLinear", 1, 1, 3, NULL, infer_dynamic, run_dynamic},
    {0},
};

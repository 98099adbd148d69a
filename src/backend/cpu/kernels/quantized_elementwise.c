/* Elementwise kernels for quantized values: quantize, dequantize, lookup tables and arithmetic. */
#include "backend/cpu/kernels/epilogue.h"
#include "backend/cpu/kernels/plane.h"

INLINE void *row_of(const Plane *plane, int operand, int64_t row, int64_t size) {
    return (char *)plane->data[operand] + row * plane->row_strides[operand] * size;
}

/* The 16-bit forms are rare, and left to the compiler. */
INLINE void quantize_16_bits(uint16_t *out, const float *in, int64_t count, float scale, int32_t zero,
                             int32_t lowest) {
    float low = (float)(lowest - zero), high = low + UINT16_MAX;
    for (int64_t i = 0; i < count; i += VEC_LANES) {
        Vec scaled = vec_max(vec_load_masked(in + i, vec_mask(count - i)) / scale, vec_splat(low));
        VecInt32 quantized = vec_round(vec_min(scaled, vec_splat(high))) + zero;
        uint16_t __attribute__((vector_size(VEC_BYTES / 2))) widened =
            __builtin_convertvector(quantized, __typeof__(widened));
        if (count - i >= VEC_LANES)
            memcpy(out + i, &widened, sizeof widened);
        else
            memcpy(out + i, &widened, (size_t)(count - i) * sizeof(uint16_t));
    }
}

/* A true division, as ONNX has it: an input that was itself quantized is full of ties. */
static void quantize(const Plane *plane, Type type, float scale, int32_t zero) {
    int64_t count = plane->columns;
    for (int64_t row = 0; row < plane->rows; row++) {
        const float *in = row_of(plane, 1, row, sizeof(float));
        if (type != INGOT_UINT8) {
            quantize_16_bits(row_of(plane, 0, row, sizeof(uint16_t)), in, count, scale, zero,
                             type == INGOT_INT16 ? INT16_MIN : 0);
            continue;
        }
        uint8_t *out = row_of(plane, 0, row, 1);
        for (int64_t i = 0; i < count; i += VEC_BYTES) {
            VecInt32 four[4];
            FOR_UNROLLED (j, 4) {
                int64_t at = i + (int64_t)j * VEC_LANES;
                prefetch_stream(in + at);
                four[j] = vec_round(cap_at_uint8_max(vec_load_masked(in + at, vec_mask(count - at)) / scale));
            }
            bytes_store(out + i, bytes_narrow(four[0], four[1], four[2], four[3], zero), count - i);
        }
    }
}

static void dequantize(const Plane *plane, Type type, float scale, int32_t zero) {
    int64_t count = plane->columns;
    for (int64_t row = 0; row < plane->rows; row++) {
        float *out = row_of(plane, 0, row, sizeof(float));
        if (type == INGOT_UINT8) {
            const uint8_t *in = row_of(plane, 1, row, 1);
            EACH_VECTOR(count, vec_store_masked(
                                   out + i, vec_from_int32(bytes_widen(in + i, mask) - zero) * scale, mask));
            continue;
        }
        const uint16_t *in = row_of(plane, 1, row, sizeof(uint16_t));
        int32_t sign = type == INGOT_INT16 ? -INT16_MIN : 0;
        for (int64_t i = 0; i < count; i++)
            out[i] = (float)((in[i] ^ sign) - sign - zero) * scale;
    }
}

static void look_up(const Plane *given, const uint8_t *entries) {
    const Plane plane = *given;
    uint8_t table[LOOKUP_ENTRIES]; /* a copy that stores cannot change may stay in registers */
    memcpy(table, entries, sizeof table);
    for (int64_t row = 0; row < plane.rows; row++) {
        uint8_t *out = row_of(&plane, 0, row, 1);
        const uint8_t *in = row_of(&plane, 1, row, 1);
        for (int64_t i = 0; i < plane.columns; i += VEC_BYTES)
            bytes_store(out + i, bytes_lookup(table, bytes_load(in + i, plane.columns - i)),
                        plane.columns - i);
    }
}

/* Four vectors from column `i` on. */
INLINE void load_dequantized(Vec four[4], const Plane *plane, int operand, int64_t row, int64_t i,
                             QuantParams quant) {
    const void *in = row_of(plane, operand, row, stored_size(quant));
    FOR_UNROLLED (j, 4) {
        int64_t at = i + (int64_t)j * VEC_LANES;
        VecMask mask = vec_mask(plane->columns - at);
        if (!is_quantized(quant))
            four[j] = load_or_splat(in, plane->column_strides[operand], at, mask);
        else if (plane->column_strides[operand] == 0)
            four[j] = vec_splat((float)(*(const uint8_t *)in - quant.zero_point) * quant.scale);
        else
            four[j] =
                vec_from_int32(bytes_widen((const uint8_t *)in + at, mask) - quant.zero_point) * quant.scale;
    }
}

static void compute(const Plane *given, Arithmetic arithmetic, const Activation *activation,
                    const QuantParams *quants) {
    const Plane plane = *given;
    const QuantParams result = quants[0], first = quants[1], second = quants[2];
    float inverse = 1 / result.scale, sign = arithmetic == ARITHMETIC_SUB ? -1 : 1;
    for (int64_t row = 0; row < plane.rows; row++) {
        uint8_t *out = row_of(&plane, 0, row, 1);
        for (int64_t i = 0; i < plane.columns; i += VEC_BYTES) {
            Vec a[4], b[4];
            VecInt32 quantized[4];
            load_dequantized(a, &plane, 1, row, i, first);
            load_dequantized(b, &plane, 2, row, i, second);
            FOR_UNROLLED (j, 4)
                a[j] = arithmetic == ARITHMETIC_MUL ? a[j] * b[j] : vec_fma(b[j], vec_splat(sign), a[j]);
            activate_tile(a, 4, activation, true, true);
            FOR_UNROLLED (j, 4)
                quantized[j] = vec_round(cap_at_uint8_max(a[j] * inverse));
            bytes_store(
                out + i,
                bytes_narrow(quantized[0], quantized[1], quantized[2], quantized[3], result.zero_point),
                plane.columns - i);
        }
    }
}

static void make_quads(const Plane *plane) {
    const uint8_t *in = plane->data[1];
    uint8_t *out = plane->data[0];
    int64_t pixels = plane->rows, channels = plane->columns, pixel_stride = plane->row_strides[1],
            channel_stride = plane->column_strides[1], i = 0;
    for (; pixel_stride == 1 && i + VEC_LANES <= pixels; i += VEC_LANES) {
        VecInt32 quads = {0};
        for (int64_t c = channels - 1; c >= 0; c--)
            quads = quads << 8 | bytes_widen(in + c * channel_stride + i, vec_mask(VEC_LANES));
        memcpy(out + i * QUAD, &quads, sizeof quads);
    }
    /* A quad may run on into the next pixel, since the weights there are zero. */
    for (; channel_stride == 1 && pixel_stride == channels && (i * channels + QUAD <= pixels * channels); i++)
        memcpy(out + i * QUAD, in + i * channels, QUAD);
    for (; i < pixels; i++)
        for (int64_t c = 0; c < QUAD; c++)
            out[i * QUAD + c] = c < channels ? in[i * pixel_stride + c * channel_stride] : 0;
}

const QuantizedKernels ISA_NAME(quantized_kernels) = {quantize, dequantize, look_up, compute, make_quads};

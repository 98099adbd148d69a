/* The epilogue of every convolution and GEMM: residual, activation, requantization and store, straight from
 * the registers. `quantized` is a constant; where it is false, no QuantParams are looked at. */
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/vec_math.h"

enum {
    MAX_TILE_VECTORS = 5,
    MAX_ACCUMULATORS = 25
};

/* In place; defined in elementwise.c. */
void ISA_NAME(activate_vectors)(Vec *vectors, int count, const Activation *activation);

INLINE Vec load_bias(const OutputParams *output, int64_t column) {
    return output->bias && column < output->columns
               ? vec_load_masked(output->bias + column, vec_mask(output->columns - column))
               : vec_zero();
}

/* The two common activations are unrolled. The rest take a detour through the stack, which costs little
 * beside their arithmetic and keeps each tile's code small. So does the SiLU of an integer layer that writes
 * floats: its reader was kept in float because it needs their precision. */
INLINE void activate_tile(Vec *acc, const int count, const Activation *activation, const bool quantized,
                          bool writes_uint8) {
    float alpha = activation->alpha, beta = activation->beta;
    if (activation->kind == ACTIVATION_CLAMP) {
        FOR_UNROLLED (i, count)
            acc[i] = vec_activate(acc[i], ACTIVATION_CLAMP, alpha, beta);
    } else if (activation->kind == ACTIVATION_SILU && (!quantized || writes_uint8)) {
        FOR_UNROLLED (i, count)
            acc[i] = quantized ? vec_rough_silu(acc[i]) : vec_activate(acc[i], ACTIVATION_SILU, alpha, beta);
    } else if (activation->kind != ACTIVATION_NONE) {
        Vec spilled[MAX_ACCUMULATORS];
        FOR_UNROLLED (i, count)
            spilled[i] = acc[i];
        ISA_NAME(activate_vectors)(spilled, count, activation);
        FOR_UNROLLED (i, count)
            acc[i] = spilled[i];
    }
}

/* Where a tile of accumulators lies in the output. Only `valid_rows` rows and the output's own columns are
 * touched. */
typedef struct TileOrigin {
    int64_t row, column, valid_rows;
} TileOrigin;

INLINE bool is_whole(const int rows, const int vectors, const OutputParams *output, TileOrigin at) {
    return output->columns - at.column >= (int64_t)vectors * VEC_LANES && at.valid_rows >= rows;
}

INLINE void find_masks(VecMask *masks, const int vectors, const OutputParams *output, TileOrigin at) {
    FOR_UNROLLED (v, vectors)
        masks[v] = vec_mask(output->columns - at.column - (int64_t)v * VEC_LANES);
}

/* A uint8 residual is dequantized with `quant`. */
INLINE void add_residual_as(Vec *acc, const int rows, const int vectors, const OutputParams *output,
                            TileOrigin at, const bool bytes, QuantParams quant) {
    VecMask masks[MAX_TILE_VECTORS];
    find_masks(masks, vectors, output, at);
    const int64_t size = bytes ? 1 : sizeof(float), stride = output->residual_stride * size;
    const uint8_t *residual = (const uint8_t *)output->residual + at.row * stride + at.column * size;
    FOR_UNROLLED (r, rows) {
        FOR_UNROLLED (v, vectors) {
            const uint8_t *from = residual + size * v * VEC_LANES;
            Vec *sum = &acc[r * vectors + v];
            *sum = bytes ? vec_fma(vec_from_int32(bytes_widen(from, masks[v]) - quant.zero_point),
                                   vec_splat(quant.scale), *sum)
                         : *sum + vec_load_masked((const float *)from, masks[v]);
        }
        if (r + 1 < at.valid_rows) residual += stride;
    }
}

INLINE void add_residual(Vec *acc, const int rows, const int vectors, const OutputParams *output,
                         TileOrigin at, const bool quantized) {
    if (quantized && is_quantized(output->residual_quant))
        add_residual_as(acc, rows, vectors, output, at, true, output->residual_quant);
    else
        add_residual_as(acc, rows, vectors, output, at, false, output->residual_quant);
}

/* Saturates from above: a huge number would turn negative when it is rounded to int32. */
INLINE Vec cap_at_uint8_max(Vec scaled) {
    return vec_min(vec_splat(UINT8_MAX), scaled);
}

/* Rounds, adds the zero point and saturates. Four vectors make one of bytes, whichever rows they are in. The
 * compiler keeps `quantized` in registers. */
INLINE void store_uint8(const Vec *scaled, const int rows, const int vectors, const OutputParams *output,
                        TileOrigin at) {
    const int count = rows * vectors;
    const int64_t width = (int64_t)vectors * VEC_LANES, chunk = width & -width; /* lies within one vector */
    VecBytes quantized[MAX_ACCUMULATORS / 4 + 2];
    FOR_UNROLLED (i, (count + 3) / 4) {
        VecInt32 four[4];
        FOR_UNROLLED (j, 4)
            four[j] = vec_round(scaled[4 * i + j < count ? 4 * i + j : count - 1]);
        quantized[i] = bytes_narrow(four[0], four[1], four[2], four[3], output->out_quant.zero_point);
    }
    int64_t stride = output->out_stride, columns = output->columns - at.column;
    uint8_t *out = (uint8_t *)output->out + at.row * stride + at.column;
    if (is_whole(rows, vectors, output, at)) {
        FOR_UNROLLED (r, rows) {
            FOR_UNROLLED (i, width / chunk)
                memcpy(out + i * chunk, (const uint8_t *)quantized + r * width + i * chunk, (size_t)chunk);
            ADVANCE(out, stride);
        }
        return;
    }
    VecBytes spilled[MAX_ACCUMULATORS / 4 + 2];
    FOR_UNROLLED (i, (count + 3) / 4)
        spilled[i] = quantized[i];
    columns = columns < width ? columns : width;
    for (int64_t r = 0; r < rows && r < at.valid_rows; r++)
        for (int64_t c = 0; c < columns; c += VEC_BYTES)
            bytes_store(out + r * stride + c, bytes_load((const uint8_t *)spilled + r * width + c, VEC_BYTES),
                        columns - c);
}

INLINE void store_floats(const Vec *acc, const int rows, const int vectors, const OutputParams *output,
                         TileOrigin at) {
    int64_t stride = output->out_stride;
    float *out = (float *)output->out + at.row * stride + at.column;
    if (VEC_LANES < 16 && is_whole(rows, vectors, output, at)) { /* there, each mask costs a branch */
        FOR_UNROLLED (r, rows) {
            FOR_UNROLLED (v, vectors)
                vec_store(out + (ptrdiff_t)v * VEC_LANES, acc[r * vectors + v]);
            ADVANCE(out, stride);
        }
        return;
    }
    VecMask masks[MAX_TILE_VECTORS];
    find_masks(masks, vectors, output, at);
    FOR_UNROLLED (r, rows) {
        if (r >= at.valid_rows) continue;
        FOR_UNROLLED (v, vectors)
            vec_store_masked(out + (ptrdiff_t)v * VEC_LANES, acc[r * vectors + v], masks[v]);
        ADVANCE(out, stride);
    }
}

INLINE void apply_epilogue(Vec *acc, const int rows, const int vectors, const OutputParams *output,
                           TileOrigin at, const bool quantized) {
    if (output->residual && output->epilogue.residual_first)
        add_residual(acc, rows, vectors, output, at, quantized);
    activate_tile(acc, rows * vectors, &output->epilogue.activation, quantized,
                  quantized && is_quantized(output->out_quant));
    if (output->residual && !output->epilogue.residual_first)
        add_residual(acc, rows, vectors, output, at, quantized);
}

/* The epilogue of `rows` x `vectors` float accumulators, which have their bias already. */
INLINE void finish_tile(Vec *acc, const int rows, const int vectors, const OutputParams *output,
                        TileOrigin at) {
    apply_epilogue(acc, rows, vectors, output, at, false);
    store_floats(acc, rows, vectors, output, at);
}

/* A tile's channel parameters, combined with one output's RequantParams. */
typedef struct ChannelParams {
    VecInt32 starts[MAX_TILE_VECTORS];
    Vec scales[MAX_TILE_VECTORS], biases[MAX_TILE_VECTORS];
} ChannelParams;

/* From rows that lie `apart` bytes apart. Inputs are multiplied as they are, less `input_offset`. Their zero
 * point adds zero point x (the sum of a column's weights) to each accumulator of that column, so those start
 * from minus that. */
INLINE void load_channel_params(ChannelParams *params, const int vectors, const void *packed,
                                const int64_t apart, const OutputParams *output, int32_t input_offset) {
    const RequantParams *requant = &output->requant;
    FOR_UNROLLED (v, vectors) {
        const char *lanes = (const char *)packed + v * VEC_BYTES;
        params->starts[v] = int32_load(lanes) * (input_offset - output->input_quant.zero_point);
        params->scales[v] = (Vec)int32_load(lanes + apart) * requant->acc_scale;
        params->biases[v] = vec_fma((Vec)int32_load(lanes + 2 * apart), vec_splat(requant->bias_scale),
                                    vec_splat(requant->offset));
    }
}

/* finish_tile() for integer accumulators that have been converted to float. */
INLINE void requantize_tile(Vec *acc, const int rows, const int vectors, const ChannelParams *params,
                            const OutputParams *output, TileOrigin at) {
    const RequantParams *requant = &output->requant;
    FOR_UNROLLED (i, rows * vectors)
        acc[i] = vec_fma(acc[i], params->scales[i % vectors], params->biases[i % vectors]);
    if (requant->is_folded) {
        if (output->residual)
            add_residual_as(acc, rows, vectors, output, at, true,
                            (QuantParams){INGOT_UINT8, requant->residual_scale});
    } else {
        apply_epilogue(acc, rows, vectors, output, at, true);
        if (!is_quantized(output->out_quant)) {
            store_floats(acc, rows, vectors, output, at);
            return;
        }
        FOR_UNROLLED (i, rows * vectors)
            acc[i] = cap_at_uint8_max(acc[i] * requant->output_scale);
    }
    store_uint8(acc, rows, vectors, output, at);
}

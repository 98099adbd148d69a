/* How every convolution and product ends: residual, activation, quantization and store, straight from the
 * registers. `coded` is a constant that says whether the sink's codings need a look. */
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/vec_math.h"

enum {
    MAX_TILE_VECTORS = 5,
    MAX_TILE_SUMS = 25
};

/* In place; defined in elementwise.c. */
void ISA_NAME(activate_vectors)(Vec *vectors, int count, const Activation *activation);

INLINE Vec load_bias(const Sink *sink, int64_t column) {
    return sink->bias && column < sink->columns
               ? vec_load_masked(sink->bias + column, vec_mask(sink->columns - column))
               : vec_zero();
}

/* The two common activations are unrolled. The rest take a detour through the stack, which costs little
 * beside their arithmetic and keeps each tile's code small. */
INLINE void activate_tile(Vec *sums, const int count, const Activation *activation, const bool coded) {
    float alpha = activation->alpha, beta = activation->beta;
    if (activation->kind == ACTIVATION_CLAMP) {
        FOR_UNROLLED (i, count)
            sums[i] = vec_activate(sums[i], ACTIVATION_CLAMP, alpha, beta);
    } else if (activation->kind == ACTIVATION_SILU) {
        FOR_UNROLLED (i, count)
            sums[i] = coded ? vec_rough_silu(sums[i]) : vec_activate(sums[i], ACTIVATION_SILU, alpha, beta);
    } else if (activation->kind != ACTIVATION_NONE) {
        Vec spilled[MAX_TILE_SUMS];
        FOR_UNROLLED (i, count)
            spilled[i] = sums[i];
        ISA_NAME(activate_vectors)(spilled, count, activation);
        FOR_UNROLLED (i, count)
            sums[i] = spilled[i];
    }
}

/* Which part of a sink a tile of sums is for. Only `valid_rows` rows and the sink's own
 * columns are touched. */
typedef struct Corner {
    int64_t row, column, valid_rows;
} Corner;

INLINE bool is_whole(const int rows, const int vectors, const Sink *sink, Corner at) {
    return sink->columns - at.column >= (int64_t)vectors * VEC_LANES && at.valid_rows >= rows;
}

INLINE void find_masks(VecMask *masks, const int vectors, const Sink *sink, Corner at) {
    FOR_UNROLLED (v, vectors)
        masks[v] = vec_mask(sink->columns - at.column - (int64_t)v * VEC_LANES);
}

/* Codes count as `coding` says. */
INLINE void add_residual_as(Vec *sums, const int rows, const int vectors, const Sink *sink, Corner at,
                            const bool bytes, QuantParams coding) {
    VecMask masks[MAX_TILE_VECTORS];
    find_masks(masks, vectors, sink, at);
    const int64_t size = bytes ? 1 : sizeof(float), stride = sink->residual_stride * size;
    const uint8_t *residual = (const uint8_t *)sink->residual + at.row * stride + at.column * size;
    FOR_UNROLLED (r, rows) {
        FOR_UNROLLED (v, vectors) {
            const uint8_t *from = residual + size * v * VEC_LANES;
            Vec *sum = &sums[r * vectors + v];
            *sum = bytes ? vec_fma(vec_from_bits(bytes_widen(from, masks[v]) - coding.zero_point),
                                   vec_splat(coding.scale), *sum)
                         : *sum + vec_load_masked((const float *)from, masks[v]);
        }
        if (r + 1 < at.valid_rows) residual += stride;
    }
}

INLINE void add_residual(Vec *sums, const int rows, const int vectors, const Sink *sink, Corner at,
                         const bool coded) {
    if (coded && is_quantized(sink->residual_coding))
        add_residual_as(sums, rows, vectors, sink, at, true, sink->residual_coding);
    else
        add_residual_as(sums, rows, vectors, sink, at, false, sink->residual_coding);
}

/* Keeps a huge number from turning negative when it is rounded. */
INLINE Vec cap_steps(Vec steps) {
    return vec_min(vec_splat(UINT8_MAX), steps);
}

/* Four vectors make one of bytes, whichever rows they are in. The compiler keeps `codes` in registers. */
INLINE void store_codes(const Vec *steps, const int rows, const int vectors, const Sink *sink, Corner at) {
    const int count = rows * vectors;
    const int64_t width = (int64_t)vectors * VEC_LANES, piece = width & -width; /* lies within one vector */
    VecBytes codes[MAX_TILE_SUMS / 4 + 2];
    FOR_UNROLLED (i, (count + 3) / 4) {
        VecBits four[4];
        FOR_UNROLLED (j, 4)
            four[j] = vec_round(steps[4 * i + j < count ? 4 * i + j : count - 1]);
        codes[i] = bytes_narrow(four[0], four[1], four[2], four[3], sink->out_coding.zero_point);
    }
    int64_t stride = sink->out_stride, columns = sink->columns - at.column;
    uint8_t *out = (uint8_t *)sink->out + at.row * stride + at.column;
    if (is_whole(rows, vectors, sink, at)) {
        FOR_UNROLLED (r, rows) {
            FOR_UNROLLED (i, width / piece)
                memcpy(out + i * piece, (const uint8_t *)codes + r * width + i * piece, (size_t)piece);
            ADVANCE(out, stride);
        }
        return;
    }
    VecBytes spilled[MAX_TILE_SUMS / 4 + 2];
    FOR_UNROLLED (i, (count + 3) / 4)
        spilled[i] = codes[i];
    columns = columns < width ? columns : width;
    for (int64_t r = 0; r < rows && r < at.valid_rows; r++)
        for (int64_t c = 0; c < columns; c += VEC_BYTES)
            bytes_store(out + r * stride + c, bytes_load((const uint8_t *)spilled + r * width + c, VEC_BYTES),
                        columns - c);
}

INLINE void store_floats(const Vec *sums, const int rows, const int vectors, const Sink *sink, Corner at) {
    int64_t stride = sink->out_stride;
    float *out = (float *)sink->out + at.row * stride + at.column;
    if (VEC_LANES < 16 && is_whole(rows, vectors, sink, at)) { /* there, each mask costs a branch */
        FOR_UNROLLED (r, rows) {
            FOR_UNROLLED (v, vectors)
                vec_store(out + (ptrdiff_t)v * VEC_LANES, sums[r * vectors + v]);
            ADVANCE(out, stride);
        }
        return;
    }
    VecMask masks[MAX_TILE_VECTORS];
    find_masks(masks, vectors, sink, at);
    FOR_UNROLLED (r, rows) {
        if (r >= at.valid_rows) continue;
        FOR_UNROLLED (v, vectors)
            vec_store_masked(out + (ptrdiff_t)v * VEC_LANES, sums[r * vectors + v], masks[v]);
        ADVANCE(out, stride);
    }
}

INLINE void apply_epilogue(Vec *sums, const int rows, const int vectors, const Sink *sink, Corner at,
                           const bool coded) {
    if (sink->residual && sink->epilogue.residual_first) add_residual(sums, rows, vectors, sink, at, coded);
    activate_tile(sums, rows * vectors, &sink->epilogue.activation, coded);
    if (sink->residual && !sink->epilogue.residual_first) add_residual(sums, rows, vectors, sink, at, coded);
}

/* Finishes a tile of `rows` x `vectors` real sums, biased already. */
INLINE void finish_tile(Vec *sums, const int rows, const int vectors, const Sink *sink, Corner at) {
    apply_epilogue(sums, rows, vectors, sink, at, false);
    store_floats(sums, rows, vectors, sink, at);
}

/* A tile's COLUMN_TERMS, ready for one sink. */
typedef struct Terms {
    VecBits starts[MAX_TILE_VECTORS];
    Vec scales[MAX_TILE_VECTORS], biases[MAX_TILE_VECTORS];
} Terms;

/* From rows that lie `apart` bytes apart. Inputs are multiplied as they are, less `input_offset`. Their zero
 * point adds zero x (the sum of a column's weights) to every sum of that column, so the sums start from minus
 * that. */
INLINE void read_terms(Terms *terms, const int vectors, const void *packed, const int64_t apart,
                       const Sink *sink, int32_t input_offset) {
    const Gains *gains = &sink->gains;
    FOR_UNROLLED (v, vectors) {
        const char *lanes = (const char *)packed + v * VEC_BYTES;
        terms->starts[v] = bits_load(lanes) * (input_offset - sink->input_coding.zero_point);
        terms->scales[v] = (Vec)bits_load(lanes + apart) * gains->sum;
        terms->biases[v] =
            vec_fma((Vec)bits_load(lanes + 2 * apart), vec_splat(gains->bias), vec_splat(gains->offset));
    }
}

/* finish_tile() for sums of codes. */
INLINE void finish_code_sums(Vec *sums, const int rows, const int vectors, const Terms *terms,
                             const Sink *sink, Corner at) {
    const Gains *gains = &sink->gains;
    FOR_UNROLLED (i, rows * vectors)
        sums[i] = vec_fma(sums[i], terms->scales[i % vectors], terms->biases[i % vectors]);
    if (gains->give_steps) {
        if (sink->residual)
            add_residual_as(sums, rows, vectors, sink, at, true, (QuantParams){INGOT_UINT8, gains->residual});
    } else {
        apply_epilogue(sums, rows, vectors, sink, at, true);
        if (!is_quantized(sink->out_coding)) {
            store_floats(sums, rows, vectors, sink, at);
            return;
        }
        FOR_UNROLLED (i, rows * vectors)
            sums[i] = cap_steps(sums[i] * gains->result);
    }
    store_codes(sums, rows, vectors, sink, at);
}

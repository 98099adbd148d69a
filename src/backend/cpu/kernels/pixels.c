/* Pooling, resizing and sampling all make each output pixel from a few whole input pixels. */
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/vec_math.h"

enum {
    GROUP = 4,
    TWO_BY_TWO = 4, /* taps */
    PIXELS_AHEAD = 16,
    LINE_FLOATS = MEMORY_ALIGNMENT / sizeof(float)
};

/* `vectors` vectors of channels, of which the last is masked. */
INLINE void combine(const bool blends, const int vectors, const PixelTap *sources, int64_t taps, int64_t c,
                    VecMask last, float *out) {
    Vec results[GROUP];
    /* A maximum starts from its first tap, so that a window of NaN gives NaN. */
    FOR_UNROLLED (v, vectors)
        results[v] = blends ? vec_splat(-0.0f)
                            : vec_load_masked((const float *)sources[0].pixel + c + (ptrdiff_t)v * VEC_LANES,
                                              v == vectors - 1 ? last : vec_mask(VEC_LANES));
    for (int64_t t = blends ? 0 : 1; t < taps; t++) {
        FOR_UNROLLED (v, vectors) {
            Vec x = vec_load_masked((const float *)sources[t].pixel + c + (ptrdiff_t)v * VEC_LANES,
                                    v == vectors - 1 ? last : vec_mask(VEC_LANES));
            results[v] =
                blends ? vec_fma(x, vec_splat(sources[t].weight), results[v]) : vec_max(x, results[v]);
        }
    }
    FOR_UNROLLED (v, vectors)
        vec_store_masked(out + c + (ptrdiff_t)v * VEC_LANES, results[v],
                         v == vectors - 1 ? last : vec_mask(VEC_LANES));
}

INLINE void combine_pixels(const PixelJob job, const bool blends, int64_t taps) {
    const int64_t group_channels = (int64_t)GROUP * VEC_LANES;
    for (int64_t p = 0; p < job.count; p++) {
        const PixelTap *sources = job.sources + p * taps;
        float *out = (float *)job.out + p * job.out_stride;
        for (int64_t c = 0; c < job.channels; c += LINE_FLOATS)
            prefetch_to_write((uintptr_t)(out + c) + (size_t)(PIXELS_AHEAD * job.out_stride) * sizeof(float));
        int64_t c = 0;
        for (; c + group_channels <= job.channels; c += group_channels)
            combine(blends, GROUP, sources, taps, c, vec_mask(VEC_LANES), out);
        for (; c + VEC_LANES <= job.channels; c += VEC_LANES)
            combine(blends, 1, sources, taps, c, vec_mask(VEC_LANES), out);
        if (c < job.channels) combine(blends, 1, sources, taps, c, vec_mask(job.channels - c), out);
    }
}

/* With few channels, a loop over taps costs more than their arithmetic, so the usual window is unrolled. */
INLINE void combine_row(const PixelJob *job, const bool blends) {
    if (job->taps == TWO_BY_TWO)
        combine_pixels(*job, blends, TWO_BY_TWO);
    else
        combine_pixels(*job, blends, job->taps);
}

static void blend(const PixelJob *job) {
    combine_row(job, true);
}

static void largest(const PixelJob *job) {
    combine_row(job, false);
}

static void largest_uint8(const PixelJob *given) {
    const PixelJob job = *given;
    for (int64_t p = 0; p < job.count; p++) {
        const PixelTap *sources = job.sources + p * job.taps;
        for (int64_t c = 0; c < job.channels; c += VEC_BYTES) {
            VecBytes result = {0};
            for (int64_t t = 0; t < job.taps; t++)
                result =
                    bytes_max(result, bytes_load((const uint8_t *)sources[t].pixel + c, job.channels - c));
            bytes_store((uint8_t *)job.out + p * job.out_stride + c, result, job.channels - c);
        }
    }
}

const PixelKernels ISA_NAME(pixel_kernels) = {blend, largest, largest_uint8};

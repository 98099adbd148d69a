/* Prefetching for loops that have none of their own; see Lookahead. */
#include "backend/cpu/kernels/gemm.h"

static void fetch(Lookahead *ahead, int64_t lines) {
    while (lines > 0 && ahead->count > 0) {
        Area *area = &ahead->areas[ahead->count - 1];
        int64_t x = ahead->pixel;
        for (uintptr_t pixel = area->start + (size_t)(x * area->pixel_step); lines > 0 && x < area->pixels;
             x++, pixel += (size_t)area->pixel_step) {
            for (int64_t offset = 0; offset < area->pixel_bytes; offset += CACHE_LINE, lines--) {
                if (area->to_write)
                    prefetch_to_write(pixel + (size_t)offset);
                else
                    prefetch(pixel + (size_t)offset);
            }
        }
        ahead->pixel = x < area->pixels ? x : 0;
        if (x < area->pixels) return;
        area->start += (size_t)area->row_step;
        if (--area->rows == 0) ahead->count--;
    }
}

const LookaheadKernels ISA_NAME(lookahead_kernels) = {fetch};

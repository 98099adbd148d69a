/* Software prefetching for loops that have none of their own; see PrefetchList. */
#include "backend/cpu/kernels/gemm.h"

static void fetch(PrefetchList *ahead, int64_t lines) {
    while (lines > 0 && ahead->count > 0) {
        PrefetchArea *area = &ahead->areas[ahead->count - 1];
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

const PrefetchKernels ISA_NAME(prefetch_kernels) = {fetch};

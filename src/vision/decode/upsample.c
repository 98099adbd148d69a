#include "vision/decode/upsample.h"

#include <math.h>

#include "base/arith.h"
#include "base/memory.h"

/* The two inputs around output `i`, when `from` pixels become `to`, as in PyTorch's bilinear resizing. */
typedef struct LinearTaps {
    int64_t indices[2];
    float weights[2];
} LinearTaps;

static LinearTaps linear_taps(int64_t i, int64_t from, int64_t to) {
    double position = fmax(((double)i + 0.5) * (double)from / (double)to - 0.5, 0);
    int64_t first = min64((int64_t)position, from - 1);
    float fraction = (float)(position - (double)first);
    return (LinearTaps){{first, min64(first + 1, from - 1)}, {1 - fraction, fraction}};
}

UpsampleTaps *upsample_taps_create(const AxisPlacement *span, int64_t cells, int64_t reduction) {
    UpsampleTaps *taps = memory_alloc((size_t)span->frame, sizeof(UpsampleTaps));
    int64_t middle = span->input / reduction;
    for (int64_t i = 0; taps && i < span->frame; i++) {
        LinearTaps outer = linear_taps(i, span->resized / reduction, span->frame);
        for (int k = 0; k < UPSAMPLE_TAPS; k++) {
            int64_t index = clamp64(outer.indices[k / 2] + span->offset / reduction, 0, middle - 1);
            LinearTaps inner = linear_taps(index, cells, middle);
            taps[i].cells[k] = inner.indices[k % 2];
            taps[i].weights[k] = outer.weights[k / 2] * inner.weights[k % 2];
        }
    }
    return taps;
}

/* The fixed-point arithmetic between YUV, RGB and grey. */
#pragma once

#include "ingot.h"

enum {
    YUV_BITS = 20,
    GRAY_BITS = 16,
    GRAY_RED = 19595,
    GRAY_GREEN = 38470,
    GRAY_BLUE = 7471
};

#define YUV_FIXED(x) ((int32_t)((x) * (1 << YUV_BITS) + 0.5))

typedef struct YuvMatrix {
    int32_t black, luma, red_v, green_u, green_v, blue_u;
} YuvMatrix;

/* From the standards' shares of red and blue in the luma. */
#define YUV_MATRIX(kr, kb, black, luma_gain, chroma_gain)                                                    \
    {                                                                                                        \
        black, YUV_FIXED(luma_gain), YUV_FIXED((chroma_gain)*2 * (1 - (kr))),                                \
            YUV_FIXED((chroma_gain)*2 * (1 - (kb)) * (kb) / (1 - (kr) - (kb))),                              \
            YUV_FIXED((chroma_gain)*2 * (1 - (kr)) * (kr) / (1 - (kr) - (kb))),                              \
            YUV_FIXED((chroma_gain)*2 * (1 - (kb)))                                                          \
    }

static const YuvMatrix yuv_matrices[] = {
    /* The customary three decimals, rounded down to the last bit as OpenCV has them. */
    [INGOT_COLOR_BT601_LIMITED] = {16, 1220542, 1673527, 409993, 852492, 2116026},
    [INGOT_COLOR_BT601_FULL] = YUV_MATRIX(0.299, 0.114, 0, 1.0, 1.0),
    [INGOT_COLOR_BT709_LIMITED] = YUV_MATRIX(0.2126, 0.0722, 16, 255.0 / 219, 255.0 / 224),
    [INGOT_COLOR_BT709_FULL] = YUV_MATRIX(0.2126, 0.0722, 0, 1.0, 1.0)};

/* Plain loops without branches or aliasing, which the compiler vectorizes. */
#include "vision/preprocess/rows.h"

#include <string.h>

#include "simd/vec.h"
#include "vision/pixel_format.h"
#include "vision/preprocess/yuv.h"

static inline uint32_t saturate(int32_t x) {
    x = x < 0 ? 0 : x;
    return (uint32_t)(x > 255 ? 255 : x);
}

static inline Pixel pack(uint32_t red, uint32_t green, uint32_t blue) {
    return red | green << 8 | blue << 16;
}

static inline Pixel from_yuv(YuvMatrix m, int32_t y, int32_t u, int32_t v) {
    int32_t luma = ((y > m.black ? y : m.black) - m.black) * m.luma + (1 << (YUV_BITS - 1));
    return pack(saturate((luma + m.red_v * (v - 128)) >> YUV_BITS),
                saturate((luma - (m.green_u * (u - 128) + m.green_v * (v - 128))) >> YUV_BITS),
                saturate((luma + m.blue_u * (u - 128)) >> YUV_BITS));
}

/* Inlined for each format, so that the offsets and steps are constants. */
INLINE void convert_as(ingot_pixel_format format, const ingot_frame *frame, int64_t y, int64_t begin,
                       int64_t end, Pixel *restrict out) {
    const PixelFormat *layout = &pixel_formats[format];
    const PixelComponent *at = layout->components;
    const uint8_t *a = frame_row(frame, at[0].plane, y) + at[0].offset;
    const uint8_t *b = frame_row(frame, at[1].plane, y) + at[1].offset;
    const uint8_t *c = frame_row(frame, at[2].plane, y) + at[2].offset;
    int64_t step = at[0].step, chroma_step = at[1].step;
    YuvMatrix m = yuv_matrices[frame->color];
    if (!layout->x_shift) {
        for (int64_t i = begin; i < end; i++)
            out[i] = layout->is_yuv ? from_yuv(m, a[i * step], b[i * step], c[i * step])
                                    : pack(a[i * step], b[i * step], c[i * step]);
        return;
    }
    for (int64_t i = begin / 2; i < end / 2; i++) {
        out[2 * i] = from_yuv(m, a[2 * i * step], b[i * chroma_step], c[i * chroma_step]);
        out[2 * i + 1] = from_yuv(m, a[(2 * i + 1) * step], b[i * chroma_step], c[i * chroma_step]);
    }
    if (end % 2)
        out[end - 1] = from_yuv(m, a[(end - 1) * step], b[end / 2 * chroma_step], c[end / 2 * chroma_step]);
}

static void convert(const ingot_frame *frame, int64_t y, int64_t begin, int64_t end, Pixel *restrict out) {
    switch (frame->format) {
    case INGOT_PIXELS_RGB: convert_as(INGOT_PIXELS_RGB, frame, y, begin, end, out); break;
    case INGOT_PIXELS_BGR: convert_as(INGOT_PIXELS_BGR, frame, y, begin, end, out); break;
    case INGOT_PIXELS_RGBA: convert_as(INGOT_PIXELS_RGBA, frame, y, begin, end, out); break;
    case INGOT_PIXELS_GRAY: convert_as(INGOT_PIXELS_GRAY, frame, y, begin, end, out); break;
    case INGOT_PIXELS_NV12: convert_as(INGOT_PIXELS_NV12, frame, y, begin, end, out); break;
    case INGOT_PIXELS_NV21: convert_as(INGOT_PIXELS_NV21, frame, y, begin, end, out); break;
    case INGOT_PIXELS_I420: convert_as(INGOT_PIXELS_I420, frame, y, begin, end, out); break;
    case INGOT_PIXELS_YUYV: convert_as(INGOT_PIXELS_YUYV, frame, y, begin, end, out); break;
    case INGOT_PIXELS_YUV444: convert_as(INGOT_PIXELS_YUV444, frame, y, begin, end, out); break;
    }
}

/* BT.601's weights, which sum to 65536, so a grey pixel keeps its value. */
static void to_gray(Pixel *pixels, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        Pixel p = pixels[i];
        pixels[i] = ((p & 255) * GRAY_RED + (p >> 8 & 255) * GRAY_GREEN + (p >> 16 & 255) * GRAY_BLUE +
                     (1 << (GRAY_BITS - 1))) >>
                    GRAY_BITS;
    }
}

static void gather(const Pixel *row, const int32_t *columns, int64_t count, Pixel *restrict out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = row[columns[i]];
}

static inline uint32_t two_bytes(const uint8_t *bytes) {
    uint16_t both;
    memcpy(&both, bytes, sizeof both);
    return both;
}

/* Columns 1 and 4 of every 6, which is what shrinking 1920 to 640 keeps. A constant step vectorizes. */
static void gather_thirds(const uint8_t *luma, const uint8_t *chroma, int64_t pairs, Pixel *restrict out) {
    for (int64_t i = 0; i < pairs; i++) {
        out[2 * i] = two_bytes(chroma + 6 * i) | two_bytes(luma + 6 * i) >> 8 << 16;
        out[2 * i + 1] = two_bytes(chroma + 6 * i + 4) | (two_bytes(luma + 6 * i + 4) & 255) << 16;
    }
}

/* Gathers Y, U and V as the three bytes of each pixel, then converts them where they are. */
static void gather_semiplanar(const ingot_frame *frame, int64_t y, const int32_t *columns, int64_t count,
                              Pixel *restrict out) {
    const uint8_t *luma = frame_row(frame, 0, y), *chroma = frame_row(frame, 1, y);
    /* Steps differ by one at most, so the ends tell whether all are 3. */
    bool by_thirds = columns[0] == 1 && columns[count - 1] == 3 * count - 2 && frame->width >= 3 * count;
    int64_t pairs = by_thirds ? count / 2 : 0;
    gather_thirds(luma, chroma, pairs, out);
    for (int64_t i = 2 * pairs; i < count; i++)
        out[i] = two_bytes(chroma + (columns[i] & ~1)) | (uint32_t)luma[columns[i]] << 16;
    YuvMatrix m = yuv_matrices[frame->color];
    int u_shift = 8 * pixel_formats[frame->format].components[1].offset;
    for (int64_t i = 0; i < count; i++) {
        int32_t yuv = (int32_t)out[i];
        out[i] = from_yuv(m, yuv >> 16, yuv >> u_shift & 255, yuv >> (8 - u_shift) & 255);
    }
}

/* Weights are split at their fourth bit, which keeps every product within 16-bit lanes. */
static void blend_columns(const Pixel *left, const Pixel *right, const uint16_t *weights, int64_t count,
                          uint16_t *restrict out) {
    const uint8_t *a = (const uint8_t *)left, *b = (const uint8_t *)right;
    for (int64_t i = 0; i < 4 * count; i++) {
        uint16_t a_weight = weights[i], b_weight = weights[4 * count + i];
        uint16_t low = (uint16_t)(a[i] * (a_weight & 15) + b[i] * (b_weight & 15));
        out[i] = (uint16_t)(a[i] * (a_weight >> 4) + b[i] * (b_weight >> 4) + (low >> 4));
    }
}

/* Each product keeps only its high half, which is one instruction, and leaves 2 bits to round off. */
static void blend_rows(const uint16_t *upper, const uint16_t *lower, uint16_t upper_weight,
                       uint16_t lower_weight, int64_t count, Pixel *restrict out) {
    uint8_t *bytes = (uint8_t *)out;
    for (int64_t i = 0; i < 4 * count; i++) {
        uint16_t a = (uint16_t)((uint32_t)upper[i] * upper_weight >> 16);
        uint16_t b = (uint16_t)((uint32_t)lower[i] * lower_weight >> 16);
        bytes[i] = (uint8_t)((uint16_t)(a + b + 2) >> 2);
    }
}

static inline uint8_t round_sum(int32_t sum) {
    return (uint8_t)saturate((sum + (1 << (FILTER_BITS - 1))) >> FILTER_BITS);
}

static void filter_columns(const Pixel *row, const Taps *taps, Pixel *restrict out) {
    typedef int32_t Lanes __attribute__((vector_size(16)));
    for (int64_t i = 0; i < taps->count; i++) {
        const uint8_t *bytes = (const uint8_t *)(row + taps->first[i]);
        const int32_t *weights = taps->weights + i * taps->width;
        Lanes sums = {0};
        for (int32_t k = 0; k < taps->used[i]; k++, bytes += 4)
            sums += (Lanes){bytes[0], bytes[1], bytes[2], bytes[3]} * weights[k];
        for (int lane = 0; lane < 4; lane++)
            ((uint8_t *)&out[i])[lane] = round_sum(sums[lane]);
    }
}

static void add_row(const Pixel *row, int32_t weight, int64_t count, int32_t *restrict sums) {
    const uint8_t *bytes = (const uint8_t *)row;
    for (int64_t i = 0; i < 4 * count; i++)
        sums[i] += bytes[i] * weight;
}

static void round_sums(const int32_t *sums, int64_t count, Pixel *restrict out) {
    uint8_t *bytes = (uint8_t *)out;
    for (int64_t i = 0; i < 4 * count; i++)
        bytes[i] = round_sum(sums[i]);
}

/* The compiler makes a vectorized copy of the loop for a step of 1. */
static void to_floats(const Pixel *pixels, int64_t count, int shift, float gain, float bias,
                      float *restrict out, int64_t step) {
    for (int64_t i = 0; i < count; i++)
        out[i * step] = (float)(int32_t)(pixels[i] >> shift & 255) * gain + bias;
}

static void fill_floats(float value, int64_t count, float *out, int64_t step) {
    for (int64_t i = 0; i < count; i++)
        out[i * step] = value;
}

const RowKernels ISA_NAME(row_kernels) = {convert,       to_gray,    gather,         gather_semiplanar,
                                          blend_columns, blend_rows, filter_columns, add_row,
                                          round_sums,    to_floats,  fill_floats};

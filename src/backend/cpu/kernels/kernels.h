/* The interface of the SIMD kernels, which are compiled for each instruction set. They compute exactly the
 * rows and channels that they are given, and know nothing of graphs or threads. Strides count elements. */
#pragma once

#include "base/arith.h"
#include "ops/integer.h"
#include "ops/window.h"
#include "simd/isa.h"

static inline int64_t stored_size(QuantParams quant) {
    return is_quantized(quant) ? 1 : sizeof(float);
}

/* Requantization of a channel's int32 accumulator, with that channel's weight scale and bias:
 *
 *     x = accumulator * weight scale * acc_scale + bias * bias_scale + offset
 *     output = round(epilogue(x) * output_scale) + the output's zero point
 *
 * Most layers have no activation besides saturation. All is then linear, so the output's scale is folded into
 * the first three factors, and the epilogue only adds residual_scale times the quantized residual. */
typedef struct RequantParams {
    float acc_scale, bias_scale, offset, residual_scale, output_scale;
    bool is_folded; /* and x is known to fit an int32 */
} RequantParams;

/* Where a kernel's accumulators are stored, and the epilogue that they go through on the way. */
typedef struct OutputParams {
    void *out;
    const void *residual; /* may be NULL */
    const float *bias;    /* one per column; may be NULL */
    int64_t out_stride, residual_stride;
    int64_t columns;
    Epilogue epilogue;
    /* For quantized kernels, whose bias is packed with their weights: */
    QuantParams input_quant, residual_quant, out_quant;
    RequantParams requant;
    bool raw_accumulators; /* store the int32 accumulators as they are */
} OutputParams;

/* The same output from a later row and column on. */
static inline OutputParams output_from(const OutputParams *output, int64_t row, int64_t column) {
    OutputParams part = *output;
    part.out = (char *)output->out + (row * output->out_stride + column) * stored_size(output->out_quant);
    if (output->residual)
        part.residual = (const char *)output->residual +
                        (row * output->residual_stride + column) * stored_size(output->residual_quant);
    if (output->bias) part.bias += column;
    part.columns -= column;
    return part;
}

/* ---- GEMM micro-kernels ---- */

/* output[r][c] = sum over taps t and k < depth of indirection[t][r][offset + k] * panel[t][k][c].
 * The indirection buffer of row pointers makes a convolution an implicit GEMM, which needs no im2col. */
typedef struct GemmJob {
    const void *const *indirection; /* each tap has entries for a whole number of tiles */
    const void *panel;              /* as wide as the tile */
    int64_t rows, taps, depth, offset;
    OutputParams output;
    uintptr_t ahead; /* memory that is needed next, to be fetched during the arithmetic */
    size_t ahead_bytes;
    bool cold_output; /* the output is probably not in L2 either */
    float *partial;   /* for a paired tile: room for all of its rows' accumulators */
} GemmJob;

typedef enum TileKind {
    TILE_FLOAT32,
    TILE_PAIRED, /* float32; see gemm_paired.c */
    TILE_COLUMN, /* float32; see gemm_column.c */
    TILE_INT8,
    TILE_INT16 /* INT8 widened to int16 */
} TileKind;

/* A micro-kernel, and the MR x NR tile of accumulators that it keeps in registers. */
typedef struct Tile {
    int rows, columns;
    void (*multiply)(const GemmJob *job);
    TileKind kind;
} Tile;

typedef struct GemmKernels {
    int lanes;
    const Tile *tiles; /* the last has no rows */
    /* For measuring the peak rate: multiply-adds in registers only. Returns the count of operations. */
    double (*run_at_peak)(int64_t rounds, float *result);
    int pair_limit; /* for int8: DOT_PAIR_LIMIT */
    /* For paired and int16 tiles: packs the rows into `staged`, in the tile's form, and points the first tap
     * of the indirection buffer at those. Only paired tiles have `input_scales`. */
    void (*stage_rows)(const void **indirection, int64_t rows, int64_t height, int64_t taps, int64_t depth,
                       const float *input_scales, void *staged);
} GemmKernels;
ISA_DECLARE(const GemmKernels, gemm_kernels);
ISA_DECLARE(const GemmKernels, gemm_paired_kernels);
ISA_DECLARE(const GemmKernels, gemm_column_kernels);
DOT_DECLARE(const GemmKernels, gemm_int16_kernels);
DOT_DECLARE(const GemmKernels, gemm_int8_kernels);

/* A paired tile sees all taps as one depth, filled up to three equal parts. A step takes one input of each,
 * and their rows of weights lie together. The panel then has two more rows: minus each column's sum of paired
 * weights, and the columns' scales. A staged row of inputs ends in the same two numbers of its own. */
static inline int64_t paired_third(int64_t length) {
    return (length + 2) / 3;
}

/* The loop reads weights fast, so it takes a deep panel in stretches of steps that stay in L1. */

static inline int64_t paired_stretch(int64_t length) {
    const int64_t longest = 43; /* 32 KiB of the widest tile's weights */
    return divide_up(paired_third(length), divide_up(paired_third(length), longest));
}

static inline int64_t staged_row_floats(int64_t length) {
    const int64_t line = MEMORY_ALIGNMENT / sizeof(float);
    return (((length + line - 1) / line + 1) | 1) *
           line; /* an odd number of lines spreads rows over the cache */
}

/* An int8 tile takes a quad of inputs at a time, as VNNI and SDOT do. Its panel holds, in order:
 *  - an ExtraStep, with just the number of extra steps;
 *  - the channel parameters: a row each of the columns' sums of weights (int32), scales and biases;
 *  - a row of quads of int8 weights for each tap and each whole quad of the depth;
 *  - the extra steps, each an ExtraStep that says which inputs it takes and a row of quads.
 * Extra steps take whatever does not fit the others: the end of a depth that QUAD does not divide, weights
 * that their zero point pushes past int8, and the part of a pair of weights that is over the pair limit. */
enum {
    QUAD = 4,
    CHANNEL_PARAM_ROWS = 3
};

typedef struct ExtraStep {
    _Alignas(MEMORY_ALIGNMENT) int32_t count;
    int32_t tap, k;
} ExtraStep;

/* An int16 tile also sees all taps as one depth. Its panel holds the same channel parameters, and then a row
 * of pairs of int16 weights for each step. */
enum {
    WIDENED_AT_A_TIME = 8 /* inputs, which is therefore the least depth */
};

static inline int64_t int16_steps(int64_t length) {
    return divide_up(length, 2);
}

/* ---- Software prefetching ---- */

/* A rectangle of pixels, or of some of their channels. Steps count bytes. */
typedef struct PrefetchArea {
    uintptr_t start;
    int64_t rows, row_step, pixels, pixel_step, pixel_bytes;
    bool to_write;
} PrefetchArea;

enum {
    MAX_AREAS = 16
};

/* Memory that is needed soon. Prefetched in small parts amid arithmetic, it arrives for free. */
typedef struct PrefetchList {
    int count;            /* of the areas that are left; the last goes first */
    int64_t lines, pixel; /* of all areas at the start; how far the present row has got */
    PrefetchArea areas[MAX_AREAS];
} PrefetchList;

static inline void prefetch_list_add(PrefetchList *ahead, PrefetchArea area) {
    if (ahead->count == MAX_AREAS || area.rows <= 0 || area.pixels <= 0) return;
    if (area.pixel_step < MEMORY_ALIGNMENT) { /* several pixels to a line */
        area.pixels = divide_up(area.pixels * area.pixel_step, MEMORY_ALIGNMENT);
        area.pixel_step = MEMORY_ALIGNMENT;
    }
    ahead->areas[ahead->count++] = area;
    ahead->lines += area.rows * area.pixels * divide_up(area.pixel_bytes, MEMORY_ALIGNMENT);
}

typedef struct PrefetchKernels {
    void (*fetch)(PrefetchList *ahead, int64_t lines); /* about that many, or all that is left */
} PrefetchKernels;
ISA_DECLARE(const PrefetchKernels, prefetch_kernels);

/* ---- Winograd's 3x3 convolution ---- */

/* The top left `height` x `width` outputs of a patch, for an image `image_width` wide. */
typedef struct PatchJob {
    const float *acc;
    const void *params; /* if quantized: each vector's channel parameters */
    int64_t plane, image_width;
    int height, width;
    OutputParams output;
} PatchJob;

/* A patch of size x size outputs reads span x span inputs, and has that many positions once it is
 * transformed. Positions lie `plane` floats apart. The weights have only filters x filters positions: along
 * each axis, the last serves all that remain. */
typedef struct WinogradKernels {
    int size, stride, span, filters;
    /* `count` is a whole number of vectors, and the nine taps lie `count` floats apart. */
    void (*transform_weights)(const float *taps, int64_t count, float *out, int64_t plane);
    /* `pixels` points at each of the patch's input pixels, row by row. Writes whole vectors. */
    void (*transform_input)(const void *const *pixels, int64_t channels, float *out, int64_t plane);
    void (*transform_output)(const PatchJob *job);
} WinogradKernels;
ISA_DECLARE(const WinogradKernels, winograd2_kernels);
ISA_DECLARE(const WinogradKernels, winograd4_kernels);
ISA_DECLARE(const WinogradKernels, winograd4s2_kernels);

/* For int16 tiles. In place of a float stand two transformed inputs or weights, or one int32 accumulator. */
ISA_DECLARE(const WinogradKernels, winograd16_kernels);
enum {
    MAX_WINOGRAD_ACCUMULATOR = (1 << 25) - 1 /* the largest exact accumulator, in magnitude */
};

/* ---- Depthwise convolution ---- */

/* A row or two of outputs. indirection[ky * dilation * indirection_width + x] points at a pixel of the padded
 * input. */
typedef struct DepthwiseJob {
    const void *const *indirection; /* readable up to a whole number of spans */
    int64_t indirection_width;
    /* [vector of channels][ky][kx][lane]. If quantized, each vector's channel parameters come first. */
    const void *weights;
    const WindowAxis *y, *x;
    OutputParams output;
    size_t ahead_bytes; /* from one input pixel to the next, if the map is too large for L2; otherwise 0 */
    bool cold_output;   /* so is the output */
    int rows;           /* of outputs; more than one only for an undilated 3x3 window at stride 1 */
} DepthwiseJob;

typedef struct DepthwiseKernel {
    int span, max_rows; /* outputs at a time */
    void (*convolve_float32)(const DepthwiseJob *job);
    void (*convolve_uint8)(const DepthwiseJob *job);
} DepthwiseKernel;
enum {
    DEPTHWISE_KERNEL_COUNT = 2,
    MAX_DEPTHWISE_TAPS =
        256 /* if quantized: this many products of two 8-bit differences are exact in a float */
};
typedef DepthwiseKernel DepthwiseKernels[DEPTHWISE_KERNEL_COUNT];
ISA_DECLARE(const DepthwiseKernels, depthwise_kernels);

/* For INT8 under an undilated 3x3 window at stride 1 or 2; only with an exact dot product. It takes QUAD
 * vectors of channels at a time. Their weights are rows of that width: the channel parameters, and then a
 * quad of int8 for each column of the window. */
DOT_DECLARE(const DepthwiseKernel, dot_depthwise_kernel);
enum {
    DOT_DEPTHWISE_ROWS = CHANNEL_PARAM_ROWS + 3
};

/* ---- A 3x3 convolution at stride 2, of a planar image ---- */

enum {
    MAX_STEM_CHANNELS = 4,
    MAX_PLANAR_ROWS = 3 * MAX_STEM_CHANNELS
};

/* A row of outputs. The weights are panels of two vectors of channels, or at last of one. */
typedef struct PlanarJob {
    const char *rows[MAX_PLANAR_ROWS]; /* [channel][ky], each with `width` inputs, and `pad` zeros imagined
                                          before them */
    int64_t row_count, width, pad, outputs;
    int64_t next_bytes; /* from a row to what takes its place in the next job */
    const void *weights;
    OutputParams output;
    bool cold_output;
} PlanarJob;

/* A panel's rows: a float for each tap; or the channel parameters, and a quad for each row of the window. */
static inline int64_t planar_steps(int64_t row_count, bool quantized) {
    return quantized ? CHANNEL_PARAM_ROWS + row_count : 3 * row_count;
}

typedef struct PlanarKernels {
    void (*convolve_float32)(const PlanarJob *job);
    void (*convolve_uint8)(const PlanarJob *job);
} PlanarKernels;
DOT_DECLARE(const PlanarKernels, planar_kernels);

/* ---- Elementwise and row-wise ---- */

enum {
    PLANE_OPERANDS = 3
};

/* Rows and columns of an output (operand 0) and its inputs. */
typedef struct Plane {
    int64_t rows, columns;
    void *data[PLANE_OPERANDS];
    int64_t row_strides[PLANE_OPERANDS], column_strides[PLANE_OPERANDS];
} Plane;

typedef enum Arithmetic {
    ARITHMETIC_ADD,
    ARITHMETIC_SUB,
    ARITHMETIC_MUL,
    ARITHMETIC_DIV,
    ARITHMETIC_MIN,
    ARITHMETIC_MAX,
    ARITHMETIC_PRELU,
    ARITHMETIC_SQRT, /* from here on, the second input is not used */
    ARITHMETIC_EXP,
    ARITHMETIC_NEG,
    ARITHMETIC_ABS,
    ARITHMETIC_RECIPROCAL
} Arithmetic;

/* Column strides are 1, unless said otherwise. */
typedef struct ElementwiseKernels {
    void (*activate)(const Plane *plane, const Activation *activation);
    void (*compute)(const Plane *plane, Arithmetic arithmetic); /* an input's column stride may be 0 */
    void (*copy)(const Plane *plane);
    void (*transpose)(const Plane *plane);  /* the input's row stride is 1 instead */
    void (*interleave)(const Plane *plane); /* the same, for 2 or 3 columns and an output without gaps */
    void (*widen)(const Plane *plane);      /* from float16 */
    void (*narrow)(const Plane *plane);     /* to float16 */
} ElementwiseKernels;
ISA_DECLARE(const ElementwiseKernels, elementwise_kernels);

/* The same for quantized values. Operands are in the order of a Plane's. */
typedef struct QuantizedKernels {
    void (*quantize)(const Plane *plane, Type type, float scale,
                     int32_t zero); /* to 8 or 16 bits, not int8 */
    void (*dequantize)(const Plane *plane, Type type, float scale, int32_t zero);
    void (*look_up)(const Plane *plane, const uint8_t *indirection);
    /* Adds, subtracts or multiplies into uint8. An input's column stride may be 0. */
    void (*compute)(const Plane *plane, Arithmetic arithmetic, const Activation *activation,
                    const QuantParams *quants);
    /* Makes each row, of QUAD columns or fewer, one quad of the output. Any input strides will do. */
    void (*make_quads)(const Plane *plane);
} QuantizedKernels;
ISA_DECLARE(const QuantizedKernels, quantized_kernels);

typedef enum ReductionKind {
    REDUCTION_SUM,
    REDUCTION_MIN,
    REDUCTION_MAX
} ReductionKind;

/* (x - mean) / sqrt(variance + epsilon) * scale + bias, which may be NULL. */
typedef struct NormParams {
    float epsilon;
    const float *scale, *bias;
    int64_t stride; /* of scale and bias: 1, or 0 for the same in every column */
} NormParams;

typedef struct StatisticsKernels {
    /* Each row of softmax(scale * input + mask). The mask is the second input, if that is not NULL; its
     * column stride may be 0. */
    void (*softmax)(const Plane *plane, float scale);
    void (*normalize_rows)(const Plane *plane, const NormParams *normalization);
    void (*normalize_columns)(const Plane *plane, const NormParams *normalization);
    /* Combine the input with what the output holds: each row to one element, or all rows to one row. */
    void (*reduce_rows)(const Plane *plane, ReductionKind reduction);
    void (*reduce_columns)(const Plane *plane, ReductionKind reduction);
} StatisticsKernels;
ISA_DECLARE(const StatisticsKernels, statistics_kernels);

/* ---- Recurrent cells ---- */

/* Each projection has `units` floats for each gate. The step updates `hidden` and, in an LSTM, `memory`. */
typedef struct CellJob {
    int64_t units;
    const float *from_inputs, *from_state;
    float *hidden, *memory;
} CellJob;

typedef struct RecurrentKernels {
    void (*lstm)(const CellJob *job);
    void (*gru)(const CellJob *job); /* which resets after its GEMM */
} RecurrentKernels;
ISA_DECLARE(const RecurrentKernels, recurrent_kernels);

/* ---- Whole pixels ---- */

/* An input pixel that an output pixel draws on. */
typedef struct PixelTap {
    const void *pixel;
    float weight;
} PixelTap;

/* `count` output pixels, each from `taps` consecutive entries of `sources`. */
typedef struct PixelJob {
    const PixelTap *sources;
    int64_t count, taps, channels;
    void *out;
    int64_t out_stride;
} PixelJob;

typedef struct PixelKernels {
    void (*blend)(const PixelJob *job);         /* the weighted sum */
    void (*largest)(const PixelJob *job);       /* the maximum; weights are ignored */
    void (*largest_uint8)(const PixelJob *job); /* the same for uint8 */
} PixelKernels;
ISA_DECLARE(const PixelKernels, pixel_kernels);

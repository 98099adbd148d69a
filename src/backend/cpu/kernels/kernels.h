/* The vector kernels, compiled once for each instruction set. They compute exactly the rows and channels that
 * they are given, and know nothing of graphs or threads. Strides count elements. */
#pragma once

#include "base/arith.h"
#include "ops/integer.h"
#include "ops/window.h"
#include "simd/isa.h"

static inline int64_t coded_size(QuantParams coding) {
    return is_quantized(coding) ? 1 : sizeof(float);
}

/* A sum of codes is multiplied by its column's scale and by `sum`. To that comes its column's bias, times
 * `bias`, plus `offset`. That gives a real number, which after the epilogue is multiplied by `result`.
 *
 * Most layers have no activation besides the clipping to their codes' range. All is then linear, so the
 * first three can give steps of the output's coding straight away, plus `residual` times a residual's code.
 */
typedef struct Gains {
    float sum, bias, offset, residual, result;
    bool give_steps; /* and those fit an int32 */
} Gains;

/* Where rows of sums end up, and what happens to them on the way. */
typedef struct Sink {
    void *out;
    const void *residual; /* may be NULL */
    const float *bias;    /* one per column; may be NULL */
    int64_t out_stride, residual_stride;
    int64_t columns;
    Epilogue epilogue;
    /* For integer kernels, which find their bias with their weights: */
    QuantParams input_coding, residual_coding, out_coding;
    Gains gains;
    bool keeps_sums; /* the output is the int32 sums themselves */
} Sink;

/* The same sink from a later row and column on. */
static inline Sink sink_from(const Sink *sink, int64_t row, int64_t column) {
    Sink part = *sink;
    part.out = (char *)sink->out + (row * sink->out_stride + column) * coded_size(sink->out_coding);
    if (sink->residual)
        part.residual = (const char *)sink->residual +
                        (row * sink->residual_stride + column) * coded_size(sink->residual_coding);
    if (sink->bias) part.bias += column;
    part.columns -= column;
    return part;
}

/* ---- Matrix products ---- */

/* sink[r][c] = sum over taps t and k < depth of table[t][r][offset + k] * panel[t][k][c].
 * The table of row pointers is what lets a convolution be a product without an im2col buffer. */
typedef struct TileJob {
    const void *const *table; /* each tap has entries for a whole number of tiles */
    const void *panel;        /* as wide as the tile */
    int64_t rows, taps, depth, offset;
    Sink sink;
    uintptr_t ahead; /* memory that is needed next, to be fetched during the arithmetic */
    size_t ahead_bytes;
    bool cold_sink; /* the output is probably not in L2 either */
    float *partial; /* for a paired tile: room for all of its rows' sums */
} TileJob;

typedef enum TileKind {
    TILE_FLOATS,
    TILE_PAIRED,
    TILE_COLUMN,
    TILE_CODES,
    TILE_WORDS
} TileKind;

/* A block of sums that stays in registers. */
typedef struct Tile {
    int rows, columns;
    void (*multiply)(const TileJob *job);
    TileKind kind;
} Tile;

typedef struct TileKernels {
    int lanes;
    const Tile *tiles; /* the last has no rows */
    /* Multiplies and adds in registers only; returns how many operations that was. */
    double (*saturate)(int64_t rounds, float *result);
    int pair_limit; /* for codes: DOT_PAIR_LIMIT */
    /* For paired and word tiles: copies the rows into `staged`, in the tile's form, and makes the table's
     * first tap list those. Only paired tiles have `gains`. */
    void (*stage_rows)(const void **table, int64_t rows, int64_t height, int64_t taps, int64_t depth,
                       const float *gains, void *staged);
} TileKernels;
ISA_DECLARE(const TileKernels, tile_kernels);
ISA_DECLARE(const TileKernels, paired_tile_kernels);
ISA_DECLARE(const TileKernels, column_tile_kernels);
DOT_DECLARE(const TileKernels, word_tile_kernels);
DOT_DECLARE(const TileKernels, integer_tile_kernels);

/* A paired tile sees all taps as one depth, filled up to three equal parts. A step takes one input of each,
 * and their rows of weights lie together. The panel then has two more rows: minus each column's sum of paired
 * weights, and the columns' scales. A staged row ends in its own two. */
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

/* An integer tile takes QUAD inputs at a time, and its panel holds, in order:
 *  - a Stretch, with the number of extra steps;
 *  - a row each of the columns' sums of weights (int32), scales and biases;
 *  - a row of quads of int8 weights for each tap and each whole quad of the depth;
 *  - the extra steps, each a Stretch that says which inputs it takes and a row of quads.
 * Extra steps take whatever does not fit the others: the end of a depth that QUAD does not divide, weights
 * that their zero point pushes past int8, and the part of a pair of weights that is over the pair limit. */
enum {
    QUAD = 4,
    COLUMN_TERMS = 3
};

typedef struct Stretch {
    _Alignas(MEMORY_ALIGNMENT) int32_t count;
    int32_t tap, k;
} Stretch;

/* A word tile also sees all taps as one depth. Its panel holds the same three terms, and then a row of pairs
 * of int16 weights for each step. */
enum {
    WORDS_AT_A_TIME = 8 /* in widening, and so the least depth */
};

static inline int64_t words_steps(int64_t length) {
    return divide_up(length, 2);
}

/* ---- Fetching ahead ---- */

/* A rectangle of pixels, or of some of their channels. Steps count bytes. */
typedef struct Area {
    uintptr_t start;
    int64_t rows, row_step, pixels, pixel_step, pixel_bytes;
    bool to_write;
} Area;

enum {
    MAX_AREAS = 16
};

/* Memory that is needed soon. Asked for in small parts between stretches of arithmetic, it arrives for free.
 */
typedef struct Lookahead {
    int count;            /* of the areas that are left; the last goes first */
    int64_t lines, pixel; /* of all areas at the start; how far the present row has got */
    Area areas[MAX_AREAS];
} Lookahead;

static inline void lookahead_add(Lookahead *ahead, Area area) {
    if (ahead->count == MAX_AREAS || area.rows <= 0 || area.pixels <= 0) return;
    if (area.pixel_step < MEMORY_ALIGNMENT) { /* several pixels to a line */
        area.pixels = divide_up(area.pixels * area.pixel_step, MEMORY_ALIGNMENT);
        area.pixel_step = MEMORY_ALIGNMENT;
    }
    ahead->areas[ahead->count++] = area;
    ahead->lines += area.rows * area.pixels * divide_up(area.pixel_bytes, MEMORY_ALIGNMENT);
}

typedef struct LookaheadKernels {
    void (*fetch)(Lookahead *ahead, int64_t lines); /* about that many, or all that is left */
} LookaheadKernels;
ISA_DECLARE(const LookaheadKernels, lookahead_kernels);

/* ---- Winograd's 3x3 convolution ---- */

/* The top left `height` x `width` outputs of a patch, for an image `image_width` wide. */
typedef struct PatchJob {
    const float *sums;
    const void *terms; /* for codes: each vector's COLUMN_TERMS */
    int64_t plane, image_width;
    int height, width;
    Sink sink;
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

/* For codes, and word tiles. In place of a float stand two transformed inputs or weights, or one int32 sum.
 */
ISA_DECLARE(const WinogradKernels, winograd16_kernels);
enum {
    MAX_WINOGRAD_SUM = (1 << 25) - 1 /* in size, of a true sum of codes */
};

/* ---- Depthwise convolution ---- */

/* A row or two of outputs. table[ky * dilation * table_width + x] points at a pixel of the padded input. */
typedef struct DepthwiseJob {
    const void *const *table; /* readable up to a whole number of spans */
    int64_t table_width;
    /* [vector of channels][ky][kx][lane]. For codes, each vector's COLUMN_TERMS come first. */
    const void *weights;
    const WindowAxis *y, *x;
    Sink sink;
    size_t ahead_bytes; /* from one input pixel to the next, if the map is too large for L2; otherwise 0 */
    bool cold_sink;     /* so is the output */
    int rows;           /* of outputs; more than one only for a plain 3x3 window at stride 1 */
} DepthwiseJob;

typedef struct DepthwiseKernel {
    int span, max_rows; /* outputs at a time */
    void (*convolve_floats)(const DepthwiseJob *job);
    void (*convolve_codes)(const DepthwiseJob *job);
} DepthwiseKernel;
enum {
    DEPTHWISE_KERNEL_COUNT = 2,
    MAX_DEPTHWISE_TAPS = 256 /* for codes: this many products of two 8-bit differences are exact in a float */
};
typedef DepthwiseKernel DepthwiseKernels[DEPTHWISE_KERNEL_COUNT];
ISA_DECLARE(const DepthwiseKernels, depthwise_kernels);

/* For codes under an undilated 3x3 window at stride 1 or 2; only with an exact dot product. It takes QUAD
 * vectors of channels at a time. Their weights are rows of that width: the COLUMN_TERMS, and then a quad of
 * int8 for each column of the window. */
DOT_DECLARE(const DepthwiseKernel, dot_depthwise_kernel);
enum {
    DOT_DEPTHWISE_ROWS = COLUMN_TERMS + 3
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
    Sink sink;
    bool cold_sink;
} PlanarJob;

/* A panel's rows: a float for each tap; or the COLUMN_TERMS, and a quad for each row of the window. */
static inline int64_t planar_steps(int64_t row_count, bool coded) {
    return coded ? COLUMN_TERMS + row_count : 3 * row_count;
}

typedef struct PlanarKernels {
    void (*convolve_floats)(const PlanarJob *job);
    void (*convolve_codes)(const PlanarJob *job);
} PlanarKernels;
DOT_DECLARE(const PlanarKernels, planar_kernels);

/* ---- Element by element, and row by row ---- */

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

/* The same for codes. Operands are in the order of a Plane's. */
typedef struct CodeKernels {
    void (*quantize)(const Plane *plane, Type type, float scale,
                     int32_t zero); /* to 8 or 16 bits, not int8 */
    void (*dequantize)(const Plane *plane, Type type, float scale, int32_t zero);
    void (*look_up)(const Plane *plane, const uint8_t *table);
    /* Adds, subtracts or multiplies into bytes. An input's column stride may be 0. */
    void (*compute)(const Plane *plane, Arithmetic arithmetic, const Activation *activation,
                    const QuantParams *codings);
    /* Makes each row, of QUAD columns or fewer, one quad of the output. Any input strides will do. */
    void (*make_quads)(const Plane *plane);
} CodeKernels;
ISA_DECLARE(const CodeKernels, code_kernels);

typedef enum Reduction {
    REDUCTION_SUM,
    REDUCTION_MIN,
    REDUCTION_MAX
} Reduction;

/* (x - mean) / sqrt(variance + epsilon) * scale + bias, which may be NULL. */
typedef struct Normalization {
    float epsilon;
    const float *scale, *bias;
    int64_t stride; /* of scale and bias: 1, or 0 for the same in every column */
} Normalization;

typedef struct StatisticsKernels {
    /* Each row of softmax(scale * input + mask). The mask is the second input, if that is not NULL; its
     * column stride may be 0. */
    void (*softmax)(const Plane *plane, float scale);
    void (*normalize_rows)(const Plane *plane, const Normalization *normalization);
    void (*normalize_columns)(const Plane *plane, const Normalization *normalization);
    /* Combine the input with what the output holds: each row to one element, or all rows to one row. */
    void (*reduce_rows)(const Plane *plane, Reduction reduction);
    void (*reduce_columns)(const Plane *plane, Reduction reduction);
} StatisticsKernels;
ISA_DECLARE(const StatisticsKernels, statistics_kernels);

/* ---- Recurrent cells ---- */

/* Each share has `units` floats for each gate. The step updates `hidden` and, in an LSTM, `memory`. */
typedef struct CellJob {
    int64_t units;
    const float *from_inputs, *from_state;
    float *hidden, *memory;
} CellJob;

typedef struct RecurrentKernels {
    void (*lstm)(const CellJob *job);
    void (*gru)(const CellJob *job); /* which resets after its product */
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
    void (*blend)(const PixelJob *job);        /* the weighted sum */
    void (*largest)(const PixelJob *job);      /* the maximum; weights are ignored */
    void (*largest_code)(const PixelJob *job); /* the same for uint8 */
} PixelKernels;
ISA_DECLARE(const PixelKernels, pixel_kernels);

/* The cache blocking of a GEMM, around a micro-kernel. Direct convolution and MatMul differ only in where
 * they find their rows.
 *
 * The right-hand matrix is packed into panels as wide as the register tile. A block of rows meets every panel
 * before the next block starts, so the inputs are read from memory once, and the panels once per block. */
#pragma once

#include "backend/cpu/methods/methods.h"

/* Group g multiplies columns [g * depth, (g + 1) * depth) of each tap of the rows. */
typedef struct Panels {
    const Tile *tile;
    int64_t groups, taps;
    int64_t depth, columns; /* of one group */
    int64_t more_bytes;     /* that a panel holds besides its regular steps; see kernels.h */
} Panels;

static inline int64_t panels_per_group(const Panels *panels) {
    return divide_up(panels->columns, panels->tile->columns);
}

static inline int64_t panels_count(const Panels *panels) {
    return panels->groups * panels_per_group(panels);
}

static inline int64_t panel_floats(const Panels *panels) {
    return panels->taps * panels->depth * panels->tile->columns;
}

static inline int64_t panels_floats(const Panels *panels) {
    return panels_count(panels) * panel_floats(panels);
}

static inline bool tile_is_quantized(const Tile *tile) {
    return tile->kind == TILE_INT8 || tile->kind == TILE_INT16;
}

/* Of a packed weight. */
static inline int64_t element_size(const Tile *tile) {
    return tile->kind == TILE_INT8 ? 1 : tile->kind == TILE_INT16 ? sizeof(int16_t) : sizeof(float);
}

static inline int64_t panel_bytes(const Panels *panels) {
    int64_t size = element_size(panels->tile);
    return panels->taps * (panels->depth * size / QUAD * QUAD) * panels->tile->columns + panels->more_bytes;
}

/* Of all panels, and of what comes after them. */
int64_t packed_bytes(const Panels *panels);

/* The columns of an output that one panel fills. */
OutputParams panel_output(const Panels *panels, const OutputParams *output, int64_t panel);

/* Fills all panels from a strided matrix of `depth` x `columns`. */
void panels_pack(const Tactic *tactic, const Panels *panels, float *packed, const float *matrix,
                 int64_t depth_stride, int64_t column_stride);

/* Sets step->packed. `format` names all that the packing depends on besides the node's weights and, if those
 * are quantized, their bias, scales and zero points. */
Status pack_weights(Step *step, const char *format, int64_t bytes,
                    Status (*pack)(const Step *step, void *packed));

/* Whether the node's float weights are all integers. Such a layer counts, as over a mask, and what reads
 * it may compare or truncate. Ordinary sums are then exact, whereas Winograd's shortcuts would round. */
bool has_integer_weights(const Node *node);

/* The expected cost of multiplying `rows` rows by all panels. */
double panels_cycles(const Tactic *tactic, const Panels *panels, int64_t rows);

/* For a matrix of `depth` x `columns`, with the tile that is expected to be best for `rows` rows. */
Panels fastest_panels(const Tactic *tactic, int64_t depth, int64_t columns, int64_t rows);

/* For a GEMM that fits the cache: the plane's output becomes its input times the panels, plus `bias`,
 * which may be NULL. `indirection` has room for indirection_height() entries. */
void panels_multiply(const Panels *panels, const float *packed, const float *bias, const Plane *plane,
                     const void **indirection);

/* From one tap's entries to the next. */
static inline int64_t indirection_height(int64_t rows, const Tile *tile) {
    return round_up(rows, tile->rows);
}

/* Repeats an indirection buffer's last row up to a whole number of tiles. */
void indirection_pad(const void **indirection, int64_t rows, int64_t taps, const Tile *tile);

/* Some rows of one sample, or of one matrix of a batched GEMM, ready to multiply. */
typedef struct GemmBlock {
    int64_t sample, first, rows;
    const void **indirection;
    void *scratch;       /* CpuGemm.scratch_bytes, for `locate` */
    const Band *band;    /* that the rows belong to, in a chain; otherwise NULL */
    OutputParams output; /* at the block's first row */
    const float *matrix; /* the right-hand matrix, if it is not constant */
    const void *ahead;   /* input that the next block will read; may be NULL */
    size_t ahead_bytes;
} GemmBlock;

typedef struct CpuGemm {
    /* Fills the rest of a block whose first six members are set. */
    void (*locate)(const Step *step, const Queue *queue, GemmBlock *block);
    Panels panels;
    int64_t batch, rows, block_rows;
    size_t scratch_bytes;
    bool packs_as_it_runs;
    int64_t depth_stride, column_stride; /* of the matrix that is then packed */
} CpuGemm;

/* The height of a block, for rows that each read `row_elements` elements of input. */
int64_t gemm_block_rows(const CpuGemm *gemm, int64_t row_elements);

Cost gemm_cost(const Tactic *tactic, const CpuGemm *gemm);

/* For Method.step_cycles. The Cost covers all rows if the weights are constant, or else one matrix. */
double matmul_step_cycles(const Step *step, double multiply_adds);

/* The `enqueue` of a method whose state begins with a CpuGemm. */
Status enqueue_gemm(const Step *step, Queue *queue);

/* Multiplies `count` rows from `first` on, which make up the band, on this thread alone. */
void multiply_band(const Step *step, const Queue *queue, const Band *band, int64_t first, int64_t count,
                   CpuWorker *worker);

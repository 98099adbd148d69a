#include "backend/cpu/methods/gemm.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/methods/copy.h"
#include "backend/cpu/methods/paired.h"
#include "base/hash.h"

/* Of one row; 0 if the tile reads rows where they lie. */
static int64_t staged_floats(const Panels *panels) {
    int64_t length = panels->taps * panels->depth;
    if (panels->tile->kind == TILE_INT16) return staged_row_floats(int16_steps(length));
    return panels->tile->kind == TILE_PAIRED ? staged_row_floats(length) : 0;
}

int64_t packed_bytes(const Panels *panels) {
    int64_t input_scales = panels->tile->kind == TILE_PAIRED ? staged_floats(panels) : 0;
    return panels_count(panels) * panel_bytes(panels) + input_scales * (int64_t)sizeof(float);
}

OutputParams panel_output(const Panels *panels, const OutputParams *output, int64_t panel) {
    int64_t per_group = panels_per_group(panels), column = panel % per_group * panels->tile->columns;
    OutputParams part = output_from(output, 0, panel / per_group * panels->columns + column);
    part.columns = min64(panels->tile->columns, panels->columns - column);
    return part;
}

/* Fills a panel `width` wide, with zeros beside the columns. */
static void panel_pack(const Tactic *tactic, float *panel, int64_t width, const float *matrix, int64_t depth,
                       int64_t depth_stride, int64_t columns, int64_t column_stride) {
    if (columns < width) memset(panel, 0, (size_t)(depth * width) * sizeof(float));
    Plane plane = {depth, columns, {panel, (float *)matrix}, {width, depth_stride}, {1, column_stride}};
    copy_plane(KERNELS(elementwise_kernels, tactic), &plane, sizeof(float));
}

void panels_pack(const Tactic *tactic, const Panels *panels, float *packed, const float *matrix,
                 int64_t depth_stride, int64_t column_stride) {
    int64_t width = panels->tile->columns, spacing = panel_bytes(panels) / (int64_t)sizeof(float);
    for (int64_t column = 0; column < panels->columns; column += width, packed += spacing)
        panel_pack(tactic, packed, width, matrix + column * column_stride, panels->depth, depth_stride,
                   min64(width, panels->columns - column), column_stride);
}

static uint64_t hash_input(const Node *node, int index, uint64_t key) {
    if (!node_input(node, index)) return key + 1;
    const Tensor *tensor = &node_input(node, index)->tensor;
    key = hash_bytes(tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t), key);
    return hash_bytes(tensor->data, tensor_bytes(tensor), key);
}

typedef struct PackRequest {
    const Step *step;
    Status (*pack)(const Step *step, void *packed);
} PackRequest;

static Status make_packed(void *context, void **packed) {
    const PackRequest *request = context;
    TRY_ALLOC(*packed = memory_alloc_zeroed(1, request->step->packed_key.bytes));
    Status status = request->pack(request->step, *packed);
    if (status != INGOT_OK) memory_free(*packed);
    return status;
}

Status pack_weights(Step *step, const char *format, int64_t bytes, Status (*pack)(const Step *, void *)) {
    TRY_ALLOC(format);
    const Node *node = step->node;
    uint64_t key = hash_input(node, 1, hash_bytes(format, strlen(format), 0));
    if (node_is(node, INTEGER_CONV))
        key =
            hash_input(node, BIAS_INPUT,
                       hash_input(node, WEIGHT_SCALE_INPUT, hash_input(node, WEIGHT_ZERO_POINT_INPUT, key)));
    step->packed_key = (ContentKey){key, (size_t)bytes};
    return content_cache_get(&step->tactic->device->weights, step->packed_key, make_packed,
                             &(PackRequest){step, pack}, &step->packed);
}

/* For each regular step. A short filter's weights lie near its largest, so many pairs are over the limit. */
static double expected_extra_steps(const Tactic *tactic, const Panels *panels) {
    const double half_at_length = 160;
    if (DOT_KERNELS(gemm_int8_kernels, tactic)->pair_limit > -INT8_MIN) return 0;
    return half_at_length / (half_at_length + (double)(panels->taps * panels->depth));
}

bool has_integer_weights(const Node *node) {
    const Tensor *weights = &node_input(node, 1)->tensor;
    const float *data = weights->data;
    for (int64_t i = 0, count = shape_count(&weights->shape); i < count; i++)
        if (data[i] != truncf(data[i])) return false;
    return true;
}

/* In units of one vector multiply-add. Loads and loop control are partly hidden, each tile and tap has a
 * start-up cost, and a tile with few accumulators waits on their latency. */
double panels_cycles(const Tactic *tactic, const Panels *panels, int64_t rows) {
    const Tile *tile = panels->tile;
    double lanes = KERNELS(gemm_kernels, tactic)->lanes, vectors = tile->columns / lanes,
           acc = tile->rows * vectors;
    double per_step = (acc < 6 ? 6 : acc) + 0.3 * (tile->rows + vectors) + 0.5;
    double steps = (double)(panels->taps * panels->depth * element_size(tile)) / QUAD;
    double around = (double)(panels->taps * tile->rows) + (tile_is_quantized(tile) ? 8 : 3) * acc + 20,
           staging = 0;
    if (tile->kind == TILE_COLUMN) { /* two loads for each multiply-add, and a transposition */
        steps = (double)panels->taps * ceil((double)panels->depth / lanes);
        per_step = 2 * tile->rows;
        around += 7 * tile->rows;
    } else if (tile->kind == TILE_PAIRED) {
        per_step *= paired_share(tile);
        around += 6 * acc;
        staging = 13 * steps / lanes + 30;
    } else if (tile->kind == TILE_INT16) {
        if (DOT_KERNELS(gemm_int8_kernels, tactic)->pair_limit < DOT_ALWAYS_EXACT)
            per_step *=
                machine()->has_spare_adders ? 0.58 : 0.7; /* two instructions, where int8 takes three */
        staging = steps / 2 + 5 * (double)panels->taps;
    } else if (tile->kind == TILE_INT8) {
        per_step *= 1 + expected_extra_steps(tactic, panels);
    } else if (lanes == 8) {
        per_step += 0.4 * vectors; /* AVX2's few rows leave a step little time to fetch its weights from L2 */
    }
    return (double)divide_up(rows, tile->rows) * (double)panels_count(panels) * (steps * per_step + around) +
           (double)rows * staging;
}

Panels fastest_panels(const Tactic *tactic, int64_t depth, int64_t columns, int64_t rows) {
    Panels panels = {KERNELS(gemm_kernels, tactic)->tiles, 1, 1, depth, columns}, best = panels;
    for (; panels.tile->rows; panels.tile++)
        if (panels_cycles(tactic, &panels, rows) < panels_cycles(tactic, &best, rows)) best = panels;
    return best;
}

void panels_multiply(const Panels *panels, const float *packed, const float *bias, const Plane *plane,
                     const void **indirection) {
    for (int64_t row = 0; row < plane->rows; row++)
        indirection[row] = (const float *)plane->data[1] + row * plane->row_strides[1];
    indirection_pad(indirection, plane->rows, 1, panels->tile);
    OutputParams output = {.out = plane->data[0], .bias = bias, .out_stride = plane->row_strides[0]};
    for (int64_t panel = 0; panel < panels_count(panels); panel++, packed += panel_floats(panels))
        panels->tile->multiply(&(GemmJob){indirection, packed, plane->rows, 1, panels->depth, 0,
                                          panel_output(panels, &output, panel), (uintptr_t)packed});
}

void indirection_pad(const void **indirection, int64_t rows, int64_t taps, const Tile *tile) {
    int64_t height = indirection_height(rows, tile);
    for (int64_t tap = 0; tap < taps; tap++, indirection += height)
        for (int64_t row = rows; row < height; row++)
            indirection[row] = indirection[rows - 1];
}

static bool weights_stay_in_cache(const CpuGemm *gemm) {
    const Panels *panels = &gemm->panels;
    return !gemm->packs_as_it_runs &&
           (size_t)(panels_count(panels) * panel_bytes(panels)) <= machine()->l2_bytes / 2;
}

/* While the weights stay in L2, a short block keeps its inputs in L1, or mostly so. Otherwise every block
 * costs a pass over the weights, so it is as tall as L2 allows, beside two panels or the paired tiles' two
 * short stretches. */
int64_t gemm_block_rows(const CpuGemm *gemm, int64_t row_elements) {
    enum {
        SHORT_BLOCK_BYTES = 16 << 10,
        NARROW = 32, /* a tile with fewer columns needs more rows to pay for a call */
        MIN_TILES = 4,
        MAX_ROWS = 1024,
        MAX_TERMS =
            1 << 24 /* in all rows; keeps a vast window's indirection buffer small, and its block short */
    };
    int64_t tile_rows = gemm->panels.tile->rows;
    int64_t bytes = weights_stay_in_cache(gemm)
                        ? (int64_t)SHORT_BLOCK_BYTES * (gemm->panels.tile->columns < NARROW ? 2 : 1)
                        : (int64_t)machine()->l2_bytes * (gemm->panels.tile->kind == TILE_PAIRED ? 5 : 3) / 8;
    int64_t row_bytes = max64(row_elements * element_size(gemm->panels.tile),
                              staged_floats(&gemm->panels) * (int64_t)sizeof(float));
    int64_t most = clamp64(bytes / max64(row_bytes, 1), MIN_TILES * tile_rows, MAX_ROWS);
    most = clamp64(MAX_TERMS / max64(gemm->panels.taps * gemm->panels.depth, 1), 1, most);
    return round_up(divide_up(gemm->rows, divide_up(gemm->rows, most)), tile_rows);
}

typedef struct GemmWorkspace {
    size_t block, indirection, scratch, panel, staged, partial, bytes;
} GemmWorkspace;

static GemmWorkspace workspace_of(const CpuGemm *gemm) {
    const Panels *panels = &gemm->panels;
    GemmWorkspace at = {0};
    at.block = carve(&at.bytes, 1, sizeof(GemmBlock));
    at.indirection =
        carve(&at.bytes, round_up(gemm->block_rows, panels->tile->rows) * panels->taps, sizeof(void *));
    at.scratch = carve(&at.bytes, (int64_t)gemm->scratch_bytes, 1);
    at.panel = carve(&at.bytes, gemm->packs_as_it_runs ? panel_floats(panels) : 0, sizeof(float));
    at.staged = carve(&at.bytes, gemm->block_rows * staged_floats(panels), sizeof(float));
    at.partial = carve(&at.bytes,
                       panels->tile->kind == TILE_PAIRED
                           ? indirection_height(gemm->block_rows, panels->tile) * panels->tile->columns
                           : 0,
                       sizeof(float));
    return at;
}

Cost gemm_cost(const Tactic *tactic, const CpuGemm *gemm) {
    return (Cost){panels_cycles(tactic, &gemm->panels, gemm->rows), workspace_of(gemm).bytes};
}

double matmul_step_cycles(const Step *step, double multiply_adds) {
    double cycles = step->cost.cycles;
    return step->packed ? cycles : cycles * ceil(multiply_adds / cycles);
}

/* How much of a panel all rows meet before they go on. */
static int64_t stretch_bytes(const Panels *panels) {
    if (panels->tile->kind != TILE_PAIRED) return panel_bytes(panels);
    return 3 * paired_stretch(panels->taps * panels->depth) * panels->tile->columns * (int64_t)sizeof(float);
}

/* The first block to meet a panel finds it in a far cache, and so does every block if the weights are large;
 * then the next panel is fetched ahead. Otherwise each panel fetches its share of the next block's input. */
static void choose_prefetch(const CpuGemm *gemm, const GemmBlock *block, bool first_block, int64_t panel,
                            GemmJob *job) {
    int64_t count = panels_count(&gemm->panels);
    if (!gemm->packs_as_it_runs && (panel + 1 < count || gemm->panels.tile->kind == TILE_PAIRED) &&
        (first_block || !weights_stay_in_cache(gemm))) {
        job->ahead_bytes = (size_t)panel_bytes(&gemm->panels);
        job->ahead = (uintptr_t)job->panel + (size_t)stretch_bytes(&gemm->panels);
    } else if (block->ahead) {
        job->ahead_bytes = block->ahead_bytes / (size_t)count;
        job->ahead = (uintptr_t)block->ahead + (size_t)panel * job->ahead_bytes;
    } else {
        job->ahead = (uintptr_t)job->panel;
    }
}

static void stage_block(const Step *step, const GemmBlock *block, void *staged) {
    const Panels *panels = &((const CpuGemm *)step->state)->panels;
    bool paired = panels->tile->kind == TILE_PAIRED;
    (paired ? KERNELS(gemm_paired_kernels, step->tactic) : DOT_KERNELS(gemm_int16_kernels, step->tactic))
        ->stage_rows(block->indirection, block->rows, indirection_height(block->rows, panels->tile),
                     panels->taps, panels->depth, paired ? paired_input_scales(panels, step->packed) : NULL,
                     staged);
}

/* Readies the rows that `wanted` names, in the worker's own block. */
static void open_block(const Step *step, const Queue *queue, const GemmWorkspace *at, GemmBlock wanted,
                       CpuWorker *worker) {
    const CpuGemm *gemm = step->state;
    const Panels *panels = &gemm->panels;
    GemmBlock *block = WORKSPACE_AT(worker, at->block);
    *block = wanted;
    block->indirection = WORKSPACE_AT(worker, at->indirection);
    block->scratch = WORKSPACE_AT(worker, at->scratch);
    gemm->locate(step, queue, block);
    bool staged = staged_floats(panels) > 0;
    if (staged) stage_block(step, block, WORKSPACE_AT(worker, at->staged));
    indirection_pad(block->indirection, block->rows, staged ? 1 : panels->taps, panels->tile);
}

static void multiply_panel(const Step *step, const GemmWorkspace *at, int64_t panel, bool first_block,
                           CpuWorker *worker) {
    const CpuGemm *gemm = step->state;
    const Panels *panels = &gemm->panels;
    const GemmBlock *block = WORKSPACE_AT(worker, at->block);
    GemmJob job = {block->indirection,
                   WORKSPACE_AT(worker, at->panel),
                   block->rows,
                   panels->taps,
                   panels->depth,
                   panel / panels_per_group(panels) * panels->depth,
                   panel_output(panels, &block->output, panel),
                   .cold_output = !(block->band && block->band->warm_out),
                   .partial = WORKSPACE_AT(worker, at->partial)};
    if (gemm->packs_as_it_runs)
        panel_pack(step->tactic, WORKSPACE_AT(worker, at->panel), panels->tile->columns,
                   block->matrix + panel * panels->tile->columns * gemm->column_stride, panels->depth,
                   gemm->depth_stride, job.output.columns, gemm->column_stride);
    else
        job.panel = (const char *)step->packed + panel * panel_bytes(panels);
    choose_prefetch(gemm, block, first_block, panel, &job);
    panels->tile->multiply(&job);
}

/* A unit is one block times one panel, so that threads share out panels where there are few blocks. */
static void multiply_range(const Step *step, const Queue *queue, int64_t begin, int64_t end,
                           CpuWorker *worker) {
    const CpuGemm *gemm = step->state;
    GemmWorkspace at = workspace_of(gemm);
    int64_t count = panels_count(&gemm->panels), per_sample = divide_up(gemm->rows, gemm->block_rows);
    int64_t first_block = worker->holds < 0 ? begin / count : -1;
    for (int64_t unit = begin; unit < end; unit++) {
        int64_t index = unit / count;
        if (worker->holds != index) {
            int64_t first = index % per_sample * gemm->block_rows;
            open_block(step, queue, &at,
                       (GemmBlock){index / per_sample, first, min64(gemm->block_rows, gemm->rows - first)},
                       worker);
            worker->holds = index;
        }
        multiply_panel(step, &at, unit % count, index == first_block, worker);
    }
}

void multiply_band(const Step *step, const Queue *queue, const Band *band, int64_t first, int64_t count,
                   CpuWorker *worker) {
    const CpuGemm *gemm = step->state;
    GemmWorkspace at = workspace_of(gemm);
    for (int64_t end = first + count; first < end; first += gemm->block_rows) {
        open_block(step, queue, &at,
                   (GemmBlock){band->sample, first, min64(gemm->block_rows, end - first), .band = band},
                   worker);
        for (int64_t panel = 0; panel < panels_count(&gemm->panels); panel++)
            multiply_panel(step, &at, panel, false, worker);
    }
}

Status enqueue_gemm(const Step *step, Queue *queue) {
    const CpuGemm *gemm = step->state;
    return cpu_parallel(step, queue, multiply_range,
                        gemm->batch * divide_up(gemm->rows, gemm->block_rows) * panels_count(&gemm->panels));
}

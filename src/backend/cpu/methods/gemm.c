#include "backend/cpu/methods/gemm.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/methods/copy.h"
#include "backend/cpu/methods/paired.h"
#include "base/hash.h"

/* Of one row; 0 if the tile reads rows where they lie. */
static int64_t staged_floats(const Panels *panels) {
    int64_t length = panels->taps * panels->depth;
    if (panels->tile->kind == TILE_WORDS) return staged_row_floats(words_steps(length));
    return panels->tile->kind == TILE_PAIRED ? staged_row_floats(length) : 0;
}

int64_t packed_bytes(const Panels *panels) {
    int64_t gains = panels->tile->kind == TILE_PAIRED ? staged_floats(panels) : 0;
    return panels_count(panels) * panel_bytes(panels) + gains * (int64_t)sizeof(float);
}

Sink panel_sink(const Panels *panels, const Sink *sink, int64_t panel) {
    int64_t per_group = panels_per_group(panels), column = panel % per_group * panels->tile->columns;
    Sink part = sink_from(sink, 0, panel / per_group * panels->columns + column);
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
    if (DOT_KERNELS(integer_tile_kernels, tactic)->pair_limit > -INT8_MIN) return 0;
    return half_at_length / (half_at_length + (double)(panels->taps * panels->depth));
}

bool has_whole_weights(const Node *node) {
    const Tensor *weights = &node_input(node, 1)->tensor;
    const float *data = weights->data;
    for (int64_t i = 0, count = shape_count(&weights->shape); i < count; i++)
        if (data[i] != truncf(data[i])) return false;
    return true;
}

/* In units of one vector multiply-add. Loads and loop control are partly hidden, each tile and tap has a
 * start-up cost, and a tile with few sums waits on their latency. */
double panels_cycles(const Tactic *tactic, const Panels *panels, int64_t rows) {
    const Tile *tile = panels->tile;
    double lanes = KERNELS(tile_kernels, tactic)->lanes, vectors = tile->columns / lanes,
           sums = tile->rows * vectors;
    double per_step = (sums < 6 ? 6 : sums) + 0.3 * (tile->rows + vectors) + 0.5;
    double steps = (double)(panels->taps * panels->depth * element_size(tile)) / QUAD;
    double around = (double)(panels->taps * tile->rows) + (takes_codes(tile) ? 8 : 3) * sums + 20,
           staging = 0;
    if (tile->kind == TILE_COLUMN) { /* two loads for each multiply-add, and a transposition */
        steps = (double)panels->taps * ceil((double)panels->depth / lanes);
        per_step = 2 * tile->rows;
        around += 7 * tile->rows;
    } else if (tile->kind == TILE_PAIRED) {
        per_step *= paired_share(tile);
        around += 6 * sums;
        staging = 13 * steps / lanes + 30;
    } else if (tile->kind == TILE_WORDS) {
        if (DOT_KERNELS(integer_tile_kernels, tactic)->pair_limit < DOT_ALWAYS_EXACT)
            per_step *=
                machine()->has_spare_adders ? 0.58 : 0.7; /* two instructions to the three for bytes */
        staging = steps / 2 + 5 * (double)panels->taps;
    } else if (tile->kind == TILE_CODES) {
        per_step *= 1 + expected_extra_steps(tactic, panels);
    } else if (lanes == 8) {
        per_step += 0.4 * vectors; /* AVX2's few rows leave a step little time to fetch its weights from L2 */
    }
    return (double)divide_up(rows, tile->rows) * (double)panels_count(panels) * (steps * per_step + around) +
           (double)rows * staging;
}

Panels fastest_panels(const Tactic *tactic, int64_t depth, int64_t columns, int64_t rows) {
    Panels panels = {KERNELS(tile_kernels, tactic)->tiles, 1, 1, depth, columns}, best = panels;
    for (; panels.tile->rows; panels.tile++)
        if (panels_cycles(tactic, &panels, rows) < panels_cycles(tactic, &best, rows)) best = panels;
    return best;
}

void panels_multiply(const Panels *panels, const float *packed, const float *bias, const Plane *plane,
                     const void **table) {
    for (int64_t row = 0; row < plane->rows; row++)
        table[row] = (const float *)plane->data[1] + row * plane->row_strides[1];
    table_pad(table, plane->rows, 1, panels->tile);
    Sink sink = {.out = plane->data[0], .bias = bias, .out_stride = plane->row_strides[0]};
    for (int64_t panel = 0; panel < panels_count(panels); panel++, packed += panel_floats(panels))
        panels->tile->multiply(&(TileJob){table, packed, plane->rows, 1, panels->depth, 0,
                                          panel_sink(panels, &sink, panel), (uintptr_t)packed});
}

void table_pad(const void **table, int64_t rows, int64_t taps, const Tile *tile) {
    int64_t height = table_height(rows, tile);
    for (int64_t tap = 0; tap < taps; tap++, table += height)
        for (int64_t row = rows; row < height; row++)
            table[row] = table[rows - 1];
}

static bool weights_stay_in_cache(const Product *product) {
    const Panels *panels = &product->panels;
    return !product->packs_as_it_runs &&
           (size_t)(panels_count(panels) * panel_bytes(panels)) <= machine()->l2_bytes / 2;
}

/* While the weights stay in L2, a short block keeps its inputs in L1, or mostly so. Otherwise every block
 * costs a pass over the weights, so it is as tall as L2 allows, beside two panels or the paired tiles' two
 * short stretches. */
int64_t product_block_rows(const Product *product, int64_t row_elements) {
    enum {
        SHORT_BLOCK_BYTES = 16 << 10,
        NARROW = 32, /* a tile with fewer columns needs more rows to pay for a call */
        MIN_TILES = 4,
        MAX_ROWS = 1024
    };
    int64_t tile_rows = product->panels.tile->rows;
    int64_t bytes =
        weights_stay_in_cache(product)
            ? (int64_t)SHORT_BLOCK_BYTES * (product->panels.tile->columns < NARROW ? 2 : 1)
            : (int64_t)machine()->l2_bytes * (product->panels.tile->kind == TILE_PAIRED ? 5 : 3) / 8;
    int64_t row_bytes = max64(row_elements * element_size(product->panels.tile),
                              staged_floats(&product->panels) * (int64_t)sizeof(float));
    int64_t most = clamp64(bytes / max64(row_bytes, 1), MIN_TILES * tile_rows, MAX_ROWS);
    return round_up(divide_up(product->rows, divide_up(product->rows, most)), tile_rows);
}

typedef struct Workspace {
    size_t block, table, scratch, panel, staged, partial, bytes;
} Workspace;

static Workspace workspace_of(const Product *product) {
    const Panels *panels = &product->panels;
    Workspace at = {0};
    at.block = carve(&at.bytes, 1, sizeof(Block));
    at.table =
        carve(&at.bytes, round_up(product->block_rows, panels->tile->rows) * panels->taps, sizeof(void *));
    at.scratch = carve(&at.bytes, (int64_t)product->scratch_bytes, 1);
    at.panel = carve(&at.bytes, product->packs_as_it_runs ? panel_floats(panels) : 0, sizeof(float));
    at.staged = carve(&at.bytes, product->block_rows * staged_floats(panels), sizeof(float));
    at.partial = carve(&at.bytes,
                       panels->tile->kind == TILE_PAIRED
                           ? table_height(product->block_rows, panels->tile) * panels->tile->columns
                           : 0,
                       sizeof(float));
    return at;
}

Cost product_cost(const Tactic *tactic, const Product *product) {
    return (Cost){panels_cycles(tactic, &product->panels, product->rows), workspace_of(product).bytes};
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
static void choose_prefetch(const Product *product, const Block *block, bool first_block, int64_t panel,
                            TileJob *job) {
    int64_t count = panels_count(&product->panels);
    if (!product->packs_as_it_runs && (panel + 1 < count || product->panels.tile->kind == TILE_PAIRED) &&
        (first_block || !weights_stay_in_cache(product))) {
        job->ahead_bytes = (size_t)panel_bytes(&product->panels);
        job->ahead = (uintptr_t)job->panel + (size_t)stretch_bytes(&product->panels);
    } else if (block->ahead) {
        job->ahead_bytes = block->ahead_bytes / (size_t)count;
        job->ahead = (uintptr_t)block->ahead + (size_t)panel * job->ahead_bytes;
    } else {
        job->ahead = (uintptr_t)job->panel;
    }
}

static void stage_block(const Step *step, const Block *block, void *staged) {
    const Panels *panels = &((const Product *)step->state)->panels;
    bool paired = panels->tile->kind == TILE_PAIRED;
    (paired ? KERNELS(paired_tile_kernels, step->tactic) : DOT_KERNELS(word_tile_kernels, step->tactic))
        ->stage_rows(block->table, block->rows, table_height(block->rows, panels->tile), panels->taps,
                     panels->depth, paired ? paired_gains(panels, step->packed) : NULL, staged);
}

/* Readies the rows that `wanted` names, in the worker's own block. */
static void open_block(const Step *step, const Queue *queue, const Workspace *at, Block wanted,
                       Worker *worker) {
    const Product *product = step->state;
    const Panels *panels = &product->panels;
    Block *block = WORKSPACE_AT(worker, at->block);
    *block = wanted;
    block->table = WORKSPACE_AT(worker, at->table);
    block->scratch = WORKSPACE_AT(worker, at->scratch);
    product->locate(step, queue, block);
    bool staged = staged_floats(panels) > 0;
    if (staged) stage_block(step, block, WORKSPACE_AT(worker, at->staged));
    table_pad(block->table, block->rows, staged ? 1 : panels->taps, panels->tile);
}

static void multiply_panel(const Step *step, const Workspace *at, int64_t panel, bool first_block,
                           Worker *worker) {
    const Product *product = step->state;
    const Panels *panels = &product->panels;
    const Block *block = WORKSPACE_AT(worker, at->block);
    TileJob job = {block->table,
                   WORKSPACE_AT(worker, at->panel),
                   block->rows,
                   panels->taps,
                   panels->depth,
                   panel / panels_per_group(panels) * panels->depth,
                   panel_sink(panels, &block->sink, panel),
                   .cold_sink = !(block->band && block->band->warm_out),
                   .partial = WORKSPACE_AT(worker, at->partial)};
    if (product->packs_as_it_runs)
        panel_pack(step->tactic, WORKSPACE_AT(worker, at->panel), panels->tile->columns,
                   block->matrix + panel * panels->tile->columns * product->column_stride, panels->depth,
                   product->depth_stride, job.sink.columns, product->column_stride);
    else
        job.panel = (const char *)step->packed + panel * panel_bytes(panels);
    choose_prefetch(product, block, first_block, panel, &job);
    panels->tile->multiply(&job);
}

/* A unit is one block times one panel, so that threads share out panels where there are few blocks. */
static void multiply_range(const Step *step, const Queue *queue, int64_t begin, int64_t end, Worker *worker) {
    const Product *product = step->state;
    Workspace at = workspace_of(product);
    int64_t count = panels_count(&product->panels), per_item = divide_up(product->rows, product->block_rows);
    int64_t first_block = worker->holds < 0 ? begin / count : -1;
    for (int64_t unit = begin; unit < end; unit++) {
        int64_t index = unit / count;
        if (worker->holds != index) {
            int64_t first = index % per_item * product->block_rows;
            open_block(step, queue, &at,
                       (Block){index / per_item, first, min64(product->block_rows, product->rows - first)},
                       worker);
            worker->holds = index;
        }
        multiply_panel(step, &at, unit % count, index == first_block, worker);
    }
}

void multiply_band(const Step *step, const Queue *queue, const Band *band, int64_t first, int64_t count,
                   Worker *worker) {
    const Product *product = step->state;
    Workspace at = workspace_of(product);
    for (int64_t end = first + count; first < end; first += product->block_rows) {
        open_block(step, queue, &at,
                   (Block){band->item, first, min64(product->block_rows, end - first), .band = band}, worker);
        for (int64_t panel = 0; panel < panels_count(&product->panels); panel++)
            multiply_panel(step, &at, panel, false, worker);
    }
}

Status enqueue_product(const Step *step, Queue *queue) {
    const Product *product = step->state;
    return cpu_parallel(step, queue, multiply_range,
                        product->items * divide_up(product->rows, product->block_rows) *
                            panels_count(&product->panels));
}

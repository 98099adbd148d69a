/* Pooling, resizing and grid sampling. Each lists the input pixels behind a row of outputs and hands the list
 * to the same two kernels. A unit is one output row. */
#include <string.h>

#include "backend/cpu/methods/methods.h"
#include "ops/geometry.h"

/* Past this many taps for a pixel, the list would outweigh the work. */
enum {
    MAX_TAPS = 1024
};

/* One sample's input. */
typedef struct InputMap {
    RowBuffer rows;
    int64_t height, width, pixel_bytes;
} InputMap;

static const char *pixel_at(const InputMap *image, int64_t y, int64_t x) {
    return row_at(&image->rows, y) + x * image->pixel_bytes;
}

typedef struct CpuResampler {
    /* Fills `taps` entries for each output of row `y`. */
    void (*list_row)(const Step *step, const Queue *queue, const InputMap *image, int64_t sample, int64_t y,
                     PixelTap *list);
    int64_t taps;
    bool takes_largest;
    const char *zeros; /* a pixel's worth */
    union {
        struct {
            Window window;
            bool counts_padding;
        };
        ResizeTaps resize[2];
        struct {
            bool aligns_corners, clamps;
        };
    };
} CpuResampler;

static bool is_image_op(const Node *node, const char *op) {
    bool selects =
        node_is(node, "MaxPool") ||
        (node_is(node, "Resize") && strcmp(attribute_string(node, "mode", "nearest"), "nearest") == 0);
    return node_is(node, op) && (is_float_work(node) || (selects && is_work_on(node, INGOT_UINT8))) &&
           node->outputs[0]->tensor.shape.rank == 4;
}

static bool lay_out_pixels(const Node *node, Access *wanted) {
    wanted[0] = wanted[node->input_count] = PIXELS;
    return true;
}

static void ask_for_list(const Step *step, int64_t taps, Cost *cost) {
    cost->thread_bytes = (size_t)(step->outputs[0].shape.dims[3] * taps) * sizeof(PixelTap);
}

static Status keep_resampler(Step *step, CpuResampler *resampler) {
    TRY_ALLOC(resampler->zeros =
                  region_alloc(&step->memory, (size_t)step->inputs[0].shape.dims[1], sizeof(float)));
    return KEEP_STATE(step, resampler);
}

static void resample_band(const Step *step, const Queue *queue, const Band *band, CpuWorker *worker) {
    const CpuResampler *resampler = step->state;
    const PixelKernels *kernels = KERNELS(pixel_kernels, step->tactic);
    const View *in = &step->inputs[0], *out = &step->outputs[0];
    int64_t size = (int64_t)ingot_type_size(in->type);
    InputMap image = {band->in, in->shape.dims[2], in->shape.dims[3], view_pixel_stride(in) * size};
    for (int64_t y = band->first; y < band->end; y++) {
        resampler->list_row(step, queue, &image, band->sample, y, worker->workspace);
        PixelJob job = {worker->workspace,  out->shape.dims[3],    resampler->taps,
                        out->shape.dims[1], row_at(&band->out, y), view_pixel_stride(out)};
        (size == 1                  ? kernels->largest_uint8
         : resampler->takes_largest ? kernels->largest
                                    : kernels->blend)(&job);
    }
}

/* ---- Pooling ---- */

/* Undilated windows that each hold at least one real pixel. */
bool pooling_from_node(const Node *node, Window *window) {
    if (!is_image_op(node, "MaxPool") && !is_image_op(node, "AveragePool")) return false;
    if (window_from_node(node, &node_input(node, 0)->tensor.shape, NULL, window) != INGOT_OK) return false;
    for (int i = 0; i < 2; i++) {
        const WindowAxis *axis = &window->axes[i];
        if (axis->dilation != 1 || axis->kernel > MAX_TAPS || !window_always_meets_input(axis)) return false;
    }
    return window->axes[0].kernel * window->axes[1].kernel <= MAX_TAPS;
}

static bool pooling_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    return pooling_from_node(node, &(Window){0}) && lay_out_pixels(node, wanted);
}

static bool pooling_applies(const Tactic *tactic, const Step *step, Cost *cost) {
    (void)tactic;
    Window window;
    if (!pooling_from_node(step->node, &window)) return false;
    ask_for_list(step, window.axes[0].kernel * window.axes[1].kernel, cost);
    return true;
}

/* The real inputs in one output's window, and how many places count towards an average. */
typedef struct PoolingExtent {
    int64_t begin, end, places;
} PoolingExtent;

static PoolingExtent extent_of(const WindowAxis *axis, int64_t output, bool counts_padding) {
    int64_t start = output * axis->stride - axis->pad_begin,
            stop = min64(start + axis->kernel, axis->input + axis->pad_end);
    int64_t begin = max64(start, 0), end = min64(stop, axis->input);
    return (PoolingExtent){begin, end, counts_padding ? stop - start : end - begin};
}

static void list_windows(const Step *step, const Queue *queue, const InputMap *image, int64_t sample,
                         int64_t y, PixelTap *list) {
    (void)queue, (void)sample;
    const CpuResampler *pool = step->state;
    PoolingExtent rows = extent_of(&pool->window.axes[0], y, pool->counts_padding);
    const WindowAxis *across = &pool->window.axes[1];
    int64_t taps = pool->taps;
    bool follows_whole = false;
    for (int64_t x = 0; x < across->output; x++) {
        PoolingExtent columns = extent_of(across, x, pool->counts_padding);
        bool is_whole = (rows.end - rows.begin) * (columns.end - columns.begin) == taps;
        if (is_whole && follows_whole) { /* as most windows do */
            for (const PixelTap *end = list + taps; list < end; list++)
                *list = (PixelTap){(const char *)list[-taps].pixel + across->stride * image->pixel_bytes,
                                   list[-taps].weight};
            continue;
        }
        follows_whole = is_whole;
        float weight = 1 / (float)(rows.places * columns.places);
        const PixelTap *end = list + taps;
        for (int64_t row = rows.begin; row < rows.end; row++)
            for (int64_t column = columns.begin; column < columns.end; column++)
                *list++ = (PixelTap){pixel_at(image, row, column), weight};
        /* A window at the edge is filled up with what cannot change its result. */
        while (list < end)
            *list++ =
                (PixelTap){pool->takes_largest ? pixel_at(image, rows.begin, columns.begin) : pool->zeros};
    }
}

static Status pooling_prepare(Step *step) {
    CpuResampler pool = {list_windows, .takes_largest = node_is(step->node, "MaxPool")};
    pooling_from_node(step->node, &pool.window);
    pool.taps = pool.window.axes[0].kernel * pool.window.axes[1].kernel;
    pool.counts_padding = attribute_int(step->node, "count_include_pad", 0);
    return keep_resampler(step, &pool);
}

const CpuMethod pooling_method = {
    {"pooling", pooling_applies, pooling_prepare, enqueue_bands}, pooling_lay_out, ONE_TACTIC, resample_band};

/* ---- Resize ---- */

static Status find_resize(Region *region, const Node *node, ResizeTaps taps[2], bool *found) {
    *found = false;
    if (is_image_op(node, "Resize")) TRY(resize_image_taps(region, node, taps, found));
    *found = *found && taps[0].taps <= MAX_TAPS / taps[1].taps;
    return INGOT_OK;
}

/* 0 if the node is not for this method. */
static int64_t count_resize_taps(const Node *node) {
    if (!node_is(node, "Resize")) return 0;
    SCOPED(region_free) Region region = {0};
    ResizeTaps taps[2];
    bool found;
    return find_resize(&region, node, taps, &found) == INGOT_OK && found ? taps[0].taps * taps[1].taps : 0;
}

static bool resize_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    return count_resize_taps(node) > 0 && lay_out_pixels(node, wanted);
}

static bool resize_applies(const Tactic *tactic, const Step *step, Cost *cost) {
    (void)tactic;
    int64_t taps = count_resize_taps(step->node);
    if (taps == 0 || !view_allows(&step->inputs[0], PIXELS) || !view_allows(&step->outputs[0], PIXELS))
        return false;
    ask_for_list(step, taps, cost);
    return true;
}

static void list_neighbours(const Step *step, const Queue *queue, const InputMap *image, int64_t sample,
                            int64_t y, PixelTap *list) {
    (void)queue, (void)sample;
    const ResizeTaps *rows = ((const CpuResampler *)step->state)->resize, columns = rows[1];
    int64_t width = step->outputs[0].shape.dims[3], taps = rows->taps * columns.taps;
    for (int64_t i = 0; i < rows->taps; i++) {
        const char *row = pixel_at(image, rows->indices[y * rows->taps + i], 0);
        float weight = rows->weights[y * rows->taps + i];
        for (int64_t j = 0; j < columns.taps; j++)
            for (int64_t x = 0, entry = j; x < width; x++, entry += columns.taps)
                list[x * taps + i * columns.taps + j] = (PixelTap){
                    row + columns.indices[entry] * image->pixel_bytes, weight * columns.weights[entry]};
    }
}

static Status resize_prepare(Step *step) {
    CpuResampler resizer = {list_neighbours};
    TRY(find_resize(&step->memory, step->node, resizer.resize, &(bool){false}));
    resizer.taps = resizer.resize[0].taps * resizer.resize[1].taps;
    return keep_resampler(step, &resizer);
}

const CpuMethod resize_method = {
    {"resize", resize_applies, resize_prepare, enqueue_bands}, resize_lay_out, ONE_TACTIC, resample_band};

/* ---- Bilinear GridSample ---- */

enum {
    CORNERS = 4
};

static bool is_grid_sample(const Node *node) {
    return is_image_op(node, "GridSample") && node_input(node, 1)->tensor.type == INGOT_FLOAT32 &&
           strcmp(attribute_string(node, "mode", "linear"), "linear") == 0 &&
           strcmp(attribute_string(node, "padding_mode", "zeros"), "reflection") != 0;
}

static bool grid_sample_lay_out(const Node *node, const View *inputs, Access *wanted) {
    (void)inputs;
    if (!is_grid_sample(node)) return false;
    wanted[1] = ANY_LAYOUT;
    return lay_out_pixels(node, wanted);
}

static bool grid_sample_applies(const Tactic *tactic, const Step *step, Cost *cost) {
    (void)tactic;
    if (!is_grid_sample(step->node)) return false;
    ask_for_list(step, CORNERS, cost);
    return true;
}

/* From [-1, 1] to pixels, kept near enough to the image to convert to an integer; NaN lands outside. */
static float grid_to_pixels(const CpuResampler *sampler, float position, int64_t size) {
    float last = (float)(size - 1), margin = sampler->clamps ? 0 : 2;
    float pixels =
        sampler->aligns_corners ? (position + 1) / 2 * last : ((position + 1) * (float)size - 1) / 2;
    return pixels > last + margin ? last + margin : pixels > -margin ? pixels : -margin;
}

static void list_corners(const Step *step, const Queue *queue, const InputMap *image, int64_t sample,
                         int64_t y, PixelTap *list) {
    const CpuResampler *sampler = step->state;
    const int64_t *strides = step->inputs[1].strides;
    const float *points = step_floats(step, queue, 1, sample * strides[0] + y * strides[1]);
    for (int64_t x = 0; x < step->outputs[0].shape.dims[3]; x++) {
        float u = grid_to_pixels(sampler, points[x * strides[2]], image->width);
        float v = grid_to_pixels(sampler, points[x * strides[2] + strides[3]], image->height);
        int64_t left = (int64_t)u - (u < (float)(int64_t)u), top = (int64_t)v - (v < (float)(int64_t)v);
        float across[2] = {(float)(left + 1) - u, u - (float)left},
              down[2] = {(float)(top + 1) - v, v - (float)top};
        for (int corner = 0; corner < CORNERS; corner++) {
            int64_t row = top + corner / 2, column = left + corner % 2;
            bool inside = row >= 0 && row < image->height && column >= 0 && column < image->width;
            *list++ = (PixelTap){inside ? pixel_at(image, row, column) : sampler->zeros,
                                 down[corner / 2] * across[corner % 2]};
        }
    }
}

static Status grid_sample_prepare(Step *step) {
    CpuResampler sampler = {list_corners, CORNERS};
    sampler.aligns_corners = attribute_int(step->node, "align_corners", 0);
    sampler.clamps = strcmp(attribute_string(step->node, "padding_mode", "zeros"), "border") == 0;
    return keep_resampler(step, &sampler);
}

const CpuMethod grid_sample_method = {{"gridsample", grid_sample_applies, grid_sample_prepare, enqueue_bands},
                                      grid_sample_lay_out,
                                      ONE_TACTIC,
                                      resample_band};

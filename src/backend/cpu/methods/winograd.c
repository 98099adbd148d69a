/* 3x3 convolution by Winograd's method; kernels/winograd.c and winograd_int16.c have the transforms.
 * `winograd16` is INT8 widened to int16, not FP16.
 *
 * The output is cut into patches of 2x2 or 4x4 (Winograd's tiles; here a tile is the GEMM's). For a block of
 * patches that fits L2, the inputs are transformed once. Then, panel by panel, each of the 16, 36 or 81
 * positions is a GEMM of patches x channels, whose results are transformed back and go through the epilogue
 * while they are still in cache.
 *
 * With a dilation d, every d-th pixel makes up an undilated image of its own, so a patch just takes its
 * pixels d apart. */
#include "backend/cpu/methods/int8_packing.h"

enum {
    MAX_SPAN = 9,
    MIN_CHANNELS = 8
};

typedef struct Winograd {
    Conv2d conv;
    ConvEpilogue epilogue;
    const WinogradKernels *kernels;
    Panels panels; /* of one position */
    int64_t positions, filter_positions;
    int64_t across, patches, block_patches; /* of one sample */
    int64_t channel_floats;                 /* of a transformed patch at one position */
    int64_t position_floats;                /* of a panel's weights for one position */
    int64_t param_floats;                   /* before a panel's weights */
    int64_t input_plane, acc_plane;         /* from one position to the next */
    size_t indirection_at, zeros_at, inputs_at, acc_at, workspace_bytes;
} Winograd;

/* A power of two between positions would put them all in one set of the cache. */
static int64_t odd_cache_lines(int64_t floats) {
    const int64_t line = MEMORY_ALIGNMENT / sizeof(float);
    return (divide_up(floats, line) | 1) * line;
}

static int64_t whole_panel_floats(const Winograd *w) {
    return w->param_floats + w->filter_positions * w->position_floats;
}

static int64_t weight_floats(const Winograd *w) {
    return panels_count(&w->panels) * whole_panel_floats(w);
}

/* A block's transformed inputs and accumulators share L2 with the weights. If those are too large to stay,
 * each block streams them again, and taller blocks pay that less often. */
static int64_t choose_block(const Winograd *w) {
    int64_t l2 = (int64_t)machine()->l2_bytes, position_bytes = w->positions * (int64_t)sizeof(float);
    int64_t weight_bytes = weight_floats(w) * (int64_t)sizeof(float);
    int64_t patch_bytes = position_bytes * (w->channel_floats + w->panels.tile->columns),
            tile_rows = w->panels.tile->rows;
    int64_t most = weight_bytes <= l2 / 4
                       ? max64(l2 / 8 / patch_bytes, tile_rows)
                       : max64(l2 / 2 / patch_bytes, 25 * w->filter_positions / w->positions);
    return round_up(divide_up(w->patches, divide_up(w->patches, most)), tile_rows);
}

static const WinogradKernels *kernels_of(const Tactic *tactic) {
    if (tactic->method == &winograd2_method.method) return KERNELS(winograd2_kernels, tactic);
    if (tactic->method == &winograd4_method.method) return KERNELS(winograd4_kernels, tactic);
    if (tactic->method == &winograd16_method.method) return KERNELS(winograd16_kernels, tactic);
    return KERNELS(winograd4s2_kernels, tactic);
}

static bool suits(const WinogradKernels *kernels, const WindowAxis *axis) {
    return axis->kernel == 3 && axis->stride == kernels->stride && (axis->dilation == 1 || axis->stride == 1);
}

/* Along one axis, `dilation` neighbouring patches interleave to cover a stretch of size
 * x dilation outputs. */
static int64_t patch_count(const WindowAxis *axis, int64_t size) {
    int64_t stretch = size * axis->dilation;
    return axis->output / stretch * axis->dilation + min64(axis->output % stretch, axis->dilation);
}

static int64_t patch_start(const WindowAxis *axis, int64_t size, int64_t patch) {
    return patch / axis->dilation * size * axis->dilation + patch % axis->dilation;
}

/* How many of the patch's outputs lie in the image. */
static int patch_length(const WindowAxis *axis, int64_t size, int64_t start) {
    return (int)min64(size, divide_up(axis->output - start, axis->dilation));
}

static bool can_run(const WinogradKernels *kernels, const Node *node, const Conv2d *conv) {
    return !conv2d_is_depthwise(conv) && suits(kernels, &conv->y) && suits(kernels, &conv->x) &&
           conv->y.dilation == conv->x.dilation && conv->in_channels >= MIN_CHANNELS &&
           (conv->quantized ? winograd16_is_exact(node, conv) : !has_integer_weights(node));
}

static void plan_workspace(Winograd *w) {
    int64_t acc = w->block_patches * w->panels.tile->columns;
    w->input_plane = odd_cache_lines(w->block_patches * w->channel_floats);
    w->acc_plane = odd_cache_lines(acc + 1); /* a last half vector is read whole */
    w->indirection_at = carve(&w->workspace_bytes, w->block_patches, sizeof(float *));
    w->zeros_at = carve(&w->workspace_bytes, w->conv.in_channels, sizeof(float));
    w->inputs_at = carve(&w->workspace_bytes, w->positions * w->input_plane, sizeof(float));
    w->acc_at = carve(&w->workspace_bytes, w->positions * w->acc_plane, sizeof(float));
}

static bool plan(const Tactic *tactic, const Step *step, Winograd *w) {
    *w = (Winograd){.kernels = kernels_of(tactic)};
    const Conv2d *conv = &w->conv;
    const Tile *tile = tactic->variant;
    if (!cpu_conv_from_node(step->node, &w->conv) || conv->quantized != tile_is_quantized(tile) ||
        !can_run(w->kernels, step->node, conv))
        return false;
    w->panels = conv_panels(conv, tile);
    w->panels.taps = 1;
    w->positions = (int64_t)w->kernels->span * w->kernels->span;
    w->filter_positions = (int64_t)w->kernels->filters * w->kernels->filters;
    w->across = patch_count(&conv->x, w->kernels->size);
    w->patches = w->across * patch_count(&conv->y, w->kernels->size);
    int64_t lanes = KERNELS(gemm_kernels, tactic)->lanes,
            steps = conv->quantized ? int16_steps(conv->in_channels) : conv->in_channels;
    w->channel_floats = round_up(steps, lanes);
    w->position_floats = conv->quantized ? steps * tile->columns : panel_floats(&w->panels);
    w->param_floats = conv->quantized ? CHANNEL_PARAM_ROWS * tile->columns : 0;
    w->block_patches = choose_block(w);
    plan_workspace(w);
    return w->position_floats % lanes == 0; /* weights are transformed in whole vectors */
}

static bool applies(const Tactic *tactic, const Step *step, Cost *cost) {
    Winograd w;
    if (!plan(tactic, step, &w)) return false;
    /* A transform's cost per vector and position, which at stride 2 no longer fit the registers; and the
     * floats of weights that arrive from memory in the time of a multiply-add, which is shorter for a short
     * vector. INT8 counts fewer, as its weights grow eightfold. */
    const double lanes = KERNELS(gemm_kernels, tactic)->lanes,
                 transform_cycles = w.kernels->stride == 1 ? 5 : 8,
                 streamed_floats = w.conv.quantized ? 1.5
                                   : lanes == 16    ? 2.5
                                                    : 1.25;
    double vectors = (double)(w.channel_floats + w.conv.out_channels) / lanes;
    cost->cycles = (double)w.positions * (panels_cycles(tactic, &w.panels, w.patches) +
                                          (double)w.patches * vectors * transform_cycles) +
                   (double)weight_floats(&w) / streamed_floats;
    cost->thread_bytes = w.workspace_bytes;
    return true;
}

/* As [panel][position][input channel][column]. */
static Status pack(const Step *step, void *packed) {
    const Winograd *w = step->state;
    if (w->conv.quantized) return winograd16_pack(step, &w->conv, w->panels.tile->columns, packed);
    int64_t floats = w->position_floats;
    for (int64_t panel = 0; panel < panels_count(&w->panels); panel++) {
        SCOPED_POINTER(memory_free) float *taps = memory_alloc_zeroed(9 * (size_t)floats, sizeof(float));
        TRY_ALLOC(taps);
        conv_pack_panel(step, &w->conv, &w->panels, panel, taps);
        w->kernels->transform_weights(taps, floats, (float *)packed + panel * w->filter_positions * floats,
                                      floats);
    }
    return INGOT_OK;
}

static Status prepare(Step *step) {
    Winograd w;
    plan(step->tactic, step, &w);
    w.epilogue = conv_epilogue(step->node, &w.conv);
    TRY(KEEP_STATE(step, &w));
    const char *format = region_format(&step->memory, "%s %d %ld", step->tactic->method->name,
                                       w.panels.tile->columns, (long)w.conv.groups);
    return pack_weights(step, format, weight_floats(&w) * (int64_t)sizeof(float), pack);
}

static void transform_inputs(const Winograd *w, const PaddedImage *image, int64_t first, int64_t count,
                             const CpuWorker *worker) {
    const void **indirection = WORKSPACE_AT(worker, w->indirection_at), *pixels[MAX_SPAN * MAX_SPAN];
    float *inputs = WORKSPACE_AT(worker, w->inputs_at);
    const WindowAxis *y = &w->conv.y, *x = &w->conv.x;
    int64_t size = w->kernels->size, span = w->kernels->span;
    for (int64_t i = 0; i < count; i++, inputs += w->channel_floats) {
        int64_t top = patch_start(y, size, (first + i) / w->across) * y->stride;
        int64_t left = patch_start(x, size, (first + i) % w->across) * x->stride;
        for (int64_t row = 0; row < span; row++)
            padded_row(image, top + row * y->dilation, left, x->dilation, span, pixels + row * span);
        w->kernels->transform_input(pixels, w->conv.in_channels, inputs, w->input_plane);
        indirection[i] = inputs;
    }
    indirection_pad(indirection, count, 1, w->panels.tile);
}

/* Adds what lies under the patches from `first` up to `end`. `patch` is the first patch's part of the map. */
static void list_patches(const Winograd *w, PrefetchList *ahead, int64_t first, int64_t end,
                         PrefetchArea patch, int64_t height) {
    if ((size_t)(height * patch.row_step) <= machine()->l2_bytes / 4 || w->conv.x.dilation > 1) return;
    for (int64_t count; first < end; first += count) {
        int64_t top = first / w->across * patch.rows, left = first % w->across;
        count = min64(end - first, w->across - left);
        PrefetchArea area = patch;
        area.start += (size_t)(top * patch.row_step + left * patch.pixels * patch.pixel_step);
        area.rows = min64(patch.rows, height - top);
        area.pixels *= count;
        prefetch_list_add(ahead, area);
    }
}

static PrefetchArea output_patch(const Winograd *w, const void *start, int64_t stride, int64_t columns,
                                 QuantParams quant, bool to_write) {
    int64_t size = w->kernels->size, step = stride * stored_size(quant);
    return (PrefetchArea){
        (uintptr_t)start, size, w->conv.x.output * step, size, step, columns * stored_size(quant), to_write};
}

/* The transforms would wait for a large map. So while a panel is multiplied, its outputs and residuals are
 * fetched, and its share of the next block's new inputs. */
static void list_prefetches(const Winograd *w, const PaddedImage *image, const OutputParams *output,
                            int64_t first, int64_t count, int64_t panel, PrefetchList *ahead) {
    int64_t panels = panels_count(&w->panels), next = first + count,
            side = (int64_t)w->kernels->size * w->kernels->stride;
    int64_t shared_rows = w->kernels->span - side - image->top; /* with the patches above */
    PrefetchArea input = {(uintptr_t)image->rows.start + (size_t)(shared_rows * image->rows.row_bytes),
                          side,
                          image->rows.row_bytes,
                          side,
                          image->pixel_bytes,
                          (int64_t)conv_pixel_bytes(&w->conv)};
    ahead->count = 0;
    ahead->lines = ahead->pixel = 0;
    list_patches(w, ahead, next + count * panel / panels,
                 min64(next + count * (panel + 1) / panels, w->patches), input, image->height);
    list_patches(w, ahead, first, next,
                 output_patch(w, output->out, output->out_stride, output->columns, output->out_quant, true),
                 w->conv.y.output);
    if (output->residual)
        list_patches(w, ahead, first, next,
                     output_patch(w, output->residual, output->residual_stride, output->columns,
                                  output->residual_quant, false),
                     w->conv.y.output);
}

/* An int16 tile reads channel parameters in front of each position. With raw accumulators and a zero point of
 * 0, what it finds there does not count. */
static void multiply_positions(const Step *step, const float *weights, int64_t panel, int64_t count,
                               PrefetchList *ahead, const CpuWorker *worker) {
    const Winograd *w = step->state;
    const Panels *panels = &w->panels;
    int64_t floats = w->position_floats, width = panels->tile->columns, span = w->kernels->span,
            filters = w->kernels->filters;
    int64_t group_offset = panel / panels_per_group(panels) * panels->depth,
            lines = divide_up(ahead->lines, w->positions);
    float *acc = WORKSPACE_AT(worker, w->acc_at);
    GemmJob job = {WORKSPACE_AT(worker, w->indirection_at),
                   weights,
                   count,
                   1,
                   panels->depth,
                   .output = {.out_stride = width, .columns = width, .raw_accumulators = true},
                   .ahead_bytes = (size_t)floats * sizeof(float)};
    for (int64_t top = 0; top < filters; top++) {
        for (int64_t left = 0; left < filters; left++, job.panel = (const float *)job.panel + floats) {
            job.ahead = (uintptr_t)job.panel + job.ahead_bytes;
            for (int64_t y = top; y < (top + 1 < filters ? top + 1 : span); y++) {
                for (int64_t x = left; x < (left + 1 < filters ? left + 1 : span); x++) {
                    job.offset = group_offset + (y * span + x) * w->input_plane;
                    job.output.out = acc + (y * span + x) * w->acc_plane;
                    if (lines > 0) KERNELS(prefetch_kernels, step->tactic)->fetch(ahead, lines);
                    panels->tile->multiply(&job);
                }
            }
        }
    }
}

static void transform_outputs(const Winograd *w, const float *weights, const OutputParams *output,
                              int64_t first, int64_t count, const CpuWorker *worker) {
    const WindowAxis *y = &w->conv.y, *x = &w->conv.x;
    int64_t size = w->kernels->size;
    PatchJob job = {WORKSPACE_AT(worker, w->acc_at), weights, w->acc_plane, x->output, .output = *output};
    job.output.out_stride *= x->dilation;
    job.output.residual_stride *= x->dilation;
    for (int64_t i = 0; i < count; i++, job.acc += w->panels.tile->columns) {
        int64_t top = patch_start(y, size, (first + i) / w->across),
                left = patch_start(x, size, (first + i) % w->across);
        OutputParams corner = output_from(output, top * x->output + left, 0);
        job.output.out = corner.out;
        job.output.residual = corner.residual;
        job.height = patch_length(y, size, top);
        job.width = patch_length(x, size, left);
        w->kernels->transform_output(&job);
    }
}

/* A unit is one block times one panel. */
static void convolve_range(const Step *step, const Queue *queue, int64_t begin, int64_t end,
                           CpuWorker *worker) {
    const Winograd *w = step->state;
    int64_t panels = panels_count(&w->panels), per_sample = divide_up(w->patches, w->block_patches);
    for (int64_t unit = begin; unit < end; unit++) {
        int64_t block = unit / panels, panel = unit % panels;
        Band band = whole_band(step, queue, block / per_sample);
        int64_t first = block % per_sample * w->block_patches,
                count = min64(w->block_patches, w->patches - first);
        PaddedImage image = conv_input(step, queue, &w->conv, &band, WORKSPACE_AT(worker, w->zeros_at));
        if (worker->holds != block) transform_inputs(w, &image, first, count, worker);
        worker->holds = block;
        const float *weights = (const float *)step->packed + panel * whole_panel_floats(w);
        OutputParams whole = conv_output(step, queue, &w->conv, &w->epilogue, &band, 0),
                     output = panel_output(&w->panels, &whole, panel);
        PrefetchList ahead;
        list_prefetches(w, &image, &output, first, count, panel, &ahead);
        multiply_positions(step, weights, panel, count, &ahead, worker);
        transform_outputs(w, weights, &output, first, count, worker);
    }
}

static Status enqueue(const Step *step, Queue *queue) {
    const Winograd *w = step->state;
    return cpu_parallel(step, queue, convolve_range,
                        w->conv.batch * divide_up(w->patches, w->block_patches) * panels_count(&w->panels));
}

const CpuMethod winograd2_method = {
    {"winograd2", applies, prepare, enqueue, conv_step_cycles}, NULL, PER_TILE};
const CpuMethod winograd4_method = {
    {"winograd4", applies, prepare, enqueue, conv_step_cycles}, NULL, PER_TILE};
const CpuMethod winograd4s2_method = {
    {"winograd4s2", applies, prepare, enqueue, conv_step_cycles}, NULL, PER_TILE};
const CpuMethod winograd16_method = {
    {"winograd16", applies, prepare, enqueue, conv_step_cycles}, NULL, PER_INT16_TILE};

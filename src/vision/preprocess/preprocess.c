#include "vision/preprocess/preprocess.h"

#include <string.h>

#include "base/arith.h"
#include "base/half.h"
#include "base/memory.h"
#include "vision/pixel_format.h"
#include "vision/preprocess/rows.h"

enum {
    BAND_ROWS = 16, /* of the input, in one task */
    CACHE_LINE = 64
};

/* One thread's rows. */
typedef struct RowBuffers {
    Pixel *source;       /* a converted row of the frame, and one more pixel for a tap without weight */
    Pixel *left, *right; /* the two taps of each linear pixel */
    Pixel *result;
    int32_t *sums;
    char *ring;         /* rows resized horizontally, which the next rows of the input often need again */
    int64_t *ring_rows; /* the row of the frame that each slot holds */
} RowBuffers;

/* How one channel of the input comes from a pixel. */
typedef struct ChannelNormalizer {
    int shift;
    float gain, bias;
    uint16_t table[256]; /* the bits for each level, where the input is not float32 */
    float pad;
    uint16_t pad_bits;
} ChannelNormalizer;

typedef struct PreprocessPass {
    const Preprocess *job;
    const RowKernels *kernels;
    Taps y, x;
    bool only_gathers;
    int64_t begin, end;     /* the columns of the frame that are read */
    uint16_t *lane_weights; /* as blend_columns takes them */
    size_t slot_bytes;
    RowBuffers *buffers;
    int channel_count;
    ChannelNormalizer channels[3];
    char *out;
} PreprocessPass;

/* ---- Scratch ---- */

/* Hands out aligned pieces of `base`; without one it only counts. */
typedef struct BumpAllocator {
    char *base;
    size_t used;
} BumpAllocator;

static void *bump_alloc(BumpAllocator *bump, int64_t count, size_t size) {
    void *piece = bump->base ? bump->base + bump->used : NULL;
    size_t bytes;
    bool fits = CHECKED_MUL(count, size, &bytes) && CHECKED_ADD(bytes, MEMORY_ALIGNMENT - 1, &bytes) &&
                CHECKED_ADD(bump->used, bytes / MEMORY_ALIGNMENT * MEMORY_ALIGNMENT, &bump->used);
    if (!fits) bump->used = SIZE_MAX;
    return piece;
}

static Taps allocate_taps(BumpAllocator *bump, const AxisPlacement *span, Interpolation interpolation) {
    Taps taps = taps_measure(span, interpolation);
    taps.first = bump_alloc(bump, taps.count, sizeof(int32_t));
    taps.used = bump_alloc(bump, taps.count, sizeof(int32_t));
    taps.weights = bump_alloc(bump, taps.count, (size_t)taps.width * sizeof(int32_t));
    return taps;
}

static void allocate_pass(BumpAllocator *bump, PreprocessPass *pass, int threads) {
    const Preprocess *job = pass->job;
    pass->y = allocate_taps(bump, &job->placement.y, job->recipe->interpolation);
    pass->x = allocate_taps(bump, &job->placement.x, job->recipe->interpolation);
    int64_t count = pass->x.count;
    pass->lane_weights = bump_alloc(bump, count, 8 * sizeof(uint16_t));
    pass->slot_bytes =
        (size_t)round_up(count * (is_filter(job->recipe->interpolation) ? 4 : 8), MEMORY_ALIGNMENT);
    pass->buffers = bump_alloc(bump, threads, sizeof(RowBuffers));
    for (int thread = 0; thread < threads; thread++) {
        RowBuffers buffers;
        buffers.source = bump_alloc(bump, job->placement.x.frame + 1, sizeof(Pixel));
        buffers.left = bump_alloc(bump, count, sizeof(Pixel));
        buffers.right = bump_alloc(bump, count, sizeof(Pixel));
        buffers.result = bump_alloc(bump, count, sizeof(Pixel));
        buffers.sums = bump_alloc(bump, count, 4 * sizeof(int32_t));
        buffers.ring = bump_alloc(bump, pass->y.width, pass->slot_bytes);
        buffers.ring_rows = bump_alloc(bump, pass->y.width, sizeof(int64_t));
        if (pass->buffers) pass->buffers[thread] = buffers;
    }
}

size_t preprocess_scratch_bytes(const Preprocess *job, int threads) {
    BumpAllocator counter = {0};
    PreprocessPass pass = {.job = job};
    allocate_pass(&counter, &pass, threads);
    return counter.used;
}

/* ---- Resizing ---- */

static void convert_row(const PreprocessPass *pass, const RowBuffers *buffers, int64_t row) {
    pass->kernels->convert(&pass->job->frame, row, pass->begin, pass->end, buffers->source);
    if (pass->channel_count == 1)
        pass->kernels->to_gray(buffers->source + pass->begin, pass->end - pass->begin);
}

/* A row of the frame at the input's width: pixels for a filter, wide samples for linear resizing. */
static const void *horizontally_resized_row(const PreprocessPass *pass, const RowBuffers *buffers,
                                            int64_t row) {
    row = clamp64(row, 0, pass->job->placement.y.frame - 1);
    int64_t slot = row % pass->y.width;
    void *out = buffers->ring + (size_t)slot * pass->slot_bytes;
    if (buffers->ring_rows[slot] == row) return out;
    buffers->ring_rows[slot] = row;
    convert_row(pass, buffers, row);
    if (is_filter(pass->job->recipe->interpolation)) {
        pass->kernels->filter_columns(buffers->source, &pass->x, out);
    } else {
        pass->kernels->gather(buffers->source, pass->x.first, pass->x.count, buffers->left);
        pass->kernels->gather(buffers->source + 1, pass->x.first, pass->x.count, buffers->right);
        pass->kernels->blend_columns(buffers->left, buffers->right, pass->lane_weights, pass->x.count, out);
    }
    return out;
}

/* The usual camera case: shrinking 1080p to 640 keeps one pixel in three. */
static bool gathers_before_converting(const PreprocessPass *pass) {
    return pass->only_gathers && pass->channel_count == 3 && pass->end - pass->begin >= 2 * pass->x.count &&
           pixel_formats[pass->job->frame.format].plane_count == 2;
}

static void prefetch_frame_row(const ingot_frame *frame, int64_t y) {
    for (int plane = 0; plane < pixel_formats[frame->format].plane_count; plane++) {
        const uint8_t *row = frame_row(frame, plane, y);
        for (size_t at = 0, end = plane_row_bytes(frame->format, plane, frame->width); at < end;
             at += CACHE_LINE)
            __builtin_prefetch(row + at, 0, 2);
    }
}

/* A new frame is in no cache, and the processor does not foresee which rows shrinking will skip. */
static void prefetch_for_row(const PreprocessPass *pass, int64_t i) {
    if (i >= pass->y.count || is_filter(pass->job->recipe->interpolation)) return;
    for (int64_t k = 0; k < (pass->only_gathers ? 1 : pass->y.used[i]); k++)
        prefetch_frame_row(&pass->job->frame, clamp64(pass->y.first[i] + k, 0, pass->job->frame.height - 1));
}

/* Leaves visible row `i` of the resized picture in `buffers->result`. */
static void resize_row(const PreprocessPass *pass, const RowBuffers *buffers, int64_t i) {
    const RowKernels *kernels = pass->kernels;
    const int32_t *weights = pass->y.weights + i * pass->y.width;
    int64_t first = pass->y.first[i], used = pass->y.used[i], count = pass->x.count;
    prefetch_for_row(pass, i + 1);
    if (gathers_before_converting(pass)) {
        kernels->gather_semiplanar(&pass->job->frame, max64(first, 0), pass->x.first, count, buffers->result);
    } else if (pass->only_gathers) {
        convert_row(pass, buffers, max64(first, 0));
        kernels->gather(buffers->source, pass->x.first, count, buffers->result);
    } else if (is_filter(pass->job->recipe->interpolation)) {
        memset(buffers->sums, 0, (size_t)count * 4 * sizeof(int32_t));
        for (int64_t k = 0; k < used; k++)
            kernels->add_row(horizontally_resized_row(pass, buffers, first + k), weights[k], count,
                             buffers->sums);
        kernels->round_sums(buffers->sums, count, buffers->result);
    } else {
        const uint16_t *upper = horizontally_resized_row(pass, buffers, first);
        const uint16_t *lower = horizontally_resized_row(pass, buffers, first + used - 1);
        kernels->blend_rows(upper, lower, (uint16_t)weights[0], (uint16_t)weights[1], count, buffers->result);
    }
}

/* ---- Normalizing ---- */

/* The bits of a float16 or integer element. */
static uint16_t element_bits(const Recipe *recipe, Type type, float value) {
    if (type == INGOT_FLOAT16) return half_from_float(value);
    ingot_quantization q = recipe->quantization.scale > 0 ? recipe->quantization : (ingot_quantization){1, 0};
    float levels = ingot_type_size(type) == 1 ? 256 : 65536;
    float lowest = type == INGOT_INT8 || type == INGOT_INT16 ? -levels / 2 : 0;
    return (uint16_t)(int32_t)fminf(fmaxf(rintf(value / q.scale) + (float)q.zero_point, lowest),
                                    lowest + levels - 1);
}

static void prepare_channel(const Recipe *recipe, Type type, int c, ChannelNormalizer *channel) {
    channel->shift = 8 * (recipe->color == MODEL_BGR ? 2 - c : c);
    channel->gain = (float)(1 / ((double)recipe->scale * recipe->std[c]));
    channel->bias = -recipe->mean[c] / recipe->std[c];
    channel->pad = recipe->pad_color[c] * channel->gain + channel->bias;
    for (int level = 0; type != INGOT_FLOAT32 && level < 256; level++)
        channel->table[level] = element_bits(recipe, type, (float)level * channel->gain + channel->bias);
    if (type != INGOT_FLOAT32) channel->pad_bits = element_bits(recipe, type, channel->pad);
}

void preprocess_levels(const Preprocess *job, int c, uint32_t *levels, uint32_t *padding) {
    ChannelNormalizer channel;
    prepare_channel(job->recipe, job->type, c, &channel);
    bool is_wide = job->type == INGOT_FLOAT32;
    for (int level = 0; level < 256; level++)
        levels[level] =
            is_wide ? (FloatBits){(float)level * channel.gain + channel.bias}.bits : channel.table[level];
    *padding = is_wide ? (FloatBits){channel.pad}.bits : channel.pad_bits;
}

/* Both write `count` elements, `step` apart. */
static void write_padding(const PreprocessPass *pass, const ChannelNormalizer *channel, int64_t count,
                          void *out, int64_t step) {
    Type type = pass->job->type;
    uint16_t bits = channel->pad_bits;
    if (type == INGOT_FLOAT32) {
        pass->kernels->fill_floats(channel->pad, count, out, step);
    } else if (ingot_type_size(type) == 2) {
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)out)[i * step] = bits;
    } else {
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)out)[i * step] = (uint8_t)bits;
    }
}

static void write_pixels(const PreprocessPass *pass, const ChannelNormalizer *channel, const Pixel *pixels,
                         int64_t count, void *out, int64_t step) {
    int shift = channel->shift;
    if (pass->job->type == INGOT_FLOAT32) {
        pass->kernels->to_floats(pixels, count, shift, channel->gain, channel->bias, out, step);
    } else if (ingot_type_size(pass->job->type) == 2) {
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)out)[i * step] = channel->table[pixels[i] >> shift & 255];
    } else {
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)out)[i * step] = (uint8_t)channel->table[pixels[i] >> shift & 255];
    }
}

/* Row `y` of the input: padding, `count` pixels, padding. */
static void write_row(const PreprocessPass *pass, int64_t y, const Pixel *pixels, int64_t count) {
    Type type = pass->job->type;
    int64_t height = pass->job->placement.y.input, width = pass->job->placement.x.input;
    bool planar = pass->job->recipe->layout == LAYOUT_NCHW;
    int64_t step = planar ? 1 : pass->channel_count, size = (int64_t)ingot_type_size(type);
    int64_t before = pass->x.start, after = width - before - count;
    for (int c = 0; c < pass->channel_count; c++) {
        const ChannelNormalizer *channel = &pass->channels[c];
        char *row = pass->out + (planar ? (c * height + y) * width : y * width * step + c) * size;
        write_padding(pass, channel, before, row, step);
        write_pixels(pass, channel, pixels, count, row + before * step * size, step);
        if (after > 0) write_padding(pass, channel, after, row + (before + count) * step * size, step);
    }
}

/* ---- The pass ---- */

static void run_band(void *context, int64_t band, int thread) {
    const PreprocessPass *pass = context;
    const RowBuffers *buffers = &pass->buffers[thread];
    int64_t end = min64((band + 1) * BAND_ROWS, pass->job->placement.y.input);
    for (int64_t y = band * BAND_ROWS; y < end; y++) {
        bool shows_picture = y >= pass->y.start && y < pass->y.start + pass->y.count;
        if (shows_picture) resize_row(pass, buffers, y - pass->y.start);
        write_row(pass, y, buffers->result, shows_picture ? pass->x.count : 0);
    }
}

static void prepare_taps(PreprocessPass *pass) {
    const Preprocess *job = pass->job;
    Interpolation interpolation = job->recipe->interpolation;
    Taps *x = &pass->x;
    taps_fill(&pass->y, &job->placement.y, interpolation, false);
    taps_fill(x, &job->placement.x, interpolation, true);
    pass->only_gathers = taps_only_gather(&pass->y) && taps_only_gather(x);
    pass->begin = x->first[0] & ~1;
    pass->end = min64(x->first[x->count - 1] + x->width, job->placement.x.frame);
    for (int64_t i = 0; !is_filter(interpolation) && i < 4 * x->count; i++) {
        pass->lane_weights[i] = (uint16_t)x->weights[i / 4 * 2];
        pass->lane_weights[4 * x->count + i] = (uint16_t)x->weights[i / 4 * 2 + 1];
    }
}

void preprocess_run(const Preprocess *job, Pool *pool, void *scratch, void *out) {
    PreprocessPass pass = {.job = job, .kernels = ISA_PICK(row_kernels, job->isa), .out = out};
    allocate_pass(&(BumpAllocator){.base = scratch}, &pass, pool_threads(pool));
    prepare_taps(&pass);
    pass.channel_count = job->recipe->color == MODEL_GRAY ? 1 : 3;
    for (int c = 0; c < pass.channel_count; c++)
        prepare_channel(job->recipe, job->type, c, &pass.channels[c]);
    for (int thread = 0; thread < pool_threads(pool); thread++) {
        pass.buffers[thread].source[pass.end] = 0;
        for (int64_t slot = 0; slot < pass.y.width; slot++)
            pass.buffers[thread].ring_rows[slot] = -1;
    }
    pool_run(pool, run_band, &pass, divide_up(job->placement.y.input, BAND_ROWS));
}

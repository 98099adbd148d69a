#include "quant/moments.h"

#include <string.h>

#include "base/random.h"
#include "ops/window.h"
#include "quant/floats.h"

enum {
    TILE = 4 * FLOATS
};

Status moments_start(Moments *moments, int64_t columns, int64_t groups, int64_t taps) {
    int64_t block = min64(columns, taps > MOMENTS_BLOCK ? MOMENTS_BLOCK : MOMENTS_BLOCK / taps * taps);
    *moments = (Moments){columns, groups, block, round_up(block, TILE)};
    TRY_ALLOC(moments->sums = memory_alloc_zeroed((size_t)(groups * columns), sizeof(float)));
    TRY_ALLOC(moments->products =
                  memory_alloc_zeroed((size_t)(groups * columns * moments->stride), sizeof(float)));
    return INGOT_OK;
}

void moments_free(Moments *moments) {
    memory_free(moments->sums);
    memory_free(moments->products);
    *moments = (Moments){0};
}

/* A tile may reach past the last column. */
static int64_t patch_stride(const Moments *moments) {
    return moments->groups * moments->columns + TILE;
}

size_t moments_scratch_floats(const Moments *moments) {
    return (size_t)(MOMENTS_PATCHES * patch_stride(moments));
}

/* The window has three axes, of which the first has one tap. */
static void gather_patch(const Window *window, const Tensor *input, int64_t position, float *patch) {
    const WindowAxis *y = &window->axes[1], *x = &window->axes[2];
    int64_t channels = input->shape.dims[1], plane = y->input * x->input, taps = y->kernel * x->kernel;
    const float *image = (const float *)input->data + position / (y->output * x->output) * channels * plane;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t row =
            position / x->output % y->output * y->stride - y->pad_begin + tap / x->kernel * y->dilation;
        int64_t column = position % x->output * x->stride - x->pad_begin + tap % x->kernel * x->dilation;
        bool inside = row >= 0 && row < y->input && column >= 0 && column < x->input;
        for (int64_t c = 0; c < channels; c++)
            patch[c * taps + tap] = inside ? image[c * plane + row * x->input + column] : 0;
    }
}

/* One patch from each of `wanted` equal stretches of the positions. Returns how many there are. */
static int64_t gather_patches(const Moments *moments, const Node *node, const Tensor *input, int64_t wanted,
                              float *patches) {
    Window window = {0};
    int64_t positions = shape_count(&input->shape) / moments->columns, stride = patch_stride(moments);
    if (node_is(node, "Conv")) {
        if (window_from_node(node, &input->shape, &node_input(node, 1)->tensor.shape, &window) != INGOT_OK)
            return 0;
        window = window_in_3d(&window);
        positions = input->shape.dims[0] * window.axes[1].output * window.axes[2].output;
    }
    int64_t count = min64(min64(wanted, MOMENTS_PATCHES), positions);
    uint64_t state = (uint64_t)moments->count;
    for (int64_t i = 0; i < count; i++) {
        int64_t begin = positions * i / count, end = positions * (i + 1) / count;
        int64_t position = begin + (int64_t)(random_next(&state) % (uint64_t)(end - begin));
        float *patch = patches + i * stride;
        if (window.rank)
            gather_patch(&window, input, position, patch);
        else
            memcpy(patch, (const float *)input->data + position * moments->columns,
                   (size_t)moments->columns * sizeof(float));
        memset(patch + stride - TILE, 0, TILE * sizeof(float));
    }
    return count;
}

static void add_tile(const float *column, const float *others, int64_t count, int64_t stride,
                     float *products) {
    Floats a = {0}, b = {0}, c = {0}, d = {0};
    for (int64_t i = 0; i < count; i++) {
        const Floats *other = (const Floats *)(others + i * stride);
        float x = column[i * stride];
        a += x * other[0], b += x * other[1], c += x * other[2], d += x * other[3];
    }
    Floats *sums = (Floats *)products;
    sums[0] += a, sums[1] += b, sums[2] += c, sums[3] += d;
}

void moments_add(Moments *moments, const Node *node, const Tensor *input, int64_t wanted, float *scratch) {
    int64_t count = gather_patches(moments, node, input, wanted, scratch), stride = patch_stride(moments);
    for (int64_t column = 0; column < moments->groups * moments->columns; column++) {
        int64_t place = column % moments->columns % moments->block;
        for (int64_t other = 0; other <= place; other += TILE)
            add_tile(scratch + column, scratch + column - place + other, count, stride,
                     moments->products + column * moments->stride + other);
        float sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum += scratch[i * stride + column];
        moments->sums[column] += sum;
    }
    moments->count += count;
}

#include "backend/cpu/methods/int8_packing.h"

#include <stdlib.h>
#include <string.h>

static float filter_param(const Node *node, int input, int64_t filter) {
    return node_input(node, input) ? ((const float *)node_input(node, input)->tensor.data)[filter] : 0;
}

void read_int8_filter(const Node *node, int64_t filter, int16_t *weights, void *params, int64_t apart) {
    const Tensor *all = &node_input(node, 1)->tensor;
    const Value *zeros = node_input(node, WEIGHT_ZERO_POINT_INPUT);
    int64_t count = shape_product(&all->shape, 1, all->shape.rank);
    const int8_t *quantized = (const int8_t *)all->data + filter * count;
    int32_t zero = zeros ? ((const int8_t *)zeros->tensor.data)[filter] : 0, sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += weights[i] = (int16_t)(quantized[i] - zero);
    if (!params) return;
    *(int32_t *)params = sum;
    ((float *)params)[apart] = filter_param(node, WEIGHT_SCALE_INPUT, filter);
    ((float *)params)[2 * apart] = filter_param(node, BIAS_INPUT, filter);
}

typedef struct Int8Packer {
    const Node *node;
    const Conv2d *conv;
    const Panels *panels;
    int64_t pixel_depth;
    int pair_limit;
    int16_t *filter;  /* one, as the model has it */
    int16_t *pending; /* what is left to place of a panel: [column][tap][depth] */
    char *packed;     /* NULL while only counting */
} Int8Packer;

static void gather_panel(const Int8Packer *p, int64_t panel, char *params) {
    const Conv2d *conv = p->conv;
    const Panels *panels = p->panels;
    int64_t width = panels->tile->columns, length = panels->taps * panels->depth, window = conv2d_taps(conv);
    int64_t inputs = conv->in_channels / conv->groups, outputs = conv->out_channels / conv->groups;
    int64_t first = panel % panels_per_group(panels) * width;
    memset(p->pending, 0, (size_t)(width * length) * sizeof(int16_t));
    for (int64_t i = 0; i < width && first + i < panels->columns; i++) {
        int64_t filter = panel / panels_per_group(panels) * panels->columns + first + i;
        read_int8_filter(p->node, filter, p->filter, params ? params + i * QUAD : NULL, width);
        int16_t *column = p->pending + i * length + (first + i) / outputs * inputs;
        for (int64_t tap = 0; tap < window; tap++)
            for (int64_t input = 0; input < inputs; input++)
                column[tap * p->pixel_depth + input] = p->filter[input * window + tap];
    }
}

/* Moves as much of a pair of weights as one step can take. */
static inline void take_pair(int16_t pending[2], int limit, int8_t taken[2]) {
    int first = (int)clamp64(pending[0], INT8_MIN, INT8_MAX);
    int second = (int)clamp64(clamp64(pending[1], INT8_MIN, INT8_MAX), -limit - first, limit - first);
    taken[0] = (int8_t)first;
    taken[1] = (int8_t)second;
    pending[0] = (int16_t)(pending[0] - first);
    pending[1] = (int16_t)(pending[1] - second);
}

/* Fills one row of quads, if `row` is not NULL. Returns whether any of those weights is still pending. */
static bool take_step(const Int8Packer *p, int64_t tap, int64_t k, char *row) {
    int64_t length = p->panels->taps * p->panels->depth;
    uint64_t left = 0;
    for (int64_t column = 0; column < p->panels->tile->columns; column++) {
        int16_t *quad = p->pending + column * length + tap * p->panels->depth + k;
        int8_t taken[QUAD];
        take_pair(quad, p->pair_limit, taken);
        take_pair(quad + 2, p->pair_limit, taken + 2);
        if (row) memcpy(row + column * QUAD, taken, QUAD);
        left |= (uint64_t)(quad[0] | quad[1] | quad[2] | quad[3]);
    }
    return left != 0;
}

/* Returns the number of extra steps. */
static int32_t pack_panel(const Int8Packer *p, int64_t panel) {
    const Panels *panels = p->panels;
    int64_t row_bytes = (int64_t)QUAD * panels->tile->columns, whole = panels->depth / QUAD;
    char *start = p->packed ? p->packed + panel * panel_bytes(panels) : NULL;
    int64_t regular = (int64_t)sizeof(ExtraStep) + CHANNEL_PARAM_ROWS * row_bytes,
            extra = regular + panels->taps * whole * row_bytes;
    ExtraStep header = {0};
    gather_panel(p, panel, start ? start + sizeof(ExtraStep) : NULL);
    for (int64_t tap = 0; tap < panels->taps; tap++) {
        for (int64_t step = 0; step < divide_up(panels->depth, QUAD); step++) {
            int64_t k =
                min64(step * QUAD, panels->depth - QUAD); /* a last, partial quad overlaps the one before */
            bool pending = step == whole || take_step(p, tap, k, start ? start + regular : NULL);
            if (step < whole) regular += row_bytes;
            for (; pending; header.count++, extra += (int64_t)sizeof(ExtraStep) + row_bytes) {
                if (start)
                    memcpy(start + extra, &(ExtraStep){.tap = (int32_t)tap, .k = (int32_t)k},
                           sizeof(ExtraStep));
                pending = take_step(p, tap, k, start ? start + extra + sizeof(ExtraStep) : NULL);
            }
        }
    }
    if (start) memcpy(start, &header, sizeof header);
    return header.count;
}

static void pack_int16_panel(const Int8Packer *p, int64_t panel) {
    int64_t width = p->panels->tile->columns, length = p->panels->taps * p->panels->depth;
    char *params = p->packed + panel * panel_bytes(p->panels);
    int16_t *pairs = (int16_t *)(params + CHANNEL_PARAM_ROWS * width * QUAD);
    gather_panel(p, panel, params);
    for (int64_t column = 0; column < width; column++)
        for (int64_t k = 0; k < length; k++)
            pairs[(k / 2 * width + column) * 2 + k % 2] = p->pending[column * length + k];
}

static Status pack_panels(const Step *step, Int8Packer p, int64_t *most_extras) {
    int64_t length = p.panels->taps * p.panels->depth;
    TRY_ALLOC(p.filter = memory_alloc((size_t)((p.panels->tile->columns + 1) * length), sizeof(int16_t)));
    p.pending = p.filter + length;
    p.pair_limit = DOT_KERNELS(gemm_int8_kernels, step->tactic)->pair_limit;
    for (int64_t panel = 0; panel < panels_count(p.panels); panel++)
        if (p.panels->tile->kind == TILE_INT16)
            pack_int16_panel(&p, panel);
        else
            *most_extras = max64(*most_extras, pack_panel(&p, panel));
    memory_free(p.filter);
    return INGOT_OK;
}

Status int8_panels_measure(const Step *step, const Conv2d *conv, int64_t pixel_depth, Panels *panels) {
    int64_t extras = 0, row_bytes = (int64_t)QUAD * panels->tile->columns;
    if (panels->tile->kind == TILE_INT16) {
        int64_t steps = int16_steps(panels->taps * panels->depth) - panels->taps * (panels->depth / 2);
        panels->more_bytes = (steps + CHANNEL_PARAM_ROWS) * row_bytes;
        return INGOT_OK;
    }
    if (node_input(step->node, WEIGHT_ZERO_POINT_INPUT) || panels->depth % QUAD != 0 ||
        DOT_KERNELS(gemm_int8_kernels, step->tactic)->pair_limit < DOT_ALWAYS_EXACT)
        TRY(pack_panels(step, (Int8Packer){step->node, conv, panels, pixel_depth}, &extras));
    panels->more_bytes =
        (extras + 1) * (int64_t)sizeof(ExtraStep) + (extras + CHANNEL_PARAM_ROWS) * row_bytes;
    return INGOT_OK;
}

Status int8_panels_pack(const Step *step, const Conv2d *conv, int64_t pixel_depth, const Panels *panels,
                        void *packed) {
    return pack_panels(step, (Int8Packer){step->node, conv, panels, pixel_depth, .packed = packed},
                       &(int64_t){0});
}

/* ---- For Winograd's method ---- */

enum {
    SPAN = 6
};

bool winograd16_is_exact(const Node *node, const Conv2d *conv) {
    if (conv->groups > 1 || node_input(node, WEIGHT_ZERO_POINT_INPUT)) return false;
    const int8_t *weights = node_input(node, 1)->tensor.data;
    int64_t length = 9 * conv->in_channels, room = MAX_WINOGRAD_ACCUMULATOR / UINT8_MAX;
    for (int64_t filter = 0; length * -INT8_MIN > room && filter < conv->out_channels; filter++) {
        int32_t size = 0;
        for (int64_t i = 0; i < length; i++)
            size += abs(weights[filter * length + i]);
        if (size > room) return false;
    }
    return true;
}

/* 24 times the matrix G, but for its last row: that would pass 16 bits, and leaves a factor of 4 to the
 * outputs. */
static inline void apply_g(int a, int b, int c, int out[SPAN]) {
    out[0] = 6 * a;
    out[1] = -4 * (a + b + c);
    out[2] = -4 * (a - b + c);
    out[3] = a + 2 * b + 4 * c;
    out[4] = a - 2 * b + 4 * c;
    out[5] = 6 * c;
}

static void transform_taps(const int16_t *taps, int16_t *out, int64_t apart) {
    int half[3][SPAN], row[SPAN];
    for (int x = 0; x < 3; x++)
        apply_g(taps[x], taps[3 + x], taps[6 + x], half[x]);
    for (int y = 0; y < SPAN; y++) {
        apply_g(half[0][y], half[1][y], half[2][y], row);
        for (int x = 0; x < SPAN; x++)
            out[(y * SPAN + x) * apart] = (int16_t)row[x];
    }
}

Status winograd16_pack(const Step *step, const Conv2d *conv, int64_t width, void *packed) {
    int64_t lanes = KERNELS(gemm_kernels, step->tactic)->lanes, inputs = conv->in_channels,
            position = int16_steps(inputs) * width;
    SCOPED_POINTER(memory_free)
    int16_t *filters = memory_alloc((size_t)(9 * inputs * width), sizeof(int16_t));
    TRY_ALLOC(filters);
    float *panel = packed;
    for (int64_t first = 0; first < conv->out_channels;
         first += width, panel += CHANNEL_PARAM_ROWS * width + position * SPAN * SPAN) {
        int64_t columns = min64(width, conv->out_channels - first);
        for (int64_t i = 0; i < columns; i++)
            read_int8_filter(step->node, first + i, filters + 9 * inputs * i,
                             panel + i / lanes * lanes * CHANNEL_PARAM_ROWS + i % lanes, lanes);
        int16_t *pairs = (int16_t *)(panel + CHANNEL_PARAM_ROWS * width);
        for (int64_t k = 0; k < inputs; k++)
            for (int64_t i = 0; i < columns; i++)
                transform_taps(filters + 9 * (inputs * i + k), pairs + (k / 2 * width + i) * 2 + k % 2,
                               2 * position);
    }
    return INGOT_OK;
}

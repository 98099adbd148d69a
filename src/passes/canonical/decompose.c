/* Decomposes Pad, Tile and Gather into views and Concats. These then need no kernels of their own, keep any
 * layout, and let a producer write straight into the padded tensor. */
#include <string.h>

#include "passes/canonical/rules.h"

enum {
    MAX_RUNS = 16 /* each is a copy of its own */
};

/* As emit_range, but a step of 0 repeats one position. */
static Value *emit_run(Rewrite *rewrite, Value *x, AxisRange run) {
    Shape shape = *shape_of(x);
    shape.dims[run.axis] = run.count;
    if (run.step == 0) run.count = 1;
    return emit_expand(rewrite, emit_range(rewrite, x, run), &shape);
}

/* ---- Pad ---- */

typedef struct Borders {
    int64_t before[MAX_RANK], after[MAX_RANK];
    const char *mode;
    Value *fill; /* a scalar, in the constant mode */
} Borders;

static bool has_mode(const Borders *borders, const char *mode) {
    return strcmp(borders->mode, mode) == 0;
}

/* A border that is wider than this goes through the input more than once. */
static int64_t widest_border(const Borders *borders, int64_t size) {
    if (has_mode(borders, "reflect")) return size - 1;
    return has_mode(borders, "wrap") ? size : INT64_MAX;
}

static Value *emit_border(Rewrite *rewrite, Value *x, const Borders *borders, int axis, bool leading) {
    Shape shape = *shape_of(x);
    int64_t size = shape.dims[axis], width = (leading ? borders->before : borders->after)[axis];
    shape.dims[axis] = width;
    if (has_mode(borders, "constant")) return emit_expand(rewrite, borders->fill, &shape);
    AxisRange run = {axis, leading ? 0 : size - 1, 0, width};
    if (has_mode(borders, "reflect")) run = (AxisRange){axis, leading ? width : size - 2, -1, width};
    if (has_mode(borders, "wrap")) run = (AxisRange){axis, leading ? size - width : 0, 1, width};
    return emit_run(rewrite, x, run);
}

static Value *emit_fill(Rewrite *rewrite, const Node *pad) {
    Value *given = node_input(pad, 2);
    if (given && shape_count(shape_of(given)) > 0) return emit_reshape(rewrite, given, &(Shape){0});
    return emit_zero(rewrite, pad->outputs[0]->tensor.type);
}

static void decompose_pad(Rewrite *rewrite, Node *node) {
    Borders borders = {.mode = attribute_string(node, "mode", "constant")};
    if (!read_pads(rewrite, node, borders.before, borders.after)) return;
    Value *x = node_input(node, 0);
    SliceGeometry kept = whole_slice(shape_of(x));
    for (int axis = 0; axis < rank_of(x); axis++) {
        int64_t before = borders.before[axis], after = borders.after[axis];
        int64_t size = kept.shape.dims[axis] + min64(before, 0) + min64(after, 0);
        if (size <= 0 || max64(before, after) > widest_border(&borders, size)) return;
        kept.starts[axis] = max64(-before, 0);
        kept.shape.dims[axis] = size;
    }
    if (has_mode(&borders, "constant")) borders.fill = emit_fill(rewrite, node);
    x = emit_slice(rewrite, x, &kept);
    for (int axis = kept.shape.rank - 1; x && axis >= 0; axis--) {
        Value *parts[3];
        int count = 0;
        if (borders.before[axis] > 0) parts[count++] = emit_border(rewrite, x, &borders, axis, true);
        parts[count++] = x;
        if (borders.after[axis] > 0) parts[count++] = emit_border(rewrite, x, &borders, axis, false);
        x = emit_concat(rewrite, parts, count, axis);
    }
    replace_node(rewrite, node, x);
}

/* ---- Tile ---- */

/* Expands a new axis before `axis`, and merges the two. */
static Value *emit_repeated(Rewrite *rewrite, Value *x, int axis, int64_t times) {
    if (times == 1) return x;
    if (shape_of(x)->dims[axis] == 1) return emit_run(rewrite, x, (AxisRange){axis, 0, 0, times});
    Shape merged = *shape_of(x), split = {merged.rank + 1};
    for (int i = 0; i < merged.rank; i++)
        split.dims[i + (i >= axis)] = merged.dims[i];
    split.dims[axis] = 1;
    x = emit_reshape(rewrite, x, &split);
    split.dims[axis] = times;
    merged.dims[axis] *= times;
    return emit_reshape(rewrite, emit_expand(rewrite, x, &split), &merged);
}

static void decompose_tile(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0);
    const Shape *tiled = shape_of(node->outputs[0]);
    if (tiled->rank == MAX_RANK || shape_count(tiled) == 0) return;
    for (int axis = tiled->rank - 1; x && axis >= 0; axis--)
        x = emit_repeated(rewrite, x, axis, tiled->dims[axis] / shape_of(x)->dims[axis]);
    replace_node(rewrite, node, x);
}

/* ---- Gather ---- */

/* Gives 0 if there are too many runs, or an index is out of range, which the Gather itself reports. */
static int find_runs(const Value *indices, int axis, int64_t size, AxisRange runs[MAX_RUNS]) {
    int count = 0;
    for (int64_t i = 0, total = shape_count(shape_of(indices)); i < total; i++) {
        int64_t index = tensor_get_integer(&indices->tensor, i);
        if (index < -size || index >= size) return 0;
        if (index < 0) index += size;
        AxisRange *last = count ? &runs[count - 1] : NULL;
        if (last && last->count == 1) last->step = index - last->start;
        if (last && index == last->start + last->count * last->step)
            last->count++;
        else if (count < MAX_RUNS)
            runs[count++] = (AxisRange){axis, index, 1, 1};
        else
            return 0;
    }
    return count;
}

static void decompose_gather(Rewrite *rewrite, Node *node) {
    Value *x = node_input(node, 0), *indices = node_input(node, 1), *parts[MAX_RUNS];
    if (!value_is_constant(indices)) return;
    AxisRange runs[MAX_RUNS];
    int axis = axis_of(node, 0, rank_of(x)), count = find_runs(indices, axis, shape_of(x)->dims[axis], runs);
    if (count == 0) return;
    for (int i = 0; i < count; i++)
        parts[i] = emit_run(rewrite, x, runs[i]);
    Value *joined = emit_concat(rewrite, parts, count, axis);
    replace_node(rewrite, node, emit_reshape(rewrite, joined, shape_of(node->outputs[0])));
}

const Rule gather_and_tile_rules[] = {
    {"Gather", decompose_gather},
    {"Tile", decompose_tile},
    {0},
};

const Rule pad_rules[] = {
    {"Pad", decompose_pad},
    {0},
};

/* NonZero, Compress, TopK and NonMaxSuppression, which choose elements by their values. Where the number
 * chosen depends on the data, the shape rule makes the same choice as the kernel, and only counts. */
#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "base/memory.h"
#include "graph/elements.h"
#include "ops/arguments.h"
#include "ops/operands.h"
#include "ops/strided.h"
#include "ops/wide.h"

static Status expect_same_count(int64_t found, int64_t planned) {
    if (found == planned) return INGOT_OK;
    return FAIL(INGOT_INTERNAL_ERROR,
                "%" PRId64 " elements were chosen, but the output has room for %" PRId64, found, planned);
}

/* ---- NonZero and Compress ---- */

static bool is_nonzero(const Tensor *tensor, int64_t i) {
    return tensor->type == INGOT_BOOL ? ((const uint8_t *)tensor->data)[i] != 0
                                      : tensor_get_real(tensor, i) != 0;
}

static int64_t count_nonzero(const Tensor *tensor) {
    int64_t found = 0;
    for (int64_t i = 0, count = shape_count(&tensor->shape); i < count; i++)
        found += is_nonzero(tensor, i);
    return found;
}

static Status infer_nonzero(OpCall *call) {
    const Tensor *input = &call->inputs[0];
    call->outputs[0] = (Tensor){INGOT_INT64, {2, {input->shape.rank, count_nonzero(input)}}};
    return INGOT_OK;
}

static Status run_nonzero(const OpCall *call) {
    const Tensor *input = &call->inputs[0];
    int64_t *coordinates = call->outputs[0].data, room = call->outputs[0].shape.dims[1], found = 0;
    for (int64_t i = 0, count = shape_count(&input->shape); i < count; i++) {
        if (!is_nonzero(input, i)) continue;
        for (int64_t axis = input->shape.rank - 1, rest = i; axis >= 0 && found < room; axis--) {
            coordinates[axis * room + found] = rest % input->shape.dims[axis];
            rest /= input->shape.dims[axis];
        }
        found++;
    }
    return expect_same_count(found, room);
}

/* Without an axis, the input counts as a vector. */
static Status compressed_axis(const OpCall *call, Shape *shape, int *axis) {
    *shape = call->inputs[0].shape;
    if (!attribute_find(call->node, "axis")) *shape = (Shape){1, {shape_count(shape)}};
    return op_axis(attribute_int(call->node, "axis", 0), shape->rank, axis);
}

/* Entries of the condition past the end of the axis are ignored, and missing ones are false. */
static Tensor usable_condition(const OpCall *call, int64_t length) {
    Tensor condition = call->inputs[1];
    condition.shape.dims[0] = min64(condition.shape.dims[0], length);
    return condition;
}

static Status infer_compress(OpCall *call) {
    const Tensor *given = &call->inputs[1];
    if (given->type != INGOT_BOOL || given->shape.rank != 1)
        return FAIL(INGOT_BAD_INPUT, "'condition' must be a list of bool, not %s %s",
                    ingot_type_name(given->type), SHAPE_TEXT(&given->shape));
    Shape shape;
    int axis;
    TRY(compressed_axis(call, &shape, &axis));
    Tensor condition = usable_condition(call, shape.dims[axis]);
    shape.dims[axis] = count_nonzero(&condition);
    call->outputs[0] = (Tensor){call->inputs[0].type, shape};
    return INGOT_OK;
}

static Status run_compress(const OpCall *call) {
    Shape shape;
    int axis;
    TRY(compressed_axis(call, &shape, &axis));
    Tensor condition = usable_condition(call, shape.dims[axis]);
    TRY(expect_same_count(count_nonzero(&condition), call->outputs[0].shape.dims[axis]));
    int64_t run =
        shape_product(&shape, axis + 1, shape.rank) * (int64_t)ingot_type_size(call->inputs[0].type);
    const char *from = call->inputs[0].data;
    char *to = call->outputs[0].data;
    for (int64_t blocks = shape_product(&shape, 0, axis); blocks > 0;
         blocks--, from += shape.dims[axis] * run) {
        for (int64_t i = 0; i < condition.shape.dims[0]; i++) {
            if (!is_nonzero(&condition, i)) continue;
            copy_bytes(to, from + i * run, run);
            to += run;
        }
    }
    return INGOT_OK;
}

/* ---- Ranking ---- */

/* A higher key ranks first; among equal keys, the lower index does. */
typedef struct Ranked {
    uint64_t key;
    int64_t index;
} Ranked;

/* An unsigned integer that orders as element `i` does. NaN is above everything, and the zeros are equal. */
static uint64_t sort_key(const Tensor *tensor, int64_t i) {
    const uint64_t sign = (uint64_t)1 << 63;
    if (tensor->type != INGOT_FLOAT32 && !type_is_float(tensor->type))
        return (uint64_t)tensor_get_integer(tensor, i) ^ (tensor->type == INGOT_UINT64 ? 0 : sign);
    double value = real_at(tensor, i);
    if (isnan(value)) return UINT64_MAX;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return value < 0 ? ~bits : bits | sign;
}

static bool ranks_before(Ranked a, Ranked b) {
    return a.key != b.key ? a.key > b.key : a.index < b.index;
}

/* Puts `item` in the place of heap[hole], or below it. The heap has its last-ranking item on top. */
static void sift_down(Ranked *heap, int64_t size, int64_t hole, Ranked item) {
    for (int64_t child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
        if (child + 1 < size && ranks_before(heap[child], heap[child + 1])) child++;
        if (!ranks_before(item, heap[child])) break;
        heap[hole] = heap[child];
    }
    heap[hole] = item;
}

/* Leaves the first `k` of the items in order at the front, in O(count log k). */
static void rank_first(Ranked *items, int64_t count, int64_t k) {
    for (int64_t i = k / 2 - 1; i >= 0 && !cancelled_after(1); i--)
        sift_down(items, k, i, items[i]);
    for (int64_t i = k; i < count; i++)
        if (ranks_before(items[i], items[0])) sift_down(items, k, 0, items[i]);
    for (int64_t size = k - 1; size > 0 && !cancelled_after(1); size--) {
        Ranked displaced = items[size];
        items[size] = items[0];
        sift_down(items, size, 0, displaced);
    }
}

/* ---- TopK ---- */

static Status infer_top_k(OpCall *call) {
    Shape shape = call->inputs[0].shape;
    int axis;
    TRY(read_axis(call, -1, &axis));
    TRY(expect_type(call, 1, INDEX_TYPES));
    TRY(expect_one_element(call, 1));
    int64_t k = index_at(&call->inputs[1], 0);
    if (k < 0 || k > shape.dims[axis])
        return FAIL(INGOT_BAD_INPUT, "%" PRId64 " elements cannot be taken from axis %d of %s", k, axis,
                    SHAPE_TEXT(&shape));
    call->scratch_bytes = (size_t)shape.dims[axis] * sizeof(Ranked);
    shape.dims[axis] = k;
    call->outputs[0] = (Tensor){call->inputs[0].type, shape};
    declare_output(call, 1, INGOT_INT64, shape);
    return INGOT_OK;
}

/* Always sorts: without `sorted`, any order is right. */
static Status run_top_k(const OpCall *call) {
    const Tensor *input = &call->inputs[0], *values = &call->outputs[0];
    int64_t *indices = call->node->output_count > 1 ? call->outputs[1].data : NULL;
    int axis;
    TRY(read_axis(call, -1, &axis));
    Lanes sources = lanes_along(&input->shape, axis), targets = lanes_along(&values->shape, axis);
    int64_t size = (int64_t)ingot_type_size(input->type);
    uint64_t reverse = attribute_int(call->node, "largest", 1) ? 0 : UINT64_MAX;
    Ranked *items = call->scratch;
    for (int64_t lane = 0; lane < sources.count && !cancelled_after(sources.length); lane++) {
        int64_t from = lane_offset(&sources, lane), to = lane_offset(&targets, lane);
        for (int64_t i = 0; i < sources.length; i++)
            items[i] = (Ranked){sort_key(input, from + i * sources.step) ^ reverse, i};
        rank_first(items, sources.length, targets.length);
        for (int64_t i = 0; i < targets.length; i++, to += targets.step) {
            copy_bytes(tensor_element(values, to),
                       tensor_element(input, from + items[i].index * sources.step), size);
            if (indices) indices[to] = items[i].index;
        }
    }
    return INGOT_OK;
}

/* ---- NonMaxSuppression ---- */

typedef struct NmsBox {
    float low[2], high[2], area;
} NmsBox;

typedef struct Suppression {
    const Tensor *boxes, *scores;
    int64_t count; /* of boxes in one image */
    int64_t most;  /* to keep for each image and class */
    float iou_threshold;
    const Tensor *min_score; /* or NULL */
    bool centred;            /* a box is a centre and a size, not two corners */
    Ranked *candidates;      /* room for `count` of each */
    NmsBox *kept;
} Suppression;

static Status read_suppression(const OpCall *call, Suppression *nms) {
    const Tensor *boxes = &call->inputs[0], *scores = &call->inputs[1];
    TRY(expect_same_type(call, 0, 2, 1 << INGOT_FLOAT32));
    if (scores->shape.rank != 3 ||
        !shape_equal(&boxes->shape, &(Shape){3, {scores->shape.dims[0], scores->shape.dims[2], 4}}))
        return FAIL(INGOT_BAD_INPUT, "boxes and scores must be N x B x 4 and N x C x B, not %s and %s",
                    SHAPE_TEXT(&boxes->shape), SHAPE_TEXT(&scores->shape));
    const Tensor *most = op_input(call, 2), *iou_threshold = op_input(call, 3),
                 *min_score = op_input(call, 4);
    for (int i = 2; i <= 4; i++)
        TRY(expect_one_element(call, i));
    int64_t format = attribute_int(call->node, "center_point_box", 0);
    if (format != 0 && format != 1)
        return FAIL(INGOT_BAD_FILE, "'center_point_box' must be 0 or 1, not %" PRId64, format);
    *nms = (Suppression){.boxes = boxes,
                         .scores = scores,
                         .count = boxes->shape.dims[1],
                         .most = most ? tensor_get_integer(most, 0) : 0,
                         .iou_threshold = iou_threshold ? (float)tensor_get_real(iou_threshold, 0) : 0,
                         .min_score = min_score,
                         .centred = format == 1};
    if (!(nms->iou_threshold >= 0 && nms->iou_threshold <= 1))
        return FAIL(INGOT_BAD_INPUT, "'iou_threshold' must be from 0 to 1, not %g", nms->iou_threshold);
    return INGOT_OK;
}

static NmsBox read_box(const Suppression *nms, int64_t image, int64_t index) {
    const float *numbers = (const float *)nms->boxes->data + (image * nms->count + index) * 4;
    NmsBox box;
    for (int i = 0; i < 2; i++) {
        float a = numbers[i], b = numbers[i + 2];
        box.low[i] = nms->centred ? a - b / 2 : fminf(a, b);
        box.high[i] = nms->centred ? a + b / 2 : fmaxf(a, b);
    }
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return box;
}

/* The intersection over the union. */
static float iou(const NmsBox *a, const NmsBox *b) {
    float shared = 1;
    for (int i = 0; i < 2; i++) {
        float low = a->low[i] > b->low[i] ? a->low[i] : b->low[i];
        float high = a->high[i] < b->high[i] ? a->high[i] : b->high[i];
        if (high <= low) return 0;
        shared *= high - low;
    }
    return shared / (a->area + b->area - shared);
}

/* Moves the boxes that survive to the front of the candidates, best first, and counts them. */
static int64_t suppress_class(const Suppression *nms, int64_t image, int64_t first_score) {
    const float *scores = (const float *)nms->scores->data + first_score;
    float min_score = nms->min_score ? (float)tensor_get_real(nms->min_score, 0) : 0;
    int64_t candidates = 0, kept = 0;
    for (int64_t i = 0; i < nms->count; i++)
        if (!nms->min_score || scores[i] > min_score)
            nms->candidates[candidates++] = (Ranked){sort_key(nms->scores, first_score + i), i};
    rank_first(nms->candidates, candidates, candidates);
    for (int64_t i = 0; i < candidates && kept < nms->most && !cancelled_after(kept); i++) {
        NmsBox box = read_box(nms, image, nms->candidates[i].index);
        bool suppressed = false;
        for (int64_t j = 0; j < kept && !suppressed; j++)
            suppressed = iou(&box, &nms->kept[j]) > nms->iou_threshold;
        if (suppressed) continue;
        nms->kept[kept] = box;
        nms->candidates[kept++] = nms->candidates[i];
    }
    return kept;
}

/* Counts the survivors, and writes (image, class, box) for the first `room` of them. */
static int64_t suppress(Suppression *nms, void *scratch, int64_t *triples, int64_t room) {
    nms->candidates = scratch;
    nms->kept = (NmsBox *)(nms->candidates + nms->count);
    int64_t classes = nms->scores->shape.dims[1], found = 0;
    for (int64_t line = 0; line * nms->count < shape_count(&nms->scores->shape); line++) {
        if (cancelled_after(nms->count)) break;
        int64_t kept = suppress_class(nms, line / classes, line * nms->count);
        for (int64_t i = 0; i < kept && found + i < room; i++)
            memcpy(triples + (found + i) * 3,
                   (int64_t[]){line / classes, line % classes, nms->candidates[i].index},
                   3 * sizeof(int64_t));
        found += kept;
    }
    return found;
}

static Status infer_suppression(OpCall *call) {
    Suppression nms;
    TRY(read_suppression(call, &nms));
    call->scratch_bytes = (size_t)nms.count * (sizeof(Ranked) + sizeof(NmsBox));
    SCOPED_POINTER(memory_free) void *scratch = memory_alloc(1, call->scratch_bytes);
    TRY_ALLOC(scratch);
    call->outputs[0] = (Tensor){INGOT_INT64, {2, {suppress(&nms, scratch, NULL, 0), 3}}};
    return INGOT_OK;
}

static Status run_suppression(const OpCall *call) {
    Suppression nms;
    TRY(read_suppression(call, &nms));
    int64_t room = call->outputs[0].shape.dims[0];
    return expect_same_count(suppress(&nms, call->scratch, call->outputs[0].data, room), room);
}

OP_FAMILY(select) = {
    {"NonZero", 1, 1, 1, NULL, infer_nonzero, run_nonzero, READS(0)},
    {"Compress", 2, 2, 1, "axis:int", infer_compress, run_compress, READS(1)},
    {"TopK", 2, 2, 2, "axis:int largest:int sorted:int", infer_top_k, run_top_k, READS(1)},
    {"NonMaxSuppression", 2, 5, 1, "center_point_box:int", infer_suppression, run_suppression,
     READS(0) | READS(1) | READS(2) | READS(3) | READS(4)},
    {0},
};

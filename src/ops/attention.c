/* Attention, in ONNX's form and the fused one, and rotary position embedding. */
#include <inttypes.h>
#include <string.h>

#include "base/arith.h"
#include "ops/formulas.h"
#include "ops/operands.h"
#include "ops/reference_gemm.h"

/* ---- One head ---- */

enum {
    BAND_ROWS = 64 /* queries whose scores are held at once */
};

/* Numbered as in `qk_matmul_output_mode`. */
typedef enum ScoreStage {
    SCORES_SCALED,
    SCORES_CAPPED,
    SCORES_MASKED,
    SCORES_NORMALIZED
} ScoreStage;

typedef struct AttentionHead {
    int64_t queries, keys, depth, value_depth;
    Matrix q, k_transposed, v, output;
    Matrix mask; /* optional: bool, or added to the scores */
    double scale, softcap;
    /* Query i sees the keys j < visible_keys with i + earliest <= j <= i + latest. */
    int64_t visible_keys, earliest, latest;
    bool fully_masked_gives_zero; /* a query that sees no key: zeros rather than NaN */
    Matrix scores;                /* optional: receives the scores at `stage` */
    ScoreStage stage;
} AttentionHead;

static size_t head_scratch_bytes(int64_t keys) {
    return reference_gemm_scratch_bytes + (size_t)keys * (BAND_ROWS + 1) * sizeof(double);
}

static void expose(const AttentionHead *head, ScoreStage stage, int64_t query, const double *scores) {
    if (head->scores.tensor && head->stage == stage)
        matrix_store(&head->scores, query, 0, head->keys, scores);
}

static void load_bias(const AttentionHead *head, int64_t query, double *bias) {
    const Tensor *mask = head->mask.tensor;
    if (mask) matrix_load(&head->mask, query, 0, head->visible_keys, bias);
    for (int64_t j = 0; j < head->keys; j++) {
        if (j >= head->visible_keys || j < query + head->earliest || j > query + head->latest)
            bias[j] = -INFINITY;
        else if (!mask)
            bias[j] = 0;
        else if (mask->type == INGOT_BOOL)
            bias[j] = bias[j] != 0 ? 0 : -INFINITY;
    }
}

static void scores_to_weights(const AttentionHead *head, int64_t query, double *scores, double *bias) {
    expose(head, SCORES_SCALED, query, scores);
    for (int64_t j = 0; head->softcap > 0 && j < head->keys; j++)
        scores[j] = head->softcap * tanh(scores[j] / head->softcap);
    expose(head, SCORES_CAPPED, query, scores);
    load_bias(head, query, bias);
    /* A mask of -1e9 swallows the score in float32, and models rely on that. */
    bool single = head->q.tensor->type == INGOT_FLOAT32;
    for (int64_t j = 0; j < head->keys; j++)
        scores[j] = single ? (float)(scores[j] + bias[j]) : scores[j] + bias[j];
    expose(head, SCORES_MASKED, query, scores);
    if (head->fully_masked_gives_zero && reals_max(bias, head->keys) == -INFINITY)
        memset(scores, 0, (size_t)head->keys * sizeof(double));
    else
        reals_softmax(scores, head->keys);
    expose(head, SCORES_NORMALIZED, query, scores);
}

static Matrix from_row(Matrix matrix, int64_t row) {
    matrix.offset += row * matrix.row_step;
    return matrix;
}

static void attend(const AttentionHead *head, void *scratch) {
    double *bias = (double *)scratch + reference_gemm_scratch_bytes / sizeof(double),
           *scores = bias + head->keys;
    Matrix band = {&(Tensor){.type = INGOT_FLOAT64, .data = scores}, 0, head->keys, 1};
    for (int64_t first = 0; first < head->queries; first += BAND_ROWS) {
        int64_t rows = min64(head->queries - first, BAND_ROWS);
        ReferenceGemm scoring = {
            rows, head->depth,    head->keys,          from_row(head->q, first), head->k_transposed,
            band, .scaled = true, .alpha = head->scale};
        ReferenceGemm mixing = {rows, head->keys, head->value_depth,
                                band, head->v,    from_row(head->output, first)};
        reference_gemm_run(&scoring, scratch);
        if (cancelled_after(rows * head->keys)) return;
        for (int64_t i = 0; i < rows; i++)
            scores_to_weights(head, first + i, scores + i * head->keys, bias);
        reference_gemm_run(&mixing, scratch);
    }
}

/* ---- FusedAttention ---- */

static Shape with_matrix(Shape shape, int64_t rows, int64_t columns) {
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

static int64_t last_dim(const Tensor *tensor) {
    return tensor->shape.dims[tensor->shape.rank - 1];
}

static Status infer_fused(OpCall *call) {
    const Shape *q = &call->inputs[0].shape;
    TRY(expect_same_type(call, 0, 4, 1u << INGOT_FLOAT32));
    for (int i = 0; i < 3; i++)
        TRY(expect_rank(call, i, 2, MAX_RANK));
    int64_t queries = q->dims[q->rank - 2], keys = last_dim(&call->inputs[1]),
            value_depth = last_dim(&call->inputs[2]);
    Shape scores = with_matrix(*q, queries, keys);
    TRY(expect_shape(call, 1, with_matrix(*q, last_dim(&call->inputs[0]), keys)));
    TRY(expect_shape(call, 2, with_matrix(*q, keys, value_depth)));
    TRY(expect_broadcasts_to(call, 3, &scores));
    declare_output(call, 0, INGOT_FLOAT32, with_matrix(*q, queries, value_depth));
    call->scratch_bytes = head_scratch_bytes(keys);
    return INGOT_OK;
}

static Status run_fused(const OpCall *call) {
    Shape batch = call->inputs[0].shape;
    batch.rank -= 2;
    int64_t index[MAX_RANK] = {0}, keys = last_dim(&call->inputs[1]);
    AttentionHead head = {batch.dims[batch.rank],
                          keys,
                          last_dim(&call->inputs[0]),
                          last_dim(&call->inputs[2]),
                          .scale = attribute_float(call->node, "scale", 1),
                          .visible_keys = keys,
                          .earliest = -MAX_ELEMENTS,
                          .latest = MAX_ELEMENTS};
    do {
        head.q = matrix_in_stack(&call->inputs[0], batch.rank, index);
        head.k_transposed = matrix_in_stack(&call->inputs[1], batch.rank, index);
        head.v = matrix_in_stack(&call->inputs[2], batch.rank, index);
        head.mask = matrix_in_stack(op_input(call, 3), batch.rank, index);
        head.output = matrix_in_stack(&call->outputs[0], batch.rank, index);
        attend(&head, call->scratch);
    } while (shape_next_index(&batch, index));
    return INGOT_OK;
}

/* ---- Tensors of heads: batch x heads x length x depth, or batch x length x (heads * depth) ---- */

typedef struct Heads {
    int64_t batch, count, length, depth;
} Heads;

static Status read_heads(const OpCall *call, int input, const char *count_attribute, Heads *heads) {
    const Shape *shape = &call->inputs[input].shape;
    TRY(expect_rank(call, input, 3, 4));
    int64_t count = attribute_int(call->node, count_attribute, 0);
    if (shape->rank == 4)
        *heads = (Heads){shape->dims[0], shape->dims[1], shape->dims[2], shape->dims[3]};
    else if (count > 0 && shape->dims[2] % count == 0)
        *heads = (Heads){shape->dims[0], count, shape->dims[1], shape->dims[2] / count};
    else
        *heads = (Heads){0};
    if (heads->count < 1 || heads->depth < 1 || (count != 0 && count != heads->count))
        return FAIL(INGOT_BAD_INPUT, "input %d has shape %s, which does not suit '%s' %" PRId64, input,
                    SHAPE_TEXT(shape), count_attribute, count);
    return INGOT_OK;
}

/* One head as a matrix of length x depth. */
static Matrix head_matrix(const Tensor *tensor, int64_t head_count, int64_t sample, int64_t head) {
    const int64_t *dims = tensor->shape.dims;
    if (tensor->shape.rank == 4)
        return (Matrix){tensor, (sample * head_count + head) * dims[2] * dims[3], dims[3], 1};
    return (Matrix){tensor, sample * dims[1] * dims[2] + head * (dims[2] / head_count), dims[2], 1};
}

/* ---- Attention ---- */

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_COUNTS
};
enum {
    PRESENT_KEY = 1,
    PRESENT_VALUE,
    SCORES
};

typedef struct AttentionSizes {
    Heads q, k, v;
    int64_t past, keys; /* the cached keys, and all of them */
} AttentionSizes;

static Status read_attention(const OpCall *call, AttentionSizes *a) {
    TRY(read_heads(call, QUERY, "q_num_heads", &a->q));
    TRY(read_heads(call, KEY, "kv_num_heads", &a->k));
    TRY(read_heads(call, VALUE, "kv_num_heads", &a->v));
    if (a->k.batch != a->q.batch || a->v.batch != a->q.batch || a->k.depth != a->q.depth ||
        a->v.length != a->k.length || a->v.count != a->k.count || a->q.count % a->k.count != 0)
        return FAIL(INGOT_BAD_INPUT,
                    "queries of shape %s, keys of %s and values of %s do not suit each other",
                    SHAPE_TEXT(&call->inputs[QUERY].shape), SHAPE_TEXT(&call->inputs[KEY].shape),
                    SHAPE_TEXT(&call->inputs[VALUE].shape));
    TRY(expect_rank(call, PAST_KEY, 4, 4));
    a->past = op_input(call, PAST_KEY) ? call->inputs[PAST_KEY].shape.dims[2] : 0;
    a->keys = a->past + a->k.length;
    return INGOT_OK;
}

static Shape cache_shape(const Heads *heads, int64_t length) {
    return (Shape){4, {heads->batch, heads->count, length, heads->depth}};
}

static Status check_cache(const OpCall *call, const AttentionSizes *a) {
    if (!op_input(call, PAST_KEY) != !op_input(call, PAST_VALUE) ||
        (op_input(call, PAST_KEY) && op_input(call, KEY_COUNTS)))
        return FAIL(INGOT_BAD_INPUT, "past_key and past_value go together, and not with nonpad_kv_seqlen");
    TRY(expect_shape(call, PAST_KEY, cache_shape(&a->k, a->past)));
    TRY(expect_shape(call, PAST_VALUE, cache_shape(&a->v, a->past)));
    TRY(expect_type(call, KEY_COUNTS, INDEX_TYPES));
    return expect_shape(call, KEY_COUNTS, (Shape){1, {a->q.batch}});
}

/* A mask may stop short of the last keys, which hides them. */
static int64_t masked_keys(const OpCall *call, const AttentionSizes *a) {
    const Tensor *mask = op_input(call, MASK);
    return mask && mask->shape.rank > 0 ? min64(last_dim(mask), a->keys) : a->keys;
}

/* The softmax is taken in double, which satisfies any `softmax_precision`. */
static Status infer_attention(OpCall *call) {
    AttentionSizes a;
    for (int i = QUERY; i <= PAST_VALUE; i++)
        TRY(expect_type(call, i, i == MASK ? NUMBER_TYPES | BOOL_TYPE : FLOAT_TYPES));
    TRY(read_attention(call, &a));
    TRY(check_cache(call, &a));
    TRY(expect_broadcasts_to(call, MASK,
                             &(Shape){4, {a.q.batch, a.q.count, a.q.length, masked_keys(call, &a)}}));
    int64_t stage = attribute_int(call->node, "qk_matmul_output_mode", 0);
    if (stage < SCORES_SCALED || stage > SCORES_NORMALIZED)
        return FAIL(INGOT_UNSUPPORTED, "the attribute 'qk_matmul_output_mode' cannot be %" PRId64, stage);
    if (attribute_int(call->node, "left_window_size", -1) < -1 ||
        attribute_int(call->node, "right_window_size", -1) < -1)
        return FAIL(INGOT_BAD_FILE, "'left_window_size' and 'right_window_size' must be -1 or more");
    Shape output = {4, {a.q.batch, a.q.count, a.q.length, a.v.depth}};
    TRY(shape_check(&output));
    if (call->inputs[QUERY].shape.rank == 3)
        output = (Shape){3, {a.q.batch, a.q.length, a.q.count * a.v.depth}};
    Type type = call->inputs[QUERY].type;
    declare_output(call, 0, type, output);
    declare_output(call, PRESENT_KEY, type, cache_shape(&a.k, a.keys));
    declare_output(call, PRESENT_VALUE, call->inputs[VALUE].type, cache_shape(&a.v, a.keys));
    declare_output(call, SCORES, type, (Shape){4, {a.q.batch, a.q.count, a.q.length, a.keys}});
    call->scratch_bytes =
        head_scratch_bytes(a.keys) + (size_t)(a.keys * (a.k.depth + a.v.depth)) * sizeof(double);
    return INGOT_OK;
}

/* Joins one head's past and new rows of the keys or the values in `rows`, and in the output for the cache. */
static void join_cache(const OpCall *call, const AttentionSizes *a, int input, int64_t sample, int64_t head,
                       double *rows) {
    const Heads *heads = input == KEY ? &a->k : &a->v;
    const Tensor *past = op_input(call, input == KEY ? PAST_KEY : PAST_VALUE),
                 *present = op_output(call, input == KEY ? PRESENT_KEY : PRESENT_VALUE);
    int64_t index = sample * heads->count + head, depth = heads->depth;
    Matrix fresh = head_matrix(&call->inputs[input], heads->count, sample, head);
    if (past) load_reals(past, index * a->past * depth, 1, a->past * depth, rows);
    for (int64_t i = 0; i < heads->length; i++)
        matrix_load(&fresh, i, 0, depth, rows + (a->past + i) * depth);
    if (present) store_reals(present, index * a->keys * depth, 1, a->keys * depth, rows);
}

static int64_t window_reach(const Node *node, const char *attribute) {
    int64_t size = attribute_int(node, attribute, -1);
    return size < 0 ? 4 * MAX_ELEMENTS : min64(size, 4 * MAX_ELEMENTS);
}

/* Sets which keys the queries of one sample see. The queries stand at the end of the valid keys. */
static Status limit_keys(const OpCall *call, const AttentionSizes *a, int64_t sample, AttentionHead *head) {
    int64_t first_position = a->past;
    head->visible_keys = masked_keys(call, a);
    if (op_input(call, KEY_COUNTS)) {
        int64_t valid = tensor_get_integer(&call->inputs[KEY_COUNTS], sample);
        if (valid < 0 || valid > a->keys)
            return FAIL(INGOT_BAD_INPUT, "nonpad_kv_seqlen holds %" PRId64 ", and there are %" PRId64 " keys",
                        valid, a->keys);
        head->visible_keys = min64(head->visible_keys, valid);
        first_position = valid - a->q.length;
    }
    head->earliest = first_position - window_reach(call->node, "left_window_size");
    head->latest =
        first_position +
        (attribute_int(call->node, "is_causal", 0) ? 0 : window_reach(call->node, "right_window_size"));
    return INGOT_OK;
}

static Status run_attention(const OpCall *call) {
    AttentionSizes a;
    TRY(read_attention(call, &a));
    double *keys = (double *)call->scratch + head_scratch_bytes(a.keys) / sizeof(double),
           *values = keys + a.keys * a.k.depth;
    AttentionHead head = {a.q.length,
                          a.keys,
                          a.q.depth,
                          a.v.depth,
                          .k_transposed = {&(Tensor){.type = INGOT_FLOAT64, .data = keys}, 0, 1, a.k.depth},
                          .v = {&(Tensor){.type = INGOT_FLOAT64, .data = values}, 0, a.v.depth, 1},
                          .scale = attribute_float(call->node, "scale", (float)(1 / sqrt((double)a.q.depth))),
                          .softcap = attribute_float(call->node, "softcap", 0),
                          .fully_masked_gives_zero = true,
                          .stage = (ScoreStage)attribute_int(call->node, "qk_matmul_output_mode", 0)};
    int64_t group_size = a.q.count / a.k.count;
    for (int64_t sample = 0; sample < a.q.batch; sample++) {
        TRY(limit_keys(call, &a, sample, &head));
        for (int64_t shared = 0; shared < a.k.count; shared++) {
            join_cache(call, &a, KEY, sample, shared, keys);
            join_cache(call, &a, VALUE, sample, shared, values);
            for (int64_t h = shared * group_size; a.q.length > 0 && h < (shared + 1) * group_size; h++) {
                head.q = head_matrix(&call->inputs[QUERY], a.q.count, sample, h);
                head.output = head_matrix(&call->outputs[0], a.q.count, sample, h);
                head.mask = matrix_in_stack(op_input(call, MASK), 2, (int64_t[]){sample, h});
                head.scores = matrix_in_stack(op_output(call, SCORES), 2, (int64_t[]){sample, h});
                attend(&head, call->scratch);
            }
        }
    }
    return INGOT_OK;
}

/* ---- RotaryEmbedding ---- */

enum {
    COSINES = 1,
    SINES,
    POSITIONS
};

/* The first `pairs` pairs of each head's elements are rotated. */
static Status read_rotary(const OpCall *call, Heads *heads, int64_t *pairs) {
    TRY(read_heads(call, 0, "num_heads", heads));
    int64_t rotated = attribute_int(call->node, "rotary_embedding_dim", 0);
    if (rotated == 0) rotated = heads->depth;
    if (rotated < 0 || rotated > heads->depth || rotated % 2 != 0)
        return FAIL(INGOT_BAD_INPUT,
                    "'rotary_embedding_dim' is %" PRId64
                    ", and must be even and within the head size of %" PRId64,
                    rotated, heads->depth);
    *pairs = rotated / 2;
    return INGOT_OK;
}

static Status infer_rotary(OpCall *call) {
    Heads heads;
    int64_t pairs;
    TRY(expect_same_type(call, 0, POSITIONS, FLOAT_TYPES));
    TRY(expect_type(call, POSITIONS, INDEX_TYPES));
    TRY(read_rotary(call, &heads, &pairs));
    TRY(expect_rank(call, COSINES, 2, 3));
    TRY(expect_shape(call, POSITIONS, (Shape){2, {heads.batch, heads.length}}));
    Shape table = op_input(call, POSITIONS) ? (Shape){2, {call->inputs[COSINES].shape.dims[0], pairs}}
                                            : (Shape){3, {heads.batch, heads.length, pairs}};
    TRY(expect_shape(call, COSINES, table));
    TRY(expect_shape(call, SINES, table));
    declare_output(call, 0, call->inputs[0].type, call->inputs[0].shape);
    call->scratch_bytes = (size_t)(heads.depth + 2 * pairs) * sizeof(double);
    return INGOT_OK;
}

static void rotate(double *x, const double *cosines, const double *sines, int64_t pairs, bool interleaved) {
    for (int64_t i = 0; i < pairs; i++) {
        double *first = interleaved ? &x[2 * i] : &x[i], *second = first + (interleaved ? 1 : pairs);
        double a = *first, b = *second;
        *first = cosines[i] * a - sines[i] * b;
        *second = sines[i] * a + cosines[i] * b;
    }
}

static Status run_rotary(const OpCall *call) {
    Heads heads;
    int64_t pairs;
    TRY(read_rotary(call, &heads, &pairs));
    const Tensor *positions = op_input(call, POSITIONS);
    bool interleaved = attribute_int(call->node, "interleaved", 0);
    double *x = call->scratch, *cosines = x + heads.depth, *sines = cosines + pairs;
    for (int64_t token = 0; token < heads.batch * heads.length; token++) {
        int64_t row = positions ? tensor_get_integer(positions, token) : token;
        if (positions && (row < 0 || row >= call->inputs[COSINES].shape.dims[0]))
            return FAIL(INGOT_BAD_INPUT, "position %" PRId64 " is out of range for a table of shape %s", row,
                        SHAPE_TEXT(&call->inputs[COSINES].shape));
        load_reals(&call->inputs[COSINES], row * pairs, 1, pairs, cosines);
        load_reals(&call->inputs[SINES], row * pairs, 1, pairs, sines);
        for (int64_t h = 0; h < heads.count; h++) {
            Matrix head = head_matrix(&call->inputs[0], heads.count, token / heads.length, h);
            matrix_load(&head, token % heads.length, 0, heads.depth, x);
            rotate(x, cosines, sines, pairs, interleaved);
            head.tensor = &call->outputs[0];
            matrix_store(&head, token % heads.length, 0, heads.depth, x);
        }
    }
    return INGOT_OK;
}

OP_FAMILY(attention) = {
    {"Attention", 3, 7, 4,
     "is_causal:int kv_num_heads:int left_window_size:int q_num_heads:int qk_matmul_output_mode:int "
     "right_window_size:int scale:float softcap:float softmax_precision:int",
     infer_attention, run_attention},
    {FUSED_ATTENTION, 3, 4, 1, "scale:float", infer_fused, run_fused},
    {"RotaryEmbedding", 3, 4, 1, "interleaved:int num_heads:int rotary_embedding_dim:int", infer_rotary,
     run_rotary},
    {0},
};

/* Whatever operands a shape rule accepts, its kernel must stay within them and write every output element.
 * Each trial spoils a sound call at random. Buffers have their exact sizes, so that the sanitizers see any
 * stray access. Whether the values are right is for the Python tests. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/random.h"
#include "ops/op.h"
#include "support.h"

enum {
    MAX_OPERANDS = 5,
    MAX_SETTINGS = 3,
    MAX_LISTED = 8,
    TRIALS = 3000,
    MAX_TRIAL_BYTES = 1 << 16
};

/* Its elements repeat the listed ones. */
typedef struct Operand {
    Type type;
    Shape shape;
    double listed[MAX_LISTED];
} Operand;

/* An attribute: text, or else an integer. */
typedef struct Setting {
    const char *name, *text;
    int64_t number;
} Setting;

typedef struct Call {
    const char *op;
    int outputs;
    Operand operands[MAX_OPERANDS];
    Setting settings[MAX_SETTINGS];
} Call;

/* clang-format off */
#define LENGTH(...) (int)(sizeof((double[]){__VA_ARGS__}) / sizeof(double))
#define DATA(...) {INGOT_FLOAT32, {LENGTH(__VA_ARGS__), {__VA_ARGS__}}, {0.5, -1, 0, 2, 0.25, 1, -0.75, 3}}
#define ZEROS(...) {INGOT_INT64, {LENGTH(__VA_ARGS__), {__VA_ARGS__}}}
#define INTS(...) {INGOT_INT64, {1, {LENGTH(__VA_ARGS__)}}, {__VA_ARGS__}}
#define FLOATS(...) {INGOT_FLOAT32, {1, {LENGTH(__VA_ARGS__)}}, {__VA_ARGS__}}

static const Call sound_calls[] = {
    {"Dropout", 2, {DATA(2, 3)}},
    {"Reshape", 1, {DATA(2, 3, 4), INTS(0, -1, 2)}, {{"allowzero"}}},
    {"Flatten", 1, {DATA(2, 3, 4)}, {{"axis"}}},
    {"Squeeze", 1, {DATA(2, 1, 4), INTS(1)}},
    {"Unsqueeze", 1, {DATA(2, 3), INTS(0, -1)}},
    {"Shape", 1, {DATA(2, 3, 4)}, {{"start"}, {"end", .number = 2}}},
    {"ConstantOfShape", 1, {INTS(2, 3)}},
    {"Range", 1, {INTS(1), INTS(9), INTS(2)}},
    {"Range", 1, {FLOATS(1), FLOATS(9), FLOATS(2)}},
    {"EyeLike", 1, {DATA(2, 3)}, {{"k"}, {"dtype", .number = INGOT_INT32}}},
    {"Trilu", 1, {DATA(2, 3, 4), INTS(1)}, {{"upper"}}},
    {"OneHot", 1, {DATA(2, 3), INTS(3), FLOATS(0, 1)}, {{"axis"}}},
    {"Transpose", 1, {DATA(2, 3, 4)}},
    {"DepthToSpace", 1, {DATA(1, 4, 2, 3)}, {{"blocksize", .number = 2}}},
    {"SpaceToDepth", 1, {DATA(1, 3, 2, 4)}, {{"blocksize", .number = 2}}},
    {"Concat", 1, {DATA(2, 3), DATA(1, 3)}, {{"axis"}}},
    {"Split", 2, {DATA(3, 3), INTS(1, 2)}, {{"axis"}}},
    {"Split", 3, {DATA(5, 3)}, {{"axis"}, {"num_outputs", .number = 3}}},
    {"Slice", 1, {DATA(4, 5), INTS(0, 4), INTS(3, 0), INTS(0, 1), INTS(2, -1)}},
    {"Expand", 1, {DATA(3, 1), INTS(2, 1, 4)}},
    {"Tile", 1, {DATA(2, 3), INTS(2, 3)}},
    {"Pad", 1, {DATA(3, 4), INTS(1, -1, 2, 1), FLOATS(5), INTS(1, 0)}},
    {"Pad", 1, {DATA(3, 4), INTS(1, -1, 2, 1)}, {{"mode", "reflect"}}},
    {"Pad", 1, {DATA(3, 4), INTS(1, -1, 2, 1)}, {{"mode", "wrap"}}},
    {"Col2Im", 1, {DATA(1, 4, 6), INTS(3, 4), INTS(2, 2)}},
    {"Gather", 1, {DATA(3, 4), INTS(2, -1)}, {{"axis"}}},
    {"GatherElements", 1, {DATA(3, 4), ZEROS(2, 3)}, {{"axis"}}},
    {"GatherND", 1, {DATA(2, 3, 4), ZEROS(2, 2, 1)}, {{"batch_dims", .number = 1}}},
    {"ScatterElements", 1, {DATA(3, 4), ZEROS(2, 3), DATA(2, 3)}, {{"axis"}, {"reduction", "mul"}}},
    {"ScatterND", 1, {DATA(3, 4), ZEROS(2, 1), DATA(2, 4)}},
    {"ScatterND", 1, {INTS(1, 2, 3), ZEROS(2, 1), INTS(4, 5)}, {{"reduction", "mean"}}},
    {"NonZero", 1, {DATA(3, 4)}},
    {"Compress", 1, {DATA(3, 4), {INGOT_BOOL, {1, {3}}, {1, 0, 1}}}, {{"axis"}}},
    {"TopK", 2, {DATA(3, 4), INTS(2)}, {{"axis"}, {"largest"}}},
    {"NonMaxSuppression", 1, {DATA(2, 5, 4), DATA(2, 3, 5), INTS(3), FLOATS(0.5), FLOATS(0)}, {{"center_point_box"}}},
    {"Resize", 1, {DATA(3, 4), {0}, FLOATS(2, 0.5)}},
    {"Resize", 1, {DATA(3, 9), {0}, FLOATS(2, 0.3)}, {{"mode", "cubic"}, {"antialias", .number = 1}, {"exclude_outside"}}},
    {"Resize", 1, {DATA(3, 4), {0}, {0}, INTS(5, 2)},
     {{"mode", "linear"}, {"antialias", .number = 1}, {"keep_aspect_ratio_policy", "not_smaller"}}},
    {"Resize", 1, {DATA(3, 4), FLOATS(0, 0, 1, 1), {0}, INTS(5, 2)},
     {{"mode", "linear"}, {"coordinate_transformation_mode", "tf_crop_and_resize"}}},
    {"GridSample", 1, {DATA(1, 2, 3, 4), DATA(1, 2, 2, 2)}, {{"mode", "cubic"}, {"padding_mode", "reflection"}, {"align_corners"}}},
    {"GridSample", 1, {DATA(1, 2, 3, 4), DATA(1, 2, 2, 2)}, {{"mode", "nearest"}}},
    {"AffineGrid", 1, {DATA(1, 2, 3), INTS(1, 1, 3, 4)}, {{"align_corners"}}},
    {"RoiAlign", 1, {DATA(1, 2, 3, 4), DATA(2, 4), INTS(0, 0)}, {{"sampling_ratio"}, {"output_width", .number = 2}}},
};
/* clang-format on */

static int pick(uint64_t *seed, size_t count) {
    return (int)(random_next(seed) % count);
}

static double awkward_number(uint64_t *seed) {
    static const double extremes[] = {0x1p63, -0x1p63, 0x1p62, 0x1p48, -0x1p48,  0x1p31,
                                      1e-30,  3e38,    0.4,    NAN,    INFINITY, -INFINITY};
    return pick(seed, 2) ? pick(seed, 11) - 4 : extremes[pick(seed, COUNT_OF(extremes))];
}

static void spoil(Call *call, uint64_t *seed) {
    static const Type types[] = {INGOT_FLOAT32, INGOT_FLOAT64, INGOT_INT64,
                                 INGOT_INT32,   INGOT_UINT8,   INGOT_BOOL};
    Operand *operand = &call->operands[pick(seed, MAX_OPERANDS)];
    Shape *shape = &operand->shape;
    double number = awkward_number(seed);
    switch (pick(seed, 8)) {
    case 0: operand->type = operand->type ? types[pick(seed, COUNT_OF(types))] : INGOT_NO_TYPE; break;
    case 1: shape->dims[pick(seed, (size_t)shape->rank + 1)] = pick(seed, 5); break;
    case 2:
        shape->dims[shape->rank] = 1;
        shape->rank = pick(seed, (size_t)shape->rank + 2);
        break;
    case 3:
        call->settings[pick(seed, MAX_SETTINGS)].number =
            tensor_get_integer(&(Tensor){INGOT_FLOAT64, .data = &number}, 0);
        break;
    default: operand->listed[pick(seed, 4)] = number;
    }
}

static Node *make_node(Graph *graph, const Call *call, Tensor inputs[MAX_OPERANDS]) {
    int count = 0;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        const Operand *operand = &call->operands[i];
        inputs[i] = (Tensor){operand->type, operand->shape};
        if (!operand->type) continue;
        inputs[i].data = malloc(tensor_bytes(&inputs[i]));
        for (int64_t j = 0; j < shape_count(&operand->shape); j++)
            tensor_set_real(&inputs[i], j, operand->listed[j % MAX_LISTED]);
        count = i + 1;
    }
    Node *node =
        graph_add_node(graph, NULL, call->op, "", (Value *[MAX_OPERANDS]){NULL}, count, call->outputs);
    assert_non_null(node);
    for (const Setting *s = call->settings; s < call->settings + MAX_SETTINGS && s->name; s++)
        assert_ok(s->text ? attribute_set_string(graph, node, s->name, s->text)
                          : attribute_set_int(graph, node, s->name, s->number));
    return node;
}

static void *filled_block(size_t size, int filling) {
    void *block = malloc(size + !size);
    assert_non_null(block);
    return memset(block, filling, size);
}

/* Runs twice, over differently filled buffers. False if the kernel refuses the data. */
static bool run_twice(const Op *op, const OpCall *planned) {
    int count = planned->node->output_count;
    Tensor outputs[2][MAX_OPERANDS];
    bool ran = true;
    for (int turn = 0; turn < 2; turn++) {
        OpCall call = *planned;
        call.outputs = memcpy(outputs[turn], planned->outputs, sizeof outputs[turn]);
        call.scratch = filled_block(call.scratch_bytes, 0x55 << turn);
        for (int i = 0; i < count; i++)
            outputs[turn][i].data = filled_block(tensor_bytes(&outputs[turn][i]), 0x55 << turn);
        ran &= op_run(op, &call) == INGOT_OK;
        free(call.scratch);
    }
    for (int i = 0; i < count; i++) {
        if (ran && memcmp(outputs[0][i].data, outputs[1][i].data, tensor_bytes(&outputs[0][i])) != 0)
            fail_msg("%s leaves a part of output %d unwritten", op->name, i);
        free(outputs[0][i].data);
        free(outputs[1][i].data);
    }
    return ran;
}

/* Whether the call ran. The shape rule gets only the data that it has declared. */
static bool try_call(const Call *description) {
    const Op *op = op_find(description->op);
    Graph *graph = graph_create();
    Tensor inputs[MAX_OPERANDS], shapes[MAX_OPERANDS], outputs[MAX_OPERANDS] = {{0}};
    OpCall call = {make_node(graph, description, inputs), shapes, outputs};
    for (int i = 0; i < MAX_OPERANDS; i++)
        shapes[i] =
            (Tensor){inputs[i].type, inputs[i].shape, op->shape_reads & READS(i) ? inputs[i].data : NULL};
    bool ran = op_infer(op, &call) == INGOT_OK && call.scratch_bytes <= (size_t)2 * MAX_TRIAL_BYTES &&
               tensor_bytes(&outputs[0]) <= MAX_TRIAL_BYTES;
    call.inputs = inputs;
    ran = ran && run_twice(op, &call);
    for (int i = 0; i < MAX_OPERANDS; i++)
        free(inputs[i].data);
    graph_destroy(graph);
    return ran;
}

static void spoilt_calls_are_refused_or_run_safely(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (const Call *sound = sound_calls; sound < sound_calls + COUNT_OF(sound_calls); sound++) {
        if (!try_call(sound)) fail_msg("the sound %s does not run: %s", sound->op, ingot_error_message());
        for (int trial = 0; trial < TRIALS; trial++) {
            Call call = *sound;
            for (int faults = 1 + trial % 4; faults > 0; faults--)
                spoil(&call, &seed);
            try_call(&call);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(spoilt_calls_are_refused_or_run_safely)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

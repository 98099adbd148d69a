/* The CPU's methods, and what they share. device.c turns this list into tactics. */
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/methods/band.h"
#include "base/arith.h"

typedef struct CpuDevice {
    Device device;
    Isa isa;
} CpuDevice;

/* What a method's tactics differ in, which is their `variant`. */
typedef enum Variants {
    ONE_TACTIC,
    PER_TILE,
    PER_PAIRED_TILE,
    PER_COLUMN_TILE,
    PER_INT8_TILE,
    PER_INT16_TILE,
    PER_DEPTHWISE_KERNEL
} Variants;

/* Which processors a method is for, by their dot product of bytes. */
typedef enum DotKind {
    ANY_DOT,
    EXACT_DOT,
    SATURATING_DOT /* x86 without VNNI */
} DotKind;

typedef struct CpuMethod {
    Method method;
    /* As DeviceCalls.choose_layout; false if the method does not run this node. The first that does,
     * decides. */
    bool (*lay_out)(const Node *node, const View *inputs, Access *wanted);
    Variants variants;
    /* Computes one band of a prepared step; may be NULL. A row's result must not depend on its band. */
    void (*run_band)(const Step *step, const Queue *queue, const Band *band, CpuWorker *worker);
    DotKind only_with;
} CpuMethod;

static inline const CpuMethod *cpu_method_of(const Tactic *tactic) {
    return (const CpuMethod *)tactic->method;
}

/* The `applies` of a method that has no cost or workspace, and runs whatever its `lay_out` accepts. */
static inline bool applies_if_laid_out(const Tactic *tactic, const Step *step, Cost *cost) {
    (void)cost;
    Access wanted[4]; /* no such method takes over three inputs */
    return step->node->input_count < (int)COUNT_OF(wanted) &&
           cpu_method_of(tactic)->lay_out(step->node, step->inputs, wanted);
}

extern const CpuMethod stem_method, planar_method, planar8_method, depthwise_method, depthwise8_method,
    direct_method, winograd2_method, winograd4_method, winograd4s2_method, winograd16_method, column_method,
    paired_direct_method, paired_matmul_method, stem8_method, direct8_method, stem16_method, direct16_method,
    quantized_elementwise_method, matmul_method, attention_method, recurrent_method, pooling_method,
    resize_method, grid_sample_method, softmax_method, layer_norm_method, instance_norm_method, reduce_method,
    elementwise_method, copy_method, reference_method;

/* False unless `pooling_method` runs the node. */
bool pooling_from_node(const Node *node, Window *window);

#define KERNELS(name, tactic) ISA_PICK(name, ((const CpuDevice *)(tactic)->device)->isa)
#define DOT_KERNELS(name, tactic) DOT_PICK(name, ((const CpuDevice *)(tactic)->device)->isa)

/* The most vector multiply-adds in one unit of work, inside which a step cannot be cancelled. */
#define MOST_UNIT_WORK 0x1p30

/* Optimized kernels want a single result, and neither that nor the first input empty. */
static inline bool is_work_on(const Node *node, Type type) {
    const Tensor *input = &node_input(node, 0)->tensor, *output = &node->outputs[0]->tensor;
    for (int i = 1; i < node->output_count; i++)
        if (value_is_used(node->outputs[i])) return false;
    return input->type == type && output->type == type && shape_count(&input->shape) > 0 &&
           shape_count(&output->shape) > 0;
}

static inline bool is_float_work(const Node *node) {
    return is_work_on(node, INGOT_FLOAT32);
}

/* An optional input's data, `offset` floats in; NULL if it is left out. */
static inline const float *step_floats(const Step *step, const Queue *queue, int index, int64_t offset) {
    return step_input(step, index) ? (const float *)cpu_data(queue, &step->inputs[index]) + offset : NULL;
}

static inline float *step_output(const Step *step, const Queue *queue, int64_t offset) {
    return (float *)cpu_data(queue, &step->outputs[0]) + offset;
}

/* What the step's inputs `scale` and `scale` + 1 hold in this run: a scale and an optional zero point. */
static inline QuantParams step_quant_params(const Step *step, const Queue *queue, int scale) {
    const View *zero = step_input(step, scale + 1);
    int64_t zero_point =
        zero ? tensor_get_integer(&(Tensor){zero->type, .data = cpu_data(queue, zero)}, 0) : 0;
    return (QuantParams){INGOT_UINT8, *step_floats(step, queue, scale, 0), (int32_t)zero_point};
}

/* Makes a copy of `*value` the step's state. */
#define KEEP_STATE(step, value)                                                                              \
    (((step)->state = region_copy(&(step)->memory, value, 1, sizeof *(value))) ? INGOT_OK                    \
                                                                               : INGOT_OUT_OF_MEMORY)

/* Takes `count` items from a workspace layout: returns their offset, and moves `*bytes` past them. */
static inline size_t carve(size_t *bytes, int64_t count, size_t size) {
    size_t offset = *bytes;
    *bytes += (size_t)round_up(count * (int64_t)size, MEMORY_ALIGNMENT);
    return offset;
}

#define WORKSPACE_AT(worker, offset) ((void *)((char *)(worker)->workspace + (offset)))

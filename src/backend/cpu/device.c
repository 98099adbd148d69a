/* The CPU as a Device: the list of its methods, and the tactics that they give on one instruction set. */
#include <math.h>
#include <stdio.h>

#include "backend/cpu/chain.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/methods/methods.h"
#include "backend/tactics.h"
#include "base/os/clock.h"

static const CpuMethod *const methods[] = {
    &stem_method,      &depthwise_method,     &direct_method,
    &winograd2_method, &winograd4_method,     &winograd4s2_method,
    &column_method,    &paired_direct_method, &paired_matmul_method,
    &stem8_method,     &planar_method,        &planar8_method,
    &direct8_method,   &depthwise8_method,    &winograd16_method,
    &stem16_method,    &direct16_method,      &quantized_elementwise_method,
    &matmul_method,    &attention_method,     &recurrent_method,
    &pooling_method,   &resize_method,        &grid_sample_method,
    &softmax_method,   &layer_norm_method,    &instance_norm_method,
    &reduce_method,    &elementwise_method,   &copy_method,
    &reference_method,
};

static void destroy(Device *device) {
    device_release(device);
    memory_free(device);
}
RELEASES(Device, destroy)

static void choose_layout(const Device *device, const Node *node, const View *inputs, Access *wanted) {
    (void)device;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (methods[i]->lay_out && methods[i]->lay_out(node, inputs, wanted)) return;
}

static const GemmKernels *tiles_for(const CpuDevice *cpu, Variants variants) {
    if (variants == PER_INT16_TILE) return DOT_PICK(gemm_int16_kernels, cpu->isa);
    if (variants == PER_COLUMN_TILE) return ISA_PICK(gemm_column_kernels, cpu->isa);
    if (variants == PER_PAIRED_TILE) return ISA_PICK(gemm_paired_kernels, cpu->isa);
    return variants == PER_INT8_TILE ? DOT_PICK(gemm_int8_kernels, cpu->isa)
                                     : ISA_PICK(gemm_kernels, cpu->isa);
}

/* The best of many short bursts, since any one may be interrupted. */
static double peak_gflops(const Device *device, bool quantized) {
    enum {
        BURSTS = 60,
        ROUNDS = 100000
    };
    const GemmKernels *kernels = tiles_for((const CpuDevice *)device, quantized ? PER_INT8_TILE : PER_TILE);
    double best = 0;
    for (int i = 0; i < BURSTS; i++) {
        float factor = 0.5f;
        double start = clock_ms(), operations = kernels->run_at_peak(ROUNDS, &factor);
        best = fmax(best, operations / (clock_ms() - start) * 1e-6);
    }
    return best;
}

/* Steps run as they are enqueued, straight on host memory. */
static Status wait_for_queue(Queue *queue) {
    (void)queue;
    return INGOT_OK;
}

static const DeviceCalls calls = {destroy,
                                  choose_layout,
                                  peak_gflops,
                                  cpu_queue_create,
                                  cpu_queue_destroy,
                                  cpu_queue_begin,
                                  wait_for_queue,
                                  cpu_queue_read,
                                  cpu_queue_write,
                                  cpu_queue_run,
                                  .chain_length = cpu_chain_length};

static bool is_absent(const CpuDevice *cpu, const CpuMethod *method) {
    int pair_limit = tiles_for(cpu, PER_INT8_TILE)->pair_limit;
    return (method->only_with == EXACT_DOT && pair_limit < DOT_ALWAYS_EXACT) ||
           (method->only_with == SATURATING_DOT && pair_limit > -INT8_MIN) ||
           !tiles_for(cpu, method->variants)->tiles->rows;
}

static Status add_tactics(CpuDevice *cpu, const CpuMethod *method) {
    if (is_absent(cpu, method)) return LIST_PUSH(&cpu->device.absent, &method->method);
    if (method->variants == ONE_TACTIC) return device_add_tactic(&cpu->device, &method->method, NULL, NULL);
    char name[24];
    if (method->variants == PER_DEPTHWISE_KERNEL) {
        for (int i = 0; i < DEPTHWISE_KERNEL_COUNT; i++) {
            const DepthwiseKernel *kernel = &(*ISA_PICK(depthwise_kernels, cpu->isa))[i];
            snprintf(name, sizeof name, "%d", kernel->span);
            TRY(device_add_tactic(&cpu->device, &method->method, kernel, name));
        }
        return INGOT_OK;
    }
    for (const Tile *tile = tiles_for(cpu, method->variants)->tiles; tile->rows; tile++) {
        snprintf(name, sizeof name, "%dx%d", tile->rows, tile->columns);
        TRY(device_add_tactic(&cpu->device, &method->method, tile, name));
    }
    return INGOT_OK;
}

Status cpu_device_create(Isa isa, Device **device) {
    CpuDevice *cpu = memory_alloc_zeroed(1, sizeof(CpuDevice));
    TRY_ALLOC(cpu);
    cpu->isa = isa;
    device_init(&cpu->device, &calls);
    snprintf(cpu->device.name, sizeof cpu->device.name, "%s, %s", machine()->cpu_name, isa_name(isa));
    SCOPED_POINTER(destroy) Device *made = &cpu->device;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        TRY(add_tactics(cpu, methods[i]));
    *device = TAKE(made);
    return INGOT_OK;
}

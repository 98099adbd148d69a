#include "tools/roofline.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/clock.h"
#include "base/os/machine.h"

enum {
    FEWEST_COPIED_BYTES = 256 << 10,
    MOST_COPIED_BYTES = 256 << 20, /* past any cache */
    COPY_BLOCK = 2048,             /* below the sizes at which memcpy goes around the caches */
    COPY_PASSES = 8,
    CROSSING_BYTES = 256 << 10, /* for each thread, so that it fits in any L2 */
    CROSSING_PASSES = 40
};

/* An allowance for threads that wait for the last one at the end of each step. */
#define UNEVENNESS 1.05

typedef struct RooflineProbe {
    const Engine *engine;
    bool int8;
    double gflops[POOL_MAX_THREADS];
    char *memory;
    size_t share_bytes; /* of each thread */
    size_t block_bytes; /* not a constant, so that the C library does the copying with its widest vectors */
    int threads, shift; /* a task copies the share this far after its own */
    atomic_bool helped; /* a thread took another's task in this pass */
} RooflineProbe;

static void measure_peak(void *context, int64_t task, int thread) {
    (void)task;
    RooflineProbe *probe = context;
    probe->gflops[thread] = engine_peak_gflops(probe->engine, probe->int8);
}

static void copy_share(void *context, int64_t task, int thread) {
    RooflineProbe *probe = context;
    if (thread != task) probe->helped = true;
    char *share = probe->memory + (size_t)((task + probe->shift) % probe->threads) * probe->share_bytes;
    size_t half = probe->share_bytes / 2, from = probe->shift % 2 ? half : 0;
    for (size_t at = 0; at < half; at += COPY_BLOCK)
        memcpy(share + (half - from) + at, share + from + at, probe->block_bytes);
}

/* The best of several passes, since any one may be interrupted. If they `rotate`, each thread copies back
 * what another copied last time, and passes in which that did not happen are left out. */
static double quickest_copy_ms(Pool *pool, RooflineProbe *probe, int passes, bool rotate) {
    double best_ms = INFINITY;
    bool last_was_helped = true;
    for (int i = 0; i < passes; i++) {
        probe->shift = rotate ? i + 1 : 0;
        probe->helped = false;
        double start_ms = clock_ms();
        pool_run(pool, copy_share, probe, probe->threads);
        if (!rotate || !(probe->helped || last_was_helped)) best_ms = fmin(best_ms, clock_ms() - start_ms);
        last_was_helped = probe->helped;
    }
    return best_ms;
}

/* The caller frees its memory. */
static Status start_copying(Pool *pool, int64_t bytes, RooflineProbe *probe) {
    int64_t most = (int64_t)fmin(MOST_COPIED_BYTES, (double)(memory_limit() - memory_in_use()) / 2);
    *probe = (RooflineProbe){.block_bytes = COPY_BLOCK, .threads = pool_threads(pool)};
    probe->share_bytes = (size_t)round_up(clamp64(bytes, FEWEST_COPIED_BYTES, most) / probe->threads + 1,
                                          (int64_t)2 * COPY_BLOCK);
    TRY_ALLOC(probe->memory = memory_alloc((size_t)probe->threads, probe->share_bytes));
    memset(probe->memory, 1, (size_t)probe->threads * probe->share_bytes);
    return INGOT_OK;
}

static Status measure_bandwidth(Pool *pool, size_t bytes, double *gb_per_s) {
    RooflineProbe probe;
    TRY(start_copying(pool, (int64_t)bytes, &probe));
    *gb_per_s =
        probe.threads * (double)probe.share_bytes / quickest_copy_ms(pool, &probe, COPY_PASSES, false) * 1e-6;
    memory_free(probe.memory);
    return INGOT_OK;
}

/* This differs several times over between cores that share an L3 and cores that do not. */
static Status measure_crossing(Pool *pool, double *ns_per_byte) {
    RooflineProbe probe;
    TRY(start_copying(pool, (int64_t)pool_threads(pool) * CROSSING_BYTES, &probe));
    double own_ms = quickest_copy_ms(pool, &probe, CROSSING_PASSES, false);
    double others_ms = quickest_copy_ms(pool, &probe, CROSSING_PASSES, true);
    double added_ms = isfinite(others_ms) ? fmax(0, others_ms - own_ms) : 0;
    *ns_per_byte = added_ms * 1e6 / (probe.threads * (double)probe.share_bytes / 2);
    memory_free(probe.memory);
    return INGOT_OK;
}

/* All threads compute at once, so two that share a core show it. One that woke too late for a task is stood
 * in for. */
static double joint_peak(Pool *pool, const Engine *engine, bool int8) {
    RooflineProbe probe = {engine, int8};
    pool_run(pool, measure_peak, &probe, pool_threads(pool));
    double sum = 0;
    for (int i = 0; i < pool_threads(pool); i++)
        sum += probe.gflops[i] > 0 ? probe.gflops[i] : engine_peak_gflops(engine, int8);
    return sum > 0 ? sum : NAN;
}

static bool multiplies_integers(const LayerProfile *layer) {
    return layer->type == INGOT_INT8 && layer->flops > 0;
}

Status roofline_measure(const Engine *engine, const Profile *profile, Roofline *roofline) {
    int64_t threads =
        min64(divide_up(engine_threads(engine), ingot_engine_stream_count(engine)), machine_granted_cores());
    *roofline = (Roofline){profile->on_gpu ? 1 : (int)threads, .gb_per_s = NAN, .arena_gb_per_s = NAN};
    SCOPED_POINTER(pool_destroy) Pool *pool = NULL;
    TRY(pool_create(roofline->threads, &pool));
    bool any_integers = false;
    for (size_t i = 0; i < profile->layers.count; i++)
        any_integers |= multiplies_integers(&profile->layers.items[i]);
    roofline->gflops = joint_peak(pool, engine, false);
    roofline->integer_gops = any_integers ? joint_peak(pool, engine, true) : NAN;
    if (profile->on_gpu) return INGOT_OK;
    if (roofline->threads > 1) TRY(measure_crossing(pool, &roofline->crossing_ns_per_byte));
    size_t arena_bytes = profile->arena_bytes + profile->workspace_bytes;
    TRY(measure_bandwidth(pool, arena_bytes, &roofline->arena_gb_per_s));
    return measure_bandwidth(pool, arena_bytes + profile->packed_weight_bytes, &roofline->gb_per_s);
}

double roofline_peak(const Roofline *roofline, const LayerProfile *layer) {
    return multiplies_integers(layer) ? roofline->integer_gops : roofline->gflops;
}

/* Weights come from wherever the whole engine fits, and are fetched ahead while the kernel computes, so the
 * longer of the two times mostly hides the other. Activations are waited for, unless they fit in L2. */
double roofline_estimate_ms(const Roofline *roofline, const LayerProfile *layer) {
    /* An integer kernel counts four products in a lane as one operation. */
    double rate = roofline_peak(roofline, layer) / (multiplies_integers(layer) ? 4 : 1);
    double cached_bytes = (double)roofline->threads * (double)machine()->l2_bytes / 2;
    double activation_bytes = fmax(0, layer->bytes - layer->weight_bytes);
    double nanoseconds = hypot(layer->cost / rate, layer->weight_bytes / roofline->gb_per_s) +
                         fmax(0, activation_bytes - cached_bytes) / roofline->arena_gb_per_s;
    if (roofline->threads == 1) return nanoseconds * 1e-6;
    /* About half of those bytes are results, in parts of the arena that any thread may have had last. */
    double crossing_bytes = activation_bytes / 2 * (1 - 1.0 / roofline->threads);
    return (nanoseconds + crossing_bytes * roofline->crossing_ns_per_byte) * UNEVENNESS * 1e-6;
}

#include "backend/gpu/programs.h"

#include <string.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/os/machine.h"
#include "base/report.h"

enum {
    TASKS_PER_THREAD = 8 /* between two looks at the cancel flag */
};

/* ---- In an engine file ---- */

/* Each kernel is stored as this and its bytes, padded to a multiple of 8. One that was compiled from other
 * source text, or for another device or driver, is simply not found. */
typedef struct KernelRecord {
    uint64_t key, bytes;
} KernelRecord;

static size_t padded(uint64_t bytes) {
    return (size_t)round_up((int64_t)bytes, sizeof(uint64_t));
}

static const KernelRecord *find_record(Blob *saved, uint64_t key) {
    size_t size = saved ? blob_size(saved) : 0;
    for (size_t at = 0; at + sizeof(KernelRecord) <= size;) {
        const KernelRecord *record = (const KernelRecord *)((const char *)blob_data(saved) + at);
        at += sizeof(KernelRecord);
        if (record->bytes > size - at) break;
        if (record->key == key) return record;
        at += padded(record->bytes);
    }
    return NULL;
}

typedef LIST(char) KernelSection;

static Status append_record(KernelSection *output, uint64_t key, Blob *binary) {
    KernelRecord record = {key, blob_size(binary)};
    size_t bytes = sizeof record + padded(record.bytes);
    TRY(LIST_RESERVE(output, output->count + bytes));
    char *start = memset(output->items + output->count, 0, bytes);
    memcpy(mempcpy(start, &record, sizeof record), blob_data(binary), record.bytes);
    output->count += bytes;
    return INGOT_OK;
}

static Status append_kernels(const GpuDevice *gpu, KernelSection *output) {
    TRY(LIST_RESERVE(output, 1));
    for (size_t i = 0; i < gpu->programs.entries.count; i++) {
        const ContentEntry *entry = &gpu->programs.entries.items[i];
        Blob *binary;
        if (entry->users == 0) continue;
        TRY(report_progress("saving kernels", i, gpu->programs.entries.count));
        TRY(gpu->driver->calls->save(((Program *)entry->item)->kernel, &binary));
        Status status = append_record(output, entry->key.hash, binary);
        blob_release(binary);
        TRY(status);
    }
    return report_progress("saving kernels", gpu->programs.entries.count, gpu->programs.entries.count);
}

Status programs_save(GpuDevice *gpu, Blob **kernels) {
    KernelSection output = {0};
    pthread_mutex_lock(&gpu->programs.lock);
    Status status = append_kernels(gpu, &output);
    pthread_mutex_unlock(&gpu->programs.lock);
    if (status == INGOT_OK && !(*kernels = blob_create(output.count))) status = INGOT_OUT_OF_MEMORY;
    if (status == INGOT_OK) memcpy(blob_data(*kernels), output.items, output.count);
    LIST_FREE(&output);
    return status;
}

/* ---- Requesting ---- */

static Status make_program(void *request, void **item) {
    const Program *wanted = request;
    size_t bytes = wanted->key.bytes;
    char *source = memory_alloc(1, bytes);
    TRY_ALLOC(source);
    Program *program = memory_alloc(1, sizeof(Program));
    if (!program) memory_free(source);
    TRY_ALLOC(*item = program);
    *program = (Program){wanted->key, wanted->name, memcpy(source, wanted->source, bytes)};
    return INGOT_OK;
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return hash_bytes(text, strlen(text), seed);
}

Status program_request(GpuDevice *gpu, const char *name, const char *source, Program **program) {
    const GpuInfo *info = &gpu->driver->info;
    uint64_t hash = hash_text(source, hash_text(info->name, hash_text(info->driver, 0)));
    Program wanted = {{hash, strlen(source) + 1}, name, (char *)source};
    void *item;
    TRY(content_cache_get(&gpu->programs, wanted.key, make_program, &wanted, &item));
    *program = item;
    return INGOT_OK;
}

void program_destroy(void *driver, void *item) {
    Program *program = item;
    if (program->kernel) ((Driver *)driver)->calls->unload(driver, program->kernel);
    memory_free(program->source);
    memory_free(program);
}

/* ---- Compiling ---- */

static Status compile(const GpuDevice *gpu, Program *program) {
    if (program->kernel) return INGOT_OK;
    Driver *driver = gpu->driver;
    const KernelRecord *record = find_record(gpu->settings.kernels, program->key.hash);
    GpuKernel *kernel;
    if (!record || driver->calls->load(driver, program->name, record + 1, record->bytes, &kernel) != INGOT_OK)
        TRY(driver->calls->compile(driver, program->name, program->source, &kernel));
    memory_free(program->source);
    program->source = NULL;
    program->kernel = kernel;
    return INGOT_OK;
}

typedef struct Backlog {
    const GpuDevice *gpu;
    LIST(Program *) programs;
    size_t done;
} Backlog;

static void compile_task(void *context, int64_t task, int thread) {
    (void)thread;
    const Backlog *backlog = context;
    compile(backlog->gpu, backlog->programs.items[backlog->done + (size_t)task]);
}

/* A message belongs to its thread, so what has failed is tried again on the caller's. */
static Status work_off(Backlog *backlog, Pool *pool) {
    while (backlog->done < backlog->programs.count) {
        int64_t tasks = min64((int64_t)(backlog->programs.count - backlog->done),
                              (int64_t)pool_threads(pool) * TASKS_PER_THREAD);
        TRY(check_cancelled());
        pool_run(pool, compile_task, backlog, tasks);
        for (; tasks > 0; tasks--)
            TRY(compile(backlog->gpu, backlog->programs.items[backlog->done++]));
    }
    return INGOT_OK;
}

static Status compile_locked(const ContentCache *cache, Backlog *backlog) {
    for (size_t i = 0; i < cache->entries.count; i++) {
        Program *program = cache->entries.items[i].item;
        if (cache->entries.items[i].users > 0 && !program->kernel)
            TRY(LIST_PUSH(&backlog->programs, program));
    }
    Pool *pool = NULL;
    int64_t threads =
        min64(min64((int64_t)backlog->programs.count, machine_granted_cores()), POOL_MAX_THREADS);
    if (threads > 1) TRY(pool_create((int)threads, &pool));
    Status status = work_off(backlog, pool);
    pool_destroy(pool);
    return status;
}

Status programs_compile(GpuDevice *gpu) {
    Backlog backlog = {gpu};
    pthread_mutex_lock(&gpu->programs.lock);
    Status status = compile_locked(&gpu->programs, &backlog);
    pthread_mutex_unlock(&gpu->programs.lock);
    LIST_FREE(&backlog.programs);
    return status;
}

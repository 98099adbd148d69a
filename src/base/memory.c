#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/sanitizer.h"

/* Sits just before each block. Aligning by hand lets malloc reuse a freed block of the same size, which
 * glibc's aligned_alloc does not: every run's outputs would land on fresh pages. */
typedef struct BlockHeader {
    void *start;
    size_t size;
} BlockHeader;

/* Large blocks lie on huge pages, which stream from memory much faster, above all in a virtual machine. */
enum {
    HUGE_PAGE = 2 << 20,
    MIN_HUGE_BLOCK = 2 * HUGE_PAGE
};

static atomic_size_t limit, in_use;
static atomic_long successes_left = -1;

static pthread_mutex_t bounds_lock = PTHREAD_MUTEX_INITIALIZER;
static MemoryBound program_bound; /* heads the list of those in force */

/* Call it with the lock held. */
static void update_limit(void) {
    size_t lowest = 0;
    for (const MemoryBound *bound = &program_bound; bound; bound = bound->next)
        if (bound->bytes && (!lowest || bound->bytes < lowest)) lowest = bound->bytes;
    limit = lowest;
}

void ingot_set_memory_limit(size_t bytes) {
    pthread_mutex_lock(&bounds_lock);
    program_bound.bytes = bytes;
    update_limit();
    pthread_mutex_unlock(&bounds_lock);
}

void memory_impose(MemoryBound *bound, size_t bytes) {
    *bound = (MemoryBound){bytes};
    if (!bytes) return;
    pthread_mutex_lock(&bounds_lock);
    bound->next = program_bound.next;
    program_bound.next = bound;
    update_limit();
    pthread_mutex_unlock(&bounds_lock);
}

void memory_lift(MemoryBound *bound) {
    if (!bound->bytes) return;
    pthread_mutex_lock(&bounds_lock);
    MemoryBound *previous = &program_bound;
    while (previous->next != bound)
        previous = previous->next;
    previous->next = bound->next;
    update_limit();
    pthread_mutex_unlock(&bounds_lock);
}

size_t memory_limit(void) {
    size_t chosen = limit;
    return chosen ? chosen : system_memory_bytes();
}

size_t memory_in_use(void) {
    return in_use;
}

long memory_fail_after(long successes) {
    return atomic_exchange(&successes_left, successes);
}

static bool reserve(size_t bytes) {
    size_t budget = memory_limit();
    if (bytes > budget || bytes > PTRDIFF_MAX / 2) return false;
    if (atomic_fetch_add(&in_use, bytes) + bytes <= budget) return true;
    in_use -= bytes;
    return false;
}

void *memory_alloc(size_t count, size_t size) {
    const double mib = 1 << 20;
    size_t bytes;
    if (!CHECKED_MUL(count, size, &bytes) || !reserve(bytes)) {
        set_message("%.0f MiB more is needed, with %.0f MiB in use and a limit of %.0f MiB; use smaller "
                    "shapes or raise --max-memory",
                    (double)count * (double)size / mib, (double)in_use / mib, (double)memory_limit() / mib);
        return NULL;
    }
    bool injected = successes_left >= 0 && atomic_fetch_sub(&successes_left, 1) == 0;
    size_t alignment = bytes >= MIN_HUGE_BLOCK ? HUGE_PAGE : MEMORY_ALIGNMENT,
           overhead = sizeof(BlockHeader) + alignment;
    char *start = injected ? NULL : malloc(bytes + overhead);
    if (!start) {
        in_use -= bytes;
        set_message("out of memory: the system refused %zu bytes", bytes);
        return NULL;
    }
    char *block = start + overhead - (uintptr_t)(start + overhead) % alignment;
    if (alignment == HUGE_PAGE) system_advise_huge_pages(block, bytes);
    ((BlockHeader *)block)[-1] = (BlockHeader){start, bytes};
    ASAN_POISON_MEMORY_REGION(block + bytes, (size_t)(start + overhead - block));
    return block;
}

void *memory_alloc_zeroed(size_t count, size_t size) {
    void *block = memory_alloc(count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

void memory_free(void *block) {
    if (!block) return;
    BlockHeader header = ((BlockHeader *)block)[-1];
    in_use -= header.size;
    free(header.start);
}

void memory_free_at(void *pointer_address) {
    void *block;
    memcpy(&block, pointer_address, sizeof block);
    memory_free(block);
}

struct Blob {
    atomic_size_t references;
    size_t size;
    _Alignas(MEMORY_ALIGNMENT) char data[];
};

Blob *blob_create(size_t size) {
    Blob *blob = memory_alloc(1, size > PTRDIFF_MAX ? size : sizeof(Blob) + size);
    if (!blob) return NULL;
    atomic_init(&blob->references, 1);
    blob->size = size;
    return blob;
}

void *blob_data(Blob *blob) {
    return blob->data;
}

size_t blob_size(const Blob *blob) {
    return blob->size;
}

Blob *blob_retain(Blob *blob) {
    if (blob) blob->references++;
    return blob;
}

void blob_release(Blob *blob) {
    if (blob && --blob->references == 0) memory_free(blob);
}

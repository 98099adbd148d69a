/* The one allocator. It keeps the process under a budget, and tests can make it fail. */
#pragma once

#include "base/status.h"

enum {
    MEMORY_ALIGNMENT = 64
};

/* Room for `count` items of `size` bytes, aligned to MEMORY_ALIGNMENT; a size of zero is fine.
 * Gives NULL, with the message set, on overflow, past the budget, or when the system has no more. */
void *memory_alloc(size_t count, size_t size);
void *memory_alloc_zeroed(size_t count, size_t size);
void memory_free(void *block);
void memory_free_at(void *pointer_address); /* lets SCOPED_POINTER(memory_free) take any type of pointer */

/* A limit on the whole process that lasts until it is lifted. Of all that are in force, the lowest counts. */
typedef struct MemoryBound {
    size_t bytes; /* 0: none */
    struct MemoryBound *next;
} MemoryBound;

void memory_impose(MemoryBound *bound, size_t bytes); /* `bound` must not move until it is lifted */
void memory_lift(MemoryBound *bound);

size_t memory_limit(void);
size_t memory_in_use(void);

/* For tests: lets `successes` allocations pass, then fails one. A negative number cancels that.
 * Returns how many successes the previous call had left, negative if its failure has happened. */
long memory_fail_after(long successes);

/* All that the allocator needs to know of the operating system. os/machine.c defines them. */
size_t system_memory_bytes(void);
void system_advise_huge_pages(void *block, size_t bytes);

/* Reference-counted bytes, for data that several graphs or plans share. */
typedef struct Blob Blob;

Blob *blob_create(size_t size); /* uninitialized, aligned, with one reference; NULL as for memory_alloc */
void *blob_data(Blob *blob);
size_t blob_size(const Blob *blob);
Blob *blob_retain(Blob *blob); /* both ignore NULL */
void blob_release(Blob *blob);
RELEASES(Blob, blob_release)

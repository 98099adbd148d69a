#include "base/region.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/memory.h"
#include "base/sanitizer.h"

enum {
    BLOCK_ALIGNMENT = 16,
    GUARD_BYTES = HAS_ASAN, /* so that a sanitizer sees an access past a block */
    /* Chunks start small and double, because every step of a plan has a region. */
    FIRST_CHUNK_BYTES = 1 << 10,
    CHUNK_BYTES = 16 << 10
};

typedef struct RegionChunk {
    struct RegionChunk *previous;
    _Alignas(BLOCK_ALIGNMENT) char bytes[];
} RegionChunk;

static char *add_chunk(Region *region, size_t bytes) {
    RegionChunk *chunk = memory_alloc_zeroed(1, sizeof(RegionChunk) + bytes);
    if (!chunk) return NULL;
    chunk->previous = region->chunks;
    region->chunks = chunk;
    return chunk->bytes;
}

void *region_alloc(Region *region, size_t count, size_t size) {
    size_t bytes;
    if (!CHECKED_MUL(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return memory_alloc(count, size); /* fails */
    if (bytes > CHUNK_BYTES / 4) return add_chunk(region, bytes);
    bytes = (size_t)round_up(max64((int64_t)bytes, 1) + GUARD_BYTES, BLOCK_ALIGNMENT);
    if (bytes > region->left) {
        size_t chunk_bytes = (size_t)clamp64(2 * (int64_t)region->chunk_bytes,
                                             max64(FIRST_CHUNK_BYTES, (int64_t)bytes), CHUNK_BYTES);
        char *fresh = add_chunk(region, chunk_bytes);
        if (!fresh) return NULL;
        ASAN_POISON_MEMORY_REGION(fresh, chunk_bytes);
        region->next = fresh;
        region->left = region->chunk_bytes = chunk_bytes;
    }
    char *block = region->next;
    ASAN_UNPOISON_MEMORY_REGION(block, count * size);
    region->next += bytes;
    region->left -= bytes;
    return block;
}

void *region_copy(Region *region, const void *items, size_t count, size_t size) {
    void *copy = region_alloc(region, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

char *region_string(Region *region, const char *text, size_t length) {
    char *copy = region_alloc(region, length + 1, 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *region_format(Region *region, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t capacity = (size_t)max64(vsnprintf(NULL, 0, format, arguments), 0) + 1;
    va_end(arguments);
    char *text = region_alloc(region, capacity, 1);
    if (!text) return NULL;
    va_start(arguments, format);
    vsnprintf(text, capacity, format, arguments);
    va_end(arguments);
    return text;
}

void region_free(Region *region) {
    for (RegionChunk *chunk = region->chunks, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        memory_free(chunk);
    }
    *region = (Region){0};
}

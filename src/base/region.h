/* A region is a bump allocator: its blocks are freed together, which keeps error paths short.
 * A zeroed Region is empty. Every function gives NULL, with the message set, when memory runs out. */
#pragma once

#include "base/status.h"

typedef struct Region {
    struct RegionChunk *chunks;
    char *next;
    size_t left, chunk_bytes; /* of the chunk that `next` is in */
} Region;

void *region_alloc(Region *region, size_t count, size_t size); /* zeroed, aligned to 16 bytes */
void *region_copy(Region *region, const void *items, size_t count, size_t size);
char *region_string(Region *region, const char *text, size_t length); /* adds the terminator */
char *region_format(Region *region, const char *format, ...) PRINTF_LIKE(2);
void region_free(Region *region);

#define REGION_NEW(region, Type, count) ((Type *)region_alloc(region, count, sizeof(Type)))

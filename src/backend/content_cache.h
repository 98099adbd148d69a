/* A content-addressed cache, through which all plans of an engine share one copy of packed weights, of a
 * GPU's constants or of its compiled kernels. Thread-safe. */
#pragma once

#include <pthread.h>

#include "base/list.h"

typedef struct ContentKey {
    uint64_t hash; /* of all that the item depends on */
    size_t bytes;  /* so that even a collision cannot give an item of the wrong size */
} ContentKey;

typedef struct ContentEntry {
    ContentKey key;
    void *item;
    size_t users;
    uint64_t released; /* when its last user left, by the cache's `clock` */
} ContentEntry;

typedef struct ContentCache {
    pthread_mutex_t lock;
    LIST(ContentEntry) entries; /* by rising key */
    size_t idle, idle_limit;    /* entries without users */
    uint64_t clock;
    void (*destroy)(void *owner, void *item);
    void *owner;
} ContentCache;

/* Keeps up to `idle_limit` items after their last user has left, and evicts the least recently used. */
void content_cache_init(ContentCache *cache, size_t idle_limit, void (*destroy)(void *owner, void *item),
                        void *owner);
void content_cache_destroy(ContentCache *cache);

/* Adds a user to the item for `key`. If there is none, `make` makes it, under the cache's lock. */
Status content_cache_get(ContentCache *cache, ContentKey key, Status (*make)(void *context, void **item),
                         void *context, void **item);
void content_cache_release(ContentCache *cache, ContentKey key);

/* Evicts all idle items, and returns the bytes of the rest. */
size_t content_cache_trim(ContentCache *cache);

#include "backend/content_cache.h"

#include <string.h>

#include "base/os/thread.h"

void content_cache_init(ContentCache *cache, size_t idle_limit, void (*destroy)(void *, void *),
                        void *owner) {
    *cache = (ContentCache){.idle_limit = idle_limit, .destroy = destroy, .owner = owner};
    pthread_mutex_init(&cache->lock, NULL);
}

void content_cache_destroy(ContentCache *cache) {
    for (size_t i = 0; i < cache->entries.count; i++)
        cache->destroy(cache->owner, cache->entries.items[i].item);
    LIST_FREE(&cache->entries);
    pthread_mutex_destroy(&cache->lock);
}

static bool is_below(ContentKey a, ContentKey b) {
    return a.hash != b.hash ? a.hash < b.hash : a.bytes < b.bytes;
}

static size_t lower_bound(const ContentCache *cache, ContentKey key) {
    size_t low = 0, high = cache->entries.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (is_below(cache->entries.items[middle].key, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Status content_cache_get(ContentCache *cache, ContentKey key, Status (*make)(void *, void **), void *context,
                         void **item) {
    SCOPED_LOCK(&cache->lock);
    TRY(LIST_RESERVE(&cache->entries, cache->entries.count + 1));
    size_t index = lower_bound(cache, key), later = cache->entries.count - index;
    ContentEntry *entry = &cache->entries.items[index];
    if (later == 0 || is_below(key, entry->key)) {
        void *made;
        TRY(make(context, &made));
        memmove(entry + 1, entry, later * sizeof *entry);
        *entry = (ContentEntry){key, made};
        cache->entries.count++;
    } else if (entry->users == 0) {
        cache->idle--;
    }
    entry->users++;
    *item = entry->item;
    return INGOT_OK;
}

/* Evicts the idle entries that were released no later than `time`. Returns the bytes of the rest. */
static size_t evict(ContentCache *cache, uint64_t time) {
    size_t kept = 0, bytes = 0;
    for (size_t i = 0; i < cache->entries.count; i++) {
        ContentEntry entry = cache->entries.items[i];
        if (entry.users == 0 && entry.released <= time) {
            cache->destroy(cache->owner, entry.item);
            cache->idle--;
        } else {
            cache->entries.items[kept++] = entry;
            bytes += entry.key.bytes;
        }
    }
    cache->entries.count = kept;
    return bytes;
}

static uint64_t earliest_release(const ContentCache *cache) {
    uint64_t earliest = cache->clock;
    for (size_t i = 0; i < cache->entries.count; i++) {
        const ContentEntry *entry = &cache->entries.items[i];
        if (entry->users == 0 && entry->released < earliest) earliest = entry->released;
    }
    return earliest;
}

void content_cache_release(ContentCache *cache, ContentKey key) {
    SCOPED_LOCK(&cache->lock);
    ContentEntry *entry = &cache->entries.items[lower_bound(cache, key)];
    entry->released = ++cache->clock;
    if (--entry->users == 0 && ++cache->idle > cache->idle_limit) evict(cache, earliest_release(cache));
}

size_t content_cache_trim(ContentCache *cache) {
    SCOPED_LOCK(&cache->lock);
    return evict(cache, cache->clock);
}

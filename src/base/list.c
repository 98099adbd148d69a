#include "base/list.h"

#include <string.h>

Status list_grow(void *items_address, size_t *capacity, size_t count, size_t needed, size_t item_size) {
    if (needed <= *capacity) return INGOT_OK;
    size_t grown = 2 * *capacity + 4 > needed ? 2 * *capacity + 4 : needed;
    void *old_items, *new_items = memory_alloc(grown, item_size);
    TRY_ALLOC(new_items);
    memcpy(&old_items, items_address, sizeof old_items);
    if (count) memcpy(new_items, old_items, count * item_size);
    memory_free(old_items);
    memcpy(items_address, &new_items, sizeof new_items);
    *capacity = grown;
    return INGOT_OK;
}

const char *texts_find(const Texts *texts, const char *text) {
    for (size_t i = 0; text && i < texts->count; i++)
        if (!strcmp(texts->items[i], text)) return texts->items[i];
    return NULL;
}

void list_free(void *list) {
    memory_free_at(list);
    memset(list, 0, sizeof(Texts));
}

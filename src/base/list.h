/* Growable arrays. A zeroed list is empty. */
#pragma once

#include "base/memory.h"

#define LIST(Type)                                                                                           \
    struct {                                                                                                 \
        Type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

typedef LIST(const char *) Texts;

/* The item that equals `text`. NULL if there is none, or if `text` is NULL. */
const char *texts_find(const Texts *texts, const char *text);

/* Makes room for `needed` items; `items_address` is the address of the list's pointer. */
Status list_grow(void *items_address, size_t *capacity, size_t count, size_t needed, size_t item_size);

#define LIST_RESERVE(list, needed)                                                                           \
    list_grow(&(list)->items, &(list)->capacity, (list)->count, needed, sizeof(__typeof__(*(list)->items)))

/* Appends an item and yields a Status. Pointers into the list may move. */
#define LIST_PUSH(list, ...)                                                                                 \
    (LIST_RESERVE(list, (list)->count + 1) == INGOT_OK                                                       \
         ? ((list)->items[(list)->count++] = (__VA_ARGS__), INGOT_OK)                                        \
         : INGOT_OUT_OF_MEMORY)

/* Empties the list, of any type, at this address. The macro also checks that it is one. */
void list_free(void *list);
#define LIST_FREE(list) list_free(&(list)->items)

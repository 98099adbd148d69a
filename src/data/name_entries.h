/* What the readers of each format of class names give to class_names.c. */
#pragma once

#include "base/list.h"
#include "base/region.h"

enum {
    UNNUMBERED = -1,
    SYNSET_LENGTH = 9,
    NO_TITLE = 1000
};

typedef struct NameEntry {
    const char *name;
    int64_t number; /* or UNNUMBERED, where its place in the list counts */
    const char *synset;
} NameEntry;

/* In the source's order. A zeroed one is empty. */
typedef struct NameEntries {
    LIST(NameEntry) list;
    bool may_have_heading;
} NameEntries;

static inline void name_entries_free(NameEntries *entries) {
    LIST_FREE(&entries->list);
}

/* The value of text that is only digits; otherwise UNNUMBERED. */
int64_t whole_number(const char *text);

/* How surely a column's heading, or an object's key, stands for the classes' names or for their numbers: 0 is
 * the surest, and NO_TITLE is not at all. */
size_t name_title_rank(const char *text);
size_t number_title_rank(const char *text);

/* Lines of names, numbered or not, a table, or names between commas. The entries point into `text`, which
 * this changes, or into `region`. */
Status name_lines_parse(char *text, bool is_csv, Region *region, NameEntries *entries);

/* TensorFlow's label map: item { id: 1 name: 'cat' }. */
Status label_map_parse(const char *text, Region *region, NameEntries *entries);

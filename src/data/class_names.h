/* Class names, from the forms that people keep them in. docs/samples.md lists those. */
#pragma once

#include <jansson.h>

#include "base/region.h"

/* By class number. A source alone may leave them in doubt, since its numbers may be a data set's and not the
 * model's, and its first line a heading. They then have a second, shorter reading: see names_packed. */
typedef struct Names {
    const char **items; /* "" for a number that the source passes over */
    size_t count;
    const char **synsets; /* WordNet's id for each class ("n01440764") or NULL, if the source has any */
    bool may_have_heading;
} Names;

/* All three put the text in `region`. */
Status names_read(const char *path, Region *region, Names *names);

/* A list or a map, at the top or under a key such as "names". The strings of a list are taken as they are. */
Status names_from_json(json_t *json, Region *region, Names *names);

/* A list or dict as Python prints it, which must leave no doubt: {0: 'cat', 1: "potter's wheel"}. */
Status names_from_python(const char *literal, Region *region, Names *names);

/* The names without a heading and without gaps. If that is all of them, they have one reading. */
Status names_packed(const Names *names, Region *region, Names *packed);

/* Takes the reading that has `class_count` classes, and calls each gap by its number. If the count is not
 * known, give 0: two readings are then a failure that asks which is meant. Numbers from 0 are never moved. */
Status names_settle(Names *names, size_t class_count, Region *region);

/* Whether the text starts with a WordNet id. */
bool starts_with_synset(const char *text);

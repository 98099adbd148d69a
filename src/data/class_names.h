/* Class names, from the forms that people keep them in. Names are by class number, and lie in `region`. */
#pragma once

#include <jansson.h>

#include "base/region.h"

typedef struct Names {
    const char **items;
    size_t count;
} Names;

/* A .json or .yaml file with a list of names or a map from numbers to names, at the top or under "names" or
 * "id2label"; any other file has one name per line. */
Status names_read(const char *path, Region *region, Names *names);

/* Such a list or map. */
Status names_from_json(json_t *json, Region *region, Names *names);

/* Such a list or map as Python prints it: {0: 'cat', 1: "potter's wheel"}. */
Status names_from_python(const char *literal, Region *region, Names *names);

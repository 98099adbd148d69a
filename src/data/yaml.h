/* YAML as JSON values, read and written by libyaml. */
#pragma once

#include <jansson.h>

#include "base/status.h"

/* What scalars without quotes become. */
typedef enum YamlScalars {
    YAML_TYPED,  /* null, booleans and numbers, where they look like them */
    YAML_AS_TEXT /* strings, so that "no" and "007" can be names */
} YamlScalars;

/* Parses the first document, or gives null if there is none. Aliases are expanded, and no key may come twice.
 * The caller releases the value, and names the text in a failure. */
Status yaml_parse(const char *text, YamlScalars scalars, json_t **value);

/* The same for a file, which a failure names. */
Status yaml_read(const char *path, YamlScalars scalars, json_t **value);

/* Writes YAML 1.1, in which every value reads back with the type that it has. */
Status yaml_write(const char *path, json_t *value);

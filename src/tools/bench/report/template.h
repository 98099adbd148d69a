/* Fills an HTML template from JSON, in a subset of Mustache. Whatever comes from the JSON is escaped.
 *
 *   {{key}} {{key.key}} {{.}}  text, or a number to about three digits; a key is sought from the inside out
 *   {{#key}} ... {{/key}}      for each item of a list, or once for anything else but null and false
 *   {{^key}} ... {{/key}}      if that would show nothing
 *   {{>name}}                  another embedded file */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/embedded.h"
#include "base/status.h"

/* The .html and .css files of this folder, ending in a NULL name; see cmake/embed.cmake. */
extern const EmbeddedFile report_files[];

Status template_render(FILE *stream, const char *name, const json_t *data);

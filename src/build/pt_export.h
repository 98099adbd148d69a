/* Exporting a .pt file to ONNX, with the user's own Ultralytics. */
#pragma once

#include <stdbool.h>

#include "base/region.h"

/* A .pt file, or the bare name of a model that Ultralytics can download. */
bool ultralytics_must_export(const char *model);

/* Exports `model` with free sizes to a new ONNX file beside `neighbour`, whose path is stored in `region`.
 * `python` may be NULL. With a height of 0, the model keeps the size that it was trained at. */
Status ultralytics_export(const char *python, const char *model, int height, int width, const char *neighbour,
                          Region *region, const char **path);

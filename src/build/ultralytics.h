/* Ultralytics' models: what their exports say about themselves, and exporting a .pt file. */
#pragma once

#include "graph/graph.h"

/* Zeroed for a model from elsewhere. */
typedef struct UltralyticsFacts {
    bool present;
    const char *task;  /* NULL in YOLOv5's exports, which only have a stride and names */
    const char *names; /* a Python literal; may be NULL */
    int height, width, stride;
    int keypoint_count, keypoint_size;
    bool end_to_end;
    bool is_detr; /* stretches its input, and has a head of its own */
} UltralyticsFacts;

/* The text belongs to the model. */
UltralyticsFacts ultralytics_facts(const Graph *model);

/* Notes in the metadata that the inputs are no longer those of the export,
 * after which only the names hold. */
Status ultralytics_disown_inputs(Graph *model);

/* A .pt file, or the bare name of a model that Ultralytics can download. */
bool ultralytics_must_export(const char *model);

/* Exports `model` with free sizes to a new ONNX file beside `neighbour`, whose path is stored in `region`.
 * `python` may be NULL. With a height of 0, the model keeps the size that it was trained at. */
Status ultralytics_export(const char *python, const char *model, int height, int width, const char *neighbour,
                          Region *region, const char **path);

/* What an ONNX export from Ultralytics says about itself, in its metadata. */
#pragma once

#include "graph/graph.h"

/* Zeroed for a model from elsewhere. */
typedef struct UltralyticsFacts {
    bool present;
    bool is_yolov5;    /* its exports only have a stride and names */
    ingot_task task;   /* INGOT_TASK_NONE if it is not one that is known here */
    const char *names; /* a Python literal; may be NULL */
    int height, width, stride;
    int keypoint_count, keypoint_size;
    bool end_to_end, states_end_to_end; /* older exports do not say either way */
    bool is_detr;                       /* stretches its input, and has a head of its own */
} UltralyticsFacts;

/* The text belongs to the model. */
UltralyticsFacts ultralytics_facts(const Graph *model);

/* Notes in the metadata that the inputs are no longer those of the export,
 * after which only the names hold. */
Status ultralytics_disown_inputs(Graph *model);

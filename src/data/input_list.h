/* Input lists, as in Qualcomm's tools: one inference on each line, and its outputs in Result_N/NAME.raw. */
#pragma once

#include "base/path.h"
#include "graph/graph.h"

typedef struct ListedInputs {
    size_t line;        /* from 1 */
    const char **files; /* one for each input, in the inputs' order */
} ListedInputs;

/* A zeroed InputList is empty. */
typedef struct InputList {
    LIST(ListedInputs) items;
    Texts outputs; /* the tensors that a % line asks for */
} InputList;

/* Reads a list for this model. Relative paths are resolved against the list's folder, and all
 * text lies in `region`. Free the list whether or not this succeeds. */
Status input_list_read(const char *path, const Graph *model, Region *region, InputList *list);
void input_list_free(InputList *list);

/* The path that `text`, which this may change, stands for in the file `list`. */
Status input_list_resolve(const char *list, char *text, Region *region, const char **file);

/* The file of each of the model's outputs within a Result_N folder: NAME.raw, made safe and distinct. It all
 * lies in `region`. */
Status result_file_names(const Graph *model, Region *region, const char ***files);

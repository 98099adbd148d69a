/* The edits that the user asks of a model: --start, --end, --split and --layout, in that order. Those of the
 * inputs are kept as a list, which relates the edited model's tensors to the original's. */
#pragma once

#include "edit/input_config.h"

typedef struct Split {
    const char *input;
    int axis; /* from the end, if it is negative */
} Split;

typedef LIST(Split) Splits;

typedef struct EditConfig {
    Texts start, end; /* each is the name of a tensor or node, or several between commas */
    Splits splits;
} EditConfig;

typedef struct InputEdit {
    enum {
        EDIT_SPLIT,
        EDIT_LAYOUT
    } kind;
    size_t input;  /* its index just before this edit */
    Shape whole;   /* a split: the shape that the input had, */
    int axis;      /* and the axis, from 0 */
    Layout layout; /* a layout: the one that the input had */
} InputEdit;

/* What has been done to a model's inputs. A zeroed Edits is empty. */
typedef struct Edits {
    LIST(InputEdit) list;
    /* For the edited inputs: each part of a split one has its config, and `layout` is only given by name. */
    InputConfigs configs;
} Edits;

/* Reads the ONNX file and edits it. Failures name the file. Free the model and the edits, which borrow from
 * it and from the configs, whether or not this succeeds. The configs may still name inputs that do not exist.
 */
Status edits_read_model(const char *path, const EditConfig *config, const InputConfigs *inputs, Graph **model,
                        Edits *edits);
void edits_free(Edits *edits);

/* From the original's input to the edited model's: the split that has made `input`, or NULL. `*part` is then
 * its position on the axis. This needs no more than the names, so it serves a built engine too. */
const Split *edits_find_split(const Splits *splits, const char *input, int64_t *part);

/* And back: turns the `count` tensors for the edited model's inputs, in place, into those for the original's.
 * New elements lie in `region`. */
Status edits_undo(const Edits *edits, Tensor *tensors, size_t count, Region *region);

/* To `layout` from the other one, on the last three axes. */
Status tensor_change_layout(Region *region, Layout layout, Tensor *tensor);

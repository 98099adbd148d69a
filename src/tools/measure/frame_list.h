/* An input list for another program, whose model is unknown: the user's, with absolute paths and as many
 * lines as there are to be frames. */
#pragma once

#include "base/list.h"
#include "base/region.h"

/* A zeroed FrameList is empty. */
typedef struct FrameList {
    Texts heading; /* the lines with # or % that name outputs */
    Texts frames;
} FrameList;

/* Every file must exist. Text lies in `region`. Free the list whether or not this succeeds. */
Status frame_list_read(const char *path, Region *region, FrameList *list);
void frame_list_free(FrameList *list);
Status frame_list_write(const FrameList *list, int frames, const char *path);

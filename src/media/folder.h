/* The files that a folder stands for, with an account of all the others. */
#pragma once

#include "base/list.h"
#include "base/region.h"

/* Whether a file holds an image or a video; and whether it can be read as an image. */
bool holds_pictures(const char *path);
bool holds_an_image(const char *path);

/* Appends the files in and below `folder` that are `wanted`, in the order of path_walk_tree. If there are
 * any, all else is counted and named in one message, unless `quiet`. New text lies in `region`. */
Status folder_list(const char *folder, bool (*wanted)(const char *path), bool quiet, Region *region,
                   Texts *files);

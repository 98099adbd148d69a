/* Input lists and Result_N folders, by the names of an engine's inputs and outputs. */
#pragma once

#include "data/input_list.h"
#include "runtime/engine.h"

/* As input_list_read. */
Status listing_read(const Engine *engine, const char *path, Region *region, InputList *list);

/* Appends the list's files if they are pictures, and nothing if they are tensors. The first line tells. */
Status listing_pictures(const Engine *engine, const InputList *list, Paths *pictures);

/* As result_file_names. */
Status listing_result_files(const Engine *engine, Region *region, Paths *files);

/* The parts of a path, as text. What looks at the file system is in os/filesystem.h. */
#pragma once

#include <stdbool.h>

/* What follows the last slash. */
const char *path_name(const char *path);

/* The length of what comes before that. */
int path_folder_length(const char *path);

/* The length of the name without its extension. */
int path_stem_length(const char *path);

/* The rest of a path that path_list_folder or path_list_tree found in `folder`. */
const char *path_within(const char *path, const char *folder);

/* Such as /dev/stdout and /dev/fd/3. */
bool path_is_descriptor(const char *path);

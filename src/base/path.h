/* The parts of a path, as text. What looks at the file system is in os/filesystem.h. */
#pragma once

/* What follows the last slash. */
const char *path_name(const char *path);

/* The length of what comes before that. */
int path_folder_length(const char *path);

/* The length of the name without its extension. */
int path_stem_length(const char *path);

/* The rest of a path that path_list_folder or path_list_tree found in `folder`. */
const char *path_within(const char *path, const char *folder);

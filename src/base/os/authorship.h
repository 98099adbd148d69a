/* How Ingot knows its own files. Each gets a stamp, which is a fingerprint of its content, so that an edit
 * shows. The stamp is an extended attribute or, where the file system has none, an entry in a ledger of the
 * user's. Neither adds a file among the results. */
#pragma once

#include <stdbool.h>

typedef enum Authorship {
    AUTHOR_UNKNOWN, /* it has no stamp, and no mark in its content */
    AUTHOR_INGOT,
    AUTHOR_EDITED /* Ingot wrote it, and it has changed since */
} Authorship;

/* Of a regular file. */
Authorship file_authorship(const char *path);

/* Stamps the file at `path`, which is to be known by the name `destination`. Should that fail, the file
 * passes for the user's, which loses nothing. */
void file_stamp(const char *path, const char *destination);

/* Stamps a file of unknown authorship that Ingot's file `witness` names, unless it has been written since. */
void file_stamp_on_witness(const char *path, const char *witness);

/* Both exist, and the first was written later. */
bool file_is_newer(const char *path, const char *other);

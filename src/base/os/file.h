/* Whole-file reads, and atomic writes that never leave half a file behind. Every write keeps the rule of
 * overwrite.h, and stamps its file as Ingot's. Failures name the path. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/memory.h"

RELEASES(FILE, fclose)

/* Reads a file or a pipe to its end. The caller releases the blob. */
Status file_read(const char *path, Blob **contents);

/* Calls `write` on a temporary file beside `path`, creating missing folders, and renames it to `path` if all
 * went well; otherwise an existing file stays as it was. `write` need not check its stdio calls.
 * A device or pipe, such as /dev/null, is written directly. */
Status file_write(const char *path, Status (*write)(FILE *stream, void *context), void *context);
Status file_write_bytes(const char *path, const void *bytes, size_t size);
Status file_copy(const char *from, const char *to);

/* The same in two steps, for a file that is written a little at a time. A zeroed PendingFile is none. */
typedef struct PendingFile {
    FILE *stream;
    const char *path;                                /* borrowed */
    char target[PATH_MAX], temporary[PATH_MAX + 64]; /* "" where they do not apply */
    bool replaces;
} PendingFile;

Status file_begin(const char *path, PendingFile *file);

/* For a recording, which must outlast a kill: a new file under its own name from the start, which file_finish
 * keeps whatever the status. It replaces nothing, so it fails if the name is taken. */
Status file_begin_in_place(const char *path, PendingFile *file);

/* Puts the file in place if `status` is INGOT_OK, and otherwise discards it. Gives the first failure. */
Status file_finish(PendingFile *file, Status status);

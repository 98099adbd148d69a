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
    struct FileSyncer *syncer; /* of a recording */
} PendingFile;

Status file_begin(const char *path, PendingFile *file);

/* Makes it a recording, which must outlast a kill or a power cut. It takes its own name now, what is flushed
 * goes to the disk, and file_finish keeps it whatever the status. An earlier file there moves to a free name.
 * A device or pipe stays as it is. */
Status file_make_recording(PendingFile *file);

/* Puts the file in place if `status` is INGOT_OK, and otherwise discards it. Gives the first failure. */
Status file_finish(PendingFile *file, Status status);

/* Finishes a file that holds the results of interrupted work. It replaces no earlier file, but goes beside
 * that as NAME.partial.EXT. Gives INGOT_CANCELLED unless it fails. */
Status file_finish_partial(PendingFile *file);

/* The first of NAME.EXT, NAME-2.EXT and so on that does not exist. */
typedef struct FreePath {
    char text[PATH_MAX];
} FreePath;

FreePath free_path_like(const char *path);

/* Reading that can be cancelled. A pipe may have no writer yet, or one that says nothing for ever. */
#pragma once

#include "base/status.h"

typedef struct PipeReader {
    int descriptor;
    bool is_open;
} PipeReader;

bool path_is_pipe(const char *path);

/* Does not wait for a writer. Close the reader whether or not this succeeds; a zeroed one is closed. */
Status pipe_open(const char *path, PipeReader *reader);
void pipe_close(PipeReader *reader);

/* Waits for some bytes, or until this thread's work is cancelled. `*length` is 0 at the end. */
Status pipe_read(const PipeReader *reader, void *bytes, size_t capacity, size_t *length);

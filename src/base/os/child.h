/* Another program, as a child process. No shell is involved, and it reads from /dev/null.
 *
 * The child leads a process group of its own. However it ends, the rest of that group ends with it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/status.h"

enum {
    CHILD_TAIL_BYTES = 4096
};

/* All but `argv` may be left zero. */
typedef struct ChildSpec {
    const char *const *argv; /* ends in NULL; the program is found as by child_find, in the child's PATH */
    const char *const *env;  /* likewise; "NAME=VALUE" on top of this process's, the last one winning */
    const char *folder;      /* where it starts */
    double timeout_s;
    FILE *log;                                 /* gets all that it prints, as it comes */
    void (*watch)(void *context, pid_t child); /* called at its start, and every 20 ms or so after that */
    void *context;
} ChildSpec;

typedef struct ChildEnd {
    int exit_status; /* 128 plus the signal, if one ended it; never 0 after a timeout */
    int signal;
    bool timed_out;
    bool left_others; /* processes that it had started were still running */
    /* These cover the descendants that it waited for. */
    double wall_ms, user_ms, system_ms;
    double peak_resident_bytes; /* of the largest; Linux counts this process's own peak among them */
    char output[CHILD_TAIL_BYTES], errors[CHILD_TAIL_BYTES]; /* the end of each stream, as a string */
} ChildEnd;

/* Runs the program and waits for it. A program that fails or times out is still INGOT_OK; one that cannot be
 * started is INGOT_IO_ERROR. Cancelling ends it. */
Status child_run(const ChildSpec *spec, ChildEnd *end);

/* For messages: "exited with status 3", "timed out after 10.0 s". */
typedef struct ChildFate {
    char text[96];
} ChildFate;
ChildFate child_fate(const ChildEnd *end);

/* The absolute path of an executable file. A name without a slash is looked for in the colon-separated
 * `folders`, or in PATH if that is NULL. Gives 0, or else the reason as an errno. */
int child_find(const char *program, const char *folders, char path[PATH_MAX]);

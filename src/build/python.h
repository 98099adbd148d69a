/* The user's Python, as a child process. No shell is involved. */
#pragma once

#include <limits.h>

#include "base/status.h"

/* `chosen` or, if that is NULL, the Python of the virtual environment that this program lies in, or else
 * python3. */
typedef struct PythonProgram {
    char path[PATH_MAX];
} PythonProgram;
PythonProgram python_program(const char *chosen);

/* Runs `script` with up to 8 arguments, which end in NULL, and waits for it; cancelling kills it. What it
 * prints goes to `output`, as a string that is cut to fit, or to standard error if that is NULL. A script
 * that a signal ends has the exit status 128 plus that signal. */
Status python_run(const char *chosen, const char *script, const char *const *arguments, char *output,
                  size_t capacity, int *exit_status);

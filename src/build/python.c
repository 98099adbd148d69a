#include "build/python.h"

#include <string.h>
#include <unistd.h>

#include "base/os/child.h"

enum {
    MOST_ARGUMENTS = 8
};

PythonProgram python_program(const char *chosen) {
    PythonProgram program = {""};
    static const char marker[] = "../pyvenv.cfg", name[] = "python3";
    char *slash =
        !chosen && readlink("/proc/self/exe", program.path, sizeof program.path - sizeof marker - 1) > 0
            ? strrchr(program.path, '/')
            : NULL;
    if (slash) memcpy(slash + 1, marker, sizeof marker);
    if (slash && access(program.path, F_OK) == 0)
        memcpy(slash + 1, name, sizeof name);
    else
        snprintf(program.path, sizeof program.path, "%s", chosen ? chosen : name);
    return program;
}

Status python_run(const char *chosen, const char *script, const char *const *arguments, char *output,
                  size_t capacity, int *exit_status) {
    PythonProgram program = python_program(chosen);
    const char *line[3 + MOST_ARGUMENTS + 1] = {program.path, "-c", script};
    for (int i = 0; i < MOST_ARGUMENTS && arguments[i]; i++)
        line[3 + i] = arguments[i];
    ChildEnd end;
    Status status = child_run(&(ChildSpec){line, .log = output ? NULL : stderr}, &end);
    if (status == INGOT_IO_ERROR)
        set_message("%s; install Python and then `pip install ultralytics`, or name a Python with --python",
                    ingot_error_message());
    if (output) snprintf(output, capacity, "%s", end.output);
    *exit_status = end.exit_status;
    return status;
}

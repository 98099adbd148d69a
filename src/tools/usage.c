#include "tools/usage.h"

#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/machine.h"
#include "base/report.h"
#include "tools/tool.h"

enum {
    LONGEST_NAP_MS = 100
};

/* The sum is exact, whereas Linux may only sample how it divides. */
Usage usage_now(void) {
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    return (Usage){clock_ms(), timeval_ms(own.ru_utime), timeval_ms(own.ru_stime)};
}

Usage usage_since(Usage start) {
    Usage now = usage_now();
    return (Usage){now.wall_ms - start.wall_ms, now.user_ms - start.user_ms, now.system_ms - start.system_ms};
}

json_t *json_with_usage(json_t *result, Usage usage, double frames) {
    int cores = machine_granted_cores();
    double cpu_ms = usage.user_ms + usage.system_ms;
    const struct {
        const char *key;
        double value;
    } figures[] = {{"fps", frames * 1e3 / usage.wall_ms},
                   {"wall_ms", usage.wall_ms},
                   {"user_ms", usage.user_ms},
                   {"system_ms", usage.system_ms},
                   {"wall_ms_per_frame", usage.wall_ms / frames},
                   {"user_ms_per_frame", usage.user_ms / frames},
                   {"system_ms_per_frame", usage.system_ms / frames},
                   {"cpu_ms_per_frame", cpu_ms / frames},
                   {"cores_used", cpu_ms / usage.wall_ms},
                   {"machine_percent", 100 * cpu_ms / usage.wall_ms / cores},
                   {NULL}};
    for (size_t i = 0; figures[i].key; i++)
        result = json_with(result, figures[i].key, json_rounded(figures[i].value));
    return json_with(result, "cores", json_integer(cores));
}

double process_bytes(pid_t process, const char *file, const char *field) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/%s", (int)process, file);
    FILE *stream = fopen(text, "re");
    if (!stream) return 0;
    size_t length = strlen(field);
    double bytes = 0;
    while (bytes == 0 && fgets(text, sizeof text, stream))
        if (!strncmp(text, field, length) && text[length] == ':')
            bytes = strtod(text + length + 1, NULL) * 1024;
    fclose(stream);
    return bytes;
}

double resident_bytes(void) {
    return process_bytes(getpid(), "status", "VmRSS");
}

double peak_resident_bytes(void) {
    return process_bytes(getpid(), "status", "VmHWM");
}

void reset_peak_resident(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    FILE *control = fopen("/proc/self/clear_refs", "we");
    if (!control) return;
    fputs("5", control);
    fclose(control);
}

double machine_busy_ms(void) {
    static const bool is_work[] = {true, true, true, false, false, true, true}; /* all but idle and iowait */
    FILE *stream = fopen("/proc/stat", "re");
    char line[256], *rest = line + strlen("cpu");
    bool known = stream && fgets(line, sizeof line, stream) && !strncmp(line, "cpu ", 4);
    if (stream) fclose(stream);
    if (!known) return NAN;
    double ticks = 0;
    for (size_t i = 0; i < sizeof is_work; i++)
        ticks += strtod(rest, &rest) * is_work[i];
    return ticks * 1e3 / (double)sysconf(_SC_CLK_TCK);
}

Status sleep_until(double deadline_ms) {
    for (double left_ms; (left_ms = deadline_ms - clock_ms()) > 0;) {
        TRY(check_cancelled());
        nanosleep(&(struct timespec){0, (long)(fmin(left_ms, LONGEST_NAP_MS) * 1e6)}, NULL);
    }
    return INGOT_OK;
}

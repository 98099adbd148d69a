#include "base/os/usage.h"

#include <glob.h>
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/report.h"

enum {
    LONGEST_NAP_MS = 100,
    MOST_PROCESSES = 1024,
    REST_PER_SAMPLE = 50, /* keeps sampling under 2% of a core */
    NEGLIGIBLE_BYTES = 16 << 20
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

/* A size in a file of /proc/PROCESS, such as "VmRSS" in "status"; 0 if it is not there. */
static double process_bytes(pid_t process, const char *file, const char *field) {
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/%s", (int)process, file);
    SCOPED_POINTER(fclose) FILE *stream = fopen(text, "re");
    if (!stream) return 0;
    size_t length = strlen(field);
    double bytes = 0;
    while (bytes == 0 && fgets(text, sizeof text, stream))
        if (!strncmp(text, field, length) && text[length] == ':')
            bytes = strtod(text + length + 1, NULL) * 1024;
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
    SCOPED_POINTER(fclose) FILE *control = fopen("/proc/self/clear_refs", "we");
    if (control) fputs("5", control);
}

double machine_busy_ms(void) {
    static const bool is_work[] = {true, true, true, false, false, true, true}; /* all but idle and iowait */
    SCOPED_POINTER(fclose) FILE *stream = fopen("/proc/stat", "re");
    char line[256], *rest = line + strlen("cpu");
    if (!stream || !fgets(line, sizeof line, stream) || strncmp(line, "cpu ", 4) != 0) return NAN;
    double ticks = 0;
    for (size_t i = 0; i < sizeof is_work; i++)
        ticks += strtod(rest, &rest) * is_work[i];
    return ticks * 1e3 / (double)sysconf(_SC_CLK_TCK);
}

Status sleep_until(double deadline_ms, const atomic_bool *stop) {
    for (double left_ms; !(stop && *stop) && (left_ms = deadline_ms - clock_ms()) > 0;) {
        TRY(check_cancelled());
        nanosleep(&(struct timespec){0, (long)(fmin(left_ms, LONGEST_NAP_MS) * 1e6)}, NULL);
    }
    return INGOT_OK;
}

/* ---- A child and its descendants ---- */

typedef struct ProcessIds {
    pid_t items[MOST_PROCESSES];
    int count;
} ProcessIds;

/* Each thread lists its own. */
static void add_children(ProcessIds *processes, pid_t parent) {
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/task/*/children", (int)parent);
    glob_t lists = {0};
    glob(text, GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        SCOPED_POINTER(fclose) FILE *stream = fopen(lists.gl_pathv[i], "re");
        if (!stream) continue;
        while (processes->count < MOST_PROCESSES && fscanf(stream, "%15s", text) == 1)
            processes->items[processes->count++] = (pid_t)strtol(text, NULL, 10);
    }
    globfree(&lists);
}

void process_tree_watch(void *context, pid_t child) {
    ProcessTree *tree = context;
    if (clock_ms() < tree->next_sample_ms) return;
    double start_ms = clock_read_ms(CLOCK_THREAD_CPUTIME_ID), sum = 0;
    ProcessIds processes = {{child}, 1};
    for (int i = 0; i < processes.count; i++) {
        add_children(&processes, processes.items[i]);
        tree->peak_bytes = fmax(tree->peak_bytes, process_bytes(processes.items[i], "status", "VmHWM"));
    }
    /* Proportional set sizes count a shared page once. */
    for (int i = 0; processes.count > 1 && i < processes.count; i++)
        sum += process_bytes(processes.items[i], "smaps_rollup", "Pss");
    /* A sum must be seen twice, because between vfork and exec two processes show the same memory. */
    tree->peak_bytes = fmax(tree->peak_bytes, fmin(sum, tree->last_sum_bytes));
    tree->last_sum_bytes = sum;
    tree->sample_count++;
    tree->next_sample_ms = clock_ms() + REST_PER_SAMPLE * (clock_read_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms);
}

/* The kernel's figure is exact unless it is just our own, which the child carried until its exec. */
double process_tree_peak_bytes(const ProcessTree *tree, const ChildEnd *end) {
    double counted = end->peak_resident_bytes;
    if (counted > 1.05 * peak_resident_bytes()) return fmax(counted, tree->peak_bytes);
    if (tree->sample_count > 1 && tree->peak_bytes > 0) return tree->peak_bytes;
    return counted < NEGLIGIBLE_BYTES ? counted : NAN;
}

#include "tools/measure/family.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "tools/usage.h"

enum {
    MOST_MEMBERS = 1024,
    REST_PER_LOOK = 50, /* keeps looking under 2% of a core */
    NEGLIGIBLE_BYTES = 16 << 20
};

typedef struct Members {
    pid_t items[MOST_MEMBERS];
    int count;
} Members;

static void add_children_of_thread(Members *members, const char *path) {
    FILE *stream = fopen(path, "re");
    if (!stream) return;
    for (char word[16]; members->count < MOST_MEMBERS && fscanf(stream, "%15s", word) == 1;)
        members->items[members->count++] = (pid_t)strtol(word, NULL, 10);
    fclose(stream);
}

static void add_children(Members *members, pid_t parent) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "/proc/%d/task", (int)parent);
    DIR *threads = opendir(path);
    if (!threads) return;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        snprintf(path + length, sizeof path - (size_t)length, "/%s/children", thread->d_name);
        if (*thread->d_name != '.') add_children_of_thread(members, path);
    }
    closedir(threads);
}

void family_watch(void *context, pid_t child) {
    ProcessTree *family = context;
    if (clock_ms() < family->next_look_ms) return;
    double start_ms = clock_read_ms(CLOCK_THREAD_CPUTIME_ID), sum = 0;
    Members members = {{child}, 1};
    for (int i = 0; i < members.count; i++) {
        add_children(&members, members.items[i]);
        family->peak_bytes = fmax(family->peak_bytes, process_bytes(members.items[i], "status", "VmHWM"));
    }
    /* Proportional sizes count a shared page once. */
    for (int i = 0; members.count > 1 && i < members.count; i++)
        sum += process_bytes(members.items[i], "smaps_rollup", "Pss");
    /* A sum must be seen twice, because between vfork and exec two processes show the same memory. */
    family->peak_bytes = fmax(family->peak_bytes, fmin(sum, family->last_sum_bytes));
    family->last_sum_bytes = sum;
    family->looks++;
    family->next_look_ms = clock_ms() + REST_PER_LOOK * (clock_read_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms);
}

/* The kernel's figure is exact unless it is just our own, which the child carried until its exec. */
double family_peak_bytes(const ProcessTree *family, const ChildEnd *end) {
    double counted = end->peak_resident_bytes;
    if (counted > 1.05 * peak_resident_bytes()) return fmax(counted, family->peak_bytes);
    if (family->looks > 1 && family->peak_bytes > 0) return family->peak_bytes;
    return counted < NEGLIGIBLE_BYTES ? counted : NAN;
}

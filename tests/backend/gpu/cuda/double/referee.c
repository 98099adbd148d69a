/* The double's books: calls, violations, open objects and planned failures. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "double.h"

enum {
    MAX_NAMES = 128,
    MAX_OBJECTS = 8192
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *name;
    long count;
} counts[MAX_NAMES];
static void *objects[MAX_OBJECTS];
static long object_count;
static char violation[256], failing[64];
static long calls_to_failure = -1;

static long *count_of(const char *name) {
    int i = 0;
    while (i < MAX_NAMES - 1 && counts[i].name && strcmp(counts[i].name, name) != 0)
        i++;
    if (!counts[i].name) counts[i].name = strdup(name);
    return &counts[i].count;
}

void add_count(const char *name, long amount) {
    *count_of(name) += amount;
}

int enter(const char *function) {
    pthread_mutex_lock(&lock);
    add_count(function, 1);
    return 0;
}

void leave(const int *entered) {
    (void)entered;
    pthread_mutex_unlock(&lock);
}

bool is_to_fail(const char *function) {
    add_count("", 1);
    return calls_to_failure >= 0 && (!*failing || strcmp(failing, function) == 0) && calls_to_failure-- == 0;
}

bool check_rule(bool holds, const char *function, const char *text) {
    if (!holds && !*violation) snprintf(violation, sizeof violation, "%s: %s", function, text);
    return holds;
}

void *object_open(size_t bytes) {
    void *object = calloc(1, bytes);
    if (!object || object_count == MAX_OBJECTS) abort();
    return objects[object_count++] = object;
}

static long place_of(const void *object) {
    long place = object_count - 1;
    while (place >= 0 && objects[place] != object)
        place--;
    return place;
}

bool object_is_open(const void *object) {
    return place_of(object) >= 0;
}

void object_close(void *object) {
    long place = place_of(object);
    if (!RULE(place >= 0, "it is not open")) return;
    objects[place] = objects[--object_count];
    free(object);
}

const char *double_take_violation(void) {
    static char taken[sizeof violation];
    ENTER;
    RULE(!has_context() && !thread_is_capturing(), "the thread is left in a context or a capture");
    memcpy(taken, violation, sizeof taken);
    *violation = '\0';
    return taken;
}

long double_open_objects(void) {
    ENTER;
    return object_count;
}

long double_count(const char *name) {
    ENTER;
    return *count_of(name);
}

void double_fail(const char *name, long skipped) {
    ENTER;
    snprintf(failing, sizeof failing, "%s", name);
    calls_to_failure = skipped;
}

#include "base/os/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/list.h"
#include "base/os/clock.h"
#include "base/report.h"

enum {
    WATCH_MS = 20,
    GRACE_MS = 1000,       /* between SIGTERM and SIGKILL */
    MOST_FINAL_READS = 512 /* empties the largest pipe, but cannot be kept going by a process that got away */
};

/* What is polled. */
enum {
    OUTPUT,
    ERRORS,
    ENDING,
    CHANNEL_COUNT
};

typedef struct Child {
    const ChildSpec *spec;
    ChildEnd *end;
    pid_t id;
    struct pollfd channels[CHANNEL_COUNT]; /* -1 when closed */
    int lifeline[2];                       /* likewise */
    double start_ms;
} Child;

/* ---- Starting ---- */

static int try_program(const char *folder, int folder_length, const char *name, char path[PATH_MAX]) {
    char here[PATH_MAX] = "";
    if (*(folder_length ? folder : name) != '/' && !getcwd(here, sizeof here)) return errno;
    if (snprintf(path, PATH_MAX, "%s%s%.*s%s%s", here, *here ? "/" : "", folder_length, folder,
                 folder_length ? "/" : "", name) >= PATH_MAX)
        return ENAMETOOLONG;
    struct stat info;
    if (stat(path, &info) != 0 || access(path, X_OK) != 0) return errno;
    return S_ISDIR(info.st_mode) ? EISDIR : 0;
}

int child_find(const char *program, const char *folders, char path[PATH_MAX]) {
    if (strchr(program, '/')) return try_program("", 0, program, path);
    if (!folders) folders = getenv("PATH");
    if (!folders) folders = "/bin:/usr/bin";
    do {
        int length = (int)strcspn(folders, ":");
        if (try_program(folders, length, program, path) == 0) return 0;
        folders += length;
    } while (*folders++);
    return ENOENT;
}

/* The last of `settings` for the variable that `entry` sets, or NULL. */
static const char *setting_for(const char *const *settings, const char *entry) {
    const char *found = NULL;
    for (; settings && *settings; settings++)
        if (!strncmp(*settings, entry, strcspn(entry, "=") + 1)) found = *settings;
    return found;
}

typedef LIST(const char *) Environment;

static Status merge_environment(const char *const *settings, Environment *merged) {
    for (char **entry = environ; entry && *entry; entry++)
        if (!setting_for(settings, *entry)) TRY(LIST_PUSH(merged, *entry));
    for (; settings && *settings; settings++)
        if (!setting_for(settings + 1, *settings)) TRY(LIST_PUSH(merged, *settings));
    return LIST_PUSH(merged, NULL);
}

/* Signals that this process ignores or blocks would stay that way in the child. */
static int set_attributes(posix_spawnattr_t *attributes) {
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setsigmask(attributes, &none);
    return posix_spawnattr_setflags(attributes,
                                    POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
}

/* This and the next give an errno. */
static int spawn(Child *child, const char *path, const Environment *environment, const int writers[2]) {
    SCOPED(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    SCOPED(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error = set_attributes(&attributes);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, writers[OUTPUT], STDOUT_FILENO);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, writers[ERRORS], STDERR_FILENO);
    if (!error) error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error && child->spec->folder)
        error = posix_spawn_file_actions_addchdir_np(&actions, child->spec->folder);
    child->start_ms = clock_ms();
    if (error) return error;
    return posix_spawn(&child->id, path, &actions, &attributes, (char *const *)child->spec->argv,
                       (char *const *)environment->items);
}

static int spawn_with_pipes(Child *child, const Environment *environment) {
    char path[PATH_MAX];
    const char *search = setting_for(child->spec->env, "PATH=");
    int error = child_find(child->spec->argv[0], search ? search + strlen("PATH=") : NULL, path);
    int writers[2] = {-1, -1};
    for (int i = OUTPUT; !error && i <= ERRORS; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) {
            error = errno;
            break;
        }
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        child->channels[i].fd = ends[0];
        writers[i] = ends[1];
    }
    if (!error) error = spawn(child, path, environment, writers);
    for (int i = OUTPUT; i <= ERRORS; i++)
        if (writers[i] >= 0) close(writers[i]);
    return error;
}

/* A process that is killed cannot end its children, but the kernel can. This process holds both ends of a
 * pipe; whichever closes first, the other end then sends its signal to the child's group. */
static void tie_to_this_process(Child *child) {
    if (pipe2(child->lifeline, O_CLOEXEC) != 0) return;
    for (int i = 0; i < 2; i++) {
        fcntl(child->lifeline[i], F_SETOWN, -child->id);
        fcntl(child->lifeline[i], F_SETSIG, SIGKILL);
        fcntl(child->lifeline[i], F_SETFL, O_ASYNC);
    }
}

static Status start(Child *child) {
    SCOPED(list_free) Environment environment = {0};
    TRY(merge_environment(child->spec->env, &environment));
    int error = spawn_with_pipes(child, &environment);
    if (error) return FAIL(INGOT_IO_ERROR, "cannot start %s: %s", child->spec->argv[0], strerror(error));
    tie_to_this_process(child);
#ifdef SYS_pidfd_open
    child->channels[ENDING].fd = (int)syscall(SYS_pidfd_open, child->id, 0);
#endif
    return INGOT_OK;
}

/* ---- Following ---- */

static void keep_tail(char *tail, const char *bytes, size_t count) {
    size_t length = strlen(tail), room = CHILD_TAIL_BYTES - 1 - count, kept = length < room ? length : room;
    memmove(tail, tail + length - kept, kept);
    for (size_t i = 0; i < count; i++)
        if (bytes[i]) tail[kept++] = bytes[i];
    tail[kept] = '\0';
}

/* False if there was nothing to read. */
static bool read_channel(Child *child, int channel) {
    int *descriptor = &child->channels[channel].fd;
    if (*descriptor < 0) return false;
    char bytes[CHILD_TAIL_BYTES - 1];
    ssize_t count = read(*descriptor, bytes, sizeof bytes);
    if (count == 0) {
        close(*descriptor);
        *descriptor = -1;
    }
    if (count <= 0) return false;
    keep_tail(channel == OUTPUT ? child->end->output : child->end->errors, bytes, (size_t)count);
    if (child->spec->log) {
        fwrite(bytes, 1, (size_t)count, child->spec->log);
        fflush(child->spec->log);
    }
    return true;
}

/* Waits a little, and reaps the child if it has ended. */
static bool has_ended(Child *child) {
    /* Before Linux 5.3 nothing wakes us at the end, so only short waits keep the wall time right. */
    poll(child->channels, CHANNEL_COUNT, child->channels[ENDING].fd < 0 ? 1 : WATCH_MS);
    read_channel(child, OUTPUT);
    read_channel(child, ERRORS);
    int outcome = 0;
    struct rusage usage = {0};
    /* A process that ignores SIGCHLD gets ECHILD and no status. The child's results then speak for it. */
    if (wait4(child->id, &outcome, WNOHANG | WUNTRACED, &usage) == 0) return false;
    ChildEnd *end = child->end;
    if (WIFSTOPPED(outcome)) {
        /* It wants the terminal, which its group will never be given. */
        if (WSTOPSIG(outcome) == SIGTTIN || WSTOPSIG(outcome) == SIGTTOU) {
            end->signal = SIGTTIN;
            kill(-child->id, SIGKILL);
        }
        return false;
    }
    end->wall_ms = clock_ms() - child->start_ms;
    if (!end->signal && WIFSIGNALED(outcome)) end->signal = WTERMSIG(outcome);
    end->exit_status = end->signal ? 128 + end->signal : WEXITSTATUS(outcome);
    end->user_ms = timeval_ms(usage.ru_utime);
    end->system_ms = timeval_ms(usage.ru_stime);
    end->peak_resident_bytes = (double)usage.ru_maxrss * 1024;
    return true;
}

static void terminate(Child *child) {
    double deadline_ms = clock_ms() + GRACE_MS;
    kill(-child->id, SIGTERM);
    while (!has_ended(child))
        if (clock_ms() > deadline_ms) {
            kill(-child->id, SIGKILL);
            kill(child->id, SIGKILL); /* it may have left its group */
        }
    if (child->end->exit_status == 0) child->end->exit_status = 128 + SIGTERM;
}

static void follow(Child *child) {
    const ChildSpec *spec = child->spec;
    double next_watch_ms = 0;
    do {
        double now_ms = clock_ms();
        child->end->timed_out = spec->timeout_s > 0 && now_ms - child->start_ms > spec->timeout_s * 1e3;
        if (child->end->timed_out || check_cancelled() != INGOT_OK) {
            terminate(child);
            break;
        }
        if (spec->watch && now_ms >= next_watch_ms) {
            spec->watch(spec->context, child->id);
            next_watch_ms = now_ms + WATCH_MS;
        }
    } while (!has_ended(child));
    child->end->left_others = kill(-child->id, SIGKILL) == 0;
    for (int channel = OUTPUT; channel <= ERRORS; channel++)
        for (int i = 0; i < MOST_FINAL_READS && read_channel(child, channel); i++) {
        }
}

static void close_descriptors(const Child *child) {
    for (int i = 0; i < CHANNEL_COUNT; i++)
        if (child->channels[i].fd >= 0) close(child->channels[i].fd);
    for (int i = 0; i < 2; i++)
        if (child->lifeline[i] >= 0) close(child->lifeline[i]);
}

Status child_run(const ChildSpec *spec, ChildEnd *end) {
    *end = (ChildEnd){0};
    SCOPED(close_descriptors)
    Child child = {spec, end, .channels = {{-1, POLLIN}, {-1, POLLIN}, {-1, POLLIN}}, .lifeline = {-1, -1}};
    TRY(start(&child));
    follow(&child);
    return check_cancelled();
}

ChildFate child_fate(const ChildEnd *end) {
    ChildFate fate = {"asked for the terminal, as for a password, and cannot have it"};
    if (end->timed_out)
        snprintf(fate.text, sizeof fate.text, "timed out after %.1f s", end->wall_ms / 1e3);
    else if (!end->signal)
        snprintf(fate.text, sizeof fate.text, "exited with status %d", end->exit_status);
    else if (end->signal != SIGTTIN)
        snprintf(fate.text, sizeof fate.text, "was ended by signal %d (%s)", end->signal,
                 strsignal(end->signal));
    return fate;
}

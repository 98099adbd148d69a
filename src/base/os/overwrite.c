#include "base/os/overwrite.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/authorship.h"
#include "base/path.h"
#include "base/text.h"

static _Thread_local OverwritePolicy *current_policy;

void overwrite_impose(OverwritePolicy *policy) {
    policy->outer = current_policy;
    current_policy = policy;
}

void overwrite_lift(OverwritePolicy *policy) {
    if (current_policy == policy) current_policy = policy->outer;
    map_free(&policy->inputs);
    map_free(&policy->reproduced);
    region_free(&policy->region);
}

static bool is_forced(void) {
    return current_policy && current_policy->force;
}

/* ---- Inputs, and rehearsals ---- */

typedef struct FileIdentity {
    char text[40];
} FileIdentity;

static FileIdentity identify(const struct stat *info) {
    FileIdentity identity;
    snprintf(identity.text, sizeof identity.text, "%jx:%jx", (uintmax_t)info->st_dev,
             (uintmax_t)info->st_ino);
    return identity;
}

static Status note_file(Map *files, const char *path) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return INGOT_OK;
    char *key = region_format(&current_policy->region, "%s", identify(&info).text);
    TRY_ALLOC(key);
    return map_put(files, key, key);
}

static bool is_noted(const Map *files, const char *path) {
    struct stat info;
    return files->count && stat(path, &info) == 0 && map_get(files, identify(&info).text);
}

Status overwrite_note_input(const char *path) {
    return current_policy ? note_file(&current_policy->inputs, path) : INGOT_OK;
}

bool overwrite_is_input(const char *path) {
    return current_policy && is_noted(&current_policy->inputs, path);
}

void overwrite_rehearse(bool is_rehearsal) {
    current_policy->is_rehearsal = is_rehearsal;
}

bool overwrite_is_rehearsal(void) {
    return current_policy && current_policy->is_rehearsal;
}

Status overwrite_note_reproduced(const char *path) {
    return overwrite_is_rehearsal() ? note_file(&current_policy->reproduced, path) : INGOT_OK;
}

bool overwrite_is_reproduced(const char *path) {
    return current_policy && is_noted(&current_policy->reproduced, path);
}

/* ---- The rule ---- */

static Status refuse(const char *path, const char *cause) {
    const char *how =
        current_policy && current_policy->how_to_force ? current_policy->how_to_force : "add --force";
    return FAIL(INGOT_BAD_OPTION, "%s %s; choose another place, or %s to replace it", path, cause, how);
}

/* Devices, pipes and descriptors are only added to. An empty label file does say something: that its picture
 * has no objects. */
static bool loses_nothing(const char *path, const struct stat *info) {
    return !S_ISREG(info->st_mode) || path_is_descriptor(path) ||
           (info->st_size == 0 && !text_has_extension(path, ".txt"));
}

Status overwrite_check(const char *path) {
    struct stat info;
    if (lstat(path, &info) != 0) return INGOT_OK;
    if (S_ISLNK(info.st_mode) && stat(path, &info) != 0)
        return is_forced() ? INGOT_OK : refuse(path, "is a link to a file that is missing");
    if (overwrite_is_input(path))
        return FAIL(INGOT_BAD_OPTION,
                    "a result would replace %s, which this command reads; choose another place", path);
    if (is_forced() || loses_nothing(path, &info)) return INGOT_OK;
    Authorship author = file_authorship(path);
    if (author == AUTHOR_INGOT) return INGOT_OK;
    return refuse(path, author == AUTHOR_EDITED ? "has been changed since Ingot wrote it"
                                                : "exists, and is not known to be Ingot's");
}

Status overwrite_remove(const char *path) {
    TRY(overwrite_check(path));
    if (unlink(path) == 0 || errno == ENOENT) return INGOT_OK;
    return FAIL(INGOT_IO_ERROR, "cannot remove %s: %s", path, strerror(errno));
}

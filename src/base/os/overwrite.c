#include "base/os/overwrite.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/authorship.h"
#include "base/text.h"

static _Thread_local OverwritePolicy *current_policy;

void overwrite_impose(OverwritePolicy *policy) {
    policy->outer = current_policy;
    current_policy = policy;
}

void overwrite_lift(OverwritePolicy *policy) {
    if (current_policy == policy) current_policy = policy->outer;
    map_free(&policy->inputs);
    region_free(&policy->region);
}

bool overwrite_is_forced(void) {
    return current_policy && current_policy->force;
}

/* ---- Inputs ---- */

typedef struct FileIdentity {
    char text[40];
} FileIdentity;

static FileIdentity identify(const struct stat *info) {
    FileIdentity identity;
    snprintf(identity.text, sizeof identity.text, "%jx:%jx", (uintmax_t)info->st_dev,
             (uintmax_t)info->st_ino);
    return identity;
}

Status overwrite_note_input(const char *path) {
    struct stat info;
    if (!current_policy || stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return INGOT_OK;
    char *key = region_format(&current_policy->region, "%s", identify(&info).text);
    TRY_ALLOC(key);
    return map_put(&current_policy->inputs, key, key);
}

static bool is_input(const struct stat *info) {
    return current_policy && map_get(&current_policy->inputs, identify(info).text);
}

bool overwrite_is_input(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && is_input(&info);
}

/* ---- The rule ---- */

static Status refuse(const char *path, const char *cause) {
    const char *how =
        current_policy && current_policy->how_to_force ? current_policy->how_to_force : "add --force";
    return FAIL(INGOT_BAD_OPTION, "%s %s; choose another place, or %s to replace it", path, cause, how);
}

/* An empty label file does say something: that its picture has no objects. */
static bool holds_nothing(const char *path, const struct stat *info) {
    return !S_ISREG(info->st_mode) || (info->st_size == 0 && !text_has_extension(path, ".txt"));
}

Status overwrite_check(const char *path) {
    struct stat info;
    if (lstat(path, &info) != 0) return INGOT_OK;
    if (S_ISLNK(info.st_mode) && stat(path, &info) != 0)
        return overwrite_is_forced() ? INGOT_OK : refuse(path, "is a link to a file that is missing");
    if (is_input(&info))
        return FAIL(INGOT_BAD_OPTION,
                    "a result would replace %s, which this command reads; choose another place", path);
    if (overwrite_is_forced() || holds_nothing(path, &info)) return INGOT_OK;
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

#include "base/os/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "base/os/authorship.h"
#include "base/os/filesystem.h"
#include "base/os/overwrite.h"
#include "base/os/pipe.h"
#include "base/os/syncer.h"
#include "base/report.h"

static Status system_failure(const char *action, const char *path) {
    return FAIL(INGOT_IO_ERROR, "cannot %s %s: %s", action, path, strerror(errno));
}

/* ---- Reading ---- */

static Status read_sized(FILE *stream, const char *path, size_t size, Blob **contents) {
    SCOPED_POINTER(blob_release) Blob *blob = blob_create(size);
    if (!blob) return FAIL_IN(INGOT_OUT_OF_MEMORY, "%s", path);
    const size_t most = 16 << 20; /* between looks for a cancellation */
    for (size_t done = 0, piece; done < size; done += piece) {
        if (done > 0) TRY(check_cancelled());
        piece = size - done < most ? size - done : most;
        if (fread((char *)blob_data(blob) + done, 1, piece, stream) != piece)
            return ferror(stream) ? system_failure("read", path)
                                  : FAIL(INGOT_IO_ERROR, "%s shrank while it was being read", path);
    }
    *contents = TAKE(blob);
    return INGOT_OK;
}

static Status read_to_end(const char *path, Blob **contents) {
    SCOPED(pipe_close) PipeReader pipe = {0};
    TRY_IN(pipe_open(path, &pipe), "cannot read %s", path);
    SCOPED(list_free) LIST(char) bytes = {0};
    for (size_t length = 1; length > 0; bytes.count += length) {
        TRY_IN(LIST_RESERVE(&bytes, bytes.count + BUFSIZ), "%s", path);
        TRY_IN(pipe_read(&pipe, bytes.items + bytes.count, bytes.capacity - bytes.count, &length),
               "cannot read %s", path);
    }
    if (!(*contents = blob_create(bytes.count))) return FAIL_IN(INGOT_OUT_OF_MEMORY, "%s", path);
    if (bytes.count) memcpy(blob_data(*contents), bytes.items, bytes.count);
    return INGOT_OK;
}

Status file_read(const char *path, Blob **contents) {
    if (path_is_pipe(path)) return read_to_end(path, contents);
    SCOPED_POINTER(fclose) FILE *stream = fopen(path, "rbe");
    struct stat info;
    if (!stream || fstat(fileno(stream), &info) != 0) return system_failure("read", path);
    if (S_ISREG(info.st_mode) && info.st_size > 0)
        return read_sized(stream, path, (size_t)info.st_size, contents);
    if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode))
        return FAIL(INGOT_IO_ERROR, "cannot read %s: it is a device, not a file", path);
    return read_to_end(path, contents);
}

/* ---- Writing ---- */

static Status open_directly(PendingFile *file, const char *mode) {
    return (file->stream = fopen(file->path, mode)) ? INGOT_OK : system_failure("write", file->path);
}

Status file_begin(const char *path, PendingFile *file) {
    *file = (PendingFile){.path = path};
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (overwrite_is_rehearsal() && overwrite_check(path) == INGOT_OK) {
        file->path = "/dev/null";
        return open_directly(file, "wbe");
    }
    if (exists && !S_ISREG(existing.st_mode)) return open_directly(file, "wbe");
    /* The shell may have opened a file there with >>. */
    if (exists && existing.st_size > 0 && path_is_descriptor(path)) return open_directly(file, "abe");
    TRY(path_make_parents(path));

    /* Renaming onto a link would replace the link, not the file that it leads to. */
    if (!exists || !realpath(path, file->target)) snprintf(file->target, sizeof file->target, "%s", path);
    static atomic_uint serial;
    do {
        snprintf(file->temporary, sizeof file->temporary, "%.*s.ingot-%ld-%u.tmp",
                 path_folder_length(file->target), file->target, (long)getpid(), serial++);
        file->stream = fopen(file->temporary, "wbxe");
    } while (!file->stream && errno == EEXIST);
    if (!file->stream) return system_failure("write", path);
    if (exists) fchmod(fileno(file->stream), existing.st_mode & 0777);
    file->replaces = exists;
    return INGOT_OK;
}

static bool have_same_bytes(const char *a, const char *b) {
    SCOPED_POINTER(fclose) FILE *first = fopen(a, "rbe");
    SCOPED_POINTER(fclose) FILE *second = fopen(b, "rbe");
    char ours[BUFSIZ], theirs[BUFSIZ];
    while (first && second && !ferror(first) && !ferror(second)) {
        size_t length = fread(ours, 1, sizeof ours, first);
        if (fread(theirs, 1, sizeof theirs, second) != length || memcmp(ours, theirs, length) != 0) break;
        if (feof(first) && feof(second)) return true;
    }
    return false;
}

/* The rule is applied last of all, since the file may have been edited while its successor was made. One that
 * the rule keeps, and that already has the new content, simply stays. */
static Status put_in_place(PendingFile *file) {
    Status status = overwrite_check(file->path);
    if (status != INGOT_OK) {
        if (!have_same_bytes(file->temporary, file->target)) return status;
        unlink(file->temporary);
        return overwrite_note_reproduced(file->path);
    }
    file_stamp(file->temporary, file->target);
    return rename(file->temporary, file->target) == 0 ? INGOT_OK : system_failure("write", file->path);
}

Status file_finish(PendingFile *file, Status status) {
    FILE *stream = TAKE(file->stream);
    if (!stream) return status;
    bool written = fflush(stream) == 0 && !ferror(stream) && (!file->replaces || fsync(fileno(stream)) == 0);
    if (status == INGOT_OK && !written) status = system_failure("write", file->path);
    syncer_stop(TAKE(file->syncer));
    if (fclose(stream) != 0 && status == INGOT_OK) status = system_failure("write", file->path);
    if (!*file->temporary) {
        if (*file->target) file_stamp(file->target, file->target);
        return status;
    }
    if (status == INGOT_OK) status = put_in_place(file);
    if (status != INGOT_OK) unlink(file->temporary);
    return status;
}

/* False if it does not fit. */
static bool insert_before_ending(const char *path, const char *mark, char *marked) {
    int stem = path_folder_length(path) + path_stem_length(path);
    return snprintf(marked, PATH_MAX, "%.*s%s%s", stem, path, mark, path + stem) < PATH_MAX;
}

FreePath free_path_like(const char *path) {
    FreePath free_path;
    bool fits = insert_before_ending(path, "", free_path.text);
    for (unsigned number = 2; fits && access(free_path.text, F_OK) == 0; number++) {
        char mark[16];
        snprintf(mark, sizeof mark, "-%u", number);
        fits = insert_before_ending(path, mark, free_path.text);
    }
    if (!fits) *free_path.text = '\0';
    return free_path;
}

static bool holds_anything(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && info.st_size > 0;
}

Status file_make_recording(PendingFile *file) {
    if (!*file->temporary) return INGOT_OK;
    if (fflush(file->stream) != 0) return system_failure("write", file->path);
    if (holds_anything(file->target)) {
        FreePath aside = free_path_like(file->target);
        if (rename(file->target, aside.text) != 0) return system_failure("move", file->path);
        report_info("the earlier %s is now %s", file->path, aside.text);
    }
    if (rename(file->temporary, file->target) != 0) return system_failure("write", file->path);
    *file->temporary = '\0';
    return syncer_start(fileno(file->stream), &file->syncer);
}

Status file_finish_partial(PendingFile *file) {
    const char *path = file->path;
    char beside[PATH_MAX];
    bool is_pending = file->stream && *file->temporary;
    bool goes_beside = is_pending && holds_anything(file->target);
    if (overwrite_is_rehearsal() || (goes_beside && !insert_before_ending(path, ".partial", beside)))
        return file_finish(file, INGOT_CANCELLED);
    if (goes_beside) file->path = memcpy(file->target, beside, strlen(beside) + 1);
    TRY(file_finish(file, INGOT_OK));
    if (is_pending) report_info("%s holds the results so far", file->path);
    return FAIL(INGOT_CANCELLED, "cancelled");
}

Status file_write(const char *path, Status (*write)(FILE *stream, void *context), void *context) {
    PendingFile file;
    TRY(file_begin(path, &file));
    return file_finish(&file, write(file.stream, context));
}

Status file_write_bytes(const char *path, const void *bytes, size_t size) {
    PendingFile file;
    TRY(file_begin(path, &file));
    if (size) fwrite(bytes, 1, size, file.stream);
    return file_finish(&file, INGOT_OK);
}

Status file_copy(const char *from, const char *to) {
    SCOPED_POINTER(blob_release) Blob *contents = NULL;
    TRY(file_read(from, &contents));
    return file_write_bytes(to, blob_data(contents), blob_size(contents));
}

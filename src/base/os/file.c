#include "base/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "base/os/filesystem.h"

static Status system_failure(const char *action, const char *path) {
    return FAIL(INGOT_IO_ERROR, "cannot %s %s: %s", action, path, strerror(errno));
}

static Status read_sized(FILE *stream, const char *path, size_t size, Blob **contents) {
    SCOPED_POINTER(blob_release) Blob *blob = blob_create(size);
    if (!blob) return FAIL_IN(INGOT_OUT_OF_MEMORY, "%s", path);
    if (fread(blob_data(blob), 1, size, stream) != size)
        return ferror(stream) ? system_failure("read", path)
                              : FAIL(INGOT_IO_ERROR, "%s shrank while it was being read", path);
    *contents = TAKE(blob);
    return INGOT_OK;
}

static Status read_to_end(FILE *stream, const char *path, Blob **contents) {
    SCOPED(list_free) LIST(char) bytes = {0};
    while (!feof(stream)) {
        TRY_IN(LIST_RESERVE(&bytes, bytes.count + BUFSIZ), "%s", path);
        bytes.count += fread(bytes.items + bytes.count, 1, BUFSIZ, stream);
        if (ferror(stream)) return system_failure("read", path);
    }
    if (!(*contents = blob_create(bytes.count))) return FAIL_IN(INGOT_OUT_OF_MEMORY, "%s", path);
    if (bytes.count) memcpy(blob_data(*contents), bytes.items, bytes.count);
    return INGOT_OK;
}

Status file_read(const char *path, Blob **contents) {
    SCOPED_POINTER(fclose) FILE *stream = fopen(path, "rbe");
    struct stat info;
    if (!stream || fstat(fileno(stream), &info) != 0) return system_failure("read", path);
    if (S_ISREG(info.st_mode) && info.st_size > 0)
        return read_sized(stream, path, (size_t)info.st_size, contents);
    if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode))
        return FAIL(INGOT_IO_ERROR, "cannot read %s: it is a device, not a file", path);
    return read_to_end(stream, path, contents);
}

Status file_begin(const char *path, PendingFile *file) {
    *file = (PendingFile){.path = path};
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode))
        return (file->stream = fopen(path, "wbe")) ? INGOT_OK : system_failure("write", path);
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

Status file_finish(PendingFile *file, Status status) {
    FILE *stream = file->stream;
    if (!stream) return status;
    file->stream = NULL;
    bool written = fflush(stream) == 0 && !ferror(stream) && (!file->replaces || fsync(fileno(stream)) == 0);
    if (status == INGOT_OK && !written) status = system_failure("write", file->path);
    if (fclose(stream) != 0 && status == INGOT_OK) status = system_failure("write", file->path);
    if (!*file->temporary) return status;
    if (status == INGOT_OK && rename(file->temporary, file->target) != 0)
        status = system_failure("write", file->path);
    if (status != INGOT_OK) unlink(file->temporary);
    return status;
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

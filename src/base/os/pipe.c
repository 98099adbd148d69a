#include "base/os/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"

enum {
    CANCEL_POLL_MS = 50
};

bool path_is_pipe(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISFIFO(info.st_mode);
}

Status pipe_open(const char *path, PipeReader *reader) {
    reader->descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    reader->is_open = reader->descriptor >= 0;
    return reader->is_open ? INGOT_OK : FAIL(INGOT_IO_ERROR, "%s", strerror(errno));
}

void pipe_close(PipeReader *reader) {
    if (reader->is_open) close(reader->descriptor);
    reader->is_open = false;
}

/* Until a writer has come, read() would report the end, whereas poll() reports nothing. */
Status pipe_read(const PipeReader *reader, void *bytes, size_t capacity, size_t *length) {
    for (;;) {
        TRY(check_cancelled());
        if (poll(&(struct pollfd){reader->descriptor, POLLIN}, 1, CANCEL_POLL_MS) <= 0) continue;
        ssize_t count = read(reader->descriptor, bytes, capacity);
        *length = count > 0 ? (size_t)count : 0;
        if (count >= 0) return INGOT_OK;
        if (errno != EAGAIN && errno != EINTR) return FAIL(INGOT_IO_ERROR, "%s", strerror(errno));
    }
}

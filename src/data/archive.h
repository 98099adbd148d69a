/* The ZIP archives that .npz files are. A build without libzip refuses them, and says what to do instead. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef struct Archive Archive;

Status archive_check_support(void);

Status archive_open(const char *path, Archive **archive);
void archive_close(Archive *archive); /* ignores NULL */
RELEASES(Archive, archive_close)

int64_t archive_count(Archive *archive);
const char *archive_name(Archive *archive, int64_t index); /* NULL if it is unreadable */

/* Starts on a member. Each read takes its next bytes, and the last one also compares its checksum. */
Status archive_select(Archive *archive, const char *name, size_t *size);
Status archive_read(Archive *archive, void *bytes, size_t size);

/* Its contents are the head and then the body. */
typedef struct ArchiveMember {
    const char *name;
    void *head, *body;
    size_t head_size, body_size;
} ArchiveMember;

/* Without compression. Failures name the file. */
Status archive_write(const char *path, const ArchiveMember *members, size_t count);

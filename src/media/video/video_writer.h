/* Writes MP4 files. Failures name the file. */
#pragma once

#include "media/video/picture.h"

typedef struct VideoWriter VideoWriter;

/* For frames of the size and rate of `first`. The path is borrowed. A live source's file is a recording,
 * as in file.h, and any other appears only when it is finished. */
Status video_writer_open(const char *path, const Picture *first, VideoWriter **writer);

/* An image of another size is scaled. */
Status video_writer_add(VideoWriter *writer, const Image *image, double timestamp_ms);

/* Completes the file if `status` is INGOT_OK, keeps it as a partial one if that is INGOT_CANCELLED, and
 * otherwise discards it. Frees the writer, which may be NULL, and gives the first failure. */
Status video_writer_finish(VideoWriter *writer, Status status);

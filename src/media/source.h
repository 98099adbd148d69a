/* Pictures from images, folders, video files, cameras and streams, decoded ahead on a thread of their own. */
#pragma once

#include "base/list.h"
#include "base/region.h"
#include "media/video/playback.h"

/* Appends `source` or, if it is a folder, the images and videos in and below it, of which there must be
 * some. The rest are reported. New text lies in `region`. */
Status source_list(const char *source, Region *region, Texts *sources);

/* The path ends like an image or a video, or is a URL. */
bool source_has_extension(const char *path);

/* A URL counts as live here, though it may turn out to be a file when it is opened. */
SourceKind source_kind(const char *source);

/* Zero gives each default. */
typedef struct SourceReaderOptions {
    ingot_color color;             /* of YUV video that does not say; by default, as its size suggests */
    int64_t max_frames;            /* from each video; by default all */
    double timeout_s;              /* how long a URL may be silent; by default READER_TIMEOUT_S */
    int reconnects;                /* as in a PlaybackRequest; by default none */
    int bit_depth;                 /* as for image_read */
    bool images_only;              /* every source is read as an image file, whatever its name */
    void (*notify)(void *context); /* called on the reader's thread when reader_poll has something new */
    void *context;
} SourceReaderOptions;

enum {
    READER_TIMEOUT_S = 10
};

/* It holds a few pictures at most, however many there are. One thread uses it. */
typedef struct SourceReader SourceReader;

/* The sources come from source_list, and are borrowed until the reader is closed. A URL among them is known
 * by its title in this thread's vault. `options` may be NULL. */
Status reader_open(const Texts *sources, const SourceReaderOptions *options, SourceReader **reader);

/* Waits for the next picture, in the order of the sources. It is valid until the next call, and NULL after
 * the last. A failure other than INGOT_CANCELLED names one source and ends only that, so the caller may go
 * on. */
Status reader_next(SourceReader *reader, const Picture **picture);

/* The same without waiting. The picture is the caller's to free, and has no pixels if none is ready. `*ended`
 * is true if there is nothing now, and will be nothing more. */
Status reader_poll(SourceReader *reader, Picture *picture, bool *ended);

/* NULL is ignored. */
void reader_close(SourceReader *reader);
RELEASES(SourceReader, reader_close)

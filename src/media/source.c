/* What kind of thing a source is. source_reader.c reads them. */
#include "media/source.h"

#include <string.h>
#include <sys/stat.h>

#include "base/os/filesystem.h"
#include "base/url.h"
#include "media/content.h"
#include "media/folder.h"

bool source_has_extension(const char *path) {
    return content_by_name(path) != HOLDS_OTHER || url_is_well_formed(path);
}

Status source_list(const char *source, Region *region, Texts *sources) {
    if (!strncmp(source, "/dev/video", strlen("/dev/video")))
        return FAIL(INGOT_UNSUPPORTED,
                    "%s: camera devices are not read; serve it as a stream, and give the URL", source);
    if (!path_is_folder(source)) return LIST_PUSH(sources, source);
    size_t before = sources->count;
    TRY(folder_list(source, holds_pictures, false, region, sources));
    if (sources->count > before) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "there are no images (%s) or videos in the folder %s", image_formats().text,
                source);
}

/* A file that its start does not give away may still be a video, which FFmpeg will read further into. */
SourceKind source_kind(const char *source) {
    if (url_is_well_formed(source)) return SOURCE_LIVE;
    FileContent content = file_content(source);
    if (content != HOLDS_OTHER) return content == HOLDS_IMAGE ? SOURCE_IMAGE : SOURCE_VIDEO;
    struct stat info;
    return stat(source, &info) == 0 && S_ISREG(info.st_mode) ? SOURCE_VIDEO : SOURCE_IMAGE;
}

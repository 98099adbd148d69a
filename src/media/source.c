/* What kind of thing a source is. source_reader.c reads them. */
#include "media/source.h"

#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/os/filesystem.h"
#include "base/text.h"
#include "base/url.h"

static bool video_has_extension(const char *path) {
    static const char *const extensions[] = {".mp4",  ".m4v", ".mov", ".mkv",  ".webm", ".avi",   ".mpg",
                                             ".mpeg", ".ts",  ".mts", ".m2ts", ".flv",  ".wmv",   ".asf",
                                             ".ogv",  ".3gp", ".gif", ".h264", ".h265", ".mjpeg", ".y4m"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (text_has_extension(path, extensions[i])) return true;
    return false;
}

bool source_has_extension(const char *path) {
    return image_has_extension(path) || video_has_extension(path) || url_is_well_formed(path);
}

Status source_list(const char *source, Region *region, Texts *sources) {
    if (!strncmp(source, "/dev/video", strlen("/dev/video")))
        return FAIL(INGOT_UNSUPPORTED,
                    "%s: camera devices are not read; serve it as a stream, and give the URL", source);
    if (!path_is_folder(source)) return LIST_PUSH(sources, source);
    size_t before = sources->count;
    TRY(path_list_folder(source, source_has_extension, region, sources));
    if (sources->count > before) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "there are no images (%s) or videos directly in the folder %s",
                image_formats().text, source);
}

/* A file is known by its extension or, if that says nothing, by its content. A pipe can only be read once. */
SourceKind source_kind(const char *source) {
    if (url_is_well_formed(source)) return SOURCE_LIVE;
    if (source_has_extension(source)) return image_has_extension(source) ? SOURCE_IMAGE : SOURCE_VIDEO;
    struct stat info;
    bool is_file = stat(source, &info) == 0 && S_ISREG(info.st_mode);
    return is_file && !image_has_signature(source) ? SOURCE_VIDEO : SOURCE_IMAGE;
}

const char *source_title(const char *source, Region *region) {
    return region_format(region, "%s", source);
}

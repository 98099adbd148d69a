#include "media/content.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "base/text.h"
#include "media/image/codecs.h"
#include "media/video/container.h"

enum {
    START_BYTES = 8192
};

static bool ends_in(const char *path, const char *const *extensions) {
    while (*extensions && !text_has_extension(path, *extensions))
        extensions++;
    return *extensions;
}

#define ENDS_IN(path, ...) ends_in(path, (const char *const[]){__VA_ARGS__, NULL})

FileContent content_by_name(const char *path) {
    if (text_has_extension(path, ".gif")) return HOLDS_ANIMATION;
    if (image_has_extension(path)) return HOLDS_IMAGE;
    bool is_video = ENDS_IN(path, ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts",
                            ".mts", ".m2ts", ".flv", ".wmv", ".asf", ".ogv", ".3gp", ".h264", ".h265",
                            ".hevc", ".264", ".265", ".mjpeg", ".mjpg", ".y4m");
    return is_video ? HOLDS_VIDEO : HOLDS_OTHER;
}

bool only_looks_like_pictures(const char *path) {
    return ENDS_IN(path, ".m4a", ".m4b", ".mka", ".oga", ".ogg", ".opus", ".wma", ".arw", ".cr2", ".cr3",
                   ".dng", ".nef", ".nrw", ".pef", ".srw");
}

static bool is_text(const uint8_t *start, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (start[i] < ' ' && !isspace(start[i])) return false;
    return true;
}

/* Some signatures are two letters, with which a list of names might start too. */
static bool is_netpbm_header(const uint8_t *start, size_t size) {
    size_t i = 2;
    while (i < size && isspace(start[i]))
        i++;
    return *start == 'P' && i > 2 && i < size && (isdigit(start[i]) || start[i] == '#');
}

static FileContent content_by_signature(const char *path, FILE *stream, const uint8_t *start, size_t size) {
    const ImageSignature *signature = find_signature(start, size);
    const ImageCodec *codec = signature ? signature->codec : NULL;
    if (!codec || (is_text(start, size) && !is_netpbm_header(start, size))) return HOLDS_OTHER;
    if (codec == &jpeg_codec && ENDS_IN(path, ".mjpeg", ".mjpg")) return HOLDS_VIDEO;
    bool is_animated = signature->is_sequence || (codec == &gif_codec && gif_count_frames(stream, 2) > 1);
    return is_animated ? HOLDS_ANIMATION : HOLDS_IMAGE;
}

/* Text is spared the question, so that a folder with label files need not load FFmpeg. */
static FileContent content_by_ffmpeg(const uint8_t *start, size_t size) {
    if (is_text(start, size)) return HOLDS_OTHER;
#ifdef HAVE_FFMPEG
    if (container_takes_format(ffmpeg_probe(start, size))) return HOLDS_VIDEO;
#endif
    return ffmpeg_knows_still(start, size) ? HOLDS_IMAGE : HOLDS_OTHER;
}

FileContent file_content(const char *path) {
    struct stat info;
    SCOPED_POINTER(fclose)
    FILE *stream = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    if (!stream) return content_by_name(path);
    uint8_t start[START_BYTES];
    size_t size = fread(start, 1, sizeof start, stream);
    FileContent content = content_by_signature(path, stream, start, size);
    if (content == HOLDS_OTHER) content = content_by_ffmpeg(start, size);
    return content == HOLDS_OTHER ? content_by_name(path) : content;
}

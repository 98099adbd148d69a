/* The formats that Ingot writes under a name of the user's choice: the endings that suit each, and the marks
 * by which a file's content shows that it is Ingot's. */
#pragma once

#include "base/status.h"

/* The first bytes of an engine file. Like PNG's, they do not survive a transfer in text mode. */
#define ENGINE_MAGIC "\x89INGOT\r\n"

typedef struct FileFormat {
    const char *noun;    /* for messages */
    const char *endings; /* between spaces; the usual one comes first */
} FileFormat;

extern const FileFormat engine_format, onnx_format, json_format, html_format, array_format, cache_format;

/* Fails if the name ends like a file of another format. An ending that says nothing passes, as does none. */
Status file_format_check_name(const FileFormat *format, const char *path);

enum {
    MARKED_HEAD_BYTES = 8 << 10 /* a mark lies within this many */
};

/* Whether a file that starts with these bytes is an engine, timing cache, sidecar, export, report or trace.
 */
bool file_format_has_mark(const void *head, size_t size);

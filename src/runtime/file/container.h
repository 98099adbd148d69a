/* The engine file's container: named sections with checksums. docs/engine-format.md describes it. */
#pragma once

#include "onnx/onnx.h"
#include "onnx/wire.h"

enum {
    ENGINE_FORMAT_VERSION = 2,
    MAX_SECTIONS = 256
};

/* A section to write. Its bytes are the pieces, each at its offset, with zeros between them. */
typedef struct Section {
    const char *name; /* at most 11 characters */
    bool is_required; /* a reader that does not know the section must refuse the file */
    const OnnxWeight *pieces;
    size_t piece_count;
} Section;

Status engine_file_write(const char *path, const Section *sections, size_t count);

/* Checks every byte of a file, and finds the sections with these names. One that the file lacks is absent. */
Status engine_file_open(Bytes file, const char *const *names, size_t count, Bytes *sections);

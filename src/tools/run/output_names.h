/* Names the files that are written for sources, so that none replaces a source or another of them. */
#pragma once

#include "base/map.h"
#include "base/path.h"

/* Set the region and zero the rest. */
typedef struct OutputNames {
    Region *region;
    Map sources; /* by device and inode */
    Map taken;   /* by path: the last number that was tried after it */
} OutputNames;

Status output_names_protect(OutputNames *names, const Paths *sources);

/* FOLDER/STEM + `extension`, where the stem is the source's, with -2, -3 and so on if need be. */
Status output_name(OutputNames *names, const char *folder, const char *source, const char *extension,
                   const char **path);

void output_names_free(OutputNames *names);

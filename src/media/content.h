/* What a file holds. Its first bytes decide, and its name only where they tell nothing. */
#pragma once

#include <stdbool.h>

typedef enum FileContent {
    HOLDS_OTHER,
    HOLDS_IMAGE,
    HOLDS_ANIMATION, /* which can be played as a video, or read as an image */
    HOLDS_VIDEO
} FileContent;

/* A damaged or missing file holds what its name says, so that reading it tells what is wrong. So does a pipe,
 * which can be read only once. */
FileContent file_content(const char *path);

/* What the name alone says. */
FileContent content_by_name(const char *path);

/* Sound comes in video's containers, and cameras' raw files in TIFF's. Only the name tells them apart. */
bool only_looks_like_pictures(const char *path);

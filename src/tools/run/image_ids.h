/* The `image_id` of each picture in COCO results. No two pictures of a run share one. */
#pragma once

#include <jansson.h>

#include "tools/run/source_names.h"

typedef struct ImageId {
    const char *text; /* an image's id, or what precedes a video's frame numbers; NULL if nothing does */
    bool is_number;
} ImageId;

/* One for each of the sources, which have been named. They lie in `region`. */
Status image_ids_choose(const RunSources *sources, Region *region, ImageId **chosen);

/* `frame` is negative for an image. NULL if memory runs out. */
json_t *image_id_to_json(const ImageId *id, int64_t frame);

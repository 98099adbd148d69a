/* Finds a model's class by what a data set calls it. */
#pragma once

#include "base/map.h"
#include "base/region.h"
#include "vision/decode/decode.h"

enum {
    NO_CLASS = -1
};

typedef struct ClassIndex {
    Region region;
    const Decoder *decoder;
    Map exact, folded;
    Map stated; /* by the user, folded too */
} ClassIndex;

/* `map` is that of a LabelMatching. Free the index whether or not this succeeds. */
Status class_index_create(const Decoder *decoder, const Texts *map, ClassIndex *index);
void class_index_free(ClassIndex *index);

/* An end-to-end head without names does not tell how many classes it has. */
static inline int class_limit(const Decoder *decoder) {
    return decoder->class_count > 0 ? decoder->class_count : INT32_MAX;
}

/* The one class with this name, in which case, spaces, _ and - do not count; or NO_CLASS. Of several with
 * that name, it is the one whose number is `hint`. */
Status class_named(ClassIndex *index, const char *name, int64_t hint, int32_t *class_id);

/* The class that the user has stated for this name, or NO_CLASS. */
Status class_stated(ClassIndex *index, const char *name, int32_t *class_id);

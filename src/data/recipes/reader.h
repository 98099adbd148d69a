/* What the readers of each library's settings share. A reader keeps its first failure, so that a run of
 * look-ups needs one check at its end. A key that is absent or null gives the fallback. */
#pragma once

#include "data/recipes/source.h"

typedef struct RecipeReader {
    json_t *settings;
    Region *region;
    RecipeSource *source; /* which is being filled in */
    Status status;
} RecipeReader;

/* NULL if it is absent or null. */
json_t *setting(const RecipeReader *reader, const char *key);

void refuse_setting(RecipeReader *reader, const char *key, const char *expected);

bool setting_flag(RecipeReader *reader, const char *key, bool fallback);
double setting_number(RecipeReader *reader, const char *key, double fallback); /* above 0 */
const char *setting_text(RecipeReader *reader, const char *key, const char *fallback);

/* A number of pixels that is part of `key`; 0 for NULL. */
int32_t setting_length(RecipeReader *reader, const char *key, const json_t *value);

/* Sets "mean" or "std" in the recipe. False if the key is absent. */
bool setting_channels(RecipeReader *reader, const char *key, const char *member);

/* Notes why a part cannot be followed, in one of the source's `unmet` members. The first reason stays. */
void cannot_follow(RecipeReader *reader, const char **unmet, const char *format, ...) PRINTF_LIKE(3);

/* One of Pillow's filters, by its name in lower case. */
void follow_filter(RecipeReader *reader, const char *key, const char *filter);

/* ---- timm.c and hugging_face.c ---- */

void read_timm_settings(RecipeReader *reader);

bool is_image_processor(const json_t *settings);
void read_image_processor(RecipeReader *reader);

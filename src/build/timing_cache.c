/* A file of tactic choices that builds share, so that a kind of step is timed once per machine. */
#include <errno.h>
#include <unistd.h>

#include "base/os/authorship.h"
#include "base/os/file.h"
#include "build/tune.h"
#include "data/text_file.h"

enum {
    CACHE_VERSION = 1,
    TIME_DIGITS = 4
};

static Status read_choices(const json_t *cache, Choices *choices) {
    json_int_t version = json_integer_value(json_object_get(cache, "ingot_timing_cache"));
    if (version < 1)
        return FAIL(INGOT_BAD_FILE,
                    "this is not a timing cache, or it is damaged; give --timing-cache another file");
    if (version > CACHE_VERSION)
        return FAIL(INGOT_UNSUPPORTED,
                    "this timing cache is from a later Ingot; upgrade, or give --timing-cache another file");
    return choices_from_json(choices, json_object_get(cache, "choices"));
}

Status timing_cache_read(const char *path, Choices *choices) {
    if (access(path, F_OK) != 0 && errno == ENOENT) return INGOT_OK;
    SCOPED_POINTER(blob_release) Blob *text = NULL;
    TRY(file_read(path, &text));
    json_auto_t *cache = json_loadb(blob_data(text), blob_size(text), 0, NULL);
    if (blob_size(text) > 0) TRY_IN(read_choices(cache, choices), "%s", path);
    return INGOT_OK;
}

Status timing_cache_check(const char *path) {
    SCOPED(choices_free) Choices choices = {0};
    return timing_cache_read(path, &choices);
}

Status timing_cache_write(const char *path, const Choices *choices) {
    json_t *cache =
        json_pack("{s:i, s:o}", "ingot_timing_cache", CACHE_VERSION, "choices", choices_to_json(choices));
    file_stamp(path, path); /* it has been read, so an edit of the user's lives on in the choices */
    return json_write_file(path, cache, TIME_DIGITS);
}

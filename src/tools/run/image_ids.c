#include "tools/run/image_ids.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

enum {
    LONGEST_NUMERIC_ID = 15 /* digits that any JSON reader keeps exact */
};

/* As JSON will have it, in which all bytes that are not UTF-8 look alike. */
static const char *as_json_text(const char *text, Region *region) {
    if (!text || text_is_utf8(text)) return text;
    json_auto_t *json = text_to_json(text);
    if (!json) set_message("out of memory");
    return json ? region_format(region, "%s", json_string_value(json)) : NULL;
}

/* COCO names its images by their ids: 000000000139.jpg is 139. */
static ImageId id_from_file_name(const char *path, Region *region) {
    const char *stem =
        as_json_text(region_string(region, path_name(path), (size_t)path_stem_length(path)), region);
    size_t digits = stem ? strspn(stem, "0123456789") : 0;
    bool is_number = digits && !stem[digits] && digits <= LONGEST_NUMERIC_ID;
    while (is_number && stem[0] == '0' && stem[1])
        stem++;
    return (ImageId){stem, is_number};
}

/* Gives each image the id that its file's name says, unless another's says the same. */
static Status take_ids_from_file_names(const RunSources *sources, Region *region, ImageId *ids) {
    SCOPED(map_free) Map first_holders = {0};
    for (size_t i = 0; i < sources->count; i++) {
        if (sources->items[i].kind != SOURCE_IMAGE) continue;
        ImageId id = id_from_file_name(sources->items[i].path, region);
        TRY_ALLOC(id.text);
        ImageId *holder = map_get(&first_holders, id.text);
        if (holder) {
            *holder = (ImageId){0};
        } else {
            ids[i] = id;
            TRY(map_put(&first_holders, id.text, &ids[i]));
        }
    }
    return INGOT_OK;
}

Status image_ids_choose(const RunSources *sources, Region *region, ImageId **chosen) {
    ImageId *ids = *chosen = REGION_NEW(region, ImageId, sources->count);
    TRY_ALLOC(ids);
    TRY(take_ids_from_file_names(sources, region, ids));
    SCOPED(name_dispenser_free) NameDispenser texts = {0};
    size_t numbered = 0; /* the sources that would use numbers */
    for (size_t i = 0; i < sources->count; i++) {
        numbered += ids[i].is_number || sources->items[i].kind != SOURCE_IMAGE;
        if (ids[i].text) TRY(name_dispense(&texts, ids[i].text, "", NULL, NULL, region, &ids[i].text));
    }
    for (size_t i = 0; i < sources->count; i++) {
        if (ids[i].text || (sources->items[i].kind != SOURCE_IMAGE && numbered == 1)) continue;
        const char *name = as_json_text(sources->items[i].name, region);
        TRY_ALLOC(name);
        TRY(name_dispense(&texts, name, "", NULL, NULL, region, &ids[i].text));
    }
    return INGOT_OK;
}

json_t *image_id_to_json(const ImageId *id, int64_t frame) {
    if (frame >= 0)
        return id->text ? json_sprintf("%s/%lld", id->text, (long long)frame) : json_integer(frame);
    return id->is_number ? json_integer(strtoll(id->text, NULL, 10)) : json_string(id->text);
}

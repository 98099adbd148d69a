#include "data/labels/class_index.h"

#include <string.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>
#include <unistd.h>

#include "base/arith.h"
#include "data/class_names.h"
#include "data/name_entries.h"

/* COCO's classes as Darknet and Pascal VOC spell them. */
static const char *const other_spellings[][2] = {{"aeroplane", "airplane"}, {"motorbike", "motorcycle"},
                                                 {"sofa", "couch"},         {"tvmonitor", "tv"},
                                                 {"doughnut", "donut"},     {"hairdryer", "hairdrier"}};

/* ---- Folding ---- */

/* Also decomposes accents, as macOS does to the names of folders. Bytes that are not UTF-8 stay as they are.
 */
static Status fold_case(Region *region, const char *name, char **folded) {
    enum {
        GROWTH = 4 /* the most that folding or decomposing lengthens text by */
    };
    size_t room = GROWTH * strlen(name) + 1;
    UChar *first = REGION_NEW(region, UChar, room), *second = REGION_NEW(region, UChar, room);
    TRY_ALLOC(first && second && (*folded = REGION_NEW(region, char, room)));
    UErrorCode error = U_ZERO_ERROR;
    const UNormalizer2 *decomposer = unorm2_getNFDInstance(&error);
    int32_t capacity = (int32_t)min64((int64_t)room - 1, INT32_MAX), length = 0;
    u_strFromUTF8(first, capacity, &length, name, -1, &error);
    length = u_strFoldCase(second, capacity, first, length, U_FOLD_CASE_DEFAULT, &error);
    length = unorm2_normalize(decomposer, second, length, first, capacity, &error);
    u_strToUTF8(*folded, capacity, NULL, first, length, &error);
    if (U_FAILURE(error)) TRY_ALLOC(*folded = region_format(region, "%s", name));
    return INGOT_OK;
}

/* A hyphen at either end is a sign: -1, A-. */
static Status fold(Region *region, const char *name, const char **key) {
    char *folded;
    TRY(fold_case(region, name, &folded));
    char *out = folded;
    for (const char *in = folded; *in; in++)
        if (*in == '-' ? in == folded || !in[1] : *in != ' ' && *in != '_') *out++ = *in;
    *out = '\0';
    *key = folded;
    for (size_t i = 0; i < COUNT_OF(other_spellings); i++)
        if (!strcmp(folded, other_spellings[i][0])) *key = other_spellings[i][1];
    return INGOT_OK;
}

/* ---- The index ---- */

/* A key that two classes share finds neither. */
static Status add_key(ClassIndex *index, Map *map, const char *key, int32_t class_id) {
    int32_t *known = map_get(map, key);
    if (known && *known != class_id) *known = NO_CLASS;
    if (known) return INGOT_OK;
    TRY_ALLOC(known = region_copy(&index->region, &class_id, 1, sizeof class_id));
    return map_put(map, key, known);
}

static Status add_folded(ClassIndex *index, Map *map, const char *name, int32_t class_id) {
    TRY(fold(&index->region, name, &name));
    return add_key(index, map, name, class_id);
}

static int32_t class_at(const Map *map, const char *key) {
    const int32_t *class_id = map_get(map, key);
    return class_id ? *class_id : NO_CLASS;
}

Status class_named(ClassIndex *index, const char *name, int64_t hint, int32_t *class_id) {
    if ((*class_id = class_at(&index->exact, name)) != NO_CLASS) return INGOT_OK;
    const char *key, *hinted = "";
    TRY(fold(&index->region, name, &key));
    bool is_class = hint >= 0 && (size_t)hint < index->decoder->name_count;
    if (is_class) TRY(fold(&index->region, index->decoder->names[hint], &hinted));
    *class_id = is_class && !strcmp(key, hinted) ? (int32_t)hint : class_at(&index->folded, key);
    return INGOT_OK;
}

Status class_stated(ClassIndex *index, const char *name, int32_t *class_id) {
    if (index->stated.count) TRY(fold(&index->region, name, &name));
    *class_id = class_at(&index->stated, name);
    return INGOT_OK;
}

static Status state_pair(ClassIndex *index, const char *pair) {
    const char *target = strrchr(pair, '=') + 1;
    const char *label = region_string(&index->region, pair, (size_t)(target - 1 - pair));
    TRY_ALLOC(label);
    int32_t class_id;
    int64_t number = whole_number(target);
    TRY(class_named(index, target, NO_CLASS, &class_id));
    if (class_id == NO_CLASS && number >= 0 && number < class_limit(index->decoder))
        class_id = (int32_t)number;
    if (class_id != NO_CLASS) return add_folded(index, &index->stated, label, class_id);
    return FAIL(INGOT_BAD_OPTION, "%s: '%s' is not the name or number of one of the model's classes", pair,
                target);
}

static Status state_file(ClassIndex *index, const char *path) {
    size_t class_count = (size_t)max64(index->decoder->class_count, 0);
    Names names;
    TRY(names_read(path, &index->region, &names));
    TRY_IN(names_settle(&names, class_count, &index->region), "%s", path);
    if (class_count && names.count != class_count)
        return FAIL(INGOT_BAD_OPTION, "%s has %zu names, but the model has %zu classes", path, names.count,
                    class_count);
    for (size_t i = 0; i < names.count; i++) {
        TRY(add_folded(index, &index->stated, names.items[i], (int32_t)i));
        if (names.synsets && names.synsets[i])
            TRY(add_folded(index, &index->stated, names.synsets[i], (int32_t)i));
    }
    return INGOT_OK;
}

Status class_index_create(const Decoder *decoder, const Texts *map, ClassIndex *index) {
    *index = (ClassIndex){.decoder = decoder};
    for (size_t i = 0; i < decoder->name_count; i++) {
        TRY(add_key(index, &index->exact, decoder->names[i], (int32_t)i));
        TRY(add_folded(index, &index->folded, decoder->names[i], (int32_t)i));
    }
    for (size_t i = 0; i < map->count; i++) {
        bool is_pair = strchr(map->items[i], '=') && access(map->items[i], F_OK) != 0;
        TRY_IN((is_pair ? state_pair : state_file)(index, map->items[i]), "--label-map");
    }
    return INGOT_OK;
}

void class_index_free(ClassIndex *index) {
    map_free(&index->exact);
    map_free(&index->folded);
    map_free(&index->stated);
    region_free(&index->region);
}

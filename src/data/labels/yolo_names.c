/* YOLO's labels hold only numbers. Labelling programs keep the names in a file among or above them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/os/filesystem.h"
#include "base/text.h"
#include "data/labels/class_index.h"
#include "data/labels/reader.h"
#include "data/text_file.h"
#include "data/yaml.h"

static bool is_yaml(const char *path) {
    return text_has_extension(path, ".yaml") || text_has_extension(path, ".yml");
}

bool is_list_of_classes(const char *path) {
    static const char *const names[] = {"classes.txt", "class_names.txt", "names.txt",
                                        "labels.txt",  "label_list.txt",  "labelmap.txt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(path_name(path), names[i])) return true;
    return false;
}

/* Those of labelImg, Label Studio, Darknet and CVAT, Roboflow, and Ultralytics. */
static bool may_hold_names(const char *path) {
    return is_list_of_classes(path) || !strcasecmp(path_name(path), "notes.json") ||
           text_has_extension(path, ".names") || text_has_extension(path, ".labels") || is_yaml(path);
}

/* Another YAML or JSON file may be about anything, so it counts only if it can be read and has the key. */
static Status holds_names(const char *path, bool *holds) {
    *holds = true;
    if (!is_yaml(path) && !text_has_extension(path, ".json")) return INGOT_OK;
    json_auto_t *json = NULL;
    Status status = is_yaml(path) ? yaml_read(path, YAML_AS_TEXT, &json) : json_read(path, &json);
    json_t *names = json_object_get(json, is_yaml(path) ? "names" : "categories");
    *holds = json_is_array(names) || json_is_object(names);
    return status_is_fatal(status) || !strcasecmp(path_name(path), "data.yaml") ? status : INGOT_OK;
}

static Status add_files(const char *folder, bool and_below, Region *region, Texts *files) {
    SCOPED(list_free) Texts found = {0};
    Status status = (and_below ? path_list_tree : path_list_folder)(folder, may_hold_names, region, &found);
    if (status_is_fatal(status)) return status;
    for (size_t i = 0; i < found.count; i++) {
        bool holds;
        TRY(holds_names(found.items[i], &holds));
        if (holds) TRY(LIST_PUSH(files, found.items[i]));
    }
    return INGOT_OK;
}

/* How far above the labels a data set's root may be: one folder, or more for labels/val, labels/val/day,
 * val/labels and val/annotations. */
static int levels_to_root(const char *labels) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", labels);
    int levels = 1;
    for (int level = 0; level < 3 && path_folder_length(folder) > 1; level++) {
        if (!strcasecmp(path_name(folder), "labels")) return level ? level + 1 : 2;
        if (level == 1 && is_split_name(path_name(folder))) levels = 2;
        *strrchr(folder, '/') = '\0';
    }
    return levels;
}

/* The nearest ones. */
static Status find_files(const char *labels, Region *region, Texts *files) {
    TRY(add_files(labels, true, region, files));
    char folder[PATH_MAX];
    if (!realpath(labels, folder)) return INGOT_OK;
    for (int left = levels_to_root(folder); left > 0 && !files->count && path_folder_length(folder) > 1;
         left--) {
        *strrchr(folder, '/') = '\0';
        TRY(add_files(folder, false, region, files));
    }
    return INGOT_OK;
}

/* YOLO's classes count from 0, whatever the file's do. A first line is a class if the model could have it. */
static Status read_names(const LabelReader *reader, const char *path, Names *names) {
    Region *region = &reader->labels->region;
    TRY(names_read(path, region, names));
    SCOPED(class_index_free) ClassIndex index = {0};
    int32_t first = 0;
    if (names->may_have_heading && reader->decoder->name_count) {
        TRY(class_index_create(reader->decoder, &(Texts){0}, &index));
        TRY(class_named(&index, names->items[0], 0, &first));
    }
    Names all = *names;
    return first == NO_CLASS || !*all.items[0] ? names_packed(&all, region, names) : INGOT_OK;
}

static Status check_agreement(const Names *a, const char *a_path, const Names *b, const char *b_path) {
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (strcasecmp(a->items[i], b->items[i]) != 0)
            return FAIL(
                INGOT_BAD_FILE,
                "class %zu is '%.60s' in %s, but '%.60s' in %s; keep the right file, or add --labels-by "
                "number if the labels have the model's numbers",
                i, a->items[i], a_path, b->items[i], b_path);
    return INGOT_OK;
}

static Status name_categories(LabelReader *reader, const Names *names) {
    bool *is_used = REGION_NEW(&reader->labels->region, bool, names->count);
    TRY_ALLOC(is_used);
    for (size_t i = 0; i < reader->categories.count; i++) {
        Category *category = &reader->categories.items[i];
        bool is_named = (size_t)category->number < names->count && *names->items[category->number];
        if (is_named) is_used[category->number] = true;
        *category = (Category){is_named ? names->items[category->number] : NULL, category->number,
                               is_named ? NULL : category->place, .is_named = is_named, .used = true};
    }
    for (size_t i = 0; i < names->count; i++)
        if (!is_used[i] && *names->items[i])
            TRY(LIST_PUSH(&reader->categories, (Category){names->items[i], (int64_t)i, .is_named = true}));
    return INGOT_OK;
}

Status name_yolo_categories(LabelReader *reader) {
    SCOPED(list_free) Texts files = {0};
    if (reader->matching->by == LABELS_BY_NUMBER) return INGOT_OK;
    TRY(find_files(reader->path, &reader->labels->region, &files));
    Names longest = {0}, names;
    for (size_t i = 0; i < files.count; i++) {
        TRY(read_names(reader, files.items[i], &names));
        TRY(check_agreement(&longest, reader->names_source, &names, files.items[i]));
        if (names.count > longest.count) longest = names, reader->names_source = files.items[i];
    }
    return files.count ? name_categories(reader, &longest) : INGOT_OK;
}

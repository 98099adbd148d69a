#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/filesystem.h"
#include "base/report.h"
#include "data/labels/reader.h"
#include "media/image/image.h"

enum {
    NAMED_IN_WARNINGS = 3
};

/* ---- Images ---- */

FoundImage *find_image(const LabelReader *reader, char *name) {
    FoundImage *image = map_get(&reader->images_by_name, name);
    if (image) return image;
    for (char *at = name; (at = strchr(at, '\\'));)
        *at = '/';
    while (!strncmp(name, "./", 2))
        name += 2;
    image = map_get(&reader->images_by_name, name);
    size_t length = strlen(reader->folder_name);
    for (const char *part = name, *slash; !image && (slash = strchr(part, '/')); part = slash + 1)
        if ((size_t)(slash - part) == length && !strncmp(part, reader->folder_name, length))
            image = map_get(&reader->images_by_name, slash + 1);
    return image;
}

Status label_image(LabelReader *reader, FoundImage *image, LabelledImage labelled) {
    if (image->labelled) return FAIL(INGOT_BAD_FILE, "%s is labelled twice", image->path);
    image->labelled = true;
    labelled.path = image->path;
    return LIST_PUSH(&reader->labels->images, labelled);
}

void note_unmatched(LabelReader *reader, const char *name) {
    if (reader->labels->unmatched_count++ < NAMED_IN_WARNINGS)
        report_warning("%s has labels, but no image in %s", name, reader->folder);
}

static Status index_images(LabelReader *reader) {
    Region *region = &reader->labels->region;
    SCOPED(list_free) Texts paths = {0};
    TRY(path_list_tree(reader->folder, image_has_extension, region, &paths));
    if (paths.count == 0)
        return FAIL(INGOT_BAD_INPUT, "there are no images (%s) in %s", image_formats().text, reader->folder);
    TRY_ALLOC(reader->images = REGION_NEW(region, FoundImage, paths.count));
    for (; reader->image_count < paths.count; reader->image_count++) {
        const char *path = paths.items[reader->image_count];
        FoundImage *image = &reader->images[reader->image_count];
        *image = (FoundImage){path, path_within(path, reader->folder)};
        TRY(map_put(&reader->images_by_name, image->name, image));
    }
    char *real = realpath(reader->folder, NULL);
    reader->folder_name = region_format(region, "%s", path_name(real ? real : reader->folder));
    free(real);
    return reader->folder_name ? INGOT_OK : INGOT_OUT_OF_MEMORY;
}

/* ---- Classes ---- */

/* An end-to-end head does not tell how many classes it has. */
static int class_limit(const LabelReader *reader) {
    return reader->decoder->class_count > 0 ? reader->decoder->class_count : INT32_MAX;
}

Status check_class(const LabelReader *reader, double number) {
    if (number >= 0 && number < class_limit(reader) && number == floor(number)) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "the model has no class %.15g; its classes go from 0 to %d", number,
                class_limit(reader) - 1);
}

/* In lower case, with spaces for underscores. */
typedef struct FoldedName {
    char text[256];
} FoldedName;

static FoldedName fold_name(const char *name) {
    FoldedName folded = {""};
    for (size_t i = 0; name[i] && i + 1 < sizeof folded.text; i++)
        folded.text[i] = (char)(name[i] == '_' ? ' ' : tolower((unsigned char)name[i]));
    return folded;
}

static Status index_classes(LabelReader *reader) {
    Region *region = &reader->labels->region;
    int32_t *numbers = REGION_NEW(region, int32_t, reader->decoder->name_count);
    TRY_ALLOC(numbers);
    for (size_t i = 0; i < reader->decoder->name_count; i++) {
        const char *key = region_format(region, "%s", fold_name(reader->decoder->names[i]).text);
        TRY_ALLOC(key);
        numbers[i] = map_get(&reader->classes_by_name, key) ? -1 : (int32_t)i;
        TRY(map_put(&reader->classes_by_name, key, &numbers[i]));
    }
    return INGOT_OK;
}

int32_t class_named(const LabelReader *reader, const char *name) {
    const int32_t *number = map_get(&reader->classes_by_name, fold_name(name).text);
    return number ? *number : -1;
}

Status match_categories(const LabelReader *reader, Category *categories, size_t count) {
    int classes = reader->decoder->class_count;
    const Category *unknown = NULL;
    bool by_number = true, by_position = count == (size_t)classes;
    for (size_t i = 0; i < count; i++) {
        Category *category = &categories[i];
        int32_t named = category->class_id = class_named(reader, category->name);
        if (named < 0 && category->used && !unknown) unknown = category;
        by_number &= category->number >= 0 && category->number < class_limit(reader) &&
                     (named < 0 || named == category->number);
        by_position &= named < 0 || (size_t)named == i;
    }
    if (!unknown) return INGOT_OK;
    if (!by_number && !by_position)
        return FAIL(
            INGOT_BAD_FILE,
            "'%s' is not the name of one of the model's %d classes, and the %zu in the labels do not match "
            "them by number or order either; build the engine with --names that has the labels' names",
            unknown->name, classes, count);
    if (!by_number)
        report_warning(
            "the model has no class called '%s', so the labels' %zu classes are taken in sorted order",
            unknown->name, count);
    for (size_t i = 0; i < count; i++)
        categories[i].class_id = (int32_t)(by_number ? categories[i].number : (int64_t)i);
    return INGOT_OK;
}

/* ---- Reading ---- */

static Status read_format(LabelReader *reader) {
    const char *path = reader->path;
    if (reader->decoder->task == INGOT_TASK_CLASSIFY) {
        if (!path || path_same_file(path, reader->folder)) return read_class_folders(reader);
        if (!path_is_folder(path)) return read_class_list(reader);
        return FAIL(
            INGOT_BAD_OPTION,
            "--labels %s is a folder, but a classifier's labels are a list of images and classes; for "
            "images in a folder for each class, leave --labels out",
            path);
    }
    if (!path)
        return FAIL(INGOT_BAD_OPTION, "give --labels: a folder of YOLO text files, or a COCO JSON file");
    return path_is_folder(path) ? read_yolo_labels(reader) : read_coco_labels(reader);
}

/* YOLO's format has no file for an image with nothing in it. */
static Status account_for_rest(LabelReader *reader) {
    Labels *labels = reader->labels;
    if (labels->unmatched_count > NAMED_IN_WARNINGS)
        report_warning("in all, %zu labelled images are not in %s", labels->unmatched_count, reader->folder);
    const char *example = NULL;
    for (FoundImage *image = reader->images; image < reader->images + reader->image_count; image++) {
        if (image->labelled) continue;
        if (labels->unlabelled_count++ == 0) example = image->path;
        if (labels->relative) TRY(label_image(reader, image, (LabelledImage){0}));
    }
    if (labels->unlabelled_count == reader->image_count)
        return FAIL(INGOT_BAD_INPUT, "none of the %zu images in %s, such as %s, has labels in %s",
                    reader->image_count, reader->folder, reader->images[0].name,
                    reader->path ? reader->path : reader->folder);
    if (example)
        report_warning("there are no labels for %zu of %zu images, such as %s; they %s",
                       labels->unlabelled_count, reader->image_count, example,
                       labels->relative ? "count as empty" : "are left out");
    return INGOT_OK;
}

static void reader_free(LabelReader *reader) {
    map_free(&reader->images_by_name);
    map_free(&reader->classes_by_name);
}

Status labels_read(const char *folder, const char *path, const LabelMatching *matching,
                   const Decoder *decoder, Labels *labels) {
    SCOPED(reader_free)
    LabelReader reader = {
        .folder = folder, .path = path, .matching = matching, .decoder = decoder, .labels = labels};
    if (decoder->class_count <= 0)
        report_warning(
            "the engine has no --names, so the labels' class numbers cannot be checked against it");
    TRY(index_images(&reader));
    TRY(index_classes(&reader));
    TRY(read_format(&reader));
    return account_for_rest(&reader);
}

void labels_free(Labels *labels) {
    LIST_FREE(&labels->images);
    region_free(&labels->region);
}

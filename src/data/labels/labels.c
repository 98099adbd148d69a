#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/filesystem.h"
#include "base/report.h"
#include "data/labels/reader.h"
#include "data/name_entries.h"
#include "media/folder.h"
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
    TRY(folder_list(reader->folder, holds_an_image, false, region, &paths));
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

/* ---- Categories ---- */

Status use_category(LabelReader *reader, const char *name, const char *file, size_t line, int32_t *index) {
    Region *region = &reader->labels->region;
    int32_t *known = map_get(&reader->categories_by_name, name);
    if (!known) {
        Category category = {region_format(region, "%s", name), whole_number(name), .used = true};
        category.is_named = category.number < 0;
        if (file) TRY_ALLOC(category.place = region_format(region, "%s, line %zu", file, line));
        TRY_ALLOC(category.name && (known = REGION_NEW(region, int32_t, 1)));
        *known = (int32_t)reader->categories.count;
        TRY(LIST_PUSH(&reader->categories, category));
        TRY(map_put(&reader->categories_by_name, category.name, known));
    }
    *index = *known;
    return INGOT_OK;
}

Status use_class_number(LabelReader *reader, double number, const char *file, size_t line, int32_t *index) {
    if (!(number >= 0 && number < INT32_MAX && number == floor(number)))
        return FAIL(INGOT_BAD_FILE, "the model has no class %.15g; classes are whole numbers from 0", number);
    char name[16];
    snprintf(name, sizeof name, "%d", (int)number);
    return use_category(reader, name, file, line, index);
}

static Status give_model_classes(LabelReader *reader) {
    if (reader->categories.count == 0) return INGOT_OK;
    TRY(match_categories(reader));
    const Category *categories = reader->categories.items;
    for (size_t i = 0; i < reader->labels->images.count; i++) {
        LabelledImage *image = &reader->labels->images.items[i];
        if (reader->decoder->task == INGOT_TASK_CLASSIFY)
            image->class_id = categories[image->class_id].class_id;
        for (LabelledBox *box = image->boxes; box && box < image->boxes + image->box_count; box++)
            box->class_id = categories[box->class_id].class_id;
    }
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
    map_free(&reader->categories_by_name);
    LIST_FREE(&reader->categories);
}

Status labels_read(const char *folder, const char *path, const LabelMatching *matching,
                   const Decoder *decoder, Labels *labels) {
    SCOPED(reader_free)
    LabelReader reader = {
        .folder = folder, .path = path, .matching = matching, .decoder = decoder, .labels = labels};
    reader.names_source = path ? path : folder;
    TRY(index_images(&reader));
    TRY(read_format(&reader));
    TRY(give_model_classes(&reader));
    return account_for_rest(&reader);
}

void labels_free(Labels *labels) {
    LIST_FREE(&labels->images);
    region_free(&labels->region);
}

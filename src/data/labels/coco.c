/* COCO's labels: one JSON file, in which annotations refer to images and categories by id. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "data/labels/reader.h"
#include "data/text_file.h"

typedef struct CocoImage {
    FoundImage *found; /* NULL if it is not in the folder */
    LabelledImage labelled;
} CocoImage;

typedef struct CocoAnnotation {
    CocoImage *image;
    Category *category;
    LabelledBox object;
} CocoAnnotation;

typedef struct CocoReader {
    LabelReader *reader;
    Region scratch;
    Map images_by_id;
    CocoImage *images;
    Category *categories; /* by rising id, which is their number */
    CocoAnnotation *annotations;
    size_t image_count, category_count, annotation_count;
} CocoReader;

static Status malformed(const char *what) {
    return FAIL(INGOT_BAD_FILE, "it needs %s", what);
}

static Status read_whole_number(const json_t *object, const char *key, int64_t *number) {
    const json_t *value = json_object_get(object, key);
    double real = json_number_value(value);
    if (!json_is_number(value) || real != floor(real) || fabs(real) > 0x1p62)
        return FAIL(INGOT_BAD_FILE, "it needs a whole number for \"%s\"", key);
    *number = json_is_integer(value) ? json_integer_value(value) : (int64_t)real;
    return INGOT_OK;
}

/* An image's id may be a number or text. */
static Status read_image_id(CocoReader *coco, const json_t *object, const char *key, const char **id) {
    if ((*id = json_string_value(json_object_get(object, key)))) return INGOT_OK;
    int64_t number;
    TRY(read_whole_number(object, key, &number));
    TRY_ALLOC(*id = region_format(&coco->scratch, "%lld", (long long)number));
    return INGOT_OK;
}

static Status read_image(CocoReader *coco, const json_t *item, CocoImage *image) {
    const char *id, *file = json_string_value(json_object_get(item, "file_name"));
    TRY(read_image_id(coco, item, "id", &id));
    if (!file) return malformed("a \"file_name\"");
    if (map_get(&coco->images_by_id, id)) return FAIL(INGOT_BAD_FILE, "the id %s is used twice", id);
    if (json_is_number(json_object_get(item, "height")) && json_is_number(json_object_get(item, "width"))) {
        TRY(read_whole_number(item, "height", &image->labelled.height));
        TRY(read_whole_number(item, "width", &image->labelled.width));
    }
    char *name = region_format(&coco->scratch, "%s", file);
    TRY_ALLOC(name);
    if (!(image->found = find_image(coco->reader, name))) note_unmatched(coco->reader, file);
    return map_put(&coco->images_by_id, id, image);
}

static int compare_numbers(const void *a, const void *b) {
    int64_t first = ((const Category *)a)->number, second = ((const Category *)b)->number;
    return (first > second) - (first < second);
}

static Status read_categories(CocoReader *coco, const json_t *items) {
    for (size_t i = 0; i < coco->category_count; i++) {
        const json_t *item = json_array_get(items, i);
        const char *name = json_string_value(json_object_get(item, "name"));
        coco->categories[i].is_named = name && *name;
        if (coco->categories[i].is_named)
            TRY_ALLOC(coco->categories[i].name = region_format(&coco->reader->labels->region, "%s", name));
        TRY_IN(read_whole_number(item, "id", &coco->categories[i].number), "categories[%zu]", i);
    }
    qsort(coco->categories, coco->category_count, sizeof(Category), compare_numbers);
    for (size_t i = 1; i < coco->category_count; i++)
        if (coco->categories[i].number == coco->categories[i - 1].number)
            return FAIL(INGOT_BAD_FILE, "two categories have the id %lld",
                        (long long)coco->categories[i].number);
    return INGOT_OK;
}

static Status read_annotation(CocoReader *coco, json_t *item, CocoAnnotation *annotation) {
    const char *id;
    Category wanted;
    TRY(read_image_id(coco, item, "image_id", &id));
    TRY(read_whole_number(item, "category_id", &wanted.number));
    if (!(annotation->image = map_get(&coco->images_by_id, id)))
        return FAIL(INGOT_BAD_FILE, "no image has the id %s", id);
    annotation->category =
        bsearch(&wanted, coco->categories, coco->category_count, sizeof wanted, compare_numbers);
    if (!annotation->category)
        return FAIL(INGOT_BAD_FILE, "no category has the id %lld", (long long)wanted.number);
    double *box = annotation->object.box;
    if (json_unpack(item, "{s[FFFF!]}", "bbox", &box[0], &box[1], &box[2], &box[3]) != 0 || box[2] < 0 ||
        box[3] < 0)
        return malformed("a \"bbox\" of x, y, width and height, the last two not negative");
    box[2] += box[0];
    box[3] += box[1];
    const json_t *crowd = json_object_get(item, "iscrowd");
    if (crowd && !json_is_number(crowd) && !json_is_boolean(crowd) && !json_is_null(crowd))
        return malformed("0 or 1 for \"iscrowd\"");
    annotation->object.crowd = json_is_true(crowd) || json_number_value(crowd) != 0;
    annotation->category->used |= annotation->image->found != NULL;
    annotation->image->labelled.box_count++;
    return INGOT_OK;
}

static Status gather_by_image(CocoReader *coco) {
    for (size_t i = 0; i < coco->category_count; i++)
        TRY(LIST_PUSH(&coco->reader->categories, coco->categories[i]));
    for (size_t i = 0; i < coco->image_count; i++) {
        LabelledImage *labelled = &coco->images[i].labelled;
        TRY_ALLOC(labelled->boxes =
                      REGION_NEW(&coco->reader->labels->region, LabelledBox, labelled->box_count));
        labelled->box_count = 0;
    }
    for (size_t i = 0; i < coco->annotation_count; i++) {
        CocoAnnotation *annotation = &coco->annotations[i];
        annotation->object.class_id = (int32_t)(annotation->category - coco->categories);
        annotation->image->labelled.boxes[annotation->image->labelled.box_count++] = annotation->object;
    }
    for (size_t i = 0; i < coco->image_count; i++)
        if (coco->images[i].found)
            TRY(label_image(coco->reader, coco->images[i].found, coco->images[i].labelled));
    return INGOT_OK;
}

static Status read_root(CocoReader *coco, const json_t *root) {
    const json_t *images = json_object_get(root, "images"), *categories = json_object_get(root, "categories"),
                 *annotations = json_object_get(root, "annotations");
    if (!json_is_array(images) || !json_is_array(categories) || !json_is_array(annotations))
        return FAIL(INGOT_BAD_FILE,
                    "COCO labels need the lists \"images\", \"categories\" and \"annotations\"");
    coco->image_count = json_array_size(images);
    coco->category_count = json_array_size(categories);
    coco->annotation_count = json_array_size(annotations);
    TRY_ALLOC(coco->images = REGION_NEW(&coco->scratch, CocoImage, coco->image_count));
    TRY_ALLOC(coco->categories = REGION_NEW(&coco->scratch, Category, coco->category_count));
    TRY_ALLOC(coco->annotations = REGION_NEW(&coco->scratch, CocoAnnotation, coco->annotation_count));
    TRY(read_categories(coco, categories));
    for (size_t i = 0; i < coco->image_count; i++)
        TRY_IN(read_image(coco, json_array_get(images, i), &coco->images[i]), "images[%zu]", i);
    for (size_t i = 0; i < coco->annotation_count; i++)
        TRY_IN(read_annotation(coco, json_array_get(annotations, i), &coco->annotations[i]),
               "annotations[%zu]", i);
    return gather_by_image(coco);
}

static void coco_free(CocoReader *coco) {
    map_free(&coco->images_by_id);
    region_free(&coco->scratch);
}

Status read_coco_labels(LabelReader *reader) {
    SCOPED(coco_free) CocoReader coco = {reader};
    reader->numbering = NUMBERS_ARE_IDS;
    char *text;
    TRY(text_read(reader->path, &coco.scratch, &text));
    if (text[strspn(text, " \t\r\n")] != '{')
        return FAIL(INGOT_BAD_FILE,
                    "%s: the labels of objects are a COCO JSON file or a folder of YOLO text files, "
                    "and this is neither",
                    reader->path);
    json_auto_t *root = NULL;
    TRY_IN(json_parse(text, &root), "%s", reader->path);
    TRY_IN(read_root(&coco, root), "%s", reader->path);
    return INGOT_OK;
}

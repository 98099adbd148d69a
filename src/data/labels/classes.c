/* One class for each image: from a list, or from the folder that the image lies in. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/text.h"
#include "data/labels/reader.h"
#include "data/text_file.h"
#include "media/image/image.h"

static const char separators[] = " \t,;\"";

static bool is_number(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

/* ---- Lists ---- */

/* Both parts may hold spaces and commas, so the cut is after the last extension of an image. Returns the
 * class, or NULL. */
static char *cut_off_class(char *line) {
    size_t length = strlen(line);
    while (length > 0 && strchr(separators, line[length - 1]))
        line[--length] = '\0';
    for (char *at = line + length; at-- > line;) {
        char letter = *at;
        if (!strchr(separators, letter)) continue;
        *at = '\0';
        if (image_has_extension(line)) return at + 1 + strspn(at + 1, separators);
        *at = letter;
    }
    return NULL;
}

static Status read_class(const LabelReader *reader, const char *text, int32_t *class_id) {
    char *end;
    double number = strtod(text, &end);
    if (!*end) {
        TRY(check_class(reader, number));
        *class_id = (int32_t)number;
    } else if ((*class_id = class_named(reader, text)) < 0) {
        return FAIL(INGOT_BAD_FILE, "'%s' is neither a number nor the name of one of the model's classes",
                    text);
    }
    return INGOT_OK;
}

/* A list asks for its images, so one that is not there stays in, to fail as an unreadable one does. */
static Status add_listed(LabelReader *reader, char *name, const char *class_text) {
    LabelledImage labelled = {0};
    TRY(read_class(reader, class_text, &labelled.class_id));
    FoundImage *image = find_image(reader, name);
    if (image) return label_image(reader, image, labelled);
    labelled.path =
        *name == '/' ? name : region_format(&reader->labels->region, "%s/%s", reader->folder, name);
    TRY_ALLOC(labelled.path);
    return LIST_PUSH(&reader->labels->images, labelled);
}

static Status read_pair(LabelReader *reader, char *line) {
    line += strspn(line, " \t");
    const char *class_text = cut_off_class(line);
    if (class_text) return add_listed(reader, line + (*line == '"'), class_text);
    return FAIL(INGOT_BAD_FILE, "expected an image and its class, such as 'cat.jpg 281', not '%.80s'", line);
}

/* ---- Tables, whose heading says which column has the class ---- */

typedef struct Heading {
    size_t line; /* from 1; 0 if there is none */
    char separator;
    int class_column, column_count;
} Heading;

/* Cuts the next cell off `*rest`, without its quotes and the spaces around it. NULL after the last. */
static char *next_cell(char **rest, char separator) {
    char *cell = *rest, *in = cell, *out = cell;
    if (!cell) return NULL;
    for (bool quoted = false; *in && (quoted || *in != separator); in++)
        if (*in != '"')
            *out++ = *in;
        else if (quoted && in[1] == '"')
            *out++ = *in++;
        else
            quoted = !quoted;
    *rest = *in ? in + 1 : NULL;
    *out = '\0';
    return *cell ? text_next_line(&cell) : cell;
}

static bool titles_classes(const char *cell) {
    static const char *const titles[] = {"label",    "labels",     "label_id", "class",
                                         "class_id", "class_name", "category", "target"};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (!strcasecmp(cell, titles[i])) return true;
    return false;
}

/* It lies above the first image, perhaps under a title. This cuts up the text. */
static Heading find_heading(char *text) {
    char *line, *cell;
    for (size_t number = 1; (line = text_next_row(&text)); number++) {
        Heading heading = {number, line[strcspn(line, ",;\t")], -1};
        for (; (cell = next_cell(&line, heading.separator)); heading.column_count++) {
            if (image_has_extension(cell) || cut_off_class(cell)) return (Heading){0};
            if (heading.class_column < 0 && titles_classes(cell)) heading.class_column = heading.column_count;
        }
        if (heading.class_column >= 0 && heading.separator) return heading;
    }
    return (Heading){0};
}

static Status read_row(LabelReader *reader, const Heading *heading, char *line) {
    if (heading->column_count == 2 && heading->class_column == 1) return read_pair(reader, line);
    char *image = NULL, *class_text = NULL, *cell;
    int count = 0;
    for (; (cell = next_cell(&line, heading->separator)); count++)
        if (count == heading->class_column)
            class_text = cell;
        else if (!image && image_has_extension(cell))
            image = cell;
    if (count != heading->column_count || !image || !class_text || !*class_text)
        return FAIL(INGOT_BAD_FILE,
                    "expected %d columns, as in the heading, with an image in one and its class in column %d",
                    heading->column_count, heading->class_column + 1);
    return add_listed(reader, image, class_text);
}

/* Such as "file,answer". */
static bool is_other_heading(const char *line) {
    return !strpbrk(line, ".0123456789") && strpbrk(line, ",;\t");
}

Status read_class_list(LabelReader *reader) {
    char *rest, *line, *copy;
    TRY(text_read(reader->path, &reader->labels->region, &rest));
    TRY_ALLOC(copy = region_string(&reader->labels->region, rest, strlen(rest)));
    Heading heading = find_heading(copy);
    for (size_t number = 1; (line = text_next_row(&rest)); number++) {
        if (number <= heading.line || !line[strspn(line, separators)] ||
            (number == 1 && is_other_heading(line)))
            continue;
        TRY_IN(heading.line ? read_row(reader, &heading, line) : read_pair(reader, line), "%s, line %zu",
               reader->path, number);
    }
    return INGOT_OK;
}

/* ---- Folders ---- */

/* By code point, which is how torchvision and Ultralytics number class folders. */
static int compare_names(const void *a, const void *b) {
    return strcmp(((const Category *)a)->name, ((const Category *)b)->name);
}

/* Gives each image's folder, or NULL, and those folders sorted. A folder's images are listed together. */
static Status find_folders(LabelReader *reader, const char **folders, Category *categories, size_t *count) {
    for (size_t i = 0; i < reader->image_count; i++) {
        const char *name = reader->images[i].name, *slash = strchr(name, '/');
        if (!slash) continue;
        TRY_ALLOC(folders[i] = region_string(&reader->labels->region, name, (size_t)(slash - name)));
        if (*count == 0 || strcmp(categories[*count - 1].name, folders[i]) != 0)
            categories[(*count)++] =
                (Category){folders[i], is_number(folders[i]) ? strtoll(folders[i], NULL, 10) : -1, true};
    }
    qsort(categories, *count, sizeof *categories, compare_names);
    return INGOT_OK;
}

Status read_class_folders(LabelReader *reader) {
    const char **folders = REGION_NEW(&reader->labels->region, const char *, reader->image_count);
    Category *categories = REGION_NEW(&reader->labels->region, Category, reader->image_count);
    TRY_ALLOC(folders && categories);
    size_t count = 0;
    TRY(find_folders(reader, folders, categories, &count));
    if (count == 0)
        return FAIL(INGOT_BAD_OPTION,
                    "%s has no folder for each class, so give --labels: a list of images and classes",
                    reader->folder);
    TRY_IN(match_categories(reader, categories, count), "the class folders in %s", reader->folder);
    for (size_t i = 0; i < reader->image_count; i++) {
        const Category *category = folders[i] ? bsearch(&(Category){folders[i]}, categories, count,
                                                        sizeof *categories, compare_names)
                                              : NULL;
        if (category)
            TRY(label_image(reader, &reader->images[i], (LabelledImage){.class_id = category->class_id}));
    }
    return INGOT_OK;
}

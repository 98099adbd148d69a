/* Labels for classification: from a list or a CSV table, or from the folder that the image lies in. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/text.h"
#include "data/csv.h"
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

/* Such as "file,answer". */
static bool is_other_heading(const char *line) {
    return !strpbrk(line, ".0123456789") && strpbrk(line, ",;\t");
}

static Status read_pairs(LabelReader *reader, char *text, size_t heading_line) {
    char *line;
    for (size_t number = 1; (line = text_next_row(&text)); number++)
        if (number > heading_line && line[strspn(line, separators)] &&
            !(number == 1 && is_other_heading(line)))
            TRY_IN(read_pair(reader, line), "%s, line %zu", reader->path, number);
    return INGOT_OK;
}

/* ---- CSV tables, whose heading says which column has the class ---- */

typedef struct TableHeading {
    size_t line; /* from 1; 0 if there is none */
    size_t class_column, column_count;
} TableHeading;

static bool titles_classes(const char *cell) {
    static const char *const titles[] = {"label",    "labels",     "label_id", "class",
                                         "class_id", "class_name", "category", "target"};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (!strcasecmp(cell, titles[i])) return true;
    return false;
}

/* The heading lies above the first image, perhaps under a title. If there is one, `csv` is left after it,
 * with its separator. Each line is split by itself, since a list's need not be CSV. */
static Status find_heading(CsvReader *csv, TableHeading *heading) {
    char *start = region_format(csv->region, "%s", csv->rest), *rest = start, *line;
    TRY_ALLOC(start);
    const char *text = csv->rest;
    for (size_t number = 1; (line = text_next_row(&rest)); number++) {
        csv->rest = line;
        csv->separator = line[strcspn(line, ",;\t")];
        if (csv_next_row(csv) == INGOT_OUT_OF_MEMORY) return INGOT_OUT_OF_MEMORY;
        size_t count = csv->cells.count, class_column = count;
        for (size_t i = count; i-- > 0;) {
            if (image_has_extension(csv->cells.items[i]) || cut_off_class(csv->cells.items[i]))
                return INGOT_OK;
            if (titles_classes(csv->cells.items[i])) class_column = i;
        }
        if (class_column == count || !csv->separator) continue;
        *heading = (TableHeading){number, class_column, count};
        csv->rest = text + (rest - start);
        csv->lines_read = number;
        break;
    }
    return INGOT_OK;
}

static Status read_row(LabelReader *reader, const TableHeading *heading, CsvReader *csv) {
    TRY(csv_next_row(csv));
    char **cells = csv->cells.items, *image = NULL;
    bool is_empty = true;
    for (size_t i = 0; i < csv->cells.count; i++) {
        is_empty &= !*cells[i];
        if (!image && i != heading->class_column && image_has_extension(cells[i])) image = cells[i];
    }
    if (is_empty) return INGOT_OK;
    if (csv->cells.count != heading->column_count || !image || !*cells[heading->class_column])
        return FAIL(
            INGOT_BAD_FILE,
            "expected %zu columns, as in the heading, with an image in one and its class in column %zu",
            heading->column_count, heading->class_column + 1);
    return add_listed(reader, image, cells[heading->class_column]);
}

/* Under a heading of just image and class, the rows may take any form that a list's do. */
Status read_class_list(LabelReader *reader) {
    char *text;
    TRY(text_read(reader->path, &reader->labels->region, &text));
    SCOPED(csv_reader_free) CsvReader csv = {text, .region = &reader->labels->region};
    TableHeading heading = {0};
    TRY(find_heading(&csv, &heading));
    if (!heading.line || (heading.column_count == 2 && heading.class_column == 1))
        return read_pairs(reader, text, heading.line);
    while (*csv.rest) {
        size_t line = csv.lines_read + 1;
        TRY_IN(read_row(reader, &heading, &csv), "%s, line %zu", reader->path, line);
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

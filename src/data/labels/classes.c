/* Labels for classification: from a list or a CSV table, or from the folder that the image lies in. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arith.h"
#include "base/text.h"
#include "data/csv.h"
#include "data/labels/reader.h"
#include "data/name_entries.h"
#include "data/text_file.h"
#include "media/image/image.h"

static const char separators[] = " \t,;\"";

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

/* A spreadsheet may write 1 as 1.0. Text that the model has as a name, such as -1 or 0.5, is no number. */
static Status read_class(LabelReader *reader, const char *text, size_t line, int32_t *category) {
    char *end;
    double number = strtod(text, &end);
    Texts names = {(const char **)reader->decoder->names, reader->decoder->name_count};
    bool is_name = *end || whole_number(text) >= 0 || texts_find(&names, text);
    return is_name ? use_category(reader, text, reader->path, line, category)
                   : use_class_number(reader, number, reader->path, line, category);
}

/* A list asks for its images, so one that is not there stays in, to fail as an unreadable one does. */
static Status add_listed(LabelReader *reader, char *name, const char *class_text, size_t line) {
    LabelledImage labelled = {0};
    TRY(read_class(reader, class_text, line, &labelled.class_id));
    FoundImage *image = find_image(reader, name);
    if (image) return label_image(reader, image, labelled);
    labelled.path =
        *name == '/' ? name : region_format(&reader->labels->region, "%s/%s", reader->folder, name);
    TRY_ALLOC(labelled.path);
    return LIST_PUSH(&reader->labels->images, labelled);
}

static Status read_pair(LabelReader *reader, char *line, size_t number) {
    line += strspn(line, " \t");
    const char *class_text = cut_off_class(line);
    if (class_text) return add_listed(reader, line + (*line == '"'), class_text, number);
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
            TRY_IN(read_pair(reader, line, number), "%s, line %zu", reader->path, number);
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

static Status read_row(LabelReader *reader, const TableHeading *heading, CsvReader *csv, size_t line) {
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
    return add_listed(reader, image, cells[heading->class_column], line);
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
        TRY_IN(read_row(reader, &heading, &csv, line), "%s, line %zu", reader->path, line);
    }
    return INGOT_OK;
}

/* ---- Folders ---- */

bool is_split_name(const char *name) {
    static const char *splits[] = {"train", "training", "val", "valid", "validation", "test", "testing"};
    return texts_find(&(Texts){splits, COUNT_OF(splits)}, name) != NULL;
}

/* A data set's root has a folder for each split, and those could be as many as the model has classes. */
static Status check_are_classes(const LabelReader *reader) {
    size_t count = reader->categories.count, split_count = 0;
    for (size_t i = 0; i < count; i++)
        split_count += is_split_name(reader->categories.items[i].name);
    if (count == 0)
        return FAIL(INGOT_BAD_OPTION,
                    "%s has no folder for each class, so give --labels: a list of images and classes",
                    reader->folder);
    if (split_count < count || count == 1) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s has a folder for each split, not for each class; give --images %s/%s",
                reader->folder, reader->folder, reader->categories.items[count - 1].name);
}

Status read_class_folders(LabelReader *reader) {
    reader->numbering = NUMBERS_ARE_NAMES;
    for (FoundImage *image = reader->images; image < reader->images + reader->image_count; image++) {
        const char *slash = strchr(image->name, '/');
        if (!slash) continue;
        char folder[NAME_MAX + 1];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - image->name), image->name);
        LabelledImage labelled = {0};
        TRY(use_category(reader, folder, NULL, 0, &labelled.class_id));
        TRY(label_image(reader, image, labelled));
    }
    return check_are_classes(reader);
}

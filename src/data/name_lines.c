/* Class names in plain text. A line's form is never judged alone, since "7 up" and "0 red" look alike: it
 * is what all the lines have in common that tells. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/map.h"
#include "base/text.h"
#include "data/class_names.h"
#include "data/csv.h"
#include "data/name_entries.h"

enum {
    MOST_TITLE_LINES = 4,  /* above the classes, with the heading */
    FEWEST_WITH_GAPS = 10, /* lines that are taken for a numbered list although some numbers are missing */
    LONGEST_NUMBER = 18
};

static const char digits[] = "0123456789", blanks[] = " \t", cell_separators[] = ",;\t";

typedef struct NameLines {
    LIST(char *) lines;
    Region *region;
    NameEntries *entries;
} NameLines;

int64_t whole_number(const char *text) {
    size_t length = strspn(text, digits);
    return length && length <= LONGEST_NUMBER && !text[length] ? strtoll(text, NULL, 10) : UNNUMBERED;
}

bool starts_with_synset(const char *text) {
    return *text == 'n' && strspn(text + 1, digits) == SYNSET_LENGTH - 1;
}

/* ---- One name ---- */

static void trim_end(char *text, const char *unwanted) {
    for (char *end = text + strlen(text); end > text && strchr(unwanted, end[-1]);)
        *--end = '\0';
}

/* The closing quote of text that is one quoted name, which a comma may follow; or NULL. */
static char *closing_quote(char *text) {
    if (*text != '"' && *text != '\'') return NULL;
    char *at = text + 1;
    while (*at && (*at != *text || at[1] == *text))
        at += (*at == *text || *at == '\\') && at[1] == *text ? 2 : 1;
    return *at && at > text + 1 && !at[1 + strspn(at + 1, " \t,;")] ? at : NULL;
}

static char *unquote(char *text) {
    const char *end = closing_quote(text), quote = *text;
    if (!end) return text;
    char *out = text;
    for (const char *in = text + 1; in < end; *out++ = *in++)
        in += (*in == quote || *in == '\\') && in[1] == quote;
    *out = '\0';
    return text;
}

static Status add_name(NameLines *file, char *text, int64_t number) {
    NameEntry entry = {text = unquote(text), number};
    if (starts_with_synset(text) && text[SYNSET_LENGTH] && strchr(" \t,;:", text[SYNSET_LENGTH])) {
        char *name = text + SYNSET_LENGTH + strspn(text + SYNSET_LENGTH, " \t,;:");
        text[SYNSET_LENGTH] = '\0';
        entry = (NameEntry){*name ? unquote(name) : text, number, text};
    }
    return LIST_PUSH(&file->entries->list, entry);
}

/* ---- Blank lines and comments ---- */

/* A spreadsheet's empty row counts as blank, and so does Markdown's fence. A lone comma may be a class. */
static bool is_blank(const char *line, bool is_csv) {
    bool is_empty_row = !line[strspn(line, " \t,;")] && (is_csv || strlen(line) != 1);
    return is_empty_row || !strncmp(line, "```", 3);
}

/* A lone # is a class of an alphabet, and "#1" and a list of "#tags" are names. */
static Status collect_lines(NameLines *file, char *text, bool is_csv) {
    bool has_comments = false, all_tags = true;
    for (char *line; (line = text_next_line(&text));) {
        if (is_blank(line, is_csv)) continue;
        has_comments |= *line == '#' && line[1] && !isdigit((unsigned char)line[1]);
        all_tags &= *line == '#' && line[1] != ' ';
        TRY(LIST_PUSH(&file->lines, line));
    }
    size_t kept = 0;
    for (size_t i = 0; i < file->lines.count; i++) {
        char *line = file->lines.items[i], *remark = strstr(line, " # ");
        if (*line == '#' && has_comments && !all_tags && !isdigit((unsigned char)line[1])) continue;
        if (remark && whole_number(remark + 3) < 0 && !closing_quote(line)) {
            *remark = '\0';
            trim_end(line, blanks);
        }
        file->lines.items[kept++] = line;
    }
    file->lines.count = kept;
    return INGOT_OK;
}

/* ---- Headings ---- */

typedef struct Title {
    char text[32]; /* its letters, in lower case */
} Title;

static Title title_of(const char *cell) {
    Title title = {""};
    for (size_t length = 0; *cell && length + 1 < sizeof title.text; cell++)
        if (!strchr(" \t_-:.\"'", *cell)) title.text[length++] = (char)tolower((unsigned char)*cell);
    return title;
}

static size_t place_among(const char *title, const char *const *titles, size_t count) {
    for (size_t place = 0; place < count; place++)
        if (!strcmp(title, titles[place])) return place;
    return NO_TITLE;
}

/* The last four of these are also things that a model may find, on a form or a bottle. */
static const char *const name_titles[] = {"displayname", "classname",  "classnames", "categoryname",
                                          "labelname",   "labelnames", "signname",   "classlabel",
                                          "names",       "labels",     "classes",    "categories",
                                          "name",        "label",      "class",      "category"};

/* A column of numbers is called by a word for a class and one for a number, either of which may be missing.
 */
static const char *const class_words[] = {"class", "label", "category", "cls", "target", ""},
                         *const number_words[] = {"id", "index", "idx", "number", "num", "no", "pixelvalue"};

/* The ranks below these leave no doubt of what a column holds. */
enum {
    CERTAIN_TITLES = COUNT_OF(name_titles) - 4,
    CERTAIN_NUMBER_TITLES = COUNT_OF(class_words)
};

size_t name_title_rank(const char *text) {
    return place_among(title_of(text).text, name_titles, COUNT_OF(name_titles));
}

size_t number_title_rank(const char *text) {
    Title title = title_of(text);
    for (size_t word = 0; word < COUNT_OF(class_words); word++) {
        size_t length = strlen(class_words[word]);
        if (strncmp(title.text, class_words[word], length) != 0) continue;
        const char *rest = title.text + length;
        if (!*rest) return CERTAIN_NUMBER_TITLES + word;
        if (place_among(rest, number_words, COUNT_OF(number_words)) != NO_TITLE) return word;
    }
    return NO_TITLE;
}

/* ---- Tables with a heading ---- */

typedef struct NameTableCells {
    LIST(char *) cells; /* row by row, from the heading on */
    size_t width;
} NameTableCells;

static void cells_free(NameTableCells *table) {
    LIST_FREE(&table->cells);
}

/* The width stays 0 unless all the lines from `first` on have one number of cells, and more than one. */
static Status split_rows(NameLines *file, size_t first, NameTableCells *table) {
    const char *heading = file->lines.items[first];
    SCOPED(csv_reader_free)
    CsvReader csv = {.separator = heading[strcspn(heading, cell_separators)], file->region};
    size_t width = 0;
    for (size_t i = first; csv.separator && i < file->lines.count; i++) {
        csv.rest = file->lines.items[i];
        Status status = csv_next_row(&csv);
        if (status_is_fatal(status)) return status;
        if (i == first) width = csv.cells.count;
        /* A line has lost the tabs of its last cells, if they are empty. */
        while (csv.separator == '\t' && csv.cells.count < width)
            TRY(LIST_PUSH(&csv.cells, csv.cells.items[0] + strlen(csv.cells.items[0])));
        if (status != INGOT_OK || csv.cells.count != width) return INGOT_OK;
        for (size_t j = 0; j < width; j++)
            TRY(LIST_PUSH(&table->cells, csv.cells.items[j]));
    }
    table->width = width > 1 ? width : 0;
    return INGOT_OK;
}

/* A spreadsheet may write 1 as 1.0. */
static int64_t number_in_cell(const char *cell) {
    size_t length = strspn(cell, digits);
    bool has_point = length && length <= LONGEST_NUMBER && !strcmp(cell + length, ".0");
    return has_point ? strtoll(cell, NULL, 10) : whole_number(cell);
}

static bool holds_numbers(const NameTableCells *table, size_t column) {
    for (size_t i = table->width + column; i < table->cells.count; i += table->width)
        if (number_in_cell(table->cells.items[i]) < 0) return false;
    return true;
}

/* The column with the best of these titles, other than `taken`; or the table's width. */
static size_t find_column(const NameTableCells *table, bool of_numbers, size_t taken) {
    size_t best = NO_TITLE, found = table->width;
    for (size_t column = 0; column < table->width; column++) {
        size_t rank = (of_numbers ? number_title_rank : name_title_rank)(table->cells.items[column]);
        if (rank < best && column != taken && (!of_numbers || holds_numbers(table, column)))
            best = rank, found = column;
    }
    return found;
}

/* Without this, one mistyped number would leave the classes in the order of the rows. */
static Status check_numbers(const NameTableCells *table) {
    for (size_t column = 0; column < table->width; column++) {
        char **cells = table->cells.items + column;
        if (number_title_rank(*cells) >= CERTAIN_NUMBER_TITLES) continue;
        const char *wrong = NULL;
        bool has_digits = false;
        for (size_t i = table->width; i < table->cells.count; i += table->width) {
            has_digits |= isdigit((unsigned char)*cells[i]);
            if (number_in_cell(cells[i]) < 0) wrong = cells[i];
        }
        if (has_digits && wrong)
            return FAIL(INGOT_BAD_FILE, "'%.60s' under '%s' is not a class number", wrong, *cells);
    }
    return INGOT_OK;
}

/* Whether a column has each number from 0 or 1 up once, but not in the rows' own order from 0. */
static Status could_renumber(const NameTableCells *table, size_t column, Region *region, bool *could) {
    size_t rows = table->cells.count / table->width - 1, in_place = 0, distinct = 0;
    bool *is_seen = REGION_NEW(region, bool, rows + 1);
    TRY_ALLOC(is_seen);
    for (size_t row = 0; row < rows; row++) {
        int64_t number = number_in_cell(table->cells.items[(row + 1) * table->width + column]);
        if (number < 0 || number > (int64_t)rows || is_seen[number]) break;
        is_seen[number] = true;
        distinct++;
        in_place += number == (int64_t)row;
    }
    *could = rows > 1 && distinct == rows && in_place < rows && !(is_seen[0] && is_seen[rows]);
    return INGOT_OK;
}

/* For a table in which no heading says where the numbers are. */
static Status check_no_other_numbers(const NameTableCells *table, size_t names, size_t numbers,
                                     Region *region) {
    for (size_t column = 0; column < table->width; column++) {
        bool could;
        TRY(could_renumber(table, column, region, &could));
        if (could && column != names && column != numbers)
            return FAIL(INGOT_BAD_FILE,
                        "the column '%.60s' could be the class numbers; if it is, call it 'class_id', and if "
                        "not, add a column of that name",
                        table->cells.items[column]);
    }
    return INGOT_OK;
}

/* A spreadsheet pads a title to the width of the table below it. */
static bool starts_with_title(const NameTableCells *table) {
    bool is_alone = true, has_more_below = false;
    for (size_t column = 1; column < table->width; column++) {
        is_alone &= !*table->cells.items[column];
        has_more_below |= *table->cells.items[table->width + column] != '\0';
    }
    return is_alone && has_more_below && !holds_numbers(table, 1);
}

static Status read_table(NameLines *file, size_t heading) {
    SCOPED(cells_free) NameTableCells table = {0};
    TRY(split_rows(file, heading, &table));
    size_t numbers = find_column(&table, true, table.width), names = find_column(&table, false, numbers);
    if (names == table.width || starts_with_title(&table)) return INGOT_OK;
    TRY(check_numbers(&table));
    if (numbers == table.width || !*table.cells.items[numbers])
        TRY(check_no_other_numbers(&table, names, numbers, file->region));
    for (size_t row = table.width; row < table.cells.count; row += table.width) {
        char **cells = table.cells.items + row;
        TRY(add_name(file, cells[names],
                     numbers < table.width ? number_in_cell(cells[numbers]) : UNNUMBERED));
    }
    return INGOT_OK;
}

/* ---- Numbered lines ---- */

typedef struct NumberedLine {
    int64_t number;
    const char *name; /* within the line */
    size_t length;
    bool is_marked; /* more than spaces part the two */
} NumberedLine;

/* "0 red", "0: red", "0,red", "0. red", but neither "0.5 l" nor "0-9". */
static bool has_number_first(const char *line, NumberedLine *parts) {
    bool is_quoted = *line == '"' || *line == '\'';
    size_t length = strspn(line + is_quoted, digits);
    const char *end = line + is_quoted + length;
    if (!length || length > LONGEST_NUMBER || (is_quoted && *end++ != *line)) return false;
    if (!strncmp(end, ".0,", 3) || !strncmp(end, ".0;", 3)) end += 2;
    const char *mark = end + strspn(end, " ");
    bool is_marked = *mark && (strchr(",;:=|\t", *mark) || (strchr(".)-", *mark) && mark[1] == ' '));
    const char *name = mark + is_marked + strspn(mark + is_marked, blanks);
    *parts = (NumberedLine){strtoll(line + is_quoted, NULL, 10), name, strlen(name), is_marked};
    return name > end && *name;
}

/* "red 0", "red: 0", "red,0", but not the end of a colour: "red,255,0,0". */
static bool has_number_last(const char *line, NumberedLine *parts) {
    const char *number = line + strlen(line), *end;
    while (number > line && isdigit((unsigned char)number[-1]))
        number--;
    for (end = number; end > line && strchr(" \t,;:=#", end[-1]);)
        end--;
    *parts =
        (NumberedLine){whole_number(number), line, (size_t)(end - line), end + strspn(end, " ") < number};
    const char *cell = end;
    while (cell > line && isdigit((unsigned char)cell[-1]))
        cell--;
    bool follows_number = cell > line && cell < end && cell[-1] == *end && *end == ',';
    return parts->number >= 0 && end > line && end < number && !follows_number;
}

/* In "1 star", "2 stars" and in "Class 1", "Class 2", the numbers are what tells the classes apart. */
static Status count_stems(const NumberedLine *parts, size_t count, size_t *stem_count) {
    SCOPED(region_free) Region region = {0};
    SCOPED(map_free) Map stems = {0};
    for (const NumberedLine *part = parts; part < parts + count; part++) {
        char *stem = region_string(&region, part->name, part->length - (part->name[part->length - 1] == 's'));
        TRY_ALLOC(stem);
        TRY(map_put(&stems, stem, stem));
    }
    *stem_count = stems.count;
    return INGOT_OK;
}

/* Class numbers count up from 0 or 1. After a mark, as in "20: stop", they may be any. */
static Status are_class_numbers(const NumberedLine *parts, size_t count, bool lead, bool *are) {
    int64_t least = INT64_MAX, most = 0;
    bool all_marked = true;
    for (const NumberedLine *part = parts; part < parts + count; part++) {
        least = min64(least, part->number), most = max64(most, part->number);
        all_marked &= part->is_marked && !isdigit((unsigned char)*part->name);
    }
    bool counts_up = least <= 1 && most - least + 1 == (int64_t)count && (lead || count > 1);
    bool nearly_counts_up = lead && least <= 1 && most < 2 * (int64_t)count;
    size_t stems;
    TRY(count_stems(parts, count, &stems));
    bool names_differ = all_marked ? 2 * stems > count : 4 * stems > 3 * count;
    *are = names_differ && (counts_up || nearly_counts_up || all_marked);
    if (!*are || counts_up || all_marked || count >= FEWEST_WITH_GAPS) return INGOT_OK;
    return FAIL(
        INGOT_BAD_FILE,
        "its lines start with numbers, but those skip or repeat; number the classes from 0 or, if the "
        "numbers are part of the names, put each line in quotes");
}

/* What stands above the first number is a heading if the numbers start at 0, or if it looks like one. */
static bool is_heading_of(const char *line, const NumberedLine *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (parts[i].number == 0) return count > 1;
    return strpbrk(line, ",;:\t") || parts->is_marked || name_title_rank(line) != NO_TITLE;
}

static Status read_numbered(NameLines *file, bool lead) {
    size_t count = file->lines.count, first = count;
    NumberedLine *parts = REGION_NEW(file->region, NumberedLine, count);
    TRY_ALLOC(parts);
    while (first > 0 &&
           (lead ? has_number_first : has_number_last)(file->lines.items[first - 1], &parts[first - 1]))
        first--;
    if (first > MOST_TITLE_LINES || 2 * first > count + 1 || first == count ||
        (first && !is_heading_of(file->lines.items[first - 1], parts + first, count - first)))
        return INGOT_OK;
    bool are_numbered;
    TRY(are_class_numbers(parts + first, count - first, lead, &are_numbered));
    for (const NumberedLine *part = parts + first; are_numbered && part < parts + count; part++) {
        char *name = region_string(file->region, part->name, part->length);
        TRY_ALLOC(name);
        if (name[1]) trim_end(name + 1, " \t,;");
        TRY(add_name(file, name, part->number));
    }
    return INGOT_OK;
}

/* ---- Plain lists ---- */

/* One line with commas, or several that each break off at one. Otherwise a comma is part of a name. */
static bool is_between_commas(const NameLines *file) {
    for (size_t i = 0; i + 1 < file->lines.count; i++) {
        const char *line = file->lines.items[i];
        if (line[strlen(line) - 1] != ',' || !line[1]) return false;
    }
    char *first = file->lines.items[0];
    return strpbrk(first, cell_separators) && first[1] && !closing_quote(first) && !starts_with_synset(first);
}

static Status read_between_commas(NameLines *file) {
    const char *first = file->lines.items[0];
    SCOPED(csv_reader_free)
    CsvReader csv = {.separator = first[strcspn(first, cell_separators)],
                     file->region,
                     .quote = *first == '\'' ? '\'' : '"'};
    for (size_t i = 0; i < file->lines.count; i++) {
        csv.rest = file->lines.items[i];
        TRY(csv_next_row(&csv));
        for (size_t j = 0; j < csv.cells.count; j++)
            if (*csv.cells.items[j]) TRY(add_name(file, csv.cells.items[j], UNNUMBERED));
    }
    return INGOT_OK;
}

/* A CSV file's heading may be any word. */
static Status read_one_on_each(NameLines *file, bool is_csv) {
    char **lines = file->lines.items;
    size_t count = file->lines.count, rank = name_title_rank(lines[0]);
    bool is_title = count > 1 && rank != NO_TITLE;
    size_t first = is_title && (rank < CERTAIN_TITLES || strchr(lines[0], ':'));
    file->entries->may_have_heading = (is_title || (is_csv && count > 1)) && !first;
    bool has_bullets = true;
    for (size_t i = first; i < count; i++)
        has_bullets &= !strncmp(lines[i], "- ", 2);
    for (size_t i = first; i < count; i++)
        TRY(add_name(file, lines[i] + (has_bullets ? 2 : 0), UNNUMBERED));
    return INGOT_OK;
}

/* ---- The whole ---- */

/* Without a heading that tells the columns apart, a row of a CSV file may have one name and one number,
 * beside a synset. */
static Status check_columns(NameLines *file) {
    SCOPED(cells_free) NameTableCells table = {0};
    if (file->lines.count > 1) TRY(split_rows(file, 0, &table));
    size_t texts = 0, filled = 0;
    for (size_t i = table.cells.count - table.width; i < table.cells.count; i++) {
        const char *cell = table.cells.items[i];
        if (!*cell || starts_with_synset(cell)) continue;
        texts += number_in_cell(cell) < 0;
        filled++;
    }
    if (texts <= 1 && filled <= 2) return INGOT_OK;
    return FAIL(INGOT_BAD_FILE, "it has %zu columns; add a heading that calls the one with the names 'name'",
                table.width);
}

static void lines_free(NameLines *file) {
    LIST_FREE(&file->lines);
}

/* Each reader adds no entry unless the lines are of its form. */
Status name_lines_parse(char *text, bool is_csv, Region *region, NameEntries *entries) {
    SCOPED(lines_free) NameLines file = {.region = region, .entries = entries};
    TRY(collect_lines(&file, text, is_csv));
    if (file.lines.count == 0) return INGOT_OK;
    for (size_t heading = 0; heading < MOST_TITLE_LINES && heading + 1 < file.lines.count; heading++) {
        TRY(read_table(&file, heading));
        if (entries->list.count) return INGOT_OK;
    }
    if (is_csv) TRY(check_columns(&file));
    bool is_one_row =
        file.lines.count == 1 && strchr(*file.lines.items, ',') != strrchr(*file.lines.items, ',');
    if (!is_one_row) TRY(read_numbered(&file, true));
    if (!entries->list.count && file.lines.count > 1) TRY(read_numbered(&file, false));
    if (!entries->list.count && is_between_commas(&file)) return read_between_commas(&file);
    return entries->list.count ? INGOT_OK : read_one_on_each(&file, is_csv);
}

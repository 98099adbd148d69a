#include "cli/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    GAP = 2,
    WIDEST_COLUMN = 60 /* a longer cell pushes the rest of its own row aside */
};

__attribute__((format(printf, 2, 0))) static void add_cell(Table *table, const char *format,
                                                           va_list arguments) {
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 16;
        table->cells =
            (char **)or_exit(reallocarray((void *)table->cells, table->capacity, sizeof *table->cells));
    }
    if (vasprintf(&table->cells[table->count++], format, arguments) < 0) or_exit(NULL);
}

void table_add(Table *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, format, arguments);
    va_end(arguments);
}

void table_row(Table *table, const char *title, const char *format, ...) {
    table_add(table, "%s", title);
    va_list arguments;
    va_start(arguments, format);
    add_cell(table, format, arguments);
    va_end(arguments);
}

void table_add_titles(Table *table, const char *titles) {
    do {
        int length = (int)strcspn(titles, "|");
        table_add(table, "%.*s", length, titles);
        titles += length;
    } while (*titles++);
}

static void print_row(const Table *table, char *const *cells, const int *widths) {
    char *line;
    size_t length;
    FILE *stream = or_exit(open_memstream(&line, &length));
    int pending = table->indent; /* spaces, held back so that a line does not end in any */
    for (size_t i = 0; table->columns[i]; i++) {
        int width = text_width(cells[i]), slack = width < widths[i] ? widths[i] - width : 0;
        if (table->columns[i] == 'r') pending += slack;
        if (*cells[i]) {
            fprintf(stream, "%*s%s", pending, "", cells[i]);
            pending = 0;
        }
        if (widths[i]) pending += GAP + (table->columns[i] == 'l' ? slack : 0);
    }
    if (fclose(stream) != 0) or_exit(NULL);
    print_line("%s", line);
    free(line);
}

void table_print(Table *table) {
    size_t columns = strlen(table->columns);
    int *widths = or_exit(calloc(columns, sizeof *widths));
    for (size_t i = 0; i < table->count; i++) {
        int width = text_width(table->cells[i]);
        if (width > WIDEST_COLUMN) width = WIDEST_COLUMN;
        if (width > widths[i % columns]) widths[i % columns] = width;
    }
    for (size_t i = 0; i + columns <= table->count; i += columns)
        print_row(table, table->cells + i, widths);
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free((void *)table->cells);
    free(widths);
    *table = (Table){table->columns, table->indent};
}

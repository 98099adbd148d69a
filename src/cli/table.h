/* Text in aligned columns. */
#pragma once

#include "cli/terminal.h"

/* Set the first two members and zero the rest. */
typedef struct Table {
    const char *columns; /* a letter for each: l to align left, r to align right */
    int indent;
    char **cells;
    size_t count, capacity;
} Table;

/* Fills the next cell; rows follow each other. */
void table_add(Table *table, const char *format, ...) PRINTF_LIKE(2);

/* Fills two cells, which are a row in a table of titles and values. */
void table_row(Table *table, const char *title, const char *format, ...) PRINTF_LIKE(3);

/* Fills the next cells with the parts of `titles` between bars. */
void table_add_titles(Table *table, const char *titles);

/* Prints the table and empties it. */
void table_print(Table *table);

#include "data/csv.h"

#include <csv.h>
#include <string.h>

typedef struct CsvRow {
    CsvReader *reader;
    bool ended;
    Status status;
} CsvRow;

static void on_cell(void *text, size_t length, void *context) {
    CsvRow *row = context;
    char *cell = region_string(row->reader->region, text, length);
    if (!cell || LIST_PUSH(&row->reader->cells, cell) != INGOT_OK) row->status = INGOT_OUT_OF_MEMORY;
}

static void on_row_end(int line_ending, void *context) {
    (void)line_ending;
    ((CsvRow *)context)->ended = true;
}

/* libcsv is fed a line at a time, so that it stops at the end of the row, and so that lines are counted. */
Status csv_next_row(CsvReader *reader) {
    SCOPED(csv_free) struct csv_parser parser = {0};
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)reader->separator);
    if (reader->quote) csv_set_quote(&parser, (unsigned char)reader->quote);
    reader->cells.count = 0;
    CsvRow row = {reader};
    for (; !row.ended && *reader->rest; reader->lines_read++) {
        size_t length = strcspn(reader->rest, "\r\n");
        length += strncmp(reader->rest + length, "\r\n", 2) ? reader->rest[length] != '\0' : 2;
        TRY_FOREIGN_ALLOC(csv_parse(&parser, reader->rest, length, on_cell, on_row_end, &row) == length);
        reader->rest += length;
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI); /* earlier, it would refuse a cell such as 5" nail */
    if (csv_fini(&parser, on_cell, on_row_end, &row) != 0)
        return FAIL(INGOT_BAD_FILE, "a quote is never closed");
    return row.status;
}

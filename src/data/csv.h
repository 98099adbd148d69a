/* Rows of comma-, semicolon- or tab-separated values, through libcsv. */
#pragma once

#include "base/list.h"
#include "base/region.h"

/* Set the first three. */
typedef struct CsvReader {
    const char *rest; /* of the text */
    char separator;
    Region *region; /* for the cells' text */
    char quote;     /* 0 for the usual double one */
    size_t lines_read;
    LIST(char *) cells; /* of the latest row, without their quotes and the spaces around them */
} CsvReader;

/* A row is one line, unless a quoted cell holds line breaks. An empty line has no cells. */
Status csv_next_row(CsvReader *reader);

static inline void csv_reader_free(CsvReader *reader) {
    LIST_FREE(&reader->cells);
}

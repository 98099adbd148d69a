/* What the printers of results share. */
#pragma once

#include <jansson.h>

#include "cli/table.h"

/* A member that is missing reads as NULL, "" or NaN. */
const json_t *get(const json_t *object, const char *key);
const char *text(const json_t *object, const char *key);
double number(const json_t *object, const char *key);
double item(const json_t *array, size_t index);

const char *plural(double count);
void print_gap(void);

/* Text that is put together in steps, and cut if it grows too long. */
typedef struct Phrase {
    char text[512];
} Phrase;

void append(Phrase *phrase, const char *format, ...) PRINTF_LIKE(2);

/* The first `most` strings or numbers of an array; null is a question mark. */
Phrase joined(const json_t *array, const char *separator, size_t most);
Phrase shape(const json_t *sizes);

/* The cell stays empty unless the figure is `shown`. */
void add_figure(Table *table, bool shown, int decimals, double figure, const char *unit);

/* Four cells: the index, name, operation and output. */
void add_layer(Table *table, size_t index, const json_t *layer);

/* One cell, whose mark for a plain kernel the note explains. */
void add_tactic(Table *table, const json_t *layer);
void print_plain_note(const json_t *layers);

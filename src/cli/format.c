#include "cli/format.h"

#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

enum {
    WIDEST_LAYER_NAME = 44
};

const json_t *get(const json_t *object, const char *key) {
    return json_object_get(object, key);
}

const char *text(const json_t *object, const char *key) {
    const char *value = json_string_value(get(object, key));
    return value ? value : "";
}

double number(const json_t *object, const char *key) {
    return json_is_number(get(object, key)) ? json_number_value(get(object, key)) : NAN;
}

double item(const json_t *array, size_t index) {
    return json_number_value(json_array_get(array, index));
}

const char *plural(double count) {
    return count == 1 ? "" : "s";
}

void print_gap(void) {
    print_line("%s", "");
}

void append(Phrase *phrase, const char *format, ...) {
    size_t length = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + length, sizeof phrase->text - length, format, arguments);
    va_end(arguments);
}

Phrase joined(const json_t *array, const char *separator, size_t most) {
    Phrase phrase = {""};
    for (size_t i = 0; i < json_array_size(array) && i <= most; i++) {
        const json_t *value = json_array_get(array, i);
        append(&phrase, "%s", i ? separator : "");
        if (i == most)
            append(&phrase, "...");
        else if (json_is_number(value))
            append(&phrase, "%.10g", json_number_value(value));
        else
            append(&phrase, "%s", json_is_string(value) ? json_string_value(value) : "?");
    }
    return phrase;
}

Phrase shape(const json_t *sizes) {
    if (!json_is_array(sizes)) return (Phrase){"unknown"};
    return json_array_size(sizes) ? joined(sizes, "x", SIZE_MAX) : (Phrase){"scalar"};
}

void add_figure(Table *table, bool shown, int decimals, double figure, const char *unit) {
    if (shown)
        table_add(table, "%.*f%s", decimals, figure, unit);
    else
        table_add(table, "%s", "");
}

/* The end of a long name says the most. */
void add_layer(Table *table, size_t index, const json_t *layer) {
    const char *name = text(layer, "name");
    size_t length = strlen(name), cut = length > WIDEST_LAYER_NAME ? length - WIDEST_LAYER_NAME + 3 : 0;
    while (cut && (name[cut] & 0xc0) == 0x80)
        cut++;
    table_add(table, "%zu", index);
    table_add(table, "%s%s", cut ? "..." : "", name + cut);
    table_add(table, "%s%s%s", text(layer, "op"), *text(layer, "detail") ? " " : "", text(layer, "detail"));
    table_add(table, "%s", shape(get(layer, "shape")).text);
}

void add_tactic(Table *table, const json_t *layer) {
    table_add(table, "%s%s", text(layer, "tactic"), json_is_true(get(layer, "plain")) ? " (!)" : "");
}

void print_plain_note(const json_t *layers) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(layers); i++)
        count += json_is_true(get(json_array_get(layers, i), "plain"));
    if (count)
        print_line("  (!) %zu layer%s on a plain kernel: right, but not fast", count, plural((double)count));
}

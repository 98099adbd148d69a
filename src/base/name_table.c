#include "base/name_table.h"

#include <stdio.h>
#include <string.h>

const char *name_of(const NameTable *table, int value) {
    return value >= 0 && value < table->count && table->names[value] ? table->names[value] : "unknown";
}

Status name_find(const NameTable *table, const char *name, int *value) {
    char choices[256] = "";
    size_t length = 0;
    for (int i = 0; i < table->count; i++) {
        if (!table->names[i]) continue;
        if (strcmp(table->names[i], name) == 0) {
            *value = i;
            return INGOT_OK;
        }
        snprintf(choices + length, sizeof choices - length, "%s%s", length ? ", " : "", table->names[i]);
        length = strlen(choices);
    }
    return FAIL(INGOT_BAD_OPTION, "'%s' is not one of %s", name, choices);
}

Status name_from_json(const NameTable *table, const json_t *string, int *value) {
    if (!json_is_string(string))
        return FAIL(INGOT_BAD_OPTION, "expected a name, such as \"%s\"", table->names[table->count - 1]);
    return name_find(table, json_string_value(string), value);
}

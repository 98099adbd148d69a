#include "tools/options/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "data/class_names.h"
#include "data/text_file.h"
#include "tools/options/json_text.h"

static Status no_memory(void) {
    return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
}

static Status set_value(Options *options, const char *name, json_t *value) {
    return json_object_set_new(options->values, name, value) == 0 ? INGOT_OK : no_memory();
}

Status options_set_text(Options *options, const char *name, const char *text) {
    return set_value(options, name, json_string_nocheck(text));
}

/* ---- From natural JSON to the command line's text ---- */

/* NULL if memory runs out. */
static const char *scalar_text(Region *region, const json_t *json) {
    if (json_is_string(json)) return json_string_value(json);
    if (json_is_integer(json))
        return region_format(region, "%" JSON_INTEGER_FORMAT, json_integer_value(json));
    if (json_is_real(json)) return region_format(region, "%.15g", json_real_value(json));
    return json_is_null(json) ? "?" : json_is_true(json) ? "true" : "false";
}

static bool is_scalar(const OptionSpec *spec, const json_t *json) {
    bool may_be_bare = !spec->about.placeholder || !strncmp(spec->about.placeholder, "[=", 2);
    return !json_is_array(json) && !json_is_object(json) && (!json_is_boolean(json) || may_be_bare);
}

static Status wrong_form(const OptionSpec *spec) {
    return FAIL(INGOT_BAD_OPTION, "%s takes %s, not this kind of JSON value", FLAG(spec->about.name),
                spec->about.placeholder ? spec->about.placeholder : "true or false");
}

/* One value: a scalar, or a list of them that is joined. */
static Status value_text(const OptionSpec *spec, const json_t *json, Region *region, const char **text) {
    if (is_scalar(spec, json)) {
        TRY_ALLOC(*text = scalar_text(region, json));
        return INGOT_OK;
    }
    if (!json_is_array(json) || json_array_size(json) > 64) return wrong_form(spec);
    *text = "";
    for (size_t i = 0; i < json_array_size(json); i++) {
        if (!is_scalar(spec, json_array_get(json, i))) return wrong_form(spec);
        const char *item = scalar_text(region, json_array_get(json, i));
        TRY_ALLOC(item);
        TRY_ALLOC(*text = region_format(region, "%s%s%s", *text,
                                        !i                           ? ""
                                        : spec->kind == OPTION_SHAPE ? "x"
                                                                     : ",",
                                        item));
    }
    return INGOT_OK;
}

/* Input names may hold an equals sign, but the values that follow them do not. */
static const char *after_prefix(const char *text) {
    const char *equals = strrchr(text, '=');
    return equals ? equals + 1 : text;
}

static Status append_item(const OptionSpec *spec, const char *input, const json_t *json, Region *region,
                          json_t *items) {
    const char *text;
    TRY(value_text(spec, json, region, &text));
    if (input) TRY_ALLOC(text = region_format(region, "%s=%s", input, text));
    TRY(value_check(spec, spec->per_input ? after_prefix(text) : text));
    return json_array_append_new(items, json_string_nocheck(text)) == 0 ? INGOT_OK : no_memory();
}

/* Such a list is one value, even if its numbers are quoted. Any other holds a value in each place. */
static bool is_list_of_numbers(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        bool quoted = json_is_string(item) && value_numbers(json_string_value(item)).count == 1;
        if (!quoted && !json_is_number(item) && !json_is_null(item)) return false;
    }
    return json_array_size(list) > 0;
}

static Status append_items(const OptionSpec *spec, json_t *json, Region *region, json_t *items) {
    size_t index;
    const char *input;
    json_t *item;
    if (json_is_object(json)) {
        if (!spec->per_input && !strchr(spec->about.placeholder, '=')) return wrong_form(spec);
        json_object_foreach(json, input, item) if (!json_is_null(item))
            TRY(append_item(spec, input, item, region, items));
    } else if (!json_is_array(json) || (spec->per_input && is_list_of_numbers(json))) {
        TRY(append_item(spec, NULL, json, region, items));
    } else {
        json_array_foreach(json, index, item) TRY(append_item(spec, NULL, item, region, items));
    }
    return INGOT_OK;
}

static Status take_names(Options *options, const OptionSpec *spec, json_t *json, Region *region) {
    Names names;
    Status status = names_from_json(json, region, &names);
    if (status != INGOT_OK)
        return FAIL_IN(status == INGOT_BAD_FILE ? INGOT_BAD_OPTION : status, "%s", FLAG(spec->about.name));
    json_t *items = json_array();
    TRY(set_value(options, spec->about.name, items));
    for (size_t i = 0; i < names.count; i++)
        if (json_array_append_new(items, json_string_nocheck(names.items[i])) != 0) return no_memory();
    return INGOT_OK;
}

static Status take_option(Options *options, const OptionSpec *spec, json_t *json, Region *region) {
    if (spec->kind == OPTION_NAMES && !json_is_string(json)) return take_names(options, spec, json, region);
    if (spec->about.repeats) {
        json_t *items = json_array();
        TRY(set_value(options, spec->about.name, items));
        return append_items(spec, json, region, items);
    }
    const char *text;
    TRY(value_text(spec, json, region, &text));
    TRY(value_check(spec, text));
    return options_set_text(options, spec->about.name, text);
}

/* The command passes an option that it does not know as it was typed, dashes and all. */
static Status unknown_option(Tool tool, const char *typed) {
    Nearest nearest = {typed + strspn(typed, "-")};
    const char *dashes = *typed == '-' ? "" : "--";
    if (option_spec_find(~0u, nearest.typed) && !option_spec_find(tool, nearest.typed))
        return FAIL(INGOT_BAD_OPTION, "%s%s is an option of another command", dashes, typed);
    const OptionSpec *spec;
    for (size_t i = 0; (spec = option_spec_at(i)); i++)
        if (spec->tools & tool && spec->about.group) nearest_offer(&nearest, spec->about.name);
    if (!nearest.best) return FAIL(INGOT_BAD_OPTION, "unknown option %s%s", dashes, typed);
    return FAIL(INGOT_BAD_OPTION, "unknown option %s%s; did you mean %s?", dashes, typed, FLAG(nearest.best));
}

/* Options that are already set stay. One config file can serve several tools,
 * so it may hold others' options. */
static Status take_object(Options *options, Tool tool, json_t *object, bool is_config, Region *region) {
    if (!json_is_object(object))
        return FAIL(INGOT_BAD_OPTION, "options must be a JSON object, such as {\"threads\": 2}");
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        const OptionSpec *spec = option_spec_find(tool, name);
        if (!spec && is_config && option_spec_find(~0u, name)) continue;
        if (!spec) return unknown_option(tool, name);
        if (is_config && !strcmp(name, "config"))
            return FAIL(INGOT_BAD_OPTION, "a config file cannot name another");
        if (!json_is_null(value) && !option_is_set(options, spec->about.name))
            TRY(take_option(options, spec, value, region));
    }
    return INGOT_OK;
}

static Status take_json(Options *options, Tool tool, const char *text, bool is_config, Region *region) {
    json_t *object;
    Status status = text_parse_json(text, &object);
    if (status == INGOT_BAD_FILE && !is_config) return FAIL_IN(INGOT_BAD_OPTION, "the options");
    TRY(status);
    status = take_object(options, tool, object, is_config, region);
    json_decref(object);
    return status;
}

static Status take_all(Options *options, Tool tool, const char *json, Region *region) {
    if (json) TRY(take_json(options, tool, json, false, region));
    const char *path = option_text(options, "config");
    if (!path) return INGOT_OK;
    char *text;
    TRY(text_read(path, region, &text));
    TRY_IN(take_json(options, tool, text, true, region), "%s", path);
    return INGOT_OK;
}

Status options_parse(Tool tool, const char *json, Options *options) {
    if (!(options->values = json_object())) return no_memory();
    Region region = {0};
    Status status = take_all(options, tool, json, &region);
    region_free(&region);
    return status;
}

void options_free(Options *options) {
    json_decref(options->values);
    options->values = NULL;
}

/* ---- Back to JSON ---- */

static json_t *config_item(const OptionSpec *spec, const char *text) {
    if (spec->kind == OPTION_INTEGER) return json_integer((json_int_t)value_numbers(text).items[0]);
    return text_to_json(text);
}

static json_t *config_value(const OptionSpec *spec, const json_t *value) {
    if (json_is_string(value)) return config_item(spec, json_string_value(value));
    if (spec->about.repeats && json_array_size(value) == 1)
        return config_value(spec, json_array_get(value, 0));
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        items = json_appended(items, config_value(spec, json_array_get(value, i)));
    return items;
}

json_t *options_to_config(const Options *options) {
    json_t *config = json_object();
    const OptionSpec *spec;
    for (size_t i = 0; (spec = option_spec_at(i)); i++) {
        const json_t *value = json_object_get(options->values, spec->about.name);
        if (value && spec->stage != STAGE_CALL)
            config = json_with(config, spec->about.name, config_value(spec, value));
    }
    if (!config) no_memory();
    return config;
}

/* ---- Reading ---- */

bool option_is_set(const Options *options, const char *name) {
    return json_object_get(options->values, name);
}

const char *options_first_of_stage(const Options *options, OptionStage stage) {
    const OptionSpec *spec;
    for (size_t i = 0; (spec = option_spec_at(i)); i++)
        if (spec->stage == stage && option_is_set(options, spec->about.name)) return spec->about.name;
    return NULL;
}

const char *option_text(const Options *options, const char *name) {
    return json_string_value(json_object_get(options->values, name));
}

FlagText option_word(const Options *options, const char *name) {
    const char *text = option_text(options, name);
    return value_word(option_spec_find(~0u, name), text ? text : "");
}

bool option_flag(const Options *options, const char *name) {
    const char *text = option_text(options, name);
    return text && !strcmp(text, "true");
}

double option_real(const Options *options, const char *name, double fallback) {
    const char *text = option_text(options, name);
    return text ? value_numbers(text).items[0] : fallback;
}

int option_integer(const Options *options, const char *name, int fallback) {
    return (int)option_real(options, name, fallback);
}

size_t option_bytes(const Options *options, const char *name, size_t fallback) {
    const char *text = option_text(options, name);
    return text ? value_bytes(text) : fallback;
}

size_t option_count(const Options *options, const char *name) {
    return json_array_size(json_object_get(options->values, name));
}

const char *option_item(const Options *options, const char *name, size_t index) {
    return json_string_value(json_array_get(json_object_get(options->values, name), index));
}

static bool is_aimed_at(const char *item, const char *input) {
    size_t prefix = (size_t)(after_prefix(item) - item);
    return input ? prefix == strlen(input) + 1 && !strncmp(item, input, prefix - 1) : prefix == 0;
}

const char *option_aimed_at(const Options *options, const char *name, const char *input) {
    for (size_t i = option_count(options, name); i-- > 0;)
        if (is_aimed_at(option_item(options, name, i), input))
            return after_prefix(option_item(options, name, i));
    return NULL;
}

Status options_copy(const Options *options, Options *copy) {
    return (copy->values = json_deep_copy(options->values)) ? INGOT_OK : no_memory();
}

void options_unset(Options *options, const char *name) {
    json_object_del(options->values, name);
}

Status options_add_item(Options *options, const char *name, const char *item) {
    if (!option_is_set(options, name)) TRY(set_value(options, name, json_array()));
    json_t *items = json_object_get(options->values, name);
    return json_array_append_new(items, json_string_nocheck(item)) == 0 ? INGOT_OK : no_memory();
}

Status options_add_aimed(Options *options, const char *name, const char *input, const char *value) {
    Region region = {0};
    const char *item = region_format(&region, "%s=%s", input, value);
    Status status = item ? options_add_item(options, name, item) : no_memory();
    region_free(&region);
    return status;
}

Status options_aim_at_parts(Options *options, const char *input, Value *const *parts, size_t count) {
    const OptionSpec *spec;
    for (size_t i = 0; (spec = option_spec_at(i)); i++) {
        const char *name = spec->about.name,
                   *value = spec->per_input ? option_aimed_at(options, name, input) : NULL;
        if (!value) continue;
        for (size_t part = 0; part < count; part++)
            if (!option_aimed_at(options, name, parts[part]->name))
                TRY(options_add_aimed(options, name, parts[part]->name, value));
        for (size_t j = option_count(options, name); j-- > 0;)
            if (is_aimed_at(option_item(options, name, j), input))
                json_array_remove(json_object_get(options->values, name), j);
    }
    return INGOT_OK;
}

InputNames input_names(const Graph *model) {
    InputNames names = {"none"};
    size_t length = 0;
    for (size_t i = 0; i < model->inputs.count && length < sizeof names.text; i++)
        length += (size_t)snprintf(names.text + length, sizeof names.text - length, "%s'%s'", i ? ", " : "",
                                   model->inputs.items[i]->name);
    return names;
}

static Status check_prefix(const char *name, const char *item, const Graph *model) {
    if (is_aimed_at(item, NULL)) return INGOT_OK;
    for (size_t i = 0; i < model->inputs.count; i++)
        if (is_aimed_at(item, model->inputs.items[i]->name)) return INGOT_OK;
    return FAIL(INGOT_BAD_OPTION, "%s %s: there is no input '%.*s'; the model has %s%s", FLAG(name), item,
                (int)(after_prefix(item) - item - 1), item, input_names(model).text,
                strchr(item, '=') != strrchr(item, '=') ? "; repeat the option for each input" : "");
}

Status options_check_prefixes(const Options *options, const Graph *model) {
    const OptionSpec *spec;
    for (size_t i = 0; (spec = option_spec_at(i)); i++)
        for (size_t j = 0; spec->per_input && j < option_count(options, spec->about.name); j++)
            TRY(check_prefix(spec->about.name, option_item(options, spec->about.name, j), model));
    return INGOT_OK;
}

#include "tools/options/gather.h"

#include <string.h>

#include "base/text.h"
#include "data/text_file.h"
#include "tools/options/first_release.h"
#include "tools/options/json_text.h"

enum {
    LONGEST_VALUE = 64 /* items in a JSON list that is one value, such as a shape */
};

typedef struct Gatherer {
    Tool tool;
    Region *region;
    Spelling *spellings;
} Gatherer;

/* The command passes an option that it does not know as it was typed, dashes and all. */
static Status unknown_option(Tool tool, const char *typed) {
    Nearest nearest = {typed + strspn(typed, "-")};
    const char *dashes = *typed == '-' ? "" : "--";
    if (option_find(~0u, nearest.typed) && !option_find(tool, nearest.typed))
        return FAIL(INGOT_BAD_OPTION, "%s%s is an option of another command", dashes, typed);
    for (const OptionSpec *spec = option_table; spec < option_table + option_table_size; spec++)
        if (spec->tools & tool && spec->about.group) nearest_offer(&nearest, spec->about.name);
    if (!nearest.best) return FAIL(INGOT_BAD_OPTION, "unknown option %s%s", dashes, typed);
    return FAIL(INGOT_BAD_OPTION, "unknown option %s%s; did you mean %s?", dashes, typed,
                FLAG(option_find(tool, nearest.best)));
}

static Status add_value(const Gatherer *gatherer, const OptionSpec *spec, const char *key, const char *text) {
    Spelling *spelling = &gatherer->spellings[spec - option_table];
    if (!spec->about.repeats) spelling->values.count = 0; /* the last one counts */
    spelling->is_given = true;
    TRY_ALLOC(text = region_format(gatherer->region, "%s%s%s", key ? key : "", key ? "=" : "", text));
    return LIST_PUSH(&spelling->values, text);
}

/* ---- JSON, in which a value may have its natural form ---- */

static Status wrong_form(const OptionSpec *spec) {
    return FAIL(INGOT_BAD_OPTION, "%s takes %s, not this kind of JSON value", FLAG(spec),
                spec->about.placeholder ? spec->about.placeholder : "true or false");
}

static Status spell_scalar(const OptionSpec *spec, const json_t *json, Region *region, const char **text) {
    if (json_is_string(json))
        *text = json_string_value(json);
    else if (json_is_integer(json))
        TRY_ALLOC(*text = region_format(region, "%" JSON_INTEGER_FORMAT, json_integer_value(json)));
    else if (json_is_real(json))
        TRY_ALLOC(*text = region_format(region, "%.15g", json_real_value(json)));
    else if (json_is_null(json))
        *text = "?";
    else if (json_is_boolean(json) && option_may_be_bare(spec))
        *text = json_is_true(json) ? "true" : "false";
    else
        return wrong_form(spec);
    return INGOT_OK;
}

/* Leaves one value, made of them all. */
static Status join_values(const OptionSpec *spec, Region *region, Texts *values) {
    if (values->count > LONGEST_VALUE) return wrong_form(spec);
    for (size_t i = 1; i < values->count; i++)
        TRY_ALLOC(values->items[0] = region_format(region, "%s%s%s", values->items[0],
                                                   spec->kind == KIND_SHAPE ? "x" : ",", values->items[i]));
    values->count = 1;
    return INGOT_OK;
}

/* One value: a scalar, or a list of them that is joined. */
static Status add_json_value(const Gatherer *gatherer, const OptionSpec *spec, const char *key,
                             const json_t *json) {
    SCOPED(list_free) Texts parts = {0};
    for (size_t i = 0; i < (json_is_array(json) ? json_array_size(json) : 1); i++) {
        const char *text;
        TRY(spell_scalar(spec, json_is_array(json) ? json_array_get(json, i) : json, gatherer->region,
                         &text));
        TRY(LIST_PUSH(&parts, text));
    }
    if (parts.count == 0) return add_value(gatherer, spec, key, "");
    TRY(join_values(spec, gatherer->region, &parts));
    return add_value(gatherer, spec, key, parts.items[0]);
}

static Status add_class_names(const OptionSpec *spec, json_t *json, Region *region, Spelling *spelling) {
    Names names;
    Status status = names_from_json(json, region, &names);
    if (status != INGOT_OK)
        return FAIL_IN(status == INGOT_BAD_FILE ? INGOT_BAD_OPTION : status, "%s", FLAG(spec));
    spelling->lists_names = true;
    for (size_t i = 0; i < names.count; i++)
        TRY(LIST_PUSH(&spelling->values, names.items[i]));
    return INGOT_OK;
}

static Status add_json(const Gatherer *gatherer, const OptionSpec *spec, json_t *json) {
    Spelling *spelling = &gatherer->spellings[spec - option_table];
    size_t index;
    const char *key;
    json_t *item;
    spelling->is_given = true;
    if (spec->kind == KIND_CLASS_NAMES && !json_is_string(json))
        return add_class_names(spec, json, gatherer->region, spelling);
    if (json_is_object(json) && (spec->per_input || spec->traits & KEYED)) {
        json_object_foreach(json, key, item) if (!json_is_null(item))
            TRY(add_json_value(gatherer, spec, key, item));
    } else if (json_is_array(json) && spec->about.repeats) {
        json_array_foreach(json, index, item) TRY(add_json_value(gatherer, spec, NULL, item));
    } else {
        TRY(add_json_value(gatherer, spec, NULL, json));
    }
    return INGOT_OK;
}

/* Options that are already given stay. One config file can serve several tools, so it may hold others'. */
static Status add_object(const Gatherer *gatherer, json_t *object, bool is_config) {
    if (!json_is_object(object))
        return FAIL(INGOT_BAD_OPTION, "options must be a JSON object, such as {\"threads\": 2}");
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        const OptionSpec *spec = option_find(gatherer->tool, name);
        if (!spec && is_config && option_find(~0u, name)) continue;
        if (!spec) return unknown_option(gatherer->tool, name);
        if (is_config && spec == option_config_file)
            return FAIL(INGOT_BAD_OPTION, "a config file cannot name another");
        if (!json_is_null(value) && !gatherer->spellings[spec - option_table].is_given)
            TRY(add_json(gatherer, spec, value));
    }
    return INGOT_OK;
}

static bool any_recipe_is_given(const Gatherer *gatherer) {
    for (size_t row = 0; row < option_table_size; row++)
        if (gatherer->spellings[row].is_given && option_table[row].traits & OF_RECIPE) return true;
    return false;
}

static Status add_json_text(const Gatherer *gatherer, const char *text, bool is_config) {
    json_auto_t *object = NULL;
    Status status = text_parse_json(text, &object);
    if (status == INGOT_BAD_FILE && !is_config) return FAIL_IN(INGOT_BAD_OPTION, "the options");
    TRY(status);
    gatherer->spellings[option_config_file - option_table].is_from_first_release =
        is_config && !any_recipe_is_given(gatherer) && config_is_from_first_release(object);
    return add_object(gatherer, object, is_config);
}

/* ---- All sources ---- */

/* For an input's option, [1, 3, 8, 8] is one value and not four, and so is --mean 1 --mean 2 --mean 3. */
static Status join_lone_numbers(const OptionSpec *spec, Region *region, Texts *values) {
    Numbers numbers;
    for (size_t i = 0; i < values->count; i++)
        if (!numbers_parse(values->items[i], true, &numbers) || numbers.count != 1) return INGOT_OK;
    return values->count ? join_values(spec, region, values) : INGOT_OK;
}

static Status add_source(const Gatherer *gatherer, const OptionSource *source) {
    if (source->json) TRY(add_json_text(gatherer, source->json, false));
    if (source->object) TRY(add_object(gatherer, source->object, false));
    for (size_t i = 0; i < source->argument_count; i++) {
        const ingot_argument *argument = &source->arguments[i];
        if (!argument->name) return FAIL(INGOT_BAD_OPTION, "argument %zu has no name", i);
        const OptionSpec *spec = option_find(gatherer->tool, argument->name);
        if (!spec) return unknown_option(gatherer->tool, argument->name);
        if (!argument->value && !option_may_be_bare(spec))
            return FAIL(INGOT_BAD_OPTION, "%s needs a value", FLAG(spec));
        TRY(add_value(gatherer, spec, NULL, argument->value ? argument->value : "true"));
    }
    const Texts *config = &gatherer->spellings[option_config_file - option_table].values;
    if (config->count == 0 || !*config->items[0]) return INGOT_OK;
    char *text;
    TRY(text_read(config->items[0], gatherer->region, &text));
    TRY_IN(add_json_text(gatherer, text, true), "%s", config->items[0]);
    return INGOT_OK;
}

Status options_gather(Tool tool, const OptionSource *source, Region *region, Spelling *spellings) {
    TRY(add_source(&(Gatherer){tool, region, spellings}, source));
    for (size_t row = 0; row < option_table_size; row++)
        if (option_table[row].per_input)
            TRY(join_lone_numbers(&option_table[row], region, &spellings[row].values));
    return INGOT_OK;
}

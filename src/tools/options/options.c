#include "tools/options/options.h"

#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "base/url.h"
#include "media/url_vault.h"
#include "tools/options/values.h"
#include "vendors/targets.h"

/* ---- Storing ---- */

static Status store_text(const OptionSpec *spec, const char *text, Region *region, void *member) {
    return option_store(spec, &(Spelling){true, false, {&text, 1}}, region, member);
}

/* The config of the input whose name is the first `length` bytes of `text`, which is new if there is none. */
static Status config_of_input(Options *options, const OptionSpec *spec, const char *text, size_t length,
                              InputConfig **config) {
    InputConfigs *configs = &options->build.inputs;
    for (size_t i = 0; i < configs->named.count; i++) {
        *config = &configs->named.items[i];
        if (!strncmp((*config)->input, text, length) && !(*config)->input[length]) return INGOT_OK;
    }
    InputConfig added = {region_string(&options->region, text, length),
                         region_format(&options->region, "%s %s", FLAG(spec), text)};
    TRY_ALLOC(added.input && added.origin);
    TRY(LIST_PUSH(&configs->named, added));
    *config = &configs->named.items[configs->named.count - 1];
    return INGOT_OK;
}

/* Remembers the first flag of a kind, for the messages of the layers below. */
static Status note_origin(const OptionSpec *spec, Region *region, const char **origin) {
    if (!*origin) TRY_ALLOC(*origin = region_format(region, "%s", FLAG(spec)));
    return INGOT_OK;
}

/* Input names may hold an equals sign, but the values that follow them do not, unless they name a file. */
static Status store_for_input(const OptionSpec *spec, const char *text, Options *options) {
    const char *equals = strrchr(text, '=');
    if (spec->traits & NAMES_FILES) equals = access(text, F_OK) == 0 ? NULL : strchr(text, '=');
    InputConfig *config = &options->build.inputs.shared;
    if (equals) TRY(config_of_input(options, spec, text, (size_t)(equals - text), &config));
    if (spec->traits & OF_RECIPE) TRY(note_origin(spec, &options->region, &config->recipe_origin));
    return store_text(spec, equals ? equals + 1 : text, &options->region, (char *)config + spec->offset);
}

/* A value of an option that repeats may be NAME=FILE, and either part may hold an equals sign. */
static Status note_files(const OptionSpec *spec, const char *text, Texts *files) {
    const char *equals = spec->about.repeats ? strchr(text, '=') : NULL;
    TRY(LIST_PUSH(files, text));
    for (; equals; equals = strchr(equals + 1, '='))
        TRY(LIST_PUSH(files, equals + 1));
    return INGOT_OK;
}

/* No URL gets past this point as it was typed, unless it is meant for another program. */
static Status screen_url(const OptionSpec *spec, const char **value) {
    if (spec->traits & TAKES_URLS) return url_conceal(value);
    if (!(spec->traits & NAMES_FILES || spec->kind == KIND_TEXT) || !url_has_scheme(*value)) return INGOT_OK;
    TRY(url_conceal(value));
    return FAIL(INGOT_BAD_OPTION, "%s cannot be a URL, as %s is; give a path on this machine",
                spec->about.group ? FLAG(spec) : spec->about.placeholder, *value);
}

static Status store(const OptionSpec *spec, const Spelling *spelling, Options *options) {
    const Texts *values = &spelling->values;
    for (size_t i = 0; i < values->count; i++) {
        if (!spelling->lists_names) TRY(screen_url(spec, &values->items[i]));
        if (spec->per_input) TRY(store_for_input(spec, values->items[i], options));
        if (!(spec->traits & NAMES_FILES) || spelling->lists_names) continue;
        TRY(note_files(spec, values->items[i], &options->used_files));
        if (!(spec->traits & IS_WRITTEN)) TRY(note_files(spec, values->items[i], &options->input_files));
    }
    if (spec->traits & USES_INGOTS_QUANTIZER)
        TRY(note_origin(spec, &options->region, &options->build.quant.origin));
    return spec->per_input ? INGOT_OK
                           : option_store(spec, spelling, &options->region, (char *)options + spec->offset);
}

/* An empty list, or a flag that is false, only keeps a config file's value out. */
static bool has_effect(const OptionSpec *spec, const Texts *values) {

    return values->count > 1 ||
           (values->count == 1 && !(option_may_be_bare(spec) && !strcmp(values->items[0], "false")));
}

/* ---- The config that an engine keeps ---- */

/* A lone value of an option that repeats is not put in a list. NULL if memory runs out. */
static json_t *recorded_value(const OptionSpec *spec, const Spelling *spelling) {
    const Texts *values = &spelling->values;
    Numbers number;
    if (spec->kind == KIND_INTEGER && numbers_parse(values->items[0], false, &number))
        return json_integer((json_int_t)number.items[0]);
    if (values->count == 1 && !spelling->lists_names) return text_to_json(values->items[0]);
    json_t *items = json_array();
    for (size_t i = 0; i < values->count; i++)
        items = json_appended(items, text_to_json(values->items[i]));
    return items;
}

/* Of a string, or a list of them. */
static json_t *redacted_value(json_t *value) {
    if (json_is_string(value)) return text_to_redacted_json(json_string_value(value), url_redact_value);
    if (!json_is_array(value)) return json_incref(value);
    json_t *items = json_array();
    FOR_EACH_ITEM (item, value)
        items = json_appended(items, redacted_value(item));
    return items;
}

json_t *options_redacted_config(json_t *config) {
    json_t *copy = json_object(), *value;
    const char *name;
    json_object_foreach(config, name, value) {
        const OptionSpec *spec = option_find(TOOL_BUILD, name);
        bool may_hold_urls = !spec || spec->kind == KIND_VENDOR_ARGUMENTS ||
                             (spec->traits & NAMES_FILES && spec->kind != KIND_CLASS_NAMES);
        copy = json_with(copy, name, may_hold_urls ? redacted_value(value) : json_incref(value));
    }
    return copy;
}

/* ---- Checking ---- */

const OptionSpec *options_first_with(const Options *options, unsigned traits) {
    for (size_t row = 0; row < option_table_size; row++)
        if (options->given[row] && option_table[row].traits & traits) return &option_table[row];
    return NULL;
}

/* An option that would have no effect is a mistake. */
static Status check_suits_target(Tool tool, const Options *options) {
    const OptionSpec *spec = options_first_with(options, NEEDS_TARGET);
    if (!options->vendor.target)
        return spec && tool != TOOL_DOCTOR ? FAIL(INGOT_BAD_OPTION, "%s needs --target", FLAG(spec))
                                           : INGOT_OK;
    const Target *target = options->vendor.target->vendor;
    if ((spec = options_first_with(options, (TARGET_FEATURE_END - 1) & ~(target->features | READS_MODEL))))
        return FAIL(INGOT_BAD_OPTION, "%s does not apply to --target %s; docs/vendors.md lists what does",
                    FLAG(spec), target->name);
    const Route *unread = options->model ? target_route_for_own_format(target, options->model) : NULL;
    if (unread && (spec = options_first_with(options, READS_MODEL)))
        return FAIL(
            INGOT_BAD_OPTION,
            "%s does not apply to a %s file, which has its shapes and scales, and which Ingot does not read",
            FLAG(spec), unread->own_format);
    return INGOT_OK;
}

/* ---- The whole ---- */

static Status store_all(Tool tool, const Spelling *spellings, Options *options) {
    bool *given = REGION_NEW(&options->region, bool, option_table_size);
    TRY_ALLOC(options->given = given);
    json_auto_t *record = json_object();
    for (size_t row = 0; row < option_table_size; row++) {
        const OptionSpec *spec = &option_table[row];
        given[row] = has_effect(spec, &spellings[row].values);
        if (given[row])
            TRY(store(spec, &spellings[row], options));
        else if (spec->fallback && spec->tools & tool)
            TRY(store_text(spec, spec->fallback, &options->region, (char *)options + spec->offset));
        if (given[row] && spec->traits & RECORDED)
            record = json_with(record, spec->about.name, recorded_value(spec, &spellings[row]));
    }
    options->build.quant.calib.flag = "--calib";
    options->build.quant.calib.raw_type = options->raw_type;
    options->build.is_for_callers = tool & (TOOL_BUILD | TOOL_OPEN);
    options->build.fills_gaps = spellings[option_config_file - option_table].is_from_first_release;
    options->vendor.used_files = options->used_files;
    TRY_FOREIGN_ALLOC(record && (options->build.record = options_redacted_config(record)));
    return check_suits_target(tool, options);
}

Status options_parse(Tool tool, const OptionSource *source, Options *options) {
    *options = (Options){0};
    Spelling *spellings = REGION_NEW(&options->region, Spelling, option_table_size);
    TRY_ALLOC(spellings);
    Status status = options_gather(tool, source, &options->region, spellings);
    if (status == INGOT_OK) status = store_all(tool, spellings, options);
    for (size_t row = 0; row < option_table_size; row++)
        LIST_FREE(&spellings[row].values);
    return status;
}

void options_free(Options *options) {
    json_decref(options->build.record);
    LIST_FREE(&options->build.inputs.named);
    LIST_FREE(&options->used_files);
    LIST_FREE(&options->input_files);
    region_free(&options->region);
}

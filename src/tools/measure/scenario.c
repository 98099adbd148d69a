#include "tools/measure/scenario.h"

#include <math.h>
#include <string.h>

#include "base/url.h"
#include "data/text_file.h"

/* The end of a URL that was given in its place could not be known for one, and so would not be hidden. */
static const char *program_name(const char *program) {
    return url_find(program) ? program : path_name(program);
}

/* The settings of --env, with room for `extra` more and a NULL. */
static Status copy_environment(ToolCall *call, size_t extra, const char ***env) {
    const Texts *settings = &call->options->measure.environment;
    TRY_ALLOC(*env = REGION_NEW(&call->region, const char *, settings->count + extra + 1));
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = (*env)[i] = settings->items[i];
        if (*setting == '=' || !strchr(setting, '='))
            return FAIL(INGOT_BAD_OPTION, "--env takes NAME=VALUE, not '%s'", setting);
    }
    return INGOT_OK;
}

/* ---- Files ---- */

static Status read_word(const json_t *json, const char *what, Region *region, const char **word) {
    if (!json_is_string(json) && !json_is_number(json))
        return FAIL(INGOT_BAD_FILE, "%s must be text or a number", what);
    TRY_ALLOC(*word = json_is_string(json) ? region_format(region, "%s", json_string_value(json))
                      : json_is_integer(json)
                          ? region_format(region, "%" JSON_INTEGER_FORMAT, json_integer_value(json))
                          : region_format(region, "%.15g", json_real_value(json)));
    return INGOT_OK;
}

static Status read_argv(const json_t *argv, Region *region, MeasuredCommand *command) {
    size_t count = json_array_size(argv);
    if (count == 0)
        return FAIL(INGOT_BAD_FILE, "\"argv\" must list the program and each of its arguments, such as "
                                    "[\"runner\", \"--fast\"]; no shell splits them");
    command->argv = (Texts){REGION_NEW(region, const char *, count), count};
    TRY_ALLOC(command->argv.items);
    for (size_t i = 0; i < count; i++)
        TRY(read_word(json_array_get(argv, i), "each item of \"argv\"", region, &command->argv.items[i]));
    return INGOT_OK;
}

/* The command's own settings follow those of --env, and so win. */
static Status read_env(ToolCall *call, json_t *env, MeasuredCommand *command) {
    if (env && !json_is_object(env))
        return FAIL(INGOT_BAD_FILE, "\"env\" must be an object, such as {\"OMP_NUM_THREADS\": 2}");
    TRY(copy_environment(call, json_object_size(env), &command->env));
    const char **next = command->env + call->options->measure.environment.count, *name, *word;
    json_t *value;
    json_object_foreach(env, name, value) {
        if (!*name || strchr(name, '=')) return FAIL(INGOT_BAD_FILE, "'%s' cannot name a variable", name);
        TRY(read_word(value, "each value of \"env\"", &call->region, &word));
        TRY_ALLOC(*next++ = region_format(&call->region, "%s=%s", name, word));
    }
    return INGOT_OK;
}

static Status read_frames(const json_t *json, int *frames) {
    Numbers given = {1, {json_number_value(json)}};
    if (json_is_string(json) && !numbers_parse(json_string_value(json), false, &given)) given.count = 0;
    double count = given.items[0];
    if (given.count != 1 || count < 1 || count > INT32_MAX || count != floor(count))
        return FAIL(INGOT_BAD_FILE, "\"frames\" must be a whole number from 1 up");
    *frames = (int)count;
    return INGOT_OK;
}

static Status check_keys(json_t *entry) {
    Texts known = {(const char *[]){"name", "note", "argv", "env", "frames"}, 5};
    const char *key;
    json_t *value;
    json_object_foreach(entry, key, value) {
        if (texts_find(&known, key)) continue;
        return FAIL(INGOT_BAD_FILE, "unknown key \"%s\"; a command has name, note, argv, env and frames",
                    key);
    }
    return INGOT_OK;
}

/* A null is as good as no key. */
static json_t *member(const json_t *entry, const char *key) {
    json_t *value = json_object_get(entry, key);
    return json_is_null(value) ? NULL : value;
}

static Status read_command(ToolCall *call, json_t *entry, MeasuredCommand *command) {
    Region *region = &call->region;
    if (!json_is_object(entry)) return FAIL(INGOT_BAD_FILE, "it must be an object with \"argv\"");
    TRY(check_keys(entry));
    TRY(read_argv(member(entry, "argv"), region, command));
    TRY(read_env(call, member(entry, "env"), command));
    command->name = program_name(command->argv.items[0]);
    command->frames = call->options->measure.frames;
    if (member(entry, "name")) TRY(read_word(member(entry, "name"), "\"name\"", region, &command->name));
    if (member(entry, "note")) TRY(read_word(member(entry, "note"), "\"note\"", region, &command->note));
    return member(entry, "frames") ? read_frames(member(entry, "frames"), &command->frames) : INGOT_OK;
}

static Status read_commands(ToolCall *call, json_t *json, Scenario *scenario) {
    const json_t *list = json_object_size(json) == 1 ? member(json, "commands") : json;
    if (json_array_size(list) == 0)
        return FAIL(INGOT_BAD_FILE,
                    "a scenario is a list of commands, such as "
                    "[{\"name\": \"npu\", \"argv\": [\"runner\", \"--fast\"], \"frames\": 100}]");
    TRY_ALLOC(scenario->items = REGION_NEW(&call->region, MeasuredCommand, json_array_size(list)));
    for (size_t i = 0; i < json_array_size(list); i++, scenario->count++)
        TRY_IN(read_command(call, json_array_get(list, i), &scenario->items[i]), "command %zu", i + 1);
    return INGOT_OK;
}

Status scenario_read(ToolCall *call, Scenario *scenario) {
    *scenario = (Scenario){0};
    const MeasureConfig *config = &call->options->measure;
    MeasuredCommand own = {.argv = config->command, .frames = config->frames};
    TRY(copy_environment(call, 0, &own.env));
    if (config->scenario && own.argv.count)
        return FAIL(INGOT_BAD_OPTION, "give either a command or --scenario, not both");
    if (config->scenario) {
        json_auto_t *json = NULL;
        TRY(json_read(config->scenario, &json));
        TRY_IN(read_commands(call, json, scenario), "%s", config->scenario);
        return INGOT_OK;
    }
    if (!own.argv.count)
        return FAIL(INGOT_BAD_OPTION, "name the command to measure after --, or give --scenario");
    own.name = program_name(own.argv.items[0]);
    TRY_ALLOC(scenario->items = region_copy(&call->region, &own, 1, sizeof own));
    scenario->count = 1;
    return INGOT_OK;
}

bool command_mentions(const MeasuredCommand *command, const char *mark) {
    for (size_t i = 0; i < command->argv.count; i++)
        if (strstr(command->argv.items[i], mark)) return true;
    return false;
}

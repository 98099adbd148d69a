#include "tools/measure/scenario.h"

#include <math.h>
#include <string.h>

#include "data/text_file.h"

/* With room for `extra` more and a NULL. */
static const char **copy_texts(const Texts *texts, size_t extra, Region *region) {
    const char **items = REGION_NEW(region, const char *, texts->count + extra + 1);
    for (size_t i = 0; items && i < texts->count; i++)
        items[i] = texts->items[i];
    return items;
}

static Status check_settings(const char *const *settings) {
    for (; *settings; settings++)
        if (**settings == '=' || !strchr(*settings, '='))
            return FAIL(INGOT_BAD_OPTION, "--env takes NAME=VALUE, not '%s'", *settings);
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
    TRY_ALLOC(command->argv = REGION_NEW(region, const char *, count + 1));
    for (size_t i = 0; i < count; i++)
        TRY(read_word(json_array_get(argv, i), "each item of \"argv\"", region, &command->argv[i]));
    return INGOT_OK;
}

/* The command's own settings follow those of --env, and so win. */
static Status read_env(ToolCall *call, json_t *env, MeasuredCommand *command) {
    if (env && !json_is_object(env))
        return FAIL(INGOT_BAD_FILE, "\"env\" must be an object, such as {\"OMP_NUM_THREADS\": 2}");
    TRY_ALLOC(command->env =
                  copy_texts(&call->options->measure.environment, json_object_size(env), &call->region));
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
    static const char *const known[] = {"name", "note", "argv", "env", "frames", NULL};
    const char *key;
    json_t *value;
    json_object_foreach(entry, key, value) {
        const char *const *match = known;
        while (*match && strcmp(*match, key) != 0)
            match++;
        if (!*match)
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
    command->name = path_name(command->argv[0]);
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
    TRY_ALLOC(scenario->commands = REGION_NEW(&call->region, MeasuredCommand, json_array_size(list)));
    for (size_t i = 0; i < json_array_size(list); i++, scenario->count++)
        TRY_IN(read_command(call, json_array_get(list, i), &scenario->commands[i]), "command %zu", i + 1);
    return INGOT_OK;
}

static Status read_file(ToolCall *call, const char *path, Scenario *scenario) {
    json_t *json;
    TRY(json_read(path, &json));
    Status status = read_commands(call, json, scenario);
    json_decref(json);
    return status == INGOT_OK ? status : FAIL_IN(status, "%s", path);
}

Status scenario_read(ToolCall *call, Scenario *scenario) {
    *scenario = (Scenario){0};
    const char *path = call->options->measure.scenario;
    MeasuredCommand own = {.frames = call->options->measure.frames};
    TRY_ALLOC(own.argv = copy_texts(&call->options->measure.command, 0, &call->region));
    TRY_ALLOC(own.env = copy_texts(&call->options->measure.environment, 0, &call->region));
    TRY(check_settings(own.env));
    if (path && own.argv[0]) return FAIL(INGOT_BAD_OPTION, "give either a command or --scenario, not both");
    if (path) return read_file(call, path, scenario);
    if (!own.argv[0])
        return FAIL(INGOT_BAD_OPTION, "name the command to measure after --, or give --scenario");
    own.name = path_name(own.argv[0]);
    TRY_ALLOC(scenario->commands = region_copy(&call->region, &own, 1, sizeof own));
    scenario->count = 1;
    return INGOT_OK;
}

bool command_mentions(const MeasuredCommand *command, const char *mark) {
    for (const char **word = command->argv; *word; word++)
        if (strstr(*word, mark)) return true;
    return false;
}

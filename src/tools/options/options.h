/* The options of one call. Whatever form they came in, they are kept as the command line's text, and every
 * value has been checked against its entry in the table. */
#pragma once

#include <jansson.h>

#include "graph/graph.h"
#include "tools/options/value.h"

typedef struct Options {
    json_t *values; /* by name: a string, or an array of strings for an option that repeats */
} Options;

/* Reads a JSON object, which may be NULL, and the config file that it names. Free the options whether or not
 * this succeeds. */
Status options_parse(Tool tool, const char *json, Options *options);
void options_free(Options *options);

Status options_set_text(Options *options, const char *name, const char *text);

/* Free the copy whether or not this succeeds. */
Status options_copy(const Options *options, Options *copy);
void options_unset(Options *options, const char *name);

/* Appends to an option that repeats. */
Status options_add_item(Options *options, const char *name, const char *item);

/* Appends INPUT=VALUE to an option that takes prefixes. */
Status options_add_aimed(Options *options, const char *name, const char *input, const char *value);

/* Aims at each of `parts` what was aimed at `input`, unless that part has a value of its own. */
Status options_aim_at_parts(Options *options, const char *input, Value *const *parts, size_t count);

/* The options that go into an engine, as a config file holds them. NULL if memory runs out. */
json_t *options_to_config(const Options *options);

/* The name of an option of this stage that is set, or NULL. */
const char *options_first_of_stage(const Options *options, OptionStage stage);

bool option_is_set(const Options *options, const char *name);
const char *option_text(const Options *options, const char *name); /* NULL if unset */
FlagText option_word(const Options *options, const char *name);    /* of a choice; "" if unset */
bool option_flag(const Options *options, const char *name);
int option_integer(const Options *options, const char *name, int fallback);
double option_real(const Options *options, const char *name, double fallback);
size_t option_bytes(const Options *options, const char *name, size_t fallback);

/* For an option that repeats. An index out of range gives NULL. */
size_t option_count(const Options *options, const char *name);
const char *option_item(const Options *options, const char *name, size_t index);

/* For an option that takes INPUT= prefixes: the last value aimed at `input` or, if that is NULL, the last one
 * without a prefix. NULL if there is none. */
const char *option_aimed_at(const Options *options, const char *name, const char *input);

/* Fails if a prefix names no input of the model. */
Status options_check_prefixes(const Options *options, const Graph *model);

/* For messages: "'a', 'b'". The text lasts until the end of the full expression. */
typedef struct InputNames {
    char text[512];
} InputNames;
InputNames input_names(const Graph *model);

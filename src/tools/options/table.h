/* Every option of every tool, once. Validation, the command's parser and its help all come
 * from this table. */
#pragma once

#include <stdbool.h>

#include "ingot_tools.h"

typedef enum Tool {
    TOOL_BUILD = 1 << 0,
    TOOL_RUN = 1 << 1,
    TOOL_BENCH = 1 << 2,
    TOOL_INSPECT = 1 << 3,
    TOOL_DOCTOR = 1 << 4,
    TOOL_OPEN = 1 << 5, /* ingot_engine_open */
    TOOL_EVAL = 1 << 6,
    TOOL_MEASURE = 1 << 7,
    TOOL_EXPORT = 1 << 8,
    TOOL_VERIFY = 1 << 9
} Tool;

typedef enum OptionKind {
    OPTION_TEXT,
    OPTION_ARGUMENT, /* of another program: any text, even none */
    OPTION_FLAG,
    OPTION_CHOICE,  /* one of the words in the placeholder */
    OPTION_INTEGER, /* this and the next three lie between `low` and `high` */
    OPTION_REAL,
    OPTION_INTEGERS, /* up to `most` of them, between commas or x's */
    OPTION_REALS,
    OPTION_SHAPE, /* sizes between commas or x's, of which ? and -1 say nothing */
    OPTION_BYTES,
    OPTION_NAMES /* a file or, in JSON, the names themselves */
} OptionKind;

/* When an option has its effect. */
typedef enum OptionStage {
    STAGE_CALL,  /* in this call only */
    STAGE_BUILD, /* it goes into the engine, so it is an error to give it with a built one */
    STAGE_BOTH   /* it goes into the engine, and also means something for a built one */
} OptionStage;

typedef struct OptionSpec {
    ingot_option about;
    unsigned tools; /* that take it */
    OptionStage stage;
    OptionKind kind;
    double low, high;
    int most;
    bool per_input; /* each value may start with INPUT= */
} OptionSpec;

/* NULL past the end. */
const OptionSpec *option_spec_at(size_t index);

/* The option of one of `tools` with this name, in which - and _ are the same; or NULL. */
const OptionSpec *option_spec_find(unsigned tools, const char *name);

/* For messages: "--timing-cache". The text lasts until the end of the full expression. */
typedef struct FlagText {
    char text[64];
} FlagText;
FlagText option_flag_text(const char *name);
#define FLAG(name) (option_flag_text(name).text)

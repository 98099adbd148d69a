/* Every option of every tool, once. Parsing, defaults, checks, help and completion all come from this table.
 */
#pragma once

#include "ingot_tools.h"
#include "vendors/common/target.h"
#include "vision/names.h"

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

/* The type of the member that an option fills, from which the table derives it. */
typedef enum OptionKind {
    KIND_FLAG,
    KIND_TEXT,
    KIND_CHOICE,
    KIND_INTEGER,
    KIND_REAL,
    KIND_BYTES,
    KIND_INTEGERS,
    KIND_SHAPE,
    KIND_FRAME_SIZE,
    KIND_BATCH_RANGE,
    KIND_CHANNEL_VALUES,
    KIND_CLASS_NAMES,
    KIND_RECIPE,
    KIND_TARGET,
    /* From here on, an option may be repeated. */
    KIND_TEXTS,
    KIND_SPLITS,
    KIND_RAW_PORTS,
    KIND_VENDOR_ARGUMENTS
} OptionKind;

typedef enum OptionTrait {
    /* The lower bits are the TargetFeatures that a vendor must have for the option to apply to it. */
    RECORDED = TARGET_FEATURE_END << 0,     /* it goes into the config that an engine keeps */
    BUILD_ONLY = TARGET_FEATURE_END << 1,   /* it is an error with an engine that is already built */
    PICKS_SHAPES = TARGET_FEATURE_END << 2, /* likewise, unless the tool makes inputs of that size */
    SIZES_FRAMES = TARGET_FEATURE_END << 3, /* likewise, for frames */
    NEEDS_TARGET = TARGET_FEATURE_END << 4,
    NEEDS_PICTURES = TARGET_FEATURE_END << 5, /* it means nothing for tensors */
    NEEDS_BASELINE = TARGET_FEATURE_END << 6,
    OF_RECIPE = TARGET_FEATURE_END << 7,   /* it gives an input a recipe */
    NAMES_FILES = TARGET_FEATURE_END << 8, /* which the command must then not replace */
    KEYED = TARGET_FEATURE_END << 9,       /* in JSON, an object may stand for values like KEY=VALUE */
    COMMA_SEPARATED = TARGET_FEATURE_END << 10,
    MAY_BE_EMPTY = TARGET_FEATURE_END << 11,
    IS_WRITTEN = TARGET_FEATURE_END << 12, /* with NAMES_FILES: the file is no input */
    TAKES_URLS = TARGET_FEATURE_END << 13  /* with NAMES_FILES */
} OptionTrait;

typedef struct OptionSpec {
    ingot_option about;
    unsigned tools, traits;
    OptionKind kind;
    size_t offset;          /* of the member in Options or, if `per_input`, in InputConfig */
    bool per_input;         /* it may be repeated, and each value may start with INPUT= */
    bool is_pointer;        /* the member points to its value, so that NULL can say "not given" */
    const char *fallback;   /* the default, as it would be typed; or NULL */
    double low, high;       /* of numbers */
    const NameTable *names; /* of a choice */
} OptionSpec;

extern const OptionSpec option_table[];
extern const size_t option_table_size;
extern const OptionSpec *const option_config_file; /* the row of --config, which is read before the others */

/* The option of one of `tools` with this name, in which - and _ are the same; or NULL. */
const OptionSpec *option_find(unsigned tools, const char *name);

/* It may be given without a value, or as true or false. */
static inline bool option_may_be_bare(const OptionSpec *spec) {
    return spec->kind == KIND_FLAG || spec->about.stands_alone;
}

/* For messages: "--timing-cache". The text lasts until the end of the full expression. */
typedef struct FlagText {
    char text[64];
} FlagText;
FlagText option_flag(const OptionSpec *spec);
#define FLAG(spec) (option_flag(spec).text)

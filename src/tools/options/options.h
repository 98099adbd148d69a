/* The options of one call, parsed once into typed members by the rows of table.c.
 * A pointer is NULL, a list is empty and a number is 0 where an option has no default and is not given. */
#pragma once

#include "base/numbers.h"
#include "tools/options/table.h"
#include "vendors/common/config.h"

typedef struct QueueConfig {
    int size, max_batch;
    ingot_when_full when_full;
    double batch_wait_ms;
} QueueConfig;

typedef struct DecodingConfig {
    double confidence, iou;
    int max_detections, top_k;
    Texts classes; /* each is a number or a name, or several between commas */
} DecodingConfig;

typedef struct RunConfig {
    Texts sources;
    const char *output_dir, *save, *save_labels, *save_coco, *draw;
    int max_frames;
    const int *reconnects;
    double timeout_s;
} RunConfig;

typedef struct VerifyConfig {
    Texts data;
    const char *device_outputs, *reference;
    const double *min_cosine, *max_error, *max_noise, *max_drift, *min_agreement;
    int samples;
    bool layers;
} VerifyConfig;

typedef struct EvalConfig {
    const char *images, *labels;
    LabelMatching matching;
} EvalConfig;

typedef struct BenchConfig {
    Texts engines;
    Numbers threads, streams, batches; /* to sweep */
    int iterations;
    const int *warmup;
    double seconds, fps;
    bool layers, stages;
    const char *report, *trace, *baseline;
    double max_slowdown_percent;
} BenchConfig;

typedef struct MeasureConfig {
    Texts command, environment;
    const char *scenario;
    int frames;
    bool separate_startup;
    double timeout_s, idle_seconds;
} MeasureConfig;

typedef struct Options {
    const char *model, *engine, *output, *config_file, *input_list;
    Texts inputs;
    RawType raw_type;
    size_t max_memory;
    bool with_recipe, estimate, force;

    BuildConfig build;
    VendorConfig vendor;
    QueueConfig queue;
    DecodingConfig decoding;
    RunConfig run;
    VerifyConfig verify;
    EvalConfig eval;
    BenchConfig bench;
    MeasureConfig measure;

    Texts used_files;  /* that the options name */
    Texts input_files; /* those of them that are only read */
    const bool *given; /* for each row of the table */
    Region region;     /* for all that the members point to */
} Options;

/* Where a call's options come from: a JSON object or a command line's arguments, and then the config file
 * that they name. A zeroed one gives the defaults. */
typedef struct OptionSource {
    const char *json;
    json_t *object; /* the same, already parsed */
    const ingot_argument *arguments;
    size_t argument_count;
} OptionSource;

/* Free the options whether or not this succeeds. */
Status options_parse(Tool tool, const OptionSource *source, Options *options);
void options_free(Options *options);

/* A copy of an engine's config, which may be NULL, without the secrets of any URL. NULL if memory runs out.
 */
json_t *options_redacted_config(json_t *config);

/* The first option that is given and has one of these traits, or NULL. */
const OptionSpec *options_first_with(const Options *options, unsigned traits);

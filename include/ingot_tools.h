/* Ingot's tools: one call per command, JSON in and JSON out.
 *
 * `options` is a JSON object whose keys are the command's long options with `_` for `-` ("timing_cache"), or
 * NULL. A value is the command line's text ("1x3x8x8") or its natural form: [1, 3, 8, 8], or for one input
 * {"x": [1, 3, 8, 8]}. null leaves the option unset, and an unknown key is INGOT_BAD_OPTION. Bytes of a file
 * name that are not UTF-8 may stand as they are, or as the escapes \udc80 to \udcff. Errors and thread safety
 * are as in ingot.h.
 */
#ifndef INGOT_TOOLS_H
#define INGOT_TOOLS_H

#include "ingot.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Follows a tool's work. Callbacks run on the calling thread; each may be NULL, and so may the monitor. */
typedef struct ingot_monitor {
    size_t size;
    void *context;
    /* One JSON object, as the command prints it with --json. The text is valid during the callback. */
    void (*result)(void *context, const char *json);
    /* `done` of `total` units of the named stage are finished. */
    void (*progress)(void *context, const char *stage, size_t done, size_t total);
    /* Polled often. Non-zero stops the tool with INGOT_CANCELLED, leaving existing files as they were. */
    int (*cancelled)(void *context);
} ingot_monitor;

/* clang-format off */
#define INGOT_MONITOR {sizeof(ingot_monitor), NULL, NULL, NULL, NULL}
/* clang-format on */

/* Compiles "model" to the engine file "output". One result. */
INGOT_API ingot_status ingot_tool_build(const char *options, const ingot_monitor *monitor);

/* Runs "engine" on "sources" (one result per frame), "input_list" (one per line) or the tensors in "input"
 * (one). Cancelling is the ordinary end of a live source: its files are completed, and the status is
 * INGOT_OK. Any other source's results so far are kept too. */
INGOT_API ingot_status ingot_tool_run(const char *options, const ingot_monitor *monitor);

/* Compares "engine" or a device's "outputs" with "model" or a "reference", on "data". One result, which also
 * precedes INGOT_LIMIT_MISSED. */
INGOT_API ingot_status ingot_tool_verify(const char *options, const ingot_monitor *monitor);

/* Scores "engine" on "images" against "labels". One result, which also precedes the INGOT_BAD_FILE that says
 * that some images could not be used. */
INGOT_API ingot_status ingot_tool_eval(const char *options, const ingot_monitor *monitor);

/* Times each of "engines" in each setting, with one result for each. A regression from "baseline" gives
 * INGOT_LIMIT_MISSED after all results. It resets the process's record of its peak memory. */
INGOT_API ingot_status ingot_tool_bench(const char *options, const ingot_monitor *monitor);

/* Runs the program in "command", or each one in "scenario", as a child process. One result for each, also for
 * one that fails; the status is then INGOT_IO_ERROR. */
INGOT_API ingot_status ingot_tool_measure(const char *options, const ingot_monitor *monitor);

/* Describes "engine". One result. */
INGOT_API ingot_status ingot_tool_inspect(const char *options, const ingot_monitor *monitor);

/* Writes the model of "engine", as edited, to the ONNX file "output". One result. */
INGOT_API ingot_status ingot_tool_export(const char *options, const ingot_monitor *monitor);

/* Describes this machine and this build of Ingot. One result. */
INGOT_API ingot_status ingot_tool_doctor(const char *options, const ingot_monitor *monitor);

/* An option as a command line gives it. */
typedef struct ingot_argument {
    const char *name;  /* its key, with `_` or `-` */
    const char *value; /* any bytes, unescaped; NULL for a flag */
} ingot_argument;

/* Calls the tool of this name ("build") with text in place of JSON. List an option once for each value. */
INGOT_API ingot_status ingot_tool_call(const char *tool, const ingot_argument *arguments, size_t count,
                                       const ingot_monitor *monitor);

/* Reads an image file as an upright RGB frame, for ingot_predict. Free the frame when done. */
INGOT_API ingot_status ingot_image_read(const char *path, ingot_frame **frame);

/* The same with the --bit-depth that was built into one of an engine's inputs; `engine` may be NULL. The
 * second takes the file's contents. */
INGOT_API ingot_status ingot_image_read_for(const ingot_engine *engine, size_t input, const char *path,
                                            ingot_frame **frame);
INGOT_API ingot_status ingot_image_decode_for(const ingot_engine *engine, size_t input, const void *bytes,
                                              size_t size, ingot_frame **frame);

/* Only for frames from those three. NULL is ignored. */
INGOT_API void ingot_image_free(ingot_frame *frame);

/* Reads the class names that the "names" of `options` gives, in any form that a build takes, as a JSON list
 * for ingot_decode. `class_count` is the model's, or 0 if it is not known. Free the list when done. */
INGOT_API ingot_status ingot_names_read(const char *options, int32_t class_count, char **names);

/* Only for lists from ingot_names_read. NULL is ignored. */
INGOT_API void ingot_names_free(char *names);

/* Like ingot_engine_load, but an ONNX model works too: it is compiled in memory, untuned. `options` takes
 * the members of ingot_load_options by name, "max_memory" (which bounds the whole process until the engine is
 * freed) and, for a model, the options of a build. */
INGOT_API ingot_status ingot_engine_open(const char *path, const char *options, ingot_engine **engine);

/* Copies `text` with each URL in it reduced to what is safe to show, as in Ingot's own messages and results.
 * The copy is cut short at `capacity` bytes with its terminator; twice the text's length and 16 is enough. */
INGOT_API void ingot_redact(const char *text, char *copy, size_t capacity);

/* An option of a tool, for programs that offer the tools to people. */
typedef struct ingot_option {
    const char *name;        /* its key */
    const char *placeholder; /* what its value looks like: "N", "rgb|bgr|gray"; NULL for a flag */
    const char *help;
    const char *group; /* its heading in the help; NULL for an operand, which is given by position */
    char letter;       /* its short form, or 0 */
    char repeats;      /* not 0 if it takes a list of values */
    char stands_alone; /* not 0 if its value may be left out */
} ingot_option;

/* The options of the tool called `tool` ("build"), operands first. An index out of range gives NULL. */
INGOT_API const ingot_option *ingot_tool_option(const char *tool, size_t index);

#ifdef __cplusplus
}
#endif
#endif

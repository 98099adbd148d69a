/* What the parts of `run` share. */
#pragma once

#include "tools/tool.h"

typedef struct RunSession {
    ToolCall *call;
    Engine *engine;
    const char *save, *output_dir;
    const char **result_files; /* each output's name within Result_N; NULL for one that is not written */
    size_t skipped;
    bool has_reported;
    bool reads_once; /* an input is a URL or a pipe, so there can be no rehearsal */
    Texts doubted;   /* as in earlier_results.h */
} RunSession;

static inline void run_session_end(RunSession *run) {
    LIST_FREE(&run->doubted);
}

/* Checks what is in the way of --save and --output-dir, once all inputs have been noted. */
Status run_check_outputs(RunSession *run);

/* Saves the outputs as --save and --output-dir ask, as the result numbered `index`, and emits `report`. */
Status run_report(RunSession *run, size_t index, const ingot_result *result, json_t *report);

/* Where there are other sources, one that has failed is only reported. */
Status run_skip(RunSession *run, bool alone, Status status);

/* Fails if any of the `total` sources was skipped. */
Status run_conclude(RunSession *run, size_t total);

/* On one array for each input or, if `list` is not empty, on each of its lines. */
Status run_on_tensors(RunSession *run, const Texts *arrays, const InputList *list);

/* On images, folders, videos and URLs. */
Status run_on_pictures(RunSession *session, const Texts *given);

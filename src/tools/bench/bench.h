/* What `build` borrows from `bench`. */
#pragma once

#include "tools/tool.h"

/* Fails if --report or --trace cannot be written, or would replace a file that the call reads or writes. */
Status bench_check_destinations(const Options *options);

/* Times a new engine briefly, in the setting that it was built for, and writes --report. */
Status bench_report_build(const ToolCall *call, const char *engine);

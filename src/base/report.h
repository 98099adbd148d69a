/* Logging and progress: how long work talks to its caller. */
#pragma once

#include "base/cancel.h"

void report_info(const char *format, ...) PRINTF_LIKE(1);
void report_warning(const char *format, ...) PRINTF_LIKE(1);

/* Sends this thread's progress to `monitor` (which may be NULL), lets that cancel its work, and returns the
 * one that it replaces. */
const ingot_monitor *report_to(const ingot_monitor *monitor);

/* Ends with check_cancelled(). */
Status report_progress(const char *stage, size_t done, size_t total);

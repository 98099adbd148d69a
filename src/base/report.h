/* Logging, progress and cancellation: how long work talks to its caller. */
#pragma once

#include "base/status.h"
#include "ingot_tools.h"

void report_info(const char *format, ...) PRINTF_LIKE(1);
void report_warning(const char *format, ...) PRINTF_LIKE(1);

/* Sends this thread's progress to `monitor` (which may be NULL) and returns the one that it replaces. */
const ingot_monitor *report_to(const ingot_monitor *monitor);

/* Both give INGOT_CANCELLED once the monitor asks to stop. */
Status report_progress(const char *stage, size_t done, size_t total);
Status check_cancelled(void);

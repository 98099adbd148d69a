#include "base/report.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/url.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static ingot_log_callback log_callback;
static void *log_context;
static _Thread_local const ingot_monitor *current_monitor;

void ingot_set_log_callback(ingot_log_callback callback, void *context) {
    pthread_mutex_lock(&log_lock);
    log_callback = callback;
    log_context = context;
    pthread_mutex_unlock(&log_lock);
}

__attribute__((format(printf, 2, 0))) static void log_message(ingot_log_level level, const char *format,
                                                              va_list arguments) {
    pthread_mutex_lock(&log_lock);
    ingot_log_callback callback = log_callback;
    void *context = log_context;
    pthread_mutex_unlock(&log_lock);
    if (!callback) return;
    char text[MESSAGE_CAPACITY], printable[MESSAGE_CAPACITY];
    vsnprintf(text, sizeof text, format, arguments);
    url_redact_text(text, printable, sizeof printable);
    cancel_ask_now();
    callback(context, level, printable);
}

void report_info(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_message(INGOT_LOG_INFO, format, arguments);
    va_end(arguments);
}

void report_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_message(INGOT_LOG_WARNING, format, arguments);
    va_end(arguments);
}

const ingot_monitor *report_to(const ingot_monitor *monitor) {
    current_monitor = monitor;
    return cancel_follow_monitor(monitor);
}

Status report_progress(const char *stage, size_t done, size_t total) {
    const ingot_monitor *monitor = current_monitor;
    if (monitor && monitor->progress) monitor->progress(monitor->context, stage, done, total);
    return check_cancelled();
}

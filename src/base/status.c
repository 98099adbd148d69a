#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/url.h"

static _Thread_local char message[MESSAGE_CAPACITY];

const char *ingot_error_message(void) {
    return message;
}

const char *ingot_version(void) {
    return INGOT_VERSION;
}

/* Both format into a copy, because an argument may be the current message. */

void set_message(const char *format, ...) {
    char text[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    url_redact_text(text, message, sizeof message);
}

void prefix_message(const char *format, ...) {
    char prefix[MESSAGE_CAPACITY / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    set_message("%s: %s", prefix, message);
}

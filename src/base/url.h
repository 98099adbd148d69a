/* URLs as they may be shown. A password or a key can be anywhere in one, so only the parts that are known to
 * be harmless are kept: the scheme, the host, the port, and the start of the path while it is made of the
 * words that cameras use. What merely looks like a mistyped URL is treated alike, unless it names a file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* It starts with "scheme://". */
bool url_is_well_formed(const char *text);

/* A URL with a scheme starts somewhere in the first word, however its slashes are typed. */
bool url_has_scheme(const char *value);

/* Where a URL, or what may be one, starts in the first word of a value such as INPUT=URL; or NULL. */
const char *url_find(const char *value);

/* Of a well-formed URL: its host and port cannot be told from a password with a reserved character in it. */
bool url_hides_its_host(const char *url);

/* Both write a printable copy, which is cut short if need be. In text a URL ends with its word, and in a
 * value, such as an argument, one in the first word runs to the end. */
void url_redact_text(const char *text, char *copy, size_t capacity);
void url_redact_value(const char *value, char *copy, size_t capacity);

/* Enough for the whole copy of a text of this length. */
static inline size_t url_redacted_capacity(size_t length) {
    return 2 * length + 16;
}

#include "base/url.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BLANKS " \t\r\n"
#define HIDDEN "***"

enum {
    LONGEST_HARMLESS_NUMBER = 3, /* a channel's; a PIN has more digits */
    LONGEST_PORT = 5
};

static const char usual_schemes[] = " ftp http https rtmp rtmps rtp rtsp rtsps srt tcp udp ";
static const char usual_domains[] =
    " au br ca cloud cn com de es eu fr io it jp kr live net nl org ru tv uk ";
static const char harmless_words[] = " api av avc axis cam camera cgi ch channel channels feed flv h hevc "
                                     "high hls index jpg live low m main master "
                                     "media mjpeg mjpg mkv mp onvif playlist preview profile realmonitor sdp "
                                     "snapshot stream streaming sub ts u "
                                     "video videostream ";

/* A piece of a longer text. */
typedef struct TextSpan {
    const char *start, *end;
} TextSpan;

static size_t span_length(TextSpan span) {
    return (size_t)(span.end - span.start);
}

/* The first character that is, or is not, in the set; or else the end. */
static const char *first_of(TextSpan span, const char *set) {
    while (span.start < span.end && !strchr(set, *span.start))
        span.start++;
    return span.start;
}

static const char *first_not_of(TextSpan span, const char *set) {
    while (span.start < span.end && strchr(set, *span.start))
        span.start++;
    return span.start;
}

static const char *span_find(TextSpan span, const char *part) {
    return memmem(span.start, span_length(span), part, strlen(part));
}

/* `words` has a space on both sides of each. */
static bool is_among(TextSpan word, const char *words) {
    char spaced[16];
    if (span_length(word) == 0 || span_length(word) > sizeof spaced - sizeof "  ") return false;
    snprintf(spaced, sizeof spaced, " %.*s ", (int)span_length(word), word.start);
    return strcasestr(words, spaced) != NULL;
}

/* ---- The parts of a URL ---- */

typedef struct UrlParts {
    TextSpan scheme; /* with its colon and slashes; empty if there is none */
    TextSpan user, host, port;
    const char *rest;   /* the path, the query and the fragment */
    bool host_is_valid; /* with its port */
} UrlParts;

/* What follows the scheme, or else the start. Any name will do before "://", and a usual one before a typo.
 */
static const char *after_scheme(TextSpan text) {
    const char *mark = first_not_of(text, LETTERS DIGITS "+-");
    TextSpan marks = {mark, first_not_of((TextSpan){mark, text.end}, ":;/\\")};
    bool is_right = span_length(marks) >= 3 && !strncmp(mark, "://", 3);
    bool is_typo = (span_length(marks) >= 2 || (span_length(marks) == 1 && *mark == ':')) &&
                   marks.end < text.end && is_among((TextSpan){text.start, mark}, usual_schemes);
    return is_right ? mark + 3 : is_typo ? marks.end : text.start;
}

static UrlParts split_url(TextSpan url) {
    const char *start = after_scheme(url), *end = first_of((TextSpan){start, url.end}, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start)), *host = at ? at + 1 : start;
    const char *port = host < end && *host == '[' ? first_not_of((TextSpan){host, end}, "[:.%" DIGITS LETTERS)
                                                  : first_not_of((TextSpan){host, end}, "._-" DIGITS LETTERS);
    port += port < end && *port == ']';
    bool is_valid = port == end || (*port == ':' && end - port <= 1 + LONGEST_PORT &&
                                    first_not_of((TextSpan){port + 1, end}, DIGITS) == end);
    return (UrlParts){{url.start, start}, {start, host}, {host, port}, {port, end}, end, is_valid};
}

static bool is_ip_address(TextSpan host) {
    int dots = 0;
    for (const char *at = host.start; at < host.end; at++)
        dots += *at == '.';
    return span_length(host) &&
           (*host.start == '[' || (dots == 3 && first_not_of(host, DIGITS ".") == host.end));
}

/* As in camera.local or live.example.com. Two labels alone are more often a tensor's or a registry's. */
static bool is_domain_name(TextSpan host) {
    const char *dot = memrchr(host.start, '.', span_length(host));
    if (!dot || dot == host.start) return false;
    TextSpan last = {dot + 1, host.end};
    return is_among(last, " lan local ") || (first_of(host, ".") < dot && is_among(last, usual_domains));
}

/* With an @ further on, what passes for the host may be a piece of the password. */
static bool host_is_certain(const UrlParts *parts, TextSpan url) {
    return parts->host_is_valid &&
           (is_ip_address(parts->host) || !span_find((TextSpan){parts->rest, url.end}, "@"));
}

bool url_is_well_formed(const char *text) {
    size_t length = strspn(text, LETTERS DIGITS "+-");
    return length && !strncmp(text + length, "://", 3);
}

bool url_hides_its_host(const char *url) {
    TextSpan whole = {url, url + strlen(url)};
    UrlParts parts = split_url(whole);
    bool has_colon = span_find((TextSpan){parts.user.start, parts.rest}, ":");
    return !parts.host_is_valid ||
           (!host_is_certain(&parts, whole) && has_colon && !span_find(parts.host, "."));
}

/* ---- Finding URLs ---- */

static bool names_a_file(TextSpan text) {
    char path[PATH_MAX];
    if (span_length(text) == 0 || span_length(text) >= sizeof path) return false;
    snprintf(path, sizeof path, "%.*s", (int)span_length(text), text.start);
    int error = errno;
    bool exists = access(path, F_OK) == 0;
    errno = error;
    return exists;
}

/* The same for a value that may be INPUT=FILE, where either part may hold an equals sign. */
static bool ends_in_file(TextSpan value) {
    while (!names_a_file(value)) {
        if ((value.start = first_of(value, "=?&")) == value.end || *value.start != '=') return false;
        value.start++;
    }
    return true;
}

/* Where it starts; or else the end. */
static const char *find_scheme(TextSpan word) {
    for (const char *at = word.start; at < word.end; at++) {
        TextSpan rest = {at, word.end};
        if (after_scheme(rest) != at) return at;
        at = first_not_of(rest, LETTERS DIGITS "+-");
    }
    return word.end;
}

/* As in user:password@host. A container image's digest is written the same way. */
static bool has_user_info(TextSpan word) {
    const char *colon = first_of(word, ":");
    return word.end - colon > 2 && first_of((TextSpan){colon + 2, word.end}, "@") < word.end &&
           !span_find(word, "@sha256:");
}

/* As in ?key=value, or a camera's /user=admin_password=x. */
static bool has_settings(TextSpan word) {
    for (const char *at = word.start; (at = first_of((TextSpan){at, word.end}, "?&")) < word.end;) {
        const char *key = ++at, *equals = first_not_of((TextSpan){key, word.end}, LETTERS DIGITS "_-");
        if (equals > key && equals < word.end && *equals == '=') return true;
    }
    return span_find(word, "password=") || span_find(word, "pwd=");
}

/* As in 10.0.0.5/path, camera.local/path or camera:554/path, where there is no folder of that name. */
static bool starts_with_host(TextSpan word) {
    UrlParts parts = split_url(word);
    return parts.host_is_valid && parts.rest < word.end &&
           (is_ip_address(parts.host) || is_domain_name(parts.host) || span_length(parts.port) > 2) &&
           !names_a_file((TextSpan){word.start, parts.rest});
}

/* Leaves out an opening quote, and the NAME= or NAME:= of an option or an input. */
static TextSpan without_label(TextSpan word) {
    word.start = first_not_of(word, "\"'`([<");
    const char *end = first_not_of(word, LETTERS DIGITS "_-");
    end += end < word.end && *end == ':';
    return (TextSpan){end < word.end && *end == '=' ? end + 1 : word.start, word.end};
}

static const char *find_url(TextSpan word) {
    if (first_of(word, ":/?&=") == word.end) return NULL;
    TextSpan value = without_label(word);
    const char *scheme = find_scheme(value);
    TextSpan before = {value.start, scheme};
    bool lacks_scheme = has_user_info(before) || has_settings(before) || starts_with_host(before);
    if (scheme == word.end && !lacks_scheme) return NULL;
    if (!span_find(word, "://") && (ends_in_file(word) || names_a_file(value))) return NULL;
    return lacks_scheme ? value.start : scheme;
}

const char *url_find(const char *value) {
    TextSpan whole = {value, value + strlen(value)};
    const char *start = first_not_of(whole, BLANKS);
    const char *url = find_url((TextSpan){start, first_of((TextSpan){start, whole.end}, BLANKS)});
    bool is_file = url && !url_is_well_formed(url) && ends_in_file(whole);
    return is_file ? NULL : url;
}

bool url_has_scheme(const char *value) {
    const char *url = url_find(value);
    return url && after_scheme((TextSpan){url, url + strlen(url)}) != url;
}

/* ---- Printing ---- */

typedef struct RedactedCopy {
    char *next;
    size_t room; /* with the terminator */
} RedactedCopy;

static void put(RedactedCopy *copy, TextSpan text) {
    size_t length = span_length(text) < copy->room ? span_length(text) : copy->room - 1;
    copy->next = mempcpy(copy->next, text.start, length);
    *copy->next = '\0';
    copy->room -= length;
}

static void put_text(RedactedCopy *copy, const char *text) {
    put(copy, (TextSpan){text, text + strlen(text)});
}

static bool is_harmless(TextSpan segment) {
    int numbers = 0;
    while ((segment.start = first_not_of(segment, "._-")) < segment.end) {
        TextSpan word = {segment.start, first_not_of(segment, LETTERS)};
        TextSpan number = {word.end, first_not_of((TextSpan){word.end, segment.end}, DIGITS)};
        numbers += span_length(number) > 0;
        if (number.end == word.start || span_length(number) > LONGEST_HARMLESS_NUMBER || numbers > 3)
            return false;
        if (span_length(word) && !is_among(word, harmless_words)) return false;
        segment.start = number.end;
    }
    return true;
}

static void put_path(RedactedCopy *copy, TextSpan path) {
    while (path.start < path.end) {
        const char *end = first_of((TextSpan){path.start + 1, path.end}, "/");
        if (!is_harmless((TextSpan){path.start + 1, end})) break;
        put(copy, (TextSpan){path.start, end});
        path.start = end;
    }
    if (path.start < path.end) put_text(copy, "/" HIDDEN);
}

/* Without a scheme, the result is marked so that it cannot pass for the name of some other file. */
static void put_url(RedactedCopy *copy, TextSpan url) {
    UrlParts parts = split_url(url);
    bool has_scheme = span_length(parts.scheme) > 0;
    bool has_host = has_scheme || span_length(parts.user) || parts.rest < url.end;
    put(copy, parts.scheme);
    if (!has_host || !host_is_certain(&parts, url)) {
        put_text(copy, HIDDEN);
        return;
    }
    if (!has_scheme && span_length(parts.user)) put_text(copy, HIDDEN "@");
    put(copy, (TextSpan){parts.host.start, parts.port.end});
    if (has_scheme)
        put_path(copy, (TextSpan){parts.rest, first_of((TextSpan){parts.rest, url.end}, "?#")});
    else
        put_text(copy, "/" HIDDEN);
}

/* From `start` to the end of the word at `within`, without the punctuation after that. */
static TextSpan through_word(const char *start, const char *within) {
    TextSpan word = {start, within + strcspn(within, BLANKS)};
    while (word.end > word.start && strchr(".,:;)>'\"`", word.end[-1]))
        word.end--;
    return word;
}

/* A password that starts with digits passes for a port, unless the next word is its END@HOST/PATH. */
static bool port_is_password(const UrlParts *parts, const char *word_end) {
    const char *next = word_end + strspn(word_end, ": ");
    TextSpan word = through_word(next, next);
    const char *at = first_of(word, "@");
    return (span_length(parts->port) || *word_end == ':') && !span_find(parts->host, ".") && at > next &&
           span_find((TextSpan){at, word.end}, "/") && find_scheme(word) == word.end;
}

/* A word that stops within a password runs on to the host. */
static TextSpan next_word(const char *text) {
    TextSpan word = through_word(text, text);
    const char *scheme = find_scheme(word);
    if (scheme == word.end || span_find(word, "@") || span_find(word, HIDDEN)) return word;
    const char *at = word.end + strcspn(word.end, "@\n");
    UrlParts parts = split_url((TextSpan){scheme, word.end});
    bool is_cut = *at == '@' && (!parts.host_is_valid || port_is_password(&parts, word.end));
    return is_cut ? through_word(text, at) : word;
}

void url_redact_text(const char *text, char *copy, size_t capacity) {
    RedactedCopy redacted = {copy, capacity};
    *copy = '\0';
    while (*text) {
        TextSpan word = next_word(text);
        const char *url = find_url(word);
        put(&redacted, (TextSpan){text, url ? url : word.end});
        if (url) put_url(&redacted, (TextSpan){url, word.end});
        text = word.end + strcspn(word.end, BLANKS);
        text += strspn(text, BLANKS);
        put(&redacted, (TextSpan){word.end, text});
    }
}

void url_redact_value(const char *value, char *copy, size_t capacity) {
    const char *url = url_find(value);
    RedactedCopy redacted = {copy, capacity};
    TextSpan whole = {value, value + strlen(value)};
    if (!url && first_of(whole, BLANKS) < whole.end && !names_a_file(whole)) {
        url_redact_text(value, copy, capacity);
        return;
    }
    put(&redacted, (TextSpan){value, url ? url : whole.end});
    if (url) put_url(&redacted, (TextSpan){url, whole.end});
}

#include "tools/options/value.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

/* Reads a decimal number, and returns what follows it or NULL. Left alone, strtod would read the shape 0x3 as
 * hexadecimal. */
static const char *read_number(const char *text, double *number) {
    char digits[64], *end;
    size_t length = strspn(text, "0123456789+-.eE");
    if (length == 0 || length >= sizeof digits) return NULL;
    *(char *)mempcpy(digits, text, length) = '\0';
    *number = strtod(digits, &end);
    return *end || !isfinite(*number) ? NULL : skip_blanks(text + length);
}

/* Numbers between commas or x's, with or without brackets. A question mark stands for UNKNOWN. */
static bool read_numbers(const char *text, bool allow_unknown, Numbers *numbers) {
    *numbers = (Numbers){0};
    text = skip_blanks(text);
    char closer = *text == '[' ? ']' : *text == '(' ? ')' : '\0';
    if (closer) text = skip_blanks(text + 1);
    while (*text != closer) {
        if (numbers->count == MAX_RANK) return false;
        if (numbers->count > 0) {
            if (!*text || !strchr(",xX", *text)) return false;
            text = skip_blanks(text + 1);
        }
        double *number = &numbers->items[numbers->count++];
        *number = UNKNOWN;
        text = allow_unknown && *text == '?' ? skip_blanks(text + 1) : read_number(text, number);
        if (!text) return false;
    }
    return !closer || !*skip_blanks(text + 1);
}

Numbers value_numbers(const char *text) {
    Numbers numbers;
    return read_numbers(text, true, &numbers) ? numbers : (Numbers){0};
}

Shape value_shape(const char *text) {
    Numbers numbers = value_numbers(text);
    Shape shape = {numbers.count};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = (int64_t)numbers.items[i];
    return shape;
}

static bool read_bytes(const char *text, size_t *bytes) {
    static const char units[] = "BKMGT";
    double number;
    text = read_number(skip_blanks(text), &number);
    if (!text || number < 0) return false;
    const char *unit = strchr(units, *text ? toupper((unsigned char)*text++) : 'M');
    if (!unit || (*text && (unit == units || (strcasecmp(text, "B") != 0 && strcasecmp(text, "iB") != 0))))
        return false;
    number = ldexp(number, 10 * (int)(unit - units));
    *bytes = number < (double)SIZE_MAX ? (size_t)number : SIZE_MAX;
    return true;
}

size_t value_bytes(const char *text) {
    size_t bytes;
    return read_bytes(text, &bytes) ? bytes : 0;
}

FlagText value_word(const OptionSpec *spec, const char *text) {
    FlagText word;
    for (const char *rest = spec->about.placeholder; *rest; rest += *rest == '|') {
        int length = (int)strcspn(rest, "|");
        snprintf(word.text, sizeof word.text, "%.*s", length, rest);
        if (!strcasecmp(word.text, text)) return word;
        rest += length;
    }
    return (FlagText){""};
}

static bool all_within(const Numbers *numbers, double low, double high, bool whole) {
    for (int i = 0; i < numbers->count; i++) {
        double number = numbers->items[i];
        if (number < low || number > high || (whole && number != floor(number))) return false;
    }
    return true;
}

static Status check_numbers(const OptionSpec *spec, const char *text) {
    bool whole = spec->kind == OPTION_INTEGER || spec->kind == OPTION_INTEGERS;
    bool single = spec->kind == OPTION_INTEGER || spec->kind == OPTION_REAL;
    Numbers numbers;
    if (read_numbers(text, false, &numbers) && numbers.count >= 1 &&
        numbers.count <= (single ? 1 : spec->most) && all_within(&numbers, spec->low, spec->high, whole))
        return INGOT_OK;
    char range[64] = "";
    if (spec->high < 1e6)
        snprintf(range, sizeof range, " from %g to %g", spec->low, spec->high);
    else if (spec->low >= 0)
        snprintf(range, sizeof range, whole ? " from %.0f up" : " above %.0f", spec->low);
    if (single)
        return FAIL(INGOT_BAD_OPTION, "%s takes a %snumber%s, not '%s'", FLAG(spec->about.name),
                    whole ? "whole " : "", range, text);
    return FAIL(INGOT_BAD_OPTION, "%s takes %s with %snumbers%s, not '%s'", FLAG(spec->about.name),
                spec->about.placeholder, whole ? "whole " : "", range, text);
}

Status value_check(const OptionSpec *spec, const char *text) {
    FlagText flag = option_flag_text(spec->about.name);
    Numbers numbers;
    size_t bytes;
    switch (spec->kind) {
    case OPTION_ARGUMENT: return INGOT_OK;
    case OPTION_TEXT:
    case OPTION_NAMES:
        return *text ? INGOT_OK
                     : FAIL(INGOT_BAD_OPTION, "%s is empty",
                            spec->about.group ? flag.text : spec->about.placeholder);
    case OPTION_FLAG:
        if (!strcmp(text, "true") || !strcmp(text, "false")) return INGOT_OK;
        return FAIL(INGOT_BAD_OPTION, "%s is true or false, not '%s'", flag.text, text);
    case OPTION_CHOICE:
        if (value_word(spec, text).text[0]) return INGOT_OK;
        return FAIL(INGOT_BAD_OPTION, "%s '%s' is not supported; this version takes %s", flag.text, text,
                    spec->about.placeholder);
    case OPTION_SHAPE:
        if (read_numbers(text, true, &numbers) && all_within(&numbers, UNKNOWN, INT32_MAX, true))
            return INGOT_OK;
        return FAIL(INGOT_BAD_OPTION, "%s takes a shape of up to %d sizes, such as 1x3x640x640, not '%s'",
                    flag.text, MAX_RANK, text);
    case OPTION_BYTES:
        if (read_bytes(text, &bytes)) return INGOT_OK;
        return FAIL(INGOT_BAD_OPTION, "%s takes a size such as 512K, 64M or 2G, not '%s'", flag.text, text);
    default: return check_numbers(spec, text);
    }
}

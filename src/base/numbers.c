#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

/* Left alone, strtod would read the shape 0x3 as hexadecimal. */
const char *number_parse(const char *text, double *number) {
    char digits[64], *end;
    text = skip_blanks(text);
    size_t length = strspn(text, "0123456789+-.eE");
    if (length == 0 || length >= sizeof digits) return NULL;
    *(char *)mempcpy(digits, text, length) = '\0';
    *number = strtod(digits, &end);
    return *end || !isfinite(*number) ? NULL : skip_blanks(text + length);
}

bool numbers_parse(const char *text, bool may_be_unknown, Numbers *numbers) {
    *numbers = (Numbers){0};
    text = skip_blanks(text);
    char closer = *text == '[' ? ']' : *text == '(' ? ')' : '\0';
    if (closer) text = skip_blanks(text + 1);
    while (*text != closer) {
        if (numbers->count == INGOT_MAX_RANK) return false;
        if (numbers->count > 0) {
            if (!*text || !strchr(",xX", *text)) return false;
            text = skip_blanks(text + 1);
        }
        double *number = &numbers->items[numbers->count++];
        *number = -1;
        text = may_be_unknown && *text == '?' ? skip_blanks(text + 1) : number_parse(text, number);
        if (!text) return false;
    }
    return !closer || !*skip_blanks(text + 1);
}

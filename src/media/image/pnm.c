/* Netpbm's bitmaps, grey maps and pixel maps, as text (P1 to P3) or bytes (P4 to P6). */
#include "media/image/codecs.h"

#include <string.h>

typedef struct Reader {
    const uint8_t *next, *end;
    bool is_text, is_bitmap;
    int64_t maximum;
} Reader;

static Status fail_cut_short(void) {
    return FAIL(INGOT_BAD_FILE, "it is cut short");
}

static bool is_digit(const Reader *reader) {
    return reader->next < reader->end && *reader->next >= '0' && *reader->next <= '9';
}

static void skip_blanks_and_comments(Reader *reader) {
    for (bool in_comment = false; reader->next < reader->end; reader->next++) {
        uint8_t c = *reader->next;
        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
        if (!in_comment && c != ' ' && (c < '\t' || c > '\r')) return;
    }
}

static Status read_number(Reader *reader, int max_digits, int64_t *number) {
    skip_blanks_and_comments(reader);
    if (reader->next == reader->end) return fail_cut_short();
    if (!is_digit(reader)) return FAIL(INGOT_BAD_FILE, "it has other text where a number belongs");
    *number = 0;
    for (int digits = 0; digits < max_digits && is_digit(reader); digits++)
        *number = *number * 10 + (*reader->next++ - '0');
    return INGOT_OK;
}

/* Sample `i` of a row of `count`. */
static Status read_sample(Reader *reader, int64_t i, int64_t count, int64_t *sample) {
    if (reader->is_text) return read_number(reader, reader->is_bitmap ? 1 : 18, sample);
    const uint8_t *bytes = reader->next;
    int size = reader->maximum > 255 ? 2 : 1;
    if (reader->end - bytes < size) return fail_cut_short();
    *sample = reader->is_bitmap ? bytes[0] >> (7 - i % 8) & 1
              : size == 2       ? bytes[0] << 8 | bytes[1]
                                : bytes[0];
    if (!reader->is_bitmap || i % 8 == 7 || i == count - 1) reader->next += size;
    return INGOT_OK;
}

static Status read_row(Reader *reader, int64_t width, int channels, uint8_t *row) {
    int64_t count = width * channels, maximum = reader->maximum;
    if (!reader->is_text && channels == 3 && maximum == 255 && reader->end - reader->next >= count) {
        memcpy(row, reader->next, (size_t)count);
        reader->next += count;
        return INGOT_OK;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t sample;
        TRY(read_sample(reader, i, count, &sample));
        if (sample > maximum)
            return FAIL(INGOT_BAD_FILE, "a sample is above the maximum of %lld", (long long)maximum);
        int level = (int)((sample * 255 + maximum / 2) / maximum);
        for (int copy = 0; copy < 3 / channels; copy++)
            *row++ = (uint8_t)(reader->is_bitmap ? 255 - level : level);
    }
    return INGOT_OK;
}

static Status read_pnm(const uint8_t *bytes, size_t size, StoredImage *stored) {
    int kind = bytes[1] - '1';
    Reader reader = {bytes + 2, bytes + size, .is_text = kind < 3, .is_bitmap = kind % 3 == 0, .maximum = 1};
    int64_t height, width;
    TRY(read_number(&reader, 18, &width));
    TRY(read_number(&reader, 18, &height));
    if (!reader.is_bitmap) TRY(read_number(&reader, 18, &reader.maximum));
    if (reader.maximum < 1 || reader.maximum > UINT16_MAX)
        return FAIL(INGOT_BAD_FILE, "its maximum is not between 1 and 65535");
    if (reader.next++ == reader.end) return fail_cut_short(); /* one blank ends the header */
    TRY(image_create(height, width, &stored->image));
    for (int64_t y = 0; y < height; y++)
        TRY(read_row(&reader, width, kind % 3 == 2 ? 3 : 1, stored->image.pixels + y * width * 3));
    return INGOT_OK;
}

const ImageCodec pnm_codec = {"PPM", "", read_pnm};

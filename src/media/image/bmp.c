/* Windows bitmaps: a palette of 1 to 8 bits, plain or in runs, or 16 to 32 bits of colour. */
#include "media/image/codecs.h"

#include <string.h>

#include "base/arith.h"

enum {
    FILE_HEADER = 14,
    OS2_HEADER = 12,
    WINDOWS_HEADER = 40
};

typedef enum Compression {
    PLAIN,
    RUNS_OF_8_BITS,
    RUNS_OF_4_BITS,
    BIT_FIELDS
} Compression;

typedef struct Bitmap {
    const uint8_t *bytes;
    int64_t size, pixels_at;
    int64_t height, width;
    bool top_down;
    uint32_t bits, compression, masks[3];
    uint8_t palette[256][3]; /* black where the file has no entry */
} Bitmap;

static Status fail_cut_short(void) {
    return FAIL(INGOT_BAD_FILE, "it is cut short");
}

static uint32_t little_endian(const uint8_t *bytes, uint32_t count) {
    uint32_t value = 0;
    for (uint32_t i = 0; i < count; i++)
        value |= (uint32_t)bytes[i] << 8 * i;
    return value;
}

static void read_palette(Bitmap *bitmap, int64_t start, int64_t entry_bytes) {
    int64_t count = min64((bitmap->pixels_at - start) / entry_bytes, 256);
    for (int64_t i = 0; i < count; i++)
        for (int c = 0; c < 3; c++)
            bitmap->palette[i][c] = bitmap->bytes[start + i * entry_bytes + 2 - c];
}

static Status read_masks(Bitmap *bitmap) {
    const int64_t start = FILE_HEADER + WINDOWS_HEADER;
    if (bitmap->compression == BIT_FIELDS && bitmap->size < start + 12) return fail_cut_short();
    for (int64_t c = 0; c < 3; c++) {
        uint32_t usual = bitmap->bits == 16 ? 0x7c00u >> 5 * c : 0xff0000u >> 8 * c;
        bitmap->masks[c] =
            bitmap->compression == BIT_FIELDS ? little_endian(bitmap->bytes + start + 4 * c, 4) : usual;
        if (bitmap->masks[c] == 0) return FAIL(INGOT_BAD_FILE, "one of its colours has no bits");
    }
    return INGOT_OK;
}

static bool is_known_coding(uint32_t compression, uint32_t bits) {
    switch (compression) {
    case PLAIN:
        return bits == 1 || bits == 2 || bits == 4 || bits == 8 || bits == 16 || bits == 24 || bits == 32;
    case RUNS_OF_8_BITS: return bits == 8;
    case RUNS_OF_4_BITS: return bits == 4;
    case BIT_FIELDS: return bits == 16 || bits == 24 || bits == 32;
    default: return false;
    }
}

static Status read_header(Bitmap *bitmap) {
    if (bitmap->size < FILE_HEADER + OS2_HEADER) return fail_cut_short();
    const uint8_t *header = bitmap->bytes + FILE_HEADER;
    int64_t header_size = little_endian(header, 4);
    bool is_os2 = header_size == OS2_HEADER;
    if (!is_os2 && header_size < WINDOWS_HEADER)
        return FAIL(INGOT_BAD_FILE, "its header is of no known kind");
    bitmap->pixels_at = little_endian(bitmap->bytes + 10, 4);
    if (max64(bitmap->pixels_at, FILE_HEADER + header_size) > bitmap->size) return fail_cut_short();
    if (bitmap->pixels_at < FILE_HEADER + header_size)
        return FAIL(INGOT_BAD_FILE, "its pixels start inside its header");
    bitmap->width = (int32_t)little_endian(header + 4, is_os2 ? 2 : 4);
    bitmap->height = (int32_t)(is_os2 ? little_endian(header + 6, 2) : little_endian(header + 8, 4));
    bitmap->top_down = bitmap->height < 0;
    if (bitmap->top_down) bitmap->height = -bitmap->height;
    bitmap->bits = little_endian(header + (is_os2 ? 10 : 14), 2);
    bitmap->compression = is_os2 ? PLAIN : little_endian(header + 16, 4);
    if (!is_known_coding(bitmap->compression, bitmap->bits))
        return FAIL(INGOT_UNSUPPORTED, "it has compression %u with %u bits a pixel; convert it to PNG",
                    bitmap->compression, bitmap->bits);
    read_palette(bitmap, FILE_HEADER + header_size, is_os2 ? 3 : 4);
    return read_masks(bitmap);
}

static uint8_t *pixel_at(const Bitmap *bitmap, const Image *image, int64_t y, int64_t x) {
    return image->pixels + 3 * ((bitmap->top_down ? y : bitmap->height - 1 - y) * bitmap->width + x);
}

/* Pixel `x` of packed bytes, of which the highest bits come first. */
static void read_pixel(const Bitmap *bitmap, const uint8_t *bytes, int64_t x, uint8_t *rgb) {
    int64_t bit = x * bitmap->bits;
    if (bitmap->bits <= 8) {
        unsigned index = bytes[bit / 8] >> (8 - bitmap->bits - bit % 8) & ((1u << bitmap->bits) - 1);
        memcpy(rgb, bitmap->palette[index], 3);
        return;
    }
    uint32_t value = little_endian(bytes + bit / 8, bitmap->bits / 8);
    for (int c = 0; c < 3; c++) {
        int shift = __builtin_ctz(bitmap->masks[c]);
        uint64_t largest = bitmap->masks[c] >> shift, level = value >> shift & largest;
        rgb[c] = (uint8_t)(largest == 255 ? level : level * 255 / largest);
    }
}

static Status read_plain(const Bitmap *bitmap, const Image *image) {
    int64_t row_bytes = divide_up(bitmap->width * bitmap->bits, 8), pitch = round_up(row_bytes, 4);
    if (bitmap->size - bitmap->pixels_at < (bitmap->height - 1) * pitch + row_bytes) return fail_cut_short();
    for (int64_t y = 0; y < bitmap->height; y++)
        for (int64_t x = 0; x < bitmap->width; x++)
            read_pixel(bitmap, bitmap->bytes + bitmap->pixels_at + y * pitch, x,
                       pixel_at(bitmap, image, y, x));
    return INGOT_OK;
}

/* Pairs of bytes: a count and a byte to repeat, or 0 and a command. Pixels that are skipped have colour 0. */
static Status read_runs(const Bitmap *bitmap, const Image *image) {
    enum {
        END_OF_ROW,
        END_OF_PICTURE,
        MOVE
    };
    for (int64_t i = 0; i < bitmap->height * bitmap->width; i++)
        memcpy(image->pixels + 3 * i, bitmap->palette[0], 3);
    const uint8_t *next = bitmap->bytes + bitmap->pixels_at, *end = bitmap->bytes + bitmap->size;
    for (int64_t y = 0, x = 0; y < bitmap->height && (y < bitmap->height - 1 || x < bitmap->width);) {
        if (end - next < 2) return fail_cut_short();
        int64_t repeats = next[0], command = next[1], literals = !repeats && command > MOVE ? command : 0;
        int64_t operands =
            !repeats && command == MOVE ? 2 : round_up(divide_up(literals * bitmap->bits, 8), 2);
        if (end - next < 2 + operands) return fail_cut_short();
        for (int64_t i = 0; i < repeats && x < bitmap->width; i++)
            read_pixel(bitmap, next + 1, i % (8 / bitmap->bits), pixel_at(bitmap, image, y, x++));
        for (int64_t i = 0; i < literals && x < bitmap->width; i++)
            read_pixel(bitmap, next + 2, i, pixel_at(bitmap, image, y, x++));
        if (!repeats && command == END_OF_PICTURE) break;
        if (!repeats && !literals) {
            x = command == MOVE ? x + next[2] : 0;
            y += command == MOVE ? next[3] : 1;
        }
        next += 2 + operands;
    }
    return INGOT_OK;
}

static Status read_bmp(const uint8_t *bytes, size_t size, StoredImage *stored) {
    Bitmap bitmap = {.bytes = bytes, .size = (int64_t)size};
    TRY(read_header(&bitmap));
    TRY(image_create(bitmap.height, bitmap.width, &stored->image));
    bool in_runs = bitmap.compression == RUNS_OF_8_BITS || bitmap.compression == RUNS_OF_4_BITS;
    return (in_runs ? read_runs : read_plain)(&bitmap, &stored->image);
}

const ImageCodec bmp_codec = {"BMP", "", read_bmp};

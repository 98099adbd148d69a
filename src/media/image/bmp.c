/* Uncompressed Windows bitmaps through stb_image, of which only that reader is compiled. */
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/memory.h"
#include "media/image/codecs.h"

/* stb_image leaves unset the colours that a short palette lacks. This makes them black. */
#if __GNUC__ >= 12
#pragma GCC optimize("trivial-auto-var-init=zero")
#endif

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_MALLOC(size) memory_alloc(size, 1)
#define STBI_FREE memory_free
#define STBI_REALLOC(block, size) NULL /* only other formats use it */
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_image.h>

enum {
    FILE_HEADER = 14,
    OS2_HEADER = 12,
    WINDOWS_HEADER = 40,
    BIT_FIELDS = 3, /* a kind of compression: three masks lie in the header, or follow a short one */
    MASK_BYTES = 12
};

static Status refuse_kind(void) {
    return FAIL(INGOT_UNSUPPORTED, "it is compressed, of a rare kind, or damaged; convert it to PNG");
}

/* Little-endian; 0 past the end. */
static int64_t header_field(const uint8_t *bytes, size_t size, size_t offset, size_t length) {
    uint32_t value = 0;
    if (offset + length <= size) memcpy(&value, bytes + offset, length);
    return value;
}

/* Refuses what stb_image would misread: missing pixels, OS/2's palettes, and a gap before true colours. */
static Status check_layout(const uint8_t *bytes, size_t size, const Image *image) {
    int64_t start = header_field(bytes, size, 10, 4), header = header_field(bytes, size, FILE_HEADER, 4);
    int64_t bits = header_field(bytes, size, header == OS2_HEADER ? 24 : 28, 2);
    int64_t row_bytes = divide_up(image->width * bits, 8), between = start - FILE_HEADER - header;
    if (start + (image->height - 1) * round_up(row_bytes, 4) + row_bytes > (int64_t)size)
        return FAIL(INGOT_BAD_FILE, "it is cut short");
    if (bits < 16) return header != OS2_HEADER && between > 0 ? INGOT_OK : refuse_kind();
    bool has_masks = header != OS2_HEADER && header_field(bytes, size, 30, 4) == BIT_FIELDS;
    return between == (has_masks && header == WINDOWS_HEADER ? MASK_BYTES : 0) ? INGOT_OK : refuse_kind();
}

static Status read_bmp(const uint8_t *bytes, size_t size, StoredImage *stored) {
    int length = (int)min64((int64_t)size, INT32_MAX), width, height;
    if (!stbi_info_from_memory(bytes, length, &width, &height, NULL)) return refuse_kind();
    TRY(image_create(llabs(height), width, &stored->image)); /* it is negative if the top row comes first */
    TRY(check_layout(bytes, size, &stored->image));
    uint8_t *pixels = stbi_load_from_memory(bytes, length, &width, &height, NULL, 3);
    if (!pixels) return strcmp(stbi_failure_reason(), "outofmem") ? refuse_kind() : INGOT_OUT_OF_MEMORY;
    memcpy(stored->image.pixels, pixels, (size_t)height * (size_t)width * 3);
    stbi_image_free(pixels);
    return INGOT_OK;
}

const ImageCodec bmp_codec = {"BMP", "libstb-dev", read_bmp};

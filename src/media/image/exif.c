/* The EXIF orientation tag, through libexif. */
#include "media/image/codecs.h"

#if defined(HAVE_JPEG) || defined(HAVE_PNG) || defined(HAVE_WEBP)
#include <libexif/exif-data.h>
#include <string.h>

#include "base/arith.h"

int exif_orientation(const uint8_t *bytes, size_t size) {
    /* libexif wants the heading, and reads no more than a JPEG segment can hold. */
    static const char heading[6] = {'E', 'x', 'i', 'f', 0, 0};
    uint8_t block[UINT16_MAX];
    size_t start = size >= sizeof heading && memcmp(bytes, heading, sizeof heading) == 0 ? 0 : sizeof heading;
    size = (size_t)min64((int64_t)size, (int64_t)(sizeof block - start));
    memcpy(block, heading, sizeof heading);
    memcpy(block + start, bytes, size);
    ExifData *exif = exif_data_new();
    if (!exif) return 0;
    exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(exif, block, (unsigned)(start + size));
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = exif_data_get_byte_order(exif);
    int orientation = 0;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        orientation = exif_get_short(entry->data, order);
    if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= 4)
        orientation = (int)(exif_get_long(entry->data, order) & 0xffff);
    exif_data_unref(exif);
    return orientation;
}
#endif

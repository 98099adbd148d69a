/* PBM, PGM and PPM through libnetpbm. */
#include "media/image/codecs.h"

#ifdef HAVE_PNM
#include <netpbm/ppm.h>
#include <pthread.h>

#include "base/memory.h"

typedef struct PnmReader {
    FILE *stream;
    pixel *row;
} PnmReader;

static void keep_message(const char *text) {
    set_message("it is cut short or damaged (%s)", text);
}

static Status read_rows(PnmReader *reader, Image *image) {
    int width, height, format;
    pixval maximum;
    ppm_readppminit(reader->stream, &width, &height, &maximum, &format);
    TRY(image_create(height, width, image));
    TRY_ALLOC(reader->row = memory_alloc((size_t)width, sizeof(pixel)));
    uint8_t levels[PPM_OVERALLMAXVAL + 1], *out = image->pixels;
    for (pixval sample = 0; sample <= maximum; sample++)
        levels[sample] = (uint8_t)((sample * 255 + maximum / 2) / maximum);
    for (int y = 0; y < height; y++) {
        ppm_readppmrow(reader->stream, reader->row, width, maximum, format);
        for (const pixel *in = reader->row; in < reader->row + width; in++) {
            *out++ = levels[in->r];
            *out++ = levels[in->g];
            *out++ = levels[in->b];
        }
    }
    return INGOT_OK;
}

static Status try_read_rows(PnmReader *reader, jmp_buf *escape, Image *image) {
    if (setjmp(*escape)) return INGOT_BAD_FILE;
    return read_rows(reader, image);
}

/* libnetpbm reports failure by a jump, and keeps the one place to jump to in a global. */
static Status read_pnm(const uint8_t *bytes, size_t size, StoredImage *stored) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    PnmReader reader = {fmemopen((void *)bytes, size, "r")};
    if (!reader.stream) return FAIL(INGOT_OUT_OF_MEMORY, "out of memory");
    jmp_buf escape, *earlier;
    pthread_mutex_lock(&lock);
    pm_setusererrormsgfn(keep_message);
    pm_setjmpbufsave(&escape, &earlier);
    Status status = try_read_rows(&reader, &escape, &stored->image);
    pm_setjmpbuf(earlier);
    pm_setusererrormsgfn(NULL);
    pthread_mutex_unlock(&lock);
    memory_free(reader.row);
    fclose(reader.stream);
    return status;
}

#endif

const ImageCodec pnm_codec = {
    "PPM",
    "libnetpbm-dev 11 or later",
#ifdef HAVE_PNM
    read_pnm,
#endif
};

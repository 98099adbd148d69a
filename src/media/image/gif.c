/* Counting a GIF's frames, which tells a still from an animation without loading a decoder. */
#include "media/image/codecs.h"

static void skip(FILE *stream, int count) {
    while (count-- > 0 && getc_unlocked(stream) != EOF) {
    }
}

static void skip_palette(FILE *stream, int flags) {
    if (flags & 0x80) skip(stream, 6 << (flags & 7));
}

/* Data comes in blocks that start with their length. False if the file ends before the empty one. */
static bool skip_blocks(FILE *stream) {
    int length;
    while ((length = getc_unlocked(stream)) > 0)
        skip(stream, length);
    return length == 0;
}

int64_t gif_count_frames(FILE *stream, int64_t most) {
    enum {
        EXTENSION = '!',
        FRAME = ','
    };
    rewind(stream);
    skip(stream, 10); /* the signature and the size */
    int flags = getc_unlocked(stream);
    skip(stream, 2);
    skip_palette(stream, flags);
    int64_t count = 0;
    for (int kind; count < most && ((kind = getc_unlocked(stream)) == EXTENSION || kind == FRAME);) {
        if (kind == FRAME) {
            skip(stream, 8); /* its place and size */
            skip_palette(stream, getc_unlocked(stream));
        }
        skip(stream, 1); /* an extension's label, or the size of a frame's codes */
        count += skip_blocks(stream) && kind == FRAME;
    }
    return count;
}

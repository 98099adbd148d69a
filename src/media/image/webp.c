/* WebP through libwebp. */
#include "media/image/codecs.h"

#ifdef HAVE_WEBP

#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

/* An animation's first frame may cover only part of the picture. */
static Status read_first_frame(const WebPDemuxer *file, Image *image) {
    TRY(image_create(WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT), WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH),
                     image));
    WebPIterator frame;
    if (!WebPDemuxGetFrame(file, 1, &frame)) return FAIL(INGOT_BAD_FILE, "it has no picture");
    size_t pitch = (size_t)image->width * 3, size = pitch * (size_t)image->height;
    size_t start = (size_t)frame.y_offset * pitch + (size_t)frame.x_offset * 3;
    memset(image->pixels, 0, size);
    bool decoded = start < size && WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size,
                                                     image->pixels + start, size - start, (int)pitch);
    WebPDemuxReleaseIterator(&frame);
    return decoded ? INGOT_OK : FAIL(INGOT_BAD_FILE, "its picture is damaged");
}

RELEASES(WebPDemuxer, WebPDemuxDelete)

static Status read_webp(const uint8_t *bytes, size_t size, StoredImage *stored) {
    SCOPED_POINTER(WebPDemuxDelete) WebPDemuxer *file = WebPDemux(&(WebPData){bytes, size});
    if (!file) return FAIL(INGOT_BAD_FILE, "it is cut short or damaged");
    WebPChunkIterator exif;
    if (WebPDemuxGetChunk(file, "EXIF", 1, &exif)) {
        stored->orientation = exif_orientation(exif.chunk.bytes, exif.chunk.size);
        WebPDemuxReleaseChunkIterator(&exif);
    }
    return read_first_frame(file, &stored->image);
}

#endif

const ImageCodec webp_codec = {
    "WebP",
    "libwebp-dev and libexif-dev",
#ifdef HAVE_WEBP
    read_webp,
#endif
};

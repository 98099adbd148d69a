/* WebP through libwebp. */
#include "media/image/codecs.h"

#ifdef HAVE_WEBP

#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

/* An animation's first frame may cover only part of the picture, and the rest is then clear. */
static Status read_first_frame(const WebPDemuxer *file, Raster *raster) {
    SCOPED(WebPDemuxReleaseIterator) WebPIterator frame = {0};
    if (!WebPDemuxGetFrame(file, 1, &frame)) return FAIL(INGOT_BAD_FILE, "it has no picture");
    int64_t height = WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT),
            width = WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH);
    bool is_opaque = !frame.has_alpha && frame.height == height && frame.width == width;
    raster->colors = RASTER_RGB;
    raster->alpha = is_opaque ? ALPHA_NONE : ALPHA_STRAIGHT;
    raster->type = INGOT_UINT8;
    raster->frames_left_out = frame.num_frames - 1;
    TRY(raster_allocate(raster, height, width));
    size_t pitch = raster_row_bytes(raster), size = pitch * (size_t)height;
    size_t start = (size_t)frame.y_offset * pitch + (size_t)frame.x_offset * (size_t)raster_channels(raster);
    uint8_t *samples = memset(raster->samples, 0, size);
    bool decoded = start < size &&
                   (is_opaque ? WebPDecodeRGBInto : WebPDecodeRGBAInto)(
                       frame.fragment.bytes, frame.fragment.size, samples + start, size - start, (int)pitch);
    return decoded ? INGOT_OK : FAIL(INGOT_BAD_FILE, "its picture is damaged");
}

/* Empty if the file has none. */
static WebPData find_chunk(const WebPDemuxer *file, const char *name) {
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(file, name, 1, &found)) return (WebPData){0};
    WebPData chunk = found.chunk;
    WebPDemuxReleaseChunkIterator(&found);
    return chunk;
}

RELEASES(WebPDemuxer, WebPDemuxDelete)

static Status read_webp(const uint8_t *bytes, size_t size, Raster *raster) {
    SCOPED_POINTER(WebPDemuxDelete) WebPDemuxer *file = WebPDemux(&(WebPData){bytes, size});
    if (!file) return FAIL(INGOT_BAD_FILE, "it is cut short or damaged");
    WebPData exif = find_chunk(file, "EXIF"), profile = find_chunk(file, "ICCP");
    if (exif.size) raster->orientation = exif_orientation(exif.bytes, exif.size);
    if (profile.size) TRY(raster_set_profile(raster, profile.bytes, profile.size));
    return read_first_frame(file, raster);
}

#endif

const ImageCodec webp_codec = {
    "WebP",
    "libwebp-dev and libexif-dev",
#ifdef HAVE_WEBP
    read_webp,
#endif
};

/* AVIF and HEIC through libheif, which joins a grid's tiles and applies the crop, turn and mirroring. It is
 * loaded at the first such file, since it brings four video codecs with it. */
#include "media/image/codecs.h"

#ifdef HAVE_HEIF
#include <endian.h>
#include <libheif/heif.h>
#include <pthread.h>
#include <string.h>

#include "base/arith.h"
#include "base/os/library.h"
#include "media/ffmpeg/tone_map.h"

/* clang-format off */
#define HEIF_FUNCTIONS(X) \
    X(heif_context_alloc) X(heif_context_free) X(heif_context_get_number_of_top_level_images) \
    X(heif_context_get_primary_image_handle) X(heif_context_read_from_memory_without_copy) X(heif_decode_image) \
    X(heif_image_get_bits_per_pixel_range) X(heif_image_get_height) X(heif_image_get_nclx_color_profile) \
    X(heif_image_get_plane_readonly) X(heif_image_get_width) X(heif_image_handle_get_height) \
    X(heif_image_handle_get_luma_bits_per_pixel) X(heif_image_handle_get_nclx_color_profile) \
    X(heif_image_handle_get_raw_color_profile) X(heif_image_handle_get_raw_color_profile_size) \
    X(heif_image_handle_get_width) X(heif_image_handle_has_alpha_channel) \
    X(heif_image_handle_is_premultiplied_alpha) X(heif_image_handle_release) X(heif_image_release) \
    X(heif_nclx_color_profile_free)
/* clang-format on */

static struct { HEIF_FUNCTIONS(POINTER_TO) } heif;
static Library library;

static void load(void) {
#define HEIF_SYMBOL(function) SYMBOL_IN(heif, function)
    static const Symbol symbols[] = {HEIF_FUNCTIONS(HEIF_SYMBOL)};
    library_load(&library, (const char *[]){"libheif.so.1", NULL}, symbols, COUNT_OF(symbols));
}

static Status heif_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (library.handle) return INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED,
                "libheif, which AVIF and HEIC need, did not load (%s); install the package libheif1",
                library.error);
}

static Status checked(struct heif_error error) {
    if (error.code == heif_error_Ok) return INGOT_OK;
    if (error.code == heif_error_Unsupported_feature) return FAIL(INGOT_UNSUPPORTED, "%s", error.message);
    return FAIL(INGOT_BAD_FILE, "it is cut short or damaged (%s)", error.message);
}

typedef struct HeifReader {
    struct heif_context *file;
    struct heif_image_handle *primary;
    struct heif_image *decoded;
    struct heif_color_profile_nclx *coding; /* primaries and transfer, by their numbers in H.273; or NULL */
} HeifReader;

static void reader_free(HeifReader *reader) {
    if (reader->coding) heif.heif_nclx_color_profile_free(reader->coding);
    if (reader->decoded) heif.heif_image_release(reader->decoded);
    if (reader->primary) heif.heif_image_handle_release(reader->primary);
    if (reader->file) heif.heif_context_free(reader->file);
}

static Status decode_primary(HeifReader *reader, Raster *raster) {
    const struct heif_image_handle *primary = reader->primary;
    TRY(image_check_size(heif.heif_image_handle_get_height(primary),
                         heif.heif_image_handle_get_width(primary)));
    bool has_alpha = heif.heif_image_handle_has_alpha_channel(primary);
    bool is_deep = heif.heif_image_handle_get_luma_bits_per_pixel(primary) > 8;
    static const enum heif_chroma forms[2][2] = {
        {heif_chroma_interleaved_RGB, heif_chroma_interleaved_RGBA},
        {heif_chroma_interleaved_RRGGBB_LE, heif_chroma_interleaved_RRGGBBAA_LE}};
    TRY(checked(heif.heif_decode_image(primary, &reader->decoded, heif_colorspace_RGB,
                                       forms[is_deep][has_alpha], NULL)));
    const struct heif_image *decoded = reader->decoded;
    raster->colors = RASTER_RGB;
    raster->type = is_deep ? INGOT_UINT16 : INGOT_UINT8;
    if (has_alpha)
        raster->alpha =
            heif.heif_image_handle_is_premultiplied_alpha(primary) ? ALPHA_PREMULTIPLIED : ALPHA_STRAIGHT;
    if (is_deep)
        raster->levels.white =
            (1 << heif.heif_image_get_bits_per_pixel_range(decoded, heif_channel_interleaved)) - 1;
    TRY(raster_allocate(raster, heif.heif_image_get_height(decoded, heif_channel_interleaved),
                        heif.heif_image_get_width(decoded, heif_channel_interleaved)));
    int pitch;
    const uint8_t *rows = heif.heif_image_get_plane_readonly(decoded, heif_channel_interleaved, &pitch);
    raster_copy_rows(raster, rows, pitch);
    return INGOT_OK;
}

#ifdef HAVE_FFMPEG
/* An HDR photograph is shown as a frame of HDR video is. */
static Status tone_map_raster(const struct heif_color_profile_nclx *coding, Raster *raster) {
    bool has_alpha = raster->alpha != ALPHA_NONE;
    AVFrame stored = {.data = {raster->samples},
                      .linesize = {(int)raster_row_bytes(raster)},
                      .width = raster->width,
                      .height = raster->height,
                      .format = has_alpha ? AV_PIX_FMT_RGBA64 : AV_PIX_FMT_RGB48,
                      .color_range = AVCOL_RANGE_JPEG,
                      .color_primaries = (enum AVColorPrimaries)coding->color_primaries,
                      .color_trc = (enum AVColorTransferCharacteristic)coding->transfer_characteristics,
                      .colorspace = AVCOL_SPC_RGB};
    stored.extended_data = stored.data;
    if (raster->type != INGOT_UINT16 || !needs_tone_map(&stored)) return INGOT_OK;
    uint16_t *samples = raster->samples;
    for (size_t i = 0; i < raster_row_bytes(raster) / 2 * (size_t)raster->height; i++)
        samples[i] = (uint16_t)(samples[i] * (unsigned)UINT16_MAX / (unsigned)raster->levels.white);
    TRY(ffmpeg_load());
    SCOPED(filter_chain_free) FilterChain chain = {0};
    SCOPED(ffmpeg_free_frame) AVFrame *shown = ffmpeg.av_frame_alloc();
    TRY_FOREIGN_ALLOC(shown);
    TRY(tone_map(&chain, &stored, shown));
    raster_free(raster);
    return raster_from_frame(shown, raster);
}
#endif

static Status read_colors(HeifReader *reader, Raster *raster) {
    size_t size = heif.heif_image_handle_get_raw_color_profile_size(reader->primary);
    if (size) {
        TRY_ALLOC(raster->profile = blob_create(size));
        TRY(checked(
            heif.heif_image_handle_get_raw_color_profile(reader->primary, blob_data(raster->profile))));
    }
#ifdef HAVE_FFMPEG
    heif.heif_image_handle_get_nclx_color_profile(reader->primary, &reader->coding);
    if (!reader->coding) heif.heif_image_get_nclx_color_profile(reader->decoded, &reader->coding);
    if (reader->coding) return tone_map_raster(reader->coding, raster);
#endif
    return INGOT_OK;
}

/* libheif sees only the cover of an animation. Its frames are counted in its track's table of sizes. */
static int64_t count_frames(const HeifReader *reader, const uint8_t *bytes, size_t size) {
    enum {
        COUNT_AT = 12
    };
    const uint8_t *table = find_signature(bytes, size)->is_sequence ? memmem(bytes, size, "stsz", 4) : NULL;
    uint32_t count;
    if (!table || (size_t)(table - bytes) + COUNT_AT + sizeof count > size)
        return heif.heif_context_get_number_of_top_level_images(reader->file);
    memcpy(&count, table + COUNT_AT, sizeof count);
    return be32toh(count);
}

static Status read_heif(const uint8_t *bytes, size_t size, Raster *raster) {
    SCOPED(reader_free) HeifReader reader = {heif.heif_context_alloc()};
    TRY_FOREIGN_ALLOC(reader.file);
    TRY(checked(heif.heif_context_read_from_memory_without_copy(reader.file, bytes, size, NULL)));
    TRY(checked(heif.heif_context_get_primary_image_handle(reader.file, &reader.primary)));
    TRY(decode_primary(&reader, raster));
    TRY(read_colors(&reader, raster));
    raster->frames_left_out = max64(count_frames(&reader, bytes, size) - 1, 0);
    return INGOT_OK;
}

const ImageCodec avif_codec = {"AVIF", .read = read_heif, .load = heif_load},
                 heic_codec = {"HEIC", .read = read_heif, .load = heif_load};
#else
const ImageCodec avif_codec = {"AVIF", "libheif-dev"}, heic_codec = {"HEIC", "libheif-dev"};
#endif

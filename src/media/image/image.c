#include "media/image/image.h"

#include <string.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/report.h"
#include "base/text.h"
#include "media/image/codecs.h"
#include "vision/frame.h"

Status image_check_size(int64_t height, int64_t width) {
    if (height < 1 || width < 1)
        return FAIL(INGOT_BAD_FILE, "an image cannot be %lldx%lld", (long long)height, (long long)width);
    if (height > FRAME_MAX_PIXELS / width)
        return FAIL(INGOT_UNSUPPORTED,
                    "the image is %lldx%lld, past the limit of %d megapixels; scale it down",
                    (long long)height, (long long)width, FRAME_MAX_PIXELS / 1000000);
    return INGOT_OK;
}

Status image_create(int64_t height, int64_t width, Image *image) {
    *image = (Image){0};
    TRY(image_check_size(height, width));
    uint8_t *pixels = memory_alloc((size_t)(height * width) + IMAGE_SPARE_PIXELS, 3);
    TRY_ALLOC(pixels);
    *image = (Image){(int32_t)height, (int32_t)width, pixels};
    return INGOT_OK;
}

void image_free(Image *image) {
    memory_free(image->pixels);
    *image = (Image){0};
}

ingot_frame image_frame(const Image *image) {
    return (ingot_frame){.format = INGOT_PIXELS_RGB,
                         .height = image->height,
                         .width = image->width,
                         .planes = {image->pixels}};
}

/* ---- Orientation ---- */

/* Copies in tiles, so that a quarter turn does not miss the cache on every pixel. */
static Status turn_upright(const Image *stored, int orientation, Image *upright) {
    enum {
        TILE = 64
    };
    bool swaps = orientation >= 5;
    bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    int64_t height = stored->height, width = stored->width;
    TRY(image_create(swaps ? width : height, swaps ? height : width, upright));
    int64_t origin = (from_bottom ? (height - 1) * width : 0) + (from_right ? width - 1 : 0);
    int64_t across = from_right ? -1 : 1, down = from_bottom ? -width : width;
    int64_t x_step = swaps ? down : across, y_step = swaps ? across : down;
    for (int64_t left = 0; left < upright->width; left += TILE)
        for (int64_t y = 0; y < upright->height; y++)
            for (int64_t x = left; x < min64(left + TILE, upright->width); x++)
                memcpy(upright->pixels + 3 * (y * upright->width + x),
                       stored->pixels + 3 * (origin + y * y_step + x * x_step), 3);
    return INGOT_OK;
}

Status image_turn_upright(Image *image, int orientation) {
    if (orientation < 2 || orientation > 8) return INGOT_OK;
    Image upright;
    TRY(turn_upright(image, orientation, &upright));
    image_free(image);
    *image = upright;
    return INGOT_OK;
}

/* ---- Formats ---- */

#define AT(offset, bytes) offset, sizeof(bytes) - 1, bytes

static const ImageSignature signatures[] = {
    {AT(0, "\xff\xd8\xff\xf7"), "JPEG-LS", &ffmpeg_codec},
    {AT(0, "\xff\xd8\xff"), "JPEG", &jpeg_codec},
    {AT(0, "\x89PNG"), "PNG", &png_codec},
    {AT(0, "BM"), "BMP", &bmp_codec},
    {AT(0, "II*\0"), "TIFF", &tiff_codec},
    {AT(0, "MM\0*"), "TIFF", &tiff_codec},
    {AT(0, "II+\0"), "TIFF", &tiff_codec},
    {AT(0, "MM\0+"), "TIFF", &tiff_codec},
    {AT(8, "WEBP"), "WebP", &webp_codec},
    {AT(0, "P1"), "PBM", &pnm_codec},
    {AT(0, "P2"), "PGM", &pnm_codec},
    {AT(0, "P3"), "PPM", &pnm_codec},
    {AT(0, "P4"), "PBM", &pnm_codec},
    {AT(0, "P5"), "PGM", &pnm_codec},
    {AT(0, "P6"), "PPM", &pnm_codec},
    {AT(0, "GIF8"), "GIF", &gif_codec},
    {AT(4, "jP  "), "JPEG 2000", &ffmpeg_codec},
    {AT(0, "\xff\x4f\xff\x51"), "JPEG 2000", &ffmpeg_codec},
    {AT(4, "ftypavif"), "AVIF", &avif_codec},
    {AT(4, "ftypavis"), "AVIF", &avif_codec, .is_sequence = true},
    {AT(4, "ftyphei"), "HEIC", &heic_codec},
    {AT(4, "ftyphev"), "HEIC", &heic_codec, .is_sequence = true},
    {AT(4, "ftypmif"), "HEIF", &heic_codec},
    {AT(4, "ftypmsf1"), "HEIF", &heic_codec, .is_sequence = true},
    {AT(4, "ftyp"), "an MP4 or similar container"},
    {AT(0, "version https://git-lfs"), "a Git LFS pointer (run `git lfs pull`)"},
    {AT(0, "<"), "a web page or other markup"},
};

const ImageCodec *const image_codecs[] = {&jpeg_codec, &png_codec,    &bmp_codec,  &pnm_codec,
                                          &webp_codec, &tiff_codec,   &avif_codec, &heic_codec,
                                          &gif_codec,  &ffmpeg_codec, NULL};

Status codec_check_support(const ImageCodec *codec) {
    if (codec->read) return codec->load ? codec->load() : INGOT_OK;
    return FAIL(INGOT_UNSUPPORTED, "%s images are not in this build; install %s, and build Ingot again",
                codec->name, codec->packages);
}

ImageFormats image_formats(void) {
    ImageFormats formats = {""};
    char *end = formats.text;
    for (const ImageCodec *const *codec = image_codecs; *codec; codec++)
        if ((*codec)->read) end += sprintf(end, "%s%s", *formats.text ? ", " : "", (*codec)->name);
    return formats;
}

const ImageSignature *find_signature(const uint8_t *bytes, size_t size) {
    for (const ImageSignature *s = signatures; s < signatures + COUNT_OF(signatures); s++)
        if (size >= s->offset + s->length && memcmp(bytes + s->offset, s->bytes, s->length) == 0) return s;
    return NULL;
}

Status image_decode(const uint8_t *bytes, size_t size, int bit_depth, Image *image) {
    *image = (Image){0};
    if (size == 0) return FAIL(INGOT_BAD_FILE, "the file is empty");
    const ImageSignature *signature = find_signature(bytes, size);
    static const ImageSignature rarer = {.name = "image", .codec = &ffmpeg_codec};
    if (!signature && ffmpeg_knows_still(bytes, size)) signature = &rarer;
    if (!signature)
        return FAIL(INGOT_BAD_FILE, "not an image in a format that Ingot reads (%s)", image_formats().text);
    if (!signature->codec)
        return FAIL(INGOT_UNSUPPORTED, "this is %s; the images that Ingot reads are %s", signature->name,
                    image_formats().text);
    TRY(codec_check_support(signature->codec));
    SCOPED(raster_free) Raster raster = {0};
    TRY_IN(signature->codec->read(bytes, size, &raster), "cannot read this %s file", signature->name);
    return raster_to_image(&raster, bit_depth, image);
}

Status image_read(const char *path, int bit_depth, Image *image) {
    *image = (Image){0};
    SCOPED_POINTER(blob_release) Blob *contents = NULL;
    TRY(file_read(path, &contents));
    TRY_IN(image_decode(blob_data(contents), blob_size(contents), bit_depth, image), "%s", path);
    return INGOT_OK;
}

void image_report_left_out(const Image *image, const char *name) {
    if (image->frames_left_out)
        report_warning("%s: only the first of its %lld frames or pages is read", name,
                       (long long)image->frames_left_out + 1);
}

bool image_has_extension(const char *path) {
    static const char *const extensions[] = {
        ".jpg", ".jpeg", ".jpe",  ".jfif", ".mpo", ".png",  ".bmp",  ".dib",  ".ppm",  ".pgm", ".pbm",
        ".pnm", ".tif",  ".tiff", ".webp", ".gif", ".apng", ".avif", ".heic", ".heif", ".hif", ".jp2",
        ".j2k", ".jxl",  ".tga",  ".pam",  ".pfm", ".exr",  ".qoi",  ".xbm",  ".xpm"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (text_has_extension(path, extensions[i])) return true;
    return false;
}

bool image_can_write(const char *path) {
    return text_has_extension(path, ".png") || text_has_extension(path, ".jpg") ||
           text_has_extension(path, ".jpeg");
}

Status image_write(const char *path, const Image *image) {
    if (!image_can_write(path))
        return FAIL(INGOT_BAD_OPTION, "%s: images are written as .jpg or .png; use one of those endings",
                    path);
    const ImageCodec *codec = text_has_extension(path, ".png") ? &png_codec : &jpeg_codec;
    TRY_IN(codec_check_support(codec), "%s", path);
    PendingFile file;
    TRY(file_begin(path, &file));
    Status status = codec->write(file.stream, image);
    /* file_finish reports a failure of the stream itself, with the system's reason. */
    return file_finish(&file,
                       status == INGOT_OK || ferror(file.stream) ? INGOT_OK : FAIL_IN(status, "%s", path));
}

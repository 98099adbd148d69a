#include "media/image/raster.h"

#include <string.h>

Status raster_allocate(Raster *raster, int64_t height, int64_t width) {
    TRY(image_check_size(height, width));
    raster->height = (int32_t)height;
    raster->width = (int32_t)width;
    size_t pixel_bytes = (size_t)raster_channels(raster) * ingot_type_size(raster->type);
    TRY_ALLOC(raster->samples = memory_alloc((size_t)(height * width) + IMAGE_SPARE_PIXELS, pixel_bytes));
    return INGOT_OK;
}

void raster_copy_rows(Raster *raster, const uint8_t *rows, ptrdiff_t pitch) {
    for (int32_t y = 0; y < raster->height; y++)
        memcpy(raster_row(raster, y), rows + y * pitch, raster_row_bytes(raster));
}

Status raster_set_profile(Raster *raster, const void *bytes, size_t size) {
    TRY_ALLOC(raster->profile = blob_create(size));
    memcpy(blob_data(raster->profile), bytes, size);
    return INGOT_OK;
}

void raster_free(Raster *raster) {
    memory_free(raster->samples);
    blob_release(raster->profile);
    *raster = (Raster){0};
}

static size_t pixel_count(const Raster *raster) {
    return (size_t)raster->height * (size_t)raster->width;
}

/* The product of two fractions of 255. */
static uint8_t times(int a, int b) {
    return (uint8_t)((a * b + UINT8_MAX / 2) / UINT8_MAX);
}

static void invert(Raster *raster) {
    int channels = raster_channels(raster), colors = (int)raster->colors;
    uint8_t *pixel = raster->samples;
    for (size_t i = pixel_count(raster); i > 0; i--, pixel += channels)
        for (int c = 0; c < colors; c++)
            pixel[c] = UINT8_MAX - pixel[c];
}

/* Without a profile, each ink simply takes away its share of the light. */
static void convert_plainly(const Raster *raster, uint8_t *rgb) {
    size_t channels = (size_t)raster_channels(raster);
    const uint8_t *pixel = raster->samples, *end = pixel + pixel_count(raster) * channels;
    if (raster->colors == RASTER_GREY)
        for (; pixel < end; pixel += channels, rgb += 3)
            memset(rgb, *pixel, 3);
    else if (raster->colors == RASTER_RGB)
        for (; pixel < end; pixel += channels, rgb += 3)
            memcpy(rgb, pixel, 3);
    else
        for (; pixel < end; pixel += channels)
            for (int c = 0; c < 3; c++)
                *rgb++ = times(UINT8_MAX - pixel[c], UINT8_MAX - pixel[3]);
}

static void lay_on_white(const Raster *raster, uint8_t *rgb) {
    int channels = raster_channels(raster);
    bool is_straight = raster->alpha == ALPHA_STRAIGHT;
    const uint8_t *alpha = (const uint8_t *)raster->samples + raster->colors;
    for (size_t i = pixel_count(raster); i > 0; i--, alpha += channels, rgb += 3)
        for (int c = 0; *alpha < UINT8_MAX && c < 3; c++) {
            int own = is_straight ? times(rgb[c], *alpha) : rgb[c];
            rgb[c] = own < *alpha ? (uint8_t)(own + UINT8_MAX - *alpha) : UINT8_MAX;
        }
}

static Status convert_to_rgb(Raster *raster, Image *image) {
    bool applied;
    TRY(raster_apply_profile(raster, image, &applied));
    if (!applied && raster->colors == RASTER_RGB && raster->alpha == ALPHA_NONE) {
        *image = (Image){raster->height, raster->width, TAKE(raster->samples)};
    } else if (!applied) {
        TRY(image_create(raster->height, raster->width, image));
        convert_plainly(raster, image->pixels);
    }
    return INGOT_OK;
}

Status raster_to_image(Raster *raster, int bit_depth, Image *image) {
    *image = (Image){0};
    TRY(raster_reduce_to_8_bits(raster, bit_depth));
    if (raster->inverted) invert(raster);
    SCOPED(image_free) Image shown = {0};
    TRY(convert_to_rgb(raster, &shown));
    if (raster->alpha != ALPHA_NONE) lay_on_white(raster, shown.pixels);
    TRY(image_turn_upright(&shown, raster->orientation));
    *image = (Image){shown.height, shown.width, TAKE(shown.pixels), raster->frames_left_out};
    return INGOT_OK;
}

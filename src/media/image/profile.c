/* ICC colour profiles, through Little CMS.
 *
 * Training code reads pixels with Pillow or OpenCV, which ignore profiles, and a sixth of COCO's photographs
 * have one other than sRGB's. So the spaces near sRGB, such as Adobe RGB and Display P3, are left as models
 * know them. A profile is applied where the numbers would be another picture without it: inks, linear light,
 * or very wide primaries. */
#include "media/image/raster.h"

#ifdef HAVE_LCMS
#include <lcms2.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/hash.h"

enum {
    NEAR_LEVELS = 32 /* on the probes, Display P3 is 11 from sRGB, Adobe RGB 21, and ProPhoto 45 */
};

static void close_profile(cmsHPROFILE *profile) {
    if (*profile) cmsCloseProfile(*profile);
}

static void delete_transform(cmsHTRANSFORM *transform) {
    if (*transform) cmsDeleteTransform(*transform);
}

/* NULL if the profile is damaged or for other colours. Viewers ignore such a one too. */
static cmsHTRANSFORM create_transform(const Raster *raster, bool has_alpha, cmsUInt32Number flags) {
    SCOPED(close_profile)
    cmsHPROFILE own =
        cmsOpenProfileFromMem(blob_data(raster->profile), (cmsUInt32Number)blob_size(raster->profile));
    SCOPED(close_profile) cmsHPROFILE srgb = cmsCreate_sRGBProfile();
    cmsUInt32Number format = raster->colors == RASTER_GREY  ? TYPE_GRAY_8
                             : raster->colors == RASTER_RGB ? TYPE_RGB_8
                                                            : TYPE_CMYK_8;
    if (!own || !srgb) return NULL;
    return cmsCreateTransform(own, format | EXTRA_SH(has_alpha), srgb, TYPE_RGB_8, INTENT_PERCEPTUAL, flags);
}

/* The probes are greys and the muted colours that photographs are mostly made of. */
static bool is_near_srgb(const Raster *raster) {
    static const uint8_t probes[][3] = {{64, 64, 64},    {128, 128, 128}, {192, 192, 192},
                                        {160, 120, 120}, {120, 160, 120}, {120, 120, 160}};
    SCOPED(delete_transform) cmsHTRANSFORM transform = create_transform(raster, false, cmsFLAGS_NOOPTIMIZE);
    for (size_t i = 0; transform && i < COUNT_OF(probes); i++) {
        uint8_t shown[3];
        cmsDoTransform(transform, probes[i], shown, 1);
        for (int c = 0; c < 3; c++)
            if (abs(shown[c] - probes[i][raster->colors == RASTER_GREY ? 0 : c]) > NEAR_LEVELS) return false;
    }
    return true;
}

/* Judging a profile takes as long as decoding a small JPEG. A folder has only a few, so the hashes of those
 * that could be left are remembered. */
static bool can_be_left(const Raster *raster) {
    static _Atomic uint64_t left[256];
    if (raster->colors == RASTER_CMYK) return false;
    uint64_t hash = hash_bytes(blob_data(raster->profile), blob_size(raster->profile), raster->colors);
    _Atomic uint64_t *slot = &left[hash % COUNT_OF(left)];
    if (*slot != hash && !is_near_srgb(raster)) return false;
    *slot = hash;
    return true;
}

Status raster_apply_profile(const Raster *raster, Image *image, bool *applied) {
    *applied = false;
    if (!raster->profile || can_be_left(raster)) return INGOT_OK;
    SCOPED(delete_transform)
    cmsHTRANSFORM transform = create_transform(raster, raster->alpha != ALPHA_NONE, 0);
    if (!transform) return INGOT_OK;
    TRY(image_create(raster->height, raster->width, image));
    cmsDoTransform(transform, raster->samples, image->pixels,
                   (cmsUInt32Number)(raster->height * raster->width));
    *applied = true;
    return INGOT_OK;
}
#else

Status raster_apply_profile(const Raster *raster, Image *image, bool *applied) {
    (void)raster, (void)image;
    *applied = false;
    return INGOT_OK;
}
#endif

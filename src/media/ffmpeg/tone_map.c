#include "media/ffmpeg/tone_map.h"

#ifdef HAVE_FFMPEG
/* In candelas a square metre: a sheet of white paper by ITU-R BT.2408, and the usual limit of a master. */
#define REFERENCE_WHITE "203"
#define PEAK "1000"

/* Light up to three quarters of the reference white stays as it is, and all above that is bent into the rest.
 * The curve is the same for every frame, so an object's colour does not depend on the scene. */
#define COMPRESS_HIGHLIGHTS "tonemap=mobius:param=0.75:desat=0:peak=" PEAK "/" REFERENCE_WHITE ","

bool is_hdr(const AVFrame *frame) {
    return frame->color_trc == AVCOL_TRC_SMPTE2084 || frame->color_trc == AVCOL_TRC_ARIB_STD_B67;
}

bool needs_tone_map(const AVFrame *frame) {
    return is_hdr(frame) || frame->color_primaries == AVCOL_PRI_BT2020;
}

/* zscale takes the numbers of H.273, which are FFmpeg's too. */
Status tone_map(FilterChain *chain, AVFrame *frame, AVFrame *shown) {
    int primaries =
        frame->color_primaries == AVCOL_PRI_UNSPECIFIED ? AVCOL_PRI_BT2020 : frame->color_primaries;
    char filters[320];
    snprintf(filters, sizeof filters,
             "zscale=tin=%d:pin=%d:min=%d:rin=%d:npl=" REFERENCE_WHITE ":t=linear:p=bt709:m=gbr:r=full,"
             "format=gbrpf32le|gbrapf32le,%szscale=t=bt709,format=gbrp|gbrap",
             is_hdr(frame) ? (int)frame->color_trc : AVCOL_TRC_BT709, primaries, (int)frame->colorspace,
             frame->color_range == AVCOL_RANGE_JPEG, is_hdr(frame) ? COMPRESS_HIGHLIGHTS : "");
    TRY_IN(filter_chain_run(chain, filters, frame, shown), "FFmpeg's zscale cannot convert its HDR colours");
    return INGOT_OK;
}
#endif

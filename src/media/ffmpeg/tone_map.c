#include "media/ffmpeg/tone_map.h"

#ifdef HAVE_FFMPEG
/* In candelas a square metre: a sheet of white paper by ITU-R BT.2408, and the usual limit of a master. */
#define REFERENCE_WHITE "203"
#define PEAK "1000"

/* Light up to three quarters of the reference white stays as it is, and all above that is bent into the rest.
 * The curve is the same for every frame, so an object's colour does not depend on the scene. */
#define COMPRESS_HIGHLIGHTS "tonemap=mobius:param=0.75:desat=0:peak=" PEAK "/" REFERENCE_WHITE ","

/* zscale refuses an odd size with subsampled colour. With both ranges the same, the levels stay as they are.
 */
#define WIDEN_CHROMA "scale=in_range=tv:out_range=tv,format=yuv444p|yuv444p10|yuv444p12,"

static bool is_hdr(const AVFrame *frame) {
    return frame->color_trc == AVCOL_TRC_SMPTE2084 || frame->color_trc == AVCOL_TRC_ARIB_STD_B67;
}

/* swscale would silently take these for another. */
static bool has_unusual_matrix(const AVFrame *frame) {
    return frame->colorspace == AVCOL_SPC_YCGCO || frame->colorspace > AVCOL_SPC_BT2020_NCL;
}

bool needs_tone_map(const AVFrame *frame) {
    return is_hdr(frame) || frame->color_primaries == AVCOL_PRI_BT2020 || has_unusual_matrix(frame);
}

/* zscale takes the numbers of H.273, which are FFmpeg's too. */
Status tone_map(FilterChain *chain, AVFrame *frame, AVFrame *shown) {
    bool has_primaries =
        frame->color_primaries == AVCOL_PRI_BT709 || frame->color_primaries > AVCOL_PRI_RESERVED;
    int likely_primaries = is_hdr(frame) ? AVCOL_PRI_BT2020 : AVCOL_PRI_BT709;
    int primaries = has_primaries ? (int)frame->color_primaries : likely_primaries;
    const AVPixFmtDescriptor *format = ffmpeg.av_pix_fmt_desc_get(frame->format);
    bool splits_chroma =
        frame->width % (1 << format->log2_chroma_w) || frame->height % (1 << format->log2_chroma_h);
    char filters[384];
    snprintf(filters, sizeof filters,
             "%szscale=tin=%d:pin=%d:min=%d:rin=%d:npl=" REFERENCE_WHITE ":t=linear:p=bt709:m=gbr:r=full,"
             "format=gbrpf32le|gbrapf32le,%szscale=t=bt709,format=gbrp|gbrap",
             splits_chroma ? WIDEN_CHROMA : "", is_hdr(frame) ? (int)frame->color_trc : AVCOL_TRC_BT709,
             primaries, (int)frame->colorspace, frame->color_range == AVCOL_RANGE_JPEG,
             is_hdr(frame) ? COMPRESS_HIGHLIGHTS : "");
    TRY_IN(filter_chain_run(chain, filters, frame, shown),
           "FFmpeg's zscale cannot convert its colours (H.273 matrix %d); convert the video to BT.709",
           (int)frame->colorspace);
    return INGOT_OK;
}
#endif

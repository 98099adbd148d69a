/* FFmpeg's libraries, loaded when a file that needs them is first met. Linking them would bring a hundred
 * others into every process, and make them necessary for programs that never see such a file. */
#pragma once

#include "base/os/library.h"

#ifdef HAVE_FFMPEG
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

/* clang-format off */
#define AVFORMAT_FUNCTIONS(X) /* with those of libavcodec and libavutil, which it loads */ \
    X(av_dict_free) X(av_dict_set) X(av_frame_alloc) X(av_frame_free) X(av_frame_get_buffer) \
    X(av_frame_get_side_data) X(av_frame_make_writable) X(av_log_set_level) X(av_strerror) \
    X(av_new_packet) X(av_packet_alloc) X(av_packet_free) X(av_packet_rescale_ts) X(av_packet_unref) \
    X(avcodec_alloc_context3) X(avcodec_find_encoder_by_name) X(avcodec_free_context) X(avcodec_open2) \
    X(avcodec_find_decoder) X(avcodec_parameters_from_context) X(avcodec_parameters_to_context) \
    X(avcodec_receive_frame) X(avcodec_receive_packet) X(avcodec_send_frame) X(avcodec_send_packet) \
    X(av_find_best_stream) X(av_guess_frame_rate) X(av_read_frame) X(av_write_frame) X(av_write_trailer) \
    X(avformat_alloc_context) X(avformat_alloc_output_context2) X(avformat_close_input) \
    X(avformat_find_stream_info) X(avformat_free_context) X(avformat_network_init) X(avformat_new_stream) \
    X(avformat_open_input) X(avformat_write_header) X(avio_closep) X(avio_open) X(avio_read) X(avio_size) \
    X(av_free) X(av_malloc) X(avio_alloc_context) X(avio_context_free) X(avio_read_partial) X(avio_seek) \
    X(av_frame_unref) X(av_guess_sample_aspect_ratio) X(av_pix_fmt_desc_get) X(av_probe_input_format3) \
    X(av_match_list) X(av_opt_get) X(av_read_image_line2) X(avcodec_descriptor_get_by_name)
#define SWSCALE_FUNCTIONS(X) \
    X(sws_freeContext) X(sws_getCachedContext) X(sws_getCoefficients) X(sws_scale) X(sws_setColorspaceDetails)
/* clang-format on */

typedef struct Ffmpeg {
    AVFORMAT_FUNCTIONS(POINTER_TO)
    SWSCALE_FUNCTIONS(POINTER_TO)
} Ffmpeg;

/* Filled by the first ffmpeg_load. */
extern Ffmpeg ffmpeg;

Status ffmpeg_load(void);

/* Sets the message for one of FFmpeg's negative codes, and gives `status` unless memory ran out. */
Status ffmpeg_failure(int code, Status status);

/* For calls that fail with a negative code. */
#define TRY_FFMPEG(call, status)                                                                             \
    do {                                                                                                     \
        int code_ = (call);                                                                                  \
        if (code_ < 0) return ffmpeg_failure(code_, status);                                                 \
    } while (0)

/* For SCOPED. */
void ffmpeg_free_frame(AVFrame **frame);

/* FFmpeg's name for the format of a file that starts with these bytes. "" if it knows none, or does not load.
 */
const char *ffmpeg_probe(const uint8_t *bytes, size_t size);
enum {
    FFMPEG_PROBE_BYTES = 8192 /* it looks at no more */
};

/* Converts between two frames that have buffers, going by the format, size, matrix and range of each.
 * `*scaler` starts as NULL and is kept for the next call. */
Status ffmpeg_convert(struct SwsContext **scaler, const AVFrame *from, AVFrame *to);
#endif

#include "media/video/video.h"

#ifdef HAVE_FFMPEG
#include <math.h>

#include "base/arith.h"
#include "base/memory.h"
#include "base/os/clock.h"
#include "media/video/container.h"
#include "media/video/presenter.h"
#include "vision/frame.h"

enum {
    USUAL_RATE = 25,
    DISPLAY_MATRIX_BYTES = 9 * sizeof(int32_t),
    MISSING_END_MS = 500 /* headers' durations are only this exact */
};

struct Video {
    VideoContainer container;
    AVStream *stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    Presenter presenter;
    double rate;
    double end_ms;              /* of the latest packet of any stream */
    double origin_ms, shown_ms; /* the first frame's time, and the latest one's since then */
    int64_t frames, damaged;
    int read_error; /* what ended the packets */
};

static double to_ms(int64_t time, AVRational unit) {
    return (double)time * av_q2d(unit) * 1e3;
}

/* ---- Opening ---- */

static const int32_t *display_matrix(const AVStream *stream) {
#if LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 15, 100)
    const AVPacketSideData *items = stream->codecpar->coded_side_data;
    int count = stream->codecpar->nb_coded_side_data;
#else
    const AVPacketSideData *items = stream->side_data;
    int count = stream->nb_side_data;
#endif
    for (int i = 0; i < count; i++)
        if (items[i].type == AV_PKT_DATA_DISPLAYMATRIX && (size_t)items[i].size >= DISPLAY_MATRIX_BYTES)
            return (const int32_t *)items[i].data;
    return NULL;
}

/* The nearest EXIF orientation to a matrix that shows the stored (x, y) at (a x + c y, b x + d y). */
static int orientation_of(const int32_t *matrix) {
    if (!matrix) return 1;
    double a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
    if (fabs(a) >= fabs(b)) return d >= 0 ? (a >= 0 ? 1 : 2) : (a >= 0 ? 4 : 3);
    return b >= 0 ? (c >= 0 ? 5 : 6) : (c >= 0 ? 8 : 7);
}

static Status open_decoder(Video *video) {
    const AVCodec *codec = NULL;
    TRY(container_choose_stream(&video->container, &video->stream, &codec));
    TRY_FOREIGN_ALLOC(video->packet = ffmpeg.av_packet_alloc());
    TRY_FOREIGN_ALLOC(video->decoder = ffmpeg.avcodec_alloc_context3(codec));
    TRY_FFMPEG(ffmpeg.avcodec_parameters_to_context(video->decoder, video->stream->codecpar), INGOT_BAD_FILE);
    video->decoder->pkt_timebase = video->stream->time_base;
    video->decoder->max_pixels = FRAME_MAX_PIXELS;
    video->decoder->thread_count = 1; /* the cores are the engine's, and more threads hide damage */
    TRY_FFMPEG(ffmpeg.avcodec_open2(video->decoder, codec, NULL), INGOT_BAD_FILE);
    video->presenter =
        (Presenter){video->container.request.color, orientation_of(display_matrix(video->stream))};
    AVRational rate = ffmpeg.av_guess_frame_rate(video->container.format, video->stream, NULL);
    video->rate = rate.num > 0 && rate.den > 0 ? av_q2d(rate) : USUAL_RATE;
    return INGOT_OK;
}

Status video_check_support(void) {
    return ffmpeg_load();
}

Status video_open(const VideoRequest *request, Video **opened) {
    *opened = NULL;
    TRY(ffmpeg_load());
    SCOPED_POINTER(video_close) Video *video = memory_alloc_zeroed(1, sizeof(Video));
    TRY_ALLOC(video);
    TRY(container_open(request, &video->container));
    if (!video->container.still.count) TRY(open_decoder(video));
    *opened = TAKE(video);
    return INGOT_OK;
}

void video_close(Video *video) {
    if (!video) return;
    presenter_free(&video->presenter);
    ffmpeg.av_packet_free(&video->packet);
    ffmpeg.avcodec_free_context(&video->decoder);
    container_close(&video->container);
    memory_free(video);
}

/* ---- Decoding ---- */

/* A stream that is joined between key frames starts with packets that cannot be decoded.
 * They do not count. */
static Status note_outcome(Video *video, int code) {
    if (code == AVERROR(ENOMEM)) return ffmpeg_failure(code, INGOT_OUT_OF_MEMORY);
    video->damaged += code < 0 && video->frames > 0;
    return INGOT_OK;
}

/* Hands the decoder its next packet or, when there are no more, asks for the frames that it holds back. */
static Status feed_decoder(Video *video) {
    AVPacket *packet = video->packet;
    int code = container_read(&video->container, video->stream, packet);
    if (code == AVERROR(EAGAIN)) return INGOT_OK;
    if (code < 0) {
        video->read_error = code;
        return note_outcome(video, ffmpeg.avcodec_send_packet(video->decoder, NULL));
    }
    AVRational unit = video->container.format->streams[packet->stream_index]->time_base;
    int64_t time = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    if (time != AV_NOPTS_VALUE)
        video->end_ms = fmax(video->end_ms, to_ms(time, unit) + to_ms(packet->duration, unit));
    if (packet->stream_index == video->stream->index && packet->size > 0)
        code = ffmpeg.avcodec_send_packet(video->decoder, packet);
    ffmpeg.av_packet_unref(packet);
    return note_outcome(video, code);
}

static Status check_ending(Video *video) {
    const AVFormatContext *container = video->container.format;
    TRY(container_check_end(&video->container, video->read_error));
    if (video->frames == 0) return FAIL(INGOT_BAD_FILE, "it has no frame that can be decoded");
    if (video->container.live) return INGOT_OK;
    double promised_ms = container->duration_estimation_method == AVFMT_DURATION_FROM_STREAM
                             ? to_ms(container->duration, AV_TIME_BASE_Q)
                             : 0;
    if (video->end_ms + MISSING_END_MS + 2e3 / video->rate < promised_ms)
        return FAIL(INGOT_BAD_FILE, "it is cut short, at %.1f of %.1f s", video->end_ms / 1e3,
                    promised_ms / 1e3);
    if (video->damaged)
        return FAIL(INGOT_BAD_FILE, "it is damaged in %lld place%s, where results may be wrong or missing",
                    (long long)video->damaged, video->damaged == 1 ? "" : "s");
    return INGOT_OK;
}

/* `*found` is false at the end. */
static Status decode_next(Video *video, AVFrame *frame, bool *found) {
    container_renew_deadline(&video->container);
    for (;;) {
        int code = ffmpeg.avcodec_receive_frame(video->decoder, frame);
        if ((*found = code >= 0)) return INGOT_OK;
        if (code != AVERROR(EAGAIN) && code != AVERROR_EOF) TRY(note_outcome(video, code));
        if (video->read_error) return check_ending(video);
        TRY(feed_decoder(video));
    }
}

/* Where the stream has no times, a live frame's is when it came, and a file's follows from the rate. */
static double next_timestamp(Video *video, const AVFrame *frame) {
    bool by_clock = video->container.live && !container_has_times(&video->container);
    double time_ms = video->origin_ms + video->shown_ms + 1e3 / video->rate;
    if (by_clock)
        time_ms = clock_ms();
    else if (frame->best_effort_timestamp != AV_NOPTS_VALUE)
        time_ms = to_ms(frame->best_effort_timestamp, video->stream->time_base);
    if (video->frames == 0) video->origin_ms = time_ms;
    /* Recordings that were joined start their times again. */
    if (time_ms - video->origin_ms < video->shown_ms)
        video->origin_ms = time_ms - video->shown_ms - 1e3 / video->rate;
    return video->shown_ms = time_ms - video->origin_ms;
}

/* A codec's own matrix outranks the container's. A JPEG's is for that frame, while H.264's holds: FFmpeg's
 * MP4 files state it only once. */
static void follow_orientation(Video *video, const AVFrame *frame) {
    const AVFrameSideData *matrix = ffmpeg.av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (matrix && (size_t)matrix->size >= DISPLAY_MATRIX_BYTES)
        video->presenter.orientation = orientation_of((const int32_t *)matrix->data);
    else if (video->stream->codecpar->codec_id == AV_CODEC_ID_MJPEG)
        video->presenter.orientation = orientation_of(display_matrix(video->stream));
}

static Status read_still(Video *video, Picture *picture) {
    const VideoContainer *container = &video->container;
    bool is_live = container->request.history->live; /* a camera that is starting again may send a placard */
    *picture = (Picture){.kind = is_live ? SOURCE_LIVE : SOURCE_VIDEO, .rate = USUAL_RATE};
    if (video->frames++) return INGOT_OK;
    TRY(image_decode(container->still.items, container->still.count, container->request.bit_depth,
                     &picture->image));
    picture->frame = image_frame(&picture->image);
    return INGOT_OK;
}

Status video_read(Video *video, Picture *picture) {
    if (video->container.still.count) return read_still(video, picture);
    *picture = (Picture){.kind = video->container.live ? SOURCE_LIVE : SOURCE_VIDEO,
                         .count = max64(video->stream->nb_frames, 0),
                         .rate = video->rate};
    AVFrame *frame = picture->decoded = ffmpeg.av_frame_alloc();
    TRY_FOREIGN_ALLOC(frame);
    bool found;
    Status status = decode_next(video, frame, &found);
    if (status == INGOT_OK && found) {
        picture->timestamp_ms = next_timestamp(video, frame);
        video->frames++;
        video->damaged += frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT;
        frame->sample_aspect_ratio =
            ffmpeg.av_guess_sample_aspect_ratio(video->container.format, video->stream, frame);
        follow_orientation(video, frame);
        status = present(&video->presenter, picture);
    }
    if (status != INGOT_OK || !found) picture_free(picture);
    return status;
}
#endif

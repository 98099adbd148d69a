#include "media/video/video_writer.h"

#ifdef HAVE_FFMPEG
#include <math.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "media/ffmpeg/ffmpeg.h"

enum {
    TICKS_PER_SECOND = 60000, /* whole for the usual rates, 29.97 too, and within MPEG-4's 16 bits */
    KEY_FRAME_INTERVAL = 60,
    MPEG4_QUANTIZER = 3
};

struct VideoWriter {
    PendingFile file;
    AVFormatContext *container;
    AVCodecContext *encoder;
    AVFrame *frame;
    AVPacket *packet;
    struct SwsContext *scaler;
    int64_t frame_ticks;
};

/* H.264 plays everywhere, but not every FFmpeg has its encoder. All have MPEG-4's. */
static Status open_encoder(VideoWriter *writer, const Picture *first) {
    const AVCodec *h264 = ffmpeg.avcodec_find_encoder_by_name("libx264");
    const AVCodec *codec = h264 ? h264 : ffmpeg.avcodec_find_encoder_by_name("mpeg4");
    if (!codec) return FAIL(INGOT_UNSUPPORTED, "this FFmpeg has neither the libx264 nor the mpeg4 encoder");
    AVCodecContext *encoder = writer->encoder = ffmpeg.avcodec_alloc_context3(codec);
    TRY_FOREIGN_ALLOC(encoder);
    writer->frame_ticks = llround(TICKS_PER_SECOND / fmin(fmax(first->rate, 0.01), 1000));
    encoder->height = (int)round_up(first->frame.height, 2);
    encoder->width = (int)round_up(first->frame.width, 2);
    encoder->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder->colorspace = AVCOL_SPC_SMPTE170M; /* what readers assume if they ignore the tag */
    encoder->color_range = AVCOL_RANGE_MPEG;
    encoder->time_base = (AVRational){1, TICKS_PER_SECOND};
    encoder->framerate = (AVRational){TICKS_PER_SECOND, (int)writer->frame_ticks};
    encoder->gop_size = KEY_FRAME_INTERVAL;
    encoder->max_b_frames = 0;
    encoder->thread_count = 1;
    encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    if (!h264) encoder->qmin = encoder->qmax = MPEG4_QUANTIZER;
    AVDictionary *settings = NULL;
    int code = ffmpeg.av_dict_set(&settings, "preset", "superfast", 0);
    if (code >= 0) code = ffmpeg.avcodec_open2(encoder, codec, &settings);
    ffmpeg.av_dict_free(&settings);
    return code < 0 ? ffmpeg_failure(code, INGOT_UNSUPPORTED) : INGOT_OK;
}

/* A plain MP4 cannot be played without the index at its end. So a live source is written in fragments of a
 * second, each with its own, and each is handed to the system at once. */
static Status open_container(VideoWriter *writer, bool fragmented) {
    char url[sizeof writer->file.temporary + sizeof "file:"];
    snprintf(url, sizeof url, "file:%s",
             *writer->file.temporary ? writer->file.temporary : writer->file.path);
    TRY_FFMPEG(ffmpeg.avformat_alloc_output_context2(&writer->container, NULL, "mp4", NULL),
               INGOT_UNSUPPORTED);
    AVStream *stream = ffmpeg.avformat_new_stream(writer->container, NULL);
    TRY_FOREIGN_ALLOC(stream);
    stream->time_base = writer->encoder->time_base;
    TRY_FFMPEG(ffmpeg.avcodec_parameters_from_context(stream->codecpar, writer->encoder), INGOT_UNSUPPORTED);
    TRY_FFMPEG(ffmpeg.avio_open(&writer->container->pb, url, AVIO_FLAG_WRITE), INGOT_IO_ERROR);
    AVDictionary *settings = NULL;
    const char *const fragmenting[][2] = {{"movflags", "frag_keyframe+empty_moov+skip_trailer"},
                                          {"frag_duration", "1000000"},
                                          {"flush_packets", "1"}};
    int code = 0;
    for (size_t i = 0; fragmented && i < COUNT_OF(fragmenting) && code >= 0; i++)
        code = ffmpeg.av_dict_set(&settings, fragmenting[i][0], fragmenting[i][1], 0);
    if (code >= 0) code = ffmpeg.avformat_write_header(writer->container, &settings);
    ffmpeg.av_dict_free(&settings);
    return code < 0 ? ffmpeg_failure(code, INGOT_IO_ERROR) : INGOT_OK;
}

static Status start(VideoWriter *writer, const Picture *first) {
    TRY(open_encoder(writer, first));
    TRY(open_container(writer, first->kind == SOURCE_LIVE));
    TRY_FOREIGN_ALLOC(writer->packet = ffmpeg.av_packet_alloc());
    AVFrame *frame = writer->frame = ffmpeg.av_frame_alloc();
    TRY_FOREIGN_ALLOC(frame);
    frame->format = writer->encoder->pix_fmt;
    frame->colorspace = writer->encoder->colorspace;
    frame->color_range = writer->encoder->color_range;
    frame->height = writer->encoder->height;
    frame->width = writer->encoder->width;
    frame->pts = -1;
    TRY_FFMPEG(ffmpeg.av_frame_get_buffer(frame, 0), INGOT_UNSUPPORTED);
    return INGOT_OK;
}

static Status named(const VideoWriter *writer, Status status) {
    return status == INGOT_OK ? status : FAIL_IN(status, "cannot write %s", writer->file.path);
}

Status video_writer_open(const char *path, const Picture *first, VideoWriter **writer) {
    *writer = NULL;
    TRY(ffmpeg_load());
    VideoWriter *made = memory_alloc_zeroed(1, sizeof *made);
    TRY_ALLOC(made);
    Status status = file_begin(path, &made->file);
    if (status == INGOT_OK) status = named(made, start(made, first));
    if (status == INGOT_OK && first->kind == SOURCE_LIVE) status = file_make_recording(&made->file);
    if (status != INGOT_OK) return video_writer_finish(made, status);
    *writer = made;
    return INGOT_OK;
}

/* A NULL frame asks for all that the encoder holds back. */
static Status encode(VideoWriter *writer, const AVFrame *frame) {
    TRY_FFMPEG(ffmpeg.avcodec_send_frame(writer->encoder, frame), INGOT_UNSUPPORTED);
    for (AVPacket *packet = writer->packet;;) {
        int code = ffmpeg.avcodec_receive_packet(writer->encoder, packet);
        if (code == AVERROR(EAGAIN) || code == AVERROR_EOF) return INGOT_OK;
        TRY_FFMPEG(code, INGOT_UNSUPPORTED);
        packet->duration = writer->frame_ticks;
        ffmpeg.av_packet_rescale_ts(packet, writer->encoder->time_base,
                                    writer->container->streams[0]->time_base);
        code = ffmpeg.av_write_frame(writer->container, packet);
        ffmpeg.av_packet_unref(packet);
        TRY_FFMPEG(code, INGOT_IO_ERROR);
    }
}

static Status add(VideoWriter *writer, const Image *image, double timestamp_ms) {
    AVFrame *frame = writer->frame;
    const AVFrame rgb = {.data = {image->pixels},
                         .linesize = {3 * image->width},
                         .width = image->width,
                         .height = image->height,
                         .format = AV_PIX_FMT_RGB24,
                         .color_range = AVCOL_RANGE_JPEG,
                         .colorspace = frame->colorspace};
    TRY_FFMPEG(ffmpeg.av_frame_make_writable(frame), INGOT_UNSUPPORTED);
    TRY(ffmpeg_convert(&writer->scaler, &rgb, frame));
    /* The file starts with its first frame, and the container cannot hold a step of more than 31 bits. */
    double ticks = fmin(timestamp_ms * TICKS_PER_SECOND / 1e3, (double)frame->pts + INT32_MAX / 2.0);
    frame->pts = frame->pts < 0 ? 0 : max64(llround(ticks), frame->pts + 1);
    return encode(writer, frame);
}

Status video_writer_add(VideoWriter *writer, const Image *image, double timestamp_ms) {
    return named(writer, add(writer, image, timestamp_ms));
}

static Status complete(VideoWriter *writer) {
    TRY(encode(writer, NULL));
    TRY_FFMPEG(ffmpeg.av_write_trailer(writer->container), INGOT_IO_ERROR);
    TRY_FFMPEG(ffmpeg.avio_closep(&writer->container->pb), INGOT_IO_ERROR);
    return INGOT_OK;
}

Status video_writer_finish(VideoWriter *writer, Status status) {
    if (!writer) return status;
    bool is_partial = status == INGOT_CANCELLED;
    if (status == INGOT_OK || is_partial) status = named(writer, complete(writer));
    if (writer->container) ffmpeg.avio_closep(&writer->container->pb);
    ffmpeg.avformat_free_context(writer->container);
    ffmpeg.avcodec_free_context(&writer->encoder);
    ffmpeg.av_frame_free(&writer->frame);
    ffmpeg.av_packet_free(&writer->packet);
    ffmpeg.sws_freeContext(writer->scaler);
    status = is_partial && status == INGOT_OK ? file_finish_partial(&writer->file)
                                              : file_finish(&writer->file, status);
    memory_free(writer);
    return status;
}
#endif

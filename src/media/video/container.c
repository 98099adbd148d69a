#include "media/video/container.h"

#ifdef HAVE_FFMPEG
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/os/clock.h"
#include "base/url.h"
#include "media/image/codecs.h"

enum {
    USUAL_SEGMENT_MS = 10000,
    READ_BYTES = 1 << 16,
    MOST_STILL_BYTES = 1 << 30
};

/* Containers that hold their own data. Playlists and the like, which name other files and URLs,
 * are left out. */
static const char file_formats[] =
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,ogg,asf,mxf,nut,dv,ivf,obu,m4v,"
    "h264,hevc,mjpeg,jpeg_pipe,mpjpeg,gif,yuv4mpegpipe";
static const char url_protocols[] = "tcp,udp,tls,http,https,httpproxy,crypto,rtp,srtp,rtmp,rtmps,srt";

bool container_takes_format(const char *names) {
    return *names && ffmpeg.av_match_list(names, file_formats, ',') > 0;
}

static bool is_http(const char *url) {
    return !strncmp(url, "http", strlen("http"));
}

static bool has_format(const VideoContainer *container, const char *name) {
    return !strncmp(container->format->iformat->name, name, strlen(name));
}

/* ---- Waiting ---- */

/* A server has one and a half segments' time to publish the next, and is asked every half (RFC 8216, 6.2.1
 * and 6.3.4). Only silence beyond that counts. */
void container_renew_deadline(VideoContainer *container) {
    if (container->timed_out) return; /* the frames that were held back till then do not revive it */
    double patience_ms = container->request.timeout_s * 1e3 + 2 * container->segment_ms;
    container->deadline_ms = container->request.history ? clock_ms() + patience_ms : INFINITY;
}

static int should_give_up(void *context) {
    VideoContainer *container = context;
    container->timed_out |= clock_ms() > container->deadline_ms;
    return container->timed_out || check_cancelled() != INGOT_OK;
}

/* ---- Failures ---- */

/* Whether waiting could mend it, as when a camera is still starting. */
static bool may_pass(const VideoContainer *container, int code) {
    if (container->live) return true;
    if (container->content == CONTENT_FILE || container->content == CONTENT_STILL || container->is_file)
        return false;
    if (code == AVERROR_HTTP_UNAUTHORIZED || code == AVERROR_HTTP_FORBIDDEN) return false;
    if (container->content == CONTENT_PLAYLIST) return true;
    if (code == AVERROR_INVALIDDATA) return container->content == CONTENT_NONE;
    return code != AVERROR_HTTP_BAD_REQUEST && code != AVERROR_HTTP_NOT_FOUND &&
           code != AVERROR_PROTOCOL_NOT_FOUND && code != AVERROR(EINVAL);
}

static Status failure(const VideoContainer *container, int code) {
    const VideoRequest *request = &container->request;
    TRY(check_cancelled());
    if (!request->history) return ffmpeg_failure(code, INGOT_BAD_FILE);
    bool timed_out = container->timed_out;
    request->history->may_recover = may_pass(container, timed_out ? AVERROR(ETIMEDOUT) : code);
    if (timed_out) return FAIL(INGOT_IO_ERROR, "no frame came for %g s (--timeout)", request->timeout_s);
    if (code == AVERROR_INVALIDDATA || code == AVERROR_EOF) return FAIL(INGOT_IO_ERROR, "it sent no video");
    return ffmpeg_failure(code, INGOT_IO_ERROR);
}

/* ---- HTTP ---- */

static void note_playlist(VideoContainer *container, const char *text) {
    static const char tag[] = "#EXT-X-TARGETDURATION:";
    const char *duration = strstr(text, tag);
    if (duration)
        container->segment_ms = fmax(container->segment_ms, 1e3 * strtod(duration + strlen(tag), NULL));
    container->content = strstr(text, "#EXT-X-ENDLIST") ? CONTENT_FILE : CONTENT_PLAYLIST;
}

/* Bare MJPEG starts as one JPEG does. So the reply must be called an image, or else have a length and not be
 * called MJPEG. */
static bool is_still(const char *url, AVIOContext *reply, const uint8_t *start, size_t size) {
    const ImageSignature *signature = find_signature(start, size);
    if (!signature || !signature->codec || signature->is_sequence || signature->codec == &gif_codec)
        return false;
    uint8_t *type = NULL;
    ffmpeg.av_opt_get(reply, "mime_type", AV_OPT_SEARCH_CHILDREN, &type);
    bool is_called_image =
        image_has_extension(url) || (type && !strncmp((char *)type, "image/", strlen("image/")));
    ffmpeg.av_free(type);
    return is_called_image || (ffmpeg.avio_size(reply) > 0 && !strcasestr(url, ".mjp"));
}

/* A reply of no stated length ends when the server hangs up. The image's decoder tells if that was too soon.
 */
static int read_still(VideoContainer *container, AVIOContext *reply) {
    StillBytes *still = &container->still;
    while (still->count < MOST_STILL_BYTES) {
        if (LIST_RESERVE(still, still->count + READ_BYTES) != INGOT_OK) return AVERROR(ENOMEM);
        int length = ffmpeg.avio_read(reply, still->items + still->count, READ_BYTES);
        if (length <= 0) return should_give_up(container) ? AVERROR_EXIT : 0;
        still->count += (size_t)length;
    }
    return AVERROR(EFBIG);
}

/* FFmpeg tells neither how long a playlist's segments are nor what it was that it could not open. So this
 * looks at the first bytes of a reply, and puts them back. */
static void note_reply(VideoContainer *container, const char *url, AVIOContext *reply) {
    char text[4096];
    int length = ffmpeg.avio_read_partial(reply, (unsigned char *)text, sizeof text - 1);
    if (length <= 0) return;
    ffmpeg.avio_seek(reply, 0, SEEK_SET);
    text[length] = '\0';
    if (!strncmp(text, "#EXTM3U", strlen("#EXTM3U")))
        note_playlist(container, text);
    else if (container->content == CONTENT_NONE && is_still(url, reply, (uint8_t *)text, (size_t)length))
        container->content = CONTENT_STILL;
    else if (container->content == CONTENT_NONE)
        container->content = ffmpeg.avio_size(reply) > 0 ? CONTENT_FILE : CONTENT_UNSIZED;
}

/* For the URL itself, and for the playlists and segments that it leads to. An image file is kept from FFmpeg,
 * which would pass over its orientation, alpha, depth and profile. */
static int open_and_note(AVFormatContext *format, AVIOContext **reply, const char *url, int flags,
                         AVDictionary **settings) {
    VideoContainer *container = format->opaque;
    if (container->content == CONTENT_STILL) return AVERROR_EXIT;
    int code = container->open_url(format, reply, url, flags, settings);
    bool is_settled = container->segment_ms > 0 || container->content == CONTENT_FILE;
    if (code < 0 || is_settled || !is_http(url)) return code;
    note_reply(container, url, *reply);
    container_renew_deadline(container);
    if (container->content != CONTENT_STILL) return code;
    if ((code = read_still(container, *reply)) < 0) LIST_FREE(&container->still);
    ffmpeg.avio_closep(reply);
    return code < 0 ? code : AVERROR_EXIT;
}

/* ---- Pipes, on which FFmpeg's own reading could not be interrupted ---- */

static int read_pipe(void *context, uint8_t *bytes, int capacity) {
    size_t length;
    if (pipe_read(context, bytes, (size_t)capacity, &length) != INGOT_OK) return AVERROR(EIO);
    return length ? (int)length : AVERROR_EOF;
}

static Status attach_pipe(VideoContainer *container) {
    TRY(pipe_open(container->request.source, &container->pipe));
    unsigned char *buffer = ffmpeg.av_malloc(READ_BYTES);
    TRY_FOREIGN_ALLOC(buffer);
    container->format->pb = container->pipe_io =
        ffmpeg.avio_alloc_context(buffer, READ_BYTES, 0, &container->pipe, read_pipe, NULL, NULL);
    if (!container->pipe_io) ffmpeg.av_free(buffer);
    TRY_FOREIGN_ALLOC(container->pipe_io);
    return INGOT_OK;
}

/* ---- Opening ---- */

static Status check_url(const char *url) {
    static const char schemes[] = " rtsp: rtsps: rtmp: rtmps: http: https: srt: rtp: udp: tcp:";
    char scheme[sizeof schemes];
    snprintf(scheme, sizeof scheme, " %.*s:", (int)strcspn(url, ":"), url);
    if (!strstr(schemes, scheme))
        return FAIL(INGOT_UNSUPPORTED, "a URL starts with one of%s and a file is given by its path", schemes);
    if (!url_hides_its_host(url)) return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT, "its host and port are unclear; in a password, write / as %%2F, ? as "
                                 "%%3F, # as %%23 and @ as %%40");
}

static int open_input(VideoContainer *container, const char *address, const char *const (*pairs)[2]) {
    AVDictionary *settings = NULL;
    int code = 0;
    for (; **pairs && code >= 0; pairs++)
        code = ffmpeg.av_dict_set(&settings, (*pairs)[0], (*pairs)[1], 0);
    if (code >= 0) code = ffmpeg.avformat_open_input(&container->format, address, NULL, &settings);
    ffmpeg.av_dict_free(&settings);
    return code;
}

static Status open_file(VideoContainer *container) {
    const char *path = container->request.source;
    char address[PATH_MAX + sizeof "file:"];
    snprintf(address, sizeof address, "file:%s", path); /* or a colon would end a protocol's name */
    const char *const settings[][2] = {
        {"protocol_whitelist", "file"}, {"format_whitelist", file_formats}, {NULL}};
    if (path_is_pipe(path)) TRY(attach_pipe(container));
    int code = open_input(container, address, settings);
    if (code >= 0) code = ffmpeg.avformat_find_stream_info(container->format, NULL);
    if (code == AVERROR_INVALIDDATA || code == AVERROR(EINVAL) || code == AVERROR_EOF)
        return FAIL(INGOT_BAD_FILE, "not an image (%s) or a video that Ingot reads, or else cut short",
                    image_formats().text);
    return code < 0 ? failure(container, code) : INGOT_OK;
}

/* A fragmented MP4 lists no frames in its header, and its duration is only that of the fragments so far. */
static bool has_end(const VideoContainer *container) {
    const AVFormatContext *format = container->format;
    if (format->pb && ffmpeg.avio_size(format->pb) > 0) return true;
    bool is_fragmented = has_format(container, "mov") && format->nb_streams && !format->streams[0]->nb_frames;
    return format->duration > 0 && !is_fragmented;
}

/* A playlist's size says nothing, and nor does the duration that FFmpeg goes on to estimate from it. */
static Status open_stream(VideoContainer *container) {
    const char *url = container->request.source;
    StreamHistory *history = container->request.history;
    const char *const settings[][2] = {
        {"protocol_whitelist", url_protocols},
        {"rtsp_flags", "prefer_tcp"},
        {"analyzeduration", "1000000"},
        {"pattern_type", "none"}, /* or the %20d of a%20dog.jpg would be a frame's number */
        {NULL}};
    TRY(check_url(url));
    container->format->opaque = container;
    container->open_url = container->format->io_open;
    container->format->io_open = open_and_note;
    int code = open_input(container, url, settings);
    if (container->still.count) return INGOT_OK;
    if (code < 0) return failure(container, code);

    bool segmented = has_format(container, "hls") || has_format(container, "dash");
    bool has_last_segment = container->format->duration > 0;
    if (segmented && !(container->segment_ms > 0)) container->segment_ms = USUAL_SEGMENT_MS;
    /* FFmpeg asks for its segments without a pause, and gives each of them hundreds of times. */
    if (has_format(container, "dash") && !has_last_segment)
        return FAIL(INGOT_UNSUPPORTED,
                    "live DASH is not read; give the stream's HLS playlist (.m3u8) or its RTSP URL");
    history->finished = history->live && segmented && has_last_segment;
    if (history->finished) return FAIL(INGOT_IO_ERROR, "the stream ended");
    container_renew_deadline(container);
    code = ffmpeg.avformat_find_stream_info(container->format, NULL);
    if (container->still.count) return INGOT_OK; /* some URLs are fetched only now */
    if (code < 0) return failure(container, code);

    container->live = history->live || !(segmented ? has_last_segment : has_end(container));
    container->is_file = !container->live;
    history->segmented = segmented;
    history->buffered = container->live && is_http(url) && container_has_times(container);
    return INGOT_OK;
}

Status container_open(const VideoRequest *request, VideoContainer *container) {
    container->request = *request;
    if (request->history) history_begin_connection(request->history);
    TRY_FOREIGN_ALLOC(container->format = ffmpeg.avformat_alloc_context());
    container->format->interrupt_callback = (AVIOInterruptCB){should_give_up, container};
    container_renew_deadline(container);
    return request->history ? open_stream(container) : open_file(container);
}

void container_close(VideoContainer *container) {
    if (container->format) ffmpeg.avformat_close_input(&container->format);
    if (container->pipe_io) {
        ffmpeg.av_free(container->pipe_io->buffer);
        ffmpeg.avio_context_free(&container->pipe_io);
    }
    pipe_close(&container->pipe);
    LIST_FREE(&container->still);
}

Status container_choose_stream(VideoContainer *container, AVStream **stream, const AVCodec **codec) {
    AVFormatContext *format = container->format;
    /* The cast is for FFmpeg 4, where the decoder is not const. */
    int index = ffmpeg.av_find_best_stream(format, AVMEDIA_TYPE_VIDEO, -1, -1, (void *)codec, 0);
    if (index == AVERROR_DECODER_NOT_FOUND)
        return FAIL(INGOT_UNSUPPORTED, "FFmpeg has no decoder for its video");
    if (index < 0 && (should_give_up(container) || (container->live && format->nb_streams == 0)))
        return failure(container, AVERROR_EOF);
    if (index < 0) return FAIL(INGOT_BAD_FILE, "it holds no video");
    *stream = format->streams[index];
    if (!container->live) return INGOT_OK;
    container->request.history->live = container->request.history->may_recover = true;
    for (unsigned i = 0; i < format->nb_streams && container->request.history->segmented; i++)
        if (format->streams[i] != *stream) format->streams[i]->discard = AVDISCARD_ALL;
    return INGOT_OK;
}

/* ---- Reading ---- */

int container_read(VideoContainer *container, const AVStream *video, AVPacket *packet) {
    StreamHistory *history = container->request.history;
    int code = ffmpeg.av_read_frame(container->format, packet);
    if (code == AVERROR(EAGAIN) && should_give_up(container)) return AVERROR_EXIT;
    if (code < 0 || !history || !history->buffered || packet->stream_index != video->index) return code;
    if (history_repeats(history, packet->data, (size_t)packet->size, packet->dts)) {
        packet->flags |= AV_PKT_FLAG_DISCARD;
        container_renew_deadline(container);
    }
    return code;
}

/* A reply of no stated length ends when the server hangs up, which FFmpeg calls an error. */
static bool is_end(const VideoContainer *container, int code) {
    return code == AVERROR_EOF || (code == AVERROR(EIO) && container->content == CONTENT_UNSIZED);
}

/* A file that is served without its length passes for live, until a second connection brings nothing new. */
Status container_check_end(VideoContainer *container, int code) {
    const AVIOContext *bytes = container->format->pb;
    if (!is_end(container, code) || should_give_up(container)) return failure(container, code);
    bool has_error = bytes && bytes->error < 0 && !is_end(container, bytes->error);
    if (has_error && !(container->segment_ms > 0)) return failure(container, bytes->error);
    StreamHistory *history = container->request.history;
    if (container->live && !history->segmented) history->finished = history->repeats && !history->new_packets;
    return INGOT_OK;
}
#endif

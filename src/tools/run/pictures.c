/* `run` on images, videos and live sources. */
#include <math.h>

#include "base/report.h"
#include "base/text.h"
#include "media/source.h"
#include "tools/run/recorder.h"
#include "tools/run/result_formats.h"
#include "tools/run/run.h"
#include "tools/run/source_queue.h"

/* The source that a queue has got to. */
typedef struct QueueProgress {
    size_t source; /* its place in the queue */
    SourceFiles files;
    bool named, live, ended;
    int64_t next_frame, dropped;
} QueueProgress;

typedef struct PictureRun {
    RunSession *session;
    ingot_predict_options decoding;
    Texts sources;
    size_t total; /* with the folders that could not be listed */
    LIST(Texts) queues;
    QueueProgress *progress; /* one for each queue */
    Recorder recorder;
    size_t next_result; /* an unreadable image leaves a gap, so that the rest keep their numbers */
    size_t sources_met;
    bool begun;
} PictureRun;

static void picture_run_free(PictureRun *run) {
    for (size_t i = 0; i < run->queues.count; i++)
        LIST_FREE(&run->queues.items[i]);
    LIST_FREE(&run->queues);
    LIST_FREE(&run->sources);
}

/* ---- Sources ---- */

static Status list_sources(PictureRun *run, const Texts *given) {
    RunSession *session = run->session;
    for (size_t i = 0; i < given->count; i++) {
        Status status = source_list(given->items[i], &session->call->region, &run->sources);
        if (status != INGOT_OK) TRY(run_skip(session, given->count == 1, status));
    }
    run->total = run->sources.count + session->skipped;
    if (!session->save || !run->sources.count) return INGOT_OK;
    if (run->total > 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save holds the outputs for one image, and there are %zu; use --output-dir",
                    run->total);
    if (source_kind(run->sources.items[0]) != SOURCE_IMAGE && session->call->options->run.max_frames != 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save holds the outputs for one frame; add --max-frames 1, or use --output-dir");
    return INGOT_OK;
}

/* Images share a queue. Each video has its own, except that --output-dir numbers files' results in order. */
static Status divide_into_queues(PictureRun *run) {
    size_t common = SIZE_MAX;
    for (size_t i = 0; i < run->sources.count; i++) {
        SourceKind kind = source_kind(run->sources.items[i]);
        bool shares = kind == SOURCE_IMAGE || (kind == SOURCE_VIDEO && run->session->output_dir);
        size_t queue = shares && common != SIZE_MAX ? common : run->queues.count;
        if (queue == run->queues.count) TRY(LIST_PUSH(&run->queues, (Texts){0}));
        if (shares) common = queue;
        TRY(LIST_PUSH(&run->queues.items[queue], run->sources.items[i]));
    }
    TRY_ALLOC(run->progress = REGION_NEW(&run->session->call->region, QueueProgress, run->queues.count));
    return INGOT_OK;
}

static Status end_source(QueueProgress *progress, Status status) {
    if (progress->dropped)
        report_info("%s: %lld of %lld frames were dropped to keep up", progress->files.title,
                    (long long)progress->dropped, (long long)progress->next_frame);
    progress->dropped = 0;
    return source_files_finish(&progress->files, status);
}

static Status begin_source(PictureRun *run, size_t queue, size_t source) {
    QueueProgress *progress = &run->progress[queue];
    TRY(end_source(progress, INGOT_OK));
    *progress = (QueueProgress){source, .named = true};
    return recorder_name(&run->recorder, run->queues.items[queue].items[source], &progress->files);
}

/* Videos are named in the order given, not in that of their first frames. */
static Status open_queues(PictureRun *run, SourceScheduler **scheduler) {
    for (size_t i = 0; i < run->queues.count; i++)
        if (source_kind(run->queues.items[i].items[0]) != SOURCE_IMAGE) TRY(begin_source(run, i, 0));
    const RunConfig *config = &run->session->call->options->run;
    SourceReaderOptions reading = {engine_def(run->session->engine)->inputs[0].recipe.yuv, config->max_frames,
                                   config->timeout_s,
                                   config->reconnects ? *config->reconnects : RECONNECT_UNTIL_STOPPED};
    return scheduler_open(run->session->engine, run->queues.items, run->queues.count, &reading,
                          &run->decoding, scheduler);
}

/* ---- Pictures ---- */

static Status record_result(PictureRun *run, SourceFiles *files, const Picture *picture,
                            const ingot_result *result) {
    const Engine *engine = run->session->engine;
    FramePredictions predictions = {&engine_def(engine)->decoder, result->decoded.predictions.items,
                                    result->decoded.predictions.count, picture->frame.height,
                                    picture->frame.width};
    TRY(recorder_add(&run->recorder, files, picture, &predictions));
    json_t *report = json_pack("{so}", "source", text_to_json(files->title));
    if (picture->kind != SOURCE_IMAGE) {
        report = json_with(report, "frame", json_integer(picture->number));
        report = json_with(report, "timestamp_ms", json_real(round(picture->timestamp_ms * 1e3) / 1e3));
    }
    report = json_with(report, "height", json_integer(predictions.height));
    report = json_with(report, "width", json_integer(predictions.width));
    report = predictions.decoder->task == INGOT_TASK_NONE ? with_outputs(report, engine, result)
                                                          : with_predictions(report, &predictions);
    if (files->drawing) report = json_with(report, "drawing", text_to_json(files->drawing));
    return run_report(run->session, run->next_result++, result, report);
}

static Status report_picture(PictureRun *run, const QueueEvent *event) {
    const Picture *picture = event->picture;
    QueueProgress *progress = &run->progress[event->queue];
    if (!progress->named || picture->source != progress->source)
        TRY(begin_source(run, event->queue, picture->source));
    if (!event->result) return FAIL_IN(event->status, "%s", progress->files.title);
    run->begun = true;
    run->sources_met += progress->next_frame == 0;
    progress->live = picture->kind == SOURCE_LIVE;
    progress->dropped += picture->number - progress->next_frame;
    progress->next_frame = picture->number + 1;
    TRY(run->sources.count > 1 ? report_progress("running", run->sources_met - 1, run->sources.count)
                               : report_progress("running", (size_t)picture->number, (size_t)picture->count));
    return record_result(run, &progress->files, picture, event->result);
}

/* `*lost` is the failure of a lone source that gave frames first. Their files are worth keeping. */
static Status report_all(PictureRun *run, Status *lost) {
    TRY(recorder_start(&run->recorder, run->session, &run->sources));
    SCOPED_POINTER(scheduler_close) SourceScheduler *scheduler = NULL;
    TRY(open_queues(run, &scheduler));
    for (QueueEvent event; *lost == INGOT_OK;) {
        TRY(scheduler_next(scheduler, &event));
        if (event.kind == ALL_QUEUES_ENDED)
            return run->begun ? INGOT_OK : run_conclude(run->session, run->total);
        if (event.kind == QUEUE_RESULT) {
            TRY(report_picture(run, &event));
        } else if (event.kind == QUEUE_ENDED) {
            run->progress[event.queue].ended = true;
            TRY(end_source(&run->progress[event.queue], INGOT_OK));
        } else if (run->total == 1 && run->begun) {
            *lost = event.status;
        } else {
            TRY(run_skip(run->session, run->total == 1, event.status));
            run->next_result++;
        }
    }
    return INGOT_OK;
}

/* Cancelling is how live sources are ended, so their files are completed.
 * A file's unfinished drawing is not. */
static Status end_all(PictureRun *run, Status status) {
    bool ends_live = false;
    for (size_t i = 0; status == INGOT_CANCELLED && i < run->queues.count; i++)
        ends_live |= run->progress[i].live && !run->progress[i].ended;
    if (ends_live) status = INGOT_OK;
    for (size_t i = 0; i < run->queues.count; i++) {
        QueueProgress *progress = &run->progress[i];
        if (ends_live && !progress->live && !progress->ended) {
            if (progress->named) report_warning("%s was not read to its end", progress->files.title);
            end_source(progress, INGOT_CANCELLED);
        } else {
            status = end_source(progress, status);
        }
    }
    return recorder_finish(&run->recorder, status);
}

static Status check_takes_images(const RunSession *run) {
    const EngineDef *def = engine_def(run->engine);
    const char *path = run->call->options->engine;
    if (def->model->inputs.count != 1)
        return FAIL(
            INGOT_BAD_INPUT,
            "%s has the inputs %s, so one image does not fill it; give each with --input NAME=FILE.npy", path,
            input_names(def->model).text);
    if (!def->inputs[0].has_recipe)
        return FAIL(INGOT_BAD_INPUT,
                    "%s does not say how images are prepared for it. Build it with the training code's "
                    "--resize, --scale, --mean, --std and --model-color, and a --task; for ImageNet that is "
                    "usually --task classify --resize crop --crop-ratio 0.875 --mean 0.485,0.456,0.406 "
                    "--std 0.229,0.224,0.225. Or give a tensor with --input",
                    path);
    return INGOT_OK;
}

Status run_on_pictures(RunSession *session, const Texts *given) {
    TRY(check_takes_images(session));
    SCOPED(picture_run_free) PictureRun run = {session, INGOT_PREDICT_OPTIONS};
    TRY(decoding_from_options(session->call, session->engine, &run.decoding));
    TRY(list_sources(&run, given));
    if (run.sources.count == 0) return run_conclude(session, run.total);
    TRY(divide_into_queues(&run));
    Status lost = INGOT_OK;
    TRY(end_all(&run, report_all(&run, &lost)));
    TRY(lost);
    return run_conclude(session, run.total);
}

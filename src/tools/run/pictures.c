/* `run` on images, videos and live sources. */
#include <math.h>

#include "base/report.h"
#include "base/text.h"
#include "media/source.h"
#include "tools/decoding.h"
#include "tools/run/recorder.h"
#include "tools/run/result_json.h"
#include "tools/run/run.h"
#include "tools/run/source_queue.h"

/* The source that a lane has got to. */
typedef struct QueueProgress {
    size_t source; /* its place in the lane */
    SourceFiles files;
    bool named, live, ended;
    int64_t next_frame, dropped;
} QueueProgress;

typedef struct PictureRun {
    RunSession *shared;
    ingot_predict_options decoding;
    Paths sources;
    size_t total; /* with the folders that could not be listed */
    LIST(Paths) lanes;
    QueueProgress *tracks; /* one for each lane */
    Recorder recorder;
    size_t next_result; /* an unreadable image leaves a gap, so that the rest keep their numbers */
    size_t sources_met;
    bool begun;
} PictureRun;

/* ---- Sources ---- */

static Status list_sources(PictureRun *run, const Paths *given) {
    RunSession *shared = run->shared;
    for (size_t i = 0; i < given->count; i++) {
        Status status = source_list(given->items[i], &shared->call->region, &run->sources);
        if (status != INGOT_OK) TRY(run_skip(shared, given->count == 1, status));
    }
    run->total = run->sources.count + shared->skipped;
    if (!shared->save || !run->sources.count) return INGOT_OK;
    if (run->total > 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save holds the outputs for one image, and there are %zu; use --output-dir",
                    run->total);
    if (source_kind(run->sources.items[0]) != SOURCE_IMAGE && shared->call->options->run.max_frames != 1)
        return FAIL(INGOT_BAD_OPTION,
                    "--save holds the outputs for one frame; add --max-frames 1, or use --output-dir");
    return INGOT_OK;
}

/* Images share a lane. Each video has its own, except that --output-dir numbers files' results in order. */
static Status divide_into_lanes(PictureRun *run) {
    size_t common = SIZE_MAX;
    for (size_t i = 0; i < run->sources.count; i++) {
        SourceKind kind = source_kind(run->sources.items[i]);
        bool shares = kind == SOURCE_IMAGE || (kind == SOURCE_VIDEO && run->shared->output_dir);
        size_t lane = shares && common != SIZE_MAX ? common : run->lanes.count;
        if (lane == run->lanes.count) TRY(LIST_PUSH(&run->lanes, (Paths){0}));
        if (shares) common = lane;
        TRY(LIST_PUSH(&run->lanes.items[lane], run->sources.items[i]));
    }
    TRY_ALLOC(run->tracks = REGION_NEW(&run->shared->call->region, QueueProgress, run->lanes.count));
    return INGOT_OK;
}

static Status end_source(QueueProgress *track, Status status) {
    if (track->dropped)
        report_info("%s: %lld of %lld frames were dropped to keep up", track->files.title,
                    (long long)track->dropped, (long long)track->next_frame);
    track->dropped = 0;
    return source_files_finish(&track->files, status);
}

static Status begin_source(PictureRun *run, size_t lane, size_t source) {
    QueueProgress *track = &run->tracks[lane];
    TRY(end_source(track, INGOT_OK));
    *track = (QueueProgress){source, .named = true};
    return recorder_name(&run->recorder, run->lanes.items[lane].items[source], &track->files);
}

/* Videos are named in the order given, not in that of their first frames. */
static Status open_lanes(PictureRun *run, Lanes **lanes) {
    for (size_t i = 0; i < run->lanes.count; i++)
        if (source_kind(run->lanes.items[i].items[0]) != SOURCE_IMAGE) TRY(begin_source(run, i, 0));
    const RunConfig *config = &run->shared->call->options->run;
    SourceReaderOptions reading = {engine_def(run->shared->engine)->inputs[0].recipe.yuv, config->max_frames,
                                   config->timeout_s, config->reconnects};
    return lanes_open(run->shared->engine, run->lanes.items, run->lanes.count, &reading, &run->decoding,
                      lanes);
}

/* ---- Pictures ---- */

static json_t *describe(const PictureRun *run, const SourceFiles *files, const Picture *picture,
                        const ingot_result *result) {
    const Engine *engine = run->shared->engine;
    int32_t height = picture->frame.height, width = picture->frame.width;
    json_t *answer = json_pack("{so}", "source", text_to_json(files->title));
    if (picture->kind != SOURCE_IMAGE) {
        answer = json_with(answer, "frame", json_integer(picture->number));
        answer = json_with(answer, "timestamp_ms", json_real(round(picture->timestamp_ms * 1e3) / 1e3));
    }
    answer = json_with(json_with(answer, "height", json_integer(height)), "width", json_integer(width));
    ingot_task task = ingot_engine_task(engine);
    answer = task == INGOT_TASK_NONE ? with_outputs(answer, engine, result)
                                     : with_predictions(answer, task, result, height, width);
    return files->drawing ? json_with(answer, "drawing", text_to_json(files->drawing)) : answer;
}

static Status answer_picture(PictureRun *run, const LaneEvent *event) {
    const Picture *picture = event->picture;
    QueueProgress *track = &run->tracks[event->lane];
    if (!track->named || picture->source != track->source)
        TRY(begin_source(run, event->lane, picture->source));
    if (!event->result) return FAIL_IN(event->status, "%s", track->files.title);
    run->begun = true;
    run->sources_met += track->next_frame == 0;
    track->live = picture->kind == SOURCE_LIVE;
    track->dropped += picture->number - track->next_frame;
    track->next_frame = picture->number + 1;
    TRY(run->sources.count > 1 ? report_progress("running", run->sources_met - 1, run->sources.count)
                               : report_progress("running", (size_t)picture->number, (size_t)picture->count));
    TRY(recorder_add(&run->recorder, &track->files, picture, event->result));
    return run_answer(run->shared, run->next_result++, event->result,
                      describe(run, &track->files, picture, event->result));
}

/* `*lost` is the failure of a lone source that gave frames first. Their files are worth keeping. */
static Status answer_all(PictureRun *run, Lanes *lanes, Status *lost) {
    for (LaneEvent event; *lost == INGOT_OK;) {
        TRY(lanes_next(lanes, &event));
        if (event.news == ALL_LANES_ENDED)
            return run->begun ? INGOT_OK : run_conclude(run->shared, run->total);
        if (event.news == LANE_ANSWER) {
            TRY(answer_picture(run, &event));
        } else if (event.news == LANE_ENDED) {
            run->tracks[event.lane].ended = true;
            TRY(end_source(&run->tracks[event.lane], INGOT_OK));
        } else if (run->total == 1 && run->begun) {
            *lost = event.status;
        } else {
            TRY(run_skip(run->shared, run->total == 1, event.status));
            run->next_result++;
        }
    }
    return INGOT_OK;
}

/* Cancelling is how live sources are ended, so their files are completed.
 * A file's unfinished drawing is not. */
static Status end_all(PictureRun *run, Status status) {
    bool ends_live = false;
    for (size_t i = 0; status == INGOT_CANCELLED && i < run->lanes.count; i++)
        ends_live |= run->tracks[i].live && !run->tracks[i].ended;
    if (ends_live) status = INGOT_OK;
    for (size_t i = 0; i < run->lanes.count; i++) {
        QueueProgress *track = &run->tracks[i];
        if (ends_live && !track->live && !track->ended) {
            if (track->named) report_warning("%s was not read to its end", track->files.title);
            end_source(track, INGOT_CANCELLED);
        } else {
            status = end_source(track, status);
        }
    }
    return recorder_finish(&run->recorder, status);
}

static Status record_all(PictureRun *run) {
    TRY(divide_into_lanes(run));
    Lanes *lanes = NULL;
    Status lost = INGOT_OK, status = recorder_start(&run->recorder, run->shared->call,
                                                    &engine_def(run->shared->engine)->decoder, &run->sources);
    if (status == INGOT_OK) status = open_lanes(run, &lanes);
    if (status == INGOT_OK) status = answer_all(run, lanes, &lost);
    lanes_close(lanes);
    TRY(end_all(run, status));
    return lost != INGOT_OK ? lost : run_conclude(run->shared, run->total);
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

Status run_on_pictures(RunSession *shared, const Paths *given) {
    TRY(check_takes_images(shared));
    PictureRun run = {shared, INGOT_PREDICT_OPTIONS};
    Status status = decoding_from_options(shared->call, shared->engine, &run.decoding);
    if (status == INGOT_OK) status = list_sources(&run, given);
    if (status == INGOT_OK) status = run.sources.count ? record_all(&run) : run_conclude(shared, run.total);
    for (size_t i = 0; i < run.lanes.count; i++)
        LIST_FREE(&run.lanes.items[i]);
    LIST_FREE(&run.lanes);
    LIST_FREE(&run.sources);
    return status;
}

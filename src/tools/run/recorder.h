/* The files that `run` writes for pictures: --draw, --save-labels and --save-coco. None replaces a source, or
 * another of them. */
#pragma once

#include "base/map.h"
#include "base/os/file.h"
#include "media/draw/draw.h"
#include "media/video/video_writer.h"
#include "tools/run/result_formats.h"
#include "tools/run/run.h"

typedef struct Recorder {
    const char *draw_folder, *label_folder;
    Region *region;
    Map taken; /* by path: the last number that was tried after it */
    PendingFile coco;
    size_t coco_count;
    Painter painter;
} Recorder;

/* The files of one source; NULL if not asked for. A video's labels are a folder. */
typedef struct SourceFiles {
    const char *title, *drawing, *labels;
    VideoWriter *video; /* from the first frame on */
} SourceFiles;

/* Finish the recorder whether or not this succeeds. */
Status recorder_start(Recorder *recorder, const RunSession *run, const Texts *sources);

/* Names the files for a source. */
Status recorder_name(Recorder *recorder, const char *source, SourceFiles *files);

Status recorder_add(Recorder *recorder, SourceFiles *files, const Picture *picture,
                    const FramePredictions *predictions);

/* Both complete the files that are open if `status` is INGOT_OK, and otherwise discard them. They give the
 * first failure. */
Status source_files_finish(SourceFiles *files, Status status);
Status recorder_finish(Recorder *recorder, Status status);

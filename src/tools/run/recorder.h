/* The files that `run` writes for pictures: --draw, --save-labels and --save-coco. */
#pragma once

#include "base/os/file.h"
#include "media/draw/draw.h"
#include "media/video/video_writer.h"
#include "tools/run/image_ids.h"
#include "tools/run/result_formats.h"
#include "tools/run/run.h"

/* The files of one source; NULL if not asked for. A video's labels are a folder. */
typedef struct SourceFiles {
    const char *title, *drawing, *labels;
    const ImageId *image_id;
    bool is_doubted;         /* a file is in the way that only a rehearsal can clear */
    bool moves_earlier_coco; /* that file may not be replaced */

    bool has_frames;
    VideoWriter *video; /* from the first frame on */
} SourceFiles;

/* recording_plan.c: names the files of every source, and checks whatever is in their way. They lie in the
 * call's region. */
Status recording_plan(RunSession *run, RunSources *sources, SourceFiles **planned);

/* A video's label files are named 000000.txt and so on. */
typedef struct FrameLabelPath {
    char text[PATH_MAX + 32];
} FrameLabelPath;

FrameLabelPath frame_label_path(const char *folder, int64_t frame);
bool is_frame_label(const char *name);

typedef struct Recorder {
    PendingFile coco;
    size_t coco_count;
    bool has_results;
    Region region;
    Painter painter;
} Recorder;

/* Finish the recorder whether or not this succeeds. */
Status recorder_start(Recorder *recorder, const RunConfig *config);

Status recorder_add(Recorder *recorder, SourceFiles *files, const Picture *picture,
                    const FramePredictions *predictions);

/* Both complete the files that are open if `status` is INGOT_OK, keep them as partial ones if it is
 * INGOT_CANCELLED, and otherwise discard all but recordings. They give the first failure. */
Status source_files_finish(SourceFiles *files, Status status);
Status recorder_finish(Recorder *recorder, Status status);

#include "quant/labelled.h"

#include <stdlib.h>
#include <string.h>

#include "accuracy/answers.h"
#include "accuracy/evaluate.h"
#include "accuracy/scratch_engine.h"
#include "base/os/filesystem.h"

/* A model that has learnt the classes is at least this much of the way from guessing to perfect. */
#define LEAST_TOP1_SKILL 0.1
#define LEAST_MAP 3.0 /* points */

enum {
    FOLDS = 8 /* parts of the labelled images, whose results give the interval */
};

/* ---- Files and samples ---- */

/* A file may be reached by several paths. */
static const char *real_path(const char *path, Region *region) {
    char real[PATH_MAX];
    return region_format(region, "%s", realpath(path, real) ? real : path);
}

/* Gives each file the record of the sample that it went into, alone or with the rest of a batch. */
static Status map_files(const Calibration *calibration, Region *region, Map *records) {
    if (calibration->count == 0) return INGOT_OK;
    const Texts *files = &calibration->samples.readers[0].files;
    SampleRecord *record = calibration->records.items, *end = record + calibration->count;
    for (size_t i = 0; i < files->count && record < end; i++) {
        const char *path = real_path(files->items[i], region);
        TRY_ALLOC(path);
        TRY(map_put(records, path, record));
        while (record < end && !strcmp(record->file, files->items[i]))
            record++;
    }
    return INGOT_OK;
}

static Status open_pictures(LabelledImages *images, const Calibration *calibration, const EngineDef *def) {
    SCOPED(region_free) Region region = {0};
    SCOPED(map_free) Map records = {0};
    SCOPED(list_free) Texts paths = {0};
    TRY(map_files(calibration, &region, &records));
    for (size_t i = 0; i < images->labels.images.count; i++) {
        const char *path = real_path(images->labels.images.items[i].path, &images->labels.region);
        TRY_ALLOC(path);
        if (!map_get(&records, path)) TRY(LIST_PUSH(&paths, path));
    }
    return paths.count ? calibration_open(&(DataSource){"--images", paths}, def, true, &images->pictures)
                       : INGOT_OK;
}

Status labelled_read(const QuantConfig *config, const EngineDef *def, const Calibration *calibration,
                     int threads, LabelledImages *images) {
    const char *folder = config->images, *labels = config->labels;
    const Decoder *decoder = &def->decoder;
    if (!task_has_drift(decoder->task) || decoder->task == INGOT_TASK_OBB)
        return FAIL(INGOT_BAD_OPTION, "--labels needs a --task with classes or upright boxes");
    const char *calib = config->calib.paths.items[0];
    if (!folder && !(path_is_folder(calib) && calibration->samples.readers[0].has_pictures))
        return FAIL(INGOT_BAD_OPTION,
                    "--calib is no folder of images, so name the labelled ones with --images");
    if (!folder || path_same_file(folder, calib)) folder = calib;
    if (labels && decoder->task == INGOT_TASK_CLASSIFY && path_same_file(labels, folder)) labels = NULL;
    TRY(labels_read(folder, labels, &config->label_matching, decoder, &images->labels));
    images->are_calib = folder == calib;
    TRY(scratch_engine_create(def, def->model, NULL, threads, &images->predictor));
    TRY_IN(evaluate_check(images->predictor), "--labels cannot be used");
    return images->are_calib ? INGOT_OK : open_pictures(images, calibration, def);
}

void labelled_free(LabelledImages *images) {
    ingot_engine_release(images->predictor);
    LIST_FREE(&images->choosing.labels.images);
    LIST_FREE(&images->held_out.labels.images);
    calibration_close(&images->pictures);
    labels_free(&images->labels);
}

/* ---- Scoring ---- */

static Status score(const LabelledSet *set, Engine *engine, size_t first, size_t count, double *points) {
    Labels part = set->labels;
    part.images.items += first;
    part.images.count = count;
    ingot_predict_options options = evaluate_options();
    Accuracy accuracy;
    TRY(evaluate(engine, &part, &options, &accuracy));
    *points = ingot_engine_task(engine) == INGOT_TASK_CLASSIFY ? accuracy.top1 : accuracy.map50_95;
    return INGOT_OK;
}

/* A part without objects has no mAP, and is passed over. */
static Status find_loss_interval(const LabelledSet *set, Engine *exact, Engine *quantized, Estimate *loss) {
    size_t total = set->labels.images.count;
    Ratio losses = {0};
    for (size_t fold = 0; fold < FOLDS; fold++) {
        size_t first = total * fold / FOLDS, count = total * (fold + 1) / FOLDS - first;
        double before, after;
        Status status = count ? score(set, exact, first, count, &before) : INGOT_BAD_INPUT;
        if (status == INGOT_OK) status = score(set, quantized, first, count, &after);
        if (status_is_fatal(status)) return status;
        if (status == INGOT_OK) ratio_add(&losses, (before - after) * (double)count, (double)count);
    }
    Estimate mean = ratio_estimate(&losses);
    loss->low = loss->value - (mean.value - mean.low);
    loss->high = loss->value + (mean.high - mean.value);
    return INGOT_OK;
}

Status labelled_measure_loss(const LabelledImages *images, const LabelledSet *set, Engine *quantized,
                             Estimate *loss) {
    double points;
    TRY(score(set, quantized, 0, set->labels.images.count, &points));
    *loss = (Estimate){set->float_score - points, NAN, NAN};
    return set == &images->held_out ? find_loss_interval(set, images->predictor, quantized, loss) : INGOT_OK;
}

/* ---- Splitting ---- */

/* A copy of a calibration sample under another name is no more held out than that is. */
static void split_pictures(Calibration *pictures, const Calibration *calibration, size_t round) {
    if (pictures->count == 0) return;
    calibration_split(pictures, (pictures->distinct_count + 1) / 2, SIZE_MAX, round);
    for (size_t i = 0; i < pictures->count; i++) {
        SampleRecord *record = &pictures->records.items[i];
        const SampleRecord *twin = map_get(&calibration->originals, record->digest);
        if (twin && !record->is_copy) record->sets = twin->sets;
    }
}

static Status gather_set(LabelledImages *images, const Map *records, SampleSet use, LabelledSet *set) {
    SCOPED(region_free) Region region = {0};
    LIST_FREE(&set->labels.images);
    *set = (LabelledSet){{.relative = images->labels.relative}, NAN};
    size_t box_count = 0;
    for (size_t i = 0; i < images->labels.images.count; i++) {
        const LabelledImage *image = &images->labels.images.items[i];
        const char *path = real_path(image->path, &region);
        TRY_ALLOC(path);
        const SampleRecord *record = map_get(records, path);
        if (!record || !(record->sets & use)) continue;
        TRY(LIST_PUSH(&set->labels.images, *image));
        box_count += image->box_count;
    }
    size_t count = set->labels.images.count;
    bool has_truths = ingot_engine_task(images->predictor) == INGOT_TASK_CLASSIFY ? count > 0 : box_count > 0;
    return has_truths ? score(set, images->predictor, 0, count, &set->float_score) : INGOT_OK;
}

static double least_skilled_score(const Decoder *decoder) {
    if (decoder->task != INGOT_TASK_CLASSIFY) return LEAST_MAP;
    double chance = 100 / fmax(decoder->class_count, 2);
    return chance + LEAST_TOP1_SKILL * (100 - chance);
}

Status labelled_split(LabelledImages *images, const Calibration *calibration, size_t round) {
    split_pictures(&images->pictures, calibration, round);
    SCOPED(region_free) Region region = {0};
    SCOPED(map_free) Map records = {0};
    TRY(map_files(calibration, &region, &records));
    TRY(map_files(&images->pictures, &region, &records));
    TRY(gather_set(images, &records, SAMPLES_HELD_OUT, &images->held_out));
    if (isnan(images->held_out.float_score))
        return FAIL(INGOT_BAD_INPUT,
                    "no image that is held out of calibration has a label; give more, or other "
                    "labelled images with --images");
    TRY(gather_set(images, &records, SAMPLES_TO_CHOOSE, &images->choosing));
    double held = images->held_out.float_score, other = images->choosing.float_score;
    images->are_at_chance = (isnan(other) ? held : (held + other) / 2) <
                            least_skilled_score(&engine_def(images->predictor)->decoder);
    return INGOT_OK;
}

#include "build/pt_export.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/filesystem.h"
#include "base/report.h"
#include "base/text.h"
#include "build/python.h"

enum {
    EXIT_WITHOUT_ULTRALYTICS = 17,
    MOST_OLD_EXPORTS = 10000
};

/* Ultralytics writes beside the weights, over whatever is there; so it is told that they lie in our folder.
 * The working folder leaves the module path, so that no stray file is imported. */
static const char export_script[] =
    "import os, sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "weights, folder, height, width = sys.argv[1:]\n"
    "try:\n"
    "    from ultralytics import YOLO\n"
    "except ModuleNotFoundError as error:\n"
    "    print(error, file=sys.stderr)\n"
    "    sys.exit(17)\n"
    "size = {'imgsz': [int(height), int(width)]} if int(height) else {}\n"
    "try:\n"
    "    model = YOLO(weights)\n"
    "    model.model.pt_path = os.path.join(folder, os.path.basename(weights))\n"
    "    path = model.export(format='onnx', opset=17, dynamic=True, **size)\n"
    "    os.replace(path, os.path.join(folder, 'exported'))\n"
    "except Exception as error:\n"
    "    sys.exit(f'{type(error).__name__}: {error}')\n";

bool ultralytics_must_export(const char *model) {
    if (text_has_extension(model, ".pt")) return true;
    return !strncmp(model, "yolo", 4) && !strpbrk(model, "./") && access(model, F_OK) != 0;
}

static Status run_export(const char *python, const char *weights, int height, int width, const char *folder) {
    char height_text[16], width_text[16];
    snprintf(height_text, sizeof height_text, "%d", height);
    snprintf(width_text, sizeof width_text, "%d", width);
    int exit_status;
    TRY_IN(python_run(python, export_script, (const char *[]){weights, folder, height_text, width_text, NULL},
                      NULL, 0, &exit_status),
           "%s", weights);
    if (exit_status == EXIT_WITHOUT_ULTRALYTICS)
        return FAIL(INGOT_UNSUPPORTED,
                    "exporting %s needs Ultralytics, which %s does not have; install it with `pip install "
                    "ultralytics`, or name another Python with --python",
                    weights, python_program(python).path);
    if (exit_status != 0)
        return FAIL(INGOT_BAD_FILE, "Ultralytics could not export %s; its own message is above", weights);
    return INGOT_OK;
}

/* Moves the export to the first of STEM.onnx, STEM-2.onnx, ... that does not exist. */
static Status keep_export(const char *folder, const char *stem, Region *region, const char **path) {
    const char *exported = region_format(region, "%s/exported", folder);
    TRY_ALLOC(exported);
    int claim = -1;
    for (int n = 1; claim < 0; n++) {
        TRY_ALLOC(*path = n == 1 ? region_format(region, "%s.onnx", stem)
                                 : region_format(region, "%s-%d.onnx", stem, n));
        claim = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (claim < 0 && (errno != EEXIST || n == MOST_OLD_EXPORTS))
            return FAIL(INGOT_IO_ERROR, "cannot write %s: %s", *path, strerror(errno));
    }
    close(claim);
    if (rename(exported, *path) == 0) return INGOT_OK;
    Status status = FAIL(INGOT_IO_ERROR, "cannot move the export to %s: %s", *path, strerror(errno));
    unlink(*path);
    return status;
}

Status ultralytics_export(const char *python, const char *model, int height, int width, const char *neighbour,
                          Region *region, const char **path) {
    if (strchr(model, '/') && access(model, R_OK) != 0)
        return FAIL(INGOT_IO_ERROR, "cannot read %s: %s", model, strerror(errno));
    int folder_length = path_folder_length(neighbour);
    const char *weights = text_has_extension(model, ".pt") ? model : region_format(region, "%s.pt", model);
    char *stem = region_format(region, "%.*s%.*s", folder_length, neighbour, path_stem_length(model),
                               path_name(model));
    char *pattern = region_format(region, "%.*s.ingot-export-XXXXXX", folder_length, neighbour);
    TRY_ALLOC(weights && stem && pattern);
    TRY(path_make_parents(pattern));
    SCOPED_POINTER(path_remove_tree) const char *folder = mkdtemp(pattern);
    if (!folder) return FAIL(INGOT_IO_ERROR, "cannot create the folder %s: %s", pattern, strerror(errno));

    report_info("exporting %s with Ultralytics", weights);
    TRY(run_export(python, weights, height, width, folder));
    TRY(keep_export(folder, stem, region, path));
    report_info("the exported model is kept as %s", *path);
    return INGOT_OK;
}

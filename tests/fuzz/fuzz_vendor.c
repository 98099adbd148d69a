/* What vendors' tools print and leave behind, and the scripts and files that users give them.
 *
 * An input's first line names a command, and parts follow, each under a line "== NAME". No program is
 * started: the linker puts a function in place of child_run, which prints the part "log" and writes the
 * tools' files. */
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/os/child.h"
#include "base/os/file.h"
#include "base/os/filesystem.h"
#include "ingot_tools.h"
#include "mutate.h"
#include "vendors/common/sidecar.h"

static Bytes current;

/* Absent if the input has no such part. */
static Bytes part(const char *name) {
    char heading[64];
    size_t length = (size_t)snprintf(heading, sizeof heading, "\n== %s\n", name);
    const uint8_t *start = memmem(current.start, current.size, heading, length);
    if (!start) return (Bytes){0};
    size_t rest = current.size - (size_t)((start += length) - current.start);
    const uint8_t *end = memmem(start, rest, "\n== ", 4);
    return (Bytes){start, end ? (size_t)(end - start) : rest};
}

Status __wrap_child_run(const ChildSpec *spec, ChildEnd *end); /* NOLINT(*-reserved-identifier, cert-*) */

Status __wrap_child_run(const ChildSpec *spec, ChildEnd *end) { /* NOLINT(*-reserved-identifier, cert-*) */
    static const char *const files[] = {
        "model.hef",   "model.engine", "model.hbm",     "output/model.bin",  "output/model.hbm",
        "context.bin", "context.onnx", "layers.json",   "ports.json",        "output/model.json",
        "perf.json",   "built.json",   "compiled.json", "context_info.json", "context_qnn.bin"};
    static double wall_ms;
    *end = (ChildEnd){.exit_status = part("failure").start != NULL, .wall_ms = ++wall_ms};
    if (spec->log && part("log").size) fwrite(part("log").start, 1, part("log").size, spec->log);
    for (size_t i = 0; spec->folder && i < COUNT_OF(files); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", spec->folder, files[i]);
        Bytes contents = part(files[i]);
        if (contents.start) TRY(file_write_bytes(path, contents.start, contents.size));
    }
    return INGOT_OK;
}

static const char *toolchain(void) {
    static const char *const programs[] = {"python3",         "hailo",       "hailortcli",
                                           "hb_mapper",       "hb_compile",  "trtexec",
                                           "qairt-converter", "qnn-net-run", "qtld-net-run"};
    const char *folder = scratch_path("tools");
    for (size_t i = 0, count = path_is_folder(folder) ? 0 : COUNT_OF(programs); i < count; i++)
        chmod(scratch_file(region_format(&fuzz_region, "tools/%s", programs[i]), (Bytes){0}), 0700);
    return folder;
}

typedef struct Use {
    const char *name, *target;
    const char *options; /* for a build */
    const char *subject; /* the name for the part "subject": a vendor's own model or engine */
} Use;

#define CALIBRATED "\"calib\": \"" SEEDS_FOLDER "/calibration.npy\", \"samples\": 0"

static const Use uses[] = {
    {"hailo", "hailo:hailo8", CALIBRATED},
    {"hb_mapper", "horizon:bayes-e", CALIBRATED},
    {"hb_compile", "horizon:nash-e", CALIBRATED ", \"raw_io\": true"},
    {"hbdk4", "horizon:nash-e", "\"route\": \"hbdk4\"", "work/model.bc"},
    {"trtexec", "tensorrt", "\"precision\": \"fp16\", \"dla_core\": 0"},
    {"tensorrt", "tensorrt", "\"precision\": \"fp32\", \"route\": \"python\""},
    {"qnn-provider", "qnn:sm8650", "\"precision\": \"fp16\", \"samples\": 0, \"route\": \"onnxruntime\""},
    {"qnn-sdk", "qnn:sm8650", "\"precision\": \"fp16\", \"samples\": 0, \"route\": \"sdk\""},
    {"bench-hef", "hailo", NULL, "work/model.hef"},
    {"bench-plan", "tensorrt", NULL, "work/model.engine"},
    {"bench-context", "qnn", NULL, "work/model.bin"},
    {"bench-tflite", "qnn", NULL, "work/model.tflite"},
};

static void build(const Use *use, const char *common) {
    const char *model =
        use->subject ? scratch_file(use->subject, part("subject")) : SEEDS_FOLDER "/vendor.onnx";
    const char *script = part("script").start ? scratch_file("work/script", part("script")) : NULL;
    scratch_file("work/nms.json", (Bytes){0});
    went_well(ingot_tool_build(
        region_format(&fuzz_region, "{%s, %s, \"model\": \"%s\", \"output\": \"%s\", \"vendor_script\": %s}",
                      common, use->options, model, scratch_path("work/result"),
                      script ? region_format(&fuzz_region, "\"%s\"", script) : "null"),
        NULL));
}

static void bench(const Use *use, const char *common) {
    const char *path = scratch_file(use->subject, part("subject"));
    const char *sidecar = scratch_file(region_format(&fuzz_region, "%s.json", use->subject), part("sidecar"));
    went_well(sidecar_read(sidecar, path, &fuzz_region, &(Sidecar){0}));
    went_well(ingot_tool_inspect(region_format(&fuzz_region, "{\"engine\": \"%s\"}", path), NULL));
    went_well(ingot_tool_bench(region_format(&fuzz_region, "{%s, \"engines\": \"%s\"}", common, path), NULL));
}

void fuzz_one(Bytes input) {
    current = input;
    for (const Use *use = uses; use < uses + COUNT_OF(uses); use++) {
        if (!starts_with_line(input, use->name)) continue;
        const char *common = region_format(&fuzz_region, "\"target\": \"%s\", \"toolchain\": \"%s\"",
                                           use->target, toolchain());
        const char *work = scratch_path("work");
        (use->options ? build : bench)(use, common);
        path_remove_tree(work);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    return mutate_text(data, size, capacity, seed);
}

#include <string.h>

#include "base/arith.h"
#include "base/os/machine.h"
#include "base/text.h"
#include "build/python.h"
#include "data/archive.h"
#include "media/draw/font.h"
#include "media/image/codecs.h"
#include "media/video/video.h"
#include "tools/commands.h"
#include "tools/doctor/gpus.h"
#include "vendors/pipeline.h"

/* Versions come from the packages' records, since importing PyTorch takes seconds. */
static const char version_script[] =
    "import sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "import json\n"
    "from importlib import metadata\n"
    "def version(package):\n"
    "    try:\n"
    "        return metadata.version(package)\n"
    "    except metadata.PackageNotFoundError:\n"
    "        return None\n"
    "print(json.dumps({'python': sys.version.split()[0], 'pytorch': version('torch'),\n"
    "                  'ultralytics': version('ultralytics')}))\n";

/* `*versions` is NULL if Python does not work. */
static Status find_versions(const char *python, json_t **versions) {
    char output[1024];
    int exit_status;
    Status status =
        python_run(python, version_script, (const char *[]){NULL}, output, sizeof output, &exit_status);
    *versions = status == INGOT_OK && exit_status == 0 ? json_loads(output, 0, NULL) : NULL;
    return status == INGOT_CANCELLED ? status : INGOT_OK;
}

static const char *version_of(const json_t *versions, const char *name) {
    return json_string_value(json_object_get(versions, name));
}

static json_t *describe_advice(const json_t *versions) {
    json_t *advice = json_array();
    if (!version_of(versions, "python"))
        advice = json_appended(
            advice, json_string("To build from .pt files, install Python 3, or name one with --python"));
    if (!version_of(versions, "ultralytics") || !version_of(versions, "pytorch"))
        advice = json_appended(advice, json_string("To build from .pt files: pip install ultralytics"));
    for (const ImageCodec *const *codec = image_codecs; *codec; codec++)
        if (codec_check_support(*codec) != INGOT_OK)
            advice = json_appended(advice, text_to_json(ingot_error_message()));
    if (archive_check_support() != INGOT_OK)
        advice =
            json_appended(advice, json_string("For .npz files, install libzip-dev, then build Ingot again"));
    if (video_check_support() != INGOT_OK)
        advice = json_appended(advice, text_to_json(ingot_error_message()));
    Font *font;
    if (font_open(&font) != INGOT_OK)
        advice =
            json_appended(advice, json_sprintf("Drawings have no labels, because %s", ingot_error_message()));
    font_close(font);
    if (machine()->has_isa[ISA_NEON])
        advice = json_appended(
            advice,
            json_string(
                "Ingot has been tested on Arm only under emulation; check your engines with `ingot verify`"));
    return advice;
}

static json_t *describe_instruction_sets(void) {
    json_t *sets = json_array();
    for (int isa = 0; isa < ISA_COUNT; isa++)
        if (machine()->has_isa[isa]) sets = json_appended(sets, json_string(isa_name((Isa)isa)));
    return sets;
}

static json_t *describe_codecs(void) {
    json_t *codecs = json_array();
    for (const ImageCodec *const *codec = image_codecs; *codec; codec++)
        if ((*codec)->read) codecs = json_appended(codecs, json_string((*codec)->name));
    return codecs;
}

Status doctor_tool(ToolCall *call) {
    Isa isa;
    TRY(isa_select(&isa));
    json_t *versions;
    TRY(find_versions(call->options->vendor.toolchain.python, &versions));
    json_t *result =
        json_pack("{ss so so ss si so so sb ss? ss? ss? so}", "version", ingot_version(), "cpu",
                  text_to_json(machine()->cpu_name), "instruction_sets", describe_instruction_sets(),
                  "instruction_set", isa_name(isa), "cores", machine_granted_cores(), "memory_mb",
                  json_mib((double)machine()->memory_bytes), "image_formats", describe_codecs(), "video",
                  video_check_support() == INGOT_OK, "python", version_of(versions, "python"), "pytorch",
                  version_of(versions, "pytorch"), "ultralytics", version_of(versions, "ultralytics"),
                  "advice", describe_advice(versions));
    json_decref(versions);
    json_t *tools;
    Status status = targets_list_tools(&call->options->vendor.toolchain, &tools);
    result = json_with(doctor_with_gpus(result), "vendor_tools", tools);
    if (status == INGOT_OK) return tool_emit(call, result);
    json_decref(result);
    return status;
}

/* `ingot doctor`: what this machine and this build have, and what to install. */
#include <string.h>

#include "backend/gpu/gpu.h"
#include "base/os/machine.h"
#include "base/text.h"
#include "build/gpu.h"
#include "build/python.h"
#include "data/archive.h"
#include "media/draw/font.h"
#include "media/ffmpeg/filters.h"
#include "media/image/codecs.h"
#include "media/video/video.h"
#include "tools/commands.h"
#include "vendors/pipeline.h"

/* Versions come from the distributions' records, since importing PyTorch takes seconds. A module need not
 * come from the distribution of its own name: ultralytics-opencv-headless provides ultralytics. */
static const char version_script[] =
    "import sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "import json\n"
    "from importlib import metadata\n"
    "def modules(distribution):\n"
    "    listed = distribution.read_text('top_level.txt') or distribution.read_text('RECORD') or ''\n"
    "    return {path.split('/')[0] for path in listed.split()}\n"
    "def version(module):\n"
    "    providers = list(metadata.distributions(name=module)) or [\n"
    "        each for each in metadata.distributions() if module in modules(each)]\n"
    "    return providers[0].version if providers else None\n"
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

/* One missing library may stop several formats. */
static void advise(json_t **advice, const char *text) {
    for (size_t i = 0; i < json_array_size(*advice); i++)
        if (!strcmp(json_string_value(json_array_get(*advice, i)), text)) return;
    *advice = json_appended(*advice, text_to_json(text));
}

static json_t *describe_advice(const json_t *versions) {
    json_t *advice = json_array();
    if (!json_string_at(versions, "python"))
        advise(&advice, "To build from .pt files, install Python 3, or name one with --python");
    if (!json_string_at(versions, "ultralytics") || !json_string_at(versions, "pytorch"))
        advise(&advice, "To build from .pt files: pip install ultralytics");
    for (const ImageCodec *const *codec = image_codecs; *codec; codec++)
        if (codec_check_support(*codec) != INGOT_OK) advise(&advice, ingot_error_message());
#ifndef HAVE_LCMS
    advise(&advice,
           "Colour profiles are ignored; to apply them, install liblcms2-dev, then build Ingot again");
#endif
    if (archive_check_support() != INGOT_OK)
        advise(&advice, "For .npz files, install libzip-dev, then build Ingot again");
    if (video_check_support() != INGOT_OK) advise(&advice, ingot_error_message());
#ifdef HAVE_FFMPEG
    if (filters_load() != INGOT_OK) advise(&advice, ingot_error_message());
#endif
    Font *font;
    if (font_open(&font) != INGOT_OK)
        advice =
            json_appended(advice, json_sprintf("Drawings have no labels, because %s", ingot_error_message()));
    font_close(font);
    if (machine()->has_isa[ISA_NEON])
        advise(&advice,
               "Ingot has been tested on Arm only under emulation; check your engines with `ingot verify`");
    return advice;
}

static Status add_gpus(const DriverKind *kind, json_t **gpus) {
    int count;
    TRY(kind->count(&count));
    for (int index = 0; index < count; index++) {
        GpuInfo info;
        TRY(kind->describe(index, &info));
        *gpus = json_appended(
            *gpus, json_pack("{so so so so}", "device", json_sprintf("%s:%d", kind->name, index), "name",
                             text_to_json(info.name), "memory_mb", json_mib((double)info.memory_bytes),
                             "driver", text_to_json(info.driver)));
    }
    return kind->check_compiler ? kind->check_compiler() : INGOT_OK;
}

static void advise_on_driver(json_t **advice, const DriverKind *kind, const char *text) {
    char line[MESSAGE_CAPACITY];
    snprintf(line, sizeof line, "For --device %s: %s", kind->name, text);
    advise(advice, line);
}

static json_t *describe_gpus(json_t **advice) {
    json_t *gpus = json_array();
    const DriverKind *kind;
    for (size_t i = 0; (kind = gpu_driver_at(i)); i++) {
        if (add_gpus(kind, &gpus) != INGOT_OK) advise_on_driver(advice, kind, ingot_error_message());
        if (kind == &cuda_driver) advise_on_driver(advice, kind, CUDA_IS_EXPERIMENTAL);
    }
    return gpus;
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
        if (codec_check_support(*codec) == INGOT_OK)
            codecs = json_appended(codecs, json_string((*codec)->name));
    return codecs;
}

Status doctor_tool(ToolCall *call) {
    Isa isa;
    TRY(isa_select(&isa));
    const ToolchainConfig *toolchain = &call->options->vendor.toolchain;
    json_auto_t *versions = NULL, *tools = NULL;
    TRY(find_versions(toolchain->python, &versions));
    TRY(targets_list_tools(toolchain, &tools));
    json_t *advice = describe_advice(versions), *gpus = describe_gpus(&advice);
    return tool_emit(
        call,
        json_pack("{ss so so ss si so so sb ss? ss? ss? so so sO}", "version", ingot_version(), "cpu",
                  text_to_json(machine()->cpu_name), "instruction_sets", describe_instruction_sets(),
                  "instruction_set", isa_name(isa), "cores", machine_granted_cores(), "memory_mb",
                  json_mib((double)machine()->memory_bytes), "image_formats", describe_codecs(), "video",
                  video_check_support() == INGOT_OK, "python", json_string_at(versions, "python"), "pytorch",
                  json_string_at(versions, "pytorch"), "ultralytics", json_string_at(versions, "ultralytics"),
                  "advice", advice, "gpus", gpus, "vendor_tools", tools));
}

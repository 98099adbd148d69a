#include "runtime/file/engine_def.h"

#include <string.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "graph/copy.h"
#include "onnx/identify.h"
#include "runtime/file/container.h"
#include "runtime/file/engine_decoder.h"
#include "runtime/file/settings.h"

/* In the file's order. Those before FIRST_OPTIONAL decide an engine's answers. */
enum {
    SECTION_MODEL,
    SECTION_WEIGHTS,
    SECTION_SETTINGS,
    SECTION_CHOICES,
    SECTION_CONFIG,
    SECTION_INT8,
    SECTION_KERNELS, /* only for a GPU */
    SECTION_COUNT,
    FIRST_JSON = SECTION_SETTINGS,
    FIRST_OPTIONAL = SECTION_CHOICES
};

static const char *const section_names[SECTION_COUNT] = {"model",  "weights", "settings", "choices",
                                                         "config", "int8",    "kernels"};

EngineDef *engine_def_create(void) {
    EngineDef *def = memory_alloc_zeroed(1, sizeof(EngineDef));
    if (def) def->policy.workspace_bytes = SIZE_MAX;
    return def;
}

Status engine_def_with_model(const EngineDef *original, const Graph *model, EngineDef **copy) {
    TRY_ALLOC(*copy = engine_def_create());
    TRY_ALLOC((*copy)->inputs =
                  region_copy(&(*copy)->region, original->inputs, model->inputs.count, sizeof(InputSpec)));
    (*copy)->decoder = original->decoder;
    (*copy)->config = json_incref(original->config);
    return graph_copy(model, &(*copy)->model);
}

void engine_def_destroy(EngineDef *def) {
    if (!def) return;
    blob_release(def->device.kernels);
    json_decref(def->config);
    json_decref(def->int8_report);
    choices_free(&def->choices);
    graph_destroy(def->model);
    region_free(&def->region);
    memory_free(def);
}

/* ---- Writing ---- */

/* Takes over `json`, which is NULL if memory ran out while it was made. */
static Status dump_json(Region *region, json_t *json, OnnxWeight *piece) {
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY, size = json ? json_dumpb(json, NULL, 0, flags) : 0;
    char *text = size ? region_alloc(region, size, 1) : NULL;
    bool is_dumped = text && json_dumpb(json, text, size, flags) == size;
    json_decref(json);
    *piece = (OnnxWeight){text, size};
    return is_dumped ? INGOT_OK : FAIL_OUT_OF_MEMORY();
}

Status engine_def_write(const EngineDef *def, const char *path) {
    SCOPED(onnx_encoding_free) OnnxEncoding encoding = {0};
    SCOPED(region_free) Region region = {0};
    OnnxWeight pieces[SECTION_COUNT] = {0};
    TRY_IN(onnx_encode(def->model, section_names[SECTION_WEIGHTS], &encoding), "%s", path);
    pieces[SECTION_MODEL] = (OnnxWeight){encoding.model.items, encoding.model.count};
    TRY(dump_json(&region, settings_to_json(def), &pieces[SECTION_SETTINGS]));
    TRY(dump_json(&region, choices_to_json(&def->choices), &pieces[SECTION_CHOICES]));
    TRY(dump_json(&region, def->config ? json_incref(def->config) : json_object(), &pieces[SECTION_CONFIG]));
    TRY(dump_json(&region, def->int8_report ? json_incref(def->int8_report) : json_object(),
                  &pieces[SECTION_INT8]));
    Blob *kernels = def->device.kernels;
    if (kernels) pieces[SECTION_KERNELS] = (OnnxWeight){blob_data(kernels), blob_size(kernels)};

    Section sections[SECTION_COUNT];
    for (int i = 0; i < SECTION_COUNT; i++)
        sections[i] = (Section){section_names[i], i < FIRST_OPTIONAL, &pieces[i], 1};
    sections[SECTION_WEIGHTS].pieces = encoding.weights.items;
    sections[SECTION_WEIGHTS].piece_count = encoding.weights.count;
    return engine_file_write(path, sections, kernels ? SECTION_COUNT : SECTION_KERNELS);
}

/* ---- Reading ---- */

static Status take_object(json_t *object, json_t **member) {
    if (!json_is_object(object)) return FAIL(INGOT_BAD_FILE, "it is not an object");
    if (json_object_size(object)) *member = json_incref(object); /* an empty one stands for NULL */
    return INGOT_OK;
}

static Status read_json_section(EngineDef *def, int section, Bytes text) {
    json_error_t error;
    json_auto_t *json = json_loadb((const char *)text.start, text.size, JSON_REJECT_DUPLICATES, &error);
    if (!json && json_error_code(&error) == json_error_out_of_memory) return FAIL_OUT_OF_MEMORY();
    if (!json) return FAIL(INGOT_BAD_FILE, "%s", error.text);
    Status status = section == SECTION_SETTINGS ? settings_from_json(def, json)
                    : section == SECTION_CHOICES
                        ? choices_from_json(&def->choices, json)
                        : take_object(json, section == SECTION_INT8 ? &def->int8_report : &def->config);
    return status == INGOT_OK || status == INGOT_OUT_OF_MEMORY ? status : INGOT_BAD_FILE;
}

static Status read_sections(EngineDef *def, Blob *file) {
    Bytes sections[SECTION_COUNT];
    TRY(engine_file_open((Bytes){blob_data(file), blob_size(file)}, section_names, SECTION_COUNT, sections));
    for (int i = 0; i < FIRST_OPTIONAL; i++)
        if (!sections[i].start)
            return FAIL(INGOT_BAD_FILE, "the engine has no section '%s'", section_names[i]);
    Bytes model = sections[SECTION_MODEL], weights = sections[SECTION_WEIGHTS];
    TRY_IN(onnx_decode(file, model.start, model.size, weights.start, weights.size, &def->model),
           "section '%s'", section_names[SECTION_MODEL]);
    for (int i = FIRST_JSON; i < SECTION_KERNELS; i++)
        if (sections[i].start)
            TRY_IN(read_json_section(def, i, sections[i]), "section '%s'", section_names[i]);
    Bytes kernels = sections[SECTION_KERNELS];
    if (kernels.start) {
        TRY_ALLOC(def->device.kernels = blob_create(kernels.size));
        memcpy(blob_data(def->device.kernels), kernels.start, kernels.size);
    }
    if (!def->config) TRY_FOREIGN_ALLOC(def->config = json_object());
    return engine_def_migrate_decoder(def);
}

Status engine_def_read(const char *path, EngineDef **def) {
    SCOPED_POINTER(blob_release) Blob *file = NULL;
    TRY(file_read(path, &file));
    SCOPED_POINTER(engine_def_destroy) EngineDef *read = engine_def_create();
    TRY_IN(read ? read_sections(read, file) : INGOT_OUT_OF_MEMORY, "%s", path);
    *def = TAKE(read);
    return INGOT_OK;
}

bool file_starts_as_engine(const char *path) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return false;
    SCOPED_POINTER(fclose) FILE *stream = fopen(path, "rbe");
    uint8_t head[sizeof ENGINE_MAGIC];
    return stream && identify_engine((Bytes){head, fread(head, 1, sizeof head, stream)});
}

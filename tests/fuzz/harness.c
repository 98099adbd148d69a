#include "harness.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os/file.h"
#include "base/random.h"
#include "graph/tensor.h"

enum {
    MEMORY_LIMIT = 6 << 20, /* also bounds the arithmetic that a valid model can ask for */
    MOST_INPUT_ELEMENTS = 1 << 16
};

Region fuzz_region;
static char folder[PATH_MAX];

static void require(bool condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "%s: %s\n", complaint, ingot_error_message());
    abort();
}

bool went_well(Status status) {
    require(status != INGOT_INTERNAL_ERROR, "an internal error");
    require(status == INGOT_OK || *ingot_error_message(), "a failure without a message");
    return status == INGOT_OK;
}

bool must_succeed(Status status) {
    require(status == INGOT_OK || status == INGOT_OUT_OF_MEMORY, "a call that cannot fail did");
    return status == INGOT_OK;
}

void maybe_fail_an_allocation(uint64_t seed) {
    if (random_next(&seed) % 8 == 0) memory_fail_after((long)(random_next(&seed) % 256));
}

/* Mostly the best one. A processor that lacks the chosen one refuses it. */
static void choose_instruction_set(size_t size) {
    if (size % 8 < 2)
        setenv("INGOT_ISA", size % 8 ? "avx2" : "portable", true);
    else
        unsetenv("INGOT_ISA");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    region_free(&fuzz_region); /* of a mutator */
    size_t held = memory_in_use();
    set_message("%s", "");
    choose_instruction_set(size);
    ingot_set_memory_limit(MEMORY_LIMIT);
    fuzz_one((Bytes){data, size});
    memory_fail_after(-1);
    ingot_set_memory_limit(0);
    region_free(&fuzz_region);
    require(memory_in_use() == held, "a leak");
    return 0;
}

/* ---- Files ---- */

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name) {
    if (!*folder) {
        snprintf(folder, sizeof folder, "%s/ingot-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        require(mkdtemp(folder) && atexit(remove_folder) == 0, "no scratch folder");
    }
    const char *path = region_format(&fuzz_region, "%s/%s", folder, name);
    require(path, "no scratch path");
    return path;
}

const char *scratch_file(const char *name, Bytes contents) {
    const char *path = scratch_path(name);
    unlink(path); /* replacing a file would wait for the disk */
    require(file_write_bytes(path, contents.start, contents.size) == INGOT_OK, "no scratch file");
    return path;
}

bool starts_with_line(Bytes input, const char *line) {
    size_t length = strlen(line);
    return input.size > length && memcmp(input.start, line, length) == 0 && input.start[length] == '\n';
}

/* ---- Engines ---- */

/* Mostly small numbers, which pass as indices; in one tensor of four, some that no kernel expects. */
static void fill(const Tensor *tensor, uint64_t *seed) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, 3e38, -3e38, 1e-40, 0x1p31, -0x1p63, -1, 1e5};
    bool is_wild = random_next(seed) % 4 == 0;
    for (int64_t i = 0, count = shape_count(&tensor->shape); i < count; i++) {
        double extreme = extremes[random_next(seed) % COUNT_OF(extremes)];
        tensor_set_real(tensor, i, is_wild && random_unit(seed) < 0.3 ? extreme : 3 * random_unit(seed) - 1);
    }
}

static void run_on_tensors(ingot_engine *engine, uint64_t *seed) {
    size_t count = ingot_engine_input_count(engine);
    Tensor *inputs = REGION_NEW(&fuzz_region, Tensor, count);
    if (!inputs) return;
    for (size_t i = 0; i < count; i++) {
        const ingot_port *port = ingot_engine_input(engine, i);
        inputs[i] = (Tensor){port->type, port->opt_shape};
        if (shape_check(&port->opt_shape) != INGOT_OK || shape_count(&port->opt_shape) > MOST_INPUT_ELEMENTS)
            return;
        if (!(inputs[i].data = region_alloc(&fuzz_region, tensor_bytes(&inputs[i]), 1))) return;
        fill(&inputs[i], seed);
    }
    ingot_result *result;
    if (went_well(ingot_run(engine, inputs, count, &result))) ingot_result_free(result);
}

static void run_on_frames(ingot_engine *engine, uint64_t *seed) {
    static uint8_t pixels[20 * 20 * 4];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)(i * 37);
    ingot_frame frames[4];
    size_t count = (size_t)min64((int64_t)ingot_engine_input_count(engine), COUNT_OF(frames));
    for (size_t i = 0; i < count; i++)
        frames[i] = (ingot_frame){(ingot_pixel_format)(random_next(seed) % (INGOT_PIXELS_YUV444 + 1)),
                                  1 + (int32_t)(random_next(seed) % 20),
                                  1 + (int32_t)(random_next(seed) % 20), .planes = {pixels}};
    ingot_result *result;
    if (went_well(ingot_predict(engine, frames, count, NULL, &result))) ingot_result_free(result);
}

void exercise_engine(ingot_engine *engine, uint64_t seed) {
    if (ingot_engine_task(engine) == INGOT_TASK_NONE || seed % 4 == 0) run_on_tensors(engine, &seed);
    if (ingot_engine_task(engine) != INGOT_TASK_NONE || seed % 4 == 0) run_on_frames(engine, &seed);
    ingot_engine_release(engine);
}

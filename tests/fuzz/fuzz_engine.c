/* An engine file. Each mutation mends the checksums, so that they hide nothing from the fuzzer. */
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "base/random.h"
#include "ingot_tools.h"
#include "mutate.h"
#include "runtime/file/container.h"

static void use_tool(ingot_status (*tool)(const char *, const ingot_monitor *), const char *path,
                     const char *more) {
    const char *options = region_format(
        &fuzz_region, "{\"engine\": \"%s\", \"threads\": 1, \"device\": \"cpu\"%s}", path, more);
    if (options) went_well(tool(options, NULL));
}

void fuzz_one(Bytes input) {
    uint64_t seed = hash_bytes(input.start, input.size, 0);
    const char *path = scratch_file("engine.ingot", input);
    maybe_fail_an_allocation(seed);
    ingot_engine *engine;
    if (!went_well(ingot_engine_open(path, "{\"threads\": 1, \"device\": \"cpu\"}", &engine))) return;
    exercise_engine(engine, seed);
    if (seed % 7 == 0) use_tool(ingot_tool_inspect, path, "");
    if (seed % 7 == 1)
        use_tool(ingot_tool_export, path, ", \"output\": \"/dev/null\", \"with_recipe\": true");
}

/* As docs/engine-format.md has them. */
enum {
    SECTION_COUNT_AT = 12,
    TABLE_CHECKSUM_AT = 24,
    HEADER_CHECKSUM_AT = 32,
    ENTRY_BYTES = 40 /* the header's size too */
};

static size_t mutate_container(uint8_t *data, size_t size, size_t capacity) {
    if (size < ENTRY_BYTES) return LLVMFuzzerMutate(data, size, capacity);
    size_t head = (size_t)min64((int64_t)size, (int64_t)8 * ENTRY_BYTES);
    LLVMFuzzerMutate(data, head, head);
    size_t table = (size_t)min64((int64_t)data[SECTION_COUNT_AT] * ENTRY_BYTES, (int64_t)size - ENTRY_BYTES);
    memcpy(data + TABLE_CHECKSUM_AT, &(uint64_t){hash_bytes(data + ENTRY_BYTES, table, 0)}, 8);
    memcpy(data + HEADER_CHECKSUM_AT, &(uint64_t){hash_bytes(data, HEADER_CHECKSUM_AT, 0)}, 8);
    return size;
}

/* Zero if the file does not fit. */
static size_t write_sections(const char *const *names, const Bytes *contents, size_t count, uint8_t *data,
                             size_t capacity) {
    Section *sections = REGION_NEW(&fuzz_region, Section, count);
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        if (!contents[i].start) continue;
        OnnxWeight piece = {contents[i].start, contents[i].size};
        sections[present++] =
            (Section){names[i], false, region_copy(&fuzz_region, &piece, 1, sizeof piece), 1};
    }
    const char *path = scratch_path("mutated.ingot");
    Blob *file;
    unlink(path);
    if (engine_file_write(path, sections, present) != INGOT_OK || file_read(path, &file) != INGOT_OK)
        return 0;
    size_t size = blob_size(file) <= capacity ? blob_size(file) : 0;
    memcpy(data, blob_data(file), size);
    blob_release(file);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned given_seed) {
    static const char *const names[] = {"model",  "weights", "settings", "choices",
                                        "config", "int8",    "kernels"};
    static const size_t odds[] = {0, 0, 0, 0, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5, 6};
    uint64_t seed = given_seed;
    size_t chosen = odds[random_next(&seed) % COUNT_OF(odds)];
    Bytes sections[COUNT_OF(names)];
    if (engine_file_open((Bytes){data, size}, names, COUNT_OF(names), sections) != INGOT_OK ||
        !sections[chosen].start)
        return mutate_container(data, size, capacity);
    uint8_t *copy = region_alloc(&fuzz_region, size + 1, 1);
    memcpy(copy, sections[chosen].start, sections[chosen].size);
    sections[chosen] =
        (Bytes){copy, (chosen ? mutate_text : mutate_message)(copy, sections[chosen].size, size, seed)};
    size_t written = write_sections(names, sections, COUNT_OF(names), data, capacity);
    return written ? written : size;
}

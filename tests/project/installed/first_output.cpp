// first_output ENGINE: gives it a 1x3x8x8 tensor of ones, and prints the first value that comes back.
#include <ingot.h>
#include <ingot_tools.h>

#include <cstdio>
#include <vector>

// Ingot has functions with these names too. Neither may take the other's place.
extern "C" void *memory_alloc() { return nullptr; }
extern "C" void *machine() { return nullptr; }

int main(int, char **arguments) {
    std::vector<float> ones(3 * 8 * 8, 1);
    ingot_tensor input = {INGOT_FLOAT32, {4, {1, 3, 8, 8}}, ones.data()};
    ingot_load_options options = INGOT_LOAD_OPTIONS;
    ingot_engine *engine;
    ingot_result *result;
    if (ingot_engine_load(arguments[1], &options, &engine) || ingot_run(engine, &input, 1, &result)) {
        std::fprintf(stderr, "%s\n", ingot_error_message());
        return 1;
    }
    std::printf("%g\n", *static_cast<const float *>(ingot_result_output(result, 0)->data));
    ingot_result_free(result);
    ingot_engine_release(engine);
}

/* A program around the three C fragments of docs-0.1/examples.md, which the test saves as the files included
 * here. */
#include <stdio.h>

#include <ingot_tools.h>

static int fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    return 1;
}

static void use(const ingot_prediction *prediction) {
    puts(prediction->label);
}

static int run_frame(ingot_engine *engine) {
    static uint8_t luma[1080 * 2048], chroma[540 * 2048];
    FILE *i420 = fopen("street.i420", "rb");
    for (int i = 0; i < 1080 * 1920; i++)
        luma[i / 1920 * 2048 + i % 1920] = (uint8_t)getc(i420);
    for (int plane = 0; plane < 2; plane++)
        for (int i = 0; i < 540 * 960; i++)
            chroma[i / 960 * 2048 + i % 960 * 2 + plane] = (uint8_t)getc(i420);
#include "frames.inc"
    return 0;
}

static int run_tensor(ingot_engine *engine) {
    static float values[3 * 224 * 224];
    for (int i = 0; i < 224 * 224; i++)
        values[i] = 1;
#include "tensors.inc"
    printf("%.1f\n", logits[0]);
    return 0;
}

static int run_tool(void) {
#include "tools.inc"
    return status == INGOT_OK ? 0 : fail(ingot_error_message());
}

int main(void) {
    ingot_engine *detector, *classifier;
    if (ingot_engine_load("stretched.ingot", NULL, &detector) != INGOT_OK ||
        ingot_engine_load("resnet50.ingot", NULL, &classifier) != INGOT_OK)
        return fail(ingot_error_message());
    return run_frame(detector) || run_tensor(classifier) || run_tool();
}

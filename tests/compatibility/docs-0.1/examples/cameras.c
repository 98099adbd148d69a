/* One detector for several cameras: cameras ENGINE IMAGE...
 * Each image stands for a camera that gives it 30 times a second, for a second. */
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "ingot.h"
#include "ingot_tools.h" /* only to read the images */

enum {
    MAX_CAMERAS = 64,
    FRAME_RATE = 30
};

typedef struct Camera {
    ingot_frame *frame;
    atomic_int answered, lost;
    atomic_size_t objects;
} Camera;

/* Runs on the engine's threads, several at once. A real camera would get its buffer back here. */
static void on_result(void *context, ingot_status status, ingot_result *result) {
    Camera *camera = context;
    if (status != INGOT_OK && status != INGOT_QUEUE_FULL) fprintf(stderr, "%s\n", ingot_error_message());
    ++*(status == INGOT_OK ? &camera->answered : &camera->lost);
    camera->objects += ingot_result_prediction_count(result);
    ingot_result_free(result);
}

static ingot_status watch(ingot_engine *engine, Camera *cameras, int count) {
    for (int tick = 0; tick < FRAME_RATE; tick++) {
        for (int i = 0; i < count; i++) {
            Camera *camera = &cameras[(tick + i) % count]; /* so that none is always the oldest */
            ingot_request request = INGOT_REQUEST;
            request.frames = camera->frame;
            request.input_count = 1;
            ingot_status status = ingot_submit(engine, &request, on_result, camera);
            if (status != INGOT_OK) return status;
        }
        nanosleep(&(struct timespec){0, 1000000000 / FRAME_RATE}, NULL);
    }
    return INGOT_OK;
}

int main(int argc, char **argv) {
    int count = argc - 2;
    if (count < 1 || count > MAX_CAMERAS) {
        fprintf(stderr, "usage: cameras ENGINE IMAGE...\n");
        return 2;
    }
    static Camera cameras[MAX_CAMERAS];
    ingot_load_options options = INGOT_LOAD_OPTIONS;
    options.streams = count;
    options.queue_size = count;
    options.when_full = INGOT_FULL_DROP_OLDEST; /* a late answer is worth less than a fresh one */

    ingot_engine *engine = NULL;
    ingot_stats stats = INGOT_STATS;
    ingot_status status = ingot_engine_load(argv[1], &options, &engine);
    for (int i = 0; status == INGOT_OK && i < count; i++)
        status = ingot_image_read(argv[2 + i], &cameras[i].frame);
    if (status == INGOT_OK) status = watch(engine, cameras, count);
    if (status != INGOT_OK) fprintf(stderr, "%s\n", ingot_error_message());
    ingot_engine_close(engine, INGOT_CLOSE_DRAIN); /* after this, no call reads the frames */

    if (status == INGOT_OK && ingot_engine_stats(engine, INGOT_ALL_STREAMS, &stats) == INGOT_OK) {
        for (int i = 0; i < count; i++)
            printf("camera %d: %zu objects in %d frames, %d lost\n", i, cameras[i].objects,
                   cameras[i].answered, cameras[i].lost);
        printf("%.1f frames/s, p50 %.1f ms, p99 %.1f ms\n", stats.fps, stats.p50_ms, stats.p99_ms);
    }
    for (int i = 0; i < count; i++)
        ingot_image_free(cameras[i].frame);
    ingot_engine_release(engine);
    return status == INGOT_OK ? 0 : 1;
}

/* Image files as frames, for programs that have no decoder of their own. */
#include "media/image/image.h"

#include "base/memory.h"
#include "ingot_tools.h"
#include "runtime/engine.h"

typedef struct OwnedFrame {
    ingot_frame frame; /* first, so that its address is the whole's */
    Image image;
} OwnedFrame;

/* Takes over the image. */
static Status frame_from_image(Image *image, const char *name, ingot_frame **frame) {
    OwnedFrame *owned = memory_alloc(1, sizeof *owned);
    if (!owned) image_free(image);
    TRY_ALLOC(owned);
    image_report_left_out(image, name);
    *owned = (OwnedFrame){image_frame(image), *image};
    *frame = &owned->frame;
    return INGOT_OK;
}

static int bit_depth_for(const Engine *engine, size_t input) {
    const EngineDef *def = engine ? engine_def(engine) : NULL;
    return def && input < def->model->inputs.count ? def->inputs[input].bit_depth : 0;
}

ingot_status ingot_image_read_for(const ingot_engine *engine, size_t input, const char *path,
                                  ingot_frame **frame) {
    if (frame) *frame = NULL;
    if (!path || !frame)
        return FAIL(INGOT_BAD_OPTION, "ingot_image_read needs a path and a place for the frame");
    Image image;
    TRY(image_read(path, bit_depth_for(engine, input), &image));
    return frame_from_image(&image, path, frame);
}

ingot_status ingot_image_read(const char *path, ingot_frame **frame) {
    return ingot_image_read_for(NULL, 0, path, frame);
}

ingot_status ingot_image_decode_for(const ingot_engine *engine, size_t input, const void *bytes, size_t size,
                                    ingot_frame **frame) {
    if (frame) *frame = NULL;
    if (!bytes || !frame)
        return FAIL(INGOT_BAD_OPTION,
                    "ingot_image_decode_for needs a file's bytes and a place for the frame");
    Image image;
    TRY_IN(image_decode(bytes, size, bit_depth_for(engine, input), &image), "the image");
    return frame_from_image(&image, "the image", frame);
}

void ingot_image_free(ingot_frame *frame) {
    if (!frame) return;
    OwnedFrame *owned = (OwnedFrame *)frame;
    image_free(&owned->image);
    memory_free(owned);
}

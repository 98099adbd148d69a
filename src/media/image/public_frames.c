/* Image files as frames, for programs that have no decoder of their own. */
#include "media/image/image.h"

#include "base/memory.h"
#include "ingot_tools.h"

typedef struct OwnedFrame {
    ingot_frame frame; /* first, so that its address is the whole's */
    Image image;
} OwnedFrame;

ingot_status ingot_image_read(const char *path, ingot_frame **frame) {
    if (frame) *frame = NULL;
    if (!path || !frame)
        return FAIL(INGOT_BAD_OPTION, "ingot_image_read needs a path and a place for the frame");
    Image image;
    TRY(image_read(path, &image));
    OwnedFrame *owned = memory_alloc(1, sizeof *owned);
    if (!owned) image_free(&image);
    TRY_ALLOC(owned);
    *owned = (OwnedFrame){image_frame(&image), image};
    *frame = &owned->frame;
    return INGOT_OK;
}

void ingot_image_free(ingot_frame *frame) {
    if (!frame) return;
    OwnedFrame *owned = (OwnedFrame *)frame;
    image_free(&owned->image);
    memory_free(owned);
}

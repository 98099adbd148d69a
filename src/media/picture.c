#include "media/picture.h"

#include <string.h>

#include "media/video/video.h"

Status picture_to_image(const Picture *picture, Image *image) {
    if (picture->decoded) return decoded_to_image(picture->decoded, image);
    TRY(image_create(picture->image.height, picture->image.width, image));
    memcpy(image->pixels, picture->image.pixels, (size_t)image->height * (size_t)image->width * 3);
    return INGOT_OK;
}

void picture_free(Picture *picture) {
    image_free(&picture->image);
    decoded_release(picture->decoded);
    picture->decoded = NULL;
    picture->frame = (ingot_frame){0};
}

/* The image processors of Hugging Face's transformers. A file names its class and leaves out what the class
 * does by default, and the same key may mean different things to two classes. */
#pragma once

#include "data/recipes/source.h"

typedef enum ProcessorTrait {
    SIZE_IS_SQUARE = 1 << 0,  /* a size of one number is the height and the width */
    SIZE_IS_SHORTER = 1 << 1, /* or else it is the shorter side */
    CROPS = 1 << 2, /* the defaults of do_center_crop, do_pad, do_flip_channel_order and include_top */
    PADS = 1 << 3,
    FLIPS_CHANNELS = 1 << 4,
    DIVIDES_TWICE = 1 << 5,
    SKIPS_NORMALIZING = 1 << 6, /* do_normalize is false by default */
    PADS_TO_BATCH = 1 << 7,     /* do_pad does nothing to one picture, unless there is a pad_size */
    CROPS_SMALL_SIZES = 1 << 8, /* ConvNeXt: a square from crop_pct below 384, and stretched from there up */
    KEEPS_OWN_SIZE = 1 << 9,    /* there is no size, only a multiple */
    ROUNDS_DOWN = 1 << 10,      /* to that multiple */
    HAS_OWN_GEOMETRY = 1 << 11  /* its keys do not say all that it does */
} ProcessorTrait;

typedef struct ImageProcessor {
    const char *names; /* each between spaces, without "ImageProcessor" */
    unsigned traits;
    const char *filter;
    const PixelStatistics *statistics; /* NULL if it is not known */
    int multiple;
    int longer_side; /* beside a size of one number */
    double crop_share;
} ImageProcessor;

/* Never NULL: any other class, or none, gets what all have in common. */
const ImageProcessor *image_processor_find(const char *class_name);

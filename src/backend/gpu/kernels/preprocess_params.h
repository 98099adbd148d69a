/* What preprocess.cl is to do with one frame. The host's C includes this file too. */

enum {
    PADDING_LEVEL = 256
};

/* One of a pixel's three bytes is at start + (y >> y_shift) * pitch + (x >> x_shift) * step. */
typedef struct ComponentAddress {
    int start, step, x_shift, pitch, y_shift;
} ComponentAddress;

/* The Taps of vision/preprocess/taps.h. Their three arrays follow the PreprocessParams, and are given in
 * words from their start. */
typedef struct PreprocessAxis {
    int frame, input;
    int start, count, width;
    int first, used, weights;
} PreprocessAxis;

typedef struct PreprocessParams {
    ComponentAddress components[3];
    int is_yuv, black, luma, red_v, green_u, green_v, blue_u;
    int is_filter;
    PreprocessAxis y, x;
    int channels, is_reversed, is_planar, element_bytes;
    unsigned levels[3][PADDING_LEVEL + 1]; /* for each channel, the bits that stand for each level */
} PreprocessParams;

/* What preprocess.cl is to do with one frame. The host's C includes this file too. */

enum {
    PADDING_LEVEL = 256
};

/* One of a pixel's three bytes is at start + (y >> y_shift) * pitch + (x >> x_shift) * step. */
typedef struct Component {
    int start, step, x_shift, pitch, y_shift;
} Component;

/* The Taps of vision/preprocess/taps.h. Their three arrays follow the order, and are given in words from its
 * start. */
typedef struct OrderAxis {
    int frame, input;
    int start, count, width;
    int first, used, weights;
} OrderAxis;

typedef struct Order {
    Component components[3];
    int is_yuv, black, luma, red_v, green_u, green_v, blue_u;
    int is_filter;
    OrderAxis y, x;
    int channels, is_reversed, is_planar, element_bytes;
    unsigned levels[3][PADDING_LEVEL + 1]; /* for each channel, the bits that stand for each level */
} Order;

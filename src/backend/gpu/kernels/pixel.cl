/* For kernels in which a thread makes LANES channels of SPAN neighbouring pixels. Neighbouring threads take
 * neighbouring channels. `count` is the number of threads. */

typedef struct Pixel {
    int sample, y, x, channel;
} Pixel;

/* False for a thread past the end. */
INLINE bool find_pixel(int count, Pixel *pixel) {
    uint thread = BLOCK * THREADS + THREAD, place = thread / (CHANNELS / LANES),
         spans = DIVIDE_UP(OUT_WIDTH, SPAN);
    pixel->channel = (int)(thread % (CHANNELS / LANES)) * LANES;
    pixel->x = (int)(place % spans) * SPAN;
    pixel->y = (int)(place / spans % OUT_HEIGHT);
    pixel->sample = (int)(place / spans / OUT_HEIGHT);
    return thread < (uint)count;
}

/* The index of the thread's channels at some position in its sample of IN, OUT or RESIDUAL. */
#define INDEX(OPERAND, pixel, y, x)                                                                          \
    ((pixel).sample * OPERAND##_BATCH + (pixel).channel * OPERAND##_CHANNEL +                                \
     (y)*OPERAND##_Y + (x)*OPERAND##_X)

INLINE void add_weighted(float *acc, Array in, int index, float weight) {
    float numbers[LANES];
    load_lanes(in, index, LANES, numbers);
    FOR_UNROLLED (lane, LANES)
        acc[lane] += weight * numbers[lane];
}

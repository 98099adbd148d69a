/* The roofline model: a device's peak arithmetic and bandwidth for one stream, measured now; and from those,
 * how long layers should take. */
#pragma once

#include "runtime/profile.h"

typedef struct Roofline {
    int threads;
    double gflops;       /* float32; NaN if the device does not measure it */
    double integer_gops; /* 8-bit; NaN if no layer multiplies in that */
    /* Of reading and writing as much memory as the whole engine uses, and as its arena alone does, so that
     * each meets the cache that the real work meets. NaN on a GPU. */
    double gb_per_s, arena_gb_per_s;
    double crossing_ns_per_byte; /* what it adds to a copy that another core had the memory last */
} Roofline;

/* Takes about a tenth of a second. */
Status roofline_measure(const Engine *engine, const Profile *profile, Roofline *roofline);

/* That of the layer's own arithmetic. */
double roofline_peak(const Roofline *roofline, const LayerProfile *layer);

/* For a CPU only. */
double roofline_estimate_ms(const Roofline *roofline, const LayerProfile *layer);

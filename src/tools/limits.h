/* What the device can do at best for one stream, measured now; and from that, how long layers should take. */
#pragma once

#include "runtime/profile.h"

typedef struct Limits {
    int threads;
    double gflops;       /* float32; NaN if the device does not measure it */
    double integer_gops; /* 8-bit; NaN if no layer multiplies in that */
    /* Of reading and writing as much memory as the whole engine uses, and as its arena alone does, so that
     * each meets the cache that the real work meets. NaN on a GPU. */
    double gb_per_s, arena_gb_per_s;
    double crossing_ns_per_byte; /* what it adds to a copy that another core had the memory last */
} Limits;

/* Takes about a tenth of a second. */
Status limits_measure(const Engine *engine, const Profile *profile, Limits *limits);

/* That of the layer's own arithmetic. */
double limits_peak_for(const Limits *limits, const LayerProfile *layer);

/* For a CPU only. */
double limits_estimate_ms(const Limits *limits, const LayerProfile *layer);

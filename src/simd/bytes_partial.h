/* Loads and stores of some bytes, for the sets that have no masks for them; see bytes.h. */
#pragma once

/* Out of line, or every unrolled load and store would carry its own copy. */

__attribute__((noinline, unused)) static VecBytes load_some_bytes(const uint8_t *p, int64_t n) {
    VecBytes v = {0};
    memcpy(&v, p, (size_t)n);
    return v;
}

__attribute__((noinline, unused)) static void store_some_bytes(uint8_t *p, VecBytes v, int64_t n) {
    memcpy(p, &v, (size_t)n);
}

/* Channels often end at half a vector. Built lane by lane, that stays out of memory. */
INLINE VecBytes load_half_of_bytes(const uint8_t *p) {
    uint64_t lanes __attribute__((vector_size(sizeof(VecBytes)))) = {0}, lane;
    FOR_UNROLLED (i, VEC_LANES / 4) {
        memcpy(&lane, p + i * sizeof lane, sizeof lane);
        lanes[i] = lane;
    }
    return (VecBytes)lanes;
}

INLINE VecBytes bytes_load(const uint8_t *p, int64_t n) {
    if (n < VEC_BYTES) return n == VEC_BYTES / 2 ? load_half_of_bytes(p) : load_some_bytes(p, n);
    VecBytes v;
    memcpy(&v, p, sizeof v);
    return v;
}

INLINE void bytes_store(uint8_t *p, VecBytes v, int64_t n) {
    if (n < VEC_BYTES)
        store_some_bytes(p, v, n);
    else
        memcpy(p, &v, sizeof v);
}

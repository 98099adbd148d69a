/* Samples of more than 8 bits: which of their values are black and white.
 *
 * Cameras of 10, 12 or 14 bits write 16-bit files, and seldom say so. Such a picture cannot be told from a
 * very dark one, and stretching each by its own brightest pixel would make up contrast. So the levels come
 * from the format, the user, a picture that fills its type, or a tag; and otherwise the user is asked. */
#include <math.h>

#include "media/image/raster.h"

/* Floats stand for 0 to 1, which filters and highlights overshoot by up to this much. */
#define LOWEST_UNIT_SAMPLE (-0.25)
#define HIGHEST_UNIT_SAMPLE 2.0

/* What the colour samples of a picture hold, with zero. */
typedef struct SampleSpread {
    double low, high;
    bool repeats_bytes; /* 8 bits that were widened to 16, so that 0xab became 0xabab */
} SampleSpread;

static size_t sample_count(const Raster *raster) {
    return (size_t)raster->height * (size_t)raster->width * (size_t)raster_channels(raster);
}

static double sample_at(const Raster *raster, size_t i) {
    return tensor_get_real(&(Tensor){.type = raster->type, .data = raster->samples}, (int64_t)i);
}

static SampleSpread spread_of_16_bits(const Raster *raster) {
    size_t channels = (size_t)raster_channels(raster);
    const uint16_t *pixel = raster->samples, *end = pixel + sample_count(raster);
    unsigned high = 0, differences = 0;
    for (; pixel < end; pixel += channels)
        for (size_t c = 0; c < raster->colors; c++) {
            high = pixel[c] > high ? pixel[c] : high;
            differences |= (pixel[c] >> 8 ^ pixel[c]) & UINT8_MAX;
        }
    return (SampleSpread){0, high, differences == 0};
}

static SampleSpread spread_of(const Raster *raster) {
    if (raster->type == INGOT_UINT16) return spread_of_16_bits(raster);
    SampleSpread spread = {0};
    size_t channels = (size_t)raster_channels(raster);
    for (size_t i = 0, count = sample_count(raster); i < count; i += channels)
        for (size_t c = 0; c < raster->colors; c++) {
            double sample = sample_at(raster, i + c);
            if (!isfinite(sample)) continue; /* "no data" */
            spread.low = fmin(spread.low, sample);
            spread.high = fmax(spread.high, sample);
        }
    return spread;
}

static Levels levels_of_depth(int bits, bool is_signed) {
    double count = ldexp(1, bits), black = is_signed ? -count / 2 : 0;
    return (Levels){black, black + count - 1};
}

static bool are_known(Levels levels) {
    return levels.white > levels.black;
}

static bool hold(Levels levels, SampleSpread spread) {
    return are_known(levels) && (spread.low >= levels.black || spread.low == 0) &&
           spread.high <= levels.white;
}

/* The levels of an integer type, or of its lower half if that holds the picture: 32 bits are mostly used for
 * 16, by libraries that have no narrower type. */
static Levels levels_of_type(Type type, SampleSpread spread) {
    bool is_signed = type == INGOT_INT8 || type == INGOT_INT16 || type == INGOT_INT32;
    Levels half = levels_of_depth(16, spread.low < 0);
    int bits = 8 * (int)ingot_type_size(type);
    return bits == 32 && hold(half, spread) ? half : levels_of_depth(bits, is_signed);
}

/* 14 bits of 16 are a quarter of the range. */
static bool fill(Levels levels, SampleSpread spread) {
    return spread.repeats_bytes || spread.high == spread.low ||
           4 * (spread.high - spread.low) > levels.white - levels.black;
}

static Status ask_for_depth(const Raster *raster, SampleSpread spread) {
    int bits = 8 * (int)ingot_type_size(raster->type), likely = 8;
    while (likely < 32 && !hold(levels_of_depth(likely, spread.low < 0), spread))
        likely += 2;
    if (type_is_float(raster->type))
        return FAIL(INGOT_BAD_INPUT,
                    "its samples are floats that reach %g, and it does not say which is white. Save it with "
                    "samples from 0 to 1 or, if they are the levels of %d bits, build with --bit-depth %d",
                    -spread.low >= spread.high ? spread.low : spread.high, likely, likely);
    return FAIL(
        INGOT_BAD_INPUT,
        "its %d-bit samples reach only %.0f, and it does not say how many bits are in use. Build with "
        "--bit-depth %d if the camera has %d, or --bit-depth %d if the picture is really so flat",
        bits, spread.high, likely, likely, bits);
}

static Status choose_levels(const Raster *raster, int bit_depth, Levels *levels) {
    *levels = raster->levels;
    if (are_known(*levels)) return INGOT_OK;
    SampleSpread spread = spread_of(raster);
    bool is_float = type_is_float(raster->type);
    bool is_unit = is_float && spread.low >= LOWEST_UNIT_SAMPLE && spread.high <= HIGHEST_UNIT_SAMPLE;
    Levels whole = is_float ? (Levels){0, 1} : levels_of_type(raster->type, spread);
    bool fills_type = bit_depth == 8 * (int)ingot_type_size(raster->type);
    Levels given = levels_of_depth(bit_depth, spread.low < 0 || (fills_type && whole.black < 0));
    if (!is_unit && hold(given, spread))
        *levels = given;
    else if (is_unit || (!is_float && fill(whole, spread)))
        *levels = whole;
    else if (are_known(raster->claimed))
        *levels = is_float || hold(raster->claimed, spread) ? raster->claimed : whole;
    else
        return ask_for_depth(raster, spread);
    return INGOT_OK;
}

/* Of a whole number of bits the highest 8 are kept, as other readers do. Anything else is rounded. */
static uint8_t to_8_bits(double sample, Levels levels) {
    double range = levels.white - levels.black, above = sample - levels.black;
    double level = (int64_t)fmin(range, UINT32_MAX) % 256 == 255 ? above * 256 / (range + 1)
                                                                 : above * UINT8_MAX / range + 0.5;
    return level >= UINT8_MAX ? UINT8_MAX : level > 0 ? (uint8_t)level : 0;
}

static void convert_samples(const Raster *raster, Levels levels, uint8_t *out) {
    size_t count = sample_count(raster);
    if (raster->type != INGOT_UINT16 || count <= UINT16_MAX) {
        for (size_t i = 0; i < count; i++)
            out[i] = to_8_bits(sample_at(raster, i), levels);
        return;
    }
    uint8_t table[UINT16_MAX + 1];
    for (int sample = 0; sample <= UINT16_MAX; sample++)
        table[sample] = to_8_bits(sample, levels);
    const uint16_t *samples = raster->samples;
    for (size_t i = 0; i < count; i++)
        out[i] = table[samples[i]];
}

Status raster_reduce_to_8_bits(Raster *raster, int bit_depth) {
    if (raster->type == INGOT_UINT8 && !are_known(raster->levels)) return INGOT_OK;
    Levels levels;
    TRY(choose_levels(raster, bit_depth, &levels));
    Raster reduced = *raster;
    reduced.type = INGOT_UINT8;
    TRY(raster_allocate(&reduced, raster->height, raster->width));
    convert_samples(raster, levels, reduced.samples);
    memory_free(raster->samples);
    *raster = reduced;
    return INGOT_OK;
}

#include "data/raw.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/os/file.h"

NAME_TABLE(raw_type_names, NULL, "float32", "native");

enum {
    SMALL_INTEGER = 1 << 22, /* the bits of its negative are x86's NaN */
    FEWEST_WHOLE_NUMBERS = 4
};

static bool has_usual_size(float value) {
    return fabsf(value) > 0x1p-32f && fabsf(value) < 0x1p32f;
}

/* The bits of a small integer are a subnormal float or a NaN, and those of four pixels are mostly a float of
 * absurd size. Floats that were meant for an integer port are neither. */
bool raw_holds_integers(const Tensor *bytes, Type type) {
    const float *values = bytes->data;
    size_t nonzero = 0, absurd = 0;
    for (size_t i = 0, count = tensor_bytes(bytes) / sizeof(float); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits); /* a processor may be set to take subnormals for zero */
        nonzero += bits << 1 != 0;
        absurd += bits << 1 != 0 && !has_usual_size(values[i]);
    }
    return !type_is_float(type) && absurd > 0 && 4 * absurd >= nonzero;
}

bool raw_holds_small_int32(const Tensor *bytes) {
    const int32_t *values = bytes->data;
    bool any = false;
    for (size_t i = 0, count = tensor_bytes(bytes) / sizeof *values; i < count; i++) {
        if (values[i] <= -SMALL_INTEGER || values[i] >= SMALL_INTEGER) return false;
        any |= values[i] != 0;
    }
    return any;
}

/* As floats, the high halves are all of a usual size. The low ones are noise, or zeros for whole numbers. */
bool raw_may_hold_float64(const Tensor *bytes) {
    const float(*halves)[2] = bytes->data;
    size_t count = tensor_bytes(bytes) / sizeof *halves, nonzero = 0;
    bool are_whole = count >= FEWEST_WHOLE_NUMBERS, has_noise = false;
    for (size_t i = 0; i < count; i++) {
        float low = halves[i][0], high = halves[i][1];
        if (high != 0 && !isnan(high) && !has_usual_size(high)) return false;
        nonzero += high != 0;
        are_whole &= low == 0;
        has_noise |= low != 0 && fabsf(low) < FLT_MAX && !has_usual_size(low);
    }
    return has_noise || (are_whole && 2 * nonzero > count);
}

Status raw_read(const char *path, Region *region, Tensor *bytes) {
    SCOPED_POINTER(blob_release) Blob *contents = NULL;
    TRY(file_read(path, &contents));
    size_t size = blob_size(contents);
    *bytes = (Tensor){INGOT_UINT8, {1, {(int64_t)size}}, region_copy(region, blob_data(contents), size, 1)};
    TRY_ALLOC(bytes->data);
    return INGOT_OK;
}

Status raw_write(const char *path, const Tensor *tensor, RawType stated) {
    if (stated == RAW_NATIVE) return file_write_bytes(path, tensor->data, tensor_bytes(tensor));
    for (int64_t i = 0, count = type_is_float(tensor->type) ? 0 : shape_count(&tensor->shape); i < count;
         i++) {
        long double value = (long double)tensor_get_integer(tensor, i);
        if ((float)value != value)
            return FAIL(INGOT_BAD_OPTION,
                        "%s: float32 cannot hold %" PRId64
                        "; add --raw-type native to keep each output's type",
                        path, tensor_get_integer(tensor, i));
    }
    SCOPED(region_free) Region region = {0};
    Tensor floats = *tensor;
    TRY(tensor_cast(&region, INGOT_FLOAT32, &floats));
    return file_write_bytes(path, floats.data, tensor_bytes(&floats));
}

#include "data/raw.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/os/file.h"

NAME_TABLE(raw_type_names, NULL, "float32", "native");

enum {
    LAST_BIT_OF_FLOAT32 = 1 << 29, /* in the low half of a float64 */
    FEWEST_TO_TELL = 4
};

/* The bits of a small integer are a subnormal float or a NaN, and those of four pixels or of a float64's low
 * half are mostly a float of absurd size. Attention masks do hold the lowest float, or minus infinity. */
bool raw_is_unlike_float32(const Tensor *bytes) {
    const float *values = bytes->data;
    size_t nonzero = 0, absurd = 0;
    for (size_t i = 0, count = tensor_bytes(bytes) / sizeof(float); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits); /* a processor may be set to take subnormals for zero */
        float size = fabsf(values[i]);
        nonzero += bits << 1 != 0;
        absurd += bits << 1 != 0 && !(size > 0x1p-32f && size < 0x1p32f) && !(values[i] <= -FLT_MAX);
    }
    return absurd > 0 && 4 * absurd >= nonzero;
}

bool raw_holds_integers(const Tensor *bytes, Type type) {
    return !type_is_float(type) && raw_is_unlike_float32(bytes);
}

bool raw_may_hold_float64(const Tensor *bytes) {
    const uint32_t *halves = bytes->data;
    size_t size = tensor_bytes(bytes);
    uint32_t low = 0, high = 0;
    for (size_t i = 0; i < size / sizeof(double); i++)
        low |= halves[2 * i], high |= halves[2 * i + 1];
    bool are_whole = !low && size >= FEWEST_TO_TELL * sizeof(double);
    bool are_widened = low % (2u * LAST_BIT_OF_FLOAT32) == LAST_BIT_OF_FLOAT32;
    return size % sizeof(double) == 0 && high && (are_whole || are_widened);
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

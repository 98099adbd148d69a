/* What a raw file holds. It may be in the input's own type or, as vendors' tools write it, in float32, and
 * its size must settle the shape. */
#include "base/arith.h"
#include "data/samples/input_reader.h"
#include "runtime/io/ports.h"

typedef enum RawFit {
    FITS_NOT,
    FITS_IF_RESIZED, /* with sizes on several free axes that the file cannot tell */
    FITS_BEYOND_RANGE,
    FITS
} RawFit;

typedef struct RawReading {
    RawFit fit;
    Tensor tensor;
} RawReading;

static int count_free_axes(const ingot_port *port, int *last) {
    int count = 0;
    for (int axis = 0; axis < port->opt_shape.rank; axis++)
        if (port->min_shape.dims[axis] != port->max_shape.dims[axis]) count++, *last = axis;
    return count;
}

/* The size can settle one free axis. With several, the shape is the one that was tuned for. Only one call is
 * bound to the range of the first axis, since samples are cut from it. */
static RawReading fit_port(const InputReader *reader, const ingot_port *port, Type type, size_t size) {
    RawReading reading = {FITS, {type, port->opt_shape}};
    size_t tuned_size = tensor_bytes(&reading.tensor);
    int axis = 0, free_axes = count_free_axes(port, &axis);
    if (size == tuned_size) return reading;
    if (free_axes != 1 || !tuned_size || !size)
        return (RawReading){free_axes > 1 ? FITS_IF_RESIZED : FITS_NOT, reading.tensor};
    size_t slice = tuned_size / (size_t)port->opt_shape.dims[axis];
    if (size % slice) return (RawReading){FITS_NOT, reading.tensor};
    int64_t length = reading.tensor.shape.dims[axis] = (int64_t)(size / slice);
    bool is_bound = axis > 0 || reader->form == AS_ONE_CALL;
    if (length < port->min_shape.dims[axis] || (is_bound && length > port->max_shape.dims[axis]))
        reading.fit = FITS_BEYOND_RANGE;
    return reading;
}

/* For the model itself, a file may also hold the model's own tensor, or one item of a batch. */
static RawReading fit_type(const InputReader *reader, const ingot_port *given, RawType type, size_t size) {
    bool is_native = type == RAW_NATIVE;
    Tensor forms[] = {{is_native ? given->type : INGOT_FLOAT32, given->opt_shape},
                      {is_native ? reader->input->tensor.type : INGOT_FLOAT32, reader->spec->opt}};
    for (size_t i = 0; reader->form == AS_MODEL_TAKES && i < 2 * COUNT_OF(forms); i++) {
        Tensor form = forms[(i + !is_native) % COUNT_OF(forms)];
        if (i >= COUNT_OF(forms) && form.shape.rank == 4) form.shape.dims[0] = 1;
        if (tensor_bytes(&form) == size) return (RawReading){FITS, form};
    }
    return fit_port(reader, given, forms[0].type, size);
}

static bool is_all_zeros(const Tensor *bytes) {
    for (size_t i = 0, size = tensor_bytes(bytes); i < size; i++)
        if (((const uint8_t *)bytes->data)[i]) return false;
    return true;
}

static Status choose_reading(const Tensor *bytes, RawReading native, RawReading floats, RawReading *chosen) {
    *chosen = floats.fit > native.fit ? floats : native;
    bool both_fit = floats.fit == FITS && (native.fit == FITS || native.fit == FITS_IF_RESIZED);
    if (!both_fit || native.tensor.type == INGOT_FLOAT32) return INGOT_OK;
    *chosen = native;
    if (raw_holds_integers(bytes, native.tensor.type)) return INGOT_OK;
    if (native.fit == FITS && shape_equal(&native.tensor.shape, &floats.tensor.shape) && is_all_zeros(bytes))
        return INGOT_OK;
    return FAIL(INGOT_BAD_INPUT,
                "its %zu bytes could be float32 %s, or %s %s; add --raw-type float32 or --raw-type native",
                tensor_bytes(bytes), SHAPE_TEXT(&floats.tensor.shape), ingot_type_name(native.tensor.type),
                native.fit == FITS ? SHAPE_TEXT(&native.tensor.shape) : "of another shape");
}

static Status ask_for_float32(const char *likely_type) {
    return FAIL(INGOT_BAD_INPUT,
                "its bytes look like %s; save it as float32 or as a .npy file, or add --raw-type float32 "
                "if it is float32",
                likely_type);
}

/* NumPy writes float64 or integers unless it is told otherwise, and a free axis has room for them too. */
static Status check_float32(const InputReader *reader, const ingot_port *port, const Tensor *bytes) {
    if (raw_holds_small_int32(bytes)) return ask_for_float32("integers");
    size_t size = tensor_bytes(bytes);
    bool fits_float64 =
        size % sizeof(double) == 0 && fit_port(reader, port, INGOT_FLOAT32, size / 2).fit == FITS;
    return fits_float64 && raw_may_hold_float64(bytes) ? ask_for_float32("float64") : INGOT_OK;
}

Status input_reader_fit_raw(const InputReader *reader, const Tensor *bytes, Tensor *whole) {
    ingot_port given = ports_given(reader->input, reader->spec);
    size_t size = tensor_bytes(bytes);
    RawReading reading = fit_type(reader, &given, reader->raw_type ? reader->raw_type : RAW_NATIVE, size);
    if (!reader->raw_type)
        TRY(choose_reading(bytes, reading, fit_type(reader, &given, RAW_FLOAT32, size), &reading));
    *whole = reading.tensor;
    bool assumes_float32 = !reader->raw_type && whole->type == INGOT_FLOAT32;
    if (reading.fit > FITS_IF_RESIZED)
        return assumes_float32 ? check_float32(reader, &given, bytes) : INGOT_OK;
    return FAIL(
        INGOT_BAD_INPUT, "it has %zu bytes, but input '%s' (%s %s) takes %zu%s", size, given.name,
        ingot_type_name(whole->type), SHAPE_TEXT(&whole->shape), tensor_bytes(whole),
        reading.fit == FITS_IF_RESIZED
            ? "; for another shape, give a .npy file, or build with --shape or, for frames, --source-size"
            : "");
}

#include "data/raw.h"

#include "base/arith.h"
#include "base/os/file.h"
#include "base/report.h"

enum {
    WRITTEN_AT_ONCE = 1024
};

Status raw_read(const char *path, Region *region, Tensor *bytes) {
    SCOPED_POINTER(blob_release) Blob *contents = NULL;
    TRY(file_read(path, &contents));
    size_t size = blob_size(contents);
    *bytes = (Tensor){INGOT_UINT8, {1, {(int64_t)size}}, region_copy(region, blob_data(contents), size, 1)};
    TRY_ALLOC(bytes->data);
    return INGOT_OK;
}

static Status write_floats(FILE *stream, void *context) {
    const Tensor *tensor = context;
    float block[WRITTEN_AT_ONCE];
    for (int64_t start = 0, count = shape_count(&tensor->shape); start < count; start += WRITTEN_AT_ONCE) {
        int64_t length = min64(count - start, WRITTEN_AT_ONCE);
        for (int64_t i = 0; i < length; i++)
            block[i] = (float)tensor_get_real(tensor, start + i);
        fwrite(block, sizeof *block, (size_t)length, stream);
    }
    return INGOT_OK;
}

Status raw_write(const char *path, const Tensor *tensor) {
    if (tensor->type == INGOT_FLOAT32) return file_write_bytes(path, tensor->data, tensor_bytes(tensor));
    for (int64_t i = 0, count = type_is_float(tensor->type) ? 0 : shape_count(&tensor->shape); i < count;
         i++) {
        double value = tensor_get_real(tensor, i);
        if ((float)value == value) continue;
        report_warning("%s: float32 cannot hold %.0f exactly; --save keeps the outputs' types", path, value);
        break;
    }
    return file_write(path, write_floats, (void *)tensor);
}

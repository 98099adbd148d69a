#include "data/raw.h"

#include "base/os/file.h"
#include "base/report.h"

Status raw_read(const char *path, Region *region, Tensor *bytes) {
    SCOPED_POINTER(blob_release) Blob *contents = NULL;
    TRY(file_read(path, &contents));
    size_t size = blob_size(contents);
    *bytes = (Tensor){INGOT_UINT8, {1, {(int64_t)size}}, region_copy(region, blob_data(contents), size, 1)};
    TRY_ALLOC(bytes->data);
    return INGOT_OK;
}

Status raw_write(const char *path, const Tensor *tensor) {
    for (int64_t i = 0, count = type_is_float(tensor->type) ? 0 : shape_count(&tensor->shape); i < count;
         i++) {
        double value = tensor_get_real(tensor, i);
        if ((float)value == value) continue;
        report_warning("%s: float32 cannot hold %.0f exactly; --save keeps the outputs' types", path, value);
        break;
    }
    SCOPED(region_free) Region region = {0};
    Tensor floats = *tensor;
    TRY(tensor_cast(&region, INGOT_FLOAT32, &floats));
    return file_write_bytes(path, floats.data, tensor_bytes(&floats));
}

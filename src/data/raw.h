/* Raw tensor files, which hold elements and no header. */
#pragma once

#include "base/region.h"
#include "graph/tensor.h"

/* Reads a file without a header into `region`, as a row of uint8. */
Status raw_read(const char *path, Region *region, Tensor *bytes);

/* Writes a tensor's elements as float32, without a header. */
Status raw_write(const char *path, const Tensor *tensor);

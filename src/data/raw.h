/* Raw tensor files, which hold elements and no header. */
#pragma once

#include "base/name_table.h"
#include "base/region.h"
#include "graph/tensor.h"

/* What the user says that raw files hold. Vendors' tools write float32 for a port of any type, unless they
 * are told to keep its own. */
typedef enum RawType {
    RAW_UNSTATED,
    RAW_FLOAT32,
    RAW_NATIVE
} RawType;

extern const NameTable raw_type_names;

/* Whether a row of bytes, which has room for either, can only be integers of this type and not float32. */
bool raw_holds_integers(const Tensor *bytes, Type type);

/* Whether bytes that have the size of float32 bear the marks of another type. */
bool raw_holds_small_int32(const Tensor *bytes);
bool raw_may_hold_float64(const Tensor *bytes);

/* Reads a file without a header into `region`, as a row of uint8. */
Status raw_read(const char *path, Region *region, Tensor *bytes);

/* Writes a tensor's elements without a header, as float32 unless RAW_NATIVE is stated. It is a failure if
 * that would change an integer. */
Status raw_write(const char *path, const Tensor *tensor, RawType stated);

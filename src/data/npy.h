/* NumPy's .npy and .npz files. Failures name the file. */
#pragma once

#include <stdio.h>

#include "base/list.h"
#include "base/region.h"
#include "graph/tensor.h"

typedef struct NamedTensor {
    const char *name;
    Tensor tensor;
} NamedTensor;

typedef LIST(NamedTensor) NamedTensors;

/* By the extension. NumPy's are .npy and .npz; an array's may also be .raw or .bin. */
bool is_numpy_file(const char *path);
bool is_array_file(const char *path);

/* Appends the arrays of a file of either kind, known by its content; that of a .npy file has a NULL name.
 * Whatever their order and byte order in the file, they are row-major and native. Names and data lie in
 * `region`. */
Status npy_read(const char *path, Region *region, NamedTensors *arrays);

/* Appends the names of the arrays in a .npz file, which lie in `region`. A .npy file or a pipe has none. */
Status npy_list(const char *path, Region *region, Texts *names);

/* An array that is read a part at a time, so that its size does not matter. */
typedef struct ArrayStream ArrayStream;

/* `name` is from npy_list, or NULL for a .npy file. `whole` gets the type and shape. The path is borrowed.
 * Close the stream whether or not this succeeds. */
Status npy_open(const char *path, const char *name, ArrayStream **stream, Tensor *whole);

/* The same for a raw file, which holds elements and no header. `bytes` shows it as a row of uint8, and the
 * caller settles the type and shape. */
Status npy_open_raw(const char *path, ArrayStream **stream, Tensor *bytes);

/* Points `part`, which has the array's type and any shape, at the next elements in row-major order. They last
 * until the next call. */
Status npy_next(ArrayStream *stream, Tensor *part);
void npy_close(ArrayStream *stream); /* ignores NULL */
RELEASES(ArrayStream, npy_close)

/* For an array whose elements the caller then writes, a part at a time. */
void npy_write_header(FILE *stream, const Tensor *tensor);

Status npy_write(const char *path, const Tensor *tensor);
Status npz_write(const char *path, const NamedTensor *arrays, size_t count);

/* Tells a user what a file is when it is not what they took it for. */
#pragma once

#include "base/file_format.h"
#include "onnx/wire.h"

/* What the file is and what to do about it, to follow "it is"; NULL if its first bytes say nothing. */
const char *identify_foreign_file(Bytes file);

/* Whether the file starts as ONNX models do, with a small IR version. */
bool identify_onnx(Bytes file);

/* Whether it starts as engines do. With one wrong byte, or an early end, it counts as a damaged one. */
bool identify_engine(Bytes file);

/* Tells a user what a file is when it is not what they took it for. */
#pragma once

#include "onnx/wire.h"

/* The first bytes of an engine file. Like PNG's, they do not survive a transfer in text mode. */
#define ENGINE_MAGIC "\x89INGOT\r\n"

/* What the file is and what to do about it, to follow "it is"; NULL if its first bytes say nothing. */
const char *identify_foreign_file(Bytes file);

/* Whether the file starts as ONNX models do, with a small IR version. */
bool identify_onnx(Bytes file);

/* Whether it starts as engines do. With one wrong byte, or an early end, it counts as a damaged one. */
bool identify_engine(Bytes file);

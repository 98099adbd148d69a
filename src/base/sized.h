/* The public structs that start with their own size, and may come from a caller of another release. */
#pragma once

#include <stddef.h>

#include "base/status.h"

/* A struct's size up to the end of `member`. With the last member of the first release, it is the least size
 * that any caller can have. */
#define SIZE_THROUGH(Struct, member) (offsetof(Struct, member) + sizeof(((Struct *)0)->member))

/* Copies `given` over `ours`, which holds the defaults that the macro `initializer` sets. An earlier
 * release's struct leaves some of those in place. A later one's is refused if it uses a member that this one
 * lacks, since what it asks for would not be done. */
Status sized_read(void *ours, size_t our_size, const void *given, size_t least_size, const char *initializer);

#include "base/sized.h"

#include <string.h>

enum {
    MAX_SIZE = 4096 /* beyond this, the size was never set */
};

Status sized_read(void *ours, size_t our_size, const void *given, size_t least_size,
                  const char *initializer) {
    size_t size = *(const size_t *)given;
    if (size < least_size || size > MAX_SIZE)
        return FAIL(INGOT_BAD_OPTION, "a struct's size is %zu; start it from %s", size, initializer);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)given)[i])
            return FAIL(INGOT_BAD_OPTION, "a struct uses a member that %s lacks in Ingot %s; upgrade Ingot",
                        initializer, INGOT_VERSION);
    memcpy(ours, given, size < our_size ? size : our_size);
    return INGOT_OK;
}

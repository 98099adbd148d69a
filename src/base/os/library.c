#include "base/os/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static bool find_symbols(void *handle, const Symbol *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(handle, symbols[i].name);
        if (!function) return false;
        memcpy(symbols[i].pointer, &function, sizeof function);
    }
    return true;
}

/* The error that is kept is that of a library that is there but too old, or else that of the first. */
void library_load(Library *library, const char *const *files, const Symbol *symbols, size_t count) {
    *library = (Library){0};
    for (; *files && !library->handle; files++) {
        void *handle = dlopen(*files, RTLD_LAZY | RTLD_LOCAL);
        if (handle && find_symbols(handle, symbols, count))
            library->handle = handle;
        else if (handle || !*library->error)
            snprintf(library->error, sizeof library->error, "%s", dlerror());
    }
}

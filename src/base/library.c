/* The loading of library.h. */
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool pl_library_load(const char *file, const struct symbol *symbols, size_t count, void *calls,
                     struct text *reason)
{
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        pl_text_add(reason, "cannot be loaded: %s", dlerror());
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        void *symbol = dlsym(handle, symbols[i].name);
        if (!symbol) {
            pl_text_add(reason, "is too old: %s lacks %s", file, symbols[i].name);
            return false;
        }
        memcpy((char *)calls + symbols[i].offset, &symbol, sizeof symbol);
    }
    return true;
}

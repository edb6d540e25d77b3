/* The loading and the holds of library.h. */
#include "base/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool is_kept;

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

/* A program that the library is linked into has no name there, and needs no hold. */
bool pl_library_hold(void **hold)
{
    static char inside;
    Dl_info info;
    struct link_map *object = NULL;
    bool is_loaded =
        dladdr1(&inside, &info, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0];
    *hold = is_loaded ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return *hold || !is_loaded;
}

void pl_library_release(void *hold)
{
    if (hold && !atomic_load(&is_kept))
        dlclose(hold);
}

void pl_library_keep(void)
{
    atomic_store(&is_kept, true);
}

/* The dynamic loader: libraries that are loaded at run time, so that Plait starts where they are
 * absent, and holds on Plait's own. */
#ifndef PLAIT_BASE_LIBRARY_H
#define PLAIT_BASE_LIBRARY_H

#include "base/text.h"

struct symbol {
    const char *name;
    size_t offset; /* of its pointer in the caller's struct */
};

/* Fills `calls`, or says why it cannot. The library stays loaded. */
bool pl_library_load(const char *file, const struct symbol *symbols, size_t count, void *calls,
                     struct text *reason);

/* Keeps dlclose from unloading Plait under a thread that may still run its code. A hold that is
 * never released lasts until exit. Returns false when memory has run out. */
bool pl_library_hold(void **hold);
void pl_library_release(void *hold);
/* Makes an open context's hold last until exit. Unlike those two, it does not take the loader's
 * lock, so it may be called under a worker's. */
void pl_library_keep(void);

#endif

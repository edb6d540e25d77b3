/* Libraries that are loaded at run time, so that Plait starts where they are absent. */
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

#endif

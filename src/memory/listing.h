/* The list in which a local peer finds a context's allocated regions by their addresses, so as to
 * read a message's data where it lies. It holds no secret.
 *
 * It is read without a lock, so an entry may be torn or stale. It only says which file to try: the
 * region's first page has the last word. */
#ifndef PLAIT_MEMORY_LISTING_H
#define PLAIT_MEMORY_LISTING_H

#include "base/common.h"

#include <stdatomic.h>

enum { LISTED_MAX = 32 };

struct listed {
    _Atomic uint64_t address, length; /* the length is 0 in a free entry */
    _Atomic uint64_t descriptor, inode;
};

struct listing {
    _Atomic uint64_t count; /* entries from here on have never been used */
    struct listed entries[LISTED_MAX];
};

static inline uint64_t pl_peek(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_relaxed);
}

#endif

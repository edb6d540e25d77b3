/* The list in which a local peer finds a context's allocated regions by their addresses, so as to
 * read a message's data where it lies. It holds no secret.
 *
 * It is read without a lock, so an entry may be torn or stale. It only says which file to try: the
 * region's first page has the last word. */
#ifndef PLAIT_MEMORY_LISTING_H
#define PLAIT_MEMORY_LISTING_H

#include "base/thread.h"

enum { LISTED_MAX = 32 };

struct listed {
    _Atomic uint64_t address, length; /* the length is 0 in a free entry */
    _Atomic uint64_t descriptor, inode;
};

struct listing {
    _Atomic uint64_t count; /* entries from here on have never been used */
    struct listed entries[LISTED_MAX];
};

static inline bool pl_lies_within(uint64_t address, size_t size, uint64_t start, uint64_t length)
{
    return address - start < length && size <= length - (address - start);
}

/* The index of the entry that has all of these bytes, or LISTED_MAX. */
static inline size_t pl_listing_find(const struct listing *listing, uint64_t address, size_t size)
{
    size_t count = pl_min(PEEK(listing->count), LISTED_MAX);
    for (size_t at = 0; at < count; at++) {
        const struct listed *entry = &listing->entries[at];
        if (pl_lies_within(address, size, PEEK(entry->address), PEEK(entry->length)))
            return at;
    }
    return LISTED_MAX;
}

#endif

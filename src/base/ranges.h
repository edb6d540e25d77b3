/* A set of byte ranges, kept sorted and merged. NULL is an empty set, and `free` releases one. */
#ifndef PLAIT_BASE_RANGES_H
#define PLAIT_BASE_RANGES_H

#include "base/common.h"

struct span {
    size_t start, end;
};

struct ranges {
    size_t count, capacity;
    struct span list[];
};

/* Returns false, and changes nothing, when memory has run out. */
bool pl_ranges_add(struct ranges **ranges, struct span span);
/* Removes and returns up to `most` bytes from the start of the first range, which exists. */
struct span pl_ranges_take(struct ranges *ranges, size_t most);

static inline size_t pl_ranges_count(const struct ranges *ranges)
{
    return ranges ? ranges->count : 0;
}

#endif

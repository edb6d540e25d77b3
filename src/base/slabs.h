/* Small objects of one size, packed in slabs. Unlike free, giving one back touches none of its
 * neighbours, which in a large population are not in the cache. A slab goes back to the system when
 * it is empty, unless it is the only one with room. */
#ifndef PLAIT_BASE_SLABS_H
#define PLAIT_BASE_SLABS_H

#include "base/list.h"

struct slabs {
    struct list open; /* the slabs that have room */
    size_t object_size;
};

/* Objects start on a cache line if their size is a multiple of one. */
void pl_slabs_init(struct slabs *slabs, size_t object_size);
/* Returns NULL when memory has run out. */
void *pl_slabs_take(struct slabs *slabs);
void pl_slabs_give(struct slabs *slabs, void *object);
/* Every object has been given back. */
void pl_slabs_close(struct slabs *slabs);

#endif

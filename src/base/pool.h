/* A free list of equal blocks in front of malloc, which keeps a bounded number for reuse. */
#ifndef PLAIT_BASE_POOL_H
#define PLAIT_BASE_POOL_H

#include "base/common.h"

#include <stdlib.h>

struct pool {
    void *first; /* each free block starts with a pointer to the next */
    size_t block_size;
    size_t room; /* how many more free blocks it may keep */
};

static inline struct pool pl_pool(size_t block_size, size_t keep)
{
    return (struct pool){NULL, block_size, keep};
}

/* Returns NULL when memory has run out. */
static inline void *pl_pool_take(struct pool *pool)
{
    void **block = pool->first;
    if (!block)
        return malloc(pool->block_size);
    pool->first = *block;
    pool->room++;
    return block;
}

static inline void pl_pool_give(struct pool *pool, void *block)
{
    if (pool->room == 0) {
        free(block);
        return;
    }
    *(void **)block = pool->first;
    pool->first = block;
    pool->room--;
}

static inline void pl_pool_close(struct pool *pool)
{
    while (pool->first)
        free(pl_pool_take(pool));
}

#endif

/* The slabs of slabs.h. A slab is aligned to its size, so an object's address leads to it. */
#include "base/slabs.h"

#include <stdlib.h>

enum { SLAB_SIZE = 64 * 1024, SLAB_HEADER = 2 * CACHE_LINE };

struct slab {
    struct list node;
    void *given;    /* each object that was given back starts with a pointer to the next */
    size_t touched; /* the offset of the first object that has never been taken */
    size_t taken, room;
};

static size_t objects_per_slab(const struct slabs *slabs)
{
    return (SLAB_SIZE - SLAB_HEADER) / slabs->object_size;
}

void pl_slabs_init(struct slabs *slabs, size_t object_size)
{
    pl_list_init(&slabs->open);
    slabs->object_size = object_size;
}

void *pl_slabs_take(struct slabs *slabs)
{
    if (pl_list_empty(&slabs->open)) {
        struct slab *fresh = aligned_alloc(SLAB_SIZE, SLAB_SIZE);
        if (!fresh)
            return NULL;
        *fresh = (struct slab){.touched = SLAB_HEADER, .room = objects_per_slab(slabs)};
        pl_list_append(&slabs->open, &fresh->node);
    }
    struct slab *slab = CONTAINER_OF(slabs->open.next, struct slab, node);
    void *object = slab->given;
    if (object) {
        slab->given = *(void **)object;
    } else {
        object = (char *)slab + slab->touched;
        slab->touched += slabs->object_size;
    }
    slab->taken++;
    if (--slab->room == 0)
        pl_list_remove(&slab->node);
    return object;
}

void pl_slabs_give(struct slabs *slabs, void *object)
{
    struct slab *slab = (void *)((char *)object - (uintptr_t)object % SLAB_SIZE);
    *(void **)object = slab->given;
    slab->given = object;
    if (slab->room++ == 0)
        pl_list_append(&slabs->open, &slab->node);
    if (--slab->taken == 0 && slabs->open.next != slabs->open.previous) {
        pl_list_remove(&slab->node);
        free(slab);
    }
}

void pl_slabs_close(struct slabs *slabs)
{
    LIST_EACH (node, &slabs->open)
        free(CONTAINER_OF(node, struct slab, node));
}

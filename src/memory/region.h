/* A context's regions. Any thread opens and closes them, and any of the context's workers serves
 * them. A short access runs under the table's lock. A long one pins its region instead, which keeps
 * the memory from being given back. */
#ifndef PLAIT_MEMORY_REGION_H
#define PLAIT_MEMORY_REGION_H

#include "base/ids.h"
#include "memory/key.h"
#include "memory/listing.h"
#include "memory/segment.h"

#include <pthread.h>
#include <stdatomic.h>

/* The first page of an allocated region's file. Its owner never reads it, since peers can write it.
 */
struct region_page {
    _Atomic uint64_t secret; /* 0 once the region has been closed */
    uint64_t length, rights, address;
};

struct pin;

struct regions {
    pthread_mutex_t lock; /* guards the table, and each region's `pins` and `closed` */
    struct ids table;
    struct listing listing;   /* written under the lock */
    _Atomic uint64_t changes; /* of the listing; counted after each, with release */
    void (*deregister)(struct pin *registration);
};

/* Of a region that takes puts, and that the processor can write. */
enum { RIGHT_STORE = 2 * PLAIT_RIGHT_NONE };

struct plait_region {
    struct key key;
    struct regions *regions;
    size_t pins;
    plait_memory memory;
    unsigned rights; /* the key's, and RIGHT_STORE */
    bool allocated, closed;
    struct region_page *page; /* NULL unless it was allocated */
    uint8_t *alias; /* NULL unless pl_region_alias has mapped it, which that tries once: */
    bool aliased;
    struct pin *registration; /* NULL unless the cards have it */
    uint8_t packed[KEY_WRITTEN_MAX];
};

void pl_regions_open(struct regions *regions, void (*deregister)(struct pin *));
/* Frees the regions that are left. None is pinned. */
void pl_regions_close(struct regions *regions);

/* These take arguments that have been checked. `address` may be NULL. */
plait_status pl_region_register(struct regions *regions, plait_memory memory, void *data,
                                size_t size, unsigned rights, plait_region **region);
plait_status pl_region_allocate(struct regions *regions, void *address, size_t size,
                                unsigned rights, plait_region **region);
/* Takes over a registration, and adds it to a key that nobody has been given yet. */
void pl_region_add_cards(plait_region *region, struct pin *registration,
                         const struct key_cards *cards);
plait_status pl_region_close(plait_region *region);

/* The open region that has this id and secret and grants the right, with the table locked. If there
 * is none, it is not locked. */
plait_region *pl_region_enter(struct regions *regions, uint64_t id, uint64_t secret,
                              unsigned right);

static inline void pl_region_leave(const plait_region *region)
{
    pthread_mutex_unlock(&region->regions->lock);
}

/* Leaves a region that has been entered, and keeps its memory in place until pl_region_unpin. */
static inline void pl_region_pin(plait_region *region)
{
    region->pins++;
    pl_region_leave(region);
}

void pl_region_unpin(plait_region *region);

static inline uint8_t *pl_region_at(const plait_region *region, uint64_t offset)
{
    return (uint8_t *)(uintptr_t)(region->key.address + offset);
}

/* The same bytes of a region that has been entered, for an access that may pin it. Allocated ones
 * are mapped a second time for that, if they can be, so that closing frees the program's addresses.
 */
uint8_t *pl_region_alias(plait_region *region, uint64_t offset);

/* How much of the file follows the first page. An empty region has an address all the same. */
static inline size_t pl_region_span(size_t length)
{
    return pl_round_up(pl_max(length, 1), pl_page_size());
}

#endif

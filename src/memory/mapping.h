/* A worker's mappings of its local peers' allocated regions. Keys and waiting accesses use them,
 * and the worker keeps some that nothing uses, for the next key to the same region. An owner does
 * not know who has mapped a region, so the worker looks for closed ones once a second. */
#ifndef PLAIT_MEMORY_MAPPING_H
#define PLAIT_MEMORY_MAPPING_H

#include "base/loop.h"
#include "memory/region.h"

enum { IDLE_MAPPINGS_MAX = 256 };

struct mappings {
    struct list all; /* the one that was opened longest ago is first */
    struct loop *loop;
    struct timer sweep; /* runs while there are any */
};

struct mapping {
    struct list node; /* in no list once its peer or its worker has gone */
    plait_id peer;
    struct key key;
    struct region_page *page;
    uint8_t *data;
    size_t users;
};

void pl_mappings_open(struct mappings *mappings, struct loop *loop);
void pl_mappings_close(struct mappings *mappings);
/* Lets go of a peer's mappings. Those in use last until they are released. */
void pl_mappings_drop(struct mappings *mappings, plait_id peer);

/* Gives a mapping with one more user, or else NULL and a negated errno value in `error`. */
struct mapping *pl_mapping_acquire(struct mappings *mappings, plait_id peer, const struct key *key,
                                   int *error);
/* The likely cause of that error, and its remedy. */
const char *pl_mapping_explain(int error);
/* Any thread may call these two. */
void pl_mapping_share(struct mapping *mapping);
void pl_mapping_release(struct mapping *mapping);

/* Maps the file of a key, of which only `file` and `length` count, outside any cache. Returns 0 or
 * a negated errno value. */
int pl_region_file_map(const struct key *key, bool writable, struct region_page **page);
void pl_region_file_unmap(struct region_page *page, size_t length);

static inline bool pl_page_is_live(const struct region_page *page)
{
    return atomic_load_explicit(&page->secret, memory_order_relaxed) != 0;
}

/* After a read: a region that was closed meanwhile may have given zeros. The fence pairs with the
 * owner's store, which comes before it frees the pages. */
static inline bool pl_page_is_still_live(const struct region_page *page)
{
    atomic_thread_fence(memory_order_acquire);
    return pl_page_is_live(page);
}

/* Puts this thread's earlier accesses to mapped memory before all its later ones. It pairs with the
 * fence after a peer's get, and with the acquire load of a program that watches the region. */
static inline void pl_mapped_barrier(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

#endif

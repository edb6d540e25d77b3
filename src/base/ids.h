/* Ids that stand for pointers on the wire. Each holds a generation, so a stale or invented one
 * finds nothing. No id is 0. */
#ifndef PLAIT_BASE_IDS_H
#define PLAIT_BASE_IDS_H

#include "base/common.h"

struct id_slot {
    void *item; /* NULL while it is free */
    uint32_t generation;
    uint32_t next_free;
};

/* All zeros is an empty table. */
struct ids {
    struct id_slot *slots;
    uint32_t capacity;
    uint32_t first_free; /* `capacity` if there is none */
};

/* Returns 0 when memory has run out. */
uint64_t pl_ids_add(struct ids *ids, void *item);
void *pl_ids_find(const struct ids *ids, uint64_t id);
/* Whether the id may have been in use, and is not now. */
bool pl_ids_expired(const struct ids *ids, uint64_t id);
void pl_ids_remove(struct ids *ids, uint64_t id);
void pl_ids_close(struct ids *ids);

#endif

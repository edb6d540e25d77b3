/* The table of ids.h. An id is its slot's generation, which skips 0, above the slot's index. */
#include "base/ids.h"

#include <stdlib.h>

static bool grow(struct ids *ids)
{
    uint32_t capacity = ids->capacity ? 2 * ids->capacity : 64;
    struct id_slot *slots =
        capacity > ids->capacity ? realloc(ids->slots, capacity * sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (uint32_t i = ids->capacity; i < capacity; i++)
        slots[i] = (struct id_slot){.next_free = i + 1};
    ids->slots = slots;
    ids->capacity = capacity;
    return true;
}

uint64_t pl_ids_add(struct ids *ids, void *item)
{
    if (ids->first_free == ids->capacity && !grow(ids))
        return 0;
    uint32_t index = ids->first_free;
    struct id_slot *slot = &ids->slots[index];
    ids->first_free = slot->next_free;
    slot->item = item;
    slot->generation = slot->generation == UINT32_MAX ? 1 : slot->generation + 1;
    return (uint64_t)slot->generation << 32 | index;
}

void *pl_ids_find(const struct ids *ids, uint64_t id)
{
    uint32_t index = (uint32_t)id;
    if (index >= ids->capacity || ids->slots[index].generation != id >> 32)
        return NULL;
    return ids->slots[index].item;
}

bool pl_ids_expired(const struct ids *ids, uint64_t id)
{
    return (uint32_t)id < ids->capacity && id >> 32 != 0 && !pl_ids_find(ids, id);
}

void pl_ids_remove(struct ids *ids, uint64_t id)
{
    uint32_t index = (uint32_t)id;
    ids->slots[index].item = NULL;
    ids->slots[index].next_free = ids->first_free;
    ids->first_free = index;
}

void pl_ids_close(struct ids *ids)
{
    free(ids->slots);
}

/* The one place where the simulator reaches into a worker. Positions, offsets and sessions have 64
 * bits, and cannot wrap; the generation in a transfer's id has 32, and can. */
#include "sim/wrap.h"

#include "api/handles.h"

void wrap_soon(plait_worker *worker)
{
    struct ids *ids = &worker->engine.links.transfers;
    pl_ids_remove(ids, pl_ids_add(ids, worker));
    for (uint32_t i = 0; i < ids->capacity; i++)
        ids->slots[i].generation = UINT32_MAX - i % 4;
}

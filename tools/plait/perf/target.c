/* Opens and closes a side's region, and exchanges its key. */
#include "perf/target.h"

#include "failure.h"
#include "perf/side.h"

#include <string.h>

static bool exchange_keys(struct side *side)
{
    struct target *target = &side->target;
    size_t size;
    const void *own = plait_region_key(target->region, &size);
    if (!side_exchange(side, plait_bytes(own, size),
                       plait_bytes(target->packed, sizeof target->packed)))
        return false;
    if (plait_key_open(side->endpoint, target->packed, sizeof target->packed, &target->key) !=
        PLAIT_OK)
        return fail("the other side sent a bad key: %s", plait_last_error());
    return true;
}

/* It does not depend on the size of a page, as a window's capacity does: both sides must agree. */
static unsigned count_places(struct shape shape)
{
    if (!shape.verify || shape.size >= SEPARATE_BYTES_MAX)
        return 1;
    size_t most = shape.size > 0 ? SEPARATE_BYTES_MAX / shape.size : WINDOW_MAX;
    return shape.window < most ? shape.window : (unsigned)most;
}

/* Plait allocates only the host's memory. */
static bool register_on_device(struct side *side, size_t size)
{
    struct target *target = &side->target;
    plait_region_options options = {.struct_size = sizeof options, .memory = PLAIT_MEMORY_CUDA};
    if (!memory_allocate(target->memory, size, 0, &target->data))
        return false;
    return plait_region_register(side->context, target->data, size, &options, &target->region) ==
               PLAIT_OK ||
           fail("%s", plait_last_error());
}

bool target_open(struct side *side)
{
    struct target *target = &side->target;
    target->places = count_places(side->shape);
    size_t size = side->shape.size > 0 ? target->places * side->shape.size : 1;
    target->memory = side->shape.memory;
    if (target->memory != MEMORY_HOST)
        return register_on_device(side, size) && exchange_keys(side);
    if (plait_region_allocate(side->context, size, NULL, &target->region) != PLAIT_OK)
        return fail("%s", plait_last_error());
    plait_region_info info = {.struct_size = sizeof info};
    plait_region_query(target->region, &info);
    target->data = info.data;
    /* It is zero already. This gives it pages of its own before anything is timed. */
    memset(target->data, 0, size);
    return exchange_keys(side);
}

bool target_close(struct side *side)
{
    struct target *target = &side->target;
    plait_status status = plait_region_close(target->region);
    /* The worker may have yet to hear that the other side's last get is over. */
    while (status == PLAIT_ERR_BUSY && side->worker &&
           plait_wait(side->worker, NULL, side->wait_ms) == PLAIT_OK)
        status = plait_region_close(target->region);
    if (status != PLAIT_OK)
        return fail("cannot close the region: %s", plait_last_error());
    plait_key_close(target->key);
    if (target->memory != MEMORY_HOST)
        memory_free(target->memory, target->data);
    *target = (struct target){0};
    return true;
}

/* The table of memory kinds, by number. */
#include "memory/kind.h"

#include "base/error.h"
#include "memory/cuda.h"

static const struct kind *kinds[KINDS_MAX] = {[PLAIT_MEMORY_CUDA] = &pl_cuda_kind};

/* From the top, since later releases name more kinds from the bottom. */
plait_memory pl_kind_register(const struct kind *kind)
{
    for (unsigned number = KINDS_MAX - 1; number > PLAIT_MEMORY_CUDA; number--) {
        if (!kinds[number] || kinds[number] == kind) {
            kinds[number] = kind;
            return (plait_memory)number;
        }
    }
    return PLAIT_MEMORY_UNSTATED;
}

const struct kind *pl_kind(plait_memory memory)
{
    return (unsigned)memory < KINDS_MAX ? kinds[memory] : NULL;
}

bool pl_kinds_are_possible(void)
{
    for (unsigned number = PLAIT_MEMORY_CUDA; number < KINDS_MAX; number++)
        if (kinds[number] && kinds[number]->is_possible())
            return true;
    return false;
}

plait_memory pl_kind_detect(const void *address)
{
    for (unsigned number = PLAIT_MEMORY_CUDA; number < KINDS_MAX; number++)
        if (kinds[number] && kinds[number]->recognise(address))
            return (plait_memory)number;
    return PLAIT_MEMORY_HOST;
}

plait_status pl_kind_resolve(plait_memory *memory, const void *address, bool detects)
{
    if (*memory == PLAIT_MEMORY_UNSTATED) {
        *memory = detects ? pl_kind_detect(address) : PLAIT_MEMORY_HOST;
        return PLAIT_OK;
    }
    const struct kind *kind = pl_kind(*memory);
    if (!kind && *memory != PLAIT_MEMORY_HOST)
        return FAIL(PLAIT_ERR_INVALID,
                    "the memory is stated to be of kind %d, which is no plait_memory",
                    (int)*memory);
    const char *cause = kind ? kind->attach() : NULL;
    return cause ? FAIL(PLAIT_ERR_DEVICE, "%s memory cannot be used: %s", kind->name, cause)
                 : PLAIT_OK;
}

/* Slots in device memory. A schedule runs on a mirror of each in host memory: what its steps read
 * is copied there as a run starts, and what they have written is copied back if it succeeds. Other
 * bytes, such as the gaps between blocks, are never touched. */
#include "collective/graph.h"

struct mirror {
    struct mirror *next;
    unsigned slot;
    struct buffer device;
    struct ranges *read, *written;
    uint8_t *host;
    size_t size;
};

static void free_mirror(struct mirror *mirror)
{
    free(mirror->read);
    free(mirror->written);
    free(mirror->host);
    free(mirror);
}

static bool is_written(const struct mirror *mirror, struct span span)
{
    const struct ranges *written = mirror->written;
    for (size_t i = 0; written && i < written->count; i++)
        if (written->list[i].start <= span.start && span.end <= written->list[i].end)
            return true;
    return false;
}

/* Returns false when memory has run out. */
static bool note(struct mirror *mirror, plait_place place, size_t size, bool writes)
{
    struct span span = {place.offset, place.offset + size};
    if (place.slot != mirror->slot || size == 0 || is_written(mirror, span))
        return true;
    mirror->size = pl_max(mirror->size, span.end);
    return pl_ranges_add(writes ? &mirror->written : &mirror->read, span);
}

/* A step comes after all those that it waits for. */
static bool survey(struct mirror *mirror, const plait_schedule *schedule)
{
    bool noted = true;
    for (size_t i = 0; i < schedule->step_count && noted; i++) {
        const struct step *step = &schedule->steps[i];
        size_t size = step->size;
        noted = step->kind == PLAIT_TASK_FENCE ||
                ((step->kind == PLAIT_TASK_RECEIVE || note(mirror, step->from, size, false)) &&
                 (step->kind != PLAIT_TASK_REDUCE || note(mirror, step->with, size, false)) &&
                 (step->kind == PLAIT_TASK_SEND || note(mirror, step->to, size, true)));
    }
    return noted;
}

/* Takes the slot's mirror out of the list. NULL if it has none. */
static struct mirror *unlink_mirror(plait_schedule *schedule, unsigned slot)
{
    struct mirror **at = &schedule->mirrors;
    while (*at && (*at)->slot != slot)
        at = &(*at)->next;
    struct mirror *mirror = *at;
    if (mirror) {
        *at = mirror->next;
        schedule->mirrored_size -= mirror->size;
    }
    return mirror;
}

static struct mirror *make_mirror(const plait_schedule *schedule, unsigned slot)
{
    struct mirror *mirror = calloc(1, sizeof *mirror);
    if (!mirror)
        return NULL;
    mirror->slot = slot;
    if (survey(mirror, schedule) && (mirror->host = malloc(pl_max(mirror->size, 1))))
        return mirror;
    free_mirror(mirror);
    return NULL;
}

plait_status pl_mirror_set(plait_schedule *schedule, unsigned slot, plait_memory memory, void *data)
{
    plait_status status =
        pl_kind_resolve(&memory, data, data && pl_detects_memory(schedule->team->engine));
    struct mirror *mirror = unlink_mirror(schedule, slot);
    schedule->slots[slot] = data;
    if (status != PLAIT_OK || memory == PLAIT_MEMORY_HOST) {
        if (mirror)
            free_mirror(mirror);
        return status;
    }
    if (!mirror && !(mirror = make_mirror(schedule, slot)))
        return pl_fail_memory("a collective's copy of a device's buffer");
    pl_buffer_open_in(&mirror->device, memory, plait_bytes(data, mirror->size));
    mirror->next = schedule->mirrors;
    schedule->mirrors = mirror;
    schedule->mirrored_size += mirror->size;
    schedule->slots[slot] = mirror->host;
    return PLAIT_OK;
}

plait_status pl_mirrors_copy(plait_schedule *schedule, enum direction direction)
{
    for (struct mirror *mirror = schedule->mirrors; mirror; mirror = mirror->next) {
        const struct ranges *ranges = direction == COPY_TO_HOST ? mirror->read : mirror->written;
        struct buffer device = mirror->device;
        for (size_t i = 0; i < pl_ranges_count(ranges); i++) {
            struct span span = ranges->list[i];
            pl_buffer_copy(&device, span.start, mirror->host + span.start, span.end - span.start,
                           direction, NULL);
        }
        if (pl_buffer_failed(&device))
            return FAIL(PLAIT_ERR_DEVICE, "a buffer could not be copied %s its device: %s",
                        direction == COPY_TO_HOST ? "from" : "to", pl_buffer_cause(&device));
    }
    return PLAIT_OK;
}

void pl_mirrors_free(plait_schedule *schedule)
{
    while (schedule->mirrors)
        free_mirror(unlink_mirror(schedule, schedule->mirrors->slot));
}

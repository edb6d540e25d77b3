/* The parcels of staging.h, and learning that their copies have ended. */
#include "memory/staging.h"

#include "base/counters.h"

#include <stdlib.h>

#define NUDGE_PERIOD (50 * MICROSECOND)

_Static_assert(KINDS_MAX <= 8, "a pinning has a bit for each kind");

void pl_pinning_add(struct pinning *pinning, const struct buffer *buffer)
{
    uint8_t bit = (uint8_t)(1U << buffer->memory);
    if (!(pinning->tried & bit) &&
        pl_buffer_kind(buffer)->pin(pinning->data, pinning->size, pl_buffer_near(buffer)))
        pinning->pinned |= bit;
    pinning->tried |= bit;
}

void pl_pinning_clear(struct pinning *pinning)
{
    for (unsigned memory = 0; memory < KINDS_MAX; memory++)
        if (pinning->pinned >> memory & 1)
            pl_kind((plait_memory)memory)->unpin(pinning->data, pinning->size);
    *pinning = (struct pinning){0};
}

/* Copies. */

static void wake(void *argument)
{
    struct parcel *parcel = argument;
    atomic_store(&parcel->alarmed, false);
    pl_loop_wake(parcel->staging->loop);
}

/* Returns whether the busy parcel has become idle. */
static bool settle(struct parcel *parcel, bool waits)
{
    const char *cause = NULL;
    if (!pl_kind(parcel->memory)->is_idle(parcel->copiers[parcel->memory], waits, &cause))
        return false;
    parcel->cause = parcel->cause ? parcel->cause : cause;
    parcel->busy = false;
    parcel->staging->busy_count--;
    return true;
}

/* It leaves the loop's list only here, since the loop may be walking that. */
static unsigned poll_parcels(struct poller *poller)
{
    struct staging *staging = CONTAINER_OF(poller, struct staging, poller);
    unsigned ended = 0;
    for (size_t i = 0; i < staging->count + BARE_PARCELS && staging->busy_count > 0; i++) {
        struct parcel *parcel = &staging->parcels[i];
        if (parcel->busy && settle(parcel, false)) {
            pl_task_defer(staging->loop, parcel->task);
            ended++;
        }
    }
    if (staging->busy_count == 0)
        pl_list_remove(&poller->node);
    return ended;
}

static void ignore_tick(struct poller *poller)
{
    (void)poller;
}

static void nudged(struct timer *timer)
{
    (void)timer;
}

/* An alarm goes off at once for copies that have ended already. */
static bool set_alarms(struct poller *poller)
{
    struct staging *staging = CONTAINER_OF(poller, struct staging, poller);
    for (size_t i = 0; i < staging->count + BARE_PARCELS; i++) {
        struct parcel *parcel = &staging->parcels[i];
        if (!parcel->busy || atomic_exchange(&parcel->alarmed, true) ||
            pl_kind(parcel->memory)->alarm(parcel->copiers[parcel->memory]))
            continue;
        atomic_store(&parcel->alarmed, false);
        pl_timer_start(staging->loop, &staging->nudge, NUDGE_PERIOD);
    }
    /* One that went off since the last run has left the wake-up unread. */
    return true;
}

void pl_parcel_copy(struct parcel *parcel, struct buffer *buffer, size_t offset, uint8_t *other,
                    size_t size, enum direction direction)
{
    struct staging *staging = parcel->staging;
    struct copier **own = &parcel->copiers[buffer->memory];
    if (!*own)
        *own = pl_buffer_kind(buffer)->open(wake, parcel);
    struct copier *copier = buffer->in_turn ? NULL : *own;
    if (parcel->data)
        pl_pinning_add(&staging->pinning, buffer);
    pl_buffer_copy(buffer, offset, other, size, direction, copier);
    if (!copier) {
        pl_task_defer(staging->loop, parcel->task);
        return;
    }
    parcel->memory = (plait_memory)buffer->memory;
    atomic_store(&parcel->alarmed, false);
    staging->busy_count += !parcel->busy;
    parcel->busy = true;
    if (!pl_list_linked(&staging->poller.node))
        pl_list_append(&staging->loop->pollers, &staging->poller.node);
}

/* The pool. */

static void forget_cards(struct pin *registration)
{
    (void)registration;
}

static bool allocate(struct staging *staging)
{
    size_t size = staging->count * PARCEL_SIZE;
    if (staging->region)
        return true;
    staging->refused =
        pl_region_allocate(&staging->regions, NULL, size, RIGHTS_ALL, &staging->region) != PLAIT_OK;
    if (staging->refused)
        return false;
    staging->pinning = (struct pinning){.data = pl_region_at(staging->region, 0), .size = size};
    for (size_t i = 0; i < staging->count; i++)
        staging->parcels[i].data = staging->pinning.data + i * PARCEL_SIZE;
    staging->counters[STAGING_POOL_BYTES] = size;
    return true;
}

static struct parcel *take(struct list *list, struct task *task)
{
    struct parcel *parcel = CONTAINER_OF(pl_list_pop(list), struct parcel, node);
    parcel->task = task;
    parcel->cause = NULL;
    parcel->use = (struct parcel_use){0};
    return parcel;
}

struct parcel *pl_parcel_take(struct staging *staging, size_t held, struct task *task)
{
    if (held >= staging->free_count || !allocate(staging))
        return NULL;
    uint64_t *peak = &staging->counters[STAGING_PEAK_BYTES];
    staging->free_count--;
    *peak = pl_max(*peak, (staging->count - staging->free_count) * PARCEL_SIZE);
    return take(&staging->free, task);
}

struct parcel *pl_parcel_take_bare(struct staging *staging, struct task *task)
{
    return pl_list_empty(&staging->free_bare) ? NULL : take(&staging->free_bare, task);
}

void pl_parcel_give(struct parcel *parcel)
{
    struct staging *staging = parcel->staging;
    if (parcel->busy)
        settle(parcel, true);
    pl_list_remove(&parcel->node);
    /* To the front, as it is the likeliest to be in the cache. */
    pl_list_append((parcel->data ? &staging->free : &staging->free_bare)->next, &parcel->node);
    staging->free_count += parcel->data != NULL;
}

struct staging *pl_staging_open(struct loop *loop, size_t size, uint64_t *counters)
{
    size_t count = size / PARCEL_SIZE;
    struct staging *staging =
        calloc(1, sizeof *staging + (count + BARE_PARCELS) * sizeof *staging->parcels);
    if (!staging)
        return NULL;
    staging->loop = loop;
    staging->counters = counters;
    staging->count = staging->free_count = count;
    staging->poller =
        (struct poller){.poll = poll_parcels, .tick = ignore_tick, .rest = set_alarms};
    pl_list_init(&staging->poller.node);
    pl_timer_init(&staging->nudge, nudged);
    pl_regions_open(&staging->regions, forget_cards);
    pl_mappings_open(&staging->mappings, loop);
    pl_list_init(&staging->free);
    pl_list_init(&staging->free_bare);
    for (size_t i = 0; i < count + BARE_PARCELS; i++) {
        staging->parcels[i].staging = staging;
        pl_list_append(i < count ? &staging->free : &staging->free_bare, &staging->parcels[i].node);
    }
    return staging;
}

void pl_staging_close(struct staging *staging)
{
    if (!staging)
        return;
    for (size_t i = 0; i < staging->count + BARE_PARCELS; i++)
        for (unsigned memory = 0; memory < KINDS_MAX; memory++)
            if (staging->parcels[i].copiers[memory])
                pl_kind((plait_memory)memory)->close(staging->parcels[i].copiers[memory]);
    pl_list_remove(&staging->poller.node);
    pl_timer_stop(&staging->nudge);
    pl_pinning_clear(&staging->pinning);
    pl_mappings_close(&staging->mappings);
    pl_regions_close(&staging->regions);
    free(staging);
}

/* A worker's pool of parcels, through which device memory is copied while other work goes on.
 *
 * Its memory is one file, which local peers map, and is allocated and pinned at first use. Nobody
 * ever waits for a parcel: whoever gets none copies with `copy_now`. So the pool is bounded, and
 * neither many transfers nor peers that are away can make it a cause of deadlock. */
#ifndef PLAIT_MEMORY_STAGING_H
#define PLAIT_MEMORY_STAGING_H

#include "base/ranges.h"
#include "memory/buffer.h"
#include "memory/mapping.h"

/* Bare parcels have no memory, and copy from a peer's. */
enum { PARCEL_SIZE = 1024 * 1024, BARE_PARCELS = 32 };

struct parcel {
    struct list node; /* its user's, while it has one */
    struct staging *staging;
    uint8_t *data;     /* NULL if it is bare */
    struct task *task; /* is deferred when its copies have ended */
    const char *cause; /* of the first that failed */
    bool busy;

    plait_memory memory; /* of the copies under way */
    atomic_bool alarmed;
    struct copier *copiers[KINDS_MAX];

    /* Its user's. */
    struct parcel_use {
        struct transfer *transfer;
        struct span span;
        size_t sent;             /* of its data, in frames */
        const struct lane *lane; /* which may still be sending it */
        uint64_t loan;           /* the number under which it is lent, or borrowed */
        void *imported;
    } use;
};

/* Host memory that processes share, and the kinds for which it has been pinned. */
struct pinning {
    uint8_t *data;
    size_t size;
    uint8_t tried, pinned; /* a bit for each */
};

struct staging {
    struct loop *loop;
    uint64_t *counters;
    struct regions regions; /* holds the one below, out of every access's reach */
    plait_region *region;   /* NULL until it is needed */
    bool refused;           /* at the latest attempt to get it */
    struct pinning pinning;
    struct mappings mappings; /* of peers' pools */
    struct list free, free_bare;
    size_t count, free_count; /* without the bare ones */
    size_t busy_count;
    struct poller poller; /* runs while any is busy */
    struct timer nudge;   /* ends a sleep for a copier that has no alarm */
    struct parcel parcels[];
};

/* `counters` is the staging group's. NULL when memory has run out. */
struct staging *pl_staging_open(struct loop *loop, size_t size, uint64_t *counters);
/* Every parcel has been given back. NULL is ignored. */
void pl_staging_close(struct staging *staging);

/* NULL unless more are free than the caller, which holds `held`, has. That shares them fairly. */
struct parcel *pl_parcel_take(struct staging *staging, size_t held, struct task *task);
struct parcel *pl_parcel_take_bare(struct staging *staging, struct task *task);
/* Waits for its copies, and takes it out of its user's list. */
void pl_parcel_give(struct parcel *parcel);
/* Starts copying between a device's buffer and memory at `other`, or else does it at once. */
void pl_parcel_copy(struct parcel *parcel, struct buffer *buffer, size_t offset, uint8_t *other,
                    size_t size, enum direction direction);

/* Pins it for a device's buffer, unless that has been tried. */
void pl_pinning_add(struct pinning *pinning, const struct buffer *buffer);
void pl_pinning_clear(struct pinning *pinning);

#endif

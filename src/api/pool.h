/* A pool, and its endpoints. Such an endpoint is a *bundle* of ordinary ones, its parts. */
#ifndef PLAIT_API_POOL_H
#define PLAIT_API_POOL_H

#include "api/crew.h"

struct plait_pool {
    struct crew *crew;
    uint8_t *address;
};

struct bundle {
    plait_endpoint whole; /* it has no link or engine, and its gate is closed */
    struct crew *crew;
    plait_id peer; /* the id of the peer's worker 0, which its keys carry */
    size_t peer_workers;
    size_t count;
    atomic_size_t users; /* the parts that have not been destroyed, and calls that walk them */
    atomic_bool silent;  /* its error callback has run, or it is being closed */
    plait_endpoint *parts[];
};

typedef plait_status (*part_starter)(void *argument, size_t index, plait_request *request);

/* Starts an idle request that ends after `count` others, of which the nth is on the crew's worker
 * n % crew->count. No lock is held. */
plait_status pl_gather(struct crew *crew, size_t count, part_starter start, void *argument,
                       plait_request *request);

/* In bundle.c. No lock is held, but for the last. */
plait_status pl_bundle_close(struct bundle *bundle, int timeout_ms, plait_request *request);
void pl_bundle_abort(struct bundle *bundle);
void pl_bundle_let_go(struct bundle *bundle);

static inline bool pl_is_whole(const plait_endpoint *endpoint)
{
    return endpoint && !endpoint->flow.link;
}

/* These three give the part that a call takes. Any other endpoint, or NULL, stands for itself. */

static inline plait_endpoint *pl_first_part(const plait_endpoint *endpoint)
{
    return UNLIKELY(pl_is_whole(endpoint)) ? endpoint->bundle->parts[0] : pl_unconst(endpoint);
}

static inline plait_endpoint *pl_threads_part(plait_endpoint *endpoint)
{
    return UNLIKELY(pl_is_whole(endpoint))
               ? endpoint->bundle->parts[pl_crew_index(endpoint->bundle->crew)]
               : endpoint;
}

/* With a worker that is not of the pool, it is a part of another worker. */
static inline plait_endpoint *pl_workers_part(plait_endpoint *endpoint, const plait_worker *worker)
{
    const struct guard *guard = worker ? worker->guard : NULL;
    return UNLIKELY(pl_is_whole(endpoint)) && guard && guard->crew == endpoint->bundle->crew
               ? endpoint->bundle->parts[guard->index]
               : pl_first_part(endpoint);
}

/* The id that keys for this endpoint carry. */
static inline plait_id pl_key_peer(const plait_endpoint *endpoint)
{
    return endpoint->bundle ? endpoint->bundle->peer : pl_link_peer(endpoint->flow.link);
}

#endif

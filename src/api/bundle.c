/* Opening and closing a pool's endpoints. */
#include "api/pool.h"

void pl_bundle_let_go(struct bundle *bundle)
{
    if (atomic_fetch_sub(&bundle->users, 1) == 1)
        free(bundle);
}

static plait_status add_part(struct bundle *bundle, const struct addresses *peer)
{
    plait_worker *worker = bundle->crew->workers[bundle->count % bundle->crew->count];
    struct address address = pl_address_view(peer->workers[bundle->count % peer->count]);
    plait_endpoint_options options = {.user_data = bundle->whole.user_data};
    plait_endpoint **part = &bundle->parts[bundle->count];
    struct link *link = NULL;
    plait_status status = pl_link_acquire(&worker->engine.links, &address, &link);
    if (status == PLAIT_OK)
        status = pl_endpoint_open(link, &options, part);
    if (status != PLAIT_OK)
        return status;
    (*part)->bundle = bundle;
    atomic_fetch_add(&bundle->users, 1);
    bundle->count++;
    return PLAIT_OK;
}

plait_status plait_pool_endpoint_open(plait_pool *pool, const void *address, size_t limit,
                                      const plait_endpoint_options *options,
                                      plait_endpoint **endpoint)
{
    plait_endpoint_options own;
    struct addresses peer;
    plait_status status =
        pl_endpoint_check(__func__, plait_pool_worker_at(pool, 0), options, &own, endpoint);
    if (status == PLAIT_OK)
        status = pl_addresses_parse(address, limit, &peer);
    if (status != PLAIT_OK)
        return status;
    size_t count = pl_max(pool->crew->count, peer.count);
    struct bundle *bundle = malloc(sizeof *bundle + count * sizeof(plait_endpoint *));
    if (!bundle)
        return pl_fail_memory("an endpoint");
    *bundle = (struct bundle){.whole = {.flow.gate = &pl_closed_gate,
                                        .bundle = bundle,
                                        .on_error = own.on_error,
                                        .user_data = own.user_data},
                              .crew = pool->crew,
                              .peer = pl_address_view(peer.workers[0]).worker,
                              .peer_workers = peer.count,
                              .users = 1};
    /* The error callback must not see half a bundle. */
    pl_crew_freeze(pool->crew);
    while (status == PLAIT_OK && bundle->count < count)
        status = add_part(bundle, &peer);
    *endpoint = status == PLAIT_OK ? &bundle->whole : NULL;
    atomic_store(&bundle->silent, status != PLAIT_OK);
    pl_crew_thaw(pool->crew);
    if (status != PLAIT_OK)
        pl_bundle_abort(bundle);
    pl_bundle_let_go(bundle);
    return status;
}

plait_status plait_endpoint_part(plait_endpoint *endpoint, size_t index, plait_endpoint **part)
{
    if (part)
        *part = NULL;
    if (!endpoint || !part)
        return pl_fail_null(__func__, endpoint ? "the place of the part" : "the endpoint");
    size_t count = pl_is_whole(endpoint) ? endpoint->bundle->peer_workers : 1;
    if (index >= count)
        return FAIL(PLAIT_ERR_INVALID,
                    "the endpoint reaches %zu worker%s, so none has the index %zu", count,
                    count == 1 ? "" : "s", index);
    *part = pl_is_whole(endpoint) ? endpoint->bundle->parts[index] : endpoint;
    return PLAIT_OK;
}

struct closing {
    struct bundle *bundle;
    int timeout_ms;
};

static plait_status close_part(void *argument, size_t index, plait_request *request)
{
    const struct closing *closing = argument;
    plait_endpoint *part = closing->bundle->parts[index];
    HOLD(pl_owner(part));
    return pl_flow_close(&part->flow, closing->timeout_ms, pl_request(request));
}

plait_status pl_bundle_close(struct bundle *bundle, int timeout_ms, plait_request *request)
{
    atomic_store(&bundle->silent, true);
    atomic_fetch_add(&bundle->users, 1);
    plait_status status = pl_gather(bundle->crew, bundle->count, close_part,
                                    &(struct closing){bundle, timeout_ms}, request);
    /* Even if no close could be started, the handle has to go. */
    if (status == PLAIT_ERR_NO_MEMORY && atomic_load(&bundle->users) > bundle->count)
        pl_bundle_abort(bundle);
    pl_bundle_let_go(bundle);
    return status;
}

void pl_bundle_abort(struct bundle *bundle)
{
    atomic_store(&bundle->silent, true);
    /* The last part may take the bundle with it. */
    for (size_t i = 0, count = bundle->count; i < count; i++) {
        plait_endpoint *part = bundle->parts[i];
        HOLD(pl_owner(part));
        pl_flow_abort(&part->flow);
    }
}

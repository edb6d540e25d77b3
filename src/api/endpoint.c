/* plait/endpoint.h. */
#include "api/pool.h"
#include "link/paths.h"
#include "link/rails.h"

#include <plait_private.h>

static void notify(struct task *notice)
{
    plait_endpoint *endpoint = CONTAINER_OF(notice, plait_endpoint, flow.notice);
    struct completions *completions = &endpoint->flow.engine->completions;
    struct link *link = endpoint->flow.link;
    if (endpoint->bundle && atomic_exchange(&endpoint->bundle->silent, true))
        return;
    if (endpoint->bundle)
        endpoint = &endpoint->bundle->whole;
    plait_error_callback on_error = endpoint->on_error;
    void *user_data = endpoint->user_data;
    if (!on_error)
        return;
    /* The callback may close the endpoint, make progress, and then read the sentence. */
    pl_link_hold(link);
    pl_completions_step_out(completions);
    on_error(endpoint, link->status, pl_link_error(link), user_data);
    pl_completions_step_in(completions);
    pl_link_let_go(link);
}

void pl_endpoint_free(struct flow *flow)
{
    plait_endpoint *endpoint = CONTAINER_OF(flow, plait_endpoint, flow);
    if (endpoint->bundle)
        pl_bundle_let_go(endpoint->bundle);
    free(endpoint);
}

plait_endpoint *pl_endpoint_create(struct link *link, bool numbered)
{
    plait_endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (endpoint)
        pl_flow_open(&endpoint->flow, link, numbered, notify);
    return endpoint;
}

plait_status pl_endpoint_check(const char *function, const plait_worker *worker,
                               const plait_endpoint_options *options, plait_endpoint_options *own,
                               plait_endpoint **out)
{
    *own = (plait_endpoint_options){0};
    if (out)
        *out = NULL;
    if (!worker || !out)
        return pl_fail_null(function, worker ? "the place of the endpoint" : "the worker");
    return pl_read_options(options, own, sizeof *own, "plait_endpoint_options");
}

plait_status pl_endpoint_open(struct link *link, const plait_endpoint_options *own,
                              plait_endpoint **out)
{
    plait_endpoint *endpoint = pl_endpoint_create(link, true);
    if (!endpoint) {
        pl_link_release(link);
        return pl_fail_memory("an endpoint");
    }
    endpoint->on_error = own->on_error;
    endpoint->user_data = own->user_data;
    *out = endpoint;
    return PLAIT_OK;
}

plait_status plait_endpoint_open(plait_worker *worker, const void *address, size_t limit,
                                 const plait_endpoint_options *options, plait_endpoint **endpoint)
{
    plait_endpoint_options own;
    struct address peer;
    struct link *link = NULL;
    plait_status status = pl_endpoint_check(__func__, worker, options, &own, endpoint);
    if (status == PLAIT_OK)
        status = pl_address_parse_first(address, limit, &peer);
    HOLD(worker);
    if (status == PLAIT_OK)
        status = pl_link_acquire(&worker->engine.links, &peer, &link);
    return status == PLAIT_OK ? pl_endpoint_open(link, &own, endpoint) : status;
}

plait_status plait_endpoint_open_id(plait_worker *worker, plait_id peer,
                                    const plait_endpoint_options *options,
                                    plait_endpoint **endpoint)
{
    plait_endpoint_options own;
    struct link *link = NULL;
    plait_status status = pl_endpoint_check(__func__, worker, options, &own, endpoint);
    HOLD(worker);
    if (status == PLAIT_OK)
        status = pl_link_acquire_id(&worker->engine.links, peer, &link);
    return status == PLAIT_OK ? pl_endpoint_open(link, &own, endpoint) : status;
}

static plait_status flush(plait_endpoint *endpoint, enum flush_scope scope, plait_request *request)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (!endpoint)
        return pl_request_reject(pl_request(request), pl_fail_null("a flush", "the endpoint"));
    endpoint = pl_threads_part(endpoint);
    HOLD(pl_owner(endpoint));
    return pl_flow_flush(&endpoint->flow, scope, pl_request(request));
}

plait_status plait_endpoint_flush(plait_endpoint *endpoint, plait_request *request)
{
    return flush(endpoint, FLUSH_ALL, request);
}

plait_status plait_endpoint_flush_accesses(plait_endpoint *endpoint, plait_request *request)
{
    return flush(endpoint, FLUSH_ACCESSES, request);
}

/* Whether its life is not the caller's to end. */
static bool is_lent(const plait_endpoint *endpoint)
{
    return endpoint->flow.number == FLOW_UNNUMBERED || endpoint->bundle;
}

plait_status plait_endpoint_close(plait_endpoint *endpoint, int timeout_ms, plait_request *request)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (!endpoint)
        return pl_request_reject(pl_request(request), pl_fail_null(__func__, "the endpoint"));
    if (pl_is_whole(endpoint))
        return pl_bundle_close(endpoint->bundle, timeout_ms, request);
    HOLD(pl_owner(endpoint));
    if (is_lent(endpoint))
        return pl_flow_flush(&endpoint->flow, FLUSH_ALL, pl_request(request));
    return pl_flow_close(&endpoint->flow, timeout_ms, pl_request(request));
}

void plait_endpoint_abort(plait_endpoint *endpoint)
{
    if (pl_is_whole(endpoint)) {
        pl_bundle_abort(endpoint->bundle);
    } else if (endpoint && !is_lent(endpoint)) {
        HOLD(pl_owner(endpoint));
        pl_flow_abort(&endpoint->flow);
    }
}

static plait_endpoint_state state_of(const struct link *link)
{
    if (pl_link_failed(link))
        return PLAIT_ENDPOINT_FAILED;
    if (link->state == LINK_CONNECTED)
        return PLAIT_ENDPOINT_CONNECTED;
    return link->wanted ? PLAIT_ENDPOINT_CONNECTING : PLAIT_ENDPOINT_IDLE;
}

static const struct device *device_of(const struct link *link)
{
    const struct lane *lane = link->connection ? pl_rails_main(link->connection) : NULL;
    return lane ? lane->device : pl_link_device(link);
}

plait_status plait_endpoint_query(const plait_endpoint *endpoint, plait_endpoint_info *info)
{
    if (!endpoint || !info)
        return pl_fail_null(__func__, endpoint ? "the info" : "the endpoint");
    size_t peer_workers = pl_is_whole(endpoint) ? endpoint->bundle->peer_workers : 1;
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    const struct link *link = endpoint->flow.link;
    plait_endpoint_info own = {
        .struct_size = info->struct_size,
        .peer = pl_link_peer(link),
        .user_data = endpoint->user_data,
        .state = state_of(link),
        .status = link->status,
        .error = pl_link_failed(link) ? pl_link_error(link) : "",
        .transport = pl_link_device(link)->transport->name,
        .device = device_of(link)->name,
        .inline_max = link->thresholds->inline_max,
        .eager_max = link->thresholds->eager_max,
        .fragments_max = link->thresholds->fragments_max,
        .peer_workers = peer_workers,
    };
    return pl_write_info(info, &own, sizeof own, "plait_endpoint_info");
}

plait_status plait_endpoint_explain(const plait_endpoint *endpoint, char *text, size_t capacity)
{
    if (!endpoint || !text)
        return pl_fail_null(__func__, endpoint ? "the text" : "the endpoint");
    if (capacity < PLAIT_EXPLANATION_MAX)
        return FAIL(PLAIT_ERR_INVALID,
                    "an explanation needs %d bytes, and the text has room for %zu",
                    PLAIT_EXPLANATION_MAX, capacity);
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    struct text detour = pl_text(text, PLAIT_EXPLANATION_MAX);
    pl_paths_explain_detour(endpoint->flow.link, &detour);
    return PLAIT_OK;
}

double plait_endpoint_estimate(const plait_endpoint *endpoint, size_t size)
{
    if (!endpoint)
        return 0;
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    const struct link *link = endpoint->flow.link;
    return pl_estimate(pl_link_device(link)->costs, link->thresholds, size);
}

size_t plait_endpoint_lend_min(const plait_endpoint *endpoint)
{
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    return pl_shortest_lent(device_of(endpoint->flow.link), endpoint->flow.link->thresholds);
}

plait_status plait_endpoint_query_rejected(const plait_endpoint *endpoint, size_t index,
                                           plait_rejection *rejection)
{
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    struct candidate candidate;
    const char *reason = pl_paths_rejected(endpoint->flow.link, index, &candidate);
    if (!reason)
        return PLAIT_NONE;
    char buffer[sizeof rejection->remote];
    struct text remote = pl_text(buffer, sizeof buffer);
    if (candidate.transport->describe)
        candidate.transport->describe(candidate.route.entry, candidate.route.entry_size, &remote);
    rejection->transport = candidate.transport->name;
    snprintf(rejection->remote, sizeof rejection->remote, "%s", buffer + (buffer[0] == ' '));
    snprintf(rejection->reason, sizeof rejection->reason, "%s", reason);
    return PLAIT_OK;
}

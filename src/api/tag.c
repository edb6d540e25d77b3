/* plait/tag.h. */
#include "api/pool.h"
#include "protocol/receive.h"
#include "protocol/send.h"

static OUT_OF_LINE plait_status send_checked(plait_endpoint *endpoint, uint64_t tag,
                                             plait_buffer buffer, plait_request *request,
                                             bool synchronous)
{
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    plait_status status = pl_prepare(pl_engine_behind(endpoint), request, buffer, true,
                                     endpoint ? NULL : "the endpoint is NULL");
    if (status != PLAIT_OK)
        return status;
    struct envelope envelope = {.word = tag, .service = SERVICE_TAG, .synchronous = synchronous};
    return pl_send(&endpoint->flow, &envelope, pl_request(request));
}

static inline bool is_plain(const plait_endpoint *endpoint, plait_buffer buffer,
                            const plait_request *request)
{
    return endpoint && pl_request_is_idle(request) && (buffer.data || buffer.size == 0);
}

static inline ALWAYS_INLINE plait_status send_inline(struct flow *flow, const struct link *link,
                                                     uint64_t tag, plait_buffer buffer,
                                                     plait_request *request)
{
    return pl_send_at_once(flow, link->outlet,
                           &(struct envelope){.word = tag, .service = SERVICE_TAG}, buffer,
                           FORM_INLINE, pl_request(request));
}

/* A shared worker's gate is closed for the sake of its lock, under which the same path serves. */
static OUT_OF_LINE plait_status send_gated(plait_endpoint *endpoint, uint64_t tag,
                                           plait_buffer buffer, plait_request *request)
{
    if (buffer.size <= SMALL_COPY_MAX && is_plain(endpoint, buffer, request)) {
        struct flow *flow = &pl_first_part(endpoint)->flow;
        HOLD(pl_worker_of(flow->engine));
        if (pl_send_can_inline(flow->link, buffer.size) && !pl_detects_memory(flow->engine))
            return send_inline(flow, flow->link, tag, buffer, request);
    }
    return send_checked(endpoint, tag, buffer, request, false);
}

plait_status plait_tag_send(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                            plait_request *request)
{
    if (LIKELY(is_plain(endpoint, buffer, request) &&
               pl_send_can_inline(endpoint->flow.gate, buffer.size)))
        return send_inline(&endpoint->flow, endpoint->flow.gate, tag, buffer, request);
    return send_gated(endpoint, tag, buffer, request);
}

plait_status plait_tag_send_sync(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                                 plait_request *request)
{
    return send_checked(endpoint, tag, buffer, request, true);
}

static inline struct flow *flow_of(plait_endpoint *source)
{
    return source ? &source->flow : NULL;
}

/* What is wrong with a worker and a source, or NULL. */
static inline const char *fault_of(const plait_worker *worker, const plait_endpoint *source)
{
    if (!worker)
        return "the worker is NULL";
    if (source && source->flow.number == FLOW_UNNUMBERED)
        return "the source is a reply endpoint of the worker's own; open one with "
               "plait_endpoint_open_id";
    return source && source->flow.engine != &worker->engine
               ? "the source is an endpoint of another worker"
               : NULL;
}

static OUT_OF_LINE plait_status receive_checked(plait_worker *worker, plait_endpoint *source,
                                                uint64_t tag, uint64_t mask, plait_buffer buffer,
                                                plait_request *request)
{
    source = pl_workers_part(source, worker);
    HOLD(worker);
    plait_status status =
        pl_prepare(pl_engine_of(worker), request, buffer, false, fault_of(worker, source));
    return status == PLAIT_OK
               ? pl_receive(&worker->engine, flow_of(source), tag, mask, pl_request(request))
               : status;
}

plait_status plait_tag_receive(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                               uint64_t mask, plait_buffer buffer, plait_request *request)
{
    if (UNLIKELY(fault_of(worker, source) || !pl_request_is_idle(request) ||
                 !pl_buffer_is_plain(buffer) ||
                 !pl_receive_only_posts(&worker->engine, flow_of(source))))
        return receive_checked(worker, source, tag, mask, buffer, request);
    pl_buffer_open_plain(&pl_request(request)->buffer, buffer);
    return pl_receive_post(&worker->engine, flow_of(source), tag, mask, pl_request(request));
}

const plait_tag_info *plait_request_tag_info(const plait_request *request)
{
    static const plait_tag_info nothing;
    const struct request *inside = (const struct request *)request;
    return inside && inside->state.kind == REQUEST_MATCHED ? &inside->info : &nothing;
}

static plait_status probe(plait_worker *worker, plait_endpoint *source, uint64_t tag, uint64_t mask,
                          plait_tag_info *info, plait_message **message)
{
    *message = NULL;
    source = pl_workers_part(source, worker);
    if (fault_of(worker, source))
        return FAIL(PLAIT_ERR_INVALID, "%s", fault_of(worker, source));
    *message = pl_inbox_find(&worker->engine.inbox, pl_receive_pattern(flow_of(source), tag, mask));
    if (*message && info)
        *info = (*message)->info;
    if (*message)
        return PLAIT_OK;
    plait_status status = source ? pl_receive_expect(&source->flow) : PLAIT_OK;
    return status == PLAIT_OK ? PLAIT_NONE : status;
}

plait_status plait_tag_probe(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                             uint64_t mask, plait_tag_info *info)
{
    HOLD(worker);
    plait_message *message;
    return probe(worker, source, tag, mask, info, &message);
}

plait_status plait_tag_claim(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                             uint64_t mask, plait_tag_info *info, plait_message **message)
{
    if (!message)
        return pl_fail_null(__func__, "the place of the message");
    HOLD(worker);
    plait_status status = probe(worker, source, tag, mask, info, message);
    if (*message)
        pl_inbox_claim(&worker->engine.inbox, *message);
    return status;
}

plait_status plait_message_receive(plait_worker *worker, plait_message *message,
                                   plait_buffer buffer, plait_request *request)
{
    HOLD(worker);
    const char *fault = worker && !message ? "the message is NULL" : fault_of(worker, NULL);
    plait_status status = pl_prepare(pl_engine_of(worker), request, buffer, false, fault);
    return status == PLAIT_OK ? pl_receive_held(&worker->engine, message, pl_request(request))
                              : status;
}

/* plait/tag.h. */
#include "api/handles.h"
#include "protocol/receive.h"
#include "protocol/send.h"

static inline bool is_sound(plait_buffer buffer)
{
    return buffer.size <= PTRDIFF_MAX && (buffer.data || buffer.size == 0);
}

/* The error for a call whose request, buffer or other argument is bad. `other` says what is wrong
 * if the first two are not. */
static OUT_OF_LINE plait_status refuse(plait_request *request, plait_buffer buffer,
                                       const char *other)
{
    if (!pl_request_is_idle(request))
        return pl_request_refuse(request);
    if (is_sound(buffer))
        pl_set_error("%s", other);
    else if (buffer.size > PTRDIFF_MAX)
        pl_set_error("the buffer's size, %zu, is larger than any memory", buffer.size);
    else
        pl_set_error("the buffer has a size of %zu, but its data is NULL", buffer.size);
    return pl_request_reject(pl_request(request), PLAIT_ERR_INVALID);
}

static OUT_OF_LINE plait_status send_checked(plait_endpoint *endpoint, uint64_t tag,
                                             plait_buffer buffer, plait_request *request,
                                             bool synchronous)
{
    if (!endpoint || !pl_request_is_idle(request) || !is_sound(buffer))
        return refuse(request, buffer, "the endpoint is NULL");
    return pl_send(&endpoint->flow, tag, buffer, synchronous, pl_request(request));
}

plait_status plait_tag_send(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                            plait_request *request)
{
    if (LIKELY(endpoint && pl_request_is_idle(request) && (buffer.data || buffer.size == 0) &&
               pl_send_can_inline(&endpoint->flow, buffer.size)))
        return pl_send_at_once(&endpoint->flow, tag, buffer, true, pl_request(request));
    return send_checked(endpoint, tag, buffer, request, false);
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
    return source && source->flow.engine != &worker->engine
               ? "the source is an endpoint of another worker"
               : NULL;
}

static OUT_OF_LINE plait_status receive_checked(plait_worker *worker, plait_endpoint *source,
                                                uint64_t tag, uint64_t mask, plait_buffer buffer,
                                                plait_request *request)
{
    if (fault_of(worker, source) || !pl_request_is_idle(request) || !is_sound(buffer))
        return refuse(request, buffer, fault_of(worker, source));
    return pl_receive(&worker->engine, flow_of(source), tag, mask, buffer, pl_request(request));
}

plait_status plait_tag_receive(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                               uint64_t mask, plait_buffer buffer, plait_request *request)
{
    if (LIKELY(!fault_of(worker, source) && pl_request_is_idle(request) && is_sound(buffer) &&
               pl_receive_only_posts(&worker->engine, flow_of(source))))
        return pl_receive_post(&worker->engine, flow_of(source), tag, mask, buffer,
                               pl_request(request));
    return receive_checked(worker, source, tag, mask, buffer, request);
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
    plait_message *message;
    return probe(worker, source, tag, mask, info, &message);
}

plait_status plait_tag_claim(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                             uint64_t mask, plait_tag_info *info, plait_message **message)
{
    if (!message)
        return pl_fail_null(__func__, "the place of the message");
    plait_status status = probe(worker, source, tag, mask, info, message);
    if (*message)
        pl_inbox_claim(&worker->engine.inbox, *message);
    return status;
}

plait_status plait_message_receive(plait_worker *worker, plait_message *message,
                                   plait_buffer buffer, plait_request *request)
{
    if (!worker || !message || !pl_request_is_idle(request) || !is_sound(buffer))
        return refuse(request, buffer, worker ? "the message is NULL" : "the worker is NULL");
    return pl_receive_held(&worker->engine, message, buffer, pl_request(request));
}

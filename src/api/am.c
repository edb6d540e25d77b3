/* plait/am.h. */
#include "protocol/am.h"
#include "api/pool.h"
#include "protocol/send.h"

#include <plait_private.h>

static const char bad_id[] = "the id is above PLAIT_AM_ID_MAX, which is 65535";

plait_status plait_am_set_handler(plait_worker *worker, unsigned id, plait_am_handler handler,
                                  void *user_data)
{
    if (!worker)
        return pl_fail_null(__func__, "the worker");
    if (id > PLAIT_AM_ID_MAX)
        return FAIL(PLAIT_ERR_INVALID, "%s", bad_id);
    HOLD(worker);
    return pl_am_set_handler(&worker->engine, id, handler, user_data);
}

static inline const char *fault_of(const plait_endpoint *endpoint, unsigned id, const void *header,
                                   size_t header_size, uint64_t flags)
{
    if ((flags & ~(uint64_t)PLAIT_AM_WANTS_REPLY) > PLAIT_AM_RENDEZVOUS)
        return "the flags have an unknown bit, or both PLAIT_AM_EAGER and PLAIT_AM_RENDEZVOUS";
    if (!endpoint)
        return "the endpoint is NULL";
    if (id > PLAIT_AM_ID_MAX)
        return bad_id;
    if (header_size > PLAIT_AM_HEADER_MAX)
        return "the header is longer than PLAIT_AM_HEADER_MAX, which is 4096; put the rest in the "
               "payload";
    return !header && header_size > 0 ? "the header has a size, but is NULL" : NULL;
}

static OUT_OF_LINE plait_status send_checked(plait_endpoint *endpoint, unsigned id,
                                             const void *header, size_t header_size,
                                             plait_buffer payload, uint64_t flags,
                                             plait_request *request)
{
    endpoint = pl_threads_part(endpoint);
    HOLD(pl_owner(endpoint));
    plait_status status = pl_prepare(pl_engine_behind(endpoint), request, payload, true,
                                     fault_of(endpoint, id, header, header_size, flags));
    if (status != PLAIT_OK)
        return status;
    struct envelope envelope = {.word = pl_am_word(id, header_size, flags, endpoint->flow.number),
                                .head = header,
                                .head_size = (uint16_t)header_size,
                                .service = SERVICE_AM,
                                .protocol = flags & PLAIT_AM_EAGER        ? SEND_EAGER
                                            : flags & PLAIT_AM_RENDEZVOUS ? SEND_RENDEZVOUS
                                                                          : SEND_BY_SIZE};
    return pl_send(&endpoint->flow, &envelope, pl_request(request));
}

static inline ALWAYS_INLINE plait_status send_message(plait_endpoint *endpoint, unsigned id,
                                                      const void *header, size_t header_size,
                                                      plait_buffer payload, uint64_t flags,
                                                      plait_request *request)
{
    if (UNLIKELY(fault_of(endpoint, id, header, header_size, flags) ||
                 flags & PLAIT_AM_RENDEZVOUS || !pl_request_is_idle(request) ||
                 !pl_buffer_is_plain(payload) || header_size > SMALL_COPY_MAX ||
                 !pl_send_can_inline(endpoint->flow.gate, header_size + payload.size)))
        return send_checked(endpoint, id, header, header_size, payload, flags, request);
    struct envelope envelope = {.word = pl_am_word(id, header_size, flags, endpoint->flow.number),
                                .head = header,
                                .head_size = (uint16_t)header_size,
                                .service = SERVICE_AM};
    return pl_send_at_once(&endpoint->flow, endpoint->flow.gate->outlet, &envelope, payload,
                           FORM_INLINE, pl_request(request));
}

plait_status plait_am_send_flagged(plait_endpoint *endpoint, unsigned id, const void *header,
                                   size_t header_size, plait_buffer payload, uint64_t flags,
                                   plait_request *request)
{
    return send_message(endpoint, id, header, header_size, payload, flags, request);
}

plait_status plait_am_send(plait_endpoint *endpoint, unsigned id, const void *header,
                           size_t header_size, plait_buffer payload, plait_request *request)
{
    return send_message(endpoint, id, header, header_size, payload, 0, request);
}

plait_status plait_am_keep(plait_worker *worker, const plait_am *am, const plait_am **kept)
{
    if (!worker || !am || !kept)
        return pl_fail_null(__func__, "the worker, the message or the place of the kept one");
    HOLD(worker);
    struct am *copy = pl_am_keep(&worker->engine, pl_am(am));
    *kept = copy ? &copy->seen : NULL;
    return copy ? PLAIT_OK : pl_fail_memory("keeping an active message");
}

void plait_am_give_up(plait_worker *worker, const plait_am *am)
{
    HOLD(worker);
    if (worker && am)
        pl_am_give_up(&worker->engine, pl_am(am));
}

void plait_am_release(plait_worker *worker, const plait_am *am)
{
    /* The handler's own view of a message needs no release. */
    struct am *inside = pl_unconst(am);
    HOLD(worker);
    if (worker && inside && inside->kept)
        pl_am_release(&worker->engine, inside);
}

plait_status plait_am_receive(plait_worker *worker, const plait_am *am, plait_buffer buffer,
                              plait_request *request)
{
    HOLD(worker);
    plait_status status = pl_prepare(pl_engine_of(worker), request, buffer, false,
                                     worker && am ? NULL : "the worker or the message is NULL");
    return status == PLAIT_OK ? pl_am_receive(&worker->engine, pl_am(am), pl_request(request))
                              : status;
}

/* NULL when memory has run out. */
static struct flow *choose_reply(const struct am *am)
{
    struct flow *flow = am->number == FLOW_UNNUMBERED ? NULL : pl_flow_find(am->link, am->number);
    struct list *flows = &pl_peer(am->link)->flows;
    for (struct list *node = flows->next; (!flow || flow->closing) && node != flows;
         node = node->next)
        flow = pl_flow_at(node);
    if (flow && !flow->closing)
        return flow;
    plait_endpoint *own = pl_endpoint_create(am->link, false);
    return own ? &own->flow : NULL;
}

plait_status plait_am_reply_endpoint(plait_worker *worker, const plait_am *am,
                                     plait_endpoint **endpoint)
{
    if (!worker || !am || !endpoint)
        return pl_fail_null(__func__, "the worker, the message or the place of the endpoint");
    HOLD(worker);
    struct am *inside = pl_am(am);
    struct flow *flow = worker->guard && inside->reply ? inside->reply : choose_reply(inside);
    if (flow && worker->guard && !inside->reply) {
        inside->reply = flow;
        flow->replies++;
    }
    *endpoint = flow ? CONTAINER_OF(flow, plait_endpoint, flow) : NULL;
    return flow ? PLAIT_OK : pl_fail_memory("an endpoint");
}

/* Receiving active messages.
 *
 * Plait's handler gets a message on the lane's own memory, where it can neither keep the data nor
 * make progress. The program's handler runs right there if it needs neither. Otherwise the message
 * is copied into an `arrival`, and the handler runs when Plait's progress has returned.
 *
 * UCP forbids progress in handlers of the current kind, but UCX does not stop it. So each handler's
 * first messages go the second way, and if any asks for progress, all of the worker's always do. */
#include "am_receive.h"

#include "datatype.h"
#include "endpoint.h"

#include <plait_private.h>

enum {
    TRIAL_MESSAGES = 64,
    SPARE_SIZE = 512, /* arrivals of up to this many bytes are used again */
    SPARES_MAX = 4096
};

struct handler {
    struct ucp_worker *worker;
    ucp_am_recv_callback_t current;
    ucp_am_callback_t legacy;
    void *argument;
    bool keeps_data; /* it is always told that it may */
    unsigned trials_left;
};

/* The data is the descriptor that the program sees, and the arrival's address lies before it. */
struct arrival {
    TAILQ_ENTRY(arrival) node;
    struct handler *handler;
    const plait_am *offer; /* kept, if the payload is still with the sender */
    plait_id source;
    struct ucp_ep *reply; /* NULL if it is not wanted, or has closed since */
    bool wants_reply;
    bool hung_up; /* the program has closed the connection that it came by */
    bool reusable;
    enum { ARRIVAL_WAITING, ARRIVAL_IN_HANDLER, ARRIVAL_TAKEN, ARRIVAL_HELD } state;
    size_t header_size, size;
    uint8_t *data;
    _Alignas(16) uint8_t header[];
};

static struct arrival **owner_of(void *data)
{
    return (struct arrival **)data - 1;
}

static struct arrival *copy(struct inbox *inbox, const plait_am *am)
{
    size_t alignment = inbox->alignment > 16 ? inbox->alignment : 16;
    size_t before = am->header_size + sizeof(struct arrival *);
    size_t needed = before + alignment + (am->data ? am->size : 0);
    bool reusable = needed <= SPARE_SIZE;
    struct arrival *arrival = reusable ? TAILQ_FIRST(&inbox->spare) : NULL;
    inbox->spare_count -= arrival != NULL;
    if (arrival)
        TAILQ_REMOVE(&inbox->spare, arrival, node);
    else if (!(arrival = malloc(sizeof *arrival + (reusable ? SPARE_SIZE : needed))))
        return NULL;
    uint8_t *data = arrival->header + before;
    data += -(uintptr_t)data & (alignment - 1);
    *arrival = (struct arrival){.source = am->source,
                                .wants_reply = am->flags & PLAIT_AM_WANTS_REPLY,
                                .reusable = reusable,
                                .header_size = am->header_size,
                                .size = am->size,
                                .data = data};
    *owner_of(data) = arrival;
    if (am->header_size > 0)
        memcpy(arrival->header, am->header, am->header_size);
    if (am->data)
        memcpy(data, am->data, am->size);
    return arrival;
}

/* The arrival is in no list. */
static void drop(struct ucp_worker *worker, struct arrival *arrival)
{
    if (arrival->offer)
        plait_am_release(worker->native, arrival->offer);
    if (arrival->reusable && worker->inbox.spare_count < SPARES_MAX) {
        TAILQ_INSERT_HEAD(&worker->inbox.spare, arrival, node);
        worker->inbox.spare_count++;
    } else {
        free(arrival);
    }
}

static void postpone(struct handler *handler, const plait_am *am, struct ucp_ep *reply)
{
    struct ucp_worker *worker = handler->worker;
    struct arrival *arrival = copy(&worker->inbox, am);
    if (arrival && (am->data || plait_am_keep(worker->native, am, &arrival->offer) == PLAIT_OK)) {
        arrival->handler = handler;
        arrival->reply = reply;
        TAILQ_INSERT_TAIL(&worker->inbox.waiting, arrival, node);
        return;
    }
    plait_am_give_up(worker->native, am);
    if (arrival)
        drop(worker, arrival);
}

/* Returns false if the program has closed the connection that the message came by, since another
 * endpoint would keep that open; or if the link has been failed for lack of memory. */
static bool find_reply(struct ucp_worker *worker, const plait_am *am, struct ucp_ep **reply)
{
    plait_endpoint *native;
    bool found = plait_am_reply_endpoint(worker->native, am, &native) == PLAIT_OK;
    struct ucp_ep *ep = found ? dropin_endpoint_of(native) : NULL;
    if (found && !ep && plait_endpoint_sockets(native, NULL, NULL) != PLAIT_NONE)
        return false;
    *reply = ep;
    if (ep || dropin_unclaimed_endpoint(worker, am->source, reply) != PLAIT_ERR_NO_MEMORY)
        return true;
    plait_am_give_up(worker->native, am);
    return false;
}

static bool runs_in_place(const struct handler *handler, const plait_am *am)
{
    const struct inbox *inbox = &handler->worker->inbox;
    return !handler->keeps_data && handler->trials_left == 0 && !inbox->handlers_progress &&
           am->data && ((uintptr_t)am->data & (inbox->alignment - 1)) == 0 &&
           TAILQ_EMPTY(&inbox->waiting);
}

static void arrived(plait_worker *native, const plait_am *am, void *user_data)
{
    (void)native;
    struct handler *handler = user_data;
    struct ucp_worker *worker = handler->worker;
    if (UNLIKELY(worker->closing))
        return;
    bool wants_reply = am->flags & PLAIT_AM_WANTS_REPLY;
    struct ucp_ep *reply = NULL;
    if (wants_reply && !find_reply(worker, am, &reply))
        return;
    if (!runs_in_place(handler, am) || (wants_reply && !reply)) {
        postpone(handler, am, reply);
        return;
    }
    ucp_am_recv_param_t param = {reply ? UCP_AM_RECV_ATTR_FIELD_REPLY_EP : 0, reply};
    worker->inbox.depth++;
    worker->inbox.in_place = true;
    handler->current(handler->argument, am->header, am->header_size, plait_bytes(am->data, 0).data,
                     am->size, &param);
    worker->inbox.in_place = false;
    worker->inbox.depth--;
}

/* Returns whether the program keeps the message. */
static bool call_handler(struct handler *handler, struct arrival *arrival)
{
    ucp_am_recv_param_t param = {arrival->reply ? UCP_AM_RECV_ATTR_FIELD_REPLY_EP : 0,
                                 arrival->reply};
    bool may_keep = arrival->offer || handler->keeps_data;
    if (may_keep)
        param.recv_attr |= arrival->offer ? UCP_AM_RECV_ATTR_FLAG_RNDV : UCP_AM_RECV_ATTR_FLAG_DATA;
    handler->trials_left -= handler->trials_left > 0;
    ucs_status_t status = UCS_OK;
    if (handler->current)
        status = handler->current(handler->argument, arrival->header, arrival->header_size,
                                  arrival->data, arrival->size, &param);
    else if (!arrival->offer)
        status = handler->legacy(handler->argument, arrival->data, arrival->size, arrival->reply,
                                 UCP_CB_PARAM_FLAG_DATA);
    else
        dropin_report("dropping an active message of %zu bytes: a handler of the legacy kind takes "
                      "only those of ucp_am_send_nb",
                      arrival->size);
    return may_keep && status == UCS_INPROGRESS;
}

static void handle(struct ucp_worker *worker, struct arrival *arrival)
{
    if (arrival->wants_reply && !arrival->reply && !arrival->hung_up)
        dropin_unclaimed_endpoint(worker, arrival->source, &arrival->reply);
    arrival->state = ARRIVAL_IN_HANDLER;
    worker->inbox.depth++;
    /* A handler relies on the endpoint that the sender promised it. */
    bool kept =
        (!arrival->wants_reply || arrival->reply) && call_handler(arrival->handler, arrival);
    worker->inbox.depth--;
    if (kept && arrival->state == ARRIVAL_IN_HANDLER) {
        arrival->state = ARRIVAL_HELD;
        TAILQ_INSERT_TAIL(&worker->inbox.held, arrival, node);
    } else {
        drop(worker, arrival);
    }
}

static bool is_set(const struct handler *handler)
{
    return handler->current || handler->legacy;
}

unsigned dropin_run_handlers(struct ucp_worker *worker)
{
    unsigned count = 0;
    for (struct arrival *arrival; (arrival = TAILQ_FIRST(&worker->inbox.waiting)); count++) {
        TAILQ_REMOVE(&worker->inbox.waiting, arrival, node);
        if (is_set(arrival->handler))
            handle(worker, arrival);
        else
            TAILQ_INSERT_TAIL(&worker->inbox.parked, arrival, node);
    }
    return count;
}

/* The program gives a descriptor back. A handler that is still running may go on reading it. */
static void take_back(struct ucp_worker *worker, struct arrival *arrival)
{
    if (arrival->state == ARRIVAL_HELD) {
        TAILQ_REMOVE(&worker->inbox.held, arrival, node);
        drop(worker, arrival);
    } else {
        arrival->state = ARRIVAL_TAKEN;
    }
}

void ucp_am_data_release(ucp_worker_h worker, void *data)
{
    dropin_take_turn(worker);
    take_back(worker, *owner_of(data));
    dropin_end_turn(worker);
}

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer,
                                      size_t count, const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(worker);
    if (!operation)
        return dropin_exhausted(param);
    plait_buffer data = dropin_buffer(operation, buffer, count, param, false);
    dropin_take_turn(worker);
    struct arrival *arrival = *owner_of(data_desc);
    plait_status status =
        arrival->offer
            ? plait_am_receive(worker->native, arrival->offer, data, &operation->request)
            : plait_buffer_fill(worker->context->native, data, arrival->data, arrival->size);
    operation->own.info.length = arrival->size;
    take_back(worker, arrival);
    dropin_end_turn(worker);
    return dropin_conclude(operation, KIND_AM_RECEIVE, param, status);
}

/* Returns NULL when memory has run out. */
static struct handler *handler_for(struct inbox *inbox, unsigned id)
{
    if (id >= inbox->handler_count) {
        struct handler **handlers = reallocarray(inbox->handlers, id + 1, sizeof *handlers);
        if (!handlers)
            return NULL;
        inbox->handlers = handlers;
        while (inbox->handler_count <= id)
            handlers[inbox->handler_count++] = NULL;
    }
    if (!inbox->handlers[id])
        inbox->handlers[id] = malloc(sizeof(struct handler));
    return inbox->handlers[id];
}

/* The handler's parked messages are older than any that wait, here or in Plait. */
static void unpark(struct ucp_worker *worker, const struct handler *handler)
{
    struct inbox *inbox = &worker->inbox;
    for (struct arrival *at = TAILQ_LAST(&inbox->parked, arrivals), *older; at; at = older) {
        older = TAILQ_PREV(at, arrivals, node);
        if (at->handler == handler) {
            TAILQ_REMOVE(&inbox->parked, at, node);
            TAILQ_INSERT_HEAD(&inbox->waiting, at, node);
            plait_worker_wake(worker->native);
        }
    }
}

static ucs_status_t set_handler(unsigned id, struct handler wanted)
{
    struct ucp_worker *worker = wanted.worker;
    if (id > PLAIT_AM_ID_MAX)
        return INVALID("an active message's id is at most %d, not %u", PLAIT_AM_ID_MAX, id);
    dropin_take_turn(worker);
    struct handler *handler = handler_for(&worker->inbox, id);
    if (handler)
        *handler = wanted;
    plait_am_handler native = is_set(&wanted) ? arrived : NULL;
    if (native)
        unpark(worker, handler);
    ucs_status_t status =
        handler ? dropin_check(plait_am_set_handler(worker->native, id, native, handler))
                : NO_MEMORY("a handler");
    dropin_end_turn(worker);
    return status;
}

ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker,
                                            const ucp_am_handler_param_t *param)
{
    uint64_t needed = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB;
    if ((param->field_mask & needed) != needed)
        return INVALID("ucp_worker_set_am_recv_handler needs an id and a callback");
    uint32_t flags = FIELD(param, UCP_AM_HANDLER_PARAM_FIELD_FLAGS, flags, 0);
    return set_handler(param->id,
                       (struct handler){
                           .worker = worker,
                           .current = param->cb,
                           .argument = FIELD(param, UCP_AM_HANDLER_PARAM_FIELD_ARG, arg, NULL),
                           .keeps_data = flags & UCP_AM_FLAG_PERSISTENT_DATA,
                           .trials_left = TRIAL_MESSAGES,
                       });
}

ucs_status_t ucp_worker_set_am_handler(ucp_worker_h worker, uint16_t id, ucp_am_callback_t cb,
                                       void *arg, uint32_t flags)
{
    (void)flags;
    return set_handler(
        id, (struct handler){.worker = worker, .legacy = cb, .argument = arg, .keeps_data = true});
}

static void forget_in(struct arrivals *arrivals, const struct ucp_ep *ep)
{
    for (struct arrival *at = TAILQ_FIRST(arrivals); at; at = TAILQ_NEXT(at, node))
        if (at->reply == ep) {
            at->reply = NULL;
            at->hung_up = ep->connection;
        }
}

void dropin_inbox_forget(struct inbox *inbox, const struct ucp_ep *ep)
{
    forget_in(&inbox->waiting, ep);
    forget_in(&inbox->parked, ep);
}

void dropin_inbox_open(struct inbox *inbox, size_t alignment)
{
    inbox->alignment = alignment;
    TAILQ_INIT(&inbox->waiting);
    TAILQ_INIT(&inbox->parked);
    TAILQ_INIT(&inbox->held);
    TAILQ_INIT(&inbox->spare);
}

static void free_from(struct arrival *arrival)
{
    while (arrival) {
        struct arrival *next = TAILQ_NEXT(arrival, node);
        free(arrival);
        arrival = next;
    }
}

void dropin_inbox_close(struct inbox *inbox)
{
    free_from(TAILQ_FIRST(&inbox->waiting));
    free_from(TAILQ_FIRST(&inbox->parked));
    free_from(TAILQ_FIRST(&inbox->held));
    free_from(TAILQ_FIRST(&inbox->spare));
    for (size_t id = 0; id < inbox->handler_count; id++)
        free(inbox->handlers[id]);
    free(inbox->handlers);
}

/* Endpoints: opening, asking about, flushing and closing them. */
#include "endpoint.h"

#include "am_receive.h"
#include "operation.h"

#include <plait_private.h>

enum { CONNECTION_FIELDS = UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_CONN_REQUEST };

/* A reply endpoint whose peer has gone is freed once it is past both of these. Nothing tells a
 * program without a handler that it has failed, so that may use it for a while. */
enum { DEPARTED_KEPT = 256, DEPARTED_SECONDS = 60 };

static plait_endpoint_info query(const plait_endpoint *native)
{
    plait_endpoint_info info = {.struct_size = sizeof info};
    plait_endpoint_query(native, &info);
    return info;
}

struct ucp_ep *dropin_endpoint_of(const plait_endpoint *native)
{
    return query(native).user_data;
}

static void leave_departed(struct ucp_ep *ep)
{
    if (!ep->departed)
        return;
    TAILQ_REMOVE(&ep->worker->departed, ep, departed_node);
    ep->worker->departed_count--;
    ep->departed = false;
}

/* Its native endpoint has been closed. */
static void forget(struct ucp_ep *ep)
{
    dropin_inbox_forget(&ep->worker->inbox, ep);
    leave_departed(ep);
    LIST_REMOVE(ep, node);
    ep->native = NULL;
    if (!ep->failing)
        free(ep);
}

static void join_departed(struct ucp_ep *ep)
{
    struct ucp_worker *worker = ep->worker;
    ep->departure = time(NULL);
    for (struct ucp_ep *old = TAILQ_FIRST(&worker->departed), *next;
         worker->departed_count >= DEPARTED_KEPT &&
         ep->departure - old->departure > DEPARTED_SECONDS;
         old = next) {
        next = TAILQ_NEXT(old, departed_node);
        plait_endpoint_abort(old->native);
        forget(old);
    }
    ep->departed = true;
    TAILQ_INSERT_TAIL(&worker->departed, ep, departed_node);
    worker->departed_count++;
}

static void failed(plait_endpoint *native, plait_status status, const char *error, void *user_data)
{
    (void)native;
    struct ucp_ep *ep = user_data;
    if (ep->worker->closing)
        return;
    bool orderly = status == PLAIT_ERR_PEER_CLOSED;
    /* The peer's last messages come before the news of its end. If their handlers close the
     * endpoint, freeing it is left to this function. */
    ep->failing = true;
    dropin_run_handlers(ep->worker);
    ep->failing = false;
    /* The program may still hold it, but searches for a peer need not pass it. */
    if (ep->native && ep->unclaimed) {
        LIST_REMOVE(ep, node);
        LIST_INSERT_HEAD(&ep->worker->endpoints, ep, node);
        if (!ep->on_error.cb)
            join_departed(ep);
    }
    if (!ep->native)
        free(ep);
    else if (ep->on_error.cb && (!orderly || ep->hears_of_closing))
        ep->on_error.cb(ep->on_error.arg, ep, dropin_status(status));
    else if (!orderly)
        dropin_report("%s", error);
}

static plait_endpoint_options options_for(struct ucp_ep *ep)
{
    return (plait_endpoint_options){
        .struct_size = sizeof(plait_endpoint_options), .on_error = failed, .user_data = ep};
}

static struct ucp_ep *allocate(struct ucp_worker *worker)
{
    struct ucp_ep *ep = calloc(1, sizeof *ep);
    if (ep) {
        ep->worker = worker;
        dropin_name(ep->name, NULL, ep);
    }
    return ep;
}

static struct ucp_ep *find_unclaimed(const struct ucp_worker *worker, plait_id peer)
{
    struct ucp_ep *ep = LIST_FIRST(&worker->unclaimed);
    while (ep && ep->peer != peer)
        ep = LIST_NEXT(ep, node);
    return ep;
}

plait_status dropin_unclaimed_endpoint(struct ucp_worker *worker, plait_id peer,
                                       struct ucp_ep **found)
{
    *found = find_unclaimed(worker, peer);
    if (*found)
        return PLAIT_OK;
    struct ucp_ep *ep = allocate(worker);
    if (!ep)
        return PLAIT_ERR_NO_MEMORY;
    plait_endpoint_options options = options_for(ep);
    plait_status status = plait_endpoint_open_id(worker->native, peer, &options, &ep->native);
    if (status != PLAIT_OK) {
        free(ep);
        return status;
    }
    ep->peer = peer;
    ep->unclaimed = true;
    LIST_INSERT_HEAD(&worker->unclaimed, ep, node);
    *found = ep;
    return PLAIT_OK;
}

/* Streams pair endpoints in the order of their opening, so an unclaimed one has to become the
 * program's first. Returns NULL if there is none, or if it has failed and would never say so. */
static struct ucp_ep *claim(struct ucp_worker *worker, plait_id peer)
{
    struct ucp_ep *ep = find_unclaimed(worker, peer);
    if (!ep || query(ep->native).status != PLAIT_OK)
        return NULL;
    LIST_REMOVE(ep, node);
    ep->unclaimed = false;
    return ep;
}

static ucs_status_t open_endpoint(struct ucp_worker *worker, const ucp_ep_params_t *params,
                                  struct ucp_ep **opened)
{
    bool connects = params->field_mask & CONNECTION_FIELDS;
    plait_id peer = 0;
    if (!connects && plait_address_id(params->address, PLAIT_ADDRESS_MAX, &peer) != PLAIT_OK)
        return INVALID("%s. If the peer runs on UCX itself, give it the drop-in too",
                       plait_last_error());
    if (!connects && (*opened = claim(worker, peer)))
        return UCS_OK;
    struct ucp_ep *ep = allocate(worker);
    if (!ep) {
        plait_call_reject(
            (plait_call *)FIELD(params, UCP_EP_PARAM_FIELD_CONN_REQUEST, conn_request, NULL),
            "the server has no memory left");
        return NO_MEMORY("an endpoint");
    }
    plait_endpoint_options options = options_for(ep);
    ucs_status_t status =
        connects ? dropin_connect(ep, params, &options)
                 : dropin_check(plait_endpoint_open(worker->native, params->address,
                                                    PLAIT_ADDRESS_MAX, &options, &ep->native));
    ep->connection = ep->hears_of_closing = connects;
    if (status == UCS_OK)
        *opened = ep;
    else
        free(ep);
    return status;
}

/* Every error mode gets Plait's whole promise. */
static void configure(struct ucp_ep *ep, const ucp_ep_params_t *params)
{
    if (params->field_mask & UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE)
        ep->hears_of_closing |= params->err_mode != UCP_ERR_HANDLING_MODE_NONE;
    ep->on_error = FIELD(params, UCP_EP_PARAM_FIELD_ERR_HANDLER, err_handler, ep->on_error);
    if (params->field_mask & UCP_EP_PARAM_FIELD_USER_DATA)
        ep->user_data = ep->on_error.arg = params->user_data;
    if (params->field_mask & UCP_EP_PARAM_FIELD_NAME)
        dropin_name(ep->name, params->name, ep);
}

ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *ep_p)
{
    if (!worker || !params || !ep_p)
        return INVALID("ucp_ep_create was given NULL");
    if (!(params->field_mask & (CONNECTION_FIELDS | UCP_EP_PARAM_FIELD_REMOTE_ADDRESS)))
        return INVALID("ucp_ep_create needs a worker's address, a socket address or a request");
    unsigned mode = FIELD(params, UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE, err_mode, 0);
    if (mode > LATER_ERROR_MODE_FAILOVER)
        return INVALID("there is no error handling mode %u", mode);
    dropin_take_turn(worker);
    struct ucp_ep *ep = NULL;
    ucs_status_t status = open_endpoint(worker, params, &ep);
    if (status == UCS_OK) {
        configure(ep, params);
        LIST_INSERT_HEAD(&worker->endpoints, ep, node);
        *ep_p = ep;
    }
    dropin_end_turn(worker);
    return status;
}

ucs_status_ptr_t ucp_ep_modify_nb(ucp_ep_h ep, const ucp_ep_params_t *params)
{
    if (params->field_mask & (CONNECTION_FIELDS | UCP_EP_PARAM_FIELD_REMOTE_ADDRESS))
        return UCS_STATUS_PTR(INVALID("an endpoint's peer cannot be changed"));
    dropin_take_turn(ep->worker);
    configure(ep, params);
    if (ep->on_error.cb)
        leave_departed(ep);
    dropin_end_turn(ep->worker);
    return NULL;
}

ucs_status_ptr_t ucp_ep_flush_nbx(ucp_ep_h ep, const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    return dropin_conclude(operation, KIND_FLUSH, param,
                           plait_endpoint_flush_accesses(ep->native, &operation->request));
}

/* A forced close is one whose time is up at once. Unlike an abort it has a request, which ends
 * after those that it cancels. A graceful one ends when its peer is lost, at the latest. */
ucs_status_ptr_t ucp_ep_close_nbx(ucp_ep_h ep, const ucp_request_param_t *param)
{
    struct ucp_worker *worker = ep->worker;
    struct operation *operation = dropin_begin(worker);
    if (!operation)
        return dropin_exhausted(param);
    bool forced = OPTION(param, UCP_OP_ATTR_FIELD_FLAGS, flags, 0) & UCP_EP_CLOSE_FLAG_FORCE;
    dropin_take_turn(worker);
    plait_status status =
        plait_endpoint_close(ep->native, forced ? 0 : PLAIT_FOREVER, &operation->request);
    forget(ep);
    dropin_end_turn(worker);
    return dropin_conclude(operation, forced ? KIND_FORCED_CLOSE : KIND_CLOSE, param, status);
}

static void free_from(struct ucp_ep *ep)
{
    while (ep) {
        struct ucp_ep *next = LIST_NEXT(ep, node);
        free(ep);
        ep = next;
    }
}

void dropin_free_endpoints(struct ucp_worker *worker)
{
    free_from(LIST_FIRST(&worker->endpoints));
    free_from(LIST_FIRST(&worker->unclaimed));
}

/* Only the lane that carries messages is named. The program says how large its entries are. */
static void name_transport(const struct ucp_ep *ep, struct later_endpoint_tail *tail)
{
    plait_endpoint_info info = query(ep->native);
    struct later_transport entry = {info.transport, info.device};
    if (tail->transport_count == 0)
        return;
    memcpy(tail->transports, &entry,
           tail->transport_size < sizeof entry ? tail->transport_size : sizeof entry);
    tail->transport_count = 1;
}

ucs_status_t ucp_ep_query(ucp_ep_h ep, ucp_ep_attr_t *attr)
{
    struct later_endpoint_tail *tail = (void *)((char *)attr + LATER_ENDPOINT_TAIL);
    ucs_status_t status = UCS_OK;
    dropin_take_turn(ep->worker);
    if (attr->field_mask & UCP_EP_ATTR_FIELD_NAME)
        memcpy(attr->name, ep->name, sizeof attr->name);
    if (attr->field_mask & LATER_ENDPOINT_TRANSPORTS)
        name_transport(ep, tail);
    if (attr->field_mask & LATER_ENDPOINT_USER_DATA)
        tail->user_data = ep->user_data;
    if (attr->field_mask & (UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR))
        status = dropin_query_sockets(ep, attr);
    dropin_end_turn(ep->worker);
    return status;
}

ucs_status_t ucp_ep_evaluate_perf(ucp_ep_h ep, const ucp_ep_evaluate_perf_param_t *param,
                                  ucp_ep_evaluate_perf_attr_t *attr)
{
    if (!(param->field_mask & UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE) ||
        !(attr->field_mask & UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME))
        return INVALID("ucp_ep_evaluate_perf needs a message's size, and gives only its time");
    attr->estimated_time = plait_endpoint_estimate(ep->native, param->message_size);
    return UCS_OK;
}

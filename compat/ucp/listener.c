/* Clients and servers. A connection request is Plait's call itself. */
#include "endpoint.h"

#include <endian.h>
#include <netinet/in.h>

static ucs_status_t spell(const ucs_sock_addr_t *address, char text[PLAIT_SOCKET_TEXT_MAX])
{
    const struct sockaddr *any = address->addr;
    if (!any || address->addrlen < sizeof(struct sockaddr_in) ||
        (any->sa_family == AF_INET6 && address->addrlen < sizeof(struct sockaddr_in6)))
        return INVALID("the socket address is NULL, or longer than its stated length");
    return dropin_check(plait_socket_to_text(any, text, PLAIT_SOCKET_TEXT_MAX));
}

ucs_status_t dropin_connect(struct ucp_ep *ep, const ucp_ep_params_t *params,
                            const plait_endpoint_options *options)
{
    struct ucp_worker *worker = ep->worker;
    if (params->field_mask & UCP_EP_PARAM_FIELD_CONN_REQUEST)
        return dropin_check(plait_call_accept(worker->native, (plait_call *)params->conn_request,
                                              options, &ep->native));
    char text[PLAIT_SOCKET_TEXT_MAX];
    ucs_status_t status = spell(&params->sockaddr, text);
    if (status != UCS_OK)
        return status;
    uint64_t id = htole64(worker->client_id);
    bool sends_id =
        FIELD(params, UCP_EP_PARAM_FIELD_FLAGS, flags, 0) & UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID;
    return dropin_check(plait_endpoint_connect(worker->native, text, &id, sends_id ? sizeof id : 0,
                                               options, &ep->native));
}

ucs_status_t dropin_query_sockets(const struct ucp_ep *ep, ucp_ep_attr_t *attr)
{
    uint64_t mask = attr->field_mask;
    plait_status status = plait_endpoint_sockets(
        ep->native, mask & UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR ? &attr->local_sockaddr : NULL,
        mask & UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR ? &attr->remote_sockaddr : NULL);
    return status == PLAIT_NONE ? UCS_ERR_NOT_CONNECTED : dropin_check(status);
}

static void called(plait_listener *native, plait_call *call, void *user_data)
{
    (void)native;
    const struct ucp_listener *listener = user_data;
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                              .conn_request = (ucp_conn_request_h)call};
    ucp_ep_h ep;
    if (listener->on_call.cb)
        listener->on_call.cb(params.conn_request, listener->on_call.arg);
    else if (ucp_ep_create(listener->worker, &params, &ep) == UCS_OK)
        listener->on_accept.cb(ep, listener->on_accept.arg);
}

static ucs_status_t listen_at(struct ucp_listener *listener, const char *address)
{
    struct ucp_worker *worker = listener->worker;
    plait_listener_options options = {
        .struct_size = sizeof options, .on_call = called, .user_data = listener};
    if (!listener->on_call.cb == !listener->on_accept.cb)
        return INVALID("a listener needs either a connection handler or an accept handler");
    dropin_take_turn(worker);
    ucs_status_t status =
        dropin_check(plait_listener_open(worker->native, address, &options, &listener->native));
    if (status == UCS_OK)
        LIST_INSERT_HEAD(&worker->listeners, listener, node);
    dropin_end_turn(worker);
    return status;
}

ucs_status_t ucp_listener_create(ucp_worker_h worker, const ucp_listener_params_t *params,
                                 ucp_listener_h *listener_p)
{
    if (!worker || !params || !listener_p)
        return INVALID("ucp_listener_create was given NULL");
    if (!(params->field_mask & UCP_LISTENER_PARAM_FIELD_SOCK_ADDR))
        return INVALID("a listener needs a socket address");
    char text[PLAIT_SOCKET_TEXT_MAX];
    ucs_status_t status = spell(&params->sockaddr, text);
    if (status != UCS_OK)
        return status;
    struct ucp_listener *listener = calloc(1, sizeof *listener);
    if (!listener)
        return NO_MEMORY("a listener");
    listener->worker = worker;
    if (params->field_mask & UCP_LISTENER_PARAM_FIELD_CONN_HANDLER)
        listener->on_call = params->conn_handler;
    if (params->field_mask & UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER)
        listener->on_accept = params->accept_handler;
    status = listen_at(listener, text);
    if (status == UCS_OK)
        *listener_p = listener;
    else
        free(listener);
    return status;
}

void ucp_listener_destroy(ucp_listener_h listener)
{
    dropin_take_turn(listener->worker);
    plait_listener_close(listener->native);
    LIST_REMOVE(listener, node);
    dropin_end_turn(listener->worker);
    free(listener);
}

ucs_status_t ucp_listener_query(ucp_listener_h listener, ucp_listener_attr_t *attr)
{
    plait_listener_info info = {.struct_size = sizeof info};
    ucs_status_t status = dropin_check(plait_listener_query(listener->native, &info));
    if (status == UCS_OK && attr->field_mask & UCP_LISTENER_ATTR_FIELD_SOCKADDR)
        attr->sockaddr = info.address;
    return status;
}

ucs_status_t ucp_listener_reject(ucp_listener_h listener, ucp_conn_request_h conn_request)
{
    (void)listener;
    plait_call_reject((plait_call *)conn_request, NULL);
    return UCS_OK;
}

ucs_status_t ucp_conn_request_query(ucp_conn_request_h conn_request, ucp_conn_request_attr_t *attr)
{
    plait_call_info info = {.struct_size = sizeof info};
    ucs_status_t status = dropin_check(plait_call_query((plait_call *)conn_request, &info));
    if (status != UCS_OK)
        return status;
    uint64_t id = 0;
    if (info.data_size == sizeof id)
        memcpy(&id, info.data, sizeof id);
    if (attr->field_mask & UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR)
        attr->client_address = info.address;
    if (attr->field_mask & UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID)
        attr->client_id = le64toh(id);
    return UCS_OK;
}

/* plait/listener.h. */
#include "api/pool.h"
#include "link/call.h"

struct plait_listener {
    struct listener listener;
    plait_worker *worker;
    struct list node;
    plait_listener_options options;
    struct list calls;  /* that the handler has yet to see */
    struct task notice; /* hands over the first of them */
};

static plait_call *pop_call(plait_listener *listener)
{
    listener->listener.unseen--;
    return CONTAINER_OF(pl_list_pop(&listener->calls), plait_call, node);
}

/* The handler may close the listener. */
static void hand_over(struct task *notice)
{
    plait_listener *listener = CONTAINER_OF(notice, plait_listener, notice);
    plait_call *call = pop_call(listener);
    if (!pl_list_empty(&listener->calls))
        pl_completions_notify(&listener->worker->engine.completions, notice);
    struct completions *completions = &listener->worker->engine.completions;
    plait_listener_options options = listener->options;
    pl_completions_step_out(completions);
    options.on_call(listener, call, options.user_data);
    pl_completions_step_in(completions);
}

static void called(struct listener *base, plait_call *call)
{
    plait_listener *listener = CONTAINER_OF(base, plait_listener, listener);
    pl_list_append(&listener->calls, &call->node);
    pl_completions_notify(&listener->worker->engine.completions, &listener->notice);
}

plait_status plait_listener_open(plait_worker *worker, const char *address,
                                 const plait_listener_options *options, plait_listener **listener)
{
    if (listener)
        *listener = NULL;
    if (!worker || !address || !listener)
        return pl_fail_null(__func__, "the worker, the address or the place of the listener");
    plait_listener_options own = {0};
    struct place place;
    plait_status status = pl_read_options(options, &own, sizeof own, "plait_listener_options");
    if (status == PLAIT_OK)
        status = pl_place_parse(address, true, &place);
    if (status != PLAIT_OK)
        return status;
    if (!own.on_call)
        return pl_fail_null(__func__, "the handler on_call");
    if (place.name[0])
        pl_place_look_up(&place);
    HOLD(worker);
    if (worker->engine.links.closing)
        return FAIL(PLAIT_ERR_CANCELED, "the worker is closing");
    plait_listener *opened = malloc(sizeof *opened);
    if (!opened)
        return pl_fail_memory("a listener");
    *opened = (plait_listener){.worker = worker, .options = own};
    status = pl_listener_open(&opened->listener, &worker->engine.links, &place, called);
    if (status != PLAIT_OK) {
        free(opened);
        return status;
    }
    pl_list_init(&opened->calls);
    pl_task_init(&opened->notice, hand_over);
    pl_list_append(&worker->listeners, &opened->node);
    *listener = opened;
    return PLAIT_OK;
}

static void close_listener(plait_listener *listener)
{
    pl_listener_close(&listener->listener);
    while (!pl_list_empty(&listener->calls))
        pl_call_reject(pop_call(listener), "the listener has closed");
    pl_task_cancel(&listener->notice);
    pl_list_remove(&listener->node);
    free(listener);
}

void plait_listener_close(plait_listener *listener)
{
    if (!listener)
        return;
    HOLD(listener->worker);
    close_listener(listener);
}

void pl_listeners_close(plait_worker *worker)
{
    LIST_EACH (node, &worker->listeners)
        close_listener(CONTAINER_OF(node, plait_listener, node));
}

static void store(struct sockaddr_storage *to, const union socket_address *from)
{
    if (!to)
        return;
    memset(to, 0, sizeof *to);
    memcpy(to, from, pl_socket_size(from));
}

plait_status plait_listener_query(const plait_listener *listener, plait_listener_info *info)
{
    if (!listener || !info)
        return pl_fail_null(__func__, listener ? "the info" : "the listener");
    const union socket_address *address = &listener->listener.address;
    plait_listener_info own = {.struct_size = info->struct_size,
                               .port = pl_socket_port(&address->any)};
    store(&own.address, address);
    return pl_write_info(info, &own, sizeof own, "plait_listener_info");
}

plait_status plait_call_query(const plait_call *call, plait_call_info *info)
{
    if (!call || !info)
        return pl_fail_null(__func__, call ? "the info" : "the call");
    plait_call_info own = {.struct_size = info->struct_size,
                           .client = pl_address_view(call->address).worker,
                           .data = call->data,
                           .data_size = call->data_size};
    store(&own.address, &call->remote);
    return pl_write_info(info, &own, sizeof own, "plait_call_info");
}

plait_status plait_call_accept(plait_worker *worker, plait_call *call,
                               const plait_endpoint_options *options, plait_endpoint **endpoint)
{
    plait_endpoint_options own;
    struct link *link = NULL;
    plait_status status = pl_endpoint_check(__func__, worker, options, &own, endpoint);
    HOLD(worker);
    if (status == PLAIT_OK)
        status = call ? pl_call_accept(&worker->engine.links, call, &link)
                      : pl_fail_null(__func__, "the call");
    return status == PLAIT_OK ? pl_endpoint_open(link, &own, endpoint) : status;
}

void plait_call_reject(plait_call *call, const char *reason)
{
    if (call)
        pl_call_reject(call, reason ? reason : "no reason was given");
}

plait_status plait_endpoint_connect(plait_worker *worker, const char *address, const void *data,
                                    size_t data_size, const plait_endpoint_options *options,
                                    plait_endpoint **endpoint)
{
    plait_endpoint_options own;
    plait_status status = pl_endpoint_check(__func__, worker, options, &own, endpoint);
    if (status != PLAIT_OK)
        return status;
    if (!address || (!data && data_size > 0))
        return pl_fail_null(__func__, address ? "private data that has a size" : "the address");
    if (data_size > PLAIT_CALL_DATA_MAX)
        return FAIL(PLAIT_ERR_INVALID,
                    "the private data has %zu bytes, and PLAIT_CALL_DATA_MAX is %d; send the rest "
                    "as a message",
                    data_size, PLAIT_CALL_DATA_MAX);
    struct place place;
    struct link *link = NULL;
    status = pl_place_parse(address, false, &place);
    HOLD(worker);
    if (status == PLAIT_OK)
        status = pl_call_prepare(&worker->engine.links, data, data_size, &link);
    if (status == PLAIT_OK)
        status = pl_endpoint_open(link, &own, endpoint);
    if (status == PLAIT_OK)
        pl_call_place(link, &place);
    return status;
}

plait_status plait_endpoint_sockets(const plait_endpoint *endpoint, struct sockaddr_storage *local,
                                    struct sockaddr_storage *remote)
{
    if (!endpoint)
        return pl_fail_null(__func__, "the endpoint");
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    const struct call *call = endpoint->flow.link->call;
    if (!call || !call->local.any.sa_family)
        return PLAIT_NONE;
    store(local, &call->local);
    store(remote, &call->remote);
    return PLAIT_OK;
}

plait_status plait_socket_to_text(const struct sockaddr *address, char *text, size_t capacity)
{
    if (!address || !text)
        return pl_fail_null(__func__, address ? "the text" : "the address");
    char buffer[PLAIT_SOCKET_TEXT_MAX];
    struct text words = pl_text(buffer, sizeof buffer);
    pl_text_add_socket(&words, address);
    if (words.length == 0)
        return FAIL(PLAIT_ERR_INVALID, "the socket address is neither IPv4 nor IPv6");
    if (words.length >= capacity)
        return FAIL(PLAIT_ERR_INVALID,
                    "the socket address's text needs %zu bytes, and there are %zu",
                    words.length + 1, capacity);
    memcpy(text, buffer, words.length + 1);
    return PLAIT_OK;
}

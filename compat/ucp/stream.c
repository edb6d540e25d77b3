/* Streams. */
#include "datatype.h"
#include "endpoint.h"

ucs_status_ptr_t ucp_stream_send_nbx(ucp_ep_h ep, const void *buffer, size_t count,
                                     const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    plait_buffer data = dropin_buffer(operation, buffer, count, param, true);
    return dropin_conclude(operation, KIND_SEND, param,
                           plait_stream_send(ep->native, data, &operation->request));
}

/* A receive gets whole elements: those that lie ready, or else the next one. */
static size_t elements_to_take(plait_endpoint *endpoint, size_t element_size, size_t count)
{
    const void *data;
    size_t size = 0;
    size_t ready =
        plait_stream_borrow(endpoint, &data, &size) == PLAIT_OK ? size / element_size : 0;
    if (ready == 0)
        ready = 1;
    return ready < count ? ready : count;
}

ucs_status_ptr_t ucp_stream_recv_nbx(ucp_ep_h ep, void *buffer, size_t count, size_t *length,
                                     const ucp_request_param_t *param)
{
    struct operation *operation = dropin_begin(ep->worker);
    if (!operation)
        return dropin_exhausted(param);
    ucp_datatype_t datatype = dropin_datatype(param);
    bool all = OPTION(param, UCP_OP_ATTR_FIELD_FLAGS, flags, 0) & UCP_STREAM_RECV_FLAG_WAITALL;
    /* Another thread may have borrowed the bytes. */
    dropin_take_turn(ep->worker);
    if (!all && dropin_class(datatype) == UCP_DATATYPE_CONTIG &&
        dropin_element_size(datatype) > 1) {
        count = elements_to_take(ep->native, dropin_element_size(datatype), count);
        all = true;
    }
    plait_buffer data = dropin_buffer(operation, buffer, count, param, false);
    plait_status status = all ? plait_stream_receive_all(ep->native, data, &operation->request)
                              : plait_stream_receive(ep->native, data, &operation->request);
    dropin_end_turn(ep->worker);
    if (status == PLAIT_OK && length)
        *length = plait_request_stream_size(&operation->request);
    return dropin_conclude(operation, KIND_STREAM_RECEIVE, param, status);
}

/* The program may hold any number of these and free them in any order, so each is a copy. */
static ucs_status_ptr_t take_ready(plait_endpoint *endpoint, size_t *length)
{
    const void *data;
    size_t size;
    plait_status status = plait_stream_borrow(endpoint, &data, &size);
    if (status == PLAIT_NONE || status == PLAIT_ERR_BUSY)
        return NULL;
    if (status != PLAIT_OK)
        return UCS_STATUS_PTR(dropin_status(status));
    void *copy = malloc(size);
    if (!copy)
        return UCS_STATUS_PTR(NO_MEMORY("a stream's data"));
    memcpy(copy, data, size);
    plait_stream_consume(endpoint, size);
    *length = size;
    return copy;
}

ucs_status_ptr_t ucp_stream_recv_data_nb(ucp_ep_h ep, size_t *length)
{
    dropin_take_turn(ep->worker);
    ucs_status_ptr_t result = take_ready(ep->native, length);
    dropin_end_turn(ep->worker);
    return result;
}

void ucp_stream_data_release(ucp_ep_h ep, void *data)
{
    (void)ep;
    free(data);
}

/* A send that is too long to be held counts: a receive with room for it takes it. */
static bool has_bytes(plait_endpoint *endpoint)
{
    const void *data;
    size_t size;
    plait_status status = plait_stream_borrow(endpoint, &data, &size);
    return status == PLAIT_OK || status == PLAIT_ERR_NO_MEMORY;
}

/* Plait takes its endpoints in turn, and also names those whose streams have ended or are still
 * being fetched, which UCP does not. An unclaimed one keeps its bytes until it is claimed. */
ssize_t ucp_stream_worker_poll(ucp_worker_h worker, ucp_stream_poll_ep_t *poll_eps, size_t max_eps,
                               unsigned flags)
{
    (void)flags;
    size_t count = 0;
    dropin_take_turn(worker);
    uint64_t poll = ++worker->stream_polls;
    for (plait_endpoint *ready; count < max_eps && plait_stream_ready(worker->native, &ready, 1);) {
        struct ucp_ep *ep = dropin_endpoint_of(ready);
        if (ep->stream_poll == poll)
            break;
        ep->stream_poll = poll;
        if (!ep->unclaimed && has_bytes(ready))
            poll_eps[count++] = (ucp_stream_poll_ep_t){.ep = ep, .user_data = ep->user_data};
    }
    dropin_end_turn(worker);
    return (ssize_t)count;
}

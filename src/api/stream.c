/* plait/stream.h. */
#include "protocol/stream.h"
#include "api/pool.h"

static plait_status stream_of(plait_endpoint *endpoint, struct stream **stream)
{
    return endpoint ? pl_stream_of(&endpoint->flow, stream)
                    : FAIL(PLAIT_ERR_INVALID, "the endpoint is NULL");
}

enum action { SEND, END, RECEIVE, RECEIVE_ALL };

static plait_status start(plait_endpoint *endpoint, enum action action, plait_buffer buffer,
                          plait_request *request)
{
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    struct stream *stream = NULL;
    plait_status status =
        pl_prepare(pl_engine_behind(endpoint), request, buffer, action <= END, NULL);
    if (status != PLAIT_OK)
        return status;
    status = stream_of(endpoint, &stream);
    if (status != PLAIT_OK)
        return pl_request_reject(pl_request(request), status);
    if (action <= END)
        return pl_stream_send(stream, action == END ? MARK_END : MARK_NONE, pl_request(request));
    return pl_stream_receive(stream, action == RECEIVE_ALL, pl_request(request));
}

plait_status plait_stream_send(plait_endpoint *endpoint, plait_buffer buffer,
                               plait_request *request)
{
    return start(endpoint, SEND, buffer, request);
}

plait_status plait_stream_end(plait_endpoint *endpoint, plait_request *request)
{
    return start(endpoint, END, plait_bytes(NULL, 0), request);
}

plait_status plait_stream_receive(plait_endpoint *endpoint, plait_buffer buffer,
                                  plait_request *request)
{
    return start(endpoint, RECEIVE, buffer, request);
}

plait_status plait_stream_receive_all(plait_endpoint *endpoint, plait_buffer buffer,
                                      plait_request *request)
{
    return start(endpoint, RECEIVE_ALL, buffer, request);
}

size_t plait_request_stream_size(const plait_request *request)
{
    const struct request *inside = (const struct request *)request;
    return inside && inside->state.kind == REQUEST_STREAM ? inside->info.size : 0;
}

plait_status plait_stream_borrow(plait_endpoint *endpoint, const void **data, size_t *size)
{
    if (!data || !size)
        return pl_fail_null(__func__, "the place of the data or of its size");
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    struct stream *stream = NULL;
    const uint8_t *bytes = NULL;
    *size = 0;
    plait_status status = stream_of(endpoint, &stream);
    if (status == PLAIT_OK)
        status = pl_stream_borrow(stream, &bytes, size);
    *data = bytes;
    return status;
}

plait_status plait_stream_consume(plait_endpoint *endpoint, size_t size)
{
    endpoint = pl_first_part(endpoint);
    HOLD(pl_owner(endpoint));
    struct stream *stream = NULL;
    plait_status status = stream_of(endpoint, &stream);
    return status == PLAIT_OK ? pl_stream_consume(stream, size) : status;
}

size_t plait_stream_ready(plait_worker *worker, plait_endpoint **endpoints, size_t capacity)
{
    if (!worker || !endpoints)
        return 0;
    HOLD(worker);
    struct list *ready = &worker->engine.streams.ready;
    struct list *node = ready->next;
    size_t count = 0;
    for (; count < capacity && node != ready; node = node->next)
        endpoints[count++] =
            CONTAINER_OF(CONTAINER_OF(node, struct stream, ready_node)->flow, plait_endpoint, flow);
    /* The next call starts where this one stopped. */
    if (node != ready) {
        pl_list_remove(ready);
        pl_list_append(node, ready);
    }
    return count;
}

/* Brings the bytes that a stream holds and its receives together. */
#include "protocol/stream.h"

#include "protocol/budget.h"
#include "protocol/flow.h"

static plait_message *first_message(const struct stream *stream)
{
    return pl_list_empty(&stream->messages)
               ? NULL
               : CONTAINER_OF(stream->messages.next, plait_message, owner_node);
}

static struct request *first_receive(const struct stream *stream)
{
    return pl_list_empty(&stream->receives)
               ? NULL
               : CONTAINER_OF(stream->receives.next, struct request, node);
}

static enum stream_mark mark_of(const plait_tag_info *info)
{
    return (enum stream_mark)(info->tag >> 32);
}

/* PLAIT_OK with the next bytes, or else why there are none. */
static plait_status peek(const struct stream *stream, const uint8_t **data, size_t *size)
{
    plait_message *message = first_message(stream);
    if (stream->failure != PLAIT_OK)
        return stream->failure;
    if (stream->filling)
        return PLAIT_NONE;
    if (stream->copy) {
        *data = stream->copy->bytes + stream->consumed;
        *size = stream->copy->size - stream->consumed;
        return PLAIT_OK;
    }
    if (!message || stream->skips > 0)
        return stream->flow && pl_link_failed(stream->flow->link) ? stream->flow->link->status
                                                                  : PLAIT_NONE;
    if (mark_of(&message->info) != MARK_NONE)
        return mark_of(&message->info) == MARK_END ? PLAIT_END : PLAIT_ERR_PEER_CLOSED;
    if (message->state != MESSAGE_WHOLE)
        return message->state == MESSAGE_BROKEN ? (plait_status)message->failure : PLAIT_NONE;
    *data = pl_message_data(message) + stream->consumed;
    *size = message->info.size - stream->consumed;
    return PLAIT_OK;
}

void pl_stream_drop_copy(struct stream *stream)
{
    if (stream->copy)
        pl_budget_give(stream->engine, 0, stream->copy->size);
    free(stream->copy);
    stream->copy = NULL;
}

static void drop_front(struct stream *stream)
{
    if (stream->copy)
        pl_stream_drop_copy(stream);
    else
        pl_message_drop(stream->engine, first_message(stream));
    stream->consumed = 0;
}

/* `left` is how many bytes peek gave. */
static void consume(struct stream *stream, size_t size, size_t left)
{
    stream->consumed += size;
    if (size == left)
        drop_front(stream);
}

static const char *explain(const struct stream *stream, plait_status status)
{
    if (status == PLAIT_ERR_CANCELED)
        return "the receive was canceled, or its endpoint closed";
    if (status == PLAIT_ERR_NO_MEMORY)
        return "a large send cannot be held, for lack of memory or within its share of "
               "PLAIT_UNEXPECTED_LIMIT; read with a buffer that has room for it";
    if (stream->flow && status == stream->flow->link->status)
        return pl_link_error(stream->flow->link);
    return "the stream is broken: its sender aborted, gave up a send, or was lost";
}

static void end_receive(struct stream *stream, struct request *request, plait_status status)
{
    struct completions *completions = &stream->engine->completions;
    pl_list_remove(&request->node);
    if (pl_buffer_failed(&request->buffer))
        pl_request_fail(completions, request, pl_buffer_error(&request->buffer),
                        "the stream's bytes could not be stored: %s",
                        pl_buffer_cause(&request->buffer));
    else if (status >= 0)
        pl_request_end(completions, request, status);
    else
        pl_request_fail(completions, request, status, "%s", explain(stream, status));
}

static void count_received(struct request *request, size_t size)
{
    request->info.size += size;
    pl_buffer_skip(&request->buffer, size);
}

static void filled(struct engine *engine, struct request *request, plait_status status,
                   const struct link *link)
{
    (void)engine;
    (void)link;
    struct stream *stream = request->receive.stream;
    bool is_copy = stream->copy;
    stream->filling = NULL;
    if (status != PLAIT_OK && stream->skips == 0)
        stream->failure = status;
    if (status == PLAIT_OK && !is_copy)
        count_received(request, stream->filling_size);
    /* Its endpoint has closed meanwhile. */
    if (!is_copy && stream->skips > 0)
        end_receive(stream, request,
                    status != PLAIT_OK                                 ? status
                    : request->receive.all && request->buffer.size > 0 ? PLAIT_ERR_CANCELED
                                                                       : PLAIT_OK);
    pl_stream_serve(stream);
}

static void begin_filling(struct stream *stream, struct request *request, size_t size)
{
    stream->filling = request;
    stream->filling_size = size;
    request->receive.stream = stream;
}

/* Starts on a first message that is not all here: into `request` if that has room, and otherwise,
 * if it is with its sender, into a copy. */
static plait_status fetch_front(struct stream *stream, struct request *request)
{
    plait_message *message = first_message(stream);
    if (!message || stream->filling || stream->skips > 0)
        return PLAIT_NONE;
    size_t size = message->info.size;
    if (!request || size > request->buffer.size) {
        if (message->state != MESSAGE_ANNOUNCED)
            return PLAIT_NONE;
        /* It is the reader that asks for this, so the link does not answer for it. */
        struct budget *budget = &stream->engine->budget;
        if (pl_budget_allows(budget, 0, size))
            stream->copy = malloc(sizeof *stream->copy + size);
        if (!stream->copy)
            return PLAIT_ERR_NO_MEMORY;
        budget->held += size;
        stream->copy->size = size;
        request = &stream->copy->request;
        pl_buffer_open_plain(&request->buffer, plait_bytes(stream->copy->bytes, size));
    }
    begin_filling(stream, request, size);
    pl_message_take(stream->engine, message, request, filled);
    return PLAIT_NONE;
}

/* Returns whether there may be more to do. */
static bool serve_receive(struct stream *stream, struct request *request)
{
    const uint8_t *data = NULL;
    size_t size = 0;
    plait_status status = request->buffer.size == 0 ? PLAIT_OK : peek(stream, &data, &size);
    if (request->buffer.size == 0 ||
        (status != PLAIT_OK && request->info.size > 0 && !request->receive.all)) {
        end_receive(stream, request, PLAIT_OK);
        return true;
    }
    if (status == PLAIT_OK) {
        size_t part = pl_min(size, request->buffer.size);
        pl_buffer_write(&request->buffer, 0, data, part);
        count_received(request, part);
        consume(stream, part, size);
        return true;
    }
    if (status == PLAIT_NONE)
        status = fetch_front(stream, request);
    if (status != PLAIT_NONE)
        end_receive(stream, request, status);
    return status != PLAIT_NONE || stream->failure != PLAIT_OK;
}

/* Drops something that was meant for an endpoint which has gone. Returns whether it did. */
static bool skip(struct stream *stream)
{
    const plait_message *message = stream->copy ? NULL : first_message(stream);
    if (stream->skips == 0 || (!stream->copy && (!message || message->state == MESSAGE_ARRIVING)))
        return false;
    stream->skips -= message && pl_stream_is_over(message->info.tag);
    drop_front(stream);
    return true;
}

void pl_stream_serve(struct stream *stream)
{
    if (stream->serving)
        return;
    stream->serving = true;
    bool is_read = stream->flow && !stream->flow->closing;
    for (bool more = true; more && !stream->filling;) {
        if (skip(stream))
            continue;
        stream->used |= is_read && stream->skips == 0 && first_message(stream);
        more = first_receive(stream) && serve_receive(stream, first_receive(stream));
    }
    stream->serving = false;

    const plait_message *message = first_message(stream);
    bool has_news = stream->copy || stream->failure != PLAIT_OK ||
                    (message && message->state != MESSAGE_ARRIVING);
    if (!is_read || !has_news || stream->filling || first_receive(stream))
        pl_list_remove(&stream->ready_node);
    else if (!pl_list_linked(&stream->ready_node))
        pl_list_append(&stream->engine->streams.ready, &stream->ready_node);
    if (!stream->flow && !stream->filling && (stream->orphaned || (!message && stream->skips == 0)))
        pl_stream_destroy(stream);
}

plait_status pl_stream_receive(struct stream *stream, bool all, struct request *request)
{
    pl_link_connect(stream->flow->link);
    pl_request_start(request, REQUEST_STREAM);
    request->info.size = 0;
    request->receive.all = all;
    request->receive.stream = stream;
    bool is_first = !first_receive(stream);
    pl_list_append(&stream->receives, &request->node);
    if (is_first)
        pl_stream_serve(stream);
    return pl_request_started(request);
}

plait_status pl_stream_cancel(struct request *request)
{
    struct stream *stream = request->receive.stream;
    if (stream->filling == request || request->info.size > 0)
        return FAIL(PLAIT_ERR_BUSY, "the receive has begun to fill");
    end_receive(stream, request, PLAIT_ERR_CANCELED);
    pl_stream_serve(stream);
    return PLAIT_OK;
}

void pl_stream_stop_receiving(struct stream *stream)
{
    LIST_EACH (node, &stream->receives)
        if (CONTAINER_OF(node, struct request, node) != stream->filling)
            end_receive(stream, CONTAINER_OF(node, struct request, node), PLAIT_ERR_CANCELED);
    stream->skips += stream->used;
    stream->failure = PLAIT_OK;
    pl_stream_serve(stream);
}

plait_status pl_stream_borrow(struct stream *stream, const uint8_t **data, size_t *size)
{
    if (first_receive(stream))
        return FAIL(PLAIT_ERR_BUSY, "a receive is pending on the stream, and gets its bytes");
    pl_link_connect(stream->flow->link);
    plait_status status = peek(stream, data, size);
    if (status == PLAIT_NONE) {
        status = fetch_front(stream, NULL);
        pl_stream_serve(stream);
    }
    return status < 0 ? FAIL(status, "%s", explain(stream, status)) : status;
}

plait_status pl_stream_consume(struct stream *stream, size_t size)
{
    const uint8_t *data = NULL;
    size_t left = 0;
    if (!first_receive(stream))
        peek(stream, &data, &left);
    if (size > left)
        return FAIL(PLAIT_ERR_INVALID, "cannot consume %zu bytes, as only %zu can be borrowed",
                    size, left);
    if (size > 0)
        consume(stream, size, left);
    pl_stream_serve(stream);
    return PLAIT_OK;
}

void pl_stream_take(struct stream *stream, const struct arrival *arrival)
{
    struct request *request = first_receive(stream);
    if (request && !stream->filling && !stream->copy && !first_message(stream) &&
        stream->skips == 0 && mark_of(&arrival->info) == MARK_NONE &&
        arrival->info.size <= request->buffer.size) {
        stream->used = true;
        begin_filling(stream, request, arrival->info.size);
        pl_arrival_take(arrival, request, filled);
        return;
    }
    /* Serving may free the stream, so it must not happen from `assembled` meanwhile. */
    stream->serving = true;
    pl_arrival_hold(arrival, &stream->messages);
    stream->serving = false;
    pl_stream_serve(stream);
}

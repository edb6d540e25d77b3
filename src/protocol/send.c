/* Writes messages as frames. The protocol is chosen at the first write, when the lane is known. */
#include "protocol/send.h"

#include "protocol/budget.h"
#include "protocol/stream.h"

static enum form form_of(const struct link *link, const struct envelope *envelope,
                         const struct buffer *buffer)
{
    size_t size = buffer->size;
    if (envelope->protocol == SEND_BY_SIZE ? pl_send_is_long(link, buffer)
                                           : envelope->protocol == SEND_RENDEZVOUS &&
                                                 (size > 0 || envelope->service == SERVICE_PUT))
        return FORM_ANNOUNCE;
    if (envelope->head_size + size > link->thresholds->eager_max || envelope->synchronous)
        return FORM_FIRST;
    return envelope->head_size + size > link->thresholds->inline_max ? FORM_EAGER : FORM_INLINE;
}

static bool is_unsent(const struct request *request)
{
    return request->transfer.state == TRANSFER_NONE && !request->send.begun &&
           request->transfer.operation.position == 0;
}

static void call_off(struct request *request)
{
    if (request->transfer.state != TRANSFER_NONE)
        pl_bulk_withdraw(&request->transfer);
    else if (request->send.begun && request->send.sent < request->buffer.size)
        pl_link_tell(request->flow->link, FRAME_WITHDRAW, 0);
}

/* Ends a send while it is being written, when the outlet has room for telling the peer. */
static enum writing fail(struct request *request, plait_status status)
{
    struct flow *flow = request->flow;
    if (is_unsent(request) && request->send.envelope.service == SERVICE_STREAM)
        pl_link_tell(flow->link, pl_message_type(SERVICE_STREAM, FORM_INLINE),
                     pl_stream_word(flow->number, MARK_HOLE));
    call_off(request);
    request->transfer.operation.end(&request->transfer.operation, status);
    return WRITE_LEFT;
}

static enum writing write_whole(struct request *request, struct link *link, enum form form)
{
    const struct envelope *envelope = &request->send.envelope;
    size_t size = request->buffer.size;
    if (!pl_outlet_reserve(link->outlet, envelope->head_size + size))
        return WRITE_BLOCKED;
    uint8_t *data = pl_write_bytes(link->outlet->body, envelope->head, envelope->head_size);
    if (pl_buffer_read(&request->buffer, 0, data, size) < size)
        return fail(request, pl_buffer_error(&request->buffer));
    pl_send_commit_whole(request->flow, link->outlet, envelope, size, form);
    return WRITE_STAGED;
}

static enum writing write_fragment(struct request *request, struct link *link)
{
    const struct envelope *envelope = &request->send.envelope;
    struct outlet *outlet = link->outlet;
    size_t total = request->buffer.size;
    size_t offset = request->send.sent;
    bool first = !request->send.begun;
    size_t before = first ? FIRST_HEADER + envelope->head_size : 0;
    /* A head travels without data, so that `pack` is always offered a whole fragment. */
    size_t size =
        before > FIRST_HEADER ? 0 : pl_min(total - offset, link->thresholds->fragment_size);
    if (!pl_outlet_reserve(outlet, before + size))
        return WRITE_BLOCKED;
    size_t filled = pl_buffer_read(&request->buffer, offset, outlet->body + before, size);
    struct offer offer = {0};
    if (filled == 0 && size > 0)
        return fail(request, pl_buffer_error(&request->buffer));
    if (first && envelope->synchronous &&
        !pl_bulk_offer(link, &request->transfer, &request->buffer, 0, &offer))
        return fail(request, PLAIT_ERR_NO_MEMORY);
    if (first) {
        pl_write_bytes(pl_write(pl_write(outlet->body, 8, total), 8, offer.id), envelope->head,
                       envelope->head_size);
        pl_count_sent(pl_counters(pl_engine(link)), COUNTERS_FRAGMENTS, total);
    }
    request->send.begun = true;
    request->send.sent += filled;
    uint32_t type = first ? pl_message_type(envelope->service, FORM_FIRST) : FRAME_FRAGMENT;
    outlet->commit(outlet, type | (request->send.sent < total ? FRAME_MORE : 0),
                   first ? envelope->word : offset, before + filled);
    return WRITE_STAGED;
}

static enum writing write_fragments(struct request *request, struct link *link)
{
    do {
        enum writing writing = write_fragment(request, link);
        if (writing != WRITE_STAGED)
            return writing;
    } while (request->send.sent < request->buffer.size);
    if (request->send.canceling)
        pl_link_tell(link, FRAME_CANCEL, request->transfer.id);
    return request->send.envelope.synchronous ? WRITE_LEFT : WRITE_STAGED;
}

bool pl_send_announce(struct link *link, const struct envelope *envelope, struct request *request)
{
    struct outlet *outlet = link->outlet;
    size_t size = request->buffer.size;
    struct offer offer;
    if (!pl_bulk_offer(link, &request->transfer, &request->buffer, size, &offer))
        return false;
    /* A put's target has more to do than take the data: it signals, and lets go of the region. */
    request->transfer.awaits_done = envelope->service == SERVICE_PUT;
    uint8_t *at = pl_write(outlet->body, 8, size);
    at = pl_write(at, 8, offer.id);
    at = pl_write(at, 8, offer.place);
    at = pl_write(at, 8, offer.epoch);
    at = pl_bulk_write_keys(&request->transfer,
                            pl_write_bytes(at, envelope->head, envelope->head_size));
    outlet->commit(outlet, pl_message_type(envelope->service, FORM_ANNOUNCE), envelope->word,
                   (size_t)(at - outlet->body));
    pl_count_sent(pl_counters(pl_engine(link)), COUNTERS_RENDEZVOUS, size);
    return true;
}

static enum writing write_announcement(struct request *request, struct link *link)
{
    const struct envelope *envelope = &request->send.envelope;
    if (!pl_outlet_reserve(link->outlet, ANNOUNCE_MAX + envelope->head_size))
        return WRITE_BLOCKED;
    return pl_send_announce(link, envelope, request) ? WRITE_LEFT
                                                     : fail(request, PLAIT_ERR_NO_MEMORY);
}

/* Whether the receiver can read it where it lies, which pays for a shorter rendezvous. */
static bool is_viewable(const struct link *link, const struct buffer *buffer)
{
    return buffer->size >= link->thresholds->viewed_min && !buffer->layout &&
           link->connection->lane->has_views &&
           pl_listing_find(&link->links->site.regions->listing, (uintptr_t)buffer->data,
                           buffer->size) < LISTED_MAX;
}

enum writing pl_send_write(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    struct envelope *envelope = &request->send.envelope;
    if (!request->send.begun && request->state.kind == REQUEST_SEND) {
        if (envelope->service == SERVICE_TAG && envelope->protocol == SEND_BY_SIZE &&
            is_viewable(link, &request->buffer))
            envelope->protocol = SEND_RENDEZVOUS;
        if (UNLIKELY(link->connection->peer_is_full) &&
            pl_budget_hold_back(envelope, request->buffer.size))
            pl_flow_let_pass(request);
    }
    enum form form = form_of(link, envelope, &request->buffer);
    if (form == FORM_ANNOUNCE)
        return write_announcement(request, link);
    return form == FORM_FIRST ? write_fragments(request, link) : write_whole(request, link, form);
}

static void send_ended(struct operation *operation, plait_status status)
{
    pl_flow_end_send(pl_request_of(operation), status);
}

void pl_send_adopt(struct request *request)
{
    request->state.kind = REQUEST_SEND;
    request->transfer.operation.write = pl_send_write;
    request->transfer.operation.end = send_ended;
}

static struct operation *start(struct flow *flow, struct request *request)
{
    pl_request_start(request, REQUEST_SEND);
    request->send.begun = false;
    request->send.canceling = false;
    pl_flow_add(flow, request);
    return pl_request_operation(request, send_ended);
}

plait_status pl_send(struct flow *flow, const struct envelope *envelope, struct request *request)
{
    struct link *link = flow->link;
    plait_buffer buffer = {request->buffer.data, request->buffer.size};
    bool listens = link->inline_limit > 0 && pl_budget_should_listen(link);
    if (link->inline_limit > 0 && !listens && !request->buffer.layout && !envelope->expendable) {
        enum form form = form_of(link, envelope, &request->buffer);
        if (form < FORM_FIRST && pl_outlet_reserve(link->outlet, envelope->head_size + buffer.size))
            return pl_send_at_once(flow, link->outlet, envelope, buffer, form, request);
    }
    struct operation *operation = start(flow, request);
    operation->write = pl_send_write;
    operation->expendable = envelope->expendable;
    request->send.envelope = *envelope;
    request->send.sent = 0;
    pl_flow_touch(flow);
    if (UNLIKELY(listens))
        pl_link_submit_before(link, operation, &link->queue);
    else
        pl_link_submit(link, operation);
    return pl_request_started(request);
}

plait_status pl_send_staged(struct flow *flow, struct request *request)
{
    pl_link_end_when_written(flow->link, start(flow, request));
    return pl_request_started(request);
}

void pl_send_withdraw(struct request *request)
{
    /* A stream's end comes after its sends, so it has not left either. */
    if (is_unsent(request) && request->send.envelope.service == SERVICE_STREAM)
        request->flow->stream->ending = false;
    call_off(request);
}

bool pl_send_needs_receiver(struct request *request)
{
    /* One that was staged at once has no envelope, and nothing left to write. */
    if (!request->transfer.operation.write)
        return false;
    struct envelope *envelope = &request->send.envelope;
    bool offers = form_of(request->flow->link, envelope, &request->buffer) == FORM_ANNOUNCE;
    envelope->protocol = offers ? SEND_RENDEZVOUS : SEND_EAGER;
    return offers || envelope->synchronous;
}

plait_status pl_send_cancel(struct request *request)
{
    struct transfer *transfer = &request->transfer;
    struct link *link = request->flow->link;
    if (transfer->state == TRANSFER_OFFERED && request->send.envelope.service == SERVICE_TAG) {
        /* One whose fragments are still being written asks after the last. */
        if (!request->send.canceling && !pl_list_linked(&transfer->operation.node))
            pl_link_tell(link, FRAME_CANCEL, transfer->id);
        request->send.canceling = true;
        return PLAIT_PENDING;
    }
    if (!is_unsent(request) || request->send.envelope.service == SERVICE_STREAM)
        return FAIL(PLAIT_ERR_BUSY,
                    "the send has matched, has begun to leave, or is part of a stream");
    pl_link_recall(link, &transfer->operation);
    pl_flow_end_send(request, PLAIT_ERR_CANCELED);
    return PLAIT_OK;
}

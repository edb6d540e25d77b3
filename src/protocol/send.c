/* Writes messages as frames. The protocol is chosen at the first write, when the lane is known. */
#include "protocol/send.h"

/* Reads the next bytes into the outlet, and returns how many. If that is fewer than `least`, the
 * send has ended. */
static size_t fill(struct request *request, uint8_t *to, size_t size, size_t least)
{
    size_t filled = pl_buffer_read(&request->buffer, request->send.sent, to, size);
    if (filled < least) {
        pl_send_withdraw(request);
        pl_flow_end_send(request, PLAIT_ERR_CALLBACK);
    }
    return filled;
}

static enum writing write_whole(struct request *request, struct link *link)
{
    size_t size = request->buffer.size;
    if (!pl_outlet_reserve(link->outlet, size))
        return WRITE_BLOCKED;
    if (fill(request, link->outlet->body, size, size) < size)
        return WRITE_LEFT;
    pl_send_commit_whole(request->flow, request->send.tag, size,
                         size <= link->thresholds->inline_max);
    return WRITE_STAGED;
}

/* Ends the send if it fails. */
static bool make_offer(struct request *request, size_t size, struct offer *offer)
{
    if (pl_bulk_offer(request->flow->link, &request->transfer, &request->buffer, size, offer))
        return true;
    pl_flow_end_send(request, PLAIT_ERR_NO_MEMORY);
    return false;
}

/* Writes the next fragment, for which there is room. Returns false if the send has ended. */
static bool write_fragment(struct request *request, struct link *link, size_t size)
{
    struct outlet *outlet = link->outlet;
    size_t total = request->buffer.size;
    size_t offset = request->send.sent;
    bool first = !request->send.begun;
    size_t header = first ? FIRST_HEADER : 0;
    size_t filled = fill(request, outlet->body + header, size, size > 0);
    struct offer offer = {0};
    if ((filled == 0 && size > 0) ||
        (first && request->send.synchronous && !make_offer(request, 0, &offer)))
        return false;
    if (first) {
        pl_write(pl_write(outlet->body, 8, total), 8, offer.id);
        pl_count_sent(pl_counters(pl_engine(link)), COUNTERS_FRAGMENTS, total);
    }
    request->send.begun = true;
    request->send.sent += filled;
    uint32_t type = first ? FRAME_TAG_FIRST : FRAME_FRAGMENT;
    outlet->commit(outlet, type | (request->send.sent < total ? FRAME_MORE : 0),
                   first ? request->send.tag : offset, header + filled);
    return true;
}

static enum writing write_fragments(struct request *request, struct link *link)
{
    while (!request->send.begun || request->send.sent < request->buffer.size) {
        size_t size =
            pl_min(request->buffer.size - request->send.sent, link->thresholds->fragment_size);
        if (!pl_outlet_reserve(link->outlet, FIRST_HEADER + size))
            return WRITE_BLOCKED;
        if (!write_fragment(request, link, size))
            return WRITE_LEFT;
    }
    if (request->send.canceling)
        pl_link_tell(link, FRAME_CANCEL, request->transfer.id);
    return request->send.synchronous ? WRITE_LEFT : WRITE_STAGED;
}

static enum writing write_announcement(struct request *request, struct link *link)
{
    struct outlet *outlet = link->outlet;
    struct offer offer;
    if (!pl_outlet_reserve(outlet, ANNOUNCE_SIZE))
        return WRITE_BLOCKED;
    if (!make_offer(request, request->buffer.size, &offer))
        return WRITE_LEFT;
    uint8_t *at = pl_write(outlet->body, 8, request->buffer.size);
    at = pl_write(at, 8, offer.id);
    at = pl_write(at, 8, offer.place);
    pl_write(at, 8, offer.epoch);
    outlet->commit(outlet, FRAME_TAG_ANNOUNCE, request->send.tag, ANNOUNCE_SIZE);
    pl_count_sent(pl_counters(pl_engine(link)), COUNTERS_RENDEZVOUS, request->buffer.size);
    return WRITE_LEFT;
}

static enum writing write_message(struct operation *operation, struct link *link)
{
    struct request *request = pl_request_of(operation);
    if (request->buffer.size > link->thresholds->fragments_max)
        return write_announcement(request, link);
    if (request->buffer.size > link->thresholds->eager_max || request->send.synchronous)
        return write_fragments(request, link);
    return write_whole(request, link);
}

static void send_ended(struct operation *operation, plait_status status)
{
    pl_flow_end_send(pl_request_of(operation), status);
}

static struct operation *start(struct flow *flow, struct request *request)
{
    pl_request_start(request, REQUEST_SEND);
    request->send.begun = false;
    request->send.canceling = false;
    pl_flow_add(flow, request);
    return pl_request_operation(request, send_ended);
}

plait_status pl_send(struct flow *flow, uint64_t tag, bool synchronous, struct request *request)
{
    struct link *link = flow->link;
    plait_buffer buffer = {request->buffer.data, request->buffer.size};
    if (link->inline_limit > 0 && !request->buffer.layout && !synchronous &&
        buffer.size <= link->thresholds->eager_max && pl_outlet_reserve(link->outlet, buffer.size))
        return pl_send_at_once(flow, tag, buffer, buffer.size < link->inline_limit, request);
    struct operation *operation = start(flow, request);
    operation->write = write_message;
    request->send.tag = tag;
    request->send.sent = 0;
    request->send.synchronous = synchronous;
    pl_flow_touch(flow);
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
    if (request->transfer.state != TRANSFER_NONE)
        pl_bulk_withdraw(&request->transfer);
    else if (request->send.begun && request->send.sent < request->buffer.size)
        pl_link_tell(request->flow->link, FRAME_WITHDRAW, 0);
}

plait_status pl_send_cancel(struct request *request)
{
    struct transfer *transfer = &request->transfer;
    struct link *link = request->flow->link;
    if (transfer->state == TRANSFER_OFFERED) {
        /* One whose fragments are still being written asks after the last. */
        if (!request->send.canceling && !pl_list_linked(&transfer->operation.node))
            pl_link_tell(link, FRAME_CANCEL, transfer->id);
        request->send.canceling = true;
        return PLAIT_PENDING;
    }
    if (transfer->state != TRANSFER_NONE || request->send.begun || transfer->operation.position > 0)
        return FAIL(PLAIT_ERR_BUSY, "the send has matched, or is eager and has begun to leave");
    pl_link_recall(link, &transfer->operation);
    pl_flow_end_send(request, PLAIT_ERR_CANCELED);
    return PLAIT_OK;
}

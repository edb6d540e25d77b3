/* Writes messages as frames. The protocol is chosen at the first write, when the lane is known. */
#include "protocol/send.h"

static const uint8_t *unsent(const struct request *request)
{
    return request->send.sent ? (const uint8_t *)request->buffer.data + request->send.sent
                              : request->buffer.data;
}

static enum writing write_whole(struct request *request, struct link *link)
{
    if (!pl_outlet_reserve(link->outlet, request->buffer.size))
        return WRITE_BLOCKED;
    pl_send_write_whole(request->flow, request->send.tag, request->buffer,
                        request->buffer.size <= link->thresholds->inline_max);
    return WRITE_STAGED;
}

/* Ends the send if it fails. */
static bool make_offer(struct request *request, plait_buffer buffer, struct offer *offer)
{
    if (pl_bulk_offer(request->flow->link, &request->transfer, buffer, offer))
        return true;
    pl_flow_end_send(request, PLAIT_ERR_NO_MEMORY);
    return false;
}

/* Fills in the body from `at` on, and commits the frame. */
static void commit_fragment(struct request *request, struct outlet *outlet, uint8_t *at,
                            uint32_t type, uint64_t word, size_t size)
{
    at = pl_write_bytes(at, unsent(request), size);
    request->send.sent += size;
    if (request->send.sent < request->buffer.size)
        type |= FRAME_MORE;
    outlet->commit(outlet, type, word, (size_t)(at - outlet->body));
}

static enum writing write_fragments(struct request *request, struct link *link)
{
    struct outlet *outlet = link->outlet;
    size_t total = request->buffer.size;
    while (!request->send.begun || request->send.sent < total) {
        size_t size = pl_min(total - request->send.sent, link->thresholds->fragment_size);
        if (!pl_outlet_reserve(outlet, FIRST_HEADER + size))
            return WRITE_BLOCKED;
        if (request->send.begun) {
            commit_fragment(request, outlet, outlet->body, FRAME_FRAGMENT, request->send.sent,
                            size);
            continue;
        }
        struct offer offer = {0};
        if (request->send.synchronous && !make_offer(request, plait_bytes(NULL, 0), &offer))
            return WRITE_LEFT;
        request->send.begun = true;
        uint8_t *at = pl_write(pl_write(outlet->body, 8, total), 8, offer.id);
        commit_fragment(request, outlet, at, FRAME_TAG_FIRST, request->send.tag, size);
        pl_count_sent(pl_counters(pl_engine(link)), COUNTERS_FRAGMENTS, total);
    }
    return request->send.synchronous ? WRITE_LEFT : WRITE_STAGED;
}

static enum writing write_announcement(struct request *request, struct link *link)
{
    struct outlet *outlet = link->outlet;
    struct offer offer;
    if (!pl_outlet_reserve(outlet, ANNOUNCE_SIZE))
        return WRITE_BLOCKED;
    if (!make_offer(request, request->buffer, &offer))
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
    pl_flow_add(flow, request);
    return pl_request_operation(request, send_ended);
}

plait_status pl_send(struct flow *flow, uint64_t tag, plait_buffer buffer, bool synchronous,
                     struct request *request)
{
    struct link *link = flow->link;
    if (link->inline_limit > 0 && !synchronous && buffer.size <= link->thresholds->eager_max &&
        pl_outlet_reserve(link->outlet, buffer.size))
        return pl_send_at_once(flow, tag, buffer, buffer.size < link->inline_limit, request);
    struct operation *operation = start(flow, request);
    operation->write = write_message;
    request->buffer = buffer;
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

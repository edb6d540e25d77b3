/* The sender's side of a transfer. On the network, each lane takes the next chunk whenever it has
 * room, so each carries what it really drains. */
#include "link/channel.h"
#include "link/rails.h"
#include "link/stage.h"

/* One run pushes a chunk, and more while it has sent less than this. */
enum { PUSH_BUDGET = 32 * 1024 };

static void written(struct remote *remote, bool done)
{
    struct transfer *transfer = remote->owner;
    pl_transfer_close_remote(transfer);
    if (done)
        pl_link_tell(transfer->link, FRAME_SEAL, transfer->peer_id);
    else
        pl_transfer_enter(transfer, TRANSFER_PUSHING);
}

/* A link that has no lane yet is waiting for its cards, so they are worth the pin. */
static void offer_to_cards(struct transfer *transfer, struct offer *offer)
{
    struct link *link = transfer->link;
    uint8_t *start = pl_buffer_start(transfer->buffer);
    if (start && (pl_remote_is_up(link) || !pl_rails_main(link->connection)))
        pl_transfer_pin(transfer, PIN_PEER_READ);
    if (transfer->pin)
        offer->place = (uintptr_t)start;
    if (transfer->pin || (!start && pl_transfer_open_remote(transfer, MOVE_WRITE, written)))
        offer->epoch = link->connection->pairs.epoch;
}

bool pl_bulk_offer(struct link *link, struct transfer *transfer, struct buffer *buffer, size_t size,
                   struct offer *offer)
{
    if (!pl_transfer_enroll(link, transfer, buffer, size))
        return false;
    transfer->awaits_done = transfer->copied = false;
    pl_transfer_enter(transfer, TRANSFER_OFFERED);
    *offer = (struct offer){.id = transfer->id};
    if (pl_direct(link)) {
        offer->place = (uintptr_t)buffer->data;
        offer->epoch = pl_direct(link)->epoch(link->connection->lane);
    } else if (link->connection->pairs.in_use && size > 0) {
        offer_to_cards(transfer, offer);
    }
    return true;
}

void pl_offer_revoke(struct link *link)
{
    if (pl_direct(link))
        pl_direct(link)->revoke(link->connection->lane);
}

void pl_bulk_withdraw(struct transfer *transfer)
{
    pl_offer_revoke(transfer->link);
    pl_transfer_release(transfer);
    pl_link_tell(transfer->link, FRAME_WITHDRAW, transfer->id);
}

static enum reading fetch_frame(struct link *link, const struct frame *frame)
{
    struct reader reader = pl_reader(frame->body, frame->size);
    size_t size = pl_read(&reader, 8);
    uint64_t fetch = pl_read(&reader, 8);
    uint64_t place = pl_read(&reader, 8);
    uint64_t ticket = pl_read(&reader, 8);
    const struct direct_ops *direct = pl_direct(link);
    struct transfer *transfer =
        pl_transfer_find(link, frame->word, TRANSFER_OFFERED, TRANSFER_HELPING);
    const uint8_t *keys = ticket && !direct ? pl_read_bytes(&reader, KEYS_SIZE) : NULL;
    bool can_help = direct && direct->help && (!transfer || transfer->copy.local);
    bool can_write = keys && (!transfer || transfer->remote);
    if (reader.overrun || size == 0 || fetch == 0 || (ticket && !can_help && !can_write) ||
        (transfer && size > transfer->copy.size))
        return pl_link_refuse(link, "a request for data that was not offered");
    if (!transfer)
        return READ_ON;
    transfer->peer_id = fetch;
    transfer->copy.size = size;
    transfer->copy.remote = place;
    transfer->copy.ticket = ticket;
    /* Lending shifts work to the peer, and adds two crossings. In an exchange that only costs. */
    transfer->lent = transfer->copy.local && !transfer->copied &&
                     pl_offer_goes_in_packets(transfer) && size >= link->thresholds->lend_min &&
                     link->connection->fetching == 0;
    if (!ticket)
        pl_load_choose(transfer);
    pl_transfer_unpin(transfer);
    if (keys) {
        pl_transfer_enter(transfer, TRANSFER_PUSHED);
        pl_transfer_start_remote(transfer, place, ticket, keys);
    } else {
        pl_transfer_close_remote(transfer);
        pl_transfer_enter(transfer, ticket ? TRANSFER_HELPING : TRANSFER_PUSHING);
    }
    return READ_ON;
}

/* What has not been sent yet will be in any case. */
static enum reading refetch_frame(struct link *link, const struct frame *frame)
{
    struct transfer *transfer =
        pl_transfer_find(link, frame->word, TRANSFER_PUSHING, TRANSFER_PUSHED);
    if (!transfer || !pl_offer_goes_in_packets(transfer))
        return READ_ON;
    for (struct reader holes = pl_reader(frame->body, frame->size); holes.left > 0;) {
        size_t offset = pl_read(&holes, 8);
        size_t size = pl_read(&holes, 8);
        if (holes.overrun || !pl_transfer_has(transfer, offset, size))
            return pl_link_refuse(link, "a request for data that was not offered");
        if (!pl_transfer_note(transfer,
                              (struct span){offset, pl_min(offset + size, transfer->copy.done)}))
            return READ_STOP;
    }
    if (transfer->state == TRANSFER_PUSHED && pl_ranges_count(transfer->ranges) > 0) {
        pl_transfer_enter(transfer, TRANSFER_PUSHING);
        /* It is older than those that have not been pushed yet. */
        pl_list_remove(&transfer->node);
        pl_list_append(link->connection->pushing.next, &transfer->node);
    }
    return READ_ON;
}

static enum writing write_seal(struct operation *operation, struct link *link)
{
    struct transfer *transfer = CONTAINER_OF(operation, struct transfer, operation);
    if (!pl_outlet_reserve(link->outlet, 0))
        return WRITE_BLOCKED;
    pl_transfer_release(transfer);
    link->outlet->commit(link->outlet, FRAME_SEAL, transfer->peer_id, 0);
    return WRITE_STAGED;
}

static enum reading take_answer(struct link *link, uint64_t offer, plait_status status)
{
    struct transfer *transfer = pl_transfer_find(link, offer, TRANSFER_OFFERED, TRANSFER_PUSHED);
    /* Its operation still waits if the offer rides in a message that is only partly written. */
    if (transfer && pl_list_linked(&transfer->operation.node))
        return pl_link_refuse(link, "an answer to a message that has not been sent");
    if (transfer)
        pl_transfer_unpin(transfer);
    if (transfer && transfer->lent && status == PLAIT_OK) {
        transfer->operation.write = write_seal;
        pl_link_submit_urgent(link, &transfer->operation);
    } else if (transfer) {
        pl_transfer_finish(transfer, status);
    }
    return READ_ON;
}

static enum reading done_frame(struct link *link, const struct frame *frame)
{
    return take_answer(link, frame->word, PLAIT_OK);
}

static enum reading decline_frame(struct link *link, const struct frame *frame)
{
    return take_answer(link, frame->word, PLAIT_ERR_CANCELED);
}

struct span pl_offer_next_span(struct transfer *transfer, size_t most)
{
    struct copy *copy = &transfer->copy;
    struct span span = {copy->done, pl_min(copy->size, copy->done + most)};
    if (pl_ranges_count(transfer->ranges) > 0) {
        span = pl_ranges_take(transfer->ranges, most);
        pl_link_counters(transfer->link)[LINKS_REFETCHED_BYTES] += span.end - span.start;
    } else {
        copy->done = span.end;
    }
    return span;
}

void pl_offer_send_packet(struct transfer *transfer, struct lane *lane, struct span span,
                          uint8_t *data)
{
    struct packet packet = {.size = span.end - span.start,
                            .kind = PACKET_CHUNK,
                            .flags = transfer->lent ? PACKET_LENT : 0,
                            .position = span.start,
                            .fetch = transfer->peer_id};
    pl_channel_send_chunk(lane, packet, data);
}

/* Returns how many bytes it sent: 0 if no lane has room. */
static size_t push_packet(struct transfer *transfer)
{
    struct connection *connection = transfer->link->connection;
    struct lane *lane = pl_rails_next_free(connection);
    if (!lane)
        return 0;
    struct span span = pl_offer_next_span(
        transfer, pl_rails_are_several(connection) ? STRIPE_CHUNK : PACKET_CHUNK_MAX);
    pl_offer_send_packet(transfer, lane, span, transfer->copy.local + span.start);
    return span.end - span.start;
}

void pl_offer_give_up(struct transfer *transfer)
{
    struct link *link = transfer->link;
    pl_bulk_withdraw(transfer);
    transfer->operation.end(&transfer->operation, pl_buffer_error(transfer->buffer));
    pl_link_schedule(link);
}

size_t pl_offer_push_frame(struct transfer *transfer)
{
    struct outlet *outlet = transfer->link->outlet;
    /* `pack` is offered a whole fragment even if the receiver has room for less. */
    struct span next = pl_ranges_count(transfer->ranges) > 0
                           ? transfer->ranges->list[0]
                           : (struct span){transfer->copy.done, transfer->buffer->size};
    size_t room = pl_min(next.end - next.start, transfer->link->thresholds->fragment_size);
    if (!pl_outlet_reserve(outlet, CHUNK_HEADER + room))
        return 0;
    uint8_t *data = pl_write(outlet->body, CHUNK_HEADER, next.start);
    size_t size = pl_buffer_read(transfer->buffer, next.start, data, room);
    if (size == 0) {
        pl_offer_give_up(transfer);
        return 0;
    }
    size = pl_offer_next_span(transfer, size).end - next.start;
    outlet->commit(outlet, FRAME_CHUNK, transfer->peer_id, CHUNK_HEADER + size);
    return size;
}

static void push(struct link *link)
{
    struct list *pushing = &link->connection->pushing;
    for (size_t sent = 0; sent < PUSH_BUDGET;) {
        struct transfer *transfer = pl_transfer_at(pushing->next);
        size_t size = transfer->staging                    ? pl_load_push(transfer)
                      : pl_offer_goes_in_packets(transfer) ? push_packet(transfer)
                                                           : pl_offer_push_frame(transfer);
        if (size == 0)
            return;
        sent += size;
        if (!pl_offer_has_more(transfer) && !pl_load_is_pending(transfer))
            pl_transfer_enter(transfer, TRANSFER_PUSHED);
        if (pl_list_empty(pushing))
            return;
    }
    pl_link_schedule(link);
}

static void help(struct link *link)
{
    struct lane *lane = link->connection->lane;
    struct transfer *transfer = pl_transfer_at(link->connection->helping.next);
    enum copy_state state = lane->ops->direct->help(lane, &transfer->copy);
    if (state == COPY_DONE && !transfer->awaits_done)
        pl_transfer_finish(transfer, PLAIT_OK);
    else if (state != COPY_RUNNING)
        pl_transfer_enter(transfer, TRANSFER_OFFERED);
    if (!pl_list_empty(&link->connection->helping))
        pl_link_schedule(link);
}

void pl_offer_run(struct link *link)
{
    /* A chunk that repeats a write must not pass the LOST frame. */
    bool held = link->connection->pairs.in_use && !pl_list_empty(&link->connection->urgent);
    pl_load_run(link);
    if (!pl_list_empty(&link->connection->pushing) && !held)
        push(link);
    /* Its own receives come first: in an exchange, each side then fills its own cache. */
    if (!pl_list_empty(&link->connection->helping) && pl_list_empty(&link->connection->pulling))
        help(link);
}

void pl_offer_handle_frames(frame_handler *handlers)
{
    handlers[FRAME_FETCH] = fetch_frame;
    handlers[FRAME_REFETCH] = refetch_frame;
    handlers[FRAME_DONE] = done_frame;
    handlers[FRAME_DECLINE] = decline_frame;
    pl_load_handle_frames(handlers);
}

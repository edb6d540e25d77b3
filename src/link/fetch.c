/* The receiver's side of a transfer. It has all before `copy.done`, and `ranges` beyond that. */
#include "link/channel.h"
#include "link/stage.h"

/* If there are more holes than fit, the last covers all the rest. */
static enum writing write_holes(const struct transfer *transfer, struct outlet *outlet)
{
    size_t count = pl_min(pl_ranges_count(transfer->ranges) + 1, HOLES_MAX);
    if (!pl_outlet_reserve(outlet, count * RANGE_SIZE))
        return WRITE_BLOCKED;
    uint8_t *at = outlet->body;
    for (size_t i = 0; i < count; i++) {
        size_t start = i == 0 ? transfer->copy.done : transfer->ranges->list[i - 1].end;
        size_t end = i + 1 == count ? transfer->copy.size : transfer->ranges->list[i].start;
        at = pl_write(pl_write(at, 8, start), 8, end - start);
    }
    outlet->commit(outlet, FRAME_REFETCH, transfer->peer_id, count * RANGE_SIZE);
    return WRITE_LEFT;
}

/* The `place` of a FETCH. */
static uint64_t place_asked(const struct transfer *transfer)
{
    const struct buffer *buffer = transfer->buffer;
    if (transfer->copy.ticket)
        return (uintptr_t)pl_buffer_start(buffer);
    if (transfer->link->connection->channel)
        return transfer->asked;
    return pl_buffer_kind(buffer) ? buffer->memory : 0;
}

/* Writes what the transfer has to say by now, which may have changed since it was submitted. */
static enum writing write_request(struct operation *operation, struct link *link)
{
    struct transfer *transfer = CONTAINER_OF(operation, struct transfer, operation);
    struct outlet *outlet = link->outlet;
    if (!pl_outlet_reserve(outlet, FETCH_SIZE + KEYS_SIZE))
        return WRITE_BLOCKED;
    if (transfer->state == TRANSFER_CONFIRMING) {
        outlet->commit(outlet, FRAME_DONE, transfer->peer_id, 0);
        link->connection->confirmed = outlet->position;
        return WRITE_STAGED;
    }
    if (transfer->state == TRANSFER_UNSEALED) {
        outlet->commit(outlet, FRAME_DONE, transfer->peer_id, 0);
        return WRITE_LEFT;
    }
    if (transfer->asked)
        return write_holes(transfer, outlet);
    transfer->asked =
        link->connection->channel && pl_buffer_start(transfer->buffer) && !transfer->pin;
    uint8_t *at = pl_write(outlet->body, 8, transfer->copy.size);
    at = pl_write(at, 8, transfer->id);
    at = pl_write(at, 8, place_asked(transfer));
    at = pl_bulk_write_keys(transfer, pl_write(at, 8, transfer->copy.ticket));
    outlet->commit(outlet, FRAME_FETCH, transfer->peer_id, (size_t)(at - outlet->body));
    return WRITE_LEFT;
}

static void request(struct transfer *transfer)
{
    if (!pl_list_linked(&transfer->operation.node))
        pl_link_submit_urgent(transfer->link, &transfer->operation);
}

/* The transfer ends only once DONE has left, as the caller may make no progress after that. */
static void confirm(struct transfer *transfer)
{
    transfer->state = TRANSFER_CONFIRMING;
    transfer->operation.expendable = true;
    request(transfer);
}

static void fetch_by_chunks(struct transfer *transfer)
{
    transfer->copy.ticket = 0;
    transfer->copy.done = 0;
    pl_transfer_enter(transfer, TRANSFER_FETCHING);
    request(transfer);
}

static void begin_copies(struct link *link)
{
    struct connection *connection = link->connection;
    const struct direct_ops *direct = connection->lane->ops->direct;
    while (!pl_list_empty(&connection->unbegun)) {
        struct transfer *transfer = pl_transfer_at(connection->unbegun.next);
        enum copy_state state = direct->begin(connection->lane, &transfer->copy);
        if (state == COPY_WAITING)
            return;
        if (state == COPY_FAILED) {
            fetch_by_chunks(transfer);
            continue;
        }
        pl_transfer_enter(transfer, TRANSFER_PULLING);
        if (transfer->copy.ticket)
            request(transfer);
    }
}

static void was_read(struct remote *remote, bool done)
{
    struct transfer *transfer = remote->owner;
    pl_transfer_close_remote(transfer);
    if (done) {
        pl_transfer_release(transfer);
        confirm(transfer);
    } else {
        fetch_by_chunks(transfer);
    }
}

/* Returns false if the cards cannot bring it. */
static bool fetch_by_cards(struct transfer *transfer, const struct offer *offer,
                           const uint8_t *keys)
{
    struct link *link = transfer->link;
    struct copy *copy = &transfer->copy;
    if (!offer->epoch || !pl_remote_is_up(link))
        return false;
    if (keys && pl_transfer_open_remote(transfer, MOVE_READ, was_read)) {
        pl_transfer_enter(transfer, TRANSFER_FETCHING);
        pl_transfer_start_remote(transfer, offer->place, offer->epoch, keys);
        return true;
    }
    if (!keys && pl_buffer_start(transfer->buffer))
        pl_transfer_pin(transfer, PIN_WRITE | PIN_PEER_WRITE);
    if (!transfer->pin)
        return false;
    copy->ticket = link->connection->pairs.epoch;
    pl_transfer_enter(transfer, TRANSFER_FETCHING);
    request(transfer);
    return true;
}

void pl_bulk_fetch(struct link *link, struct transfer *transfer, const struct offer *offer,
                   const uint8_t *keys, struct buffer *buffer, size_t size)
{
    struct operation *operation = &transfer->operation;
    pl_list_init(&operation->node);
    operation->write = write_request;
    operation->expendable = false;
    transfer->link = link;
    transfer->peer_id = offer->id;
    if (size == 0) {
        confirm(transfer);
    } else if (!link->outlet) {
        /* The link is being torn down, and the end of one transfer has started the next. */
        operation->end(operation, pl_link_failed(link) ? link->status : PLAIT_ERR_PEER_CLOSED);
    } else if (!pl_transfer_enroll(link, transfer, buffer, size)) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for a transfer");
        operation->end(operation, link->status);
    } else if (pl_direct(link) && buffer->data && offer->place) {
        transfer->copy.remote = offer->place;
        transfer->copy.epoch = offer->epoch;
        pl_transfer_enter(transfer, TRANSFER_UNBEGUN);
        begin_copies(link);
    } else if (!fetch_by_cards(transfer, offer, keys)) {
        fetch_by_chunks(transfer);
    }
}

/* Copies one chunk of the oldest transfer that has one left. */
static void pull(struct link *link)
{
    struct lane *lane = link->connection->lane;
    const struct direct_ops *direct = lane->ops->direct;
    LIST_EACH (node, &link->connection->pulling) {
        struct transfer *transfer = pl_transfer_at(node);
        enum copy_state state = direct->pull(lane, &transfer->copy);
        if (state == COPY_WAITING)
            continue;
        if (state == COPY_DONE) {
            pl_transfer_release(transfer);
            confirm(transfer);
        } else if (state == COPY_FAILED) {
            direct->end(lane, &transfer->copy);
            fetch_by_chunks(transfer);
        }
        if (!pl_list_empty(&link->connection->pulling))
            pl_link_schedule(link);
        return;
    }
}

/* Returns false if the link has failed. */
static bool account(struct transfer *transfer, struct span span)
{
    struct copy *copy = &transfer->copy;
    if (span.start > copy->done)
        return pl_transfer_note(transfer, span);
    copy->done = pl_max(copy->done, span.end);
    while (pl_ranges_count(transfer->ranges) > 0 && transfer->ranges->list[0].start <= copy->done)
        copy->done = pl_max(copy->done, pl_ranges_take(transfer->ranges, SIZE_MAX).end);
    return true;
}

void pl_fetch_end_if_whole(struct transfer *transfer)
{
    if (transfer->copy.done < transfer->copy.size)
        return;
    if (pl_unload_is_pending(transfer)) {
        /* A parcel that was taken for a chunk which never came has no copy to end. */
        pl_link_schedule(transfer->link);
    } else if (pl_buffer_failed(transfer->buffer) && transfer->buffer->is_region) {
        pl_bulk_forsake(transfer);
        transfer->operation.end(&transfer->operation, PLAIT_ERR_DEVICE);
    } else if (transfer->lent) {
        pl_transfer_enter(transfer, TRANSFER_UNSEALED);
        request(transfer);
    } else {
        pl_transfer_release(transfer);
        confirm(transfer);
    }
}

static enum reading note_arrival(struct transfer *transfer, struct span span)
{
    if (!account(transfer, span))
        return READ_STOP;
    pl_fetch_end_if_whole(transfer);
    return READ_ON;
}

/* Takes a piece of a chunk. `data` is NULL if it is in place already. */
static enum reading take_piece(struct transfer *transfer, struct span chunk, struct span piece,
                               const uint8_t *data)
{
    if (pl_buffer_kind(transfer->buffer))
        pl_unload_piece(transfer, chunk, piece, data);
    else if (data)
        pl_buffer_write(transfer->buffer, piece.start, data, piece.end - piece.start);
    return note_arrival(transfer, piece);
}

static enum reading seal_frame(struct link *link, const struct frame *frame)
{
    struct transfer *transfer =
        pl_transfer_find(link, frame->word, TRANSFER_FETCHING, TRANSFER_UNSEALED);
    if (!transfer && pl_ids_expired(&link->links->transfers, frame->word))
        return READ_ON;
    if (!transfer || (transfer->state == TRANSFER_FETCHING && !transfer->pin))
        return pl_link_refuse(link, "a seal for data that has not come");
    if (transfer->state == TRANSFER_UNSEALED) {
        pl_transfer_finish(transfer, PLAIT_OK);
        return READ_ON;
    }
    pl_transfer_unpin(transfer);
    pl_transfer_release(transfer);
    confirm(transfer);
    return READ_ON;
}

static struct transfer *find_fetching(struct link *link, uint64_t fetch)
{
    return pl_transfer_find(link, fetch, TRANSFER_FETCHING, TRANSFER_FETCHING);
}

static enum reading chunk_frame(struct link *link, const struct frame *frame)
{
    struct reader reader = pl_reader(frame->body, frame->size);
    uint64_t offset = pl_read(&reader, CHUNK_HEADER);
    struct transfer *transfer = find_fetching(link, frame->word);
    if (!transfer && pl_ids_expired(&link->links->transfers, frame->word))
        return READ_ON;
    /* A sender that is short of staging mixes frames with its packets. */
    if (reader.overrun || !transfer || (offset != transfer->copy.done && !transfer->asked) ||
        !pl_transfer_has(transfer, offset, reader.left))
        return pl_link_refuse(link, "a chunk that was not asked for");
    /* A sender that has given up writing says LOST for its lanes before it sends a chunk. */
    pl_transfer_unpin(transfer);
    struct span span = {offset, offset + reader.left};
    return take_piece(transfer, span, span, reader.at);
}

static enum reading loan_frame(struct link *link, const struct frame *frame)
{
    struct reader reader = pl_reader(frame->body, frame->size);
    uint64_t offset = pl_read(&reader, 8);
    uint64_t size = pl_read(&reader, 8);
    struct transfer *transfer = find_fetching(link, frame->word);
    if (!transfer && pl_ids_expired(&link->links->transfers, frame->word)) {
        uint64_t loan = pl_read(&reader, 8);
        if (loan)
            pl_link_tell(link, FRAME_RETURN, loan);
        return READ_ON;
    }
    /* Loans that were on their way when one was spurned leave a gap. */
    if (transfer && offset > transfer->copy.done && link->connection->spurns_loans)
        return READ_ON;
    if (frame->size < LOAN_HEADER || link->connection->channel || !transfer || size == 0 ||
        offset != transfer->copy.done || !pl_transfer_has(transfer, offset, size))
        return pl_link_refuse(link, "a loan that was not asked for");
    struct span span = {offset, offset + size};
    if (!pl_unload_loan(transfer, span, &reader))
        return pl_link_failed(link) ? READ_STOP : READ_ON;
    transfer->lent = true;
    return note_arrival(transfer, span);
}

/* A packet may come after its transfer has ended: as a repeat, or passed by a withdrawal. */
bool pl_fetch_chunk_packet(struct lane *lane, const struct packet *packet, size_t offset,
                           const uint8_t *data, size_t size)
{
    if (!pl_channel_hear(lane, packet))
        return false;
    struct transfer *transfer = find_fetching(lane->link, packet->fetch);
    if (!transfer)
        return true;
    if (!transfer->asked || !pl_transfer_has(transfer, packet->position, packet->size)) {
        pl_link_refuse(lane->link, "a chunk that was not asked for");
        return false;
    }
    transfer->lent |= packet->flags & PACKET_LENT;
    lane->link->connection->standstill.fetched = true;
    struct span chunk = {packet->position, packet->position + packet->size};
    struct span piece = {chunk.start + offset, chunk.start + offset + size};
    return take_piece(transfer, chunk, piece, data) != READ_STOP;
}

uint8_t *pl_fetch_place(struct lane *lane, const struct packet *packet)
{
    struct transfer *transfer = find_fetching(lane->link, packet->fetch);
    if (!transfer || !transfer->asked || !pl_transfer_has(transfer, packet->position, packet->size))
        return NULL;
    if (transfer->copy.local)
        return transfer->copy.local + packet->position;
    return pl_unload_place(transfer,
                           (struct span){packet->position, packet->position + packet->size});
}

static bool awaits_packets(const struct transfer *transfer)
{
    return transfer->state == TRANSFER_FETCHING && transfer->asked;
}

bool pl_fetch_awaits_packets(const struct link *link)
{
    LIST_EACH (node, &link->connection->resting)
        if (awaits_packets(pl_transfer_at(node)))
            return true;
    return false;
}

void pl_fetch_again(struct link *link)
{
    LIST_EACH (node, &link->connection->resting)
        if (awaits_packets(pl_transfer_at(node)))
            request(pl_transfer_at(node));
}

void pl_bulk_withdrawn(struct link *link, uint64_t offer)
{
    struct connection *connection = link->connection;
    struct list *lists[] = {&connection->pulling, &connection->unbegun, &connection->resting};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_EACH (node, lists[i]) {
            struct transfer *transfer = pl_transfer_at(node);
            if (transfer->state >= TRANSFER_UNBEGUN && transfer->peer_id == offer) {
                pl_transfer_finish(transfer, PLAIT_ERR_PEER_CLOSED);
                return;
            }
        }
    }
}

void pl_bulk_forsake(struct transfer *transfer)
{
    bool said_done =
        transfer->state == TRANSFER_UNSEALED && !pl_list_linked(&transfer->operation.node);
    if (transfer->state != TRANSFER_CONFIRMING)
        pl_transfer_release(transfer);
    pl_link_recall(transfer->link, &transfer->operation);
    if (!said_done)
        pl_link_tell(transfer->link, FRAME_DECLINE, transfer->peer_id);
}

bool pl_bulk_owes_receipt(struct link *link)
{
    if (!link->outlet || pl_link_failed(link))
        return false;
    LIST_EACH (node, &link->connection->urgent)
        if (CONTAINER_OF(node, struct operation, node)->expendable)
            return true;
    return pl_link_reached(link, link->connection->confirmed, true) == PLAIT_PENDING;
}

void pl_fetch_run(struct link *link)
{
    if (!pl_list_empty(&link->connection->inbound))
        pl_unload_run(link);
    if (!pl_list_empty(&link->connection->pulling))
        pull(link);
    if (!pl_list_empty(&link->connection->unbegun))
        begin_copies(link);
}

void pl_fetch_handle_frames(frame_handler *handlers)
{
    handlers[FRAME_CHUNK] = chunk_frame;
    handlers[FRAME_LOAN] = loan_frame;
    handlers[FRAME_SEAL] = seal_frame;
}

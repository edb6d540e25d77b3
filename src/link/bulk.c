/* The transfers of bulk.h, on both sides. */
#include "link/bulk.h"

#include "link/channel.h"

enum {
    /* One run pushes a chunk, and more while it has sent less than this. */
    PUSH_BUDGET = 32 * 1024
};

static struct transfer *transfer_at(struct list *node)
{
    return CONTAINER_OF(node, struct transfer, node);
}

static struct lane *lane_of(const struct transfer *transfer)
{
    return transfer->link->connection->lane;
}

static struct list *list_for(struct connection *connection, enum transfer_state state)
{
    switch (state) {
    case TRANSFER_HELPING:
        return &connection->helping;
    case TRANSFER_PUSHING:
        return &connection->pushing;
    case TRANSFER_UNBEGUN:
        return &connection->unbegun;
    case TRANSFER_PULLING:
        return &connection->pulling;
    default:
        return &connection->resting;
    }
}

static void enter(struct transfer *transfer, enum transfer_state state)
{
    struct connection *connection = transfer->link->connection;
    struct list *list = list_for(connection, state);
    transfer->state = state;
    pl_list_remove(&transfer->node);
    pl_list_append(list, &transfer->node);
    if (list != &connection->resting)
        pl_link_schedule(transfer->link);
}

static bool enroll(struct link *link, struct transfer *transfer, struct buffer *buffer, size_t size)
{
    transfer->link = link;
    transfer->lent = false;
    transfer->buffer = buffer;
    transfer->copy = (struct copy){.local = buffer->data, .size = size};
    pl_list_init(&transfer->node);
    transfer->id = pl_ids_add(&link->links->transfers, transfer);
    return transfer->id != 0;
}

/* After this, neither the lane nor the peer uses the buffer. Returns whether it holds all that a
 * direct copy was to bring. */
static bool release(struct transfer *transfer)
{
    struct link *link = transfer->link;
    struct connection *connection = link->connection;
    bool whole = transfer->state == TRANSFER_PULLING &&
                 connection->lane->ops->direct->end(connection->lane, &transfer->copy);
    if (connection->channel &&
        (transfer->state == TRANSFER_PUSHING || transfer->state == TRANSFER_PUSHED))
        pl_channel_detach_chunk(connection->channel, transfer->peer_id);
    pl_ids_remove(&link->links->transfers, transfer->id);
    pl_list_remove(&transfer->node);
    pl_link_recall(link, &transfer->operation);
    transfer->state = TRANSFER_NONE;
    if (link->users == 0 || !pl_list_empty(&connection->unbegun))
        pl_link_schedule(link);
    return whole;
}

static void finish(struct transfer *transfer, plait_status status)
{
    release(transfer);
    transfer->operation.end(&transfer->operation, status);
}

/* An id may be stale, since frames cross with withdrawals and with copies that end by themselves.
 */
static struct transfer *find(struct link *link, uint64_t id, enum transfer_state first,
                             enum transfer_state last)
{
    struct transfer *transfer = pl_ids_find(&link->links->transfers, id);
    if (!transfer || transfer->link != link || transfer->state < first || transfer->state > last)
        return NULL;
    return transfer;
}

/* The sender's side. */

bool pl_bulk_offer(struct link *link, struct transfer *transfer, struct buffer *buffer, size_t size,
                   struct offer *offer)
{
    if (!enroll(link, transfer, buffer, size))
        return false;
    struct lane *lane = lane_of(transfer);
    enter(transfer, TRANSFER_OFFERED);
    *offer = (struct offer){.id = transfer->id};
    if (lane->ops->direct) {
        offer->place = (uintptr_t)buffer->data;
        offer->epoch = lane->ops->direct->epoch(lane);
    }
    return true;
}

static void revoke_offers(struct lane *lane)
{
    if (lane->ops->direct)
        lane->ops->direct->revoke(lane);
}

void pl_bulk_withdraw(struct transfer *transfer)
{
    revoke_offers(lane_of(transfer));
    release(transfer);
    pl_link_tell(transfer->link, FRAME_WITHDRAW, transfer->id);
}

/* Otherwise its chunks are frames, and are gathered straight into the outlet. */
static bool goes_in_packets(const struct transfer *transfer)
{
    return transfer->link->connection->channel && transfer->copy.local;
}

static enum reading fetch_frame(struct link *link, const struct frame *frame)
{
    struct reader reader = pl_reader(frame->body, frame->size);
    size_t size = pl_read(&reader, 8);
    uint64_t fetch = pl_read(&reader, 8);
    uint64_t place = pl_read(&reader, 8);
    uint64_t ticket = pl_read(&reader, 8);
    const struct direct_ops *direct = link->connection->lane->ops->direct;
    struct transfer *transfer = find(link, frame->word, TRANSFER_OFFERED, TRANSFER_HELPING);
    if (reader.overrun || size == 0 || fetch == 0 || (ticket && !(direct && direct->help)) ||
        (transfer && (size > transfer->copy.size || (ticket && !transfer->copy.local))))
        return pl_link_refuse(link, "a request for data that was not offered");
    if (!transfer)
        return READ_ON;
    transfer->peer_id = fetch;
    transfer->copy.size = size;
    transfer->copy.remote = place;
    transfer->copy.ticket = ticket;
    transfer->lent = goes_in_packets(transfer) && size >= link->thresholds->lend_min;
    enter(transfer, ticket ? TRANSFER_HELPING : TRANSFER_PUSHING);
    return READ_ON;
}

static enum writing write_seal(struct operation *operation, struct link *link)
{
    struct transfer *transfer = CONTAINER_OF(operation, struct transfer, operation);
    if (!pl_outlet_reserve(link->outlet, 0))
        return WRITE_BLOCKED;
    release(transfer);
    link->outlet->commit(link->outlet, FRAME_SEAL, transfer->peer_id, 0);
    return WRITE_STAGED;
}

static enum reading take_answer(struct link *link, uint64_t offer, plait_status status)
{
    struct transfer *transfer = find(link, offer, TRANSFER_OFFERED, TRANSFER_PUSHED);
    /* Its operation still waits if the offer rides in a message that is only partly written. */
    if (transfer && pl_list_linked(&transfer->operation.node))
        return pl_link_refuse(link, "an answer to a message that has not been sent");
    if (transfer && transfer->lent && status == PLAIT_OK) {
        transfer->operation.write = write_seal;
        pl_link_submit_urgent(link, &transfer->operation);
    } else if (transfer) {
        finish(transfer, status);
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

/* These two return how many bytes they sent: 0 if the lane has no room, or the transfer has ended.
 */
static size_t push_packet(struct link *link, const struct transfer *transfer)
{
    const struct copy *copy = &transfer->copy;
    size_t size = pl_min(copy->size - copy->done, PACKET_CHUNK_MAX);
    if (link->connection->lane->busy)
        return 0;
    pl_channel_send_chunk(link->connection->channel, transfer->peer_id, copy->done,
                          copy->local + copy->done, size, transfer->lent);
    return size;
}

static size_t push_frame(struct link *link, struct transfer *transfer)
{
    const struct copy *copy = &transfer->copy;
    struct outlet *outlet = link->outlet;
    size_t wanted = copy->size - copy->done;
    /* `pack` is offered a whole fragment even if the receiver has room for less. */
    size_t size = pl_min(transfer->buffer->size - copy->done, link->thresholds->fragment_size);
    if (!pl_outlet_reserve(outlet, CHUNK_HEADER + size))
        return 0;
    uint8_t *data = pl_write(outlet->body, CHUNK_HEADER, copy->done);
    size = pl_min(pl_buffer_read(transfer->buffer, copy->done, data, size), wanted);
    if (size > 0) {
        outlet->commit(outlet, FRAME_CHUNK, transfer->peer_id, CHUNK_HEADER + size);
        return size;
    }
    pl_bulk_withdraw(transfer);
    transfer->operation.end(&transfer->operation, PLAIT_ERR_CALLBACK);
    pl_link_schedule(link);
    return 0;
}

static void push(struct link *link)
{
    struct list *pushing = &link->connection->pushing;
    for (size_t sent = 0; sent < PUSH_BUDGET;) {
        struct transfer *transfer = transfer_at(pushing->next);
        size_t size =
            goes_in_packets(transfer) ? push_packet(link, transfer) : push_frame(link, transfer);
        if (size == 0)
            return;
        sent += size;
        transfer->copy.done += size;
        if (transfer->copy.done == transfer->copy.size)
            enter(transfer, TRANSFER_PUSHED);
        if (pl_list_empty(pushing))
            return;
    }
    pl_link_schedule(link);
}

static void help(struct link *link)
{
    struct lane *lane = link->connection->lane;
    struct transfer *transfer = transfer_at(link->connection->helping.next);
    enum copy_state state = lane->ops->direct->help(lane, &transfer->copy);
    if (state == COPY_DONE)
        finish(transfer, PLAIT_OK);
    else if (state != COPY_RUNNING)
        enter(transfer, TRANSFER_OFFERED);
    if (!pl_list_empty(&link->connection->helping))
        pl_link_schedule(link);
}

/* The receiver's side. */

/* Writes what the transfer has to say by now, which may have changed since it was submitted. */
static enum writing write_request(struct operation *operation, struct link *link)
{
    struct transfer *transfer = CONTAINER_OF(operation, struct transfer, operation);
    struct outlet *outlet = link->outlet;
    if (!pl_outlet_reserve(outlet, FETCH_SIZE))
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
    uint8_t *at = pl_write(outlet->body, 8, transfer->copy.size);
    at = pl_write(at, 8, transfer->id);
    at = pl_write(at, 8, transfer->copy.ticket ? (uintptr_t)transfer->copy.local : 0);
    pl_write(at, 8, transfer->copy.ticket);
    outlet->commit(outlet, FRAME_FETCH, transfer->peer_id, FETCH_SIZE);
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
    enter(transfer, TRANSFER_FETCHING);
    request(transfer);
}

static void begin_copies(struct link *link)
{
    struct connection *connection = link->connection;
    const struct direct_ops *direct = connection->lane->ops->direct;
    while (!pl_list_empty(&connection->unbegun)) {
        struct transfer *transfer = transfer_at(connection->unbegun.next);
        enum copy_state state = direct->begin(connection->lane, &transfer->copy);
        if (state == COPY_WAITING)
            return;
        if (state == COPY_FAILED) {
            fetch_by_chunks(transfer);
            continue;
        }
        enter(transfer, TRANSFER_PULLING);
        if (transfer->copy.ticket)
            request(transfer);
    }
}

void pl_bulk_fetch(struct link *link, struct transfer *transfer, const struct offer *offer,
                   struct buffer *buffer, size_t size)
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
    } else if (!enroll(link, transfer, buffer, size)) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for a transfer");
        operation->end(operation, link->status);
    } else if (lane_of(transfer)->ops->direct && buffer->data && offer->place) {
        transfer->copy.remote = offer->place;
        transfer->copy.epoch = offer->epoch;
        enter(transfer, TRANSFER_UNBEGUN);
        begin_copies(link);
    } else {
        fetch_by_chunks(transfer);
    }
}

/* Copies one chunk of the oldest transfer that has one left. */
static void pull(struct link *link)
{
    struct lane *lane = link->connection->lane;
    const struct direct_ops *direct = lane->ops->direct;
    LIST_EACH (node, &link->connection->pulling) {
        struct transfer *transfer = transfer_at(node);
        enum copy_state state = direct->pull(lane, &transfer->copy);
        if (state == COPY_WAITING)
            continue;
        if (state == COPY_DONE) {
            release(transfer);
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

/* Whether `size` bytes at `offset` are what the transfer needs next. */
static bool is_next(const struct transfer *transfer, uint64_t offset, size_t size)
{
    return offset == transfer->copy.done && size <= transfer->copy.size - offset;
}

/* `data` is NULL if it is in place already. */
static enum reading take_chunk(struct link *link, uint64_t fetch, uint64_t offset,
                               const uint8_t *data, size_t size, bool lent)
{
    struct transfer *transfer = find(link, fetch, TRANSFER_FETCHING, TRANSFER_FETCHING);
    if (!transfer && pl_ids_expired(&link->links->transfers, fetch))
        return READ_ON;
    if (!transfer || !is_next(transfer, offset, size))
        return pl_link_refuse(link, "a chunk that was not asked for");
    if (data)
        pl_buffer_write(transfer->buffer, offset, data, size);
    transfer->copy.done += size;
    transfer->lent |= lent;
    if (transfer->copy.done < transfer->copy.size)
        return READ_ON;
    if (transfer->lent) {
        enter(transfer, TRANSFER_UNSEALED);
        request(transfer);
    } else {
        release(transfer);
        confirm(transfer);
    }
    return READ_ON;
}

static enum reading seal_frame(struct link *link, const struct frame *frame)
{
    struct transfer *transfer = find(link, frame->word, TRANSFER_UNSEALED, TRANSFER_UNSEALED);
    if (!transfer && pl_ids_expired(&link->links->transfers, frame->word))
        return READ_ON;
    if (!transfer)
        return pl_link_refuse(link, "a seal for data that has not come");
    finish(transfer, PLAIT_OK);
    return READ_ON;
}

static enum reading chunk_frame(struct link *link, const struct frame *frame)
{
    struct reader reader = pl_reader(frame->body, frame->size);
    uint64_t offset = pl_read(&reader, CHUNK_HEADER);
    if (reader.overrun)
        return pl_link_refuse(link, "a chunk without an offset");
    return take_chunk(link, frame->word, offset, reader.at, reader.left, false);
}

bool pl_bulk_chunk_packet(struct lane *lane, const struct packet *packet, size_t offset,
                          const uint8_t *data, size_t size)
{
    struct link *link = lane->link;
    return pl_channel_hear(link->connection->channel, packet) &&
           take_chunk(link, packet->fetch, packet->position + offset, data, size,
                      packet->flags & PACKET_LENT) != READ_STOP;
}

uint8_t *pl_bulk_place(struct lane *lane, const struct packet *packet)
{
    struct transfer *transfer =
        find(lane->link, packet->fetch, TRANSFER_FETCHING, TRANSFER_FETCHING);
    if (!transfer || !transfer->copy.local || packet->position > transfer->copy.done ||
        packet->size > transfer->copy.size - packet->position)
        return NULL;
    return transfer->copy.local + packet->position;
}

void pl_bulk_withdrawn(struct link *link, uint64_t offer)
{
    struct connection *connection = link->connection;
    struct list *lists[] = {&connection->pulling, &connection->unbegun, &connection->resting};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_EACH (node, lists[i]) {
            struct transfer *transfer = transfer_at(node);
            if (transfer->state >= TRANSFER_UNBEGUN && transfer->peer_id == offer) {
                finish(transfer, PLAIT_ERR_PEER_CLOSED);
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
        release(transfer);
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

/* Both sides. */

void pl_bulk_handle_frames(frame_handler *handlers)
{
    handlers[FRAME_FETCH] = fetch_frame;
    handlers[FRAME_CHUNK] = chunk_frame;
    handlers[FRAME_DONE] = done_frame;
    handlers[FRAME_DECLINE] = decline_frame;
    handlers[FRAME_SEAL] = seal_frame;
}

void pl_bulk_run(struct link *link)
{
    struct connection *connection = link->connection;
    if (!pl_list_empty(&connection->pushing))
        push(link);
    if (!pl_list_empty(&connection->pulling))
        pull(link);
    if (!pl_list_empty(&connection->unbegun))
        begin_copies(link);
    if (!pl_list_empty(&connection->helping))
        help(link);
}

/* Any of the link's transfers, or NULL. */
static struct transfer *any_transfer(struct connection *connection)
{
    for (enum transfer_state state = TRANSFER_OFFERED; state <= TRANSFER_PULLING; state++)
        if (!pl_list_empty(list_for(connection, state)))
            return transfer_at(list_for(connection, state)->next);
    return NULL;
}

bool pl_bulk_is_idle(const struct link *link)
{
    return !any_transfer(link->connection);
}

void pl_bulk_stop(struct link *link, struct list *stopped)
{
    pl_list_init(stopped);
    for (struct transfer *transfer; (transfer = any_transfer(link->connection));) {
        if (transfer->state <= TRANSFER_PUSHED)
            revoke_offers(link->connection->lane);
        /* The sender may have finished a copy alone, and then gone. */
        transfer->operation.expendable = release(transfer);
        pl_list_append(stopped, &transfer->node);
    }
}

void pl_bulk_abandon(struct list *stopped, plait_status status)
{
    while (!pl_list_empty(stopped)) {
        struct operation *operation = &transfer_at(pl_list_pop(stopped))->operation;
        operation->end(operation, operation->expendable ? PLAIT_OK : status);
    }
}

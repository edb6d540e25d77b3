/* The life of a transfer, on either side. */
#include "link/stage.h"

/* Lanes leave a few gaps each. A peer that leaves this many is not Plait. */
enum { GAPS_MAX = 65536 };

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

void pl_transfer_enter(struct transfer *transfer, enum transfer_state state)
{
    struct connection *connection = transfer->link->connection;
    struct list *list = list_for(connection, state);
    connection->fetching -= transfer->state == TRANSFER_FETCHING;
    connection->fetching += state == TRANSFER_FETCHING;
    transfer->state = state;
    pl_list_remove(&transfer->node);
    pl_list_append(list, &transfer->node);
    if (list != &connection->resting)
        pl_link_schedule(transfer->link);
}

bool pl_transfer_enroll(struct link *link, struct transfer *transfer, struct buffer *buffer,
                        size_t size)
{
    transfer->link = link;
    transfer->lent = false;
    transfer->asked = false;
    transfer->staging = STAGING_NONE;
    transfer->pin = NULL;
    transfer->remote = NULL;
    transfer->ranges = NULL;
    transfer->buffer = buffer;
    transfer->copy = (struct copy){.local = buffer->data, .size = size};
    pl_list_init(&transfer->node);
    transfer->id = pl_ids_add(&link->links->transfers, transfer);
    return transfer->id != 0;
}

uint8_t *pl_bulk_write_keys(const struct transfer *transfer, uint8_t *at)
{
    for (size_t i = 0; transfer->pin && i < CARDS_MAX; i++)
        at = pl_write(at, 4, transfer->pin->remote[i]);
    return at;
}

void pl_transfer_pin(struct transfer *transfer, unsigned rights)
{
    const struct buffer *buffer = transfer->buffer;
    transfer->pin = pl_pin_borrow(&transfer->link->links->site, pl_buffer_kind(buffer),
                                  pl_buffer_start(buffer), transfer->copy.size, rights);
}

void pl_transfer_unpin(struct transfer *transfer)
{
    if (transfer->pin)
        pl_pin_return(transfer->pin);
    transfer->pin = NULL;
}

bool pl_transfer_open_remote(struct transfer *transfer, enum move_kind kind,
                             void (*end)(struct remote *, bool))
{
    struct iovec one;
    size_t count;
    const struct iovec *pieces = pl_buffer_pieces(transfer->buffer, &one, &count);
    if (pieces)
        transfer->remote = pl_remote_open(transfer->link, kind, pl_buffer_kind(transfer->buffer),
                                          pieces, count, transfer->copy.size);
    if (transfer->remote) {
        transfer->remote->end = end;
        transfer->remote->owner = transfer;
    }
    return transfer->remote;
}

void pl_transfer_start_remote(struct transfer *transfer, uint64_t address, uint64_t epoch,
                              const uint8_t *keys)
{
    struct remote *remote = transfer->remote;
    remote->size = transfer->copy.size;
    remote->place = (struct remote_place){.address = address, .epoch = epoch};
    for (size_t i = 0; i < CARDS_MAX; i++)
        remote->place.keys[i] = (uint32_t)pl_load(keys + 4 * i, 4);
    pl_remote_start(remote);
}

void pl_transfer_close_remote(struct transfer *transfer)
{
    if (transfer->remote)
        pl_remote_close(transfer->remote);
    transfer->remote = NULL;
}

static void detach_chunks(const struct transfer *transfer)
{
    LIST_EACH (node, &transfer->link->connection->started) {
        struct lane *lane = pl_lane_at(node);
        if (lane->busy && lane->chunk_fetch == transfer->peer_id)
            lane->ops->detach(lane);
    }
}

/* The peer decides how many gaps there are. */
static size_t cost_of_ranges(const struct transfer *transfer)
{
    return transfer->ranges ? transfer->ranges->capacity * sizeof(struct span) : 0;
}

bool pl_transfer_release(struct transfer *transfer)
{
    struct link *link = transfer->link;
    struct connection *connection = link->connection;
    bool whole = transfer->state == TRANSFER_PULLING &&
                 connection->lane->ops->direct->end(connection->lane, &transfer->copy);
    if (connection->channel &&
        (transfer->state == TRANSFER_PUSHING || transfer->state == TRANSFER_PUSHED))
        detach_chunks(transfer);
    pl_stage_release(transfer);
    if (transfer->pin)
        pl_remote_revoke(link);
    pl_transfer_unpin(transfer);
    pl_transfer_close_remote(transfer);
    if (transfer->ranges)
        link->links->handlers->refund(link, cost_of_ranges(transfer));
    free(transfer->ranges);
    transfer->ranges = NULL;
    pl_ids_remove(&link->links->transfers, transfer->id);
    pl_list_remove(&transfer->node);
    pl_link_recall(link, &transfer->operation);
    connection->fetching -= transfer->state == TRANSFER_FETCHING;
    transfer->state = TRANSFER_NONE;
    if (link->users == 0 || !pl_list_empty(&connection->unbegun) ||
        !pl_list_empty(&connection->helping))
        pl_link_schedule(link);
    return whole;
}

void pl_transfer_finish(struct transfer *transfer, plait_status status)
{
    pl_transfer_release(transfer);
    transfer->operation.end(&transfer->operation, status);
}

bool pl_transfer_note(struct transfer *transfer, struct span span)
{
    struct link *link = transfer->link;
    size_t before = cost_of_ranges(transfer);
    if (pl_ranges_count(transfer->ranges) >= GAPS_MAX)
        pl_link_refuse(link, "more than 65,536 gaps in one transfer");
    else if (!pl_ranges_add(&transfer->ranges, span))
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for a transfer");
    if (cost_of_ranges(transfer) > before)
        link->links->handlers->charge(link, cost_of_ranges(transfer) - before);
    return !pl_link_failed(link);
}

struct transfer *pl_transfer_find(struct link *link, uint64_t id, enum transfer_state first,
                                  enum transfer_state last)
{
    struct transfer *transfer = pl_ids_find(&link->links->transfers, id);
    if (!transfer || transfer->link != link || transfer->state < first || transfer->state > last)
        return NULL;
    return transfer;
}

void pl_bulk_run(struct link *link)
{
    if (pl_link_failed(link))
        return;
    pl_offer_run(link);
    pl_fetch_run(link);
}

/* Any of the link's transfers, or NULL. */
static struct transfer *any_transfer(struct connection *connection)
{
    for (enum transfer_state state = TRANSFER_OFFERED; state <= TRANSFER_PULLING; state++)
        if (!pl_list_empty(list_for(connection, state)))
            return pl_transfer_at(list_for(connection, state)->next);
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
            pl_offer_revoke(link);
        /* The sender may have finished a copy alone, and then gone. */
        transfer->operation.expendable = pl_transfer_release(transfer);
        pl_list_append(stopped, &transfer->node);
    }
    pl_stage_stop(link);
}

void pl_bulk_abandon(struct list *stopped, plait_status status)
{
    while (!pl_list_empty(stopped)) {
        struct operation *operation = &pl_transfer_at(pl_list_pop(stopped))->operation;
        operation->end(operation, operation->expendable ? PLAIT_OK : status);
    }
}

/* A link's operations: written at once if nothing waits, else queued; and ended when their frames
 * have left this process, or when the peer has them. */
#include "link/bulk.h"
#include "link/channel.h"
#include "link/link.h"

/* No event tells that the peer's kernel has acknowledged data, so a close has to keep asking. */
#define DELIVERY_POLL MILLISECOND

/* So many are not charged, so that what other peers have filled fails no link for a reply. */
enum { FREE_NOTICES = 16 };

struct notice {
    struct operation operation;
    struct link *link;
    enum frame_type type;
    bool charged;
    uint64_t word;
};

static struct operation *operation_at(struct list *node)
{
    return CONTAINER_OF(node, struct operation, node);
}

static void end(struct operation *operation, plait_status status)
{
    pl_list_remove(&operation->node);
    operation->end(operation, operation->expendable ? PLAIT_OK : status);
}

void pl_link_end_when_written(struct link *link, struct operation *operation)
{
    operation->position = link->outlet->position;
    if (link->outlet->held == 0)
        operation->end(operation, PLAIT_OK);
    else
        pl_list_append(&link->connection->unwritten, &operation->node);
}

/* The operation is in no list. Returns false if it has to wait for room. */
static bool write_operation(struct link *link, struct operation *operation)
{
    enum writing writing = operation->write(operation, link);
    if (writing == WRITE_STAGED)
        pl_link_end_when_written(link, operation);
    return writing != WRITE_BLOCKED;
}

static void enqueue(struct link *link, struct list *queue, struct operation *operation)
{
    pl_list_append(queue, &operation->node);
    link->inline_limit = 0;
}

static bool is_clear(const struct link *link)
{
    return link->state == LINK_CONNECTED && pl_list_empty(&link->queue) &&
           pl_list_empty(&link->connection->urgent);
}

void pl_link_submit(struct link *link, struct operation *operation)
{
    if (link->state != LINK_CONNECTED)
        pl_link_connect(link);
    if (pl_link_failed(link))
        end(operation, link->status);
    else if (!is_clear(link) || !write_operation(link, operation))
        enqueue(link, &link->queue, operation);
}

void pl_link_submit_before(struct link *link, struct operation *operation, struct list *next)
{
    enqueue(link, next, operation);
    pl_link_schedule(link);
}

void pl_link_submit_urgent(struct link *link, struct operation *operation)
{
    struct list *urgent = &link->connection->urgent;
    if (pl_link_failed(link) || !link->outlet || !pl_list_empty(urgent) ||
        !write_operation(link, operation))
        enqueue(link, urgent, operation);
}

static void drop_notice(struct operation *operation, plait_status status)
{
    (void)status;
    struct notice *notice = CONTAINER_OF(operation, struct notice, operation);
    if (notice->charged)
        notice->link->links->handlers->refund(notice->link, sizeof *notice);
    else
        notice->link->free_notices--;
    free(notice);
}

static enum writing write_notice(struct operation *operation, struct link *link)
{
    struct notice *notice = CONTAINER_OF(operation, struct notice, operation);
    if (!pl_outlet_reserve(link->outlet, 0))
        return WRITE_BLOCKED;
    link->outlet->commit(link->outlet, notice->type, notice->word, 0);
    drop_notice(operation, PLAIT_OK);
    return WRITE_LEFT;
}

static void tell(struct link *link, enum frame_type type, uint64_t word,
                 void (*submit)(struct link *, struct operation *))
{
    struct notice *notice = malloc(sizeof *notice);
    if (!notice) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "was given up: no memory is left for a frame");
        return;
    }
    bool charged = link->free_notices == FREE_NOTICES;
    if (charged)
        link->links->handlers->charge(link, sizeof *notice);
    else
        link->free_notices++;
    *notice =
        (struct notice){{.write = write_notice, .end = drop_notice}, link, type, charged, word};
    pl_list_init(&notice->operation.node);
    submit(link, &notice->operation);
}

void pl_link_tell(struct link *link, enum frame_type type, uint64_t word)
{
    struct list *urgent = &link->connection->urgent;
    const struct notice *last = CONTAINER_OF(urgent->previous, struct notice, operation.node);
    /* A sound peer need not read while its puts are refused, and one REFUSED stands for many. */
    if (type != FRAME_REFUSED || pl_list_empty(urgent) || last->operation.write != write_notice ||
        last->type != type || last->word != word)
        tell(link, type, word, pl_link_submit_urgent);
}

void pl_link_tell_in_order(struct link *link, enum frame_type type, uint64_t word)
{
    tell(link, type, word, pl_link_submit);
}

void pl_link_recall(struct link *link, struct operation *operation)
{
    if (!pl_list_linked(&operation->node))
        return;
    pl_list_remove(&operation->node);
    pl_link_schedule(link);
}

/* How far the peer is known to have got when the link failed. */
static uint64_t last_reached(const struct link *link, bool kernel_suffices)
{
    if (!link->ruin)
        return 0;
    return kernel_suffices ? link->ruin->delivered : link->ruin->taken;
}

plait_status pl_link_reached(struct link *link, uint64_t position, bool kernel_suffices)
{
    if (pl_link_failed(link))
        return position <= last_reached(link, kernel_suffices) ? PLAIT_OK : link->status;
    /* A link that has retired had delivered everything. */
    if (position == 0 || !link->outlet)
        return PLAIT_OK;
    struct connection *connection = link->connection;
    /* Shared memory outlives its writer, just as the peer's socket buffer does. */
    if ((kernel_suffices && !connection->channel) ||
        link->outlet->taken(link->outlet, 0) >= position ||
        (kernel_suffices && pl_channel_delivered(connection->channel) >= position) ||
        link->outlet->taken(link->outlet, position) >= position)
        return PLAIT_OK;
    if (kernel_suffices && pl_channel_lane(connection->channel) &&
        !pl_timer_running(&connection->delivery))
        pl_timer_start(&link->links->site.loop, &connection->delivery, DELIVERY_POLL);
    return PLAIT_PENDING;
}

plait_status pl_link_await(struct link *link, struct operation *operation)
{
    plait_status status = pl_link_reached(link, operation->position, operation->kernel_suffices);
    if (status == PLAIT_PENDING)
        pl_list_append(&link->connection->awaiting, &operation->node);
    return status;
}

static void write_queue(struct link *link, struct list *queue)
{
    while (!pl_list_empty(queue) && !pl_link_failed(link)) {
        struct operation *operation = operation_at(pl_list_pop(queue));
        if (!write_operation(link, operation)) {
            pl_list_append(queue->next, &operation->node);
            return;
        }
    }
}

static void end_written(struct link *link, uint64_t written)
{
    struct list *unwritten = &link->connection->unwritten;
    while (!pl_list_empty(unwritten) && operation_at(unwritten->next)->position <= written)
        end(operation_at(unwritten->next), PLAIT_OK);
}

static void end_reached(struct link *link)
{
    struct list waiting;
    pl_list_move(&waiting, &link->connection->awaiting);
    while (!pl_list_empty(&waiting)) {
        struct operation *operation = operation_at(pl_list_pop(&waiting));
        plait_status status = pl_link_await(link, operation);
        if (status != PLAIT_PENDING)
            operation->end(operation, status);
    }
}

void pl_queue_run(struct link *link)
{
    struct connection *connection = link->connection;
    struct channel *channel = connection->channel;
    write_queue(link, &connection->urgent);
    /* Frames and chunks take turns at a lane that cannot keep up with either. */
    if (channel && !pl_channel_chunk_is_due(channel))
        pl_channel_transmit(channel);
    pl_bulk_run(link);
    if (link->state == LINK_CONNECTED && pl_list_empty(&connection->urgent))
        write_queue(link, &link->queue);
    if (channel)
        pl_channel_transmit(channel);
    end_written(link, link->outlet->position - link->outlet->held);
    if (!pl_list_empty(&connection->awaiting))
        end_reached(link);
    link->inline_limit =
        is_clear(link) && !connection->peer_is_full ? link->thresholds->inline_max + 1 : 0;
}

static void end_all(struct list *list, plait_status status)
{
    while (!pl_list_empty(list))
        end(operation_at(list->next), status);
}

void pl_queue_abandon(struct link *link, plait_status status)
{
    struct connection *connection = link->connection;
    if (connection) {
        end_written(link, last_reached(link, true));
        end_all(&connection->unwritten, status);
        end_all(&connection->urgent, status);
        end_reached(link);
    }
    if (pl_link_failed(link))
        end_all(&link->queue, status);
}

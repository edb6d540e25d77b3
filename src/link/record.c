/* Lanes going down and coming back: the records, the log, the counters and the user's callback. */
#include "link/rails.h"

/* A lane that dies takes the chunks in flight with it, which stalls their transfers until it is
 * judged. So one that keeps dying young is given none for a while. */
#define YOUNG (2 * SECOND)
#define RESERVE_LEAST SECOND

enum { FLAPS_TOLERATED = 2, RESERVE_DOUBLINGS = 3 };

static struct record *record_for(struct connection *connection, const struct lane *lane)
{
    LIST_EACH (node, &connection->records) {
        struct record *record = CONTAINER_OF(node, struct record, node);
        if (!record->lane && record->device->rail == lane->device->rail &&
            record->rail == lane->peer.rail && record->stream == lane->stream)
            return record;
    }
    struct record *record = calloc(1, sizeof *record);
    if (record)
        pl_list_append(&connection->records, &record->node);
    return record;
}

static void report(struct link *link, const struct record *record, plait_lane_change change)
{
    plait_lane_event event = {change, pl_link_peer(link), record->device->transport->name,
                              record->device->name, record->cause};
    pl_log(&link->links->site.log, LOG_WARN, "the lane to " PEER_FORMAT " on %s/%s is %s%s",
           event.peer, event.transport, event.device, change == PLAIT_LANE_DOWN ? "down: " : "back",
           change == PLAIT_LANE_DOWN ? event.cause : "");
    link->links->handlers->lane_changed(link, &event);
}

bool pl_record_up(struct lane *lane)
{
    struct link *link = lane->link;
    struct record *record = lane->record = record_for(link->connection, lane);
    if (!record)
        return false;
    record->lane = lane;
    record->device = lane->device;
    record->rail = lane->peer.rail;
    record->stream = lane->stream;
    record->up_since = pl_sys_now();
    record->reserved_until = 0;
    if (record->flaps > FLAPS_TOLERATED)
        record->reserved_until =
            record->up_since +
            (RESERVE_LEAST << pl_min(record->flaps - FLAPS_TOLERATED - 1, RESERVE_DOUBLINGS));
    struct text remote = pl_text(record->remote, sizeof record->remote);
    if (lane->ops->describe)
        lane->ops->describe(lane, &remote);
    if (record->failures > 0)
        report(link, record, PLAIT_LANE_BACK);
    else
        pl_log(&lane->site->log, LOG_INFO, PEER_FORMAT " is connected on %s/%s", pl_link_peer(link),
               lane->device->transport->name, lane->device->name);
    return true;
}

/* `cause` is NULL if the link is ending in good order. */
void pl_record_down(struct lane *lane, const char *cause)
{
    struct record *record = lane->record;
    record->lane = NULL;
    if (!cause)
        return;
    struct text text = pl_text(record->cause, sizeof record->cause);
    pl_text_add(&text, "%s", cause);
    record->flaps = pl_sys_now() - record->up_since < YOUNG ? record->flaps + 1 : 0;
    record->failures++;
    lane->counters[LANE_FAILURES]++;
    report(lane->link, record, PLAIT_LANE_DOWN);
}

bool pl_record_is_reserved(struct record *record)
{
    if (record->reserved_until && pl_sys_now() >= record->reserved_until)
        record->reserved_until = 0;
    return record->reserved_until;
}

void pl_records_close(struct connection *connection)
{
    while (!pl_list_empty(&connection->records))
        free(CONTAINER_OF(pl_list_pop(&connection->records), struct record, node));
}

/* Lanes going down and coming back: their history, the log, the counters and the user's callback.
 */
#include "link/paths.h"
#include "link/rails.h"

/* A lane that dies takes the chunks in flight with it, which stalls their transfers until it is
 * judged. So one that keeps dying young is given none for a while. */
#define YOUNG (2 * SECOND)
#define RESERVE_LEAST SECOND

enum { FLAPS_TOLERATED = 2, RESERVE_DOUBLINGS = 3 };

static struct history *history_for(struct connection *connection, const struct lane *lane)
{
    LIST_EACH (node, &connection->histories) {
        struct history *history = CONTAINER_OF(node, struct history, node);
        if (!history->lane && history->device->rail == lane->device->rail &&
            history->rail == lane->peer.rail && history->stream == lane->stream)
            return history;
    }
    struct history *history = calloc(1, sizeof *history);
    if (history)
        pl_list_append(&connection->histories, &history->node);
    return history;
}

static void report(struct link *link, const struct history *history, plait_lane_change change)
{
    plait_lane_event event = {change, pl_link_peer(link), history->device->transport->name,
                              history->device->name, history->cause};
    pl_log(&link->links->site.log, LOG_WARN, "the lane to " PEER_FORMAT " on %s/%s is %s%s",
           event.peer, event.transport, event.device, change == PLAIT_LANE_DOWN ? "down: " : "back",
           change == PLAIT_LANE_DOWN ? event.cause : "");
    link->links->handlers->lane_changed(link, &event);
}

static void announce(const struct lane *lane)
{
    if (lane->site->log.level < LOG_INFO)
        return;
    char buffer[512];
    struct text detour = pl_text(buffer, sizeof buffer);
    pl_paths_explain_detour(lane->link, &detour);
    pl_log(&lane->site->log, LOG_INFO, PEER_FORMAT " is connected on %s/%s%s%s",
           pl_link_peer(lane->link), lane->device->transport->name, lane->device->name,
           buffer[0] ? "; " : "", buffer);
}

bool pl_history_up(struct lane *lane)
{
    struct link *link = lane->link;
    struct history *history = lane->history = history_for(link->connection, lane);
    if (!history)
        return false;
    history->lane = lane;
    history->device = lane->device;
    history->rail = lane->peer.rail;
    history->stream = lane->stream;
    history->up_since = pl_sys_now();
    history->reserved_until = 0;
    if (history->flaps > FLAPS_TOLERATED)
        history->reserved_until =
            history->up_since +
            (RESERVE_LEAST << pl_min(history->flaps - FLAPS_TOLERATED - 1, RESERVE_DOUBLINGS));
    struct text remote = pl_text(history->remote, sizeof history->remote);
    if (lane->ops->describe)
        lane->ops->describe(lane, &remote);
    bool was_down = history->down;
    history->down = false;
    if (was_down)
        report(link, history, PLAIT_LANE_BACK);
    else
        announce(lane);
    return true;
}

/* `cause` is NULL if the lane has ended in good order. */
void pl_history_down(struct lane *lane, const char *cause)
{
    struct history *history = lane->history;
    history->lane = NULL;
    if (!cause)
        return;
    struct text text = pl_text(history->cause, sizeof history->cause);
    pl_text_add(&text, "%s", cause);
    history->flaps = pl_sys_now() - history->up_since < YOUNG ? history->flaps + 1 : 0;
    history->failures++;
    history->down = true;
    lane->counters[LANE_FAILURES]++;
    report(lane->link, history, PLAIT_LANE_DOWN);
}

bool pl_history_is_reserved(struct history *history)
{
    if (history->reserved_until && pl_sys_now() >= history->reserved_until)
        history->reserved_until = 0;
    return history->reserved_until;
}

void pl_histories_close(struct connection *connection)
{
    while (!pl_list_empty(&connection->histories))
        free(CONTAINER_OF(pl_list_pop(&connection->histories), struct history, node));
}

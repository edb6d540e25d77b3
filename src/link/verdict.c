/* What becomes of a link that has no lane. It ends when the peer says that its side has, when the
 * peer's port refuses, or when the peer has been out of reach for the peer timeout.
 *
 * A connection that the peer's kernel has accepted stops that clock, as does one on which the peer
 * has knocked: it may be computing.
 *
 * A link also ends when lanes can be made, but for the peer timeout none has got anything through.
 */
#include "link/admission.h"
#include "link/bulk.h"
#include "link/pairs.h"
#include "link/paths.h"
#include "link/rails.h"

/* The most that one step adds to the clock. Time that this process spent away, and so did not dial,
 * is not the peer's fault. */
#define STEP_MOST (2 * SECOND)

static uint64_t step_of(const struct link *link)
{
    return pl_min(STEP_MOST, pl_setting(&link->links->site, SETTING_PEER_TIMEOUT) / 2);
}

/* Whether data may still be read from a lane. */
static bool has_open_lane(struct link *link)
{
    return !pl_list_empty(&link->connection->started) || pl_link_find_lane(link, LANE_WELCOMING) ||
           pl_link_find_lane(link, LANE_PROVING);
}

/* Its only lanes are auxiliary. The follower cannot tell a
 * busy leader from one that fails to make RDMA lanes, so the leader judges for both. */
static bool is_stranded(struct link *link)
{
    const struct connection *connection = link->connection;
    return connection->channel && !pl_rails_main(connection) &&
           !pl_list_empty(&connection->started) && pl_link_leads(link) &&
           !connection->pairs.awaited && !connection->parting;
}

static void retire(struct link *link)
{
    link->state = LINK_RETIRED;
    pl_link_schedule(link);
}

void pl_verdict_part(struct link *link, enum parting parting)
{
    struct connection *connection = link->connection;
    if (connection->parting)
        return;
    connection->parting = parting;
    /* A memory lane is read dry when its socket closes. */
    if (connection->lane)
        return;
    const struct list *lists[] = {&connection->started, &connection->lanes};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (node, lists[i]) {
            struct lane *lane = pl_lane_at(node);
            if (lane->state >= LANE_WELCOMING && lane->ops->abandon)
                lane->ops->abandon(lane, "the peer has ended the link");
        }
    pl_link_review(link);
}

void pl_verdict_gone(struct link *link, plait_status status, const char *cause)
{
    enum parting parting = link->connection->parting;
    if (parting == PARTING_WORKER_CLOSED)
        pl_link_fail(link, PLAIT_ERR_PEER_CLOSED, "has closed its worker; close the endpoint");
    else if (link->state == LINK_AGREED || link->state == LINK_RETIRED)
        retire(link);
    else if (parting == PARTING_CALL_CLOSED)
        pl_link_fail(link, PLAIT_ERR_PEER_CLOSED, "has closed the connection; close the endpoint");
    else if (parting)
        pl_link_fail(link, PLAIT_ERR_PEER_LOST,
                     "has given up the link; see its errors for why, and close the endpoint");
    else
        pl_link_fail(link, status,
                     "was lost: %s; check whether its process is alive, and close the endpoint",
                     cause);
}

void pl_verdict_note_end(const struct lane *lane, plait_status status)
{
    if (status != PLAIT_ERR_PEER_CLOSED)
        return;
    lane->link->connection->hung_up = true;
    lane->link->connection->hung_rail = lane->peer.rail;
}

/* Each loss sends a LOST frame, so there is always something to be acknowledged by the next. Only a
 * lane that was made during the standstill adds to it: that shows that the peer is not just busy.
 */
void pl_verdict_note_loss(const struct lane *lane)
{
    struct link *link = lane->link;
    struct standstill *standstill = &link->connection->standstill;
    uint64_t now = pl_sys_now();
    uint64_t acknowledged = link->outlet->taken(link->outlet, 0);
    bool has_moved = acknowledged > standstill->acknowledged &&
                     (standstill->fetched || !pl_fetch_awaits_packets(link));
    if (has_moved || !standstill->since)
        *standstill = (struct standstill){.since = now};
    else if (lane->history->up_since >= standstill->since)
        standstill->length += pl_min(now - standstill->loss, step_of(link));
    standstill->loss = now;
    standstill->acknowledged = acknowledged;
    standstill->fetched = false;
}

static void give_up_standstill(struct link *link)
{
    pl_link_fail(link, PLAIT_ERR_PEER_LOST,
                 "was given up: lanes to it can be made, but for PLAIT_PEER_TIMEOUT (%s) each has "
                 "failed before the waiting data got through; check that the MTU is the same along "
                 "the path, and close the endpoint",
                 link->links->site.inventory->settings.text[SETTING_PEER_TIMEOUT]);
}

/* One rail's firewall may refuse while the peer lives, so every other way that is known to lead to
 * the peer has to have failed as well. An address that has never answered may be a stranger's, as a
 * container bridge's is, unless the peer has just hung up on that rail. */
static bool is_refused(const struct connection *connection)
{
    bool refused = false;
    for (size_t i = 0; i < connection->path_count; i++) {
        const struct path *path = &connection->paths[i];
        if (path->kind != PATH_CARD && path->proven && path->outcome <= DIAL_WORKED)
            return false;
        bool is_peers = path->proven || (connection->hung_up && path->kind == PATH_NETWORK &&
                                         path->candidate.route.rail == connection->hung_rail);
        refused |= path->outcome == DIAL_REFUSED && is_peers;
    }
    return refused;
}

static bool is_hopeless(const struct link *link)
{
    const struct connection *connection = link->connection;
    if (link->outlet || connection->welcomed || !connection->paths)
        return false;
    LIST_EACH (node, &connection->lanes)
        if (pl_lane_at(node)->state != LANE_PARKED)
            return false;
    for (size_t i = 0; i < connection->path_count; i++)
        if (connection->paths[i].kind != PATH_CARD && !pl_path_is_hopeless(&connection->paths[i]))
            return false;
    return true;
}

static bool is_answered(const struct connection *connection)
{
    LIST_EACH (node, &connection->lanes) {
        const struct lane *lane = pl_lane_at(node);
        if (lane->state != LANE_PARKED && (lane->reached || lane->outlet))
            return true;
    }
    return false;
}

static void give_up(struct link *link, bool timed_out)
{
    char buffer[ERROR_MAX];
    struct text paths = pl_text(buffer, sizeof buffer);
    pl_paths_explain(link, &paths);
    const char *timeout = link->links->site.inventory->settings.text[SETTING_PEER_TIMEOUT];
    if (link->state == LINK_CONNECTING && !link->wanted)
        retire(link);
    else if (!link->outlet && timed_out)
        pl_link_fail(link, PLAIT_ERR_UNREACHABLE,
                     "cannot be reached within PLAIT_PEER_TIMEOUT (%s). %s", timeout, buffer);
    else if (!link->outlet)
        pl_link_fail(link, PLAIT_ERR_UNREACHABLE, "cannot be reached. %s", buffer);
    else if (timed_out)
        pl_link_fail(link, PLAIT_ERR_PEER_LOST,
                     "was lost: no lane came back within PLAIT_PEER_TIMEOUT (%s); check its host "
                     "and the network, and close the endpoint. %s",
                     timeout, buffer);
    else
        pl_verdict_gone(link, PLAIT_ERR_PEER_LOST,
                        "its lanes have ended, and it is no longer at its port");
}

uint64_t pl_verdict_reach(struct link *link)
{
    struct connection *connection = link->connection;
    uint64_t timeout = pl_setting(&link->links->site, SETTING_PEER_TIMEOUT);
    uint64_t step = step_of(link);
    uint64_t now = pl_sys_now();
    struct outage *outage = &connection->outage;
    bool was_answered = outage->state == OUTAGE_ANSWERED;
    if (outage->state == OUTAGE_RUNNING && !pl_strangers_include(link))
        outage->length += pl_min(now - outage->since, step);
    outage->state = OUTAGE_NONE;
    /* Cards would take their whole timeout to find a peer gone whose kernel has said so already. */
    if (connection->hung_up && is_refused(connection))
        pl_pairs_abandon(link, "the peer's process is gone", false);
    if (connection->standstill.length >= timeout && link->state < LINK_RETIRED &&
        !connection->parting)
        give_up_standstill(link);
    bool stranded = is_stranded(link);
    if (link->state >= LINK_RETIRED || (!stranded && has_open_lane(link)))
        return UINT64_MAX;
    /* After a WELCOME the peer may think the link open, and come back to it. */
    bool unneeded = link->state == LINK_CONNECTING && !link->wanted && !connection->welcomed &&
                    pl_list_empty(&connection->lanes);
    if (connection->parting || (link->state == LINK_AGREED && connection->hung_up)) {
        pl_verdict_gone(link, PLAIT_ERR_PEER_LOST, "");
    } else if (stranded ? pl_link_find_lane(link, LANE_OFFERED) && outage->length < timeout
                        : is_answered(connection)) {
        *outage =
            (struct outage){OUTAGE_ANSWERED, was_answered ? outage->since : now, outage->length};
    } else if (!stranded && (unneeded || is_refused(connection) || is_hopeless(link))) {
        give_up(link, false);
    } else {
        /* A connection that is cut as soon as it is accepted does not end an outage. */
        bool has_ended = was_answered && now - outage->since > step;
        *outage = (struct outage){OUTAGE_RUNNING, now, has_ended ? 0 : outage->length};
        if (outage->length < timeout)
            return now + pl_min(step / 2, timeout - outage->length);
        give_up(link, true);
    }
    return UINT64_MAX;
}

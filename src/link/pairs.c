/* The greetings of pairs.h. */
#include "link/pairs.h"

#include "link/greeting.h"
#include "link/paths.h"
#include "link/rails.h"

enum { PAIR_SIZE = 6 + PAIR_ENDS_SIZE, PAIRS_HEAD = 15 };

_Static_assert(PAIRS_HEAD + CARDS_MAX * PAIR_SIZE <= GREETING_MAX, "every pair fits in a greeting");

/* A PAIRS that has been heard. */
struct pairs {
    uint32_t highest;
    uint64_t epoch;
    bool settled;
    size_t count;
    struct pair {
        uint32_t id;
        unsigned their_rail, own_rail;
        const uint8_t *ends;
    } list[CARDS_MAX];
};

/* Returns how many RDMA lanes the link has in any state, but for those that are on their way out.
 */
static size_t find_lanes(const struct connection *connection, struct lane **found)
{
    const struct list *lists[] = {&connection->started, &connection->lanes};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        LIST_EACH (node, lists[i])
            if (pl_lane_at(node)->ops->rdma && !pl_lane_at(node)->doomed && count < CARDS_MAX)
                found[count++] = pl_lane_at(node);
    return count;
}

static bool has_cards(const struct address *address)
{
    struct reader entries = pl_address_entries(address);
    for (struct record_entry entry; pl_record_next(&entries, &entry);)
        if (entry.transport == TRANSPORT_VERBS)
            return true;
    return false;
}

void pl_pairs_open(struct link *link)
{
    struct connection *connection = link->connection;
    struct address peer = pl_address_view(pl_link_address(link));
    connection->pairs.in_use = has_cards(&link->links->address) && has_cards(&peer);
    connection->pairs.awaited = connection->pairs.in_use;
    connection->pairs.epoch = 1;
}

void pl_pairs_dialed(struct lane *lane, unsigned rail)
{
    struct connection *connection = lane->link->connection;
    lane->state = LANE_OFFERED;
    lane->peer = (struct terms){.session = connection->peer_session, .rail = rail};
    connection->pairs.highest = lane->id;
    connection->pairs.stale = true;
}

static void stop_awaiting(struct link *link)
{
    link->connection->pairs.awaited = false;
    link->connection->pairs.stale = true;
    pl_rails_choose(link);
}

void pl_pairs_review(struct link *link)
{
    struct connection *connection = link->connection;
    struct lane *lanes[CARDS_MAX];
    if (!connection->pairs.in_use || link->state >= LINK_RETIRED)
        return;
    if (connection->pairs.awaited && pl_link_leads(link) && !pl_paths_await_cards(connection))
        stop_awaiting(link);
    /* Cards have no keepalive. Without TCP's, this greeting shows whether the peer is there. */
    size_t count = find_lanes(connection, lanes);
    bool only_cards = count > 0;
    LIST_EACH (node, &connection->started)
        only_cards &= pl_lane_at(node)->ops->rdma != NULL;
    connection->pairs.stale |= only_cards;
}

void pl_pairs_want_landing(struct link *link)
{
    if (!link->lands && link->connection && link->connection->pairs.in_use) {
        link->connection->pairs.stale = true;
        pl_link_schedule(link);
    }
    link->lands = true;
}

void pl_pairs_tell(struct link *link)
{
    struct connection *connection = link->connection;
    struct lane *lanes[CARDS_MAX];
    uint8_t greeting[GREETING_MAX] = {GREETING_PAIRS};
    uint8_t *at = pl_write(greeting + 1, 4, connection->pairs.highest);
    at = pl_write(pl_write(at, 8, connection->pairs.epoch), 1, !connection->pairs.awaited);
    size_t count = find_lanes(connection, lanes);
    at = pl_write(at, 1, count);
    for (size_t i = 0; i < count; i++) {
        at = pl_write(pl_write(at, 4, lanes[i]->id), 1, lanes[i]->device->rail);
        at = pl_write(at, 1, lanes[i]->peer.rail);
        if (link->lands)
            lanes[i]->ops->rdma->open_landing(lanes[i]);
        lanes[i]->ops->rdma->ends(lanes[i], at);
        at += PAIR_ENDS_SIZE;
    }
    LIST_EACH (node, &connection->started) {
        struct lane *lane = pl_lane_at(node);
        connection->pairs.stale &= lane->busy;
        if (!lane->busy)
            lane->ops->greet(lane, greeting, (size_t)(at - greeting));
    }
}

static bool read_pairs(struct reader *reader, struct pairs *pairs)
{
    pairs->highest = (uint32_t)pl_read(reader, 4);
    pairs->epoch = pl_read(reader, 8);
    pairs->settled = pl_read(reader, 1);
    pairs->count = pl_read(reader, 1);
    if (pairs->count > CARDS_MAX)
        return false;
    for (size_t i = 0; i < pairs->count; i++) {
        struct pair *pair = &pairs->list[i];
        pair->id = (uint32_t)pl_read(reader, 4);
        pair->their_rail = (unsigned)pl_read(reader, 1);
        pair->own_rail = (unsigned)pl_read(reader, 1);
        pair->ends = pl_read_bytes(reader, PAIR_ENDS_SIZE);
        if (pair->their_rail - RAIL_CARD >= CARDS_MAX)
            return false;
    }
    return !reader->overrun;
}

static bool join(struct lane *lane, const struct pairs *pairs, const struct pair *pair)
{
    bool leads = pl_link_leads(lane->link);
    plait_status status = lane->ops->rdma->join(lane, pair->ends, leads);
    if (status != PLAIT_OK) {
        pl_log(&lane->site->log, LOG_INFO, "no lane to " PEER_FORMAT " on %s: %s",
               pl_link_peer(lane->link), lane->device->name, plait_last_error());
        pl_handshake_lane_failed(lane, status, plait_last_error());
        return false;
    }
    pl_link_review(lane->link);
    lane->peer_epoch = pairs->epoch;
    lane->state = leads ? LANE_PROVING : LANE_WELCOMING;
    return true;
}

static void answer(struct link *link, const struct pairs *pairs, const struct pair *pair)
{
    const struct inventory *inventory = link->links->site.inventory;
    struct route route = {0};
    struct lane *lanes[CARDS_MAX];
    struct lane *lane = NULL;
    for (size_t i = 0; i < inventory->device_count; i++)
        if (inventory->devices[i].card && inventory->devices[i].rail == pair->own_rail)
            route.device = &inventory->devices[i];
    if (!route.device || find_lanes(link->connection, lanes) == CARDS_MAX)
        return;
    const struct transport_class *transport = route.device->transport;
    if (transport->dial(link->links->transports[transport->id], &route, &lane) != PLAIT_OK)
        return;
    lane->link = link;
    lane->id = pair->id;
    lane->state = LANE_OFFERED;
    lane->peer =
        (struct terms){.session = link->connection->peer_session, .rail = pair->their_rail};
    pl_list_append(&link->connection->lanes, &lane->node);
    join(lane, pairs, pair);
}

static void doom(struct lane *lane, const char *cause, bool revoked)
{
    lane->doomed = true;
    lane->revoked = revoked;
    lane->ops->abandon(lane, cause);
}

void pl_pairs_abandon(struct link *link, const char *cause, bool revoked)
{
    struct lane *lanes[CARDS_MAX];
    for (size_t i = 0, count = find_lanes(link->connection, lanes); i < count; i++)
        doom(lanes[i], cause, revoked);
}

static void update(struct lane *lane, const struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        if (pairs->list[i].id != lane->id)
            continue;
        lane->ops->rdma->hear_landing(lane, pairs->list[i].ends);
        if (lane->state == LANE_OFFERED && join(lane, pairs, &pairs->list[i]))
            pl_greet(lane, GREETING_START);
        return;
    }
    if (lane->id <= pairs->highest)
        doom(lane,
             lane->state == LANE_OFFERED ? "the peer could not make its end"
                                         : "the peer gave it up",
             lane->peer_epoch && pairs->epoch > lane->peer_epoch);
}

/* An older greeting that comes late lacks only lanes above its own `highest`. */
void pl_pairs_hear(struct link *link, struct reader *reader)
{
    struct connection *connection = link->connection;
    struct pairs pairs;
    struct lane *lanes[CARDS_MAX];
    if (!connection->pairs.in_use || !read_pairs(reader, &pairs)) {
        pl_link_refuse(link, "a list of queue pairs that is damaged or out of turn");
        return;
    }
    if (link->state >= LINK_RETIRED || connection->parting)
        return;
    for (size_t i = 0, count = find_lanes(connection, lanes); i < count; i++)
        update(lanes[i], &pairs);
    if (pl_link_leads(link))
        return;
    for (size_t i = 0; i < pairs.count; i++)
        if (pairs.list[i].id > connection->pairs.highest)
            answer(link, &pairs, &pairs.list[i]);
    if (pairs.highest > connection->pairs.highest) {
        connection->pairs.highest = pairs.highest;
        connection->pairs.stale = true;
        pl_link_schedule(link);
    }
    if (connection->pairs.awaited && pairs.settled)
        stop_awaiting(link);
}

/* From dialing or accepting to one started lane.
 *
 * On each lane the dialer says HELLO, the acceptor WELCOME, and the dialer START. Either side may
 * dial, on several routes, at any time. One lane wins because the leader, the side with the lower
 * id, says WELCOME or START on only one lane at a time, while the other side answers at once.
 *
 * Nothing here times out a peer that has not answered: it may be computing. A lane fails when the
 * kernel says so, and the link fails when no lane and no route is left. */
#include "link/channel.h"
#include "link/link.h"

/* How long a route may go unanswered before the next is dialed beside it. */
#define STAGGER (250 * MILLISECOND)

enum { HELLO_HEAD = 19 };

_Static_assert(HELLO_HEAD + PLAIT_ADDRESS_MAX <= GREETING_MAX, "an address fits in a greeting");

static struct links *links_of(struct lane *lane)
{
    return CONTAINER_OF(lane->site, struct links, site);
}

static void say(struct lane *lane, enum greeting_kind kind)
{
    uint8_t greeting[5] = {(uint8_t)kind};
    pl_write(greeting + 1, 4, pl_setting(lane->site, SETTING_WINDOW));
    lane->ops->greet(lane, greeting, kind == GREETING_WELCOME ? sizeof greeting : 1);
}

static void say_hello(struct link *link, struct lane *lane)
{
    const struct address *own = &link->links->address;
    uint8_t greeting[GREETING_MAX];
    uint8_t *at = pl_write(greeting, 1, GREETING_HELLO);
    at = pl_write(at, 4, WIRE_MAGIC);
    at = pl_write(at, 2, WIRE_VERSION);
    at = pl_write(at, 8, pl_link_peer(link));
    at = pl_write(at, 4, pl_setting(lane->site, SETTING_WINDOW));
    at = pl_write_bytes(at, own->bytes, own->size);
    lane->ops->greet(lane, greeting, (size_t)(at - greeting));
}

static void refuse(struct lane *lane, const char *reason)
{
    char greeting[256] = {GREETING_REFUSE};
    struct text text = pl_text(greeting + 1, sizeof greeting - 1);
    pl_text_add(&text, "%s", reason);
    pl_log(&lane->site->log, LOG_INFO, "refused a connection: %s", reason);
    lane->ops->greet(lane, greeting, 1 + text.length);
    pl_link_close_lane(lane);
}

static void start(struct link *link, struct lane *lane)
{
    struct connection *connection = link->connection;
    struct site *site = lane->site;
    if (!lane->outlet) {
        connection->channel = pl_channel_open(link, lane);
        if (!connection->channel) {
            pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "cannot be connected: no memory is left");
            return;
        }
    }
    pl_list_remove(&lane->node);
    /* A lane that the peer dialed is left to the peer, which may be a step ahead of this side. */
    LIST_EACH (node, &connection->lanes)
        if (CONTAINER_OF(node, struct lane, node)->state != LANE_CALLED)
            pl_link_close_lane(CONTAINER_OF(node, struct lane, node));
    pl_timer_stop(&connection->timer);
    connection->lane = lane;
    lane->state = LANE_STARTED;
    link->outlet = lane->outlet ? lane->outlet : pl_channel_outlet(connection->channel);
    link->state = LINK_CONNECTED;
    pl_link_use_device(link, lane->device);
    lane->counters[LANE_CONNECTIONS]++;
    site->counters.groups[COUNTERS_LINKS].values[LINKS_OPENED]++;
    pl_log(&site->log, LOG_INFO, PEER_FORMAT " is connected on %s/%s", pl_link_peer(link),
           lane->device->transport->name, lane->device->name);
    if (lane->ops->start)
        lane->ops->start(lane);
    pl_link_schedule(link);
}

static void find_routes(const struct link *link, struct routes *routes)
{
    struct address peer = pl_address_view(link->address);
    pl_routes_find(link->links->site.inventory, &link->links->address, &peer, routes);
}

/* Starts a text with the failures so far. */
static struct text list_failures(const struct connection *connection, char *buffer)
{
    struct text text = pl_text(buffer, ERROR_MAX);
    pl_text_add(&text, "%s", connection->failures ? connection->failures : "");
    return text;
}

static void note_failure(struct link *link, const struct candidate *candidate, const char *cause)
{
    char buffer[ERROR_MAX];
    struct text text = list_failures(link->connection, buffer);
    pl_route_explain(candidate, cause, &text);
    pl_log(&link->links->site.log, LOG_DEBUG, "dialing " PEER_FORMAT ": %s", pl_link_peer(link),
           buffer);
    free(link->connection->failures);
    link->connection->failures = strdup(buffer);
}

static void give_up(struct link *link, const struct routes *routes)
{
    char buffer[ERROR_MAX];
    struct text text = list_failures(link->connection, buffer);
    pl_routes_explain_rejected(routes, &text);
    pl_link_fail(link, PLAIT_ERR_UNREACHABLE, "cannot be reached. %s", buffer);
}

void pl_handshake_dial_next(struct link *link)
{
    struct connection *connection = link->connection;
    struct routes routes;
    find_routes(link, &routes);
    while (connection->next_route < routes.usable) {
        const struct candidate *candidate = &routes.list[connection->next_route++];
        enum transport_id id = candidate->transport->id;
        struct lane *lane;
        if (candidate->transport->dial(link->links->transports[id], &candidate->route, &lane) !=
            PLAIT_OK) {
            note_failure(link, candidate, plait_last_error());
            continue;
        }
        lane->link = link;
        lane->state = LANE_DIALED;
        lane->route = connection->next_route - 1;
        pl_list_append(&connection->lanes, &lane->node);
        if (lane->ops->greet)
            say_hello(link, lane);
        else
            start(link, lane);
        /* Silence on a network may mean a dead route. In memory it only means a busy peer. */
        if (!lane->outlet && connection->next_route < routes.usable)
            pl_timer_start(&link->links->site.loop, &connection->timer, STAGGER);
        return;
    }
    if (pl_list_empty(&connection->lanes))
        give_up(link, &routes);
}

static struct lane *find_lane(struct link *link, enum lane_state state)
{
    LIST_EACH (node, &link->connection->lanes)
        if (CONTAINER_OF(node, struct lane, node)->state == state)
            return CONTAINER_OF(node, struct lane, node);
    return NULL;
}

void pl_handshake_advance(struct link *link)
{
    bool leads = link->links->site.id < pl_link_peer(link);
    while (link->state == LINK_CONNECTING && !(leads && find_lane(link, LANE_WELCOMING))) {
        struct lane *answered = find_lane(link, LANE_ANSWERED);
        struct lane *called = find_lane(link, LANE_CALLED);
        if (answered) {
            say(answered, GREETING_START);
            start(link, answered);
        } else if (called) {
            say(called, GREETING_WELCOME);
            called->state = LANE_WELCOMING;
        } else if (!pl_list_empty(&link->connection->lanes)) {
            return;
        } else if (link->wanted) {
            pl_handshake_dial_next(link);
        } else {
            link->state = LINK_RETIRED;
            pl_link_schedule(link);
        }
    }
}

void pl_handshake_lane_failed(struct lane *lane, const char *cause)
{
    struct link *link = lane->link;
    bool was_dialed = lane->state == LANE_DIALED || lane->state == LANE_ANSWERED;
    if (!link)
        pl_log(&lane->site->log, LOG_DEBUG, "a connection ended before its greeting: %s", cause);
    if (link && was_dialed) {
        struct routes routes;
        find_routes(link, &routes);
        note_failure(link, &routes.list[lane->route], cause);
    }
    pl_link_close_lane(lane);
    if (!link || link->state != LINK_CONNECTING)
        return;
    /* A route that fails hands over to the next at once, unless the peer is calling: then it has
     * closed this lane in favour of its own. */
    if (was_dialed && find_lane(link, LANE_DIALED) && !find_lane(link, LANE_WELCOMING))
        pl_handshake_dial_next(link);
    pl_handshake_advance(link);
}

void pl_handshake_accepted(struct lane *lane)
{
    lane->state = LANE_ACCEPTED;
    if (links_of(lane)->closing)
        pl_link_close_lane(lane);
    else
        pl_list_append(&links_of(lane)->strangers, &lane->node);
}

static void hear_hello(struct lane *lane, struct reader *reader)
{
    struct links *links = links_of(lane);
    uint64_t magic = pl_read(reader, 4);
    uint64_t version = pl_read(reader, 2);
    plait_id target = pl_read(reader, 8);
    size_t window = pl_read(reader, 4);
    struct address peer;
    struct link *link = NULL;
    if (magic != WIRE_MAGIC || version != WIRE_VERSION)
        refuse(lane, "the two sides speak different versions of Plait's protocol");
    else if (target != links->site.id)
        refuse(lane, "another worker is at this address");
    else if (pl_address_parse(reader->at, reader->left, &peer) != PLAIT_OK ||
             peer.worker == links->site.id || window < WINDOW_SMALLEST)
        refuse(lane, "the greeting is damaged");
    else if (!(link = pl_link_obtain(links, &peer)) ||
             (link->state == LINK_IDLE && !pl_link_begin(link)))
        refuse(lane, "the peer has no memory left");
    if (!link || !link->connection)
        return;
    /* On a link that has a lane, this one waits: for its dialer to drop it, or for the old one to
     * retire. */
    pl_list_remove(&lane->node);
    pl_list_append(&link->connection->lanes, &lane->node);
    lane->link = link;
    lane->state = LANE_CALLED;
    lane->peer_window = window;
    if (!link->device)
        pl_link_use_device(link, lane->device);
    pl_handshake_advance(link);
}

static void hear_welcome(struct lane *lane, struct reader *reader)
{
    size_t window = pl_read(reader, 4);
    if (window < WINDOW_SMALLEST) {
        pl_handshake_lane_failed(lane, "the answer is damaged");
        return;
    }
    lane->peer_window = window;
    lane->state = LANE_ANSWERED;
    pl_handshake_advance(lane->link);
}

static void hear_refusal(struct lane *lane, const struct reader *reader)
{
    char buffer[256];
    struct text cause = pl_text(buffer, sizeof buffer);
    pl_text_add(&cause, "refused: %.*s", (int)reader->left, (const char *)reader->at);
    pl_handshake_lane_failed(lane, buffer);
}

void pl_handshake_greeting(struct lane *lane, const uint8_t *greeting, size_t size)
{
    struct reader reader = pl_reader(greeting, size);
    uint64_t kind = pl_read(&reader, 1);
    struct link *link = lane->link;
    if (kind == GREETING_HELLO && lane->state == LANE_ACCEPTED)
        hear_hello(lane, &reader);
    else if (kind == GREETING_WELCOME && lane->state == LANE_DIALED)
        hear_welcome(lane, &reader);
    else if (kind == GREETING_REFUSE && lane->state == LANE_DIALED)
        hear_refusal(lane, &reader);
    else if (kind == GREETING_START && lane->state == LANE_WELCOMING &&
             link->state == LINK_CONNECTING)
        start(link, lane);
    else if (kind == GREETING_FAREWELL && lane->state == LANE_STARTED)
        link->connection->peer_said_farewell = true;
    else if (lane->state == LANE_STARTED)
        pl_link_refuse(link, "a greeting out of turn");
    else
        pl_handshake_lane_failed(lane, "a greeting came out of turn");
}

void pl_handshake_farewell(struct link *link)
{
    struct lane *lane = link->connection->lane;
    if (link->connection->channel)
        pl_channel_acknowledge(link->connection->channel);
    if (lane->ops->greet)
        say(lane, GREETING_FAREWELL);
}

/* Dialing. Memory comes first, and alone: its silence only means a busy peer. Network paths are all
 * dialed side by side, by both sides, whenever no lane leads to their end.
 *
 * Each is dialed once even if a lane does, since only that shows whether this side can dial at all,
 * and so what a later refusal means. */
#include "link/paths.h"

#include "link/admission.h"
#include "link/call.h"
#include "link/pairs.h"
#include "link/rails.h"
#include "transport/door.h"

#define BACKOFF_LEAST (5 * MILLISECOND)
#define BACKOFF_MOST SECOND
#define SHORTAGE_DELAY (50 * MILLISECOND)
/* For a path that has never worked, while others do. */
#define BACKOFF_IDLE (60 * SECOND)

void pl_paths_close(struct connection *connection)
{
    for (size_t i = 0; i < connection->path_count; i++) {
        if (connection->paths[i].lane)
            connection->paths[i].lane->path = NULL;
        free(connection->paths[i].cause);
    }
    free(connection->paths);
    connection->paths = NULL;
    connection->path_count = 0;
}

static bool make_room(struct link *link, size_t count)
{
    pl_paths_close(link->connection);
    link->connection->paths = calloc(count + 1, sizeof(struct path));
    if (!link->connection->paths)
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "cannot be connected: no memory is left");
    return link->connection->paths;
}

static struct path *add(struct connection *connection, enum path_kind kind,
                        struct candidate candidate)
{
    struct path *path = &connection->paths[connection->path_count++];
    *path = (struct path){.candidate = candidate, .kind = kind};
    return path;
}

static struct route *add_listener(struct connection *connection, enum path_kind kind,
                                  const union socket_address *address, unsigned rail)
{
    struct path *path = add(connection, kind, (struct candidate){.transport = &pl_tcp_transport});
    path->candidate.route = (struct route){.entry = path->entry,
                                           .entry_size = pl_door_entry(address, rail, path->entry),
                                           .rail = rail};
    return &path->candidate.route;
}

static void find_routes(const struct link *link, struct routes *routes)
{
    struct address peer = pl_address_view(pl_link_address(link));
    struct address own = link->links->address;
    /* A worker that calls its own listener needs a lane with two ends. */
    if (link->call)
        own.worker = 0;
    pl_routes_find(link->links->site.inventory, &own, &peer, routes);
}

bool pl_paths_open(struct link *link, const union socket_address *door, const struct device *device,
                   unsigned rail)
{
    size_t streams = 1 + pl_setting(&link->links->site, SETTING_TCP_STREAMS);
    struct routes routes;
    find_routes(link, &routes);
    /* A call's answer comes only once. Otherwise pl_paths_dial tries again. */
    if (routes.shortage && link->connection->paths) {
        plait_status status = pl_routes_fail(&routes);
        pl_link_fail(link, status, "cannot be connected: %s", plait_last_error());
    }
    if (routes.shortage || !make_room(link, routes.usable * streams + 1))
        return false;
    for (size_t i = 0; i < routes.usable; i++) {
        const struct transport_class *transport = routes.list[i].transport;
        enum path_kind kind = routes.list[i].route.device->card ? PATH_CARD
                              : transport->is_network           ? PATH_NETWORK
                                                                : PATH_MEMORY;
        if (kind == PATH_CARD && !pl_link_leads(link))
            continue;
        for (unsigned stream = 0; stream < (kind == PATH_NETWORK ? streams : 1); stream++) {
            struct path *path = add(link->connection, kind, routes.list[i]);
            path->stream = stream;
            path->proven = kind == PATH_NETWORK && routes.distance <= SAME_NETWORK_STACK;
        }
    }
    if (door)
        add_listener(link->connection, PATH_DOOR, door, rail)->device = device;
    return true;
}

bool pl_paths_open_call(struct link *link, const union socket_address *addresses, size_t count)
{
    if (!make_room(link, count))
        return false;
    for (size_t i = 0; i < count; i++)
        add_listener(link->connection, PATH_CALL, &addresses[i], RAIL_NONE);
    return true;
}

enum outcome pl_paths_outcome(plait_status status)
{
    if (status == PLAIT_ERR_PEER_LOST || status == PLAIT_ERR_PEER_CLOSED)
        return DIAL_FAILED;
    return status == PLAIT_ERR_UNREACHABLE ? DIAL_REFUSED : DIAL_UNFIT;
}

static void note(const struct link *link, struct path *path, enum outcome outcome,
                 const char *cause)
{
    path->outcome = outcome;
    free(path->cause);
    path->cause = cause ? strdup(cause) : NULL;
    if (outcome == DIAL_WORKED || !cause)
        return;
    char buffer[512];
    struct text text = pl_text(buffer, sizeof buffer);
    pl_route_explain(&path->candidate, cause, &text);
    pl_log(&link->links->site.log, LOG_DEBUG, "dialing " PEER_FORMAT ": %s", pl_link_peer(link),
           buffer);
}

void pl_paths_settle(struct lane *lane, enum outcome outcome, const char *cause)
{
    struct path *path = lane->path;
    if (!path)
        return;
    note(lane->link, path, outcome, cause);
    path->proven |= path->kind == PATH_NETWORK && lane->reached && !pl_path_is_hopeless(path);
    path->proven |= path->kind == PATH_CARD && outcome == DIAL_WORKED;
    path->lane = NULL;
    lane->path = NULL;
}

static void dial(struct link *link, struct path *path, uint64_t now)
{
    struct connection *connection = link->connection;
    bool is_spare = pl_rails_main(connection) && !path->proven &&
                    (path->kind != PATH_DOOR || pl_path_is_hopeless(path));
    path->backoff = is_spare ? pl_min(pl_max(2 * path->backoff, BACKOFF_MOST), BACKOFF_IDLE)
                             : pl_min(pl_max(2 * path->backoff, BACKOFF_LEAST), BACKOFF_MOST);
    path->due = now + path->backoff;

    const struct transport_class *transport = path->candidate.transport;
    struct lane *lane = path->kind == PATH_DOOR ? pl_link_find_lane(link, LANE_PARKED) : NULL;
    plait_status status = lane ? PLAIT_OK
                               : transport->dial(link->links->transports[transport->id],
                                                 &path->candidate.route, &lane);
    if (status != PLAIT_OK) {
        note(link, path, path->kind == PATH_MEMORY ? DIAL_UNFIT : pl_paths_outcome(status),
             plait_last_error());
        return;
    }
    connection->should_retire |= link->state == LINK_CONNECTING && !link->wanted;
    /* A dial that nobody here wants may only join the peer's session. If it could begin one, two
     * sides that each had said WELCOME would go on reviving each other's links. */
    lane->peer.session = link->outlet || !link->wanted ? connection->peer_session : 0;
    path->lane = lane;
    lane->path = path;
    lane->link = link;
    lane->id = 2 * ++connection->dials + pl_link_leads(link);
    lane->stream = path->stream;
    lane->state = LANE_DIALED;
    lane->patience = LANE_PATIENCE;
    pl_list_remove(&lane->node);
    pl_list_append(&connection->lanes, &lane->node);
    if (path->kind == PATH_CALL)
        pl_call_dialed(lane);
    else if (path->kind == PATH_CARD)
        pl_pairs_dialed(lane, path->candidate.route.rail);
    else if (lane->ops->greet)
        pl_admission_knock(lane);
    else
        pl_handshake_start(lane);
}

static bool may_dial(struct link *link)
{
    const struct connection *connection = link->connection;
    if (link->state >= LINK_RETIRED || connection->lane || connection->parting)
        return false;
    if (link->state != LINK_CONNECTING)
        return link->state == LINK_CONNECTED || !pl_rails_main(connection);
    /* While the peer is dialing, it is left to the peer. */
    LIST_EACH (node, &connection->lanes) {
        const struct lane *lane = pl_lane_at(node);
        if (lane->state != LANE_PARKED &&
            (!lane->path || lane->path->kind == PATH_MEMORY || lane->path->kind == PATH_CALL))
            return false;
    }
    /* After a WELCOME the peer counts on this session, and only a dial shows that it is just busy.
     */
    return link->wanted || connection->welcomed;
}

static bool is_needed(const struct link *link, const struct path *path)
{
    if (path->lane || (path->kind == PATH_CARD && pl_list_empty(&link->connection->started)))
        return false;
    /* Memory is the first path. A peer that has said "later" there is not tried another way. */
    const struct path *first = link->connection->paths;
    if (link->state == LINK_CONNECTING)
        return !pl_path_is_hopeless(path) &&
               (path == first || first->kind != PATH_MEMORY || first->outcome != DIAL_FAILED);
    if (path->kind == PATH_NETWORK && path->outcome == DIAL_UNTRIED && !path->proven)
        return true;
    return path->kind != PATH_MEMORY &&
           !pl_rails_lead_to(link->connection, path->candidate.route.rail, path->stream);
}

uint64_t pl_paths_dial(struct link *link)
{
    struct connection *connection = link->connection;
    if (may_dial(link) && connection->path_count == 0 && !connection->paths &&
        pl_link_address(link) && !pl_paths_open(link, NULL, NULL, RAIL_NONE) &&
        !pl_link_failed(link))
        return pl_sys_now() + SHORTAGE_DELAY;
    uint64_t now = pl_sys_now();
    while (may_dial(link)) {
        struct path *next = NULL;
        for (size_t i = 0; i < connection->path_count; i++) {
            struct path *path = &connection->paths[i];
            if (is_needed(link, path) && (!next || path->due < next->due))
                next = path;
        }
        if (!next || next->due > now)
            return next ? next->due : UINT64_MAX;
        dial(link, next, now);
    }
    return UINT64_MAX;
}

/* Lanes that die as soon as they are made do not start the back-off over. */
void pl_paths_revive(struct link *link, unsigned rail, bool revoked)
{
    struct connection *connection = link->connection;
    bool none_left = pl_list_empty(&connection->started);
    uint64_t now = pl_sys_now();
    for (size_t i = 0; i < connection->path_count; i++) {
        struct path *path = &connection->paths[i];
        if (!none_left && path->candidate.route.rail != rail)
            continue;
        /* Only a dial that ends after the loss is evidence. */
        if (path->proven)
            path->outcome = DIAL_UNTRIED;
        else if (path->outcome == DIAL_REFUSED)
            path->outcome = DIAL_FAILED;
        if ((revoked && path->kind == PATH_CARD) || path->due + BACKOFF_MOST < now ||
            path->backoff > BACKOFF_MOST)
            path->backoff = 0;
        path->due = none_left || path->backoff == 0 ? now : pl_min(path->due, now + BACKOFF_MOST);
    }
}

bool pl_paths_await_cards(const struct connection *connection)
{
    for (size_t i = 0; i < connection->path_count; i++)
        if (connection->paths[i].kind == PATH_CARD && connection->paths[i].outcome == DIAL_UNTRIED)
            return true;
    return false;
}

void pl_paths_explain(const struct link *link, struct text *text)
{
    const struct connection *connection = link->connection;
    for (size_t i = 0; i < connection->path_count; i++) {
        const struct path *path = &connection->paths[i];
        if (path->stream == 0 && (path->cause || path->lane))
            pl_route_explain(&path->candidate, path->cause ? path->cause : "no answer came", text);
    }
    if (!pl_link_address(link) || link->outlet)
        return;
    struct routes routes;
    find_routes(link, &routes);
    pl_routes_explain_rejected(&routes, text);
}

void pl_paths_explain_detour(const struct link *link, struct text *text)
{
    const struct connection *connection = link->connection;
    if (!pl_link_address(link) || pl_link_failed(link))
        return;
    if (connection && connection->lane) {
        if (connection->lane->hindrance)
            pl_text_add(text, "large messages may be copied twice: %s",
                        connection->lane->hindrance);
        return;
    }
    struct routes routes;
    find_routes(link, &routes);
    const struct candidate *shm = routes.list;
    while (shm < routes.list + routes.count && shm->transport != &pl_shm_transport)
        shm++;
    if (shm == routes.list + routes.count || routes.distance == SAME_WORKER)
        return;
    const char *reason = shm->route.reason;
    for (size_t i = 0; connection && i < connection->path_count && !reason; i++)
        if (connection->paths[i].kind == PATH_MEMORY)
            reason = connection->paths[i].cause;
    if (reason || link->outlet)
        pl_text_add(text, "shared memory is not used: %s",
                    reason ? reason : "the peer chose the network, and its endpoint says why");
}

/* NULL if a lane leads to the route's end. */
static const char *why_unused(const struct connection *connection, const struct candidate *wanted)
{
    if (wanted->route.reason)
        return wanted->route.reason;
    if (connection->lane)
        return wanted->transport == connection->lane->device->transport ? NULL : "memory is faster";
    if (wanted->transport->is_network && pl_rails_lead_to(connection, wanted->route.rail, 0))
        return NULL;
    for (size_t i = 0; i < connection->path_count; i++) {
        const struct path *path = &connection->paths[i];
        if (path->candidate.route.entry == wanted->route.entry && (path->cause || path->lane))
            return path->cause ? path->cause : "no answer came";
    }
    return "this side has not dialed it";
}

const char *pl_paths_rejected(const struct link *link, size_t index, struct candidate *candidate)
{
    if (!link->connection || !pl_link_address(link) || pl_link_failed(link))
        return NULL;
    struct routes routes;
    find_routes(link, &routes);
    for (size_t i = 0; i < routes.count; i++) {
        *candidate = routes.list[i];
        const char *reason = why_unused(link->connection, candidate);
        if (reason && index-- == 0)
            return reason;
    }
    return NULL;
}

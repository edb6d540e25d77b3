/* From dialing or accepting to a started lane. First connect, a further rail and reconnect are the
 * same steps: on each lane, once it has been admitted, the dialer says HELLO, the acceptor WELCOME,
 * and the dialer START.
 *
 * Either side may dial, on several routes, at any time. The follower answers everything at once, so
 * it is the leader's WELCOME or START that decides: it grants one memory lane, or else network
 * lanes, of which no two are twins.
 *
 * A session is one side's number for one life of the link, and a worker's numbers only rise. So a
 * greeting with a lower one is stale, and a higher one proves that the peer has started over. */
#include "link/admission.h"
#include "link/call.h"
#include "link/channel.h"
#include "link/greeting.h"
#include "link/pairs.h"
#include "link/paths.h"
#include "link/rails.h"

enum { LANES_MAX = 512 };

static const char session_ended[] = "the peer has given up the link";

static bool open_link(struct link *link, struct lane *lane)
{
    struct connection *connection = link->connection;
    if (!lane->outlet && !(connection->channel = pl_channel_open(link, lane->peer.window))) {
        pl_link_fail(link, PLAIT_ERR_NO_MEMORY, "cannot be connected: no memory is left");
        return false;
    }
    /* A lane that the peer dialed is left to the peer, which may be a step ahead of this side. */
    LIST_EACH (node, &connection->lanes) {
        struct lane *other = pl_lane_at(node);
        bool joins = !lane->outlet && !other->outlet && other->state != LANE_PARKED;
        if (!joins && other->state != LANE_CALLED && other->state != LANE_ACCEPTED)
            pl_link_close_lane(other);
    }
    if (lane->outlet) {
        connection->lane = lane;
        pl_paths_close(connection);
    }
    link->outlet = lane->outlet ? lane->outlet : pl_channel_outlet(connection->channel);
    link->state = LINK_CONNECTED;
    /* A worker does not greet itself. */
    connection->peer_is_full = lane->ops->greet ? lane->peer.full : connection->began_full;
    if (connection->channel)
        pl_pairs_open(link);
    pl_link_use_device(link, connection->pairs.in_use
                                 ? pl_inventory_find(lane->site->inventory, TRANSPORT_VERBS)
                                 : lane->device);
    pl_link_counters(link)[LINKS_OPENED]++;
    return true;
}

void pl_handshake_start(struct lane *lane)
{
    struct link *link = lane->link;
    pl_paths_settle(lane, DIAL_WORKED, NULL);
    pl_list_remove(&lane->node);
    if (link->state == LINK_CONNECTING && !open_link(link, lane)) {
        pl_link_close_lane(lane);
        return;
    }
    lane->state = LANE_STARTED;
    if (lane->ops->start)
        lane->ops->start(lane);
    pl_rails_add(lane);
}

/* A network lane that this side has granted between the same two interfaces, or NULL. */
static struct lane *find_twin(const struct connection *connection, const struct lane *lane)
{
    struct lane *started = pl_rails_twin(connection, lane);
    if (started)
        return started;
    LIST_EACH (node, &connection->lanes)
        if (pl_lane_at(node)->state == LANE_WELCOMING && pl_lanes_are_twins(pl_lane_at(node), lane))
            return pl_lane_at(node);
    return NULL;
}

static void turn_away(struct lane *lane, enum refusal refusal, const char *sentence)
{
    pl_link_review(lane->link);
    pl_paths_settle(lane, refusal == REFUSAL_TWIN ? DIAL_WORKED : DIAL_FAILED, sentence);
    if (lane->state == LANE_CALLED)
        pl_greet_refuse(lane, refusal, sentence);
    else
        pl_link_close_lane(lane);
}

static void grant(struct lane *lane)
{
    if (lane->state == LANE_ANSWERED) {
        pl_greet(lane, GREETING_START);
        pl_handshake_start(lane);
    } else {
        pl_greet_welcome(lane);
        lane->state = LANE_WELCOMING;
        lane->link->connection->welcomed |= !lane->outlet;
    }
}

/* Decides on a lane that has had HELLO or WELCOME. Returns false if it has to wait. */
static bool decide(struct link *link, struct lane *lane)
{
    struct connection *connection = link->connection;
    bool leads = pl_link_leads(link);
    if (lane->peer.session < connection->peer_session ||
        (lane->joins && lane->joins != connection->session)) {
        turn_away(lane, REFUSAL_GONE, session_ended);
        return true;
    }
    if (link->outlet && lane->peer.session > connection->peer_session) {
        pl_verdict_part(link, PARTING_LINK_ENDED);
        return false;
    }
    connection->peer_session = lane->peer.session;
    const struct lane *welcoming = pl_link_find_lane(link, LANE_WELCOMING);
    if (leads && welcoming && welcoming->outlet)
        return false;
    struct lane *twin = leads && !lane->outlet ? find_twin(connection, lane) : NULL;
    if (lane->outlet && (link->outlet || (leads && connection->welcomed))) {
        turn_away(lane, REFUSAL_UNFIT, "the link is on the network already");
    } else if (twin) {
        /* The peer may be dialing because it knows the twin to be dead. */
        pl_greet(twin, GREETING_PING);
        turn_away(lane, REFUSAL_TWIN, "there is such a lane already");
    } else {
        grant(lane);
    }
    return true;
}

static bool decide_one(struct link *link)
{
    struct connection *connection = link->connection;
    LIST_EACH (node, &connection->lanes) {
        struct lane *lane = pl_lane_at(node);
        if (link->state >= LINK_RETIRED || connection->lane || connection->parting)
            return false;
        if (lane->state == LANE_WELCOMING && lane->peer.session < connection->peer_session) {
            turn_away(lane, REFUSAL_GONE, session_ended);
            return true;
        }
        if ((lane->state == LANE_CALLED || lane->state == LANE_ANSWERED) && decide(link, lane))
            return true;
    }
    return false;
}

/* Beside a memory lane, and on a link that is ending, a lane waits: for its dialer to drop it, or
 * for the link's next life. */
void pl_handshake_advance(struct link *link)
{
    while (decide_one(link))
        continue;
}

static void drop(struct lane *lane, enum outcome outcome, const char *cause)
{
    if (lane->link)
        pl_link_review(lane->link);
    else
        pl_log(&lane->site->log, LOG_DEBUG, "a connection ended before its greeting: %s", cause);
    pl_paths_settle(lane, outcome, cause);
    lane->broken = true;
    pl_link_close_lane(lane);
}

void pl_handshake_lane_failed(struct lane *lane, plait_status status, const char *cause)
{
    struct link *link = lane->link;
    if (link && link->call)
        pl_call_lane_failed(lane, status, cause);
    if (link && link->state == LINK_CONNECTING && lane->state == LANE_WELCOMING)
        pl_verdict_note_end(lane, status);
    drop(lane, lane->outlet ? DIAL_UNFIT : pl_paths_outcome(status), cause);
}

void pl_handshake_accepted(struct lane *lane)
{
    struct links *links = pl_lane_links(lane);
    lane->state = LANE_ACCEPTED;
    if (links->closing)
        pl_link_close_lane(lane);
    else
        pl_strangers_add(lane);
}

/* The link that a HELLO is for. Otherwise the lane is refused. */
static struct link *link_for(struct lane *lane, const struct hello *hello)
{
    struct links *links = pl_lane_links(lane);
    struct link *link = pl_link_find(links, lane->admission.name);
    const uint8_t *known = link ? pl_link_address(link) : NULL;
    bool is_others = known && pl_address_view(known).worker != hello->address.worker;
    if (is_others || (!link && lane->admission.name & CALL_ID) ||
        (hello->joins && !(link && link->connection))) {
        pl_greet_refuse(lane, REFUSAL_GONE, session_ended);
        return NULL;
    }
    const struct connection *connection = link ? link->connection : NULL;
    if (connection &&
        pl_list_count(&connection->lanes) + pl_list_count(&connection->started) >= LANES_MAX) {
        pl_greet_refuse(lane, REFUSAL_LATER, "the link has 512 lanes already");
        return NULL;
    }
    if (!link)
        link = pl_link_create(links, hello->address.worker, &hello->address);
    if (link && (pl_link_address(link) || pl_call_overtaken(link, &hello->address)) &&
        (link->connection || pl_link_begin(link)))
        return link;
    pl_greet_refuse(lane, REFUSAL_LATER, "the peer has no memory left");
    return NULL;
}

static void hear_hello(struct lane *lane, struct reader *reader)
{
    struct hello hello;
    const char *fault = pl_greeting_hello(lane, reader, &hello);
    if (!fault && !lane->device)
        fault = "the peer's settings leave this address out";
    if (fault) {
        pl_greet_refuse(lane, REFUSAL_UNFIT, fault);
        return;
    }
    struct link *link = link_for(lane, &hello);
    if (!link)
        return;
    pl_list_remove(&lane->node);
    pl_list_append(&link->connection->lanes, &lane->node);
    lane->link = link;
    lane->listener = NULL;
    lane->state = LANE_CALLED;
    lane->id = hello.lane;
    lane->stream = hello.stream;
    lane->peer = hello.terms;
    lane->joins = hello.joins;
    lane->patience = LANE_PATIENCE;
    if (!link->thresholds)
        pl_link_use_device(link, lane->device);
    pl_handshake_advance(link);
}

static void hear_welcome(struct lane *lane, struct reader *reader)
{
    const char *fault = pl_greeting_welcome(reader, &lane->peer);
    if (fault) {
        drop(lane, DIAL_UNFIT, fault);
        return;
    }
    lane->state = LANE_ANSWERED;
    pl_handshake_advance(lane->link);
}

/* A dial from before the link had opened may be a life behind. */
static void hear_gone(const struct lane *lane)
{
    struct link *link = lane->link;
    struct connection *connection = link->connection;
    if (lane->peer.session && lane->peer.session != connection->peer_session)
        return;
    if (!link->outlet && lane->peer.session)
        connection->welcomed = false;
    if ((link->outlet || link->call) && !connection->lane)
        pl_verdict_part(link, link->call ? PARTING_CALL_CLOSED : PARTING_LINK_ENDED);
}

static void hear_refusal(struct lane *lane, struct reader *reader)
{
    uint64_t refusal = pl_read(reader, 1);
    /* Only the peer may speak of the link. */
    if (lane->admission.stage == ADMISSION_KNOCKED &&
        (refusal == REFUSAL_GONE || refusal == REFUSAL_TWIN))
        refusal = REFUSAL_UNFIT;
    char buffer[REFUSAL_MAX];
    struct text cause = pl_text(buffer, sizeof buffer);
    pl_text_add(&cause, "%s: %.*s", refusal == REFUSAL_REJECTED ? "rejected the call" : "refused",
                (int)reader->left, (const char *)reader->at);
    struct link *link = lane->link;
    if (refusal == REFUSAL_REJECTED && lane->state == LANE_CALLING)
        pl_link_fail(link, PLAIT_ERR_REJECTED, "%s", buffer);
    if (refusal == REFUSAL_TWIN)
        link->connection->outage.length = 0;
    if (refusal == REFUSAL_GONE)
        hear_gone(lane);
    drop(lane,
         refusal == REFUSAL_TWIN                               ? DIAL_WORKED
         : refusal == REFUSAL_STRANGER                         ? DIAL_REFUSED
         : refusal == REFUSAL_GONE || refusal == REFUSAL_LATER ? DIAL_FAILED
                                                               : DIAL_UNFIT,
         buffer);
}

static void hear_farewell(struct lane *lane, struct reader *reader)
{
    struct link *link = lane->link;
    uint64_t parting = pl_read(reader, 1);
    uint64_t received = pl_read(reader, 8);
    if (link->connection->channel)
        pl_channel_hear(lane, &(struct packet){.acknowledged = received, .credit = received});
    bool known = parting == PARTING_WORKER_CLOSED || parting == PARTING_CALL_CLOSED;
    pl_verdict_part(link, known ? (enum parting)parting : PARTING_LINK_ENDED);
}

/* Each of these three returns false if the greeting is out of turn. */
static bool hear_as_acceptor(struct lane *lane, uint64_t kind, struct reader *reader)
{
    /* The socket of an accepted call has a link already, which may be about to lose it. */
    if (lane->link)
        pl_link_review(lane->link);
    if (kind == GREETING_KNOCK && lane->admission.stage == ADMISSION_NONE)
        pl_admission_hear_knock(lane, reader);
    else if (kind == GREETING_HELLO)
        hear_hello(lane, reader);
    else if (kind == GREETING_CALL && lane->listener)
        pl_listener_hear(lane, reader);
    else if (kind == GREETING_CALL)
        pl_greet_refuse(lane, REFUSAL_UNFIT, pl_greeting_no_listener);
    else
        return false;
    return true;
}

static bool hear_as_dialer(struct lane *lane, uint64_t kind, struct reader *reader)
{
    const char *fault = NULL;
    if (kind == GREETING_REFUSE)
        hear_refusal(lane, reader);
    else if (lane->admission.stage == ADMISSION_KNOCKED)
        fault = kind == GREETING_CHALLENGE ? pl_admission_hear_challenge(lane, reader)
                                           : pl_greeting_out_of_turn;
    else if (kind == GREETING_ACCEPT && lane->state == LANE_CALLING)
        pl_call_hear_accept(lane, reader);
    else if (kind == GREETING_WELCOME && lane->state == LANE_DIALED)
        hear_welcome(lane, reader);
    else
        return false;
    if (fault)
        drop(lane, DIAL_UNFIT, fault);
    return true;
}

static bool hear(struct lane *lane, uint64_t kind, struct reader *reader)
{
    enum lane_state state = lane->state;
    if (state == LANE_ACCEPTED)
        return hear_as_acceptor(lane, kind, reader);
    if (state == LANE_DIALED || state == LANE_CALLING)
        return hear_as_dialer(lane, kind, reader);
    if (kind == GREETING_START && state == LANE_WELCOMING && lane->link->state < LINK_RETIRED)
        pl_handshake_start(lane);
    else if (kind == GREETING_FAREWELL && state == LANE_STARTED)
        hear_farewell(lane, reader);
    else if (kind == GREETING_PAIRS && state == LANE_STARTED)
        pl_pairs_hear(lane->link, reader);
    else
        return false;
    return true;
}

void pl_handshake_greeting(struct lane *lane, const uint8_t *greeting, size_t size)
{
    struct reader reader = pl_reader(greeting, size);
    uint64_t kind = pl_read(&reader, 1);
    if ((kind == GREETING_PING && lane->link) || hear(lane, kind, &reader))
        return;
    if (lane->state == LANE_STARTED)
        pl_link_refuse(lane->link, "a greeting out of turn");
    else
        drop(lane, DIAL_UNFIT, pl_greeting_out_of_turn);
}

/* Bonds: opening and closing endpoints, and what a peer's failure has to do to them.
 *
 * The sides of an unpaired bond open, close and abort endpoints as they like, so their link retires
 * and returns at any moment. A paired bond is closed by agreement: a side that ends its stream has
 * flushed, so the other, once it has read that end, may close with anything still in flight. */
#include "sim/model.h"

#include "sim/faults.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* Long enough for the peer timeout, after a window probe at its longest back-off. */
#define VERDICT_TIME (180 * SECOND)

static void trace(const struct side *side, const char *what)
{
    TRACE("%c: %s on bond %u", side->actor->process.name, what, side->bond->index);
}

/* Closing. */

static void let_go(struct side *side, enum side_state state)
{
    plait_key_close(side->key);
    side->key = NULL;
    side->endpoint = NULL;
    side->state = state;
    side->retired |= side->bond->paired;
}

/* A side that cannot dial has no way to ask for a farewell that was lost. */
bool side_is_hung_up_on(const struct side *side, plait_status status)
{
    return side->bond->by_call && side->other->opened && !side->other->endpoint &&
           (status == PLAIT_ERR_PEER_CLOSED ||
            (status == PLAIT_ERR_PEER_LOST && side->actor->process.host->mute));
}

static void closed(struct operation *operation, plait_status status)
{
    struct side *side = operation->side;
    if (!side_is_hung_up_on(side, status))
        operation_expect_success(operation, status);
    side->state = SIDE_CLOSED;
    if (side->bond->by_call)
        side_review(side->other);
}

void side_close(struct side *side)
{
    plait_endpoint *endpoint = side->endpoint;
    struct operation *operation = operation_open(side->actor, side, "close", closed);
    let_go(side, SIDE_CLOSING);
    operation_started(operation,
                      plait_endpoint_close(endpoint, PLAIT_FOREVER, &operation->request));
}

void side_abort(struct side *side)
{
    trace(side, "aborts");
    LIST_EACH (node, &world.operations) {
        struct operation *operation = operation_at(node);
        if (operation->side != side)
            continue;
        operation->aborted = true;
        if (operation->message && !operation->waits) {
            operation->message->optional = true;
            message_review(operation->message);
        }
    }
    access_doubt(side);
    side->was_aborted = true;
    side->opened = side->actor->last_abort = ++world.count;
    plait_endpoint_abort(side->endpoint);
    let_go(side, SIDE_CLOSED);
}

static void close_if_due(void *subject)
{
    struct side *side = subject;
    /* To hang up would fail the sends that the other's close still waits for. */
    bool is_early =
        side->bond->by_call && side->other->ends_by_closing && side->other->state != SIDE_CLOSED;
    bool may_end =
        side->bond->fate != SOUND || side->ends_by_closing || (side->stream_ended && !is_early);
    if (side->endpoint && (!side->bond->paired || (side->stream_over && may_end)))
        side_close(side);
}

void side_review(struct side *side)
{
    chore_soon(side->actor, close_if_due, side);
}

static void failed(plait_endpoint *endpoint, plait_status status, const char *error, void *subject)
{
    struct side *side = subject;
    TRACE("%c: bond %u fails: %s", side->actor->process.name, side->bond->index, error);
    bond_hear_error(side, error);
    REQUIRE(side->state == SIDE_OPEN && endpoint == side->endpoint,
            "an error callback runs again, or for an endpoint that is closed");
    REQUIRE(side->actor->leaving || (side->bond->fate != SOUND && is_peer_failure(status)) ||
                side_is_hung_up_on(side, status),
            "%c's endpoint of bond %u fails: %s", side->actor->process.name, side->bond->index,
            error);
    LIST_EACH (node, &world.operations)
        REQUIRE(operation_at(node)->side != side || !operation_at(node)->memory.data ||
                    operation_at(node)->waits || operation_at(node)->message,
                "an error callback runs before a %s has ended", operation_at(node)->name);
    side->state = SIDE_FAILED;
    world.progressed = kernel.now;
    side_review(side);
}

static void wind_down_side(void *subject)
{
    struct side *side = subject;
    if (!side->endpoint || side->bond->fate != SOUND)
        return;
    if (!side->bond->paired)
        side_close(side);
    else if (!side->ends_by_closing)
        flush_then_end_stream(side);
}

void bond_wind_down(struct bond *bond)
{
    if (bond->winding)
        return;
    bond->winding = true;
    for (size_t i = 0; i < 2; i++) {
        bond->sides[i].retired |= !bond->paired;
        if (bond->sides[i].endpoint)
            chore_soon(bond->sides[i].actor, wind_down_side, &bond->sides[i]);
    }
}

bool bond_is_over(const struct bond *bond)
{
    for (size_t i = 0; i < 2; i++) {
        const struct side *side = &bond->sides[i];
        if (!side->actor->leaving && (side->state != SIDE_CLOSED || !side->retired))
            return false;
    }
    return true;
}

/* Failing. */

static void watch(void *subject)
{
    struct side *side = subject;
    if (side->bond->paired)
        close_if_due(side);
    else if (side->state == SIDE_OPEN)
        tag_watch(side);
}

/* A link that has outlived an outage works, but a stream may have lost its partner. */
static void stop_waiting(void *subject)
{
    struct side *side = subject;
    if (side->endpoint)
        (side->bond->paired ? side_abort : side_close)(side);
}

void bond_doom(struct bond *bond, enum fate fate)
{
    bond->fate = fate > bond->fate ? fate : bond->fate;
    world.has_doom = true;
    for (size_t i = 0; i < 2; i++) {
        struct side *side = &bond->sides[i];
        side->retired = true;
        chore_soon(side->actor, watch, side);
        if (fate == UNCERTAIN)
            chore_add(side->actor, VERDICT_TIME, stop_waiting, side);
    }
    LIST_EACH (node, &world.messages)
        message_review(message_at(node));
}

void bond_hear_error(struct side *side, const char *error)
{
    struct bond *bond = side->bond;
    if (bond->by_call && side == bond->sides && bond->fate == SOUND &&
        faults_healed() >= bond->call_time && strstr(error, "before it was answered"))
        bond_doom(bond, DOOMED);
}

void side_check_lanes(void *subject)
{
    const struct side *side = subject;
    plait_lane_info lane = {.struct_size = sizeof lane};
    if (side->state != SIDE_OPEN || side->bond->fate != SOUND)
        return;
    for (size_t i = 0; plait_endpoint_query_lane(side->endpoint, i, &lane) == PLAIT_OK; i++)
        REQUIRE(lane.state != PLAIT_LANE_IS_DOWN || faults_have_doomed(lane.device),
                "%c's lane on %s of bond %u has not come back: %s", side->actor->process.name,
                lane.device, side->bond->index, lane.cause);
}

/* Opening. */

static plait_endpoint_options options_for(struct side *side)
{
    return (plait_endpoint_options){
        .struct_size = sizeof(plait_endpoint_options), .on_error = failed, .user_data = side};
}

static void opened(struct side *side, plait_status status)
{
    plait_endpoint_info info = {.struct_size = sizeof info};
    trace(side, "opens an endpoint");
    REQUIRE(status == PLAIT_OK && plait_endpoint_query(side->endpoint, &info) == PLAIT_OK, "%s",
            plait_last_error());
    side->peer = info.peer;
    side->state = SIDE_OPEN;
    side->opened = ++world.count;
    if (side->bond->paired)
        stream_read(side);
    if (side->bond->winding)
        wind_down_side(side);
}

static plait_status call(struct side *side, const plait_endpoint_options *options)
{
    const struct actor *server = side->other->actor;
    unsigned rail = (unsigned)below(network.rail_count);
    rail = (rail + faults_doom_rail(rail)) % network.rail_count;
    struct place place = place_of(server->process.host, rail);
    bool v4 = place_is_ipv4(&place);
    char ip[INET6_ADDRSTRLEN];
    char address[PLAIT_SOCKET_TEXT_MAX];
    inet_ntop(v4 ? AF_INET : AF_INET6, place.ip + (v4 ? 12 : 0), ip, sizeof ip);
    snprintf(address, sizeof address, "%s%s%s:%u", v4 ? "" : "[", ip, v4 ? "" : "]",
             LISTENER_PORT + server->index);
    side->bond->call_time = kernel.now;
    if (side->bond->refused)
        bond_doom(side->bond, DOOMED);
    return plait_endpoint_connect(side->actor->worker, address, &side->bond->index,
                                  sizeof side->bond->index, options, &side->endpoint);
}

void side_open(void *subject)
{
    struct side *side = subject;
    plait_endpoint_options options = options_for(side);
    if (side->retired || side->state != SIDE_CLOSED)
        return;
    opened(side, side->bond->by_call
                     ? call(side, &options)
                     : plait_endpoint_open(side->actor->worker, side->other->actor->address,
                                           PLAIT_ADDRESS_MAX, &options, &side->endpoint));
}

static void answer(void *subject)
{
    struct bond *bond = subject;
    struct side *side = &bond->sides[1];
    plait_endpoint_options options = options_for(side);
    plait_call *taken = bond->call;
    bond->call = NULL;
    if (bond->refused) {
        trace(side, "rejects");
        plait_call_reject(taken, "by the seed");
        return;
    }
    opened(side, plait_call_accept(side->actor->worker, taken, &options, &side->endpoint));
    if (bond->fate == UNCERTAIN)
        chore_add(side->actor, VERDICT_TIME, stop_waiting, side);
}

void bond_take_call(plait_listener *listener, plait_call *call, void *actor)
{
    (void)listener;
    plait_call_info info = {.struct_size = sizeof info};
    unsigned index;
    REQUIRE(plait_call_query(call, &info) == PLAIT_OK && info.data_size == sizeof index,
            "a call has lost its data");
    memcpy(&index, info.data, sizeof index);
    REQUIRE(index < world.bond_count, "a call comes that was never made");
    struct bond *bond = &world.bonds[index];
    trace(&bond->sides[1], "is called");
    REQUIRE(bond->by_call && bond->sides[1].actor == actor &&
                info.client == bond->sides[0].actor->id,
            "bond %u's call is damaged", index);
    /* A client that has not heard of its rejection may ask again. */
    REQUIRE(!bond->called || bond->fate != SOUND, "bond %u's call comes twice", index);
    if (bond->called) {
        plait_call_reject(call, "twice");
        return;
    }
    bond->called = true;
    bond->call = call;
    chore_add(actor, one_in(16) ? spread(MILLISECOND, 60 * SECOND) : 0, answer, bond);
}

/* A reply needs no endpoint, and so may outlast them. */
static bool has_replies(const struct bond *bond)
{
    LIST_EACH (node, &world.messages)
        if (message_at(node)->from->bond == bond && message_at(node)->sending)
            return true;
    return false;
}

/* Endpoints by address share a link and their numbers, so two actors have one such bond at a time,
 * and no more after one that has failed. */
static bool shares_link(const struct actor *first, const struct actor *second)
{
    for (size_t i = 0; i < world.bond_count; i++) {
        const struct bond *bond = &world.bonds[i];
        const struct actor *a = bond->sides[0].actor;
        const struct actor *b = bond->sides[1].actor;
        if (!bond->by_call && ((a == first && b == second) || (a == second && b == first)) &&
            (!bond_is_over(bond) || bond->fate != SOUND || has_replies(bond)))
            return true;
    }
    return false;
}

void bond_open(struct actor *first, struct actor *second)
{
    bool by_call = one_in(4) || shares_link(first, second);
    if (world.bond_count == BONDS_MAX || (by_call && first->process.host->mute))
        return;
    struct bond *bond = &world.bonds[world.bond_count];
    *bond = (struct bond){.index = (unsigned)world.bond_count++, .by_call = by_call};
    /* A host that cannot dial depends on its peer to want the link too. */
    bond->paired = by_call || first->process.host->mute || second->process.host->mute || one_in(3);
    bond->refused = by_call && one_in(12);
    TRACE("bond %u: %c and %c%s%s", bond->index, first->process.name, second->process.name,
          by_call ? ", by call" : "", bond->paired ? ", paired" : "");
    for (size_t i = 0; i < 2; i++) {
        struct side *side = &bond->sides[i];
        side->bond = bond;
        side->actor = i ? second : first;
        side->other = &bond->sides[1 - i];
        side->peer = by_call ? 0 : (i ? first : second)->id;
        side->stream = noise();
        if (i == 0 || (!by_call && (bond->paired || one_in(2))))
            chore_soon(side->actor, side_open, side);
    }
    if (one_in(2))
        bond->sides[below(2)].ends_by_closing = true;
}

/* Peers that die, and peers that only look dead. */
#include "support/support.h"

#include <stdlib.h>

static const struct message small = {.tag = 1, .size = 8};

enum { NAMED_RECEIVE, SYNCHRONOUS_SEND, LARGE_SEND, FLUSH, PENDING_KINDS };

struct pending {
    struct transfer *transfers[PENDING_KINDS];
};

/* One of each operation that cannot end without the peer. */
static struct pending start_each_kind(struct role *me, plait_endpoint *endpoint)
{
    struct pending pending;
    pending.transfers[NAMED_RECEIVE] = start_receive(me, endpoint, 50, PLAIT_TAG_EXACT, 8);
    pending.transfers[SYNCHRONOUS_SEND] =
        start_send(endpoint, (struct message){.tag = 51, .synchronous = true});
    pending.transfers[LARGE_SEND] =
        start_send(endpoint, (struct message){.tag = 52, .size = 4 * MIB});
    pending.transfers[FLUSH] = start_flush(endpoint);
    return pending;
}

static void assert_all_ended(struct role *me, struct pending pending, plait_status status)
{
    for (size_t i = 0; i < PENDING_KINDS; i++)
        assert_false(is_pending(pending.transfers[i]));
    for (size_t i = 0; i < PENDING_KINDS; i++)
        assert_status(end_transfer(me, pending.transfers[i]), status);
}

static void killed_before_the_connect(struct role *me)
{
    if (me->index == RECEIVER)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, RECEIVER);
    struct pending pending = start_each_kind(me, me->endpoint);
    await_failure(me, PLAIT_ERR_UNREACHABLE);
    assert_all_ended(me, pending, PLAIT_ERR_UNREACHABLE);
}

static void killed_before_it_answers(struct role *me)
{
    if (me->index == RECEIVER)
        wait_to_be_killed(me);
    struct pending pending = start_each_kind(me, me->endpoint);
    meet(me);
    assert_status(plait_wait(me->worker, &pending.transfers[NAMED_RECEIVE]->request, 5),
                  PLAIT_PENDING);
    kill_role(me, RECEIVER);
    await_failure(me, PLAIT_ERR_UNREACHABLE);
    assert_all_ended(me, pending, PLAIT_ERR_UNREACHABLE);
}

/* Connects, and leaves SENDER alone with a peer that has died. */
static void connect_and_kill(struct role *me)
{
    connect_roles(me);
    if (me->index == RECEIVER)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, RECEIVER);
}

static void killed_while_idle(struct role *me)
{
    connect_and_kill(me);
    unsigned with_link = count_descriptors().open;
    while (me->failure.calls == 0)
        assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
    assert_int_equal(counter(me, "links.failed"), 1);
    assert_contains(query(me->endpoint).error, me->setup->transport);

    assert_all_ended(me, start_each_kind(me, me->endpoint), PLAIT_ERR_PEER_LOST);
    assert_refused(plait_tag_probe(me->worker, me->endpoint, 0, PLAIT_TAG_ANY, NULL),
                   PLAIT_ERR_PEER_LOST);
    plait_endpoint *endpoint = NULL;
    assert_refused(plait_endpoint_open_id(me->worker, id_of(me, RECEIVER), NULL, &endpoint),
                   PLAIT_ERR_UNREACHABLE);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    assert_true(count_descriptors().open < with_link);
}

static void killed_with_operations_pending_on_two_endpoints(struct role *me)
{
    connect_roles(me);
    if (me->index == RECEIVER) {
        meet(me);
        wait_to_be_killed(me);
    }
    struct failure failure = {0};
    plait_endpoint *second = open_endpoint(me, RECEIVER, &failure);
    struct pending pending[] = {start_each_kind(me, me->endpoint), start_each_kind(me, second)};
    struct transfer *worker_flush = transfer_new(0, 0);
    transfer_started(worker_flush, plait_worker_flush(me->worker, &worker_flush->request));
    meet(me);
    meet(me);
    kill_role(me, RECEIVER);

    await_failure(me, PLAIT_ERR_PEER_LOST);
    assert_int_equal(failure.calls, 1);
    for (size_t i = 0; i < COUNT(pending); i++)
        assert_all_ended(me, pending[i], PLAIT_ERR_PEER_LOST);
    assert_status(end_transfer(me, worker_flush), PLAIT_ERR_PEER_LOST);
    plait_endpoint_abort(second);
}

struct farewell {
    struct pending pending;
    unsigned calls;
};

static void abort_on_error(plait_endpoint *endpoint, plait_status status, const char *error,
                           void *user_data)
{
    struct farewell *farewell = user_data;
    assert_status(status, PLAIT_ERR_PEER_LOST);
    assert_contains(error, " ");
    for (size_t i = 0; i < PENDING_KINDS; i++) {
        const struct transfer *transfer = farewell->pending.transfers[i];
        assert_int_equal(transfer->callbacks, transfer->started == PLAIT_PENDING);
    }
    farewell->calls++;
    plait_endpoint_abort(endpoint);
}

static void the_error_callback_comes_last_and_may_abort(struct role *me)
{
    struct farewell farewell = {0};
    plait_endpoint_options options = {
        .struct_size = sizeof options, .on_error = abort_on_error, .user_data = &farewell};
    plait_endpoint *endpoint = NULL;
    assert_ok(plait_endpoint_open(me->worker, address_of(me, me->partner), PLAIT_ADDRESS_MAX,
                                  &options, &endpoint));
    connect_and_kill(me);
    farewell.pending = start_each_kind(me, endpoint);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    assert_int_equal(farewell.calls, 1);
    assert_all_ended(me, farewell.pending, PLAIT_ERR_PEER_LOST);
}

static void a_death_ends_a_close(struct role *me)
{
    connect_and_kill(me);
    struct transfer *send = start_send(me->endpoint, (struct message){.synchronous = true});
    assert_status(end_transfer(me, start_close(me, me->endpoint, PLAIT_FOREVER)),
                  PLAIT_ERR_PEER_LOST);
    assert_status(end_transfer(me, send), PLAIT_ERR_PEER_LOST);
    assert_int_equal(me->failure.calls, 0);
}

static void wildcard_receives_stay_for_other_peers(struct role *me)
{
    connect_roles(me);
    if (me->index == RECEIVER)
        wait_to_be_killed(me);
    if (me->index == 2) {
        arrive(me);
        meet_idle(me);
        send_message(me, small);
        return;
    }
    struct transfer *any = start_receive(me, NULL, 0, PLAIT_TAG_ANY, small.size);
    meet_idle(me);
    kill_role(me, RECEIVER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    assert_true(is_pending(any));
    meet(me);
    end_receive_from(me, any, small, 2);
}

/* Only what had arrived whole can be received. */
static void a_dead_senders_messages(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct message whole = {.tag = 1, .size = sizes.of[FRAGMENTS]};
    struct message announced = {.tag = 2, .size = sizes.of[RENDEZVOUS]};
    if (me->index == SENDER) {
        send_message(me, whole);
        start_send(me->endpoint, announced);
        meet(me);
        wait_to_be_killed(me);
    }
    await_message(me, announced.tag);
    plait_message *claimed = NULL;
    assert_ok(plait_tag_claim(me->worker, NULL, announced.tag, PLAIT_TAG_EXACT, NULL, &claimed));
    meet(me);
    meet_idle(me);
    kill_role(me, SENDER);
    while (me->failure.calls == 0)
        advance(me);

    assert_ok(plait_tag_probe(me->worker, me->endpoint, 0, PLAIT_TAG_ANY, NULL));
    end_receive(me, start_receive(me, me->endpoint, 0, PLAIT_TAG_ANY, whole.size), whole);
    assert_status(end_transfer(me, start_claimed(me, claimed, announced.size)),
                  PLAIT_ERR_PEER_LOST);
    await_failure(me, PLAIT_ERR_PEER_LOST);
}

/* Starts a burst and its receives, moves some of it, and kills one side. Every transfer of the
 * other ends, with the right bytes or with the error. The last send can never be matched. */
static void kill_in_transfer(struct role *me, enum protocol protocol, unsigned victim)
{
    struct burst burst =
        overflowing_burst((struct message){.size = connect_roles(me).of[protocol]});
    struct transfer *unmatched;
    if (me->index == SENDER) {
        start_burst(&burst, me->endpoint);
        unmatched = start_send(me->endpoint, (struct message){.tag = 1, .synchronous = true});
    } else {
        burst.transfers = allocate(burst.count, sizeof(struct transfer *));
        for (size_t i = 0; i < burst.count; i++)
            burst.transfers[i] =
                start_receive(me, me->endpoint, 0, PLAIT_TAG_EXACT, burst.message.size);
        unmatched = start_receive(me, me->endpoint, 2, PLAIT_TAG_EXACT, 0);
    }
    progress_in_lockstep(me, 2);
    if (me->index == victim)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, victim);

    await_failure(me, PLAIT_ERR_PEER_LOST);
    struct message message = burst.message;
    for (; message.serial < burst.count; message.serial++) {
        struct transfer *transfer = burst.transfers[message.serial];
        assert_false(is_pending(transfer));
        if (me->index == RECEIVER)
            end_receive_unless(me, transfer, message, PLAIT_ERR_PEER_LOST);
        else
            assert_ok_or(end_transfer(me, transfer), PLAIT_ERR_PEER_LOST);
    }
    free(burst.transfers);
    assert_status(end_transfer(me, unmatched), PLAIT_ERR_PEER_LOST);
}

static void sender_killed_among_fragments(struct role *me)
{
    kill_in_transfer(me, FRAGMENTS, SENDER);
}

static void receiver_killed_among_fragments(struct role *me)
{
    kill_in_transfer(me, FRAGMENTS, RECEIVER);
}

static void sender_killed_in_rendezvous(struct role *me)
{
    kill_in_transfer(me, RENDEZVOUS, SENDER);
}

static void receiver_killed_in_rendezvous(struct role *me)
{
    kill_in_transfer(me, RENDEZVOUS, RECEIVER);
}

/* Role 1 is stopped with its lane full, and role 2 before it has answered a connect. */
static void a_stopped_peer_is_not_dead(struct role *me)
{
    struct burst burst = overflowing_burst((struct message){.size = connect_roles(me).of[EAGER]});
    if (me->index == 1) {
        receive_burst(me, &burst);
    } else if (me->index == 2) {
        receive_message(me, small);
    } else {
        stop_role(me, 1);
        stop_role(me, 2);
        start_burst(&burst, me->endpoint);
        struct transfer *first = start_send(open_endpoint(me, 2, NULL), small);
        assert_status(plait_wait(me->worker, &first->request, 600), PLAIT_PENDING);
        resume_role(me, 1);
        resume_role(me, 2);
        end_burst(me, &burst);
        assert_ok(end_transfer(me, first));
    }
    assert_int_equal(counter(me, "links.failed"), 0);
}

static const struct scenario scenarios[] = {
    {SCENARIO(killed_before_the_connect)},
    {SCENARIO(killed_before_it_answers), .unshared = true},
    {SCENARIO(killed_while_idle), .unshared = true},
    {SCENARIO(killed_with_operations_pending_on_two_endpoints)},
    {SCENARIO(the_error_callback_comes_last_and_may_abort)},
    {SCENARIO(a_death_ends_a_close), .unshared = true},
    {SCENARIO(wildcard_receives_stay_for_other_peers), .roles = 3},
    {SCENARIO(a_dead_senders_messages)},
    {SCENARIO(sender_killed_among_fragments), .unshared = true},
    {SCENARIO(receiver_killed_among_fragments), .unshared = true},
    {SCENARIO(sender_killed_in_rendezvous), .unshared = true},
    {SCENARIO(receiver_killed_in_rendezvous), .unshared = true},
    {SCENARIO(a_stopped_peer_is_not_dead), .unshared = true, .roles = 3,
     .settings = {"PEER_TIMEOUT=200ms"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

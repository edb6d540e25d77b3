/* What the end of a send means, and what the end of a flush adds to it. */
#include "support/support.h"

static const struct message small = {.tag = 1, .size = 8};

static void a_completed_send_needs_no_further_call(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        pass_message(me, (struct message){.size = sizes.of[protocol], .serial = protocol});
        meet_idle(me);
    }
}

static void a_completed_burst_needs_no_further_call(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct burst bursts[] = {{.message = small, .count = 2},
                             {.message = small, .count = 5000},
                             overflowing_burst((struct message){.size = sizes.of[FRAGMENTS]})};
    for (size_t i = 0; i < COUNT(bursts); i++) {
        if (me->index == SENDER) {
            start_burst(&bursts[i], me->endpoint);
            end_burst(me, &bursts[i]);
        } else {
            receive_burst(me, &bursts[i]);
        }
        meet_idle(me);
    }
}

static void assert_flushes_end_at_once(struct role *me)
{
    plait_request request = PLAIT_REQUEST_INIT;
    assert_ok(plait_endpoint_flush(me->endpoint, &request));
    assert_ok(plait_worker_flush(me->worker, &request));
}

static void a_flush_of_nothing_ends_at_once(struct role *me)
{
    assert_flushes_end_at_once(me);
    meet(me);
    connect_roles(me);
    assert_flushes_end_at_once(me);
}

static void assert_stays_pending(struct role *me, struct transfer *transfer)
{
    assert_status(plait_wait(me->worker, &transfer->request, 10), PLAIT_PENDING);
}

static void a_flush_waits_for_the_peers_worker(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        send_message(me, small);
        struct transfer *flush = start_flush(me->endpoint);
        assert_stays_pending(me, flush);
        meet_idle(me);
        assert_ok(end_transfer(me, flush));
    } else {
        meet_idle(me);
    }
    meet(me);
    if (me->index == RECEIVER)
        receive_message(me, small);
}

static void flushed_messages_are_there_unmatched(struct role *me)
{
    struct burst burst = {.message = {.tag = 2, .size = connect_roles(me).of[FRAGMENTS]},
                          .count = 20};
    if (me->index == SENDER) {
        start_burst(&burst, me->endpoint);
        assert_ok(flush_endpoint(me, me->endpoint));
        for (size_t i = 0; i < burst.count; i++)
            assert_false(is_pending(burst.transfers[i]));
        end_burst(me, &burst);
    }
    meet(me);
    struct message message = burst.message;
    for (; me->index == RECEIVER && message.serial < burst.count; message.serial++) {
        struct transfer *receive = expect_message(me, message);
        assert_ok(receive->started);
        end_receive(me, receive, message);
    }
}

static void a_flush_covers_earlier_sends_of_its_endpoint_alone(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct message earlier = {.tag = 1, .size = sizes.of[RENDEZVOUS]};
    struct message later = {.tag = 2, .size = 8, .synchronous = true};
    struct message foreign = {.tag = 3, .size = 8, .synchronous = true};
    if (me->index == RECEIVER) {
        meet(me);
        receive_message(me, earlier);
        meet(me);
        receive_message(me, later);
        receive_message(me, foreign);
        return;
    }
    struct transfer *foreign_send = start_send(open_endpoint(me, RECEIVER, NULL), foreign);
    struct transfer *earlier_send = start_send(me->endpoint, earlier);
    struct transfer *flush = start_flush(me->endpoint);
    struct transfer *later_send = start_send(me->endpoint, later);
    assert_stays_pending(me, flush);
    meet(me);
    assert_ok(end_transfer(me, flush));
    assert_false(is_pending(earlier_send));
    meet(me);
    assert_ok(end_transfer(me, earlier_send));
    assert_ok(end_transfer(me, later_send));
    assert_ok(end_transfer(me, foreign_send));
}

/* Role 1 takes its message in at once, and role 2 only when it is told to. */
static void a_worker_flush_waits_for_every_peer(struct role *me)
{
    struct message held = {.tag = 2, .size = 8, .synchronous = true};
    if (me->index == 0) {
        struct transfer *first = start_send(me->endpoint, small);
        struct transfer *second = start_send(open_endpoint(me, 2, NULL), held);
        struct transfer *flush = transfer_new(0, 0);
        transfer_started(flush, plait_worker_flush(me->worker, &flush->request));
        assert_ok(flush_endpoint(me, me->endpoint));
        assert_stays_pending(me, flush);
        meet(me);
        assert_ok(end_transfer(me, flush));
        assert_false(is_pending(second));
        assert_ok(end_transfer(me, first));
        assert_ok(end_transfer(me, second));
    } else {
        meet(me);
        receive_message(me, me->index == 1 ? small : held);
    }
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_completed_send_needs_no_further_call), .separate = true},
    {SCENARIO(a_completed_burst_needs_no_further_call), .separate = true},
    {SCENARIO(a_flush_of_nothing_ends_at_once)},
    {SCENARIO(a_flush_waits_for_the_peers_worker), .separate = true},
    {SCENARIO(flushed_messages_are_there_unmatched)},
    {SCENARIO(a_flush_covers_earlier_sends_of_its_endpoint_alone)},
    {SCENARIO(a_worker_flush_waits_for_every_peer), .roles = 3},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

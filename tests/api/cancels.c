/* Canceling sends: each ends once, and is received exactly if it ended as done. */
#include "support/support.h"

enum { RACES = 300 };

/* Sent after a cancel, with the same tag: a receive must get this one, and not the canceled. */
static const struct message marker = {.tag = 1, .size = 9, .serial = 99};

static void assert_canceled_and_unseen(struct role *me, struct transfer *send)
{
    if (me->index == SENDER) {
        assert_status(end_transfer(me, send), PLAIT_ERR_CANCELED);
        assert_ok(flush_endpoint(me, me->endpoint));
    }
    meet(me);
    pass_message(me, marker);
    meet(me);
}

static void a_send_that_waits_in_the_queue_is_canceled_at_once(struct role *me)
{
    struct burst burst =
        overflowing_burst((struct message){.tag = 2, .size = connect_roles(me).of[EAGER]});
    struct transfer *send = NULL;
    if (me->index == SENDER) {
        start_burst(&burst, me->endpoint);
        send = start_send(me->endpoint, (struct message){.tag = marker.tag, .size = 8});
        assert_ok(plait_cancel(me->worker, &send->request));
        assert_status(plait_cancel(me->worker, &send->request), PLAIT_ERR_BUSY);
    }
    meet_idle(me);
    if (me->index == SENDER)
        end_burst(me, &burst);
    else
        receive_burst(me, &burst);
    assert_canceled_and_unseen(me, send);
}

static void cancel_unmatched(struct role *me, struct message message)
{
    struct transfer *send = NULL;
    meet_idle(me);
    if (me->index == SENDER) {
        send = start_send(me->endpoint, message);
        assert_status(plait_cancel(me->worker, &send->request), PLAIT_PENDING);
        assert_status(plait_cancel(me->worker, &send->request), PLAIT_PENDING);
    }
    meet_idle(me);
    assert_canceled_and_unseen(me, send);
}

static void the_peer_drops_a_send_that_has_not_matched(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (size_t protocol = 0; protocol < PROTOCOLS; protocol++)
        cancel_unmatched(me, (struct message){.tag = marker.tag,
                                              .size = sizes.of[protocol],
                                              .synchronous = protocol != RENDEZVOUS});
}

static void a_send_is_canceled_between_its_fragments(struct role *me)
{
    connect_roles(me);
    cancel_unmatched(me, (struct message){.tag = marker.tag, .size = 8 * MIB, .synchronous = true});
}

static void a_claimed_send_goes_on(struct role *me)
{
    struct message message = {.tag = 1, .size = connect_roles(me).of[RENDEZVOUS]};
    if (me->index == SENDER) {
        struct transfer *send = start_send(me->endpoint, message);
        meet(me);
        assert_status(plait_cancel(me->worker, &send->request), PLAIT_PENDING);
        send_message(me, marker);
        assert_ok(end_transfer(me, send));
        return;
    }
    plait_message *claimed = NULL;
    await_message(me, message.tag);
    assert_ok(plait_tag_claim(me->worker, NULL, message.tag, PLAIT_TAG_EXACT, NULL, &claimed));
    meet(me);
    receive_message(me, marker);
    end_receive(me, start_claimed(me, claimed, message.size), message);
}

static void a_cancel_races_with_a_receive(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    uint64_t seed = 5;
    for (uint64_t race = 0; race < RACES; race++) {
        struct message message = {
            .tag = race, .size = random_size(&seed, &sizes), .synchronous = race % 2};
        size_t delays[] = {random_below(&seed, 40), random_below(&seed, 40)};
        bool done = false;
        struct transfer *transfer = me->index == SENDER ? start_send(me->endpoint, message) : NULL;
        for (size_t i = 0; i < delays[me->index]; i++)
            plait_progress(me->worker);
        if (transfer) {
            plait_status answer = plait_cancel(me->worker, &transfer->request);
            plait_status status = end_transfer(me, transfer);
            done = status == PLAIT_OK;
            assert_ok_or(status, PLAIT_ERR_CANCELED);
            assert_true(answer == PLAIT_PENDING || answer == (done ? PLAIT_ERR_BUSY : PLAIT_OK));
            assert_ok(flush_endpoint(me, me->endpoint));
        } else {
            transfer = expect_message(me, message);
        }
        share(me, SENDER, &done, sizeof done);
        if (me->index == RECEIVER && done)
            end_receive(me, transfer, message);
        else if (me->index == RECEIVER)
            cancel_receive(me, transfer);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(a_send_that_waits_in_the_queue_is_canceled_at_once)},
        {SCENARIO(the_peer_drops_a_send_that_has_not_matched)},
        {SCENARIO(a_send_is_canceled_between_its_fragments),
         .settings = {"RENDEZVOUS_THRESHOLD=1g"}},
        {SCENARIO(a_claimed_send_goes_on)},
        {SCENARIO(a_cancel_races_with_a_receive)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

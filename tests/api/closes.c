/* Graceful closes of endpoints and workers. */
#include "support/support.h"

#include <unistd.h>

/* So little that any lane holds it while the receiver is away. */
static const struct burst few = {.message = {.tag = 1, .size = 16}, .count = 10};
static const struct message unanswered = {.tag = 2, .size = 16, .synchronous = true};

static void send_and_close(struct role *me, struct burst burst)
{
    start_burst(&burst, me->endpoint);
    close_endpoint(me, me->endpoint);
    for (size_t i = 0; i < burst.count; i++)
        assert_false(is_pending(burst.transfers[i]));
    end_burst(me, &burst);
}

static void exit_after_closing(struct role *me, struct burst burst)
{
    if (me->index == SENDER) {
        send_and_close(me, burst);
        _exit(0);
    }
    abort_endpoint(me, me->endpoint);
    receive_burst(me, &burst);
}

static void exit_after_a_first_message(struct role *me)
{
    exit_after_closing(me, few);
}

static void exit_after_an_eager_flood(struct role *me)
{
    exit_after_closing(me,
                       overflowing_burst((struct message){.size = connect_roles(me).of[EAGER]}));
}

static void exit_after_rendezvous(struct role *me)
{
    exit_after_closing(
        me, (struct burst){.message.size = connect_roles(me).of[RENDEZVOUS], .count = 3});
}

static void exit_after_closing_the_worker(struct role *me)
{
    struct burst burst = {.message.size = 200 * KIB, .count = 30};
    if (me->index == SENDER) {
        start_burst(&burst, me->endpoint);
        assert_ok(leave(me, PLAIT_FOREVER));
        end_burst(me, &burst);
        _exit(0);
    }
    abort_endpoint(me, me->endpoint);
    receive_burst(me, &burst);
}

/* The receiver also writes to the sender, unread before its exit and in vain after it. On TCP both
 * reset the connection, which must not cost the bytes that have arrived. */
static void exit_before_the_receiver_looks(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        send_and_close(me, few);
        meet_idle(me);
        meet_idle(me);
        _exit(0);
    }
    meet_idle(me);
    struct transfer *unread = start_send(me->endpoint, unanswered);
    meet_idle(me);
    await_end(me, SENDER);
    struct transfer *in_vain = start_send(me->endpoint, unanswered);
    receive_burst(me, &few);
    assert_true(end_transfer(me, unread) < 0);
    assert_true(end_transfer(me, in_vain) < 0);
    abort_endpoint(me, me->endpoint);
}

static void close_while_the_peer_is_stopped(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        stop_role(me, RECEIVER);
        send_and_close(me, few);
        resume_role(me, RECEIVER);
    } else {
        receive_burst(me, &few);
    }
}

static void close_after_the_peer_has_exited(struct role *me)
{
    connect_roles(me);
    pass_message(me, few.message);
    meet_idle(me);
    if (me->index == RECEIVER)
        _exit(0);
    await_end(me, RECEIVER);
    close_endpoint(me, me->endpoint);
    assert_int_equal(me->failure.calls, 0);
}

static void close_after_the_peer_has_closed_its_worker(struct role *me)
{
    connect_roles(me);
    pass_message(me, few.message);
    meet_idle(me);
    if (me->index == RECEIVER)
        assert_ok(leave(me, PLAIT_FOREVER));
    meet(me);
    if (me->index == SENDER)
        close_endpoint(me, me->endpoint);
}

static void assert_close_times_out(struct role *me, struct message message)
{
    struct transfer *send = start_send(me->endpoint, message);
    int64_t start = now_ms();
    assert_status(end_transfer(me, start_close(me, me->endpoint, 20)), PLAIT_ERR_TIMEOUT);
    assert_true(now_ms() - start >= 20);
    assert_false(is_pending(send));
    assert_status(end_transfer(me, send), PLAIT_ERR_CANCELED);
}

static void the_deadline_ends_an_unmatched_send(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    if (me->index == SENDER)
        assert_close_times_out(me, (struct message){.size = sizes.of[RENDEZVOUS]});
}

static void the_deadline_ends_an_unanswered_connect(struct role *me)
{
    if (me->index == SENDER)
        assert_close_times_out(me, few.message);
    meet_idle(me);
}

static void a_close_cancels_named_receives_and_the_peer_still_sends(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct message message = {.tag = 1, .size = sizes.of[RENDEZVOUS]};
    if (me->index == SENDER) {
        meet(me);
        send_message(me, message);
        return;
    }
    plait_endpoint *other = open_endpoint(me, SENDER, NULL);
    struct transfer *canceled = start_receive(me, me->endpoint, 1, PLAIT_TAG_EXACT, 8);
    struct transfer *of_other = start_receive(me, other, 1, PLAIT_TAG_EXACT, 8);
    struct transfer *any = expect_message(me, message);
    close_endpoint(me, me->endpoint);
    assert_status(end_transfer(me, canceled), PLAIT_ERR_CANCELED);
    assert_true(is_pending(of_other));
    close_endpoint(me, other);
    assert_status(end_transfer(me, of_other), PLAIT_ERR_CANCELED);
    meet(me);
    end_receive(me, any, message);
}

static void a_close_lets_a_matched_receive_finish(struct role *me)
{
    struct message message = {.tag = 1, .size = connect_roles(me).of[RENDEZVOUS]};
    if (me->index == SENDER) {
        send_message(me, message);
        return;
    }
    await_message(me, message.tag);
    struct transfer *receive =
        start_receive(me, me->endpoint, message.tag, PLAIT_TAG_EXACT, message.size);
    close_endpoint(me, me->endpoint);
    end_receive(me, receive, message);
}

/* Leaves unexpected and claimed messages behind, for the leak check, and ends what is pending. */
static void close_worker_with_work_pending(struct role *me)
{
    await_message(me, unanswered.tag);
    plait_message *claimed = NULL;
    assert_ok(plait_tag_claim(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL, &claimed));
    struct transfer *pending[] = {
        start_receive(me, NULL, 50, PLAIT_TAG_EXACT, 8),
        start_receive(me, me->endpoint, 50, PLAIT_TAG_EXACT, 8),
        start_send(me->endpoint, (struct message){.tag = 51, .size = 4 * MIB}),
        start_send(me->endpoint, (struct message){.tag = 52, .synchronous = true}),
        start_flush(me->endpoint),
    };
    assert_refused(leave(me, 20), PLAIT_ERR_TIMEOUT);
    for (size_t i = 0; i < COUNT(pending); i++)
        assert_status(end_transfer(me, pending[i]), PLAIT_ERR_CANCELED);
    assert_int_equal(me->failure.calls, 0);
}

static void a_worker_closes_with_work_pending(struct role *me)
{
    connect_roles(me);
    if (me->index == RECEIVER) {
        close_worker_with_work_pending(me);
        return;
    }
    struct transfer *named = start_receive(me, me->endpoint, 60, PLAIT_TAG_EXACT, 8);
    struct transfer *any = start_receive(me, NULL, 60, PLAIT_TAG_EXACT, 8);
    send_message(me, few.message);
    send_message(me, few.message);
    assert_status(end_transfer(me, start_send(me->endpoint, unanswered)), PLAIT_ERR_PEER_CLOSED);
    assert_status(end_transfer(me, named), PLAIT_ERR_PEER_CLOSED);
    await_failure(me, PLAIT_ERR_PEER_CLOSED);
    cancel_receive(me, any);
}

static void a_worker_closes_with_work_pending_on_itself(struct role *me)
{
    send_message(me, few.message);
    struct transfer *send = start_send(me->endpoint, unanswered);
    close_worker_with_work_pending(me);
    assert_status(end_transfer(me, send), PLAIT_ERR_CANCELED);
}

/* The buffer is overwritten and freed as soon as the close returns, while the sender goes on. */
static void a_worker_closes_in_the_middle_of_a_receive(struct role *me)
{
    struct message message = {.tag = 1, .size = 4 * connect_roles(me).of[RENDEZVOUS]};
    if (me->index == SENDER) {
        assert_ok_or(end_transfer(me, start_send(me->endpoint, message)), PLAIT_ERR_PEER_CLOSED);
        await_failure(me, PLAIT_ERR_PEER_CLOSED);
        return;
    }
    await_message(me, message.tag);
    struct transfer *receive = expect_message(me, message);
    plait_progress(me->worker);
    leave(me, 0);
    assert_ok_or(end_transfer(me, receive), PLAIT_ERR_CANCELED);
}

/* The answer is waiting when the closer next looks, so the deadline has nothing left to end. */
static void an_answer_counts_though_it_is_read_after_the_deadline(struct role *me)
{
    enum { TIMEOUT_MS = 50 };
    const struct message message = {.tag = 1, .size = 8, .synchronous = true};
    connect_roles(me);
    if (me->index == RECEIVER) {
        await_message(me, message.tag);
        meet(me);
        meet_idle(me);
        receive_message(me, message);
        while (plait_progress(me->worker) != 0)
            continue;
        meet_idle(me);
        meet_idle(me);
        return;
    }
    struct transfer *send = start_send(me->endpoint, message);
    meet(me);
    struct transfer *closing = start_close(me, me->endpoint, TIMEOUT_MS);
    assert_true(is_pending(closing));
    meet_idle(me);
    meet_idle(me);
    assert_int_equal(usleep(2 * TIMEOUT_MS * 1000), 0);
    assert_ok(end_transfer(me, closing));
    assert_ok(end_transfer(me, send));
    meet_idle(me);
}

static void an_aborted_worker_takes_nothing_in(struct role *me)
{
    plait_worker *worker;
    plait_endpoint *endpoint;
    assert_ok(plait_worker_open(me->context, NULL, &worker));
    assert_ok(plait_endpoint_open_id(worker, plait_worker_id(worker), NULL, &endpoint));
    plait_request send = PLAIT_REQUEST_INIT;
    plait_request receive = PLAIT_REQUEST_INIT;
    char byte = 0;
    plait_tag_send(endpoint, 1, plait_bytes("w", 1), &send);
    assert_ok(plait_wait(worker, &send, PLAIT_FOREVER));
    plait_tag_receive(worker, NULL, 2, PLAIT_TAG_EXACT, plait_bytes(&byte, 1), &receive);
    assert_ok(plait_tag_send(endpoint, 2, plait_bytes("x", 1), &send));
    assert_ok(plait_worker_abort(worker));
    assert_status(plait_request_status(&receive), PLAIT_ERR_CANCELED);
    assert_int_equal(byte, 0);
    assert_ok(plait_worker_abort(NULL));
}

static const struct scenario scenarios[] = {
    {SCENARIO(an_aborted_worker_takes_nothing_in), .unshared = true, .roles = 1},
    {SCENARIO(exit_after_a_first_message), .separate = true},
    {SCENARIO(exit_after_an_eager_flood), .separate = true},
    {SCENARIO(exit_after_rendezvous), .separate = true},
    {SCENARIO(exit_after_closing_the_worker), .separate = true},
    {SCENARIO(exit_before_the_receiver_looks), .unshared = true, .separate = true},
    {SCENARIO(close_while_the_peer_is_stopped), .separate = true},
    {SCENARIO(close_after_the_peer_has_exited), .separate = true},
    {SCENARIO(close_after_the_peer_has_closed_its_worker), .separate = true},
    {SCENARIO(the_deadline_ends_an_unmatched_send)},
    {SCENARIO(the_deadline_ends_an_unanswered_connect), .unshared = true, .separate = true},
    {SCENARIO(a_close_cancels_named_receives_and_the_peer_still_sends)},
    {SCENARIO(a_close_lets_a_matched_receive_finish)},
    {SCENARIO(a_worker_closes_with_work_pending), .separate = true},
    {SCENARIO(a_worker_closes_with_work_pending_on_itself), .roles = 1, .separate = true},
    {SCENARIO(a_worker_closes_in_the_middle_of_a_receive), .separate = true},
    {SCENARIO(an_answer_counts_though_it_is_read_after_the_deadline), .unshared = true,
     .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

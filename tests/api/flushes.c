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

/* The peer stays away once it has the earlier message, so it never takes in the later one. */
static void a_flush_ends_though_a_later_send_is_not_taken_in(struct role *me)
{
    const struct message earlier = {.tag = 2, .size = 8, .synchronous = true};
    connect_roles(me);
    if (me->index == RECEIVER) {
        struct transfer *receive = expect_message(me, earlier);
        meet_idle(me);
        end_receive(me, receive, earlier);
        meet_idle(me);
        meet_idle(me);
        receive_message(me, small);
        return;
    }
    struct transfer *earlier_send = start_send(me->endpoint, earlier);
    struct transfer *flush = start_flush(me->endpoint);
    meet_idle(me);
    meet_idle(me);
    struct transfer *later_send = start_send(me->endpoint, small);
    assert_ok(end_transfer(me, flush));
    assert_ok(end_transfer(me, earlier_send));
    meet_idle(me);
    assert_ok(end_transfer(me, later_send));
}

enum sequel_kind { FLUSH_ENDPOINT, FLUSH_WORKER, CLOSE_ENDPOINT };

/* An operation that the callback of the first of two sends starts. */
struct sequel {
    enum sequel_kind kind;
    plait_worker *worker;
    plait_endpoint *endpoint;
    plait_request request;
    unsigned send_callbacks;
    unsigned callbacks;
};

static void end_sequel(plait_request *request, plait_status status)
{
    struct sequel *sequel = request->user_data;
    assert_ok(status);
    assert_int_equal(sequel->send_callbacks, 2);
    sequel->callbacks++;
}

static plait_status start_sequel(struct sequel *sequel)
{
    plait_request_init(&sequel->request, end_sequel, sequel);
    if (sequel->kind == FLUSH_ENDPOINT)
        return plait_endpoint_flush(sequel->endpoint, &sequel->request);
    if (sequel->kind == FLUSH_WORKER)
        return plait_worker_flush(sequel->worker, &sequel->request);
    return plait_endpoint_close(sequel->endpoint, PLAIT_FOREVER, &sequel->request);
}

static void end_send_before_sequel(plait_request *request, plait_status status)
{
    struct sequel *sequel = request->user_data;
    assert_ok(status);
    if (sequel->send_callbacks++ == 0)
        assert_status(start_sequel(sequel), PLAIT_PENDING);
    else
        assert_status(plait_request_status(&sequel->request), PLAIT_PENDING);
}

/* Both messages are matched while the sender is away, so both sends end in one progress. */
static void start_between_two_callbacks(struct role *me, enum sequel_kind kind)
{
    enum { SENDS = 2 };
    connect_roles(me);
    if (me->index == RECEIVER) {
        await_message(me, SENDS - 1);
        meet(me);
        meet_idle(me);
        for (uint64_t tag = 0; tag < SENDS; tag++)
            receive_message(me, (struct message){.tag = tag});
        while (plait_progress(me->worker) != 0)
            continue;
        meet_idle(me);
        return;
    }
    struct sequel sequel = {
        .kind = kind, .worker = me->worker, .endpoint = open_endpoint(me, RECEIVER, NULL)};
    plait_request sends[SENDS];
    for (uint64_t tag = 0; tag < SENDS; tag++) {
        plait_request_init(&sends[tag], end_send_before_sequel, &sequel);
        assert_status(plait_tag_send_sync(sequel.endpoint, tag, plait_bytes(NULL, 0), &sends[tag]),
                      PLAIT_PENDING);
    }
    meet(me);
    meet_idle(me);
    meet_idle(me);
    while (sequel.callbacks == 0)
        advance(me);
    assert_int_equal(sequel.callbacks, 1);
}

static void a_flush_in_a_callback_waits_for_due_callbacks(struct role *me)
{
    start_between_two_callbacks(me, FLUSH_ENDPOINT);
}

static void a_worker_flush_in_a_callback_waits_for_due_callbacks(struct role *me)
{
    start_between_two_callbacks(me, FLUSH_WORKER);
}

static void a_close_in_a_callback_waits_for_due_callbacks(struct role *me)
{
    start_between_two_callbacks(me, CLOSE_ENDPOINT);
}

static void a_flush_of_accesses_passes_sends_that_wait_for_a_receive(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    const struct message messages[] = {{.tag = 1, .size = sizes.of[RENDEZVOUS]},
                                       {.tag = 2, .size = sizes.of[FRAGMENTS]},
                                       {.tag = 3, .size = 8, .synchronous = true}};
    struct transfer *sends[COUNT(messages)] = {0};
    plait_request request = PLAIT_REQUEST_INIT;
    if (me->index == SENDER) {
        for (size_t i = 0; i < COUNT(messages); i++)
            sends[i] = start_send(me->endpoint, messages[i]);
        assert_ok(finish_call(me, plait_endpoint_flush_accesses(me->endpoint, &request), &request));
        assert_ok(finish_call(me, plait_worker_flush_accesses(me->worker, &request), &request));
        assert_true(is_pending(sends[0]) && !is_pending(sends[1]) && is_pending(sends[2]));
        assert_status(plait_endpoint_flush(me->endpoint, &request), PLAIT_PENDING);
    }
    meet(me);
    for (size_t i = 0; i < COUNT(messages); i++) {
        if (me->index == SENDER)
            assert_ok(end_transfer(me, sends[i]));
        else
            receive_message(me, messages[i]);
    }
    assert_ok(finish(me, &request));
}

static void a_flush_of_accesses_needs_no_progress_for_messages(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        plait_request request = PLAIT_REQUEST_INIT;
        send_message(me, small);
        assert_ok(finish_call(me, plait_endpoint_flush_accesses(me->endpoint, &request), &request));
    }
    meet_idle(me);
    if (me->index == RECEIVER)
        receive_message(me, small);
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_flush_of_accesses_passes_sends_that_wait_for_a_receive)},
    {SCENARIO(a_flush_of_accesses_needs_no_progress_for_messages), .unshared = true,
     .separate = true},
    {SCENARIO(a_completed_send_needs_no_further_call), .unshared = true, .separate = true},
    {SCENARIO(a_completed_burst_needs_no_further_call), .unshared = true, .separate = true},
    {SCENARIO(a_flush_of_nothing_ends_at_once)},
    {SCENARIO(a_flush_waits_for_the_peers_worker), .unshared = true, .separate = true},
    {SCENARIO(flushed_messages_are_there_unmatched)},
    {SCENARIO(a_flush_covers_earlier_sends_of_its_endpoint_alone)},
    {SCENARIO(a_worker_flush_waits_for_every_peer), .roles = 3},
    {SCENARIO(a_flush_ends_though_a_later_send_is_not_taken_in), .unshared = true,
     .separate = true},
    {SCENARIO(a_flush_in_a_callback_waits_for_due_callbacks), .unshared = true},
    {SCENARIO(a_worker_flush_in_a_callback_waits_for_due_callbacks), .unshared = true},
    {SCENARIO(a_close_in_a_callback_waits_for_due_callbacks), .unshared = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* A shared worker: who wakes for what, and what other threads can do during a callback. */
#include "helper.h"
#include "support/connection.h"

#include <poll.h>
#include <unistd.h>

static const struct message small = {.tag = 1, .size = 8};

/* Sleeping. */

static struct message numbered(unsigned index)
{
    return (struct message){.tag = 100 + index, .size = 8};
}

/* Every other receive has a callback. */
static void receive_own(struct helper *helper)
{
    struct message message = numbered(helper->index);
    plait_request request = PLAIT_REQUEST_INIT;
    uint64_t word;
    if (helper->index % 2) {
        receive_message(helper->me, message);
        return;
    }
    plait_tag_receive(helper->me->worker, NULL, message.tag, PLAIT_TAG_EXACT,
                      plait_bytes(&word, sizeof word), &request);
    assert_ok(plait_wait(helper->me->worker, &request, PLAIT_FOREVER));
}

/* The main thread makes no progress, so each sleeper that leaves has to pass that duty on. */
static void wake_in_order(struct role *me, unsigned first, unsigned stride)
{
    struct helper *sleepers[THREADS] = {NULL};
    for (unsigned i = 0; me->index == RECEIVER && i < THREADS; i++)
        sleepers[i] = start_sleeper(me, receive_own, NULL, i);
    for (unsigned turn = 0; turn < THREADS; turn++) {
        unsigned index = (first + turn * stride) % THREADS;
        for (unsigned i = 0; i < THREADS; i++)
            assert_false(sleepers[i] && sleepers[i]->ended);
        meet_idle(me);
        if (me->index == SENDER)
            send_message(me, numbered(index));
        else
            join_helper(sleepers[index]);
        sleepers[index] = NULL;
    }
}

static void each_sleeper_wakes_for_its_own_request(struct role *me)
{
    wake_in_order(me, 0, 1);
    wake_in_order(me, THREADS - 1, THREADS - 1);
    wake_in_order(me, 2, 3);
}

static void time_out(struct helper *helper)
{
    plait_request receive = PLAIT_REQUEST_INIT;
    plait_tag_receive(helper->me->worker, NULL, 1, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &receive);
    int64_t start = now_ms();
    assert_refused(plait_wait(helper->me->worker, &receive, 30), PLAIT_PENDING);
    assert_true(now_ms() - start >= 30);
    assert_ok(plait_cancel(helper->me->worker, &receive));
    assert_status(plait_request_status(&receive), PLAIT_ERR_CANCELED);
}

static void timeouts_leave_the_other_sleepers_served(struct role *me)
{
    if (me->index == SENDER) {
        meet_idle(me);
        send_message(me, numbered(0));
        return;
    }
    struct helper *early = start_helper(me, time_out, NULL, 0);
    usleep(2000);
    struct helper *sleeper = start_sleeper(me, receive_own, NULL, 0);
    run_helpers(me, time_out, NULL, 2);
    join_helper(early);
    meet_idle(me);
    join_helper(sleeper);
}

static void await_cancellation(struct helper *helper)
{
    assert_refused(plait_wait(helper->me->worker, helper->data, PLAIT_FOREVER), PLAIT_ERR_CANCELED);
}

static void count_call(plait_request *request, plait_status status)
{
    (void)status;
    ++*(unsigned *)request->user_data;
}

static void a_cancel_or_an_abort_wakes_a_sleeper(struct role *me)
{
    enum { CASES = 4 };
    plait_request receives[CASES];
    unsigned calls[CASES] = {0};
    struct helper *sleepers[CASES];
    plait_endpoint *sources[CASES];
    connect_roles(me);
    for (unsigned i = 0; i < CASES; i++) {
        sources[i] = open_endpoint(me, me->partner, NULL);
        plait_request_init(&receives[i], i % 2 ? count_call : NULL, &calls[i]);
        plait_tag_receive(me->worker, sources[i], 0, PLAIT_TAG_ANY, plait_bytes(NULL, 0),
                          &receives[i]);
        sleepers[i] = start_sleeper(me, await_cancellation, &receives[i], i);
    }
    for (unsigned i = CASES; i-- > 0;) {
        if (i < CASES / 2)
            assert_ok(plait_cancel(me->worker, &receives[i]));
        else
            plait_endpoint_abort(sources[i]);
        join_helper(sleepers[i]);
        assert_int_equal(calls[i], i % 2);
    }
}

/* They need a first connection, and more room than a lane has. */
static void a_sleeper_carries_out_another_threads_sends(struct role *me)
{
    enum { SENDS = 1000 };
    static unsigned char bytes[8000];
    static plait_request requests[SENDS];
    plait_buffer buffer = plait_bytes(bytes, sizeof bytes);
    struct helper *sleeper = NULL;
    if (me->index == SENDER)
        sleeper = start_sleeper(me, receive_own, NULL, 0);
    for (unsigned i = 0; sleeper && i < SENDS; i++)
        assert_ok_or(plait_tag_send(me->endpoint, 2, buffer, &requests[i]), PLAIT_PENDING);
    meet_idle(me);
    if (sleeper) {
        join_helper(sleeper);
        assert_ok(finish(me, &requests[SENDS - 1]));
        return;
    }
    for (unsigned i = 0; i < SENDS; i++) {
        plait_tag_receive(me->worker, NULL, 2, PLAIT_TAG_EXACT, buffer, &requests[i]);
        assert_ok(finish(me, &requests[i]));
    }
    send_message(me, numbered(0));
}

static void wait_for_anything(struct helper *helper)
{
    while (*(atomic_uint *)helper->data == 0)
        assert_ok(plait_wait(helper->me->worker, NULL, PLAIT_FOREVER));
}

static void a_wake_ends_every_wait_without_a_request(struct role *me)
{
    atomic_uint woken = 0;
    struct helper *sleepers[3];
    for (unsigned i = 0; i < COUNT(sleepers); i++)
        sleepers[i] = start_sleeper(me, wait_for_anything, &woken, i);
    woken = 1;
    plait_worker_wake(me->worker);
    for (unsigned i = 0; i < COUNT(sleepers); i++)
        join_helper(sleepers[i]);
}

static void receive_small(struct helper *helper)
{
    receive_message(helper->me, small);
}

static void nothing_is_missed_between_a_check_and_a_wait(struct role *me)
{
    while (plait_wait(me->worker, NULL, 0) == PLAIT_OK)
        continue;
    meet_idle(me);
    if (me->index == SENDER) {
        send_message(me, small);
    } else {
        run_helpers(me, receive_small, NULL, 1);
        assert_ok(plait_wait(me->worker, NULL, 0));
    }
}

static void another_threads_progress_does_not_disarm_the_descriptor(struct role *me)
{
    connect_roles(me);
    if (me->index == SENDER) {
        meet_idle(me);
        send_message(me, small);
        return;
    }
    do
        plait_progress(me->worker);
    while (plait_worker_arm(me->worker) == PLAIT_PENDING);
    meet_idle(me);
    run_helpers(me, receive_small, NULL, 1);
    assert_int_equal(poll(&(struct pollfd){plait_worker_fd(me->worker), POLLIN, 0}, 1, -1), 1);
}

/* Callbacks. */

/* It needs the worker's lock several times, and another thread's handler does not bar its waits. */
static void use_the_worker(struct helper *helper)
{
    plait_worker *worker = helper->me->worker;
    plait_request receive = PLAIT_REQUEST_INIT;
    plait_tag_receive(worker, NULL, 7, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &receive);
    assert_status(plait_wait(worker, &receive, 1), PLAIT_PENDING);
    assert_ok(plait_cancel(worker, &receive));
    assert_status(plait_wait(worker, &receive, PLAIT_FOREVER), PLAIT_ERR_CANCELED);
}

struct probe {
    struct role *me;
    atomic_uint calls;
};

/* With a lock held, this would never return. */
static void probe_lock(struct probe *probe)
{
    assert_true(is_own_thread());
    run_helpers(probe->me, use_the_worker, NULL, 1);
    assert_status(plait_tag_probe(probe->me->worker, NULL, 7, PLAIT_TAG_EXACT, NULL), PLAIT_NONE);
    assert_refused(plait_worker_close(probe->me->worker, 0), PLAIT_ERR_BUSY);
    probe->calls++;
}

static void probe_in_callback(plait_request *request, plait_status status)
{
    assert_ok(status);
    probe_lock(request->user_data);
}

static void probe_in_handler(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)am;
    probe_lock(user_data);
    assert_int_equal(plait_progress(worker), 0);
    assert_refused(plait_wait(worker, NULL, PLAIT_FOREVER), PLAIT_ERR_BUSY);
    assert_refused(plait_worker_arm(worker), PLAIT_ERR_BUSY);
}

static void probe_on_error(plait_endpoint *endpoint, plait_status status, const char *error,
                           void *user_data)
{
    (void)endpoint, (void)error;
    assert_status(status, PLAIT_ERR_PEER_LOST);
    probe_lock(user_data);
}

static void probe_on_lane(plait_worker *worker, const plait_lane_event *event, void *user_data)
{
    (void)worker;
    if (event->change == PLAIT_LANE_BACK)
        probe_lock(user_data);
}

static void probe_on_call(struct server *server)
{
    probe_lock(server->user_data);
}

static void await_probe(struct probe *probe, unsigned calls)
{
    while (probe->calls < calls)
        advance(probe->me);
}

static void no_lock_is_held_in_a_callback(struct role *me)
{
    struct probe probe = {.me = me};
    plait_request receive = {probe_in_callback, &probe, {0}};
    assert_status(
        plait_tag_receive(me->worker, NULL, 2, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &receive),
        PLAIT_PENDING);
    meet_idle(me);
    send_message(me, (struct message){.tag = 2});
    await_probe(&probe, 1);
}

static void no_lock_is_held_in_a_handler(struct role *me)
{
    struct probe probe = {.me = me};
    struct sizes sizes = connect_roles(me);
    assert_ok(plait_am_set_handler(me->worker, 1, probe_in_handler, &probe));
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        struct transfer *send = transfer_new(sizes.of[protocol], 0);
        transfer_started(send,
                         plait_am_send(me->endpoint, 1, NULL, 0, send->buffer, &send->request));
        assert_ok(end_transfer(me, send));
    }
    await_probe(&probe, PROTOCOLS);
}

static void no_lock_is_held_in_an_error_callback(struct role *me)
{
    struct probe probe = {.me = me};
    connect_roles(me);
    if (me->index == SENDER)
        wait_to_be_killed(me);
    plait_endpoint *endpoint;
    plait_endpoint_options options = {
        .struct_size = sizeof options, .on_error = probe_on_error, .user_data = &probe};
    assert_ok(plait_endpoint_open(me->worker, address_of(me, SENDER), PLAIT_ADDRESS_MAX, &options,
                                  &endpoint));
    meet_idle(me);
    kill_role(me, SENDER);
    await_probe(&probe, 1);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    plait_endpoint_abort(endpoint);
}

static void no_lock_is_held_in_a_lane_callback(struct role *me)
{
    struct probe probe = {.me = me};
    connect_roles(me);
    if (me->index == RECEIVER)
        return;
    assert_ok(plait_worker_set_lane_callback(me->worker, probe_on_lane, &probe));
    assert_true(reset_connections() > 0);
    await_probe(&probe, 1);
    assert_ok(plait_worker_set_lane_callback(me->worker, NULL, NULL));
}

static void no_lock_is_held_in_a_listeners_handler(struct role *me)
{
    struct probe probe = {.me = me};
    struct server *server = open_server(me, any_loopback_port(me));
    server->on_call = probe_on_call;
    server->user_data = &probe;
    connect_to(me, server, server->address);
    assert_int_equal(probe.calls, me->index == SERVER);
    hang_up(me);
    close_server(me, server);
}

struct relay {
    struct role *me;
    plait_request first, second;
    struct helper *waiter;
    bool first_returned; /* Plain, since Plait must order it. */
    atomic_uint second_calls;
};

static void poll_second(struct helper *helper)
{
    struct relay *relay = helper->data;
    assert_ok(plait_cancel(relay->me->worker, &relay->second));
    for (unsigned i = 0; i < 100; i++)
        plait_progress(relay->me->worker);
}

static void wait_for_first(struct helper *helper)
{
    struct relay *relay = helper->data;
    assert_status(plait_wait(relay->me->worker, &relay->first, PLAIT_FOREVER), PLAIT_ERR_CANCELED);
    assert_true(relay->first_returned);
}

static void first_ended(plait_request *request, plait_status status)
{
    struct relay *relay = request->user_data;
    assert_status(status, PLAIT_ERR_CANCELED);
    relay->waiter = start_sleeper(relay->me, wait_for_first, relay, 0);
    run_helpers(relay->me, poll_second, relay, 1);
    assert_int_equal(relay->second_calls, 0);
    relay->first_returned = true;
}

static void second_ended(plait_request *request, plait_status status)
{
    struct relay *relay = request->user_data;
    assert_status(status, PLAIT_ERR_CANCELED);
    assert_true(relay->first_returned);
    relay->second_calls++;
}

static void a_callback_keeps_others_and_its_waiter_waiting(struct role *me)
{
    struct relay relay = {.me = me, .first = {first_ended, &relay, {0}}};
    plait_request_init(&relay.second, second_ended, &relay);
    plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &relay.first);
    plait_tag_receive(me->worker, NULL, 2, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &relay.second);
    assert_ok(plait_cancel(me->worker, &relay.first));
    assert_status(plait_wait(me->worker, &relay.second, PLAIT_FOREVER), PLAIT_ERR_CANCELED);
    join_helper(relay.waiter);
    assert_int_equal(relay.second_calls, 1);
}

/* The lock. */

static void poll_in_vain(struct helper *helper)
{
    for (unsigned i = 0; i < 100; i++)
        assert_int_equal(plait_progress(helper->me->worker), 0);
}

/* It runs inside the send, which therefore goes on using the worker until the pollers are back. */
static size_t pack_beside_pollers(void *user_data, size_t offset, void *to, size_t size)
{
    (void)offset;
    struct probe *probe = user_data;
    run_helpers(probe->me, poll_in_vain, NULL, 2);
    payload_fill(to, size, 0);
    probe->calls++;
    return size;
}

static void progress_returns_while_another_thread_uses_the_worker(struct role *me)
{
    struct probe probe = {.me = me};
    plait_layout layout = {.struct_size = sizeof layout,
                           .kind = PLAIT_LAYOUT_PACKED,
                           .count = 8,
                           .pack = pack_beside_pollers,
                           .user_data = &probe};
    plait_request send = PLAIT_REQUEST_INIT;
    connect_roles(me);
    plait_tag_send(me->endpoint, 1, plait_laid_out(&layout), &send);
    assert_ok(finish(me, &send));
    assert_int_equal(probe.calls, 1);
}

static void flags_are_reported_and_checked(struct role *me)
{
    static const uint64_t both = PLAIT_WORKER_SHARED | PLAIT_WORKER_PROGRESS_THREAD;
    static const uint64_t cases[][2] = {{0, 0},
                                        {PLAIT_WORKER_SHARED, PLAIT_WORKER_SHARED},
                                        {PLAIT_WORKER_PROGRESS_THREAD, both},
                                        {both, both}};
    plait_worker_options options = {.struct_size = sizeof options};
    plait_worker *worker;
    uint64_t by_setting = plait_worker_flags(me->worker) == both ? both : 0;
    for (size_t i = 0; i < COUNT(cases); i++) {
        options.flags = cases[i][0];
        assert_ok(plait_worker_open(me->context, &options, &worker));
        assert_int_equal(plait_worker_flags(worker), cases[i][1] | by_setting);
        assert_ok(i % 2 ? plait_worker_abort(worker) : plait_worker_close(worker, PLAIT_FOREVER));
    }
    options.flags = UINT64_C(1) << 40;
    assert_invalid(plait_worker_open(me->context, &options, &worker));
    assert_null(worker);
    assert_int_equal(plait_worker_flags(NULL), 0);
}

#define SHARED(function) SCENARIO(function), .flags = PLAIT_WORKER_SHARED
#define SLEEPY(function) SHARED(function), .settings = {"SPIN=0"}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SHARED(each_sleeper_wakes_for_its_own_request)},
        {SLEEPY(timeouts_leave_the_other_sleepers_served)},
        {SLEEPY(a_cancel_or_an_abort_wakes_a_sleeper)},
        {SLEEPY(a_sleeper_carries_out_another_threads_sends)},
        {SLEEPY(a_wake_ends_every_wait_without_a_request)},
        {SHARED(nothing_is_missed_between_a_check_and_a_wait)},
        {SHARED(another_threads_progress_does_not_disarm_the_descriptor)},
        {SHARED(no_lock_is_held_in_a_callback)},
        {SHARED(no_lock_is_held_in_a_handler)},
        {SHARED(no_lock_is_held_in_an_error_callback)},
        {SHARED(no_lock_is_held_in_a_lane_callback), .transport = "tcp"},
        {SHARED(no_lock_is_held_in_a_listeners_handler), .transport = "tcp"},
        {SHARED(a_callback_keeps_others_and_its_waiter_waiting)},
        {SHARED(progress_returns_while_another_thread_uses_the_worker)},
        {SHARED(flags_are_reported_and_checked)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* Sleeping in plait_wait or on the worker's descriptor, and everything that must end the sleep. */
#include "support/support.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

static const struct message small = {.tag = 1, .size = 8};

static void a_timeout_leaves_the_operation_going(struct role *me)
{
    struct transfer *receive = expect_message(me, small);
    assert_status(plait_wait(me->worker, &receive->request, 0), PLAIT_PENDING);
    int64_t start = now_ms();
    assert_refused(plait_wait(me->worker, &receive->request, 30), PLAIT_PENDING);
    assert_true(now_ms() - start >= 30);
    assert_status(plait_wait(me->worker, NULL, 5), PLAIT_PENDING);

    send_message(me, small);
    end_receive(me, receive, small);
}

/* The sleeper calls this just before it waits. Its partner returns once the sleep has begun. */
static void let_sleep(struct role *me, unsigned sleeper)
{
    if (me->index == sleeper) {
        arrive(me);
    } else {
        meet_idle(me);
        await_sleep(me, sleeper);
    }
}

static void a_first_connection_wakes_the_receiver(struct role *me)
{
    let_sleep(me, RECEIVER);
    pass_message(me, small);
}

static void a_message_wakes_the_receiver(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        let_sleep(me, RECEIVER);
        pass_message(me, (struct message){.size = sizes.of[protocol], .serial = protocol});
        meet_idle(me);
    }
}

static void a_message_ends_a_wait_without_a_request(struct role *me)
{
    connect_roles(me);
    let_sleep(me, RECEIVER);
    while (me->index == RECEIVER &&
           plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL) == PLAIT_NONE)
        assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
    pass_message(me, small);
}

static void room_wakes_a_blocked_sender(struct role *me)
{
    struct burst burst = overflowing_burst((struct message){.size = connect_roles(me).of[EAGER]});
    if (me->index == SENDER) {
        start_burst(&burst, me->endpoint);
        assert_true(is_pending(burst.transfers[burst.count - 1]));
        let_sleep(me, SENDER);
        end_burst(me, &burst);
    } else {
        let_sleep(me, SENDER);
        receive_burst(me, &burst);
    }
    meet_idle(me);
}

static void the_end_of_a_transfer_wakes_the_sender(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        let_sleep(me, SENDER);
        pass_message(me, (struct message){.size = sizes.of[protocol], .synchronous = true});
        meet_idle(me);
    }
}

static void *wake_when_asleep(void *argument)
{
    struct role *me = argument;
    await_sleep(me, me->index);
    plait_worker_wake(me->worker);
    return NULL;
}

static void another_thread_wakes_the_worker(struct role *me)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, wake_when_asleep, me), 0);
    assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
    pthread_join(thread, NULL);
}

static plait_worker *worker_to_wake;

static void wake_from_handler(int signal_number)
{
    (void)signal_number;
    plait_worker_wake(worker_to_wake);
}

static void a_signal_handler_wakes_the_worker(struct role *me)
{
    worker_to_wake = me->worker;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake_from_handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 5000}, NULL);
    assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
}

static void an_early_wake_is_kept_and_counts_once(struct role *me)
{
    plait_worker_wake(me->worker);
    assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
    assert_status(plait_wait(me->worker, NULL, 5), PLAIT_PENDING);

    struct transfer *receive = expect_message(me, small);
    plait_worker_wake(me->worker);
    assert_status(plait_wait(me->worker, &receive->request, 5), PLAIT_PENDING);
    cancel_receive(me, receive);
}

static void drain_and_arm(struct role *me)
{
    do
        plait_progress(me->worker);
    while (plait_worker_arm(me->worker) == PLAIT_PENDING);
}

static bool becomes_readable(struct role *me, int timeout_ms)
{
    struct pollfd watched = {.fd = plait_worker_fd(me->worker), .events = POLLIN};
    return poll(&watched, 1, timeout_ms) == 1;
}

static void the_descriptor_is_quiet_until_there_is_work(struct role *me)
{
    drain_and_arm(me);
    assert_false(becomes_readable(me, 0));
    plait_worker_wake(me->worker);
    assert_true(becomes_readable(me, -1));

    struct transfer *receive = expect_message(me, small);
    drain_and_arm(me);
    assert_false(becomes_readable(me, 0));
    assert_ok(plait_cancel(me->worker, &receive->request));
    assert_true(becomes_readable(me, -1));
    assert_status(plait_worker_arm(me->worker), PLAIT_PENDING);
    assert_status(end_transfer(me, receive), PLAIT_ERR_CANCELED);
}

/* The worker was armed before the transfer started, so the sleep comes first. */
static void sleep_through(struct role *me, int epoll, const struct transfer *transfer)
{
    while (is_pending(transfer)) {
        struct epoll_event event;
        if (epoll < 0)
            assert_true(becomes_readable(me, -1));
        else
            assert_int_equal(epoll_wait(epoll, &event, 1, -1), 1);
        drain_and_arm(me);
    }
}

/* With a single role, the messages go to the worker itself. */
static void exchange_in_event_loop(struct role *me, int epoll)
{
    struct sizes sizes = {{100, 8 * KIB, 256 * KIB}};
    uint64_t random = 1;
    drain_and_arm(me);
    for (uint64_t round = 0; round < 1500; round++) {
        struct message message = {
            .size = random_size(&random, &sizes), .serial = round, .synchronous = round % 7 == 0};
        struct transfer *receive = NULL;
        if (round % me->board->roles == me->partner)
            receive = expect_message(me, message);
        if (round % me->board->roles == me->index) {
            struct transfer *send = start_send(me->endpoint, message);
            sleep_through(me, epoll, send);
            assert_ok(end_transfer(me, send));
        }
        if (receive) {
            sleep_through(me, epoll, receive);
            end_receive(me, receive, message);
        }
    }
}

static void no_wake_up_is_lost_in_poll(struct role *me)
{
    exchange_in_event_loop(me, -1);
}

static void no_wake_up_is_lost_in_epoll(struct role *me)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN};
    assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, plait_worker_fd(me->worker), &event), 0);
    exchange_in_event_loop(me, epoll);
    close(epoll);
}

static void no_wake_up_is_lost_without_spinning(struct role *me)
{
    for (uint64_t round = 0; round < 3000; round++) {
        struct message message = {.size = 8, .serial = round};
        if (round % 2 == me->index)
            send_message(me, message);
        else
            receive_message(me, message);
    }
}

#define ALONE .roles = 1, .transport = "self"

static const struct scenario scenarios[] = {
    {SCENARIO(a_timeout_leaves_the_operation_going), ALONE},
    {SCENARIO(a_first_connection_wakes_the_receiver), .separate = true},
    {SCENARIO(a_message_wakes_the_receiver), .separate = true},
    {SCENARIO(a_message_ends_a_wait_without_a_request), .separate = true},
    {SCENARIO(room_wakes_a_blocked_sender), .separate = true},
    {SCENARIO(the_end_of_a_transfer_wakes_the_sender), .separate = true},
    {SCENARIO(another_thread_wakes_the_worker), .roles = 1, .separate = true},
    {SCENARIO(a_signal_handler_wakes_the_worker), .roles = 1, .separate = true},
    {SCENARIO(an_early_wake_is_kept_and_counts_once), .roles = 1},
    {SCENARIO(the_descriptor_is_quiet_until_there_is_work), .roles = 1},
    {SCENARIO(no_wake_up_is_lost_in_poll), ALONE},
    {SCENARIO(no_wake_up_is_lost_in_poll), .separate = true},
    {SCENARIO(no_wake_up_is_lost_in_epoll), .separate = true},
    {SCENARIO(no_wake_up_is_lost_without_spinning), .separate = true, .settings = {"SPIN=0us"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* The library as a guest in a program that forks, and takes signals. */
#include "support/support.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void await_success(pid_t child)
{
    int status = -1;
    assert_int_equal(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    assert_int_equal(status, 0);
}

/* The child waits for longer than a scenario may take, unless the failure is seen. */
static void a_child_does_not_keep_its_parents_links_alive(struct role *me)
{
    atomic_bool *done = take_commons(me, sizeof *done);
    connect_roles(me);
    if (me->index == SENDER) {
        pid_t child = fork();
        assert_true(child >= 0);
        for (unsigned waited = 0; child == 0 && !*done && waited < 12000; waited++)
            usleep(10000);
        if (child == 0)
            _exit(EXIT_SUCCESS);
        wait_to_be_killed(me);
    }
    meet(me);
    kill_role(me, SENDER);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    *done = true;
}

static bool talks_to_itself(void)
{
    static const char *const settings[] = {"DEVICES=lo", NULL};
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    plait_context *context = NULL;
    plait_worker *workers[2] = {NULL, NULL};
    plait_endpoint *endpoint = NULL;
    plait_request send = PLAIT_REQUEST_INIT;
    plait_request receive = PLAIT_REQUEST_INIT;
    char word[] = "sent";
    char got[] = "none";
    if (plait_context_open(&options, &context) || plait_worker_open(context, NULL, &workers[0]) ||
        plait_worker_open(context, NULL, &workers[1]) ||
        plait_endpoint_open(workers[0], plait_worker_address(workers[1], NULL), PLAIT_ADDRESS_MAX,
                            NULL, &endpoint))
        return false;
    plait_tag_send(endpoint, 1, plait_bytes(word, sizeof word), &send);
    plait_tag_receive(workers[1], NULL, 1, PLAIT_TAG_EXACT, plait_bytes(got, sizeof got), &receive);
    while (plait_wait(workers[1], &receive, 1) == PLAIT_PENDING && plait_request_status(&send) >= 0)
        plait_progress(workers[0]);
    return strcmp(got, word) == 0 && !plait_worker_abort(workers[0]) &&
           !plait_worker_abort(workers[1]) && !plait_context_close(context);
}

/* A child's exit handlers may well try to close what it has inherited. */
static bool cannot_close(struct role *me, plait_region *region)
{
    return plait_region_close(region) == PLAIT_ERR_INVALID &&
           plait_worker_close(me->worker, 0) == PLAIT_ERR_INVALID &&
           plait_worker_abort(me->worker) == PLAIT_ERR_INVALID &&
           plait_context_close(me->context) == PLAIT_ERR_INVALID &&
           strstr(plait_last_error(), "forked");
}

static void a_child_opens_its_own_and_cannot_harm_its_parents(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    plait_region *region;
    plait_region_info info = {.struct_size = sizeof info};
    assert_ok(plait_region_allocate(me->context, 1, NULL, &region));
    assert_ok(plait_region_query(region, &info));
    *(char *)info.data = 'x';
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(cannot_close(me, region) && talks_to_itself() ? EXIT_SUCCESS : EXIT_FAILURE);
    await_success(child);
    assert_int_equal(*(char *)info.data, 'x');
    assert_ok(plait_region_close(region));
    for (size_t i = 0; i < PROTOCOLS; i++)
        pass_message(me, (struct message){.tag = i, .size = sizes.of[i]});
}

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

/* Without SA_RESTART, and from before the link connects. */
static void signals_may_interrupt_any_call(struct role *me)
{
    enum { SIGNALS = 200 };
    struct sigaction action = {.sa_handler = count_signal};
    timer_t timer;
    assert_int_equal(sigaction(SIGUSR2, &action, NULL), 0);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    assert_int_equal(timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 1000}}, NULL),
                     0);
    struct sizes sizes = connect_roles(me);
    for (bool enough = false; !enough;) {
        for (size_t i = 0; i < PROTOCOLS; i++)
            pass_message(me, (struct message){.tag = i, .size = sizes.of[i]});
        enough = signals >= SIGNALS;
        share(me, SENDER, &enough, sizeof enough);
    }
    assert_int_equal(timer_delete(timer), 0);
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_child_does_not_keep_its_parents_links_alive), .separate = true},
    {SCENARIO(a_child_opens_its_own_and_cannot_harm_its_parents), .separate = true},
    {SCENARIO(signals_may_interrupt_any_call), .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

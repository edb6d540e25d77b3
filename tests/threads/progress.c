/* The progress thread: what goes on while a role makes no call, which is whenever it is in
 * meet_idle or await_unaided, and what does not. */
#include "helper.h"
#include "support/target.h"

#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct message small = {.tag = 1, .size = 8};

/* OWNER has the thread, and INITIATOR an unshared worker. */
static void join_unequally(struct role *me)
{
    static const char *const threaded[] = {"PROGRESS_THREAD=1", NULL};
    join(me, me->index == OWNER ? threaded : NULL);
    assert_int_equal(plait_worker_flags(me->worker) != 0, me->index == OWNER);
}

/* plait_request_status makes no progress. */
static plait_status await_unaided(const plait_request *request)
{
    while (plait_request_status(request) == PLAIT_PENDING)
        usleep(100);
    return plait_request_status(request);
}

static void use_target(struct role *me, struct target *target)
{
    static const size_t sizes[] = {8, 4 * KIB, 100 * KIB, 3 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        get_bytes(me, target, i, sizes[i]);
        put_bytes(me, target, i, sizes[i]);
        assert_ok(flush_endpoint(me, me->endpoint));
        get_bytes(me, target, 0, sizes[i]);
    }
    uint64_t word = load_word(target->model, sizeof word);
    struct atomic add = {.kind = PLAIT_ATOMIC_ADD, .size = 8, .operand = 5, .fetching = true};
    assert_int_equal(run_atomic(me, target, add), word);
    store_word(target->model, sizeof word, word + 5);
}

static void accesses_complete_against_a_target_that_sleeps(struct role *me)
{
    join_unequally(me);
    struct target *target = open_target(me, (struct target){.owner = OWNER, .size = 4 * MIB});
    catch_up(me);
    meet_idle(me);
    if (me->index == INITIATOR)
        use_target(me, target);
    meet_idle(me);
    catch_up(me);
    check_target(me, target);
    close_target(me, target);
}

static void failover_completes_against_a_target_that_sleeps(struct role *me)
{
    join_unequally(me);
    struct target *target = open_target(me, (struct target){.owner = OWNER, .size = 4 * MIB});
    catch_up(me);
    for (unsigned culprit = 0; culprit < 2; culprit++) {
        struct transfer *get = NULL;
        meet_idle(me);
        if (me->index == INITIATOR) {
            get_bytes(me, target, 0, 8);
            get = start_get(target, 0, 4 * MIB);
        }
        meet_idle(me);
        if (me->index == culprit)
            assert_true(reset_connections() > 0);
        meet_idle(me);
        if (get) {
            end_get(me, target, get, 0);
            use_target(me, target);
            assert_true(counter(me, "lanes.tcp/lo.failures") > culprit);
        }
    }
    meet_idle(me);
    catch_up(me);
    check_target(me, target);
    close_target(me, target);
}

static void a_rendezvous_completes_while_either_side_sleeps(struct role *me)
{
    enum { SIZE = 3 * MIB };
    join_unequally(me);
    unsigned char *bytes = allocate(1, SIZE);
    for (unsigned sender = 0; sender < 2; sender++) {
        plait_request request = PLAIT_REQUEST_INIT;
        plait_buffer buffer = plait_bytes(bytes, SIZE);
        if (me->index == sender) {
            payload_fill(bytes, SIZE, sender);
            plait_tag_send(me->endpoint, 1, buffer, &request);
        } else {
            plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &request);
        }
        assert_ok(me->index == OWNER ? await_unaided(&request) : finish(me, &request));
        payload_check(bytes, SIZE, sender);
        meet(me);
    }
    assert_int_equal(counter(me, "protocols.rendezvous.received_messages"), 1);
    free(bytes);
}

static void a_sleeper_acknowledges_more_than_a_window(struct role *me)
{
    struct burst burst = {.message = {.tag = 1, .size = 8000}, .count = 1000};
    join_unequally(me);
    if (me->index == INITIATOR) {
        start_burst(&burst, me->endpoint);
        end_burst(me, &burst);
        assert_ok(flush_endpoint(me, me->endpoint));
    }
    meet_idle(me);
    if (me->index == OWNER)
        receive_burst(me, &burst);
}

/* The thread stands back while the program polls, and has to notice when that stops. */
static void the_thread_takes_over_whenever_the_program_stops(struct role *me)
{
    join_unequally(me);
    for (unsigned polls = 1; polls < 100000; polls *= 4) {
        for (unsigned i = 0; me->index == OWNER && i < polls; i++)
            plait_progress(me->worker);
        meet_idle(me);
        if (me->index == INITIATOR) {
            send_message(me, small);
            assert_ok(flush_endpoint(me, me->endpoint));
        }
        meet_idle(me);
    }
}

/* Callbacks. */

static void count_call(void *user_data)
{
    assert_true(is_own_thread());
    ++*(atomic_uint *)user_data;
}

static void count_callback(plait_request *request, plait_status status)
{
    (void)status;
    count_call(request->user_data);
}

static void count_message(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker;
    payload_check(am->data, am->size, am->size);
    count_call(user_data);
}

static void send_active(struct role *me, size_t size)
{
    struct transfer *send = transfer_new(size, 0);
    payload_fill(send->buffer.data, size, size);
    transfer_started(send, plait_am_send_flagged(me->endpoint, 1, NULL, 0, send->buffer,
                                                 PLAIT_AM_EAGER, &send->request));
    assert_ok(end_transfer(me, send));
}

static void callbacks_and_handlers_wait_for_the_programs_own_call(struct role *me)
{
    static const size_t sizes[] = {8, 4 * KIB, 100 * KIB};
    atomic_uint calls = 0;
    plait_request receive = {count_callback, &calls, {0}};
    join_unequally(me);
    if (me->index == OWNER) {
        assert_ok(plait_am_set_handler(me->worker, 1, count_message, &calls));
        plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &receive);
        while (plait_worker_arm(me->worker) == PLAIT_PENDING)
            plait_progress(me->worker);
    }
    meet_idle(me);
    if (me->index == INITIATOR) {
        send_message(me, (struct message){.tag = 1, .synchronous = true});
        for (size_t i = 0; i < COUNT(sizes); i++)
            send_active(me, sizes[i]);
        assert_ok(flush_endpoint(me, me->endpoint));
    }
    meet_idle(me);
    if (me->index == INITIATOR)
        return;
    assert_int_equal(calls, 0);
    assert_int_equal(poll(&(struct pollfd){plait_worker_fd(me->worker), POLLIN, 0}, 1, -1), 1);
    assert_status(plait_worker_arm(me->worker), PLAIT_PENDING);
    while (calls < 1 + COUNT(sizes))
        advance(me);
}

static void an_error_callback_waits_for_the_programs_own_call(struct role *me)
{
    join_unequally(me);
    connect_roles(me);
    if (me->index == INITIATOR)
        wait_to_be_killed(me);
    plait_request receive = PLAIT_REQUEST_INIT;
    plait_tag_receive(me->worker, me->endpoint, 1, PLAIT_TAG_EXACT, plait_bytes(NULL, 0), &receive);
    meet_idle(me);
    kill_role(me, INITIATOR);
    assert_status(await_unaided(&receive), PLAIT_ERR_PEER_LOST);
    assert_int_equal(query(me->endpoint).state, PLAIT_ENDPOINT_FAILED);
    assert_int_equal(me->failure.calls, 0);
    await_failure(me, PLAIT_ERR_PEER_LOST);
}

/* The thread itself. */

static bool is_progress_thread(const char *task)
{
    char path[300];
    char name[32] = "";
    assert_true(snprintf(path, sizeof path, "/proc/self/task/%s/comm", task) > 0);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool is_one = fgets(name, sizeof name, file) && strcmp(name, "plait-progress\n") == 0;
    assert_int_equal(fclose(file), 0);
    return is_one;
}

/* Waits until there are this many, since one that was joined stays listed for a moment. Returns the
 * last. */
static pid_t await_progress_threads(unsigned expected)
{
    for (;; usleep(100)) {
        unsigned count = 0;
        pid_t last = 0;
        DIR *tasks = opendir("/proc/self/task");
        if (!tasks)
            skip_because("/proc is not mounted");
        for (struct dirent *entry = readdir(tasks); entry; entry = readdir(tasks))
            if (is_progress_thread(entry->d_name)) {
                last = (pid_t)strtol(entry->d_name, NULL, 10);
                count++;
            }
        closedir(tasks);
        if (count == expected)
            return last;
    }
}

static void there_is_one_only_if_asked_for(struct role *me)
{
    plait_worker_options options = {.struct_size = sizeof options, .flags = PLAIT_WORKER_SHARED};
    plait_worker *worker;
    plait_pool *pools[2];
    assert_int_equal(plait_worker_flags(me->worker), 0);
    assert_ok(plait_pool_open(me->context, 3, &options, &pools[0]));
    await_progress_threads(0);
    options.flags = PLAIT_WORKER_PROGRESS_THREAD;
    assert_ok(plait_worker_open(me->context, &options, &worker));
    await_thread_sleep(await_progress_threads(1));
    assert_ok(plait_pool_open(me->context, 3, &options, &pools[1]));
    await_progress_threads(2);
    assert_true(plait_worker_flags(plait_pool_worker_at(pools[1], 2)) & options.flags);
    assert_ok(plait_worker_abort(worker));
    await_progress_threads(1);
    for (size_t i = 0; i < COUNT(pools); i++)
        assert_ok(plait_pool_close(pools[i], PLAIT_FOREVER));
    await_progress_threads(0);
}

static int note_thread(void *user_data, size_t offset, const void *from, size_t size)
{
    (void)offset, (void)from, (void)size;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    assert_true(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGALRM));
    *(pid_t *)user_data = gettid();
    return 0;
}

static void it_runs_a_layouts_callbacks_and_takes_no_signal(struct role *me)
{
    pid_t thread = 0;
    plait_layout layout = {.struct_size = sizeof layout,
                           .kind = PLAIT_LAYOUT_PACKED,
                           .count = small.size,
                           .unpack = note_thread,
                           .user_data = &thread};
    plait_request receive = PLAIT_REQUEST_INIT;
    join_unequally(me);
    if (me->index == OWNER)
        plait_tag_receive(me->worker, NULL, small.tag, PLAIT_TAG_EXACT, plait_laid_out(&layout),
                          &receive);
    meet_idle(me);
    if (me->index == INITIATOR) {
        send_message(me, small);
        return;
    }
    assert_ok(await_unaided(&receive));
    assert_int_equal(thread, await_progress_threads(1));
}

static void assert_runs_on(struct role *me, const unsigned *option, const cpu_set_t *expected)
{
    plait_worker_options options = {.struct_size = sizeof options,
                                    .flags = PLAIT_WORKER_PROGRESS_THREAD,
                                    .progress_cpu = option};
    plait_worker *worker;
    cpu_set_t found;
    assert_ok(plait_worker_open(me->context, &options, &worker));
    assert_int_equal(sched_getaffinity(await_progress_threads(1), sizeof found, &found), 0);
    assert_true(CPU_EQUAL(&found, expected));
    assert_ok(plait_worker_close(worker, PLAIT_FOREVER));
    await_progress_threads(0);
}

static void it_is_pinned_by_the_option_or_else_the_setting(struct role *me)
{
    cpu_set_t allowed;
    cpu_set_t only[2];
    unsigned cpus[2] = {0, CPU_SETSIZE - 1};
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (unsigned i = 0; i < 2; i++) {
        while (!CPU_ISSET(cpus[i], &allowed))
            cpus[i] = i == 0 ? cpus[i] + 1 : cpus[i] - 1;
        CPU_ZERO(&only[i]);
        CPU_SET(cpus[i], &only[i]);
    }
    open_context(me, NULL);
    assert_runs_on(me, NULL, &allowed);
    assert_runs_on(me, &cpus[0], &only[0]);
    assert_ok(plait_context_close(me->context));

    char setting[32];
    assert_true(snprintf(setting, sizeof setting, "PROGRESS_CPU=%u", cpus[1]) > 0);
    open_context(me, (const char *const[]){setting, NULL});
    assert_runs_on(me, NULL, &only[1]);
    assert_runs_on(me, &cpus[0], &only[0]);
    assert_int_equal(sched_getaffinity(0, sizeof only[0], &only[0]), 0);
    assert_true(CPU_EQUAL(&only[0], &allowed));
}

static void a_processor_that_is_not_there_is_refused(struct role *me)
{
    const unsigned absent[] = {(unsigned)sysconf(_SC_NPROCESSORS_CONF) + 512, UINT32_MAX};
    for (size_t i = 0; i < COUNT(absent); i++) {
        plait_worker_options options = {.struct_size = sizeof options,
                                        .flags = PLAIT_WORKER_PROGRESS_THREAD,
                                        .progress_cpu = &absent[i]};
        plait_worker *worker;
        plait_pool *pool;
        assert_invalid(plait_worker_open(me->context, &options, &worker));
        assert_contains(plait_last_error(), "processor");
        assert_invalid(plait_pool_open(me->context, 2, &options, &pool));
        assert_true(!worker && !pool);
    }
    await_progress_threads(0);
    static const char *const settings[][2] = {{"PROGRESS_CPU=first"}, {"PROGRESS_THREAD=2"}};
    for (size_t i = 0; i < COUNT(settings); i++) {
        plait_context_options options = {.struct_size = sizeof options, .settings = settings[i]};
        plait_context *context;
        assert_invalid(plait_context_open(&options, &context));
        assert_contains(plait_last_error(), "PROGRESS_");
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {BARE(accesses_complete_against_a_target_that_sleeps)},
        {BARE(failover_completes_against_a_target_that_sleeps), .transport = "tcp"},
        {BARE(a_rendezvous_completes_while_either_side_sleeps)},
        {BARE(a_sleeper_acknowledges_more_than_a_window)},
        {BARE(the_thread_takes_over_whenever_the_program_stops)},
        {BARE(callbacks_and_handlers_wait_for_the_programs_own_call)},
        {BARE(an_error_callback_waits_for_the_programs_own_call)},
        {BARE(it_runs_a_layouts_callbacks_and_takes_no_signal)},
        {SCENARIO(there_is_one_only_if_asked_for), .roles = 1},
        {BARE(it_is_pinned_by_the_option_or_else_the_setting), .roles = 1},
        {SCENARIO(a_processor_that_is_not_there_is_refused), .roles = 1},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* A pool's workers whose threads have gone idle, have exited or are held up in a handler. */
#include "party.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { ID = 1, WORKERS = 4 };

enum service { BY_POLLING, BY_WAITING, BY_WAITING_FOR_ANYTHING, BY_DESCRIPTOR, BY_THREAD };

struct estate {
    struct party party;
    plait_request moves[WORKERS];
    unsigned char bytes[WORKERS][512 * KIB];
    atomic_uint started, released;
};

/* Starts a rendezvous on a worker of its own. Then it exits, or stays and makes no call. */
static void start_and_leave(struct helper *helper)
{
    struct estate *estate = helper->data;
    unsigned index = helper->index + 1;
    plait_buffer buffer = plait_bytes(estate->bytes[index], sizeof estate->bytes[index]);
    assert_ok(plait_pool_bind(estate->party.pool, index));
    plait_worker *worker = party_worker(&estate->party);
    for (unsigned i = 0; i < 1000; i++)
        plait_progress(worker);
    if (helper->me->index == SENDER) {
        payload_fill(buffer.data, buffer.size, index);
        plait_tag_send(part_of(estate->party.endpoint, index), 1, buffer, &estate->moves[index]);
    } else {
        plait_tag_receive(worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &estate->moves[index]);
    }
    estate->started++;
    if (index == 1)
        await_count(&estate->released, 1);
}

static void serve(struct role *me, enum service service, plait_request *request)
{
    while (plait_request_status(request) == PLAIT_PENDING) {
        if (service == BY_WAITING)
            plait_wait(me->worker, request, PLAIT_FOREVER);
        else if (service == BY_WAITING_FOR_ANYTHING)
            assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
        else if (service == BY_DESCRIPTOR)
            advance(me);
        else if (service == BY_THREAD)
            usleep(100);
        else if (plait_progress(me->worker) == 0)
            sched_yield();
    }
}

/* The main thread only ever calls worker 0. */
static void leave_workers_to(struct role *me, enum service service)
{
    struct estate *estate = allocate(1, sizeof *estate);
    party_open(&estate->party, me, WORKERS,
               service == BY_THREAD ? PLAIT_WORKER_PROGRESS_THREAD : 0);
    struct helper *idler = start_helper(me, start_and_leave, estate, 0);
    for (unsigned i = 1; i < WORKERS - 1; i++)
        join_helper(start_helper(me, start_and_leave, estate, i));
    await_count(&estate->started, WORKERS - 1);
    for (unsigned index = 1; index < WORKERS; index++) {
        serve(me, service, &estate->moves[index]);
        assert_ok(plait_request_status(&estate->moves[index]));
        payload_check(estate->bytes[index], sizeof estate->bytes[index], index);
    }
    estate->released = 1;
    join_helper(idler);
    party_close(&estate->party);
    free(estate);
}

#define SERVED(name, service)          \
    static void name(struct role *me)  \
    {                                  \
        leave_workers_to(me, service); \
    }

SERVED(polling_serves_idle_workers, BY_POLLING)
SERVED(a_wait_serves_idle_workers, BY_WAITING)
SERVED(a_wait_for_anything_serves_idle_workers, BY_WAITING_FOR_ANYTHING)
SERVED(the_descriptor_serves_idle_workers, BY_DESCRIPTOR)
SERVED(the_progress_thread_serves_idle_workers, BY_THREAD)

struct pair {
    struct party party;
    atomic_uint inside;
};

/* Neither returns before the other has begun. */
static void meet_in_handler(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker, (void)am;
    struct pair *pair = user_data;
    pair->inside++;
    await_count(&pair->inside, 2);
}

static void send_and_handle(struct helper *helper)
{
    struct pair *pair = helper->data;
    plait_worker *worker = party_worker(&pair->party);
    plait_request send = PLAIT_REQUEST_INIT;
    if (helper->me->index == SENDER)
        plait_am_send(pair->party.endpoint, ID, NULL, 0, plait_bytes(NULL, 0), &send);
    assert_ok(plait_wait(worker, &send, PLAIT_FOREVER));
    while (helper->me->index == RECEIVER && pair->inside < 2)
        assert_ok(plait_wait(worker, NULL, PLAIT_FOREVER));
}

static void handlers_of_different_workers_run_at_once(struct role *me)
{
    struct pair pair = {0};
    party_open(&pair.party, me, 2, 0);
    party_set_handler(&pair.party, ID, meet_in_handler, &pair);
    run_helpers(me, send_and_handle, &pair, 2);
    party_close(&pair.party);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {BARE(polling_serves_idle_workers)},
        {BARE(a_wait_serves_idle_workers)},
        {BARE(a_wait_for_anything_serves_idle_workers)},
        {BARE(the_descriptor_serves_idle_workers)},
        {BARE(the_progress_thread_serves_idle_workers)},
        {BARE(handlers_of_different_workers_run_at_once)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

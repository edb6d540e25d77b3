/* Where handlers, closes, cancels and the workers of a pool meet. */
#include "party.h"

#include <sched.h>

enum { ASK = 1, ANSWER = 2 };

struct visit {
    struct party *party;
    plait_request reply;
    atomic_uint calls;
};

static void send_empty(const struct party *party, plait_endpoint *endpoint, unsigned id)
{
    plait_request send = PLAIT_REQUEST_INIT;
    plait_am_send(endpoint, id, NULL, 0, plait_bytes(NULL, 0), &send);
    assert_ok(plait_wait(party->me->worker, &send, PLAIT_FOREVER));
}

static void await_call(const struct visit *visit)
{
    while (visit->calls == 0)
        assert_ok(plait_wait(visit->party->me->worker, NULL, PLAIT_FOREVER));
}

static void count_call(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker, (void)am;
    ((struct visit *)user_data)->calls++;
}

static void abort_the_endpoint(struct helper *helper)
{
    struct party *party = helper->data;
    plait_endpoint_abort(party->endpoint);
    party->endpoint = NULL;
}

static void reply_after_an_abort(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct visit *visit = user_data;
    plait_endpoint *reply;
    assert_ok(plait_am_reply_endpoint(worker, am, &reply));
    assert_ptr_equal(reply, part_of(visit->party->endpoint, 0));
    run_helpers(visit->party->me, abort_the_endpoint, visit->party, 1);
    assert_true(plait_am_send(reply, ANSWER, NULL, 0, plait_bytes(NULL, 0), &visit->reply) >= 0);
    visit->calls++;
}

static void outlive_an_abort(struct role *me, unsigned pool_size)
{
    struct party party;
    struct visit visit = {.party = &party};
    party_open(&party, me, pool_size, PLAIT_WORKER_SHARED);
    party_set_handler(&party, ASK, reply_after_an_abort, &visit);
    party_set_handler(&party, ANSWER, count_call, &visit);
    if (me->index == SENDER)
        send_empty(&party, part_of(party.endpoint, 0), ASK);
    await_call(&visit);
    assert_ok(plait_wait(me->worker, &visit.reply, PLAIT_FOREVER));
    party_close(&party);
}

static void a_reply_endpoint_outlives_another_threads_abort(struct role *me)
{
    outlive_an_abort(me, NO_POOL);
}

static void a_pools_reply_endpoint_outlives_another_threads_abort(struct role *me)
{
    outlive_an_abort(me, 2);
}

static void try_to_wait(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)am;
    struct visit *visit = user_data;
    plait_worker *other = party_worker_at(visit->party, 0);
    assert_ptr_not_equal(worker, other);
    assert_status(plait_wait(other, NULL, PLAIT_FOREVER), PLAIT_ERR_BUSY);
    assert_status(plait_worker_arm(other), PLAIT_ERR_BUSY);
    assert_int_equal(plait_progress(other), 0);
    visit->calls++;
}

static void a_handler_cannot_wait_on_any_of_its_pools_workers(struct role *me)
{
    struct party party;
    struct visit visit = {.party = &party};
    party_open(&party, me, 2, 0);
    party_set_handler(&party, ASK, try_to_wait, &visit);
    send_empty(&party, part_of(party.endpoint, 1), ASK);
    await_call(&visit);
    party_close(&party);
}

static plait_status watch(const plait_request *request)
{
    while (plait_request_status(request) == PLAIT_PENDING)
        sched_yield();
    return plait_request_status(request);
}

static void a_pools_flush_and_close_need_only_its_progress_thread(struct role *me)
{
    struct party party;
    plait_request sends[2] = {PLAIT_REQUEST_INIT, PLAIT_REQUEST_INIT};
    plait_request whole = PLAIT_REQUEST_INIT;
    party_open(&party, me, 2, PLAIT_WORKER_PROGRESS_THREAD);
    for (unsigned step = 0; step < 2; step++) {
        for (unsigned i = 0; i < 2; i++)
            plait_tag_send(part_of(party.endpoint, i), 0, plait_bytes(NULL, 0), &sends[i]);
        if (step == 0)
            plait_pool_flush(party.pool, &whole);
        else
            plait_endpoint_close(party.endpoint, PLAIT_FOREVER, &whole);
        assert_ok(watch(&whole));
        for (unsigned i = 0; i < 2; i++)
            assert_ok(plait_request_status(&sends[i]));
    }
    party.endpoint = NULL;
    party_close(&party);
}

static void any_of_a_pools_workers_cancels_its_requests(struct role *me)
{
    struct party party;
    plait_request send = PLAIT_REQUEST_INIT;
    plait_request receive = PLAIT_REQUEST_INIT;
    party_open(&party, me, 3, 0);
    plait_tag_send_sync(part_of(party.endpoint, 1), 1, plait_bytes(NULL, 0), &send);
    plait_tag_receive(party_worker_at(&party, 2), NULL, 2, PLAIT_TAG_EXACT, plait_bytes(NULL, 0),
                      &receive);
    assert_true(plait_cancel(me->worker, &send) >= 0);
    assert_ok(plait_cancel(me->worker, &receive));
    assert_status(plait_wait(me->worker, &send, PLAIT_FOREVER), PLAIT_ERR_CANCELED);
    assert_status(plait_wait(me->worker, &receive, PLAIT_FOREVER), PLAIT_ERR_CANCELED);
    assert_status(plait_cancel(me->worker, &send), PLAIT_ERR_BUSY);
    party_close(&party);
}

static void never_call_back(plait_request *request, plait_status status)
{
    fail_msg("the callback of %p ran with status %d", (void *)request, status);
}

static void a_pools_request_that_loses_its_callback_ends_at_a_cancel(struct role *me)
{
    struct party party;
    party_open(&party, me, 3, 0);
    for (unsigned index = 0; index < party.workers; index++) {
        plait_request receive;
        plait_request_init(&receive, never_call_back, NULL);
        plait_tag_receive(party_worker_at(&party, index), NULL, 2, PLAIT_TAG_EXACT,
                          plait_bytes(NULL, 0), &receive);
        assert_ok(plait_cancel(me->worker, &receive));
        assert_status(plait_request_status(&receive), PLAIT_PENDING);
        receive.callback = NULL;
        assert_status(plait_cancel(me->worker, &receive), PLAIT_ERR_BUSY);
        assert_status(plait_request_status(&receive), PLAIT_ERR_CANCELED);
    }
    party_close(&party);
}

static void a_pools_address_names_its_worker_0_in_a_team(struct role *me)
{
    struct party party;
    plait_team *team;
    plait_request barrier = PLAIT_REQUEST_INIT;
    party_open(&party, me, 2, 0);
    const void *addresses[] = {party.addresses[0], party.addresses[1]};
    assert_ok(plait_team_open(me->worker, addresses, 2, NULL, &team));
    plait_barrier(team, &barrier);
    assert_ok(plait_wait(me->worker, &barrier, PLAIT_FOREVER));
    party_close(&party);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {BARE(a_reply_endpoint_outlives_another_threads_abort)},
        {BARE(a_pools_reply_endpoint_outlives_another_threads_abort)},
        {BARE(a_handler_cannot_wait_on_any_of_its_pools_workers)},
        {BARE(a_pools_flush_and_close_need_only_its_progress_thread)},
        {BARE(any_of_a_pools_workers_cancels_its_requests)},
        {BARE(a_pools_request_that_loses_its_callback_ends_at_a_cancel)},
        {BARE(a_pools_address_names_its_worker_0_in_a_team)},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

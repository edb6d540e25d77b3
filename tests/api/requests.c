/* What callers may do with requests, and from callbacks. That a callback runs once, and never in
 * the starting call, is checked for every transfer of every scenario. */
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

/* One request that its own callback starts again, until all messages have passed. */
struct chain {
    plait_request request;
    struct role *me;
    uint64_t value;
    uint64_t passed;
    bool starting;
};

enum { CHAIN_LENGTH = 500 };

static void record_pass(struct chain *chain, plait_status status)
{
    assert_ok(status);
    assert_int_equal(chain->value, chain->passed);
    chain->passed++;
}

static void extend_chain(struct chain *chain)
{
    struct role *me = chain->me;
    plait_buffer buffer = plait_bytes(&chain->value, sizeof chain->value);
    while (chain->passed < CHAIN_LENGTH) {
        chain->value = me->index == SENDER ? chain->passed : UINT64_MAX;
        chain->starting = true;
        plait_status status =
            me->index == SENDER
                ? plait_tag_send_sync(me->endpoint, 1, buffer, &chain->request)
                : plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &chain->request);
        chain->starting = false;
        if (status == PLAIT_PENDING)
            return;
        record_pass(chain, status);
    }
}

static void continue_chain(plait_request *request, plait_status status)
{
    struct chain *chain = request->user_data;
    assert_false(chain->starting);
    record_pass(chain, status);
    extend_chain(chain);
}

static void a_callback_reuses_its_request(struct role *me)
{
    struct chain chain = {.me = me};
    plait_request_init(&chain.request, continue_chain, &chain);
    extend_chain(&chain);
    while (chain.passed < CHAIN_LENGTH)
        advance(me);
    assert_ok(plait_request_status(&chain.request));
}

static void free_request(plait_request *request, plait_status status)
{
    assert_ok(status);
    unsigned *pending = request->user_data;
    --*pending;
    explicit_bzero(request, sizeof *request);
    free(request);
}

static void a_callback_frees_its_request(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    unsigned char *data = allocate(1, sizes.of[RENDEZVOUS]);
    for (unsigned variant = 0; variant < 2 * PROTOCOLS; variant++) {
        plait_buffer buffer = plait_bytes(data, sizes.of[variant / 2]);
        unsigned pending = 1;
        plait_request *request = allocate(1, sizeof *request);
        plait_request_init(request, free_request, &pending);
        plait_status status;
        if (me->index == SENDER) {
            payload_fill(data, buffer.size, variant);
            meet(me);
            status = (variant % 2 ? plait_tag_send_sync : plait_tag_send)(me->endpoint, 1, buffer,
                                                                          request);
        } else {
            status = plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, request);
            meet(me);
        }
        if (status != PLAIT_PENDING)
            free_request(request, status);
        while (pending > 0)
            advance(me);
        payload_check(data, buffer.size, variant);
    }
    free(data);
}

/* Runs `action` inside the callback of a receive at RECEIVER, once SENDER has sent to it. */
struct trigger {
    plait_request request;
    struct role *me;
    void (*action)(struct role *me);
    bool done;
};

static void pull_trigger(plait_request *request, plait_status status)
{
    struct trigger *trigger = request->user_data;
    assert_ok(status);
    trigger->action(trigger->me);
    trigger->done = true;
}

static void run_in_callback(struct role *me, void (*action)(struct role *me))
{
    const uint64_t tag = 99;
    if (me->index == SENDER) {
        meet(me);
        send_message(me, (struct message){.tag = tag});
        return;
    }
    struct trigger trigger = {.me = me, .action = action};
    plait_request_init(&trigger.request, pull_trigger, &trigger);
    assert_status(plait_tag_receive(me->worker, me->endpoint, tag, PLAIT_TAG_EXACT,
                                    plait_bytes(NULL, 0), &trigger.request),
                  PLAIT_PENDING);
    meet(me);
    while (!trigger.done)
        advance(me);
}

static const struct message question = {.tag = 1, .size = 2 * MIB};
static const struct message answer = {.tag = 2, .size = 20, .synchronous = true};

static void converse(struct role *me)
{
    assert_refused(plait_worker_close(me->worker, 0), PLAIT_ERR_BUSY);
    cancel_receive(me, expect_message(me, answer));
    plait_endpoint *endpoint = open_endpoint(me, SENDER, NULL);
    assert_ok(end_transfer(me, start_send(endpoint, question)));
    receive_message(me, answer);
    assert_ok(flush_endpoint(me, endpoint));
    close_endpoint(me, endpoint);
}

static void a_callback_sends_waits_and_closes(struct role *me)
{
    run_in_callback(me, converse);
    if (me->index == SENDER) {
        receive_message(me, question);
        send_message(me, answer);
    }
}

static void abort_own_endpoint(struct role *me)
{
    abort_endpoint(me, me->endpoint);
}

static void a_callback_aborts_the_endpoint_it_came_from(struct role *me)
{
    struct transfer *named = NULL;
    if (me->index == RECEIVER)
        named = start_receive(me, me->endpoint, 5, PLAIT_TAG_EXACT, 8);
    run_in_callback(me, abort_own_endpoint);
    if (named)
        assert_status(end_transfer(me, named), PLAIT_ERR_CANCELED);
    pass_message(me, question);
}

static void count_call(plait_request *request, plait_status status)
{
    assert_status(status, PLAIT_ERR_CANCELED);
    ++*(unsigned *)request->user_data;
}

static void the_callback_is_read_when_the_operation_ends(struct role *me)
{
    plait_request request = PLAIT_REQUEST_INIT;
    assert_status(
        plait_tag_receive(me->worker, NULL, 0, PLAIT_TAG_ANY, plait_bytes(NULL, 0), &request),
        PLAIT_PENDING);
    unsigned calls = 0;
    request.callback = count_call;
    request.user_data = &calls;
    assert_ok(plait_cancel(me->worker, &request));
    assert_status(finish(me, &request), PLAIT_ERR_CANCELED);
    assert_int_equal(calls, 1);
}

static void assert_every_call_busy(struct role *me, plait_message *claimed, plait_request *request)
{
    plait_buffer none = plait_bytes(NULL, 0);
    assert_refused(plait_tag_send(me->endpoint, 9, none, request), PLAIT_ERR_BUSY);
    assert_refused(plait_tag_send_sync(me->endpoint, 9, none, request), PLAIT_ERR_BUSY);
    assert_refused(plait_tag_receive(me->worker, NULL, 9, 0, none, request), PLAIT_ERR_BUSY);
    assert_refused(plait_message_receive(me->worker, claimed, none, request), PLAIT_ERR_BUSY);
    assert_refused(plait_endpoint_flush(me->endpoint, request), PLAIT_ERR_BUSY);
    assert_refused(plait_worker_flush(me->worker, request), PLAIT_ERR_BUSY);
    assert_refused(plait_endpoint_close(me->endpoint, 0, request), PLAIT_ERR_BUSY);
    assert_status(plait_request_status(request), PLAIT_PENDING);
}

static void a_busy_request_is_refused_and_unharmed(struct role *me)
{
    struct message kept = {.tag = 10 + me->partner, .size = 30};
    send_message(me, (struct message){.tag = 10 + me->index, .size = 30});
    await_message(me, kept.tag);
    plait_message *claimed = NULL;
    assert_ok(plait_tag_claim(me->worker, NULL, kept.tag, PLAIT_TAG_EXACT, NULL, &claimed));

    struct transfer *busy =
        me->index == SENDER ? start_send(me->endpoint, answer) : expect_message(me, question);
    assert_every_call_busy(me, claimed, &busy->request);
    meet(me);
    end_receive(me, start_claimed(me, claimed, kept.size), kept);
    if (me->index == SENDER) {
        send_message(me, question);
        assert_ok(end_transfer(me, busy));
    } else {
        receive_message(me, answer);
        end_receive(me, busy, question);
    }
}

static void a_reused_request_forgets_its_past(struct role *me)
{
    if (me->index == SENDER) {
        send_message(me, (struct message){.tag = 1, .size = 2});
        send_message(me, (struct message){.tag = 1, .size = 1});
        return;
    }
    char byte;
    plait_request request = PLAIT_REQUEST_INIT;
    plait_buffer buffer = plait_bytes(&byte, 1);
    plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &request);
    assert_status(finish(me, &request), PLAIT_ERR_TRUNCATED);
    plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &request);
    assert_ok(finish(me, &request));
    assert_int_equal(plait_request_tag_info(&request)->size, 1);

    plait_tag_receive(me->worker, NULL, 1, PLAIT_TAG_EXACT, buffer, &request);
    assert_string_equal(plait_request_error(&request), "");
    assert_ok(plait_cancel(me->worker, &request));
    assert_int_equal(plait_request_tag_info(&request)->source, 0);
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_callback_reuses_its_request)},
    {SCENARIO(a_callback_frees_its_request)},
    {SCENARIO(a_callback_sends_waits_and_closes), .separate = true},
    {SCENARIO(a_callback_aborts_the_endpoint_it_came_from)},
    {SCENARIO(the_callback_is_read_when_the_operation_ends), .unshared = true, .roles = 1},
    {SCENARIO(a_busy_request_is_refused_and_unharmed)},
    {SCENARIO(a_reused_request_forgets_its_past)},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

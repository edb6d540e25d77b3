/* More messages than a receiver will hold: their senders wait, and nothing is lost. */
#include "support/support.h"

#include <stdlib.h>

enum { WINDOW = 64, FLOOD = 1, OTHER = 2 };

/* The budget, and more than can be on its way when the sender hears that it is exceeded. */
#define SMALL_BUDGET .settings = {"UNEXPECTED_BUDGET=256k", "WINDOW=64k"}
static const size_t held_max = 4 << 20;

enum service { TAGGED, ACTIVE, STREAMED };

struct flood {
    enum service service;
    size_t size;
    struct transfer *sends[WINDOW];
    size_t started, ended;
    size_t handled;
};

static void start_next(struct role *me, struct flood *flood)
{
    struct transfer *send = transfer_new(flood->size, 0);
    payload_fill(send->buffer.data, flood->size, flood->started);
    plait_status status =
        flood->service == TAGGED ? plait_tag_send(me->endpoint, FLOOD, send->buffer, &send->request)
        : flood->service == ACTIVE
            ? plait_am_send(me->endpoint, FLOOD, NULL, 0, send->buffer, &send->request)
            : plait_stream_send(me->endpoint, send->buffer, &send->request);
    flood->sends[flood->started++ % WINDOW] = transfer_started(send, status);
}

static void end_oldest(struct role *me, struct flood *flood)
{
    assert_ok(end_transfer(me, flood->sends[flood->ended++ % WINDOW]));
}

/* A flush of accesses passes over exactly those sends that wait for their receiver. The sender
 * makes no progress unless a send is pending. */
static bool is_held_back(struct role *me, const struct transfer *send)
{
    plait_request flush = PLAIT_REQUEST_INIT;
    if (!is_pending(send))
        return false;
    assert_ok(finish_call(me, plait_endpoint_flush_accesses(me->endpoint, &flush), &flush));
    return is_pending(send);
}

static void send_until_held_back(struct role *me, struct flood *flood)
{
    for (size_t ended = 1;; ended++) {
        while (flood->started < flood->ended + WINDOW)
            start_next(me, flood);
        if (is_held_back(me, flood->sends[flood->ended % WINDOW]))
            return;
        end_oldest(me, flood);
        assert_in_range(ended * (flood->size + 16), 0, held_max);
    }
}

static void handle(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker;
    struct flood *flood = user_data;
    assert_non_null(am->data);
    assert_int_equal(am->size, flood->size);
    payload_check(am->data, am->size, flood->handled++);
}

static void take(struct role *me, struct flood *flood, size_t count)
{
    if (flood->service == ACTIVE) {
        assert_ok(plait_am_set_handler(me->worker, FLOOD, handle, flood));
        while (flood->handled < count)
            advance(me);
        assert_ok(plait_am_set_handler(me->worker, FLOOD, NULL, NULL));
        return;
    }
    void *data = malloc(flood->size + 1);
    plait_buffer buffer = plait_bytes(data, flood->size);
    plait_request request = PLAIT_REQUEST_INIT;
    for (; flood->handled < count; flood->handled++) {
        plait_status started =
            flood->service == TAGGED
                ? plait_tag_receive(me->worker, NULL, FLOOD, PLAIT_TAG_EXACT, buffer, &request)
                : plait_stream_receive_all(me->endpoint, buffer, &request);
        assert_ok(finish_call(me, started, &request));
        payload_check(data, flood->size, flood->handled);
    }
    free(data);
}

/* Twice, since room has to come back: the second round's first sends end without a receive. */
static void flood_twice(struct role *me, enum service service, size_t size)
{
    struct flood flood = {.service = service, .size = size};
    connect_roles(me);
    for (unsigned round = 1; round <= 2; round++) {
        size_t before = flood.ended;
        if (me->index == SENDER) {
            send_until_held_back(me, &flood);
            assert_true(flood.ended > before);
        }
        size_t count = flood.started;
        share(me, SENDER, &count, sizeof count);
        if (me->index == RECEIVER) {
            assert_int_equal(counter(me, "matching.peers_held_back"), round);
            take(me, &flood, count);
            plait_progress(me->worker);
            send_message(me, (struct message){.tag = OTHER});
        } else {
            while (flood.ended < flood.started)
                end_oldest(me, &flood);
            receive_message(me, (struct message){.tag = OTHER});
        }
        meet(me);
    }
}

static void empty_tagged_messages_wait(struct role *me)
{
    flood_twice(me, TAGGED, 0);
}

static void short_tagged_messages_wait(struct role *me)
{
    flood_twice(me, TAGGED, 40);
}

static void eager_tagged_messages_wait(struct role *me)
{
    flood_twice(me, TAGGED, 4096);
}

static void active_messages_wait_for_their_handler(struct role *me)
{
    flood_twice(me, ACTIVE, 40);
}

static void active_messages_in_fragments_wait(struct role *me)
{
    flood_twice(me, ACTIVE, 1000);
}

static void a_stream_waits_for_its_reader(struct role *me)
{
    flood_twice(me, STREAMED, 1000);
}

static void a_later_message_passes_those_that_wait(struct role *me)
{
    struct flood flood = {.service = TAGGED, .size = 4096};
    connect_roles(me);
    if (me->index == SENDER)
        send_until_held_back(me, &flood);
    size_t count = flood.started;
    share(me, SENDER, &count, sizeof count);
    pass_message(me, (struct message){.tag = OTHER, .size = 100});
    if (me->index == RECEIVER)
        take(me, &flood, count);
    while (flood.ended < flood.started)
        end_oldest(me, &flood);
}

static void a_quiet_peer_is_not_held_back_by_anothers_flood(struct role *me)
{
    enum { FULL = 0, FLOODER = 1, QUIET = 2, QUIET_MESSAGES = 10 };
    struct flood flood = {.service = TAGGED, .size = 4096};
    if (me->index == FLOODER)
        send_until_held_back(me, &flood);
    size_t count = flood.started;
    share(me, FLOODER, &count, sizeof count);
    for (uint64_t i = 0; me->index == QUIET && i < QUIET_MESSAGES; i++) {
        send_message(me, (struct message){.tag = OTHER, .size = 100, .serial = i});
        assert_ok(flush_endpoint(me, me->endpoint));
    }
    meet(me);
    if (me->index == FULL) {
        assert_int_equal(counter(me, "matching.peers_held_back"), 1);
        take(me, &flood, count);
    }
    while (flood.ended < flood.started)
        end_oldest(me, &flood);
    meet(me);
}

/* Its headers are held even though its data is not. What had come can still be received. */
static void a_peer_that_never_waits_is_given_up(struct role *me)
{
    enum { COUNT = 40000 };
    connect_roles(me);
    if (me->index == RECEIVER) {
        while (me->failure.calls == 0)
            advance(me);
        assert_contains(query(me->endpoint).error, "PLAIT_UNEXPECTED_LIMIT");
        await_failure(me, PLAIT_ERR_NO_MEMORY);
        uint64_t word = 1;
        plait_request request = PLAIT_REQUEST_INIT;
        assert_ok(plait_tag_receive(me->worker, NULL, FLOOD, PLAIT_TAG_EXACT,
                                    plait_bytes(&word, sizeof word), &request));
        assert_int_equal(word, 0);
        meet(me);
        return;
    }
    static const uint64_t word = 0;
    plait_request *requests = calloc(COUNT, sizeof *requests);
    for (size_t i = 0; i < COUNT; i++)
        plait_tag_send(me->endpoint, FLOOD, plait_bytes(&word, sizeof word), &requests[i]);
    while (me->failure.calls == 0)
        advance(me);
    for (size_t i = 0; i < COUNT; i++)
        finish(me, &requests[i]);
    free(requests);
    abort_endpoint(me, me->endpoint);
    meet(me);
}

static const struct scenario scenarios[] = {
    {SCENARIO(empty_tagged_messages_wait), SMALL_BUDGET},
    {SCENARIO(short_tagged_messages_wait), SMALL_BUDGET},
    {SCENARIO(eager_tagged_messages_wait), SMALL_BUDGET},
    {SCENARIO(active_messages_wait_for_their_handler), SMALL_BUDGET},
    {SCENARIO(active_messages_in_fragments_wait),
     .settings = {"UNEXPECTED_BUDGET=256k", "WINDOW=64k", "FRAGMENT_SIZE=256"}},
    {SCENARIO(a_stream_waits_for_its_reader), SMALL_BUDGET, .separate = true},
    {SCENARIO(a_later_message_passes_those_that_wait), SMALL_BUDGET},
    {SCENARIO(a_quiet_peer_is_not_held_back_by_anothers_flood), SMALL_BUDGET, .roles = 3,
     .separate = true},
    {SCENARIO(a_peer_that_never_waits_is_given_up), .settings = {"UNEXPECTED_LIMIT=1m"},
     .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

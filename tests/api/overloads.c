/* More messages and accesses than a worker will hold: their senders wait, and nothing is lost. */
#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>

enum { WINDOW = 64, FLOOD = 1, OTHER = 2 };

/* The budget, and more than can be on its way when the sender hears that it is exceeded. */
#define SMALL_BUDGET .settings = {"UNEXPECTED_BUDGET=256k", "WINDOW_SIZE=64k"}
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

/* Each fills a word of its own, or nothing. */
static struct transfer *start_signal(struct target *target, size_t serial)
{
    struct transfer *put = prepare_put(target, 8 * serial, serial % 5 ? 8 : 0);
    return transfer_started(put, plait_put_signal(target->endpoint, target->key, 8 * serial,
                                                  put->buffer, serial, &put->request));
}

/* Returns the put that waits, which is the last of `count`. */
static struct transfer *signal_until_held_back(struct role *me, struct target *target,
                                               size_t *count)
{
    for (;;) {
        assert_in_range(8 * *count, 0, target->size - 8);
        struct transfer *put = start_signal(target, (*count)++);
        if (is_held_back(me, put))
            return put;
        assert_ok(end_transfer(me, put));
    }
}

static void signals_wait(struct role *me, enum backing backing)
{
    connect_roles(me);
    struct target *target =
        open_target(me, (struct target){.owner = RECEIVER, .backing = backing, .size = 2 * MIB});
    struct transfer *puts[WINDOW] = {NULL};
    size_t count = 0;
    if (me->index == SENDER) {
        puts[0] = signal_until_held_back(me, target, &count);
        for (size_t i = 1; i < WINDOW; i++)
            puts[i] = start_signal(target, count++);
        /* Their data does not wait, so what follows a fence does not either. */
        assert_ok(plait_endpoint_fence(me->endpoint));
        get_bytes(me, target, 0, 8 * count);
        for (size_t i = 0; i < WINDOW; i++)
            assert_true(is_held_back(me, puts[i]));
    }
    share(me, SENDER, &count, sizeof count);
    for (size_t i = 0; me->index == RECEIVER && i < count; i++)
        receive_message(me, (struct message){.tag = i});
    for (size_t i = 0; me->index == SENDER && i < WINDOW; i++)
        assert_ok(end_transfer(me, puts[i]));
    check_target(me, target);
    assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
    close_target(me, target);
}

static void signals_of_registered_memory_wait(struct role *me)
{
    signals_wait(me, REGISTERED);
}

static void signals_of_allocated_memory_wait(struct role *me)
{
    signals_wait(me, ALLOCATED);
}

static void a_signal_that_waits_may_be_refused_or_aborted(struct role *me)
{
    static const plait_range range = {0, 8};
    connect_roles(me);
    struct target *target = open_target(me, (struct target){.owner = RECEIVER, .size = 2 * MIB});
    struct transfer *waiting = NULL;
    size_t count = 0;
    if (me->index == SENDER)
        waiting = signal_until_held_back(me, target, &count);
    share(me, SENDER, &count, sizeof count);
    release_region(me, target);
    meet(me);
    if (me->index == SENDER) {
        plait_request request = PLAIT_REQUEST_INIT;
        plait_status started =
            plait_put_signal(me->endpoint, target->key, 0, plait_bytes(&range, 8), count, &request);
        assert_status(finish_call(me, started, &request), PLAIT_ERR_ACCESS);
        plait_endpoint *other = open_endpoint(me, RECEIVER, NULL);
        abort_endpoint(me, me->endpoint);
        assert_status(end_transfer(me, waiting), PLAIT_ERR_CANCELED);
        me->endpoint = other;
        send_message(me, (struct message){.tag = count + 1});
    } else {
        receive_message(me, (struct message){.tag = count + 1});
        for (size_t i = 0; i + 1 < count; i++)
            receive_message(me, (struct message){.tag = i});
        assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
    }
    close_target(me, target);
}

/* Both sides ask at once, for answers that would take several times the limit if all waited at the
 * target. They come back more slowly than they are asked for. */
static void accesses_wait_for_earlier_answers(struct role *me)
{
    enum { COUNT = 20000, SIZE = 2000 };
    static const plait_range range = {8, SIZE};
    static const enum form forms[] = {GET, GET_LIST, GET, FETCH};
    connect_roles(me);
    struct target *targets[2];
    for (unsigned owner = 0; owner < 2; owner++)
        targets[owner] = open_target(me, (struct target){.owner = owner, .size = 8 + SIZE});
    struct target *target = targets[me->partner];
    struct transfer **accesses = allocate(COUNT, sizeof(struct transfer *));
    const struct atomic add = {0, PLAIT_ATOMIC_ADD, 8, 1, .fetching = true};
    for (size_t i = 0; i < COUNT; i++)
        accesses[i] = forms[i % 4] == FETCH ? start_atomic(target, add)
                                            : start_form(target, forms[i % 4], &range);
    uint64_t word = load_word(target->model, 8);
    for (size_t i = 0; i < COUNT; i++) {
        if (forms[i % 4] == FETCH)
            assert_int_equal(end_atomic(me, accesses[i]), word++);
        else
            end_get(me, target, accesses[i], range.offset);
    }
    free(accesses);
    for (unsigned owner = 0; owner < 2; owner++)
        close_target(me, targets[owner]);
}

static void a_streams_large_send_is_not_held_past_the_limit(struct role *me)
{
    struct flood flood = {.service = STREAMED, .size = 3 * MIB};
    connect_roles(me);
    if (me->index == SENDER) {
        start_next(me, &flood);
        end_oldest(me, &flood);
        return;
    }
    uint64_t word;
    plait_request request = PLAIT_REQUEST_INIT;
    plait_status started = plait_stream_receive(me->endpoint, plait_bytes(&word, 8), &request);
    assert_status(finish_call(me, started, &request), PLAIT_ERR_NO_MEMORY);
    assert_contains(plait_request_error(&request), "PLAIT_UNEXPECTED_LIMIT");
    take(me, &flood, 1);
}

/* The flooder's messages stay, so the worker is past its budget throughout. */
static void a_peer_goes_on_once_its_own_messages_are_taken(struct role *me)
{
    enum { FULL = 0, FLOODER = 1, BUSY = 2, SIZE = 4096, MESSAGES = 32 };
    struct flood flood = {.service = TAGGED, .size = SIZE};
    if (me->index == FLOODER)
        send_until_held_back(me, &flood);
    size_t count = flood.started;
    share(me, FLOODER, &count, sizeof count);
    struct burst burst = {.message = {.tag = OTHER, .size = SIZE}, .count = MESSAGES};
    if (me->index == BUSY)
        start_burst(&burst, me->endpoint);
    if (me->index == FULL)
        await_counter(me, "matching.peers_held_back", 2);
    meet(me);
    if (me->index == FULL) {
        for (uint64_t i = 0; i < MESSAGES; i++) {
            struct message message = {.tag = OTHER, .size = SIZE, .serial = i};
            end_receive_from(me, expect_message(me, message), message, BUSY);
        }
        plait_progress(me->worker);
        plait_endpoint *back = open_endpoint(me, BUSY, NULL);
        assert_ok(end_transfer(me, start_send(back, (struct message){.tag = OTHER})));
    } else if (me->index == BUSY) {
        end_burst(me, &burst);
        receive_message(me, (struct message){.tag = OTHER});
        struct transfer *send = start_send(me->endpoint, burst.message);
        assert_false(is_held_back(me, send));
        assert_ok(end_transfer(me, send));
    }
    meet(me);
    if (me->index == FULL)
        take(me, &flood, count);
    while (flood.ended < flood.started)
        end_oldest(me, &flood);
    meet(me);
}

/* Each connection stays within the allowance, and is gone before the next. */
static void connecting_again_brings_no_new_allowance(struct role *me)
{
    enum { MESSAGES = 12, ROUNDS_MAX = 16 };
    struct flood flood = {.service = TAGGED, .size = 4096};
    for (unsigned round = 1;; round++) {
        assert_in_range(round, 1, ROUNDS_MAX);
        bool waits = false;
        for (unsigned i = 0; me->index == SENDER && i < MESSAGES && !waits; i++) {
            start_next(me, &flood);
            waits = is_held_back(me, flood.sends[flood.ended % WINDOW]);
            if (!waits)
                end_oldest(me, &flood);
        }
        share(me, SENDER, &waits, sizeof waits);
        if (waits)
            break;
        close_endpoint(me, me->endpoint);
        await_counter(me, "links.retired", round);
        meet(me);
        me->endpoint = open_endpoint(me, me->partner, &me->failure);
    }
    size_t count = flood.started;
    share(me, SENDER, &count, sizeof count);
    assert_int_equal(count % MESSAGES, 1);
    if (me->index == RECEIVER) {
        take(me, &flood, count);
        plait_progress(me->worker);
        send_message(me, (struct message){.tag = OTHER});
    } else {
        end_oldest(me, &flood);
        receive_message(me, (struct message){.tag = OTHER});
        start_next(me, &flood);
        assert_false(is_held_back(me, flood.sends[flood.ended % WINDOW]));
        end_oldest(me, &flood);
    }
    meet(me);
}

static const struct scenario scenarios[] = {
    {SCENARIO(empty_tagged_messages_wait), SMALL_BUDGET},
    {SCENARIO(short_tagged_messages_wait), SMALL_BUDGET},
    {SCENARIO(eager_tagged_messages_wait), SMALL_BUDGET},
    {SCENARIO(active_messages_wait_for_their_handler), SMALL_BUDGET},
    {SCENARIO(active_messages_in_fragments_wait),
     .settings = {"UNEXPECTED_BUDGET=256k", "WINDOW_SIZE=64k", "FRAGMENT_SIZE=256"}},
    {SCENARIO(a_stream_waits_for_its_reader), SMALL_BUDGET, .separate = true},
    {SCENARIO(a_later_message_passes_those_that_wait), SMALL_BUDGET},
    {SCENARIO(a_quiet_peer_is_not_held_back_by_anothers_flood), SMALL_BUDGET, .roles = 3,
     .separate = true},
    {SCENARIO(a_peer_that_never_waits_is_given_up), .settings = {"UNEXPECTED_LIMIT=1m"},
     .separate = true},
    {SCENARIO(signals_of_registered_memory_wait), SMALL_BUDGET},
    {SCENARIO(signals_of_allocated_memory_wait), SMALL_BUDGET},
    {SCENARIO(a_signal_that_waits_may_be_refused_or_aborted), SMALL_BUDGET, .separate = true},
    {SCENARIO(accesses_wait_for_earlier_answers), .settings = {"UNEXPECTED_LIMIT=4m"}},
    {SCENARIO(a_streams_large_send_is_not_held_past_the_limit), .settings = {"UNEXPECTED_LIMIT=2m"},
     .separate = true},
    {SCENARIO(a_peer_goes_on_once_its_own_messages_are_taken), SMALL_BUDGET, .roles = 3,
     .separate = true},
    {SCENARIO(connecting_again_brings_no_new_allowance),
     .settings = {"UNEXPECTED_BUDGET=256k", "UNEXPECTED_LIMIT=4m"}, .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

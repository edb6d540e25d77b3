/* The order of accesses: what a fence puts first, and what a flush has applied. */
#include "support/support.h"
#include "support/target.h"

#include <string.h>

static plait_status flush_worker(struct role *me)
{
    plait_request request = PLAIT_REQUEST_INIT;
    return finish_call(me, plait_worker_flush(me->worker, &request), &request);
}

/* The endpoint's own in even rounds, and the worker's in odd ones. */
static void fence(struct role *me, unsigned round)
{
    assert_ok(round % 2 ? plait_worker_fence(me->worker) : plait_endpoint_fence(me->endpoint));
}

/* The initiator looks at the owner's memory itself, the moment that its flush ends. */
static void a_flush_means_applied(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct target *target =
        open_target(me, (struct target){.size = 8 + sizes.of[RENDEZVOUS], .visible = true});
    for (unsigned i = 0; me->index == INITIATOR && i < 4 * PROTOCOLS; i++) {
        struct transfer *put = start_put(target, 8, sizes.of[i / 4]);
        if (i / 2 % 2)
            assert_ok(finish(me, &put->request));
        struct transfer *add =
            start_atomic(target, (struct atomic){0, PLAIT_ATOMIC_ADD, 8, .operand = 1});
        store_word(target->model, 8, load_word(target->model, 8) + 1);
        assert_ok(i % 2 ? flush_worker(me) : flush_endpoint(me, me->endpoint));
        assert_holds_model(target);
        assert_false(is_pending(put) || is_pending(add));
        assert_ok(end_transfer(me, put));
        end_atomic(me, add);
    }
    close_target(me, target);
}

static void a_flush_waits_for_gets_and_fetches(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    struct target *target = open_target(me, (struct target){.size = sizes.of[RENDEZVOUS]});
    for (unsigned i = 0; me->index == INITIATOR && i < 2 * PROTOCOLS; i++) {
        struct transfer *get = start_get(target, 0, sizes.of[i / 2]);
        struct transfer *fetch =
            start_atomic(target, (struct atomic){0, PLAIT_ATOMIC_OR, 8, .fetching = true});
        assert_ok(i % 2 ? flush_worker(me) : flush_endpoint(me, me->endpoint));
        assert_false(is_pending(get) || is_pending(fetch));
        end_get(me, target, get, 0);
        assert_int_equal(end_atomic(me, fetch), load_word(target->model, 8));
    }
    close_target(me, target);
}

static void a_flush_does_not_end_while_the_owner_is_away(struct role *me)
{
    connect_roles(me);
    struct target *target = open_target(me, (struct target){.size = 16, .visible = true});
    meet_idle(me);
    if (me->index == INITIATOR) {
        struct transfer *put = start_put(target, 0, 8);
        /* Cards need the owner only for an atomic. */
        if (strcmp(me->setup->transport, "verbs") == 0)
            run_atomic(me, target, (struct atomic){8, PLAIT_ATOMIC_OR, 8, .operand = 0});
        struct transfer *flush = start_flush(me->endpoint);
        assert_status(plait_wait(me->worker, &flush->request, 30), PLAIT_PENDING);
        meet(me);
        assert_ok(end_transfer(me, flush));
        assert_holds_model(target);
        assert_ok(end_transfer(me, put));
    } else {
        meet_idle(me);
    }
    close_target(me, target);
}

/* Role 0 is the initiator here, with an endpoint to each of two owners. */
static void a_workers_flush_covers_every_peer(struct role *me)
{
    struct target *targets[2];
    plait_endpoint *own = me->endpoint;
    for (unsigned owner = 1; owner <= 2; owner++) {
        me->endpoint = open_endpoint(me, owner, NULL);
        targets[owner - 1] =
            open_target(me, (struct target){.owner = owner, .size = MIB, .visible = true});
    }
    me->endpoint = own;
    for (size_t size = 1; me->index == 0 && size <= MIB; size *= 32) {
        struct transfer *puts[] = {start_put(targets[0], 0, size), start_put(targets[1], 0, size)};
        assert_ok(flush_worker(me));
        for (size_t i = 0; i < COUNT(puts); i++)
            assert_holds_model(targets[i]);
        for (size_t i = 0; i < COUNT(puts); i++)
            assert_ok(end_transfer(me, puts[i]));
    }
    for (size_t i = 0; i < COUNT(targets); i++)
        close_target(me, targets[i]);
}

static void assert_ordering_is_free(struct role *me)
{
    const struct setup *setup = me->setup;
    uint64_t sent = counter(me, "lanes.%s/%s.sent_bytes", setup->transport, setup->device);
    plait_request request = PLAIT_REQUEST_INIT;
    for (unsigned round = 0; round < 4; round++) {
        fence(me, round);
        assert_ok(plait_endpoint_flush(me->endpoint, &request));
        assert_ok(plait_worker_flush(me->worker, &request));
    }
    assert_int_equal(counter(me, "lanes.%s/%s.sent_bytes", setup->transport, setup->device), sent);
}

static void with_nothing_outstanding_a_fence_or_flush_costs_nothing(struct role *me)
{
    assert_ordering_is_free(me);
    assert_int_equal(query(me->endpoint).state, PLAIT_ENDPOINT_IDLE);
    meet_idle(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = MIB});
        for (size_t size = 1; me->index == INITIATOR && size <= MIB; size *= 32) {
            put_bytes(me, target, 0, size);
            if (!query_key(target->key).data)
                assert_ok(flush_endpoint(me, me->endpoint));
            assert_ordering_is_free(me);
            get_bytes(me, target, 0, size);
            assert_ordering_is_free(me);
        }
        close_target(me, target);
    }
}

/* All six are started before any is waited for. Each short one would overtake the one before. */
static void run_fenced_chain(struct role *me, struct target *target, size_t size, unsigned round)
{
    size_t last = (size - 8) / 8 * 8;
    struct transfer *old = transfer_new(size, 0);
    memcpy(old->buffer.data, target->model, size);
    struct transfer *first_get = start_get(target, 0, size);
    fence(me, round);
    struct transfer *early_put = start_put(target, last, 8);
    fence(me, round);
    struct transfer *long_put = start_put(target, 0, size);
    fence(me, round);
    uint64_t word = load_word(target->model + last, 8);
    struct transfer *add =
        start_atomic(target, (struct atomic){last, PLAIT_ATOMIC_ADD, 8, 1, .fetching = true});
    store_word(target->model + last, 8, word + 1);
    fence(me, round);
    struct transfer *late_put = start_put(target, last - 8, 8);
    fence(me, round);
    get_bytes(me, target, 0, size);

    assert_ok(finish(me, &first_get->request));
    assert_true(memcmp(first_get->buffer.data, old->buffer.data, size) == 0);
    assert_int_equal(end_atomic(me, add), word);
    struct transfer *rest[] = {old, first_get, early_put, long_put, late_put};
    for (size_t i = 0; i < COUNT(rest); i++)
        assert_ok(end_transfer(me, rest[i]));
}

static void a_fence_orders_accesses_to_the_same_bytes(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target =
            open_target(me, (struct target){.backing = backing, .size = sizes.of[RENDEZVOUS]});
        for (unsigned i = 0; me->index == INITIATOR && i < 2 * PROTOCOLS; i++)
            run_fenced_chain(me, target, sizes.of[i / 2], i);
        check_target(me, target);
        close_target(me, target);
    }
}

/* How the owner learns that a put is over. The first two go to a mapped region where they can. */
enum notice { BY_PUT, BY_ATOMIC, BY_SIGNAL, BY_TAG, BY_AM, BY_STREAM, NOTICES };

static struct transfer *give_notice(struct role *me, struct target *flag, enum notice notice)
{
    static const plait_range word = {0, 8};
    static const enum form forms[] = {
        [BY_PUT] = PUT, [BY_ATOMIC] = ATOMIC, [BY_SIGNAL] = PUT_SIGNAL};
    if (notice < BY_TAG)
        return start_form(flag, forms[notice], &word);
    if (notice == BY_TAG)
        return start_send(me->endpoint, (struct message){.tag = FORM_TAG});
    struct transfer *send = transfer_new(1, 0);
    return transfer_started(
        send, notice == BY_AM
                  ? plait_am_send(me->endpoint, 1, NULL, 0, send->buffer, &send->request)
                  : plait_stream_send(me->endpoint, send->buffer, &send->request));
}

struct watch {
    const struct target *target;
    bool called;
};

static void check_in_handler(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker;
    (void)am;
    struct watch *watch = user_data;
    assert_holds_model(watch->target);
    watch->called = true;
}

static bool has_notice(struct role *me, const struct target *flag, const struct watch *watch)
{
    plait_endpoint *endpoint = NULL;
    return atomic_load((_Atomic uint64_t *)flag->data) != load_word(flag->model, 8) ||
           plait_tag_probe(me->worker, NULL, FORM_TAG, PLAIT_TAG_EXACT, NULL) == PLAIT_OK ||
           watch->called || plait_stream_ready(me->worker, &endpoint, 1) > 0;
}

/* The owner is away until everything has been started, and then looks after each step. */
static void await_notice(struct role *me, const struct target *target, const struct target *flag,
                         enum notice notice)
{
    struct watch watch = {.target = target};
    assert_ok(plait_am_set_handler(me->worker, 1, check_in_handler, &watch));
    meet_idle(me);
    while (!has_notice(me, flag, &watch))
        if (plait_progress(me->worker) == 0)
            plait_wait(me->worker, NULL, 1);
    assert_holds_model(target);
    if (notice == BY_SIGNAL || notice == BY_TAG)
        receive_message(me, (struct message){.tag = FORM_TAG});
    if (notice == BY_STREAM) {
        struct transfer *receive = transfer_new(1, 0);
        transfer_started(receive,
                         plait_stream_receive(me->endpoint, receive->buffer, &receive->request));
        assert_ok(end_transfer(me, receive));
    }
    assert_ok(plait_am_set_handler(me->worker, 1, NULL, NULL));
}

static void a_fence_puts_data_before_any_notice_of_it(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    sizes.of[RENDEZVOUS] = sizes.of[FRAGMENTS] + MIB;
    struct target *target = open_target(me, (struct target){.size = sizes.of[RENDEZVOUS]});
    struct target *flag = open_target(me, (struct target){.backing = ALLOCATED, .size = 8});
    for (unsigned i = 0; i < NOTICES * PROTOCOLS; i++) {
        if (me->index == OWNER) {
            await_notice(me, target, flag, i / PROTOCOLS);
        } else {
            struct transfer *put = start_put(target, 0, sizes.of[i % PROTOCOLS]);
            fence(me, i + i / PROTOCOLS);
            struct transfer *notice = give_notice(me, flag, i / PROTOCOLS);
            meet(me);
            assert_ok(end_transfer(me, notice));
            assert_ok(end_transfer(me, put));
            assert_ok(flush_endpoint(me, me->endpoint));
        }
        load_model(me, flag);
    }
    close_target(me, flag);
    close_target(me, target);
}

static void a_fence_holds_up_no_other_peer(struct role *me)
{
    const struct message message = {.tag = 1, .size = 8};
    struct target *target = open_target(me, (struct target){.size = 4 * MIB});
    meet_idle(me);
    struct transfer *put = NULL;
    if (me->index == INITIATOR) {
        put = start_put(target, 0, 4 * MIB);
        assert_ok(plait_worker_fence(me->worker));
        assert_ok(end_transfer(me, start_send(open_endpoint(me, 2, NULL), message)));
    } else if (me->index == 2) {
        end_receive_from(me, expect_message(me, message), message, INITIATOR);
    }
    (me->index == OWNER ? meet_idle : meet)(me);
    if (put)
        assert_ok(end_transfer(me, put));
    check_target(me, target);
    close_target(me, target);
}

/* The owner begins to fetch and then stays away, so over shared memory the initiator copies the
 * rest.
 */
static void a_fence_orders_signals_while_the_owner_is_away(struct role *me)
{
    connect_roles(me);
    struct target *target =
        open_target(me, (struct target){.backing = REGISTERED, .size = 8 * MIB});
    struct transfer *puts[2] = {NULL, NULL};
    for (uint64_t i = 0; me->index == INITIATOR && i < COUNT(puts); i++) {
        puts[i] = prepare_put(target, 0, i == 0 ? target->size : 8);
        transfer_started(puts[i], plait_put_signal(me->endpoint, target->key, 0, puts[i]->buffer, i,
                                                   &puts[i]->request));
        assert_ok(plait_endpoint_fence(me->endpoint));
    }
    progress_in_lockstep(me, 1);
    for (int i = 0; me->index == INITIATOR && i < 200; i++)
        plait_progress(me->worker);
    meet_idle(me);
    for (uint64_t i = 0; i < COUNT(puts); i++) {
        if (me->index == INITIATOR)
            assert_ok(end_transfer(me, puts[i]));
        else
            end_receive(me, start_receive(me, NULL, 0, PLAIT_TAG_ANY, 0),
                        (struct message){.tag = i});
    }
    check_target(me, target);
    close_target(me, target);
}

static const struct scenario scenarios[] = {
    {SCENARIO(a_flush_means_applied)},
    {SCENARIO(a_flush_waits_for_gets_and_fetches)},
    {SCENARIO(a_flush_does_not_end_while_the_owner_is_away), .separate = true},
    {SCENARIO(a_workers_flush_covers_every_peer), .roles = 3},
    {SCENARIO(with_nothing_outstanding_a_fence_or_flush_costs_nothing)},
    {SCENARIO(a_fence_orders_accesses_to_the_same_bytes)},
    {SCENARIO(a_fence_puts_data_before_any_notice_of_it), .separate = true},
    {SCENARIO(a_fence_orders_signals_while_the_owner_is_away), .separate = true},
    {SCENARIO(a_fence_holds_up_no_other_peer), .roles = 3},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* Accesses that the cards carry out: without the owner, across lost lanes, and hardware atomics. */
#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const size_t sizes[] = {1, 8, 200, 8 * KIB, 8 * KIB + 1, 600 * KIB};

static uint64_t direct_bytes(const struct role *me)
{
    return counter(me, "lanes.verbs/rxe0:1.direct_bytes") +
           counter(me, "lanes.verbs/rxe1:1.direct_bytes");
}

static void connect_both_cards(struct role *me)
{
    connect_roles(me);
    await_counter(me, "lanes.verbs/rxe0:1.connections", 1);
    await_counter(me, "lanes.verbs/rxe1:1.connections", 1);
    meet(me);
}

/* After this the owner makes no progress until the next meeting. */
static struct target *open_unattended(struct role *me, struct target wanted)
{
    connect_both_cards(me);
    struct target *target = open_target(me, wanted);
    meet_idle(me);
    return target;
}

static void close_unattended(struct role *me, struct target *target)
{
    if (me->index == INITIATOR)
        assert_ok(flush_endpoint(me, me->endpoint));
    meet_idle(me);
    if (me->index == OWNER)
        assert_holds_model(target);
    close_target(me, target);
}

static void put_and_get_unattended(struct role *me, enum backing backing)
{
    struct target *target = open_unattended(me, (struct target){.backing = backing, .size = MIB});
    for (size_t i = 0; me->index == INITIATOR && i < COUNT(sizes); i++) {
        uint64_t before = direct_bytes(me);
        struct transfer *put = start_put(target, i, sizes[i]);
        assert_ok(plait_endpoint_fence(me->endpoint));
        get_bytes(me, target, i, sizes[i]);
        assert_ok(end_transfer(me, put));
        assert_int_equal(direct_bytes(me) - before, 2 * sizes[i]);
    }
    close_unattended(me, target);
}

static void registered_memory_needs_no_progress(struct role *me)
{
    put_and_get_unattended(me, REGISTERED);
}

static void allocated_memory_needs_no_progress(struct role *me)
{
    put_and_get_unattended(me, ALLOCATED);
}

/* Each buffer is overwritten as its put ends. Only those that a card has been given end at once. */
static void short_puts_end_at_once(struct role *me)
{
    enum { PUTS = 200, ROOM = 2 * 16 };
    struct target *target = open_unattended(me, (struct target){.size = 8 * PUTS});
    for (size_t i = 0; me->index == INITIATOR && i < PUTS; i++) {
        struct transfer *put = start_put(target, 8 * i, 8);
        if (i <= ROOM)
            assert_status(put->started, i < ROOM ? PLAIT_OK : PLAIT_PENDING);
        assert_ok(end_transfer(me, put));
    }
    close_unattended(me, target);
}

static void a_signal_has_left_when_its_put_ends(struct role *me)
{
    struct target *target = open_unattended(me, (struct target){.size = 8});
    if (me->index == INITIATOR) {
        struct transfer *put = prepare_put(target, 0, 8);
        transfer_started(put, plait_put_signal(me->endpoint, target->key, 0, put->buffer, FORM_TAG,
                                               &put->request));
        assert_ok(end_transfer(me, put));
        assert_int_equal(direct_bytes(me), 8);
    } else {
        receive_message(me, (struct message){.tag = FORM_TAG});
        assert_holds_model(target);
    }
    meet_idle(me);
    close_target(me, target);
}

/* The pieces and the ranges are cut at different places, and some of each are empty. */
static void move_list(struct role *me, struct target *target, size_t unit)
{
    const plait_range ranges[] = {{9 * unit, 3 * unit}, {5, 0}, {1, unit}, {2 * unit, 6 * unit}};
    size_t size = 10 * unit;
    unsigned char *data = allocate(2, size);
    struct iovec pieces[] = {{data, 4 * unit}, {data, 0}, {data + 4 * unit, 6 * unit}};
    plait_layout layout = {.struct_size = sizeof layout,
                           .kind = PLAIT_LAYOUT_IOV,
                           .iov = pieces,
                           .count = COUNT(pieces)};
    plait_request request = PLAIT_REQUEST_INIT;
    uint64_t before = direct_bytes(me);
    payload_fill(data, size, unit);
    for (size_t i = 0, done = 0; i < COUNT(ranges); done += ranges[i++].size)
        memcpy(target->model + ranges[i].offset, data + done, ranges[i].size);
    plait_put_list(me->endpoint, target->key, ranges, COUNT(ranges), plait_laid_out(&layout),
                   &request);
    assert_ok(finish(me, &request));
    assert_ok(flush_endpoint(me, me->endpoint));
    pieces[0] = (struct iovec){data + size, 7 * unit};
    pieces[2] = (struct iovec){data + size + 7 * unit, 3 * unit};
    plait_get_list(me->endpoint, target->key, ranges, COUNT(ranges), plait_laid_out(&layout),
                   &request);
    assert_ok(finish(me, &request));
    payload_check(data + size, size, unit);
    assert_int_equal(direct_bytes(me) - before, 2 * size);
    free(data);
}

static void lists_and_iov_buffers_need_no_progress(struct role *me)
{
    struct target *target = open_unattended(me, (struct target){.size = MIB});
    for (size_t unit = 3; me->index == INITIATOR && unit < 64 * KIB; unit *= 100)
        move_list(me, target, unit);
    close_unattended(me, target);
}

/* Aborts a long put that the cards have begun, which costs the link its RDMA lanes. */
static void reset_lanes(struct role *me, const struct target *scratch)
{
    struct target aimed = *scratch;
    aimed.endpoint = open_endpoint(me, OWNER, NULL);
    struct transfer *put = start_put(&aimed, 0, scratch->size);
    abort_endpoint(me, aimed.endpoint);
    assert_status(end_transfer(me, put), PLAIT_ERR_CANCELED);
}

/* The initiator makes no progress before the reset, so it knows of no access as done. */
static void undone_accesses_are_repeated_before_their_fence(struct role *me)
{
    connect_both_cards(me);
    struct target *target = open_target(me, (struct target){.size = 300 * KIB});
    struct target *scratch = open_target(me, (struct target){.size = 3 * MIB});
    if (me->index == INITIATOR) {
        struct transfer *get = start_get(target, 200 * KIB, 100 * KIB);
        struct transfer *puts[] = {start_put(target, 0, 8), start_put(target, 8, 100 * KIB),
                                   prepare_put(target, 150 * KIB, 8), NULL, NULL};
        transfer_started(puts[2], plait_put_signal(me->endpoint, target->key, 150 * KIB,
                                                   puts[2]->buffer, FORM_TAG, &puts[2]->request));
        reset_lanes(me, scratch);
        assert_ok(plait_endpoint_fence(me->endpoint));
        puts[3] = start_put(target, 0, 16);
        puts[4] = start_put(target, 100 * KIB, 16);
        for (size_t i = 0; i < COUNT(puts); i++)
            assert_ok(end_transfer(me, puts[i]));
        end_get(me, target, get, 200 * KIB);
    } else {
        receive_message(me, (struct message){.tag = FORM_TAG});
    }
    check_target(me, target);
    if (me->index == OWNER) {
        assert_true(counter(me, "protocols.eager.sent_bytes") +
                        counter(me, "protocols.rendezvous.sent_bytes") >=
                    100 * KIB);
        assert_status(plait_tag_probe(me->worker, NULL, FORM_TAG, PLAIT_TAG_EXACT, NULL),
                      PLAIT_NONE);
    }
    close_target(me, scratch);
    close_target(me, target);
}

/* The abort resets the lanes, so the short put is repeated. No other frame has a payload. */
static void a_put_that_has_ended_outlives_an_abort(struct role *me)
{
    connect_both_cards(me);
    struct target *target = open_target(me, (struct target){.size = 8});
    struct target *scratch = open_target(me, (struct target){.size = 3 * MIB});
    if (me->index == INITIATOR) {
        target->endpoint = scratch->endpoint = open_endpoint(me, OWNER, NULL);
        struct transfer *aborted = start_put(scratch, 0, scratch->size);
        struct transfer *ended = start_put(target, 0, 8);
        assert_ok(ended->started);
        abort_endpoint(me, target->endpoint);
        assert_status(end_transfer(me, aborted), PLAIT_ERR_CANCELED);
        assert_ok(end_transfer(me, ended));
    }
    meet(me);
    while (me->index == OWNER && counter(me, "protocols.inline.received_bytes") == 0)
        advance(me);
    if (me->index == OWNER)
        assert_holds_model(target);
    close_target(me, scratch);
    close_target(me, target);
}

static void a_closed_region_is_not_touched(struct role *me)
{
    static const plait_range ranges[] = {{0, 8}, {0, 100 * KIB}};
    connect_both_cards(me);
    struct target *target = open_target(me, (struct target){.size = 100 * KIB});
    release_region(me, target);
    meet(me);
    if (me->index == INITIATOR) {
        struct transfer *accesses[] = {start_form(target, PUT_SIGNAL, &ranges[0]),
                                       start_form(target, PUT, &ranges[1]),
                                       start_get(target, 0, 8)};
        assert_true(direct_bytes(me) > 0);
        assert_ok(end_transfer(me, accesses[0]));
        assert_ok_or(end_transfer(me, accesses[1]), PLAIT_ERR_ACCESS);
        assert_status(end_transfer(me, accesses[2]), PLAIT_ERR_ACCESS);
        assert_status(flush_endpoint(me, me->endpoint), PLAIT_ERR_ACCESS);
    }
    check_target(me, target);
    assert_status(plait_tag_probe(me->worker, NULL, FORM_TAG, PLAIT_TAG_EXACT, NULL), PLAIT_NONE);
    close_target(me, target);
}

static void short_puts_to_a_closed_region_cost_only_one_lane(struct role *me)
{
    connect_both_cards(me);
    struct target *target = open_target(me, (struct target){.size = 8});
    release_region(me, target);
    meet(me);
    for (unsigned round = 0; me->index == INITIATOR && round < 3; round++) {
        uint64_t before = direct_bytes(me);
        assert_ok(end_transfer(me, start_put(target, 0, 8)));
        assert_status(flush_endpoint(me, me->endpoint), PLAIT_ERR_ACCESS);
        assert_int_equal(direct_bytes(me) > before, round == 0);
    }
    meet(me);
    close_target(me, target);
}

/* Hardware atomics. */

static struct target *open_word(struct role *me)
{
    struct target *target = open_target(
        me,
        (struct target){.backing = ALLOCATED, .size = 8, .flags = PLAIT_REGION_HARDWARE_ATOMICS});
    if (me->index == OWNER)
        store_word(target->model, 8, 0);
    load_model(me, target);
    return target;
}

static const struct atomic increment = {0, PLAIT_ATOMIC_ADD, 8, .operand = 1};

static void increment_by_swapping(struct role *me, const struct target *target)
{
    struct atomic swap = {0, PLAIT_ATOMIC_COMPARE_SWAP, 8, 1, 0, true};
    for (uint64_t found; (found = run_atomic(me, target, swap)) != swap.expected;) {
        swap.expected = found;
        swap.operand = found + 1;
    }
}

/* The first atomics start before their links have connected. */
static void hardware_atomics_add_up_on_one_card(struct role *me)
{
    enum { ROUNDS = 4, BURST = 40 };
    struct target *target = open_word(me);
    if (me->index != OWNER)
        run_atomic(me, target, increment);
    meet(me);
    meet_idle(me);
    for (unsigned round = 0; me->index != OWNER && round < ROUNDS; round++) {
        struct transfer *adds[BURST];
        for (size_t i = 0; i < BURST; i++)
            adds[i] = start_atomic(target, increment);
        increment_by_swapping(me, target);
        for (size_t i = 0; i < BURST; i++)
            end_atomic(me, adds[i]);
    }
    meet_idle(me);
    if (me->index == OWNER)
        assert_int_equal(load_word(target->data, 8), 2 * (1 + ROUNDS * (BURST + 1)));
    assert_int_equal(counter(me, "lanes.verbs/rxe1:1.direct_bytes"), 0);
    close_target(me, target);
}

static void assert_atomic_fails(struct role *me, struct transfer *atomic, plait_status status,
                                const char *words)
{
    assert_status(finish(me, &atomic->request), status);
    assert_contains(plait_request_error(&atomic->request), words);
    end_transfer(me, atomic);
}

static void cards_refuse_other_kinds_and_sizes(struct role *me)
{
    static const struct atomic others[] = {{0, PLAIT_ATOMIC_ADD, 4, .operand = 1},
                                           {0, PLAIT_ATOMIC_SWAP, 8, .operand = 1},
                                           {0, PLAIT_ATOMIC_OR, 8, .operand = 1}};
    struct target *target = open_word(me);
    for (size_t i = 0; me->index == INITIATOR && i < COUNT(others); i++)
        assert_atomic_fails(me, start_atomic(target, others[i]), PLAIT_ERR_INVALID, "hardware");
    check_target(me, target);
    close_target(me, target);
}

static void memory_that_cards_cannot_change_has_no_hardware_atomics(struct role *me)
{
    void *data = mmap(NULL, KIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    plait_region_options options = {.struct_size = sizeof options,
                                    .flags = PLAIT_REGION_HARDWARE_ATOMICS};
    plait_region *region = NULL;
    assert_refused(plait_region_register(me->context, data, KIB, &options, &region),
                   PLAIT_ERR_SYSTEM);
    assert_null(region);
    assert_int_equal(munmap(data, KIB), 0);
}

static void a_mapping_takes_puts_but_no_atomics(struct role *me)
{
    static const char *const settings[] = {"TRANSPORTS=shm,verbs", NULL};
    join(me, settings);
    connect_roles(me);
    struct target *target = open_word(me);
    if (me->index == INITIATOR) {
        assert_non_null(query_key(target->key).data);
        assert_atomic_fails(me, start_atomic(target, increment), PLAIT_ERR_UNREACHABLE, "hardware");
    }
    check_target(me, target);
    if (me->index == INITIATOR)
        put_bytes(me, target, 0, 8);
    check_target(me, target);
    close_target(me, target);
}

static void a_lost_lane_leaves_the_outcome_unknown(struct role *me)
{
    connect_both_cards(me);
    struct target *target = open_word(me);
    struct target *scratch = open_target(me, (struct target){.size = 3 * MIB});
    meet_idle(me);
    if (me->index == OWNER) {
        meet_idle(me);
    } else {
        struct transfer *lost = start_atomic(target, increment);
        reset_lanes(me, scratch);
        assert_atomic_fails(me, lost, PLAIT_ERR_OUTCOME_UNKNOWN, "may or may not");
        /* Only the owner can tell that it will not run later. */
        struct transfer *flush = start_flush(me->endpoint);
        assert_true(is_pending(flush));
        struct transfer *waiting =
            start_atomic(target, (struct atomic){0, PLAIT_ATOMIC_ADD, 8, 10, .fetching = true});
        meet(me);
        assert_ok(end_transfer(me, flush));
        uint64_t former = end_atomic(me, waiting);
        assert_in_range(former, 0, 1);
        store_word(target->model, 8, former + 10);
    }
    check_target(me, target);
    close_target(me, scratch);
    close_target(me, target);
}

/* No lane can be made again while the owner is away. */
static void the_wait_for_a_lane_is_bounded(struct role *me)
{
    static const char *const settings[] = {"TRANSPORTS=verbs,tcp", "PEER_TIMEOUT=3s", NULL};
    join(me, settings);
    connect_both_cards(me);
    struct target *target = open_word(me);
    struct target *scratch = open_target(me, (struct target){.size = 3 * MIB});
    meet_idle(me);
    if (me->index == INITIATOR) {
        reset_lanes(me, scratch);
        assert_atomic_fails(me, start_atomic(target, increment), PLAIT_ERR_UNREACHABLE,
                            "did not run");
    }
    meet_idle(me);
    check_target(me, target);
    close_target(me, scratch);
    close_target(me, target);
}

static const struct scenario scenarios[] = {
    {SCENARIO(registered_memory_needs_no_progress)},
    {SCENARIO(allocated_memory_needs_no_progress)},
    {SCENARIO(short_puts_end_at_once)},
    {SCENARIO(a_signal_has_left_when_its_put_ends)},
    {SCENARIO(lists_and_iov_buffers_need_no_progress)},
    {SCENARIO(undone_accesses_are_repeated_before_their_fence)},
    {SCENARIO(a_put_that_has_ended_outlives_an_abort)},
    {SCENARIO(a_closed_region_is_not_touched)},
    {SCENARIO(short_puts_to_a_closed_region_cost_only_one_lane)},
    {SCENARIO(hardware_atomics_add_up_on_one_card), .roles = 3},
    {SCENARIO(cards_refuse_other_kinds_and_sizes)},
    {SCENARIO(memory_that_cards_cannot_change_has_no_hardware_atomics)},
    {SCENARIO(a_mapping_takes_puts_but_no_atomics), .bare = true},
    {SCENARIO(a_lost_lane_leaves_the_outcome_unknown)},
    {SCENARIO(the_wait_for_a_lane_is_bounded), .bare = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

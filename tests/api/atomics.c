/* Atomics: what each computes, and that they are atomic among initiators on different transports.
 */
#include "support/atomic.h"
#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>
#include <string.h>

enum { KINDS = PLAIT_ATOMIC_MAX_UNSIGNED, SLOT = 16 };

/* The edges of both widths, signed and unsigned. */
static const uint64_t values[] = {0,
                                  1,
                                  INT32_MAX,
                                  UINT64_C(1) << 31,
                                  UINT32_MAX,
                                  INT64_MAX,
                                  UINT64_C(1) << 63,
                                  UINT64_MAX,
                                  UINT64_C(0x123456789abcdef0)};

enum { PAIRS = COUNT(values) * COUNT(values), TRIALS = PAIRS * KINDS * 4 };

/* Each trial has a word of its own, among bytes that must not change. */
static struct atomic trial(size_t index)
{
    unsigned size = index / PAIRS % 2 ? 4 : 8;
    return (struct atomic){.offset = index * SLOT + index % 2 * size,
                           .kind = (plait_atomic_kind)(1 + index / PAIRS / 4),
                           .size = size,
                           .operand = values[index / COUNT(values) % COUNT(values)],
                           .expected = values[index % PAIRS * 4 / 5 % COUNT(values)],
                           .fetching = index / PAIRS / 2 % 2};
}

static void run_trials(struct role *me, struct target *target)
{
    struct transfer **transfers = allocate(TRIALS, sizeof *transfers);
    for (size_t i = 0; i < TRIALS; i++)
        transfers[i] = start_atomic(target, trial(i));
    for (size_t i = 0; i < TRIALS; i++) {
        struct atomic atomic = trial(i);
        uint64_t word = load_word(target->model + atomic.offset, atomic.size);
        assert_int_equal(end_atomic(me, transfers[i]), atomic.fetching ? word : 0);
        store_word(target->model + atomic.offset, atomic.size,
                   atomic_result(atomic.kind, atomic.size, word, atomic.operand, atomic.expected));
    }
    free(transfers);
}

static void every_atomic_at_both_widths_fetching_or_not(struct role *me)
{
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target =
            open_target(me, (struct target){.backing = backing, .size = TRIALS * SLOT});
        for (size_t i = 0; me->index == INITIATOR && i < TRIALS; i++)
            store_word(target->model + trial(i).offset, trial(i).size, values[i % COUNT(values)]);
        load_model(me, target);
        if (me->index == INITIATOR)
            run_trials(me, target);
        check_target(me, target);
        close_target(me, target);
    }
}

static void compare_and_swap_looks_at_the_whole_word_and_no_more(struct role *me)
{
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_target(me, (struct target){.backing = backing, .size = 16});
        for (unsigned i = 0; me->index == INITIATOR && i < 2 * 65; i++) {
            unsigned size = i % 2 ? 4 : 8;
            uint64_t word = load_word(target->model + 8, size);
            uint64_t difference = i / 2 < 64 ? UINT64_C(1) << i / 2 : 0;
            struct atomic atomic = {8,     PLAIT_ATOMIC_COMPARE_SWAP, size,
                                    ~word, word ^ difference,         true};
            assert_int_equal(run_atomic(me, target, atomic), word);
            if (i / 2 >= 8 * size)
                store_word(target->model + 8, size, ~word);
        }
        check_target(me, target);
        close_target(me, target);
    }
}

/* The owner reaches itself, role 1 has shared memory, role 2 has TCP and role 3 has the choice. */
enum { CROWD = 4 };

static struct target *open_for_crowd(struct role *me, enum backing backing, size_t size)
{
    struct target *target = open_target(me, (struct target){.backing = backing, .size = size});
    if (me->index == OWNER) {
        target->endpoint = open_endpoint(me, OWNER, NULL);
        assert_ok(plait_key_open(target->endpoint, target->packed, PLAIT_KEY_MAX, &target->key));
        memset(target->model, 0, size);
    }
    load_model(me, target);
    return target;
}

static void close_for_crowd(struct role *me, struct target *target)
{
    static const char *const transports[CROWD] = {"self", "shm", "tcp", "shm"};
    assert_string_equal(query(target->endpoint).transport, transports[me->index]);
    assert_ok(flush_endpoint(me, target->endpoint));
    check_target(me, target);
    close_target(me, target);
}

static void join_crowd(struct role *me)
{
    static const char *const settings[CROWD] = {NULL, "TRANSPORTS=shm", "TRANSPORTS=tcp", NULL};
    join(me, (const char *[]){settings[me->index], NULL});
}

enum { BATCH = 50, BATCHES = 60, ADDS = BATCH * BATCHES };

/* Every other add fetches, and no two of those may find the same value. */
static void add_to_counter(struct role *me, struct target *target, unsigned size,
                           atomic_uchar *seen)
{
    struct transfer *adds[BATCH];
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        for (unsigned i = 0; i < BATCH; i++)
            adds[i] = start_atomic(
                target, (struct atomic){0, PLAIT_ATOMIC_ADD, size, 1, .fetching = i % 2});
        for (unsigned i = 0; me->index == OWNER && i < BATCH; i++) {
            if (size == 4)
                atomic_fetch_add((_Atomic uint32_t *)target->data, 1);
            else
                atomic_fetch_add((_Atomic uint64_t *)target->data, 1);
            plait_progress(me->worker);
        }
        for (unsigned i = 0; i < BATCH; i++) {
            uint64_t former = end_atomic(me, adds[i]);
            assert_true(former < (CROWD + 1) * ADDS);
            assert_true(i % 2 == 0 || seen[former]++ == 0);
        }
    }
}

static void four_processes_and_the_processor_add_to_one_counter(struct role *me)
{
    join_crowd(me);
    for (unsigned i = 0; i < 2 * BACKINGS; i++) {
        unsigned size = i < BACKINGS ? 8 : 4;
        struct target *target = open_for_crowd(me, i % BACKINGS, 8);
        add_to_counter(me, target, size, take_commons(me, (CROWD + 1) * ADDS));
        if (me->index == OWNER)
            store_word(target->model, size, (CROWD + 1) * ADDS);
        close_for_crowd(me, target);
    }
}

enum { LOCK = 0, GUARDED = 8, TURNS = 25 };

static void count_under_lock(struct role *me, struct target *target)
{
    struct atomic take = {LOCK, PLAIT_ATOMIC_COMPARE_SWAP, 4, me->index + 1, 0, true};
    while (run_atomic(me, target, take) != 0)
        plait_wait(me->worker, NULL, 1);
    uint64_t count = 0;
    plait_buffer buffer = plait_bytes(&count, sizeof count);
    plait_request request = PLAIT_REQUEST_INIT;
    plait_get(target->endpoint, target->key, GUARDED, buffer, &request);
    assert_ok(finish(me, &request));
    count++;
    plait_put(target->endpoint, target->key, GUARDED, buffer, &request);
    assert_ok(plait_endpoint_fence(target->endpoint));
    struct atomic give = {LOCK, PLAIT_ATOMIC_SWAP, 4, 0, .fetching = true};
    assert_int_equal(run_atomic(me, target, give), me->index + 1);
    assert_ok(finish(me, &request));
}

static void four_processes_share_a_lock(struct role *me)
{
    join_crowd(me);
    for (enum backing backing = 0; backing < BACKINGS; backing++) {
        struct target *target = open_for_crowd(me, backing, 16);
        for (unsigned turn = 0; turn < TURNS; turn++) {
            count_under_lock(me, target);
            plait_progress(me->worker);
        }
        if (me->index == OWNER)
            store_word(target->model + GUARDED, 8, CROWD * TURNS);
        close_for_crowd(me, target);
    }
}

static const struct scenario scenarios[] = {
    {SCENARIO(every_atomic_at_both_widths_fetching_or_not)},
    {SCENARIO(compare_and_swap_looks_at_the_whole_word_and_no_more)},
    {SCENARIO(four_processes_and_the_processor_add_to_one_counter), .roles = CROWD, .bare = true,
     .transport = "any"},
    {SCENARIO(four_processes_share_a_lock), .roles = CROWD, .bare = true, .transport = "any"},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

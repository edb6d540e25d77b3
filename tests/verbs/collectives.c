/* Every collective beside the naive reference, among 2 to 4 members over RDMA, and again while a
 * rail is lost; and that short ones are written into landing blocks. Even ranks have the near end
 * of each rail, and odd ranks the far one. */
#include "../collective/crowd.h"
#include "support/support.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 64, PATIENCE_SECONDS = 120 };

static struct crowd crowd;

/* Each is for a different algorithm, and the last is read by the cards. */
static const size_t blocks[] = {100, 70001};

static void assemble(unsigned ranks, const char *const devices[2], const char *timeout)
{
    for (unsigned rank = 0; rank < ranks; rank++)
        crowd_add(&crowd, -1,
                  (const char *const[]){devices[rank % 2], "TRANSPORTS=verbs", "TCP_FAMILY=ipv4",
                                        "PEER_TIMEOUT=5min", timeout, NULL});
    crowd_unite(&crowd);
}

/* Emulation is slow, so large blocks are tried in only one form of each operation. */
static void try_briefly(const struct trial *trial, void *argument)
{
    static plait_collective_kind latest;
    if (trial->count < 1000 || trial->kind != latest)
        crowd_try(trial, argument);
    latest = trial->kind;
}

static void every_operation_matches_the_reference(void **state)
{
    (void)state;
    for (unsigned ranks = 2; ranks <= 4; ranks++) {
        /* A guest can stall, which must not pass for a dead lane. */
        assemble(ranks, (const char *const[]){"DEVICES=lo,rxe0", "DEVICES=lo,rxe2"},
                 "VERBS_TIMEOUT=60s");
        for (size_t i = 0; i < COUNT(blocks); i++)
            try_every_operation(ranks, blocks[i], ranks, try_briefly, &crowd);
        assert_true(crowd_total(&crowd, "lanes.verbs/rxe0:1.received_bytes") > 0);
        assert_true(crowd_total(&crowd, "lanes.verbs/rxe2:1.direct_bytes") > 0);
        assert_true(crowd_total(&crowd, "lanes.tcp/lo.received_bytes") < blocks[1]);
        crowd_close(&crowd);
    }
}

static uint64_t on_rail(unsigned rail, const char *field)
{
    uint64_t total = 0;
    for (unsigned card = rail; card < 4; card += 2) {
        char name[64];
        snprintf(name, sizeof name, "lanes.verbs/rxe%u:1.%s", card, field);
        total += crowd_total(&crowd, name);
    }
    return total;
}

/* On both rails, since a lane between two members on one card outlives its rail. */
static uint64_t landing_writes(void)
{
    return on_rail(0, "landing_writes") + on_rail(1, "landing_writes");
}

/* Returns once barriers and small allreduces have been written for more than a lap of
 * the slots, without one exception. A member has at least one message in each, and the last kind
 * takes a chain of three. Until the lanes are up and have their blocks, the count starts over. */
static void await_landings(void)
{
    static const struct {
        plait_collective_kind kind;
        size_t count, writes;
    } kinds[] = {{PLAIT_BARRIER, 0, 1}, {PLAIT_ALLREDUCE, 2, 1}, {PLAIT_ALLREDUCE, 100, 3}};
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    for (size_t i = 0, streak = 0; streak <= SLOTS; i++) {
        size_t kind = i % COUNT(kinds);
        uint64_t before = landing_writes();
        crowd_try(&(struct trial){kinds[kind].kind, crowd.size, 0, arithmetics,
                                  .count = kinds[kind].count, .seed = i},
                  &crowd);
        bool landed = landing_writes() - before >= crowd.size * kinds[kind].writes;
        streak = landed ? streak + kinds[kind].writes : 0;
        assert_true(time(NULL) < deadline);
    }
}

static void await_success(plait_request *request)
{
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    while (plait_request_status(request) == PLAIT_PENDING) {
        crowd_progress(&crowd);
        assert_true(time(NULL) < deadline);
    }
    assert_int_equal(plait_request_status(request), PLAIT_OK);
}

/* The root runs ahead of a member that makes no progress, and so frees no slot. */
static void sends_take_over_from_a_full_block(void **state)
{
    (void)state;
    enum { AHEAD = 2 * SLOTS };
    static uint32_t values[AHEAD];
    static plait_request requests[AHEAD];
    assemble(2, (const char *const[]){"DEVICES=lo,rxe0", "DEVICES=lo,rxe2"}, "VERBS_TIMEOUT=60s");
    await_landings();
    uint64_t before = landing_writes();
    for (uint32_t i = 0; i < AHEAD; i++) {
        values[i] = i + 1;
        assert_true(plait_broadcast(crowd.members[0].team, &values[i], sizeof values[i], 0,
                                    &requests[i]) >= 0);
        assert_int_equal(plait_wait(crowd.members[0].worker, &requests[i], PATIENCE_SECONDS * 1000),
                         PLAIT_OK);
        plait_progress(crowd.members[0].worker);
    }
    assert_in_range(landing_writes() - before, 1, SLOTS);
    for (uint32_t i = 0; i < AHEAD; i++) {
        uint32_t value = 0;
        assert_true(plait_broadcast(crowd.members[1].team, &value, sizeof value, 0, &requests[i]) >=
                    0);
        await_success(&requests[i]);
        assert_int_equal(value, i + 1);
    }
    await_landings();
    assert_int_equal(crowd_total(&crowd, "links.failed"), 0);
    assert_int_equal(on_rail(0, "failures"), 0);
    crowd_close(&crowd);
}

static void darken(unsigned rail)
{
    assert_true(try_command("nft add table netdev dark { chain dark { type filter hook ingress "
                            "devices = { rail%u , far%u } priority 0 ; policy drop ; } ; }",
                            rail, rail));
}

/* Adding the table first makes this harmless on rails that are whole. */
static int repair(void **state)
{
    (void)state;
    return !try_command("nft add table netdev dark ; delete table netdev dark");
}

/* The rail that has carried the messages swallows everything, from the middle of an allreduce on.
 */
static void a_lost_rail_is_invisible(void **state)
{
    for (unsigned ranks = 2; ranks <= 4; ranks++) {
        assemble(ranks, (const char *const[]){"DEVICES=lo,rxe0,rxe1", "DEVICES=lo,rxe2,rxe3"},
                 "VERBS_TIMEOUT=1s");
        struct trial trial = {PLAIT_ALLTOALL, ranks, 0, arithmetics, .count = 25};
        crowd_try(&trial, &crowd);
        unsigned rail = on_rail(1, "sent_bytes") > on_rail(0, "sent_bytes");

        trial = (struct trial){PLAIT_ALLREDUCE, ranks, 0, arithmetics, .count = 50000};
        crowd_begin(&crowd, &trial);
        crowd_progress(&crowd);
        darken(rail);
        crowd_end(&crowd);
        try_every_operation(ranks, blocks[0], ranks, crowd_try, &crowd);
        for (trial.seed = 1; !on_rail(rail, "failures") || !on_rail(1 - rail, "direct_bytes");
             trial.seed++) {
            assert_true(trial.seed < 1000);
            crowd_try(&trial, &crowd);
        }
        await_landings();
        assert_int_equal(crowd_total(&crowd, "links.failed"), 0);
        crowd_close(&crowd);
        assert_int_equal(repair(state), 0);
    }
}

/* Both ends of a lane count it. */
static void await_count(unsigned rail, const char *field, uint64_t wanted)
{
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    while (on_rail(rail, field) < wanted) {
        crowd_try(&(struct trial){PLAIT_BARRIER, crowd.size, 0, arithmetics, .count = 0}, &crowd);
        assert_true(time(NULL) < deadline);
    }
}

/* Messages stay where they are while that works, so the other rail is lost in its turn. */
static void a_rail_that_returns_has_new_blocks(void **state)
{
    assemble(2, (const char *const[]){"DEVICES=lo,rxe0,rxe1", "DEVICES=lo,rxe2,rxe3"},
             "VERBS_TIMEOUT=1s");
    await_count(0, "connections", 2);
    await_count(1, "connections", 2);
    uint64_t sent = on_rail(0, "sent_bytes");
    crowd_try(&(struct trial){PLAIT_ALLREDUCE, 2, 0, arithmetics, .count = 1000}, &crowd);
    unsigned rail = on_rail(0, "sent_bytes") - sent < 4000;
    darken(rail);
    await_landings();
    await_count(rail, "failures", 1);

    uint64_t connections = on_rail(rail, "connections");
    assert_int_equal(repair(state), 0);
    await_count(rail, "connections", connections + 2);
    uint64_t writes = on_rail(rail, "landing_writes");
    darken(1 - rail);
    await_landings();
    assert_true(on_rail(rail, "landing_writes") - writes > SLOTS);
    assert_int_equal(crowd_total(&crowd, "links.failed"), 0);
    crowd_close(&crowd);
}

int main(void)
{
    /* It changes the network that it runs in, so that must be the guest's. */
    if (access("/.job/run", F_OK) != 0)
        skip_because("it runs only in tests/verbs/rxe-vm");
    clear_inherited_settings();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_matches_the_reference),
        cmocka_unit_test(sends_take_over_from_a_full_block),
        cmocka_unit_test_teardown(a_lost_rail_is_invisible, repair),
        cmocka_unit_test_teardown(a_rail_that_returns_has_new_blocks, repair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

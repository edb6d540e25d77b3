/* Every collective beside the naive reference, among 2 to 4 members over RDMA, and again while a
 * rail is lost. Even ranks have the near end of each rail, and odd ranks the far one. */
#include "../collective/crowd.h"
#include "support/support.h"

#include <stdlib.h>
#include <unistd.h>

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
        assert_true(try_command("nft add table netdev dark { chain dark { type filter hook ingress "
                                "devices = { rail%u , far%u } priority 0 ; policy drop ; } ; }",
                                rail, rail));
        crowd_end(&crowd);
        try_every_operation(ranks, blocks[0], ranks, crowd_try, &crowd);
        for (trial.seed = 1; !on_rail(rail, "failures") || !on_rail(1 - rail, "direct_bytes");
             trial.seed++) {
            assert_true(trial.seed < 1000);
            crowd_try(&trial, &crowd);
        }
        assert_int_equal(crowd_total(&crowd, "links.failed"), 0);
        crowd_close(&crowd);
        assert_int_equal(repair(state), 0);
    }
}

int main(void)
{
    /* It changes the network that it runs in, so that must be the guest's. */
    if (access("/.job/run", F_OK) != 0)
        skip_because("it runs only in tests/verbs/rxe-vm");
    clear_inherited_settings();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_matches_the_reference),
        cmocka_unit_test_teardown(a_lost_rail_is_invisible, repair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Every operation beside the naive reference, in crowds of 1 to 9 and 16. The argument says where
 * they are: `shm`, `tcp`, or `hosts` for network namespaces with a rail between them. */
#include "crowd.h"
#include "inside.h"
#include "support/support.h"
#include "testbed/testbed.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static enum { ON_SHM, ON_TCP, ON_HOSTS } setup;
static struct crowd crowd;

/* Where each rank is: a and b are the two hosts, and a capital is a member there that has no shared
 * memory, and so counts as a further host. Hosts are uneven, in rank order and not. */
static const char *const mixtures[] = {"a",
                                       "ab",
                                       "aab",
                                       "aabb",
                                       "abab",
                                       "aaBbb",
                                       "abAba",
                                       "aaabbB",
                                       "abaBaba",
                                       "aaaAbbbB",
                                       "bbbbbAaaB",
                                       "abbaAabBa",
                                       "aaaaaaAbbbbbbBBA",
                                       "abababAabbaBaaba"};

static void assemble(const char *mixture)
{
    static const char *const settings[][4] = {{"DEVICES=lo", "TRANSPORTS=shm"},
                                              {"DEVICES=lo", "TRANSPORTS=tcp", "TCP_FAMILY=ipv4"},
                                              {"TCP_FAMILY=ipv4"},
                                              {"TCP_FAMILY=ipv4", "TRANSPORTS=tcp"}};
    unsigned apart = strchr(mixture, 'b') ? 2 : 1;
    for (const char *letter = mixture; *letter; letter++) {
        bool alone = *letter == 'A' || *letter == 'B';
        apart += alone;
        if (setup == ON_HOSTS)
            crowd_add(&crowd, *letter == 'b' || *letter == 'B', settings[ON_HOSTS + alone]);
        else
            crowd_add(&crowd, -1, settings[setup]);
    }
    const unsigned hosts[] = {[ON_SHM] = 1, [ON_TCP] = crowd.size, [ON_HOSTS] = apart};
    expected_hosts = hosts[setup];
    crowd_unite(&crowd);
}

static void disperse(void)
{
    const char *network =
        setup == ON_HOSTS ? "lanes.tcp/rail1.received_bytes" : "lanes.tcp/lo.received_bytes";
    assert_int_equal(crowd_total(&crowd, network) > 0, expected_hosts > 1);
    assert_int_equal(crowd_total(&crowd, "lanes.shm/memory.received_bytes") > 0,
                     expected_hosts < crowd.size);
    crowd_close(&crowd);
}

static void try_every_root(void)
{
    static const plait_collective_kind kinds[] = {PLAIT_BROADCAST, PLAIT_REDUCE, PLAIT_GATHER,
                                                  PLAIT_SCATTER};
    for (size_t i = 0; i < COUNT(kinds); i++)
        for (unsigned root = 0; root < crowd.size; root++)
            crowd_try(&(struct trial){kinds[i], crowd.size, root, &arithmetics[ARITHMETIC_ORDERED],
                                      .count = 3, .seed = root},
                      &crowd);
}

/* On one kind of lane, only a mixture's length matters. */
static bool is_repeat(size_t mixture)
{
    return setup != ON_HOSTS && mixture > 0 &&
           strlen(mixtures[mixture]) == strlen(mixtures[mixture - 1]);
}

static void every_operation_matches_the_reference(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(mixtures); i++) {
        if (is_repeat(i))
            continue;
        assemble(mixtures[i]);
        try_every_size(crowd.size, crowd_try, &crowd);
        try_every_root();
        disperse();
    }
    assert_every_algorithm_was_reached(setup == ON_HOSTS);
}

/* Each member's piece of a buffer is then several fragments. */
static void try_enlarged(const struct trial *trial, void *argument)
{
    struct trial larger = *trial;
    if (trial->kind < PLAIT_GATHER)
        larger.count *= trial->ranks;
    crowd_try(&larger, argument);
}

static void large_buffers_go_in_fragments(void **state)
{
    (void)state;
    enum { LARGE = 1100001 };
    static const char *const few[] = {"ab", "aaab"};
    for (size_t i = 0; i < COUNT(few); i++) {
        assemble(few[i]);
        crowd_try(&(struct trial){PLAIT_GATHER, crowd.size, 0, arithmetics, .count = LARGE / 4},
                  &crowd);
        assert_true(crowd_counter(&crowd, 1, "protocols.collective.sent_messages") > 1);
        try_every_operation(crowd.size, LARGE, i, try_enlarged, &crowd);
        disperse();
    }
}

static void nobody_leaves_a_barrier_before_the_last_has_come(void **state)
{
    (void)state;
    for (size_t i = 1; i < COUNT(mixtures); i++) {
        if (is_repeat(i))
            continue;
        assemble(mixtures[i]);
        struct trial barrier = {PLAIT_BARRIER, crowd.size, .arithmetic = arithmetics};
        crowd_try(&barrier, &crowd);
        for (unsigned late = 0; late < crowd.size; late++) {
            for (unsigned rank = 0; rank < crowd.size; rank++) {
                crowd.members[rank].part = part_open(&barrier, rank);
                if (rank != late)
                    crowd_start(&crowd, rank);
            }
            for (unsigned round = 0; round < 20; round++)
                crowd_progress(&crowd);
            for (unsigned rank = 0; rank < crowd.size; rank++)
                assert_true(rank == late ||
                            plait_request_status(&crowd.members[rank].part->request) ==
                                PLAIT_PENDING);
            crowd_start(&crowd, late);
            crowd_end(&crowd);
        }
        disperse();
    }
}

/* The kernels are the reference here, since they have a test of their own. With these values, -2,
 * 1, 2 and 3, nothing is rounded, and so the order does not matter. */
static void every_type_has_its_operators(void **state)
{
    (void)state;
    static const uint64_t values[PLAIT_DOUBLE + 1][4] = {
        [PLAIT_FLOAT16] = {0xc000, 0x3c00, 0x4000, 0x4200},
        [PLAIT_BFLOAT16] = {0xc000, 0x3f80, 0x4000, 0x4040},
        [PLAIT_FLOAT] = {0xc0000000, 0x3f800000, 0x40000000, 0x40400000},
        [PLAIT_DOUBLE] = {0xc000000000000000, 0x3ff0000000000000, 0x4000000000000000,
                          0x4008000000000000}};
    static const size_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    assemble("aab");
    for (plait_type type = PLAIT_BYTE; type <= PLAIT_DOUBLE; type++) {
        bool real = type >= PLAIT_FLOAT16;
        for (plait_operator op = PLAIT_OP_SUM; op <= (real ? PLAIT_OP_MAX : PLAIT_OP_XOR); op++) {
            struct arithmetic arithmetic = {
                type, op, 0, sizes[type], kernel_for(type, op), real ? values[type] : NULL};
            for (size_t count = 5; count < 10000; count += 9002)
                crowd_try(&(struct trial){PLAIT_ALLREDUCE, crowd.size, 0, &arithmetic, count,
                                          .seed = count},
                          &crowd);
        }
    }
    disperse();
}

/* Sums of these depend on the order in which they are taken: 1, 0.1, 1e8 and -1e8. Runs differ in
 * who starts first and who works in place. */
static void sum_inexactly(size_t count)
{
    static const uint64_t values[] = {0x3f800000, 0x3dcccccd, 0x4cbebc20, 0xccbebc20};
    struct arithmetic arithmetic = {
        PLAIT_FLOAT, PLAIT_OP_SUM, 0, sizeof(float), kernel_for(PLAIT_FLOAT, PLAIT_OP_SUM), values};
    size_t size = count * sizeof(float);
    uint8_t *first = malloc(size);
    for (unsigned run = 0; run < 4; run++) {
        struct trial trial = {PLAIT_ALLREDUCE, crowd.size, 0,
                              &arithmetic,     count,      .in_place = trial_hash(run, 0)};
        for (unsigned i = 0; i < crowd.size; i++) {
            unsigned rank = (i + 2 * run) % crowd.size;
            crowd.members[rank].part = part_open(&trial, rank);
            crowd_start(&crowd, rank);
            crowd_progress(&crowd);
        }
        crowd_wait(&crowd);
        if (run == 0) {
            memcpy(first, crowd.members[0].part->output.data, size);
            assert_memory_not_equal(first, crowd.members[0].part->output.expected, size);
        }
        for (unsigned rank = 0; rank < crowd.size; rank++)
            memcpy(crowd.members[rank].part->output.expected, first, size);
        crowd_end(&crowd);
    }
    free(first);
}

static void every_member_and_every_run_gets_the_same_bits(void **state)
{
    (void)state;
    assemble("abaBaba");
    sum_inexactly(500);
    sum_inexactly(30000);
    disperse();
}

static void try_collectives_of_one_buffer(void)
{
    static const plait_collective_kind kinds[] = {PLAIT_BARRIER, PLAIT_BROADCAST, PLAIT_ALLREDUCE};
    for (size_t i = 0; i < COUNT(kinds); i++)
        for (size_t count = 2; count < 20000; count += 17000)
            crowd_try(&(struct trial){kinds[i], crowd.size, 0, arithmetics, count, .seed = count},
                      &crowd);
}

/* 37 members take six steps. A step has a peer in each direction and one in the doubling, and the
 * trees add a few. Between hosts, only the leaders talk. */
static void a_large_team_makes_few_connections(void **state)
{
    (void)state;
    assemble("abababababababababababababababababaab");
    try_collectives_of_one_buffer();
    for (unsigned rank = 0; rank < crowd.size; rank++) {
        assert_in_range(crowd_counter(&crowd, rank, "links.opened"), 1, 20);
        if (setup == ON_HOSTS)
            assert_int_equal(crowd_counter(&crowd, rank, "lanes.tcp/rail1.received_bytes") > 0,
                             rank < 2);
    }
    for (plait_collective_kind kind = PLAIT_REDUCE; kind <= PLAIT_REDUCE_SCATTER; kind++)
        crowd_try(&(struct trial){kind, crowd.size, 22, &arithmetics[ARITHMETIC_ORDERED], 2,
                                  .in_place = trial_hash(kind, 0)},
                  &crowd);
    disperse();
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"shm", "tcp", "hosts"};
    while (setup <= ON_HOSTS && (argc < 2 || strcmp(argv[1], names[setup]) != 0))
        setup++;
    if (setup > ON_HOSTS) {
        print_error("The arguments are shm, tcp or hosts and, if you like, a pattern.\n");
        return EXIT_FAILURE;
    }
    if (setup == ON_HOSTS)
        leave_the_hosts_network();
    if (setup == ON_HOSTS && !(testbed_open() && testbed_add_rail(1, AF_INET, 20000))) {
        print_error("%s\n", sandbox_error());
        return EXIT_FAILURE;
    }
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    clear_inherited_settings();
    /* A test that fails leaves its crowd in no state for the next. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_matches_the_reference),
        cmocka_unit_test(large_buffers_go_in_fragments),
        cmocka_unit_test(nobody_leaves_a_barrier_before_the_last_has_come),
        cmocka_unit_test(every_type_has_its_operators),
        cmocka_unit_test(every_member_and_every_run_gets_the_same_bits),
        cmocka_unit_test(a_large_team_makes_few_connections),
    };
    return cmocka_run_group_tests_name(names[setup], tests, NULL, NULL);
}

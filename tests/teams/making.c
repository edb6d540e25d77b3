/* Making, splitting and closing teams, and the arguments that their calls refuse. */
#include "teams/crowd.h"

TEST(a_team_knows_its_members_and_connects_to_nobody)
{
    struct crowd *crowd = crowd_open(5, 1, NULL);
    for (unsigned i = 0; i < 10; i++)
        step(crowd);
    EACH (member, crowd) {
        assert_int_equal(plait_team_rank(member->team), member->index);
        assert_int_equal(plait_team_size(member->team), 5);
        assert_int_equal(plait_team_member(member->team, 3),
                         plait_worker_id(crowd->members[3].worker));
        assert_int_equal(plait_team_member(member->team, 5), 0);
        assert_int_equal(count_of(member, "links.opened"), 0);
    }
    crowd_close(crowd);
}

TEST(a_team_of_one_ends_everything_at_once)
{
    struct crowd *crowd = crowd_open(1, 4, NULL);
    struct member *me = crowd->members;
    plait_team *survivors = NULL;
    assert_ok(plait_barrier(me->team, &me->request));
    assert_ok(start_sum(me, 4, 1));
    check_sum(me->output, 4, 1, 1);
    assert_ok(plait_team_split(me->team, 0, 0, &me->next, &me->request));
    assert_ok(plait_team_shrink(me->next, &survivors, &me->request));
    assert_int_equal(plait_team_size(survivors), 1);
    crowd_close(crowd);
}

/* Member 1 opens them late and with the keyed one first, after the other's messages have come. */
TEST(teams_of_the_same_members_are_told_apart)
{
    struct crowd *crowd = crowd_open(2, 1, NULL);
    plait_team_options keyed = {.struct_size = sizeof keyed, .key = 7};
    plait_team *teams[2][3];
    plait_request requests[3] = {PLAIT_REQUEST_INIT, PLAIT_REQUEST_INIT, PLAIT_REQUEST_INIT};
    uint64_t values[3] = {10, 11, 12};
    for (unsigned i = 0; i < 3; i++) {
        assert_ok(plait_team_open(crowd->members[0].worker, crowd->addresses, 2,
                                  i == 2 ? &keyed : NULL, &teams[0][i]));
        assert_started(plait_broadcast(teams[0][i], &values[i], 8, 0, &requests[i]));
        assert_ok(await(crowd, &requests[i]));
    }
    for (unsigned i = 2; i < 5; i++)
        assert_ok(plait_team_open(crowd->members[1].worker, crowd->addresses, 2,
                                  i == 2 ? &keyed : NULL, &teams[1][i % 3]));
    for (unsigned i = 3; i-- > 0;) {
        uint64_t value = 0;
        assert_started(plait_broadcast(teams[1][i], &value, 8, 0, &requests[i]));
        assert_ok(await(crowd, &requests[i]));
        assert_int_equal(value, values[i]);
    }
    crowd_close(crowd);
}

struct exchange {
    struct crowd *crowd;
    unsigned rank, calls, failing_call;
};

/* Plays every other member's part. */
static int exchange(void *user_data, const void *own, void *all, size_t size)
{
    struct exchange *state = user_data;
    if (++state->calls == state->failing_call)
        return 42;
    for (unsigned rank = 0; rank < state->crowd->size; rank++) {
        uint8_t *place = memset((uint8_t *)all + rank * size, 0, size);
        size_t length = 0;
        const void *address = plait_worker_address(state->crowd->members[rank].worker, &length);
        if (state->calls == 1)
            memcpy(place, (uint8_t[]){(uint8_t)length, (uint8_t)(length >> 8)}, 2);
        else
            memcpy(place, address, length);
    }
    assert_memory_equal((uint8_t *)all + state->rank * size, own, size);
    return 0;
}

TEST(an_exchange_gives_the_addresses)
{
    struct crowd *crowd = crowd_open(3, 1, NULL);
    EACH (member, crowd) {
        for (unsigned call = 1; call <= 2; call++) {
            struct exchange failing = {crowd, member->index, 0, call};
            assert_refused(plait_team_open_exchange(member->worker, 3, exchange, &failing, NULL,
                                                    &member->team),
                           PLAIT_ERR_CALLBACK);
            assert_contains(plait_last_error(), "42");
            assert_null(member->team);
        }
        struct exchange working = {crowd, member->index, 0, 0};
        assert_ok(
            plait_team_open_exchange(member->worker, 3, exchange, &working, NULL, &member->team));
        assert_int_equal(working.calls, 2);
        assert_int_equal(plait_team_rank(member->team), member->index);
    }
    sum_all(crowd, 1, 1);
    crowd_close(crowd);
}

TEST(parts_are_ordered_and_outlive_their_team)
{
    struct crowd *crowd = crowd_open(7, 100, NULL);
    static const int colors[] = {5, 0, 5, -1, 0, 5, 5};
    static const int orders[] = {3, 0, -9, 0, 0, 3, INT32_MIN};
    static const unsigned ranks[] = {2, 0, 1, 0, 1, 3, 0};
    EACH (member, crowd)
        assert_started(plait_team_split(member->team, colors[member->index], orders[member->index],
                                        &member->next, &member->request));
    await_all(crowd, PLAIT_OK);
    assert_null(crowd->members[3].next);
    leave(&crowd->members[3]);
    EACH (member, crowd) {
        plait_team_close(member->team);
        member->team = member->next;
        assert_int_equal(plait_team_rank(member->team), ranks[member->index]);
        assert_int_equal(plait_team_size(member->team), colors[member->index] ? 4 : 2);
        assert_started(start_sum(member, 100, 1));
    }
    await_all(crowd, PLAIT_OK);
    EACH (member, crowd)
        check_sum(member->output, 100, 1, colors[member->index] ? 0x65 : 0x12);
    crowd_close(crowd);
}

TEST(what_has_ended_here_still_ends_on_the_others)
{
    struct crowd *crowd = crowd_open(2, 1, NULL);
    struct member *root = &crowd->members[0];
    struct member *late = &crowd->members[1];
    for (uint64_t value = 1; value <= 3; value++) {
        assert_started(plait_broadcast(root->team, &value, 8, 0, &root->request));
        assert_ok(await(crowd, &root->request));
    }
    plait_team_close(root->team);
    assert_ok(plait_worker_close(root->worker, 20000));
    root->worker = NULL;
    for (unsigned i = 0; i < 10; i++)
        step(crowd);
    for (uint64_t value = 1; value <= 4; value++) {
        plait_broadcast(late->team, late->output, 8, 0, &late->request);
        assert_status(await(crowd, &late->request), value < 4 ? PLAIT_OK : PLAIT_ERR_PEER_CLOSED);
        assert_int_equal(late->output[0], value < 4 ? value : 3);
    }
    crowd_close(crowd);
}

TEST(closing_the_teams_retires_their_links)
{
    struct crowd *crowd = crowd_open(2, 1, NULL);
    sum_all(crowd, 1, 1);
    EACH (member, crowd)
        plait_team_close(member->team);
    while (count_of(crowd->members, "links.retired") == 0)
        step(crowd);
    EACH (member, crowd)
        assert_ok(plait_team_open(member->worker, crowd->addresses, 2, NULL, &member->team));
    sum_all(crowd, 1, 2);
    crowd_close(crowd);
}

/* Only member 0 has had an endpoint before the team's link, and yet the first two are partners. */
TEST(teams_take_no_endpoint_numbers)
{
    struct crowd *crowd = crowd_open(2, 1, NULL);
    struct member *members = crowd->members;
    plait_endpoint *ends[2];
    assert_ok(plait_endpoint_open(members[0].worker, crowd->addresses[1], PLAIT_ADDRESS_MAX, NULL,
                                  &ends[0]));
    sum_all(crowd, 1, 1);
    assert_ok(plait_endpoint_open(members[1].worker, crowd->addresses[0], PLAIT_ADDRESS_MAX, NULL,
                                  &ends[1]));
    assert_started(plait_stream_send(ends[0], plait_bytes("streamed", 8), &members[0].request));
    assert_started(
        plait_stream_receive_all(ends[1], plait_bytes(members[1].output, 8), &members[1].request));
    await_all(crowd, PLAIT_OK);
    assert_memory_equal(members[1].output, "streamed", 8);
    crowd_close(crowd);
}

TEST(bad_teams_are_refused)
{
    struct crowd *crowd = crowd_open(3, 1, NULL);
    plait_worker *worker = crowd->members[0].worker;
    const void *const *all = crowd->addresses;
    plait_team *team = NULL;
    assert_invalid(plait_team_open(NULL, all, 3, NULL, &team));
    assert_invalid(plait_team_open(worker, NULL, 3, NULL, &team));
    assert_invalid(plait_team_open(worker, all, 3, NULL, NULL));
    assert_invalid(plait_team_open(worker, all, 0, NULL, &team));
    assert_invalid(plait_team_open(worker, all, PLAIT_TEAM_MAX + 1, NULL, &team));
    assert_invalid(plait_team_open(worker, all, 3, &(plait_team_options){0}, &team));
    assert_invalid(plait_team_open(worker, all + 1, 2, NULL, &team));
    assert_contains(plait_last_error(), "own address");
    assert_invalid(
        plait_team_open(worker, (const void *[]){all[0], all[1], all[1]}, 3, NULL, &team));
    assert_contains(plait_last_error(), "ranks 1 and 2");
    assert_invalid(plait_team_open(worker, (const void *[]){all[0], NULL}, 2, NULL, &team));
    assert_contains(plait_last_error(), "rank 1");
    assert_invalid(plait_team_open_exchange(worker, 3, NULL, NULL, NULL, &team));
    plait_request request = PLAIT_REQUEST_INIT;
    assert_invalid(plait_team_split(NULL, 0, 0, &team, &request));
    assert_invalid(plait_team_shrink(crowd->members[0].team, NULL, &request));
    assert_invalid(plait_team_shrink(crowd->members[0].team, &team, NULL));
    assert_int_equal(plait_team_size(NULL) + plait_team_rank(NULL) + plait_team_member(NULL, 0), 0);
    plait_team_close(NULL);
    sum_all(crowd, 1, 1);
    crowd_close(crowd);
}

static void never_called(void *to, const void *left, const void *right, size_t count, void *data)
{
    fail_msg("a reducer was called with %p %p %p %zu %p", to, left, right, count, data);
}

/* clang-format off */
#define COLLECTIVE(...) {.struct_size = sizeof(plait_collective), __VA_ARGS__}
/* clang-format on */

TEST(bad_collectives_are_refused_and_leave_the_team_whole)
{
    struct crowd *crowd = crowd_open(2, 8, NULL);
    struct member *me = crowd->members;
    uint64_t *in = me->input;
    uint64_t *out = me->output;
    const size_t two[] = {1, 2};
    const size_t huge[] = {1, SIZE_MAX};
    const struct {
        const char *complaint;
        plait_collective collective;
    } cases[] = {
        {"sizeof", {.kind = PLAIT_BARRIER}},
        {"plait_collective_kind", COLLECTIVE(.kind = 0)},
        {"plait_collective_kind", COLLECTIVE(.kind = 10)},
        {"flags", COLLECTIVE(.kind = PLAIT_BARRIER, .flags = PLAIT_COLLECTIVE_PER_RANK)},
        {"flags", COLLECTIVE(.kind = PLAIT_GATHER, .flags = 2)},
        {"flags", COLLECTIVE(.kind = PLAIT_GATHER, .flags = UINT64_C(1) << 32)},
        {"root is 2", COLLECTIVE(.kind = PLAIT_BROADCAST, .root = 2)},
        {"NULL for its output", COLLECTIVE(.kind = PLAIT_BROADCAST, .count = 1)},
        {"NULL for its input", COLLECTIVE(.kind = PLAIT_ALLGATHER, .output = out, .count = 1)},
        {"plait_type", COLLECTIVE(.kind = PLAIT_BROADCAST, .type = 13)},
        {"any memory", COLLECTIVE(.kind = PLAIT_BROADCAST, .input = in, .output = out,
                                  .count = SIZE_MAX / 4, .type = PLAIT_DOUBLE)},
        {"any memory", COLLECTIVE(.kind = PLAIT_BROADCAST, .width = SIZE_MAX)},
        {"needs an operator",
         COLLECTIVE(.kind = PLAIT_ALLREDUCE, .input = in, .output = out, .count = 1)},
        {"plait_operator",
         COLLECTIVE(.kind = PLAIT_ALLREDUCE, .input = in, .output = out, .count = 1, .op = 10)},
        {"integer", COLLECTIVE(.kind = PLAIT_ALLREDUCE, .input = in, .output = out, .count = 1,
                               .type = PLAIT_FLOAT, .op = PLAIT_OP_XOR)},
        {"both, or neither", COLLECTIVE(.kind = PLAIT_ALLREDUCE, .input = in, .output = out,
                                        .count = 1, .op = PLAIT_OP_CUSTOM)},
        {"both, or neither",
         COLLECTIVE(.kind = PLAIT_REDUCE, .op = PLAIT_OP_SUM, .reducer = never_called)},
        {"overlap", COLLECTIVE(.kind = PLAIT_ALLREDUCE, .input = in, .output = in + 1, .count = 2,
                               .type = PLAIT_UINT64, .op = PLAIT_OP_SUM)},
        {"output_counts", COLLECTIVE(.kind = PLAIT_ALLGATHER, .flags = PLAIT_COLLECTIVE_PER_RANK,
                                     .input = in, .output = out, .count = 1)},
        {"output_counts", COLLECTIVE(.kind = PLAIT_ALLGATHER, .input = in, .output = out,
                                     .count = 1, .output_counts = two)},
        {"two sizes", COLLECTIVE(.kind = PLAIT_GATHER, .flags = PLAIT_COLLECTIVE_PER_RANK,
                                 .input = in, .output = out, .count = 2, .output_counts = two)},
        {"any memory", COLLECTIVE(.kind = PLAIT_GATHER, .flags = PLAIT_COLLECTIVE_PER_RANK,
                                  .input = in, .output = out, .count = 1, .output_counts = huge)},
        {"any memory",
         COLLECTIVE(.kind = PLAIT_SCATTER, .flags = PLAIT_COLLECTIVE_PER_RANK, .input = in,
                    .output = out, .count = 1, .input_counts = two, .input_offsets = huge)},
        {"no offsets", COLLECTIVE(.kind = PLAIT_REDUCE_SCATTER, .flags = PLAIT_COLLECTIVE_PER_RANK,
                                  .input = in, .output = out, .count = 1, .op = PLAIT_OP_SUM,
                                  .input_counts = two, .input_offsets = two)},
        {"in place",
         COLLECTIVE(.kind = PLAIT_ALLTOALL, .flags = PLAIT_COLLECTIVE_PER_RANK, .input = in,
                    .output = in, .input_counts = huge, .output_counts = two)},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        plait_schedule *schedule = NULL;
        assert_invalid(plait_collective_start(me->team, &cases[i].collective, &me->request));
        assert_contains(plait_request_error(&me->request), cases[i].complaint);
        assert_invalid(plait_collective_prepare(me->team, &cases[i].collective, &schedule));
        assert_contains(plait_last_error(), cases[i].complaint);
        assert_null(schedule);
    }
    assert_invalid(plait_barrier(NULL, &me->request));
    assert_invalid(plait_barrier(me->team, NULL));
    assert_invalid(plait_collective_start(me->team, NULL, &me->request));
    sum_all(crowd, 2, 1);
    /* Its schedule is cached by now. */
    assert_invalid(
        plait_allreduce(me->team, in, NULL, 2, PLAIT_UINT64, PLAIT_OP_SUM, &me->request));
    sum_all(crowd, 2, 2);
    crowd_close(crowd);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_team_knows_its_members_and_connects_to_nobody),
        cmocka_unit_test(a_team_of_one_ends_everything_at_once),
        cmocka_unit_test(teams_of_the_same_members_are_told_apart),
        cmocka_unit_test(an_exchange_gives_the_addresses),
        cmocka_unit_test(parts_are_ordered_and_outlive_their_team),
        cmocka_unit_test(what_has_ended_here_still_ends_on_the_others),
        cmocka_unit_test(closing_the_teams_retires_their_links),
        cmocka_unit_test(teams_take_no_endpoint_numbers),
        cmocka_unit_test(bad_teams_are_refused),
        cmocka_unit_test(bad_collectives_are_refused_and_leave_the_team_whole),
    };
    return run_over_transport(argc, argv, tests, COUNT(tests));
}

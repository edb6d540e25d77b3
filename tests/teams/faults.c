/* Members that leave, cancel or disagree, and shrinking a team afterwards. */
#include "teams/crowd.h"

enum { LARGE = 100000 }; /* words */

static void assert_failed(struct crowd *crowd, struct member *member, const char *part)
{
    assert_true(await(crowd, &member->request) < 0);
    assert_contains(plait_request_error(&member->request), part);
}

static void shrink_all(struct crowd *crowd)
{
    unsigned count = 0;
    EACH (member, crowd)
        assert_started(plait_team_shrink(member->team, &member->next, &member->request));
    await_all(crowd, PLAIT_OK);
    EACH (member, crowd) {
        plait_team_close(member->team);
        member->team = member->next;
        assert_int_equal(plait_team_rank(member->team), count++);
    }
    assert_int_equal(plait_team_size(next_member(crowd, NULL)->team), count);
}

TEST(a_member_that_was_never_reached_fails_the_others)
{
    struct crowd *crowd = crowd_open(6, 1, NULL);
    leave(&crowd->members[4]);
    EACH (member, crowd)
        start_sum(member, 1, 1);
    EACH (member, crowd)
        assert_failed(crowd, member, "rank 4 is gone");
    EACH (member, crowd) {
        assert_true(start_sum(member, 1, 2) < 0);
        assert_contains(plait_last_error(), "plait_team_shrink");
    }
    shrink_all(crowd);
    sum_all(crowd, 1, 3);
    crowd_close(crowd);
}

/* Member 0 has given up before the others greet it, and never joins their collective. */
TEST(a_member_that_has_given_up_says_so_to_latecomers)
{
    for (unsigned way = 0; way < 3; way++) {
        struct crowd *crowd = crowd_open(5, 1, NULL);
        struct member *first = crowd->members;
        if (way == 0)
            plait_team_close(first->team);
        else if (way == 1)
            assert_status(plait_team_shrink(first->team, &first->next, &first->request),
                          PLAIT_PENDING);
        else
            assert_status(plait_barrier(first->team, &first->request), PLAIT_PENDING);
        if (way > 0) {
            assert_invalid(plait_cancel(crowd->members[1].worker, &first->request));
            assert_ok(plait_cancel(first->worker, &first->request));
            assert_status(plait_request_status(&first->request), PLAIT_ERR_CANCELED);
            assert_null(first->next);
        }
        for (unsigned i = 1; i < 5; i++) {
            struct member *member = &crowd->members[i];
            plait_barrier(member->team, &member->request);
        }
        for (unsigned i = 1; i < 5; i++) {
            /* A barrier that it had entered may still end. */
            struct member *member = &crowd->members[i];
            if (way == 2 && await(crowd, &member->request) == PLAIT_OK)
                plait_barrier(member->team, &member->request);
        }
        for (unsigned i = 1; i < 5; i++) {
            assert_failed(crowd, &crowd->members[i], "rank 0 has canceled");
            assert_status(plait_request_status(&crowd->members[i].request), PLAIT_ERR_PEER_CLOSED);
        }
        crowd_close(crowd);
    }
}

TEST(a_cancel_spares_earlier_collectives_and_gives_the_buffers_back)
{
    for (unsigned runs = 0; runs < 60; runs += 1 + runs / 4) {
        struct crowd *crowd = crowd_open(3, LARGE, NULL);
        plait_request later[3] = {PLAIT_REQUEST_INIT, PLAIT_REQUEST_INIT, PLAIT_REQUEST_INIT};
        uint64_t *data[3] = {NULL};
        sum_all(crowd, LARGE, 0);
        EACH (member, crowd) {
            unsigned i = member->index;
            data[i] = allocate(LARGE, sizeof(uint64_t));
            fill(member, data[i], LARGE, 2);
            assert_started(start_sum(member, LARGE, 1));
            assert_started(plait_allreduce(member->team, data[i], data[i], LARGE, PLAIT_UINT64,
                                           PLAIT_OP_SUM, &later[i]));
        }
        for (unsigned i = 0; i < runs; i++)
            plait_progress(crowd->members[i % 3].worker);
        bool canceled = plait_cancel(crowd->members[1].worker, &later[1]) == PLAIT_OK;
        assert_status(plait_request_status(&later[1]), canceled ? PLAIT_ERR_CANCELED : PLAIT_OK);
        payload_fill(data[1], LARGE * sizeof(uint64_t), 9);
        await_all(crowd, PLAIT_OK);
        for (unsigned i = 0; i < 3; i += 2) {
            assert_ok_or(await(crowd, &later[i]), PLAIT_ERR_PEER_CLOSED);
            if (plait_request_status(&later[i]) == PLAIT_OK)
                check_sum(data[i], LARGE, 2, 7);
        }
        EACH (member, crowd)
            check_sum(member->output, LARGE, 1, 7);
        shrink_all(crowd);
        sum_all(crowd, LARGE, 3);
        payload_check(data[1], LARGE * sizeof(uint64_t), 9);
        for (unsigned i = 0; i < 3; i++)
            free(data[i]);
        crowd_close(crowd);
    }
}

TEST(arguments_that_differ_are_an_error_on_every_member)
{
    const size_t size = sizeof(plait_collective);
    const plait_collective odd[] = {
        {.struct_size = size,
         .kind = PLAIT_ALLREDUCE,
         .count = 5,
         .type = PLAIT_UINT64,
         .op = PLAIT_OP_SUM},
        {.struct_size = size,
         .kind = PLAIT_ALLREDUCE,
         .count = LARGE,
         .type = PLAIT_UINT64,
         .op = PLAIT_OP_SUM},
        {.struct_size = size,
         .kind = PLAIT_ALLREDUCE,
         .count = 4,
         .type = PLAIT_DOUBLE,
         .op = PLAIT_OP_SUM},
        {.struct_size = size,
         .kind = PLAIT_ALLREDUCE,
         .count = 4,
         .type = PLAIT_UINT64,
         .op = PLAIT_OP_MAX},
        {.struct_size = size, .kind = PLAIT_ALLGATHER, .count = 4, .type = PLAIT_UINT64},
        {.struct_size = size, .kind = PLAIT_BARRIER},
    };
    for (size_t i = 0; i < 2 * COUNT(odd); i++) {
        struct crowd *crowd = crowd_open(i % 2 ? 4 : 2, LARGE, NULL);
        EACH (member, crowd) {
            plait_collective collective = odd[i / 2];
            collective.input = member->input;
            collective.output = member->output;
            if (member->index == 1)
                plait_collective_start(member->team, &collective, &member->request);
            else
                start_sum(member, 4, 1);
        }
        await_all(crowd, PLAIT_ERR_INVALID);
        EACH (member, crowd)
            assert_contains(plait_request_error(&member->request), "same collectives");
        shrink_all(crowd);
        sum_all(crowd, 4, 2);
        crowd_close(crowd);
    }
}

/* Short broadcasts end before the other's message comes, so it is the next collective that fails.
 */
TEST(two_roots_are_found_out)
{
    for (size_t bytes = 8; bytes < MIB; bytes *= 50000) {
        struct crowd *crowd = crowd_open(2, LARGE, NULL);
        EACH (member, crowd)
            plait_broadcast(member->team, member->input, bytes, member->index, &member->request);
        EACH (member, crowd)
            if (await(crowd, &member->request) == PLAIT_OK && bytes == 8)
                plait_barrier(member->team, &member->request);
        await_all(crowd, PLAIT_ERR_INVALID);
        crowd_close(crowd);
    }
}

TEST(a_split_fails_with_its_team)
{
    struct crowd *crowd = crowd_open(3, 1, NULL);
    leave(&crowd->members[1]);
    EACH (member, crowd)
        plait_team_split(member->team, 0, 0, &member->next, &member->request);
    EACH (member, crowd) {
        assert_failed(crowd, member, "rank 1");
        assert_null(member->next);
    }
    crowd_close(crowd);
}

TEST(a_member_that_closes_the_team_is_left_out)
{
    for (unsigned closer = 0; closer < 3; closer++) {
        struct crowd *crowd = crowd_open(3, 1, NULL);
        EACH (member, crowd)
            if (member->index != closer)
                assert_status(plait_team_shrink(member->team, &member->next, &member->request),
                              PLAIT_PENDING);
        for (unsigned i = 0; i < 10; i++)
            step(crowd);
        plait_team_close(crowd->members[closer].team);
        await_all(crowd, PLAIT_OK);
        EACH (member, crowd) {
            if (member->index == closer)
                continue;
            plait_team *again = NULL;
            assert_int_equal(plait_team_size(member->next), 2);
            assert_refused(plait_team_shrink(member->team, &again, &member->request),
                           PLAIT_ERR_BUSY);
        }
        crowd_close(crowd);
    }
}

/* The leader's word to member 1 is stuck behind other messages when the leader dies. Member 2 has
 * it, and has closed the team by the time that member 1 takes over. */
TEST(a_new_leader_adopts_what_the_old_one_decided)
{
    enum { FLOOD = 256, BYTES = 4096 };
    struct crowd *crowd = crowd_open(3, BYTES / 8, "WINDOW_SIZE=256k");
    struct member *members = crowd->members;
    plait_request *sends = allocate(FLOOD, sizeof *sends);
    plait_endpoint *endpoint = NULL;
    assert_ok(plait_endpoint_open(members[0].worker, crowd->addresses[1], PLAIT_ADDRESS_MAX, NULL,
                                  &endpoint));
    assert_started(plait_am_send(endpoint, 0, NULL, 0, plait_bytes(NULL, 0), &sends[0]));
    assert_started(plait_endpoint_flush(endpoint, &sends[1]));
    assert_ok(await(crowd, &sends[1]));
    for (size_t i = 0; i < FLOOD; i++)
        assert_started(
            plait_am_send(endpoint, 0, NULL, 0, plait_bytes(members[0].input, BYTES), &sends[i]));
    EACH (member, crowd)
        assert_started(plait_team_shrink(member->team, &member->next, &member->request));
    members[1].away = true;
    assert_ok(await(crowd, &members[2].request));
    plait_team_close(members[2].team);
    assert_status(plait_request_status(&sends[FLOOD - 1]), PLAIT_PENDING);
    leave(&members[0]);
    members[1].away = false;
    await_all(crowd, PLAIT_OK);
    EACH (member, crowd) {
        member->team = member->next;
        assert_int_equal(plait_team_size(member->team), 3);
        start_sum(member, 1, 1);
    }
    EACH (member, crowd)
        assert_failed(crowd, member, "rank 0 is gone");
    shrink_all(crowd);
    sum_all(crowd, 1, 2);
    free(sends);
    crowd_close(crowd);
}

static void close_in_callback(plait_request *request, plait_status status)
{
    struct member *member = request->user_data;
    assert_status(status, PLAIT_ERR_CANCELED);
    assert_refused(plait_barrier(member->team, request), PLAIT_ERR_CANCELED);
    assert_refused(plait_team_shrink(member->team, &member->next, request), PLAIT_ERR_CANCELED);
    plait_team_close(member->team);
    member->team = NULL;
}

TEST(closing_a_worker_cancels_its_collectives)
{
    for (unsigned gracefully = 0; gracefully < 2; gracefully++) {
        struct crowd *crowd = crowd_open(2, LARGE, NULL);
        struct member *member = crowd->members;
        sum_all(crowd, 1, 0);
        plait_request_init(&member->request, close_in_callback, member);
        assert_status(start_sum(member, LARGE, 1), PLAIT_PENDING);
        assert_ok(gracefully ? plait_worker_close(member->worker, 20000)
                             : plait_worker_abort(member->worker));
        member->worker = NULL;
        assert_null(member->team);
        start_sum(&crowd->members[1], LARGE, 1);
        assert_failed(crowd, &crowd->members[1], "rank 0");
        crowd_close(crowd);
    }
}

/* A job that sums until that fails, shrinks, and goes on; members leave at any moment of it. */

enum { GENERATIONS_MAX = 16, ROUNDS = 4 };

struct job {
    struct crowd *crowd;
    size_t words;
    plait_id ids[MEMBERS_MAX];
    struct progress {
        bool shrinking, started;
        unsigned generation, round;
    } of[MEMBERS_MAX];
    unsigned seen[MEMBERS_MAX][GENERATIONS_MAX];
};

static unsigned roster_of(const struct job *job, const plait_team *team)
{
    unsigned indexes = 0;
    for (unsigned rank = 0; rank < plait_team_size(team); rank++)
        for (unsigned index = 0; index < job->crowd->size; index++)
            indexes |= (unsigned)(job->ids[index] == plait_team_member(team, rank)) << index;
    return indexes;
}

static void go_on(struct job *job, struct member *member)
{
    struct progress *progress = &job->of[member->index];
    plait_status status = plait_request_status(&member->request);
    if (status == PLAIT_PENDING)
        return;
    if (progress->shrinking) {
        assert_ok(status);
        plait_team_close(member->team);
        member->team = member->next;
        assert_in_range(++progress->generation, 1, GENERATIONS_MAX - 1);
        job->seen[member->index][progress->generation] = roster_of(job, member->team);
        progress->round = 0;
    } else if (status == PLAIT_OK && progress->started) {
        check_sum(member->output, job->words, progress->round++, roster_of(job, member->team));
    }
    progress->started = true;
    progress->shrinking = status != PLAIT_OK;
    if (progress->shrinking)
        plait_team_shrink(member->team, &member->next, &member->request);
    else
        start_sum(member, job->words, progress->round);
}

static bool is_finished(struct job *job)
{
    unsigned present = 0;
    EACH (member, job->crowd)
        present |= 1U << member->index;
    EACH (member, job->crowd)
        if (roster_of(job, member->team) != present || job->of[member->index].round < ROUNDS)
            return false;
    return true;
}

/* The first to leave does so during the sums. Others mostly follow once they are shrinking, and
 * the leader most often, as its death is the hard case. */
static void disturb(struct job *job, uint64_t *seed, unsigned deaths)
{
    struct crowd *crowd = job->crowd;
    for (unsigned dead = 0; dead < deaths; dead++) {
        struct member *victim = dead > 0 && random_below(seed, 3) ? next_member(crowd, NULL) : NULL;
        while (!victim || !victim->worker)
            victim = &crowd->members[random_below(seed, crowd->size)];
        size_t delay = random_below(seed, dead > 0 ? 12 * crowd->size : 300);
        for (size_t turns = 0; delay > 0 && turns < 3000; turns++) {
            struct member *member = &crowd->members[random_below(seed, crowd->size)];
            if (!member->worker)
                continue;
            plait_progress(member->worker);
            go_on(job, member);
            delay -= dead == 0 || job->of[victim->index].shrinking ||
                     job->of[victim->index].generation > 0;
        }
        leave(victim);
    }
}

TEST(survivors_agree_whenever_members_leave)
{
    for (uint64_t round = 0; round < 120; round++) {
        uint64_t seed = round;
        unsigned size = 2 + (unsigned)random_below(&seed, 7);
        struct job job = {.words = round % 4 ? 3 : 20000};
        struct crowd *crowd = job.crowd = crowd_open(size, job.words, NULL);
        EACH (member, crowd)
            job.ids[member->index] = plait_worker_id(member->worker);
        disturb(&job, &seed, 1 + (unsigned)random_below(&seed, size - 1));
        while (!is_finished(&job)) {
            step(crowd);
            EACH (member, crowd)
                go_on(&job, member);
        }
        const unsigned *first = job.seen[next_member(crowd, NULL)->index];
        EACH (member, crowd)
            assert_memory_equal(job.seen[member->index], first, sizeof job.seen[0]);
        crowd_close(crowd);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_member_that_was_never_reached_fails_the_others),
        cmocka_unit_test(a_member_that_has_given_up_says_so_to_latecomers),
        cmocka_unit_test(a_cancel_spares_earlier_collectives_and_gives_the_buffers_back),
        cmocka_unit_test(arguments_that_differ_are_an_error_on_every_member),
        cmocka_unit_test(two_roots_are_found_out),
        cmocka_unit_test(a_split_fails_with_its_team),
        cmocka_unit_test(a_member_that_closes_the_team_is_left_out),
        cmocka_unit_test(a_new_leader_adopts_what_the_old_one_decided),
        cmocka_unit_test(closing_a_worker_cancels_its_collectives),
        cmocka_unit_test(survivors_agree_whenever_members_leave),
    };
    return run_over_transport(argc, argv, tests, COUNT(tests));
}

/* Collectives in flight: several at once, members that run ahead, and what a restart costs. */
#include "teams/crowd.h"

#include <stdatomic.h>
#include <unistd.h>

enum { LARGE = 500000 }; /* words, which make several fragments */

static atomic_size_t allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define COUNTED(name, parameters, arguments) \
    void *__real_##name parameters;          \
    void *__wrap_##name parameters;          \
    void *__wrap_##name parameters           \
    {                                        \
        allocations++;                       \
        return __real_##name arguments;      \
    }
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *old, size_t size), (old, size))
COUNTED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void count_callback(plait_request *request, plait_status status)
{
    assert_ok(status);
    ++*(unsigned *)request->user_data;
}

/* Members start the same sums at their own pace, with far more data than they have credit for. */
static void fly_many(unsigned size, uint64_t seed, const char *setting)
{
    enum { FLIGHTS = 48 };
    static const size_t choices[] = {0, 1, 5, 700, 1000, 1000, 2000, 2000, 9000, 70001};
    struct crowd *crowd = crowd_open(size, 0, setting);
    struct flight {
        plait_request request;
        uint64_t *data;
    } *flights = allocate((size_t)size * FLIGHTS, sizeof *flights);
    size_t words[FLIGHTS];
    size_t started[MEMBERS_MAX] = {0};
    unsigned pending = 0;
    unsigned callbacks = 0;
    for (size_t i = 0; i < FLIGHTS; i++)
        words[i] = choices[random_below(&seed, COUNT(choices))];
    for (size_t left = (size_t)size * FLIGHTS; left > 0;) {
        struct member *member = &crowd->members[random_below(&seed, size)];
        for (size_t burst = random_below(&seed, 20); burst-- && started[member->index] < FLIGHTS;) {
            size_t i = started[member->index]++;
            struct flight *flight = &flights[(size_t)member->index * FLIGHTS + i];
            flight->data = allocate(words[i] + 1, sizeof *flight->data);
            fill(member, flight->data, words[i], i);
            plait_request_init(&flight->request, count_callback, &callbacks);
            plait_status status =
                plait_allreduce(member->team, flight->data, flight->data, words[i], PLAIT_UINT64,
                                PLAIT_OP_SUM, &flight->request);
            assert_started(status);
            pending += status == PLAIT_PENDING;
            left--;
        }
        for (size_t runs = random_below(&seed, 30); runs > 0; runs--)
            plait_progress(crowd->members[random_below(&seed, size)].worker);
    }
    for (size_t i = 0; i < (size_t)size * FLIGHTS; i++) {
        assert_ok(await(crowd, &flights[i].request));
        check_sum(flights[i].data, words[i % FLIGHTS], i % FLIGHTS, (1U << size) - 1);
        free(flights[i].data);
    }
    assert_int_equal(callbacks, pending);
    free(flights);
    crowd_close(crowd);
}

TEST(many_are_in_flight)
{
    for (unsigned size = 2; size <= 5; size++)
        fly_many(size, size, NULL);
}

TEST(frames_may_be_short)
{
    fly_many(3, 1, "FRAGMENT_SIZE=1001");
}

TEST(every_message_may_be_offered)
{
    fly_many(3, 2, "RENDEZVOUS_THRESHOLD=1");
}

TEST(a_root_runs_ahead_only_as_far_as_its_credit)
{
    enum { ROUNDS = 5000, WORDS = 4 };
    struct crowd *crowd = crowd_open(2, WORDS, NULL);
    struct member *root = &crowd->members[0];
    struct member *leaf = &crowd->members[1];
    sum_all(crowd, 1, 0);
    uint64_t sent = 0;
    for (uint64_t received = 0; received < ROUNDS; received++) {
        while (sent < ROUNDS && plait_request_status(&root->request) == PLAIT_OK) {
            fill(root, root->input, WORDS, sent++);
            assert_started(plait_broadcast(root->team, root->input, WORDS * sizeof(uint64_t), 0,
                                           &root->request));
            for (unsigned i = 0; i < 3 && plait_request_status(&root->request); i++)
                step(crowd);
        }
        /* A frame of this size takes 64 of the 98,304 bytes. */
        assert_in_range(sent - received, 0, 1536 + 1);
        assert_started(
            plait_broadcast(leaf->team, leaf->output, WORDS * sizeof(uint64_t), 0, &leaf->request));
        if (sent == received) {
            assert_ok(await(crowd, &root->request));
            fill(root, root->input, WORDS, sent++);
            assert_started(plait_broadcast(root->team, root->input, WORDS * sizeof(uint64_t), 0,
                                           &root->request));
        }
        assert_ok(await(crowd, &leaf->request));
        check_sum(leaf->output, WORDS, received, 1);
    }
    assert_ok(await(crowd, &root->request));
    crowd_close(crowd);
}

/* Rank 0's message for the first has to wait for rank 2's, and finds its credit with rank 1 taken
 * by broadcasts that rank 1 starts only afterwards. */
TEST(later_collectives_cannot_starve_an_earlier_one)
{
    enum { LATER = 40, BYTES = 4064 };
    struct crowd *crowd = crowd_open(3, BYTES / 8, NULL);
    struct member *members = crowd->members;
    const plait_task relay[3][2] = {
        {{.kind = PLAIT_TASK_RECEIVE, .peer = 2, .size = 8},
         {.kind = PLAIT_TASK_SEND, .peer = 1, .size = 8}},
        {{.kind = PLAIT_TASK_RECEIVE, .size = 8}, {.kind = PLAIT_TASK_FENCE}},
        {{.kind = PLAIT_TASK_SEND, .size = 8}, {.kind = PLAIT_TASK_FENCE}}};
    uint64_t values[3] = {0, 0, 77};
    plait_schedule *relays[3] = {NULL};
    plait_schedule *floods[2][LATER] = {{NULL}};
    plait_request *requests = allocate(LATER, sizeof *requests);
    EACH (member, crowd) {
        plait_buffer slot = plait_bytes(&values[member->index], 8);
        plait_schedule_plan plan = {.struct_size = sizeof plan,
                                    .tasks = relay[member->index],
                                    .task_count = 2,
                                    .slots = &slot,
                                    .slot_count = 1};
        assert_ok(plait_schedule_open(member->team, &plan, &relays[member->index]));
        plait_task flood = {.kind = member->index ? PLAIT_TASK_RECEIVE : PLAIT_TASK_SEND,
                            .peer = !member->index,
                            .size = BYTES};
        slot = plait_bytes(member->input, BYTES);
        plan = (plait_schedule_plan){.struct_size = sizeof plan,
                                     .tasks = &flood,
                                     .task_count = 1,
                                     .slots = &slot,
                                     .slot_count = 1};
        for (size_t i = 0; i < LATER && member->index < 2; i++)
            assert_ok(plait_schedule_open(member->team, &plan, &floods[member->index][i]));
    }
    assert_started(plait_schedule_start(relays[0], &members[0].request));
    for (size_t i = 0; i < LATER; i++)
        assert_started(plait_schedule_start(floods[0][i], &requests[i]));
    /* Twenty-four fill the landing exactly. */
    assert_ok(await(crowd, &requests[23]));
    assert_status(plait_request_status(&requests[24]), PLAIT_PENDING);
    assert_started(plait_schedule_start(relays[2], &members[2].request));
    assert_started(plait_schedule_start(relays[1], &members[1].request));
    await_all(crowd, PLAIT_OK);
    assert_int_equal(values[1], 77);
    for (size_t i = 0; i < LATER; i++) {
        assert_started(plait_schedule_start(floods[1][i], &members[1].request));
        assert_ok(await(crowd, &members[1].request));
        assert_ok(await(crowd, &requests[i]));
    }
    free(requests);
    crowd_close(crowd);
}

TEST(a_small_one_passes_a_large_one)
{
    enum { WORDS = 4 << 20 };
    struct crowd *crowd = crowd_open(2, WORDS, NULL);
    plait_request barriers[2] = {PLAIT_REQUEST_INIT, PLAIT_REQUEST_INIT};
    sum_all(crowd, 1, 0);
    EACH (member, crowd) {
        memset(member->output, 0, WORDS * sizeof(uint64_t));
        assert_status(start_sum(member, WORDS, 1), PLAIT_PENDING);
        /* The start has left the work to progress. */
        assert_int_equal(member->output[0] | member->output[WORDS - 1], 0);
    }
    for (unsigned i = 0; i < 3; i++)
        step(crowd);
    EACH (member, crowd)
        assert_started(plait_barrier(member->team, &barriers[member->index]));
    EACH (member, crowd)
        assert_ok(await(crowd, &barriers[member->index]));
    EACH (member, crowd)
        assert_status(plait_request_status(&member->request), PLAIT_PENDING);
    await_all(crowd, PLAIT_OK);
    EACH (member, crowd)
        check_sum(member->output, WORDS, 1, 3);
    crowd_close(crowd);
}

static void restart(size_t words, unsigned rounds)
{
    enum { SIZE = 3, WARM = 3 };
    struct crowd *crowd = crowd_open(SIZE, words, NULL);
    plait_schedule *schedules[SIZE] = {NULL};
    EACH (member, crowd) {
        plait_collective sum = {.struct_size = sizeof sum,
                                .kind = PLAIT_ALLREDUCE,
                                .input = member->input,
                                .output = member->output,
                                .count = words,
                                .type = PLAIT_UINT64,
                                .op = PLAIT_OP_SUM};
        size_t before = allocations;
        assert_ok(plait_collective_prepare(member->team, &sum, &schedules[member->index]));
        assert_true(allocations > before);
    }
    for (unsigned round = 0; round < WARM + rounds; round++) {
        if (round == WARM)
            allocations = 0;
        /* Member 0 answers with the plain call. Each is the last to start in its turn. */
        for (unsigned i = 0; i < SIZE; i++) {
            struct member *member = &crowd->members[(round + i) % SIZE];
            fill(member, member->input, words, round);
            assert_started(member->index == 0
                               ? start_sum(member, words, round)
                               : plait_schedule_start(schedules[member->index], &member->request));
            EACH (other, crowd)
                plait_progress(other->worker);
        }
        await_all(crowd, PLAIT_OK);
        EACH (member, crowd)
            check_sum(member->output, words, round, (1 << SIZE) - 1);
    }
    /* The channels' pools grow until they cover the most that has been unacknowledged. */
    assert_in_range(allocations, 0, over_shm() ? 0 : rounds / 2);
    plait_schedule_close(schedules[1]);
    crowd_close(crowd);
}

TEST(a_restart_allocates_nothing)
{
    restart(1, 300);
    restart(LARGE, 20);
}

TEST(schedules_that_are_no_longer_kept_are_made_again)
{
    struct crowd *crowd = crowd_open(2, 40, NULL);
    for (unsigned round = 0; round < 120; round++)
        sum_all(crowd, round % 2 ? 40 : round % 39, round);
    crowd_close(crowd);
}

TEST(the_progress_thread_runs_them_alone)
{
    struct crowd *crowd = crowd_open(3, LARGE, "PROGRESS_THREAD=on");
    for (unsigned round = 0; round < 6; round++) {
        size_t words = round % 2 ? 1 : LARGE;
        EACH (member, crowd)
            assert_started(start_sum(member, words, round));
        EACH (member, crowd) {
            while (plait_request_status(&member->request) == PLAIT_PENDING) {
                assert_in_range(time(NULL) - crowd->opened, 0, 120);
                usleep(200);
            }
            assert_ok(plait_request_status(&member->request));
            check_sum(member->output, words, round, 7);
        }
    }
    crowd_close(crowd);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_are_in_flight),
        cmocka_unit_test(frames_may_be_short),
        cmocka_unit_test(every_message_may_be_offered),
        cmocka_unit_test(a_root_runs_ahead_only_as_far_as_its_credit),
        cmocka_unit_test(later_collectives_cannot_starve_an_earlier_one),
        cmocka_unit_test(a_small_one_passes_a_large_one),
        cmocka_unit_test(a_restart_allocates_nothing),
        cmocka_unit_test(schedules_that_are_no_longer_kept_are_made_again),
        cmocka_unit_test(the_progress_thread_runs_them_alone),
    };
    return run_over_transport(argc, argv, tests, COUNT(tests));
}

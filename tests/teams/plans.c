/* Schedules of the caller's own. */
#include "teams/crowd.h"

static plait_schedule *open_plan(const struct member *member, const plait_task *tasks, size_t count,
                                 const plait_buffer *slots, size_t slot_count)
{
    plait_schedule_plan plan = {.struct_size = sizeof plan,
                                .tasks = tasks,
                                .task_count = count,
                                .slots = slots,
                                .slot_count = slot_count,
                                .type = PLAIT_UINT64,
                                .op = PLAIT_OP_SUM};
    plait_schedule *schedule = NULL;
    assert_ok(plait_schedule_open(member->team, &plan, &schedule));
    return schedule;
}

/* A prefix sum, which Plait does not have. Each member adds to what it gets, and passes it on. */
TEST(a_chain_is_a_scan)
{
    static const size_t sizes[] = {1, 3000, 300001};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t bytes = sizes[i] * 8;
        struct crowd *crowd = crowd_open(4, sizes[i], NULL);
        plait_schedule *schedules[4] = {NULL};
        EACH (member, crowd) {
            unsigned rank = member->index;
            plait_place in = {0, 0};
            plait_place out = {1, 0};
            plait_place got = {2, 0};
            plait_buffer slots[] = {plait_bytes(member->input, bytes),
                                    plait_bytes(member->output, bytes), plait_bytes(NULL, bytes)};
            plait_task tasks[] = {
                {.kind = PLAIT_TASK_RECEIVE, .peer = rank - 1, .to = got, .size = bytes},
                {.kind = PLAIT_TASK_REDUCE, .to = out, .from = got, .with = in, .size = bytes},
                {.kind = PLAIT_TASK_SEND, .peer = rank + 1, .from = out, .size = bytes}};
            if (rank == 0)
                tasks[1] =
                    (plait_task){.kind = PLAIT_TASK_COPY, .to = out, .from = in, .size = bytes};
            schedules[rank] = open_plan(member, tasks + (rank == 0), rank % 3 ? 3 : 2, slots, 3);
        }
        for (unsigned round = 0; round < 3; round++) {
            EACH (member, crowd) {
                fill(member, member->input, sizes[i], round);
                assert_started(plait_schedule_start(schedules[member->index], &member->request));
            }
            await_all(crowd, PLAIT_OK);
            EACH (member, crowd)
                check_sum(member->output, sizes[i], round, (2U << member->index) - 1);
        }
        crowd_close(crowd);
    }
}

TEST(a_fence_waits_for_a_signal)
{
    struct crowd *crowd = crowd_open(2, 1, NULL);
    struct member *members = crowd->members;
    const plait_task tasks[] = {{.kind = PLAIT_TASK_COPY, .to = {1, 0}, .size = 4},
                                {.kind = PLAIT_TASK_RECEIVE, .peer = 1},
                                {.kind = PLAIT_TASK_FENCE},
                                {.kind = PLAIT_TASK_COPY, .to = {1, 4}, .from = {0, 4}, .size = 4}};
    char from[] = "fourmore";
    char to[] = "........";
    plait_buffer slots[] = {plait_bytes(from, 8), plait_bytes(to, 8)};
    plait_schedule *waiter = open_plan(&members[0], tasks, COUNT(tasks), slots, 2);
    plait_schedule *signal =
        open_plan(&members[1], &(plait_task){.kind = PLAIT_TASK_SEND}, 1, NULL, 0);
    assert_status(plait_schedule_start(waiter, &members[0].request), PLAIT_PENDING);
    for (unsigned i = 0; i < 10; i++)
        step(crowd);
    assert_string_equal(to, "four....");
    assert_refused(plait_schedule_start(waiter, &members[1].request), PLAIT_ERR_BUSY);
    assert_started(plait_schedule_start(signal, &members[1].request));
    await_all(crowd, PLAIT_OK);
    assert_string_equal(to, from);
    crowd_close(crowd);
}

enum { SIZE = 3, WORDS = 12000, MOVES = 150 };

struct program {
    plait_task tasks[2 * MOVES];
    size_t count;
    uint64_t model[WORDS];
};

static bool clash(size_t a, size_t b, size_t words)
{
    return a != b && (a > b ? a - b : b - a) < words;
}

/* Adds a task to one member, or a message between two, and carries it out on their models. */
static void add_move(struct program *programs, uint64_t *seed)
{
    unsigned rank = (unsigned)random_below(seed, SIZE);
    unsigned peer = (unsigned)random_below(seed, SIZE);
    struct program *own = &programs[rank];
    struct program *other = &programs[peer];
    size_t words = random_below(seed, random_below(seed, 2) ? 40 : WORDS / 2);
    size_t to = random_below(seed, WORDS - words);
    size_t from = random_below(seed, WORDS - words);
    size_t with = random_below(seed, 2) ? to : random_below(seed, WORDS - words);
    plait_task task = {.kind = PLAIT_TASK_COPY,
                       .peer = peer,
                       .to = {0, 8 * to},
                       .from = {0, 8 * from},
                       .with = {0, 8 * with},
                       .size = 8 * words};
    if (rank != peer) {
        task.kind = PLAIT_TASK_RECEIVE;
        other->tasks[other->count] = task;
        other->tasks[other->count].kind = PLAIT_TASK_SEND;
        other->tasks[other->count++].peer = rank;
    } else if (clash(to, from, words) || clash(to, with, words)) {
        task.kind = PLAIT_TASK_FENCE;
    } else if (random_below(seed, 2)) {
        task.kind = PLAIT_TASK_REDUCE;
    }
    own->tasks[own->count++] = task;
    for (size_t i = 0; i < words && task.kind != PLAIT_TASK_FENCE; i++)
        own->model[to + i] =
            other->model[from + i] + (task.kind == PLAIT_TASK_REDUCE ? own->model[with + i] : 0);
}

TEST(tasks_act_as_if_they_ran_in_order)
{
    struct crowd *crowd = crowd_open(SIZE, WORDS, NULL);
    struct program *programs = allocate(SIZE, sizeof *programs);
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        plait_schedule *schedules[SIZE] = {NULL};
        EACH (member, crowd) {
            programs[member->index].count = 0;
            payload_fill(member->input, sizeof programs->model, SIZE * round + member->index);
            memcpy(programs[member->index].model, member->input, sizeof programs->model);
        }
        for (unsigned i = 0; i < MOVES; i++)
            add_move(programs, &seed);
        EACH (member, crowd) {
            const struct program *program = &programs[member->index];
            plait_buffer slot = plait_bytes(member->input, sizeof program->model);
            schedules[member->index] = open_plan(member, program->tasks, program->count, &slot, 1);
            assert_started(plait_schedule_start(schedules[member->index], &member->request));
            for (size_t runs = random_below(&seed, 9); runs > 0; runs--)
                plait_progress(crowd->members[random_below(&seed, SIZE)].worker);
        }
        await_all(crowd, PLAIT_OK);
        EACH (member, crowd) {
            assert_memory_equal(member->input, programs[member->index].model,
                                sizeof programs->model);
            plait_schedule_close(schedules[member->index]);
        }
    }
    free(programs);
    crowd_close(crowd);
}

TEST(a_message_of_another_size_is_an_error)
{
    /* The last two share their first fragment. */
    static const size_t pairs[][2] = {{8, 16}, {16, 0}, {8, 100000}, {2 * MIB, MIB}};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        struct crowd *crowd = crowd_open(2, 2 * MIB / 8, NULL);
        EACH (member, crowd) {
            plait_buffer slot = plait_bytes(member->input, 2 * MIB);
            plait_task task = {.kind = member->index ? PLAIT_TASK_RECEIVE : PLAIT_TASK_SEND,
                               .peer = !member->index,
                               .size = pairs[i][member->index]};
            plait_schedule_start(open_plan(member, &task, 1, &slot, 1), &member->request);
        }
        assert_status(await(crowd, &crowd->members[1].request), PLAIT_ERR_INVALID);
        assert_status(await(crowd, &crowd->members[0].request),
                      pairs[i][0] < MIB ? PLAIT_OK : PLAIT_ERR_INVALID);
        crowd_close(crowd);
    }
}

TEST(closing_a_running_schedule_cancels_it)
{
    struct crowd *crowd = crowd_open(2, 1, NULL);
    plait_schedule *schedules[2] = {NULL};
    EACH (member, crowd) {
        plait_task task = {.kind = PLAIT_TASK_RECEIVE, .peer = !member->index};
        schedules[member->index] = open_plan(member, &task, 1, NULL, 0);
        assert_started(plait_schedule_start(schedules[member->index], &member->request));
    }
    plait_schedule_close(schedules[0]);
    assert_status(plait_request_status(&crowd->members[0].request), PLAIT_ERR_CANCELED);
    assert_status(await(crowd, &crowd->members[1].request), PLAIT_ERR_PEER_CLOSED);
    crowd_close(crowd);
}

TEST(bad_plans_are_refused)
{
    struct crowd *crowd = crowd_open(2, 8, NULL);
    struct member *me = crowd->members;
    plait_buffer slots[] = {plait_bytes(me->input, 64), plait_bytes(me->input + 7, 8)};
    const struct {
        const char *complaint;
        plait_task task;
    } cases[] = {
        {"plait_task_kind", {.kind = 0}},
        {"plait_task_kind", {.kind = 6}},
        {"flags", {.kind = PLAIT_TASK_FENCE, .flags = 1}},
        {"reserved", {.kind = PLAIT_TASK_FENCE, .reserved = {1, 0}}},
        {"reserved", {.kind = PLAIT_TASK_FENCE, .reserved = {0, 1}}},
        {"peer", {.kind = PLAIT_TASK_SEND, .peer = 0}},
        {"peer", {.kind = PLAIT_TASK_RECEIVE, .peer = 2}},
        {"outside", {.kind = PLAIT_TASK_SEND, .peer = 1, .from = {1, 0}, .size = 1}},
        {"outside", {.kind = PLAIT_TASK_RECEIVE, .peer = 1, .to = {0, 60}, .size = 5}},
        {"outside", {.kind = PLAIT_TASK_REDUCE, .with = {0, SIZE_MAX}, .size = 8}},
        {"a part of", {.kind = PLAIT_TASK_COPY, .to = {0, 8}, .size = 16}},
        {"a part of", {.kind = PLAIT_TASK_REDUCE, .with = {0, 8}, .size = 16}},
        {"divides", {.kind = PLAIT_TASK_REDUCE, .size = 12}},
        {"aligned", {.kind = PLAIT_TASK_REDUCE, .to = {0, 20}, .size = 8}},
    };
    plait_schedule *schedule = NULL;
    plait_schedule_plan plan = {.struct_size = sizeof plan,
                                .tasks = NULL,
                                .task_count = 1,
                                .slots = slots,
                                .slot_count = 1,
                                .type = PLAIT_UINT64,
                                .op = PLAIT_OP_SUM};
    assert_invalid(plait_schedule_open(me->team, &plan, &schedule));
    for (size_t i = 0; i < COUNT(cases); i++) {
        plan.tasks = &cases[i].task;
        assert_invalid(plait_schedule_open(me->team, &plan, &schedule));
        assert_contains(plait_last_error(), cases[i].complaint);
    }
    plan.op = 0;
    assert_invalid(plait_schedule_open(me->team, &plan, &schedule));
    assert_contains(plait_last_error(), "no operator");
    plan.slot_count = 2;
    assert_invalid(plait_schedule_open(me->team, &plan, &schedule));
    assert_contains(plait_last_error(), "slots 0 and 1 overlap");
    slots[1] = plait_laid_out(&(plait_layout){0});
    assert_invalid(plait_schedule_open(me->team, &plan, &schedule));
    assert_contains(plait_last_error(), "slot 1");
    assert_invalid(plait_schedule_open(me->team, NULL, &schedule));
    assert_invalid(plait_schedule_start(NULL, &me->request));
    assert_null(schedule);
    plait_schedule_close(NULL);
    crowd_close(crowd);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_is_a_scan),
        cmocka_unit_test(a_fence_waits_for_a_signal),
        cmocka_unit_test(tasks_act_as_if_they_ran_in_order),
        cmocka_unit_test(a_message_of_another_size_is_an_error),
        cmocka_unit_test(closing_a_running_schedule_cancels_it),
        cmocka_unit_test(bad_plans_are_refused),
    };
    return run_over_transport(argc, argv, tests, COUNT(tests));
}

/* The crowds of crowd.h. */
#include "teams/crowd.h"

#include <poll.h>

static char transports[32];

bool over_shm(void)
{
    return strcmp(transports, "TRANSPORTS=shm") == 0;
}

struct crowd *crowd_open(unsigned size, size_t words, const char *setting)
{
    struct crowd *crowd = allocate(1, sizeof *crowd);
    const char *settings[] = {"DEVICES=lo", transports, setting, NULL};
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    assert_ok(plait_context_open(&options, &crowd->context));
    assert_in_range(size, 1, MEMBERS_MAX);
    crowd->size = size;
    crowd->opened = time(NULL);
    for (unsigned i = 0; i < size; i++) {
        struct member *member = &crowd->members[i];
        *member = (struct member){.index = i,
                                  .input = allocate(words + 1, sizeof(uint64_t)),
                                  .output = allocate(words + 1, sizeof(uint64_t))};
        assert_ok(plait_worker_open(crowd->context, NULL, &member->worker));
        size_t length = 0;
        const void *address = plait_worker_address(member->worker, &length);
        crowd->addresses[i] = memcpy(allocate(1, length), address, length);
    }
    EACH (member, crowd)
        assert_ok(plait_team_open(member->worker, crowd->addresses, size, NULL, &member->team));
    return crowd;
}

void leave(struct member *member)
{
    assert_ok(plait_worker_abort(member->worker));
    member->worker = NULL;
}

void crowd_close(struct crowd *crowd)
{
    EACH (member, crowd) {
        assert_int_equal(count_of(member, "matching.unexpected_messages"), 0);
        leave(member);
    }
    for (unsigned i = 0; i < crowd->size; i++) {
        free(crowd->members[i].input);
        free(crowd->members[i].output);
        free(plait_bytes(crowd->addresses[i], 0).data);
    }
    assert_ok(plait_context_close(crowd->context));
    free(crowd);
}

struct member *next_member(struct crowd *crowd, const struct member *after)
{
    for (unsigned i = after ? after->index + 1 : 0; i < crowd->size; i++)
        if (crowd->members[i].worker)
            return &crowd->members[i];
    return NULL;
}

void step(struct crowd *crowd)
{
    if (time(NULL) - crowd->opened > 120)
        fail_msg("the crowd has not finished in two minutes");
    unsigned done = 0;
    EACH (member, crowd)
        done += member->away ? 0 : plait_progress(member->worker);
    if (done > 0)
        return;
    struct pollfd watches[MEMBERS_MAX];
    nfds_t count = 0;
    EACH (member, crowd) {
        if (member->away)
            continue;
        if (plait_worker_arm(member->worker) != PLAIT_OK)
            return;
        watches[count++] = (struct pollfd){plait_worker_fd(member->worker), POLLIN, 0};
    }
    poll(watches, count, 1);
}

plait_status await(struct crowd *crowd, const plait_request *request)
{
    while (plait_request_status(request) == PLAIT_PENDING)
        step(crowd);
    return plait_request_status(request);
}

void await_all(struct crowd *crowd, plait_status status)
{
    EACH (member, crowd)
        assert_status(await(crowd, &member->request), status);
}

uint64_t count_of(const struct member *member, const char *counter)
{
    uint64_t value = 0;
    assert_ok(plait_worker_counter(member->worker, counter, &value));
    return value;
}

static uint64_t weight_of(unsigned index)
{
    return UINT64_C(1) << 3 * index;
}

void fill(const struct member *member, uint64_t *input, size_t words, uint64_t round)
{
    for (size_t i = 0; i < words; i++)
        input[i] = weight_of(member->index) * (round * 1000003 + i + 1);
}

plait_status start_sum(struct member *member, size_t words, uint64_t round)
{
    fill(member, member->input, words, round);
    return plait_allreduce(member->team, member->input, member->output, words, PLAIT_UINT64,
                           PLAIT_OP_SUM, &member->request);
}

void check_sum(const uint64_t *output, size_t words, uint64_t round, unsigned indexes)
{
    uint64_t weight = 0;
    for (unsigned index = 0; index < MEMBERS_MAX; index++)
        weight += indexes >> index & 1 ? weight_of(index) : 0;
    for (size_t i = 0; i < words; i++)
        if (output[i] != weight * (round * 1000003 + i + 1))
            fail_msg("word %zu of %zu is wrong in round %u", i, words, (unsigned)round);
}

void sum_all(struct crowd *crowd, size_t words, uint64_t round)
{
    unsigned indexes = 0;
    EACH (member, crowd) {
        assert_started(start_sum(member, words, round));
        indexes |= 1U << member->index;
    }
    await_all(crowd, PLAIT_OK);
    EACH (member, crowd)
        check_sum(member->output, words, round, indexes);
}

int run_over_transport(int argc, char **argv, const struct CMUnitTest *tests, size_t count)
{
    if (argc < 2) {
        print_error("The arguments are a transport and, if you like, a pattern.\n");
        return EXIT_FAILURE;
    }
    snprintf(transports, sizeof transports, "TRANSPORTS=%s", argv[1]);
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    return _cmocka_run_group_tests(argv[1], tests, count, NULL, NULL) == 0 ? EXIT_SUCCESS
                                                                           : EXIT_FAILURE;
}

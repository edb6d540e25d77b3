/* Opening a crowd's workers, and driving them. */
#include "crowd.h"

#include "../unit/unit.h"
#include "testbed/testbed.h"

#include <poll.h>
#include <sys/resource.h>

enum { PATIENCE_MS = 60000 };

static void require(plait_status status)
{
    if (status < 0)
        fail_msg("%s", plait_last_error());
}

/* A worker may open a socket in any call, and that belongs to the thread's network. */
static struct member *visit(struct crowd *crowd, unsigned rank)
{
    static int current = -1;
    struct member *member = &crowd->members[rank];
    if (member->host >= 0 && member->host != current) {
        assert_true(testbed_enter((unsigned)member->host));
        current = member->host;
    }
    return member;
}

void crowd_add(struct crowd *crowd, int host, const char *const *settings)
{
    /* One process has both ends of every lane. */
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = files.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);

    assert_true(crowd->size < TRIAL_RANKS_MAX);
    crowd->members[crowd->size].host = host;
    struct member *member = visit(crowd, crowd->size++);
    plait_context_options options = {.struct_size = sizeof options, .settings = settings};
    require(plait_context_open(&options, &member->context));
    require(plait_worker_open(member->context, NULL, &member->worker));
}

void crowd_unite(struct crowd *crowd)
{
    const void *addresses[TRIAL_RANKS_MAX] = {NULL};
    for (unsigned rank = 0; rank < crowd->size; rank++)
        addresses[rank] = plait_worker_address(crowd->members[rank].worker, NULL);
    for (unsigned rank = 0; rank < crowd->size; rank++) {
        struct member *member = visit(crowd, rank);
        require(plait_team_open(member->worker, addresses, crowd->size, NULL, &member->team));
        assert_int_equal(plait_team_rank(member->team), rank);
    }
}

/* By force, since a graceful close would wait for workers that nobody is driving. */
void crowd_close(struct crowd *crowd)
{
    for (unsigned rank = 0; rank < crowd->size; rank++) {
        struct member *member = visit(crowd, rank);
        plait_team_close(member->team);
        require(plait_worker_abort(member->worker));
        require(plait_context_close(member->context));
    }
    *crowd = (struct crowd){0};
}

bool crowd_progress(struct crowd *crowd)
{
    bool busy = false;
    for (unsigned rank = 0; rank < crowd->size; rank++)
        busy |= plait_progress(visit(crowd, rank)->worker) != 0;
    return busy;
}

void crowd_start(struct crowd *crowd, unsigned rank)
{
    struct member *member = visit(crowd, rank);
    require(
        plait_collective_start(member->team, &member->part->collective, &member->part->request));
}

static bool any_pending(const struct crowd *crowd)
{
    for (unsigned rank = 0; rank < crowd->size; rank++)
        if (plait_request_status(&crowd->members[rank].part->request) == PLAIT_PENDING)
            return true;
    return false;
}

static bool await_work(struct crowd *crowd)
{
    struct pollfd workers[TRIAL_RANKS_MAX];
    for (unsigned rank = 0; rank < crowd->size; rank++) {
        plait_worker *worker = visit(crowd, rank)->worker;
        if (plait_worker_arm(worker) == PLAIT_PENDING)
            return true;
        workers[rank] = (struct pollfd){plait_worker_fd(worker), POLLIN, 0};
    }
    return !any_pending(crowd) || poll(workers, crowd->size, PATIENCE_MS) != 0;
}

void crowd_wait(struct crowd *crowd)
{
    while (any_pending(crowd))
        if (!crowd_progress(crowd) && !await_work(crowd))
            return;
}

void crowd_begin(struct crowd *crowd, const struct trial *trial)
{
    unsigned order[TRIAL_RANKS_MAX] = {0};
    uint64_t seed = trial->seed;
    assert_int_equal(trial->ranks, crowd->size);
    for (unsigned rank = 0; rank < crowd->size; rank++) {
        crowd->members[rank].part = part_open(trial, rank);
        uint64_t other = draw_below(&seed, rank + 1);
        order[rank] = order[other];
        order[other] = rank;
    }
    for (unsigned i = 0; i < crowd->size; i++) {
        if (draw_below(&seed, crowd->size) == 0)
            crowd_progress(crowd);
        crowd_start(crowd, order[i]);
    }
}

void crowd_end(struct crowd *crowd)
{
    crowd_wait(crowd);
    for (unsigned rank = 0; rank < crowd->size; rank++)
        part_close(crowd->members[rank].part);
}

void crowd_try(const struct trial *trial, void *crowd)
{
    crowd_begin(crowd, trial);
    crowd_end(crowd);
}

uint64_t crowd_counter(const struct crowd *crowd, unsigned rank, const char *name)
{
    uint64_t value = 0;
    plait_worker_counter(crowd->members[rank].worker, name, &value);
    return value;
}

uint64_t crowd_total(const struct crowd *crowd, const char *name)
{
    uint64_t total = 0;
    for (unsigned rank = 0; rank < crowd->size; rank++)
        total += crowd_counter(crowd, rank, name);
    return total;
}

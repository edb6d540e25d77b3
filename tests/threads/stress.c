/* Eight threads on each of two roles use every kind of operation at once (strand.h). Meanwhile
 * connections are reset, a third role is killed, and links to a fourth come and go. */
#include "strand.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { VICTIM = 2, HOST = 3, ROLES, VISIT_ID = 2 };
enum { ROUNDS = 40, ROUNDS_PER_FAULT = 12 };

enum waiting {
    MIXED,  /* Each strand has a manner of its own. */
    ASLEEP, /* All are in plait_wait, which does not spin, so a lost wake-up stops everything. */
    WATCHED /* Only the main thread makes progress, and it sleeps on the descriptor. */
};

struct plan {
    unsigned pool_sizes[2];
    uint64_t flags;
    enum waiting waiting;
};

struct stress {
    struct loom loom; /* First, for strands to find the rest. */
    struct plan plan;
    pthread_barrier_t connected;
    atomic_uint finished, victims_lost, visits;
    unsigned resets;
};

static void count_loss(plait_endpoint *endpoint, plait_status status, const char *error,
                       void *user_data)
{
    struct stress *stress = user_data;
    callback_begins(&stress->loom);
    assert_status(status, PLAIT_ERR_PEER_LOST);
    assert_contains(error, " ");
    assert_ptr_equal(query(endpoint).user_data, stress);
    callback_ends(&stress->loom);
    stress->victims_lost++;
}

static void count_visit(plait_worker *worker, const plait_am *am, void *user_data)
{
    (void)worker, (void)am;
    ((struct stress *)user_data)->visits++;
}

static void knock(struct strand *strand, plait_endpoint *endpoint)
{
    struct operation *send = operation_new(strand, 0);
    send->started = plait_am_send(endpoint, VISIT_ID, NULL, 0, send->buffer, &send->request);
    assert_ok(operation_end(send));
}

/* Returns a receive that only the victim's death ends. */
static struct operation *befriend(struct strand *strand, plait_endpoint *victim)
{
    knock(strand, victim);
    struct operation *flush = operation_new(strand, 0);
    flush->started = plait_endpoint_flush(victim, &flush->request);
    assert_ok(operation_end(flush));
    struct operation *receive = operation_new(strand, 0);
    receive->started = plait_tag_receive(party_worker(&strand->loom->party), victim, 0,
                                         PLAIT_TAG_ANY, receive->buffer, &receive->request);
    return receive;
}

/* Nothing else keeps a link to the host, so that retires whenever no strand is visiting. */
static void visit(struct strand *strand)
{
    plait_endpoint *host = party_connect(&strand->loom->party, HOST, NULL);
    knock(strand, host);
    struct operation *close = operation_new(strand, 0);
    close->started = plait_endpoint_close(host, PLAIT_FOREVER, &close->request);
    assert_ok(operation_end(close));
}

/* Role 0 causes the faults. It pays no visits, since a first connection would not survive them. */
static void meanwhile(struct strand *strand)
{
    struct stress *stress = (struct stress *)strand->loom;
    struct role *me = strand->loom->party.me;
    if (stress->plan.flags & PLAIT_WORKER_PROGRESS_THREAD && strand->round % 2 == 0)
        usleep(500);
    if (me->index == 1 && strand->round % THREADS == strand->index)
        visit(strand);
    if (me->index == 0 && strand->index == 0 && strand->round % ROUNDS_PER_FAULT == 1)
        stress->resets += reset_connections();
    if (me->index == 0 && strand->index == 1 && strand->round == ROUNDS / 2)
        kill_role(me, VICTIM);
}

static void run_strand(struct helper *helper)
{
    struct stress *stress = helper->data;
    struct strand *strand = &stress->loom.strands[helper->index];
    const struct party *party = &stress->loom.party;
    plait_endpoint_options options = {
        .struct_size = sizeof options, .on_error = count_loss, .user_data = stress};
    plait_endpoint *victim = party_connect(party, VICTIM, &options);
    struct operation *mourning = befriend(strand, victim);
    for (strand->round = 0; strand->round < ROUNDS; strand->round++) {
        exchange_active(strand);
        exchange_on_stream(strand);
        put_and_get(strand);
        add_one(strand);
        race_cancels(strand);
        if (strand->round % 4 == strand->index % 4)
            open_and_close(strand);
        exchange_tagged(strand, meanwhile);
        /* Once every strand is here, each link of role 0 has been made. */
        if (strand->round == 0)
            pthread_barrier_wait(&stress->connected);
        else if (party->pool && random_below(&strand->own, 8) == 0)
            assert_ok(plait_pool_bind(party->pool, PLAIT_POOL_NEXT));
    }
    assert_status(operation_end(mourning), PLAIT_ERR_PEER_LOST);
    stress->finished++;
    if (stress->plan.waiting == WATCHED)
        plait_worker_wake(party->me->worker);
}

static enum manner manner_of(const struct stress *stress, unsigned index)
{
    /* A wait for anything sees one worker, and a strand's operations may be on any of a pool's. */
    enum manner asleep = index % 2 && !stress->loom.party.pool ? IN_WAIT_FOR_ANYTHING : IN_WAIT;
    if (stress->plan.waiting == WATCHED)
        return ON_A_SEMAPHORE;
    return stress->plan.waiting == MIXED && index % 3 == 0 ? POLLING : asleep;
}

static unsigned reached(const struct plan *plan, unsigned from, unsigned to)
{
    bool both_pools = plan->pool_sizes[from] != NO_POOL && plan->pool_sizes[to] != NO_POOL;
    return both_pools ? plan->pool_sizes[to] : 1;
}

static void set_up_strands(struct stress *stress)
{
    struct loom *loom = &stress->loom;
    const struct role *me = loom->party.me;
    loom->seen_here = reached(&stress->plan, me->index, me->partner);
    loom->seen_there = reached(&stress->plan, me->partner, me->index);
    assert_int_equal(query(loom->party.endpoint).peer_workers, loom->seen_here);
    unsigned parts = loom->seen_here < loom->seen_there ? loom->seen_here : loom->seen_there;
    for (unsigned i = 0; i < THREADS; i++) {
        struct strand *strand = &loom->strands[i];
        *strand = (struct strand){.loom = loom,
                                  .index = i,
                                  .manner = manner_of(stress, i),
                                  .common = i,
                                  .own = (uint64_t)(1 + me->index) << 32 | i};
        strand->stream = part_of(party_connect(&loom->party, me->partner, NULL), i % parts);
        sem_init(&strand->called, 0, 0);
    }
}

static void watch(struct stress *stress)
{
    plait_worker *worker = stress->loom.party.me->worker;
    for (;;) {
        do
            plait_progress(worker);
        while (plait_worker_arm(worker) == PLAIT_PENDING);
        if (stress->finished == THREADS)
            return;
        poll(&(struct pollfd){.fd = plait_worker_fd(worker), .events = POLLIN}, 1, -1);
    }
}

static void run_strands(struct stress *stress)
{
    struct role *me = stress->loom.party.me;
    struct helper *helpers[THREADS];
    set_up_strands(stress);
    pthread_barrier_init(&stress->connected, NULL, THREADS);
    for (unsigned i = 0; i < THREADS; i++)
        helpers[i] = start_helper(me, run_strand, stress, i);
    if (stress->plan.waiting == WATCHED)
        watch(stress);
    for (unsigned i = 0; i < THREADS; i++)
        join_helper(helpers[i]);
    while (stress->victims_lost < THREADS)
        advance(me);
}

/* Each word was fetched with every value from 0 on, once. */
static void check_additions(const struct loom *loom, void *const data[REGIONS])
{
    const uint64_t count = THREADS * ROUNDS;
    for (unsigned region = 0; region < REGIONS; region++) {
        uint64_t sum = 0;
        for (unsigned i = 0; i < THREADS; i++)
            sum += loom->strands[i].fetched[region];
        assert_int_equal(sum, count * (count - 1) / 2);
        assert_int_equal(atomic_load((_Atomic uint64_t *)data[region]), count);
    }
}

static void check_faults(const struct stress *stress)
{
    const struct party *party = &stress->loom.party;
    assert_int_equal(stress->victims_lost, THREADS);
    if (party->me->index != 0 || strcmp(party->me->setup->transport, "tcp") != 0)
        return;
    uint64_t failures = 0;
    uint64_t links_failed = 0;
    for (unsigned i = 0; i < party->workers; i++) {
        failures += party_counter(party, i, "lanes.tcp/lo.failures");
        links_failed += party_counter(party, i, "links.failed");
    }
    assert_true(stress->resets > 0);
    assert_true(failures > links_failed);
}

static void work(struct stress *stress, unsigned char (*keys)[REGIONS][PLAIT_KEY_MAX])
{
    struct loom *loom = &stress->loom;
    struct role *me = loom->party.me;
    plait_region *regions[REGIONS];
    unsigned char(*registered)[REGION_SIZE] = take_commons(me, 2 * sizeof *registered);
    void *data[REGIONS] = {registered[me->index]};
    assert_ok(plait_region_register(me->context, data[0], REGION_SIZE, NULL, &regions[0]));
    assert_ok(plait_region_allocate(me->context, REGION_SIZE, NULL, &regions[1]));
    for (unsigned i = 0; i < REGIONS; i++) {
        plait_region_info info = {.struct_size = sizeof info};
        assert_ok(plait_region_query(regions[i], &info));
        data[i] = info.data;
        size_t size = 0;
        const void *packed = plait_region_key(regions[i], &size);
        memcpy(keys[me->index][i], packed, size);
    }
    party_set_handler(&loom->party, ECHO_ID, echo, loom);
    meet_idle(me);
    for (unsigned i = 0; i < REGIONS; i++)
        assert_ok(plait_key_open(loom->party.endpoint, keys[me->partner][i], PLAIT_KEY_MAX,
                                 &loom->keys[i]));
    run_strands(stress);
    meet(me);
    check_additions(loom, data);
    check_faults(stress);
    for (unsigned i = 0; i < THREADS; i++)
        assert_int_equal(loom->strands[i].active_messages, ROUNDS);
    party_close(&loom->party);
    for (unsigned i = 0; i < REGIONS; i++) {
        plait_key_close(loom->keys[i]);
        assert_ok(plait_region_close(regions[i]));
    }
}

static void stand_by(struct stress *stress)
{
    struct party *party = &stress->loom.party;
    plait_endpoint_abort(party->endpoint);
    party->endpoint = NULL;
    party_set_handler(party, VISIT_ID, count_visit, stress);
    meet_idle(party->me);
    meet(party->me);
    assert_int_equal(party->me->index, HOST);
    while (stress->visits < ROUNDS)
        advance(party->me);
    party_close(party);
    assert_int_equal(stress->visits, ROUNDS);
}

static void run(struct role *me, struct plan plan)
{
    struct stress *stress = allocate(1, sizeof *stress);
    void *keys = take_commons(me, 2 * REGIONS * PLAIT_KEY_MAX);
    bool works = me->index < VICTIM;
    stress->plan = plan;
    party_open(&stress->loom.party, me, works ? plan.pool_sizes[me->index] : NO_POOL,
               works ? plan.flags : 0);
    if (works)
        work(stress, keys);
    else
        stand_by(stress);
    free(stress);
}

#define PLAN(name, first, second, flags, waiting)                \
    static void name(struct role *me)                            \
    {                                                            \
        run(me, (struct plan){{first, second}, flags, waiting}); \
    }

#define PLANS(name, ...)                     \
    PLAN(name##_mixed, __VA_ARGS__, MIXED)   \
    PLAN(name##_asleep, __VA_ARGS__, ASLEEP) \
    PLAN(name##_watched, __VA_ARGS__, WATCHED)

PLANS(shared_workers, NO_POOL, NO_POOL, PLAIT_WORKER_SHARED)
PLANS(progress_threads, NO_POOL, NO_POOL, PLAIT_WORKER_PROGRESS_THREAD)
PLANS(unequal_pools, 4, 3, 0)
PLANS(a_pool_and_a_worker, 3, NO_POOL, PLAIT_WORKER_SHARED)
PLANS(pools_with_progress_threads, 2, 3, PLAIT_WORKER_PROGRESS_THREAD)

#define ROW(function, ...)                                                            \
    {                                                                                 \
        SCENARIO(function), .bare = true, .roles = ROLES, .settings = { __VA_ARGS__ } \
    }
#define ROWS(name) ROW(name##_mixed, NULL), ROW(name##_asleep, "SPIN=0"), ROW(name##_watched, NULL)

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        ROWS(shared_workers),
        ROWS(progress_threads),
        ROWS(unequal_pools),
        ROWS(a_pool_and_a_worker),
        ROWS(pools_with_progress_threads),
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* A job from start to end: its program and victims, the members' turns, and the checks at the end.
 * A member with nothing to do sleeps on its worker's descriptor, so a lost wake-up stops the seed.
 */
#include "sim/job.h"

#include "sim/faults.h"
#include "sim/tcp.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Window probes at their longest back-off find a host that is off in six minutes. */
#define PATIENCE (500 * SECOND)
/* When all sleep, time passes by at least this, which spares a large job most of its sweeps. */
#define SLACK (10 * MICROSECOND)
enum { TURNS_MAX = 50 * 1000 * 1000, SMALL_TEAM_MAX = 48 };

struct job job;
static size_t turns;

static void never_yield(uint64_t limit)
{
    (void)limit;
    fail_seed("a member blocks inside the library");
}

static void do_nothing(void)
{
}

static bool wants_turn(struct member *member)
{
    return member->state != DEAD && member->stalled_until <= kernel.now &&
           (!member->asleep ||
            (member->process.stirred &&
             process_is_woken(&member->process, plait_worker_fd(member->worker))));
}

static void check_not_stuck(void)
{
    if (kernel.now < pl_max(job.progressed, faults_healed()) + PATIENCE && turns < TURNS_MAX)
        return;
    for (size_t i = 0; i < job.size; i++) {
        const struct member *member = &job.members[i];
        TRACE("member %zu: state %d in generation %zu, with %zu steps started", i, member->state,
              member->generation, member->started[member->generation]);
    }
    fail_seed("%s, with %zu of %zu members waiting",
              turns < TURNS_MAX ? "nothing happens" : "the workers spin", job.active, job.size);
}

/* Gives most of the members that want it a turn, or if none does, lets time pass. */
static void sweep(void)
{
    bool is_idle = true;
    size_t first = below(job.size);
    for (size_t i = 0; i < job.size; i++) {
        struct member *member = &job.members[(first + i) % job.size];
        if (!wants_turn(member))
            continue;
        is_idle = false;
        turns++;
        if (!one_in(4))
            member_take_turn(member);
    }
    for (size_t i = 0, active = job.active; active == 0 && i < job.size; i++) {
        if (job.members[i].state == ENDED) {
            member_shrink(&job.members[i]);
            is_idle = false;
        }
    }
    check_not_stuck();
    if (is_idle)
        kernel_run_until(pl_min(kernel_next_alarm(), kernel.now + PATIENCE) + SLACK);
    else
        kernel_run_until(kernel.now + kernel.call_time);
}

static void boot(size_t size, unsigned hosts, size_t largest)
{
    job = (struct job){.members = zeroed(size * sizeof *job.members), .size = size};
    turns = 0;
    kernel_boot(hosts, never_yield);
    network_build(hosts, largest);
    job.progressed = kernel.now;
}

static void start_members(const char *const *settings)
{
    const void **addresses = uncleared(job.size * sizeof *addresses);
    for (size_t i = 0; i < job.size; i++) {
        member_start(&job.members[i], &kernel.hosts[i % network.host_count], settings);
        addresses[i] = plait_worker_address(job.members[i].worker, NULL);
    }
    for (size_t i = 0; i < job.size; i++)
        member_join(&job.members[i], addresses);
    free(addresses);
}

/* Those that stayed alive have had the same teams, and the last has just them. */
static void check_agreement(void)
{
    const struct member *first = NULL;
    size_t rank = 0;
    for (const struct member *member = job.members; member < job.members + job.size; member++) {
        if (member->state == DEAD)
            continue;
        first = first ? first : member;
        REQUIRE(member->generation == first->generation && first->mates[rank++] == member,
                "the last team lacks member %td", member - job.members);
        for (size_t i = 0; i <= first->generation; i++)
            REQUIRE(member->teams[i] == first->teams[i], "member %td disagrees on team %zu",
                    member - job.members, i);
    }
}

static void finish(void)
{
    while (job.settled < job.size)
        sweep();
    faults_end();
    check_agreement();
    for (size_t i = 0; i < job.size; i++)
        if (job.members[i].state != DEAD)
            member_leave(&job.members[i]);
    kernel_halt();
    free(job.members);
}

/* Seeds. */

static void draw_program(size_t largest)
{
    static const plait_collective_kind kinds[] = {PLAIT_BARRIER, PLAIT_BROADCAST, PLAIT_ALLREDUCE};
    job.step_count = job.size > SMALL_TEAM_MAX ? COUNT_OF(kinds) : spread(3, STEPS_MAX);
    job.released = job.step_count;
    job.flight_count = 1 + below(FLIGHTS_MAX);
    size_t first = below(COUNT_OF(kinds));
    for (size_t i = 0; i < job.step_count; i++) {
        struct step *step = &job.steps[i];
        step->kind = kinds[i < COUNT_OF(kinds) ? (first + i) % COUNT_OF(kinds) : below(3)];
        step->root = below(job.size);
        if (step->kind != PLAIT_BARRIER && !one_in(16))
            step->count = spread(one_in(2) ? 1 : largest / 8, largest / 4);
    }
    job.is_patient = one_in(2);
    job.stalls = one_in(2);
    job.closes_early = one_in(2);
}

/* The first dies in the program. The others aim at the shrink that follows, or beyond it. */
static void draw_victims(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct member *victim = &job.members[one_in(4) ? i : below(job.size)];
        victim->is_victim = true;
        victim->starts_left = below(job.step_count + 1) + (i > 0 ? below(job.step_count + 1) : 0);
        victim->turns_left = below(16);
    }
}

struct totals job_run(size_t size)
{
    bool is_small = size == 0;
    size = is_small ? spread(2, SMALL_TEAM_MAX) : size;
    size_t most = (is_small && one_in(8) ? 8 * MIB : 512 * KIB) / pl_min(size, 128);
    size_t largest = spread(one_in(2) ? 64 : most / 4, most);
    boot(size, one_in(2) ? (unsigned)size : 1 + (unsigned)below(size), largest);
    draw_program(largest);
    size_t victims = is_small && one_in(2) ? 0 : pl_min(spread(1, 4), size - 1);
    draw_victims(victims);
    TRACE("%zu members, %zu victims, %s", size, victims, job.is_patient ? "patient" : "hasty");

    /* The simulated kernel cannot keep the lent pages of memory that the library itself frees. */
    const char *settings[] = {"TRANSPORTS=tcp", tracing ? "LOG=debug" : "LOG=off",
                              victims > 0 ? "TCP_ZERO_COPY=off" : "TCP_ZERO_COPY=on",
                              "WINDOW_SIZE=2m", NULL};
    if (one_in(2))
        settings[3] = "WINDOW_SIZE=64k";
    faults_begin(size * job.step_count * (4 + largest / network.segment_max), do_nothing);
    start_members(settings);
    finish();
    return job.totals;
}

/* Growth. Only a rail's latency takes time here, so the time of a step counts the crossings on its
 * longest chain of messages. */

#define LATENCY MILLISECOND

static const struct step measured[] = {
    {PLAIT_BARRIER, 0, 0},       {PLAIT_BROADCAST, 2, 1},     {PLAIT_ALLREDUCE, 2, 0},
    {PLAIT_BROADCAST, 16384, 1}, {PLAIT_ALLREDUCE, 16384, 0},
};

static bool is_anyone_busy(void)
{
    for (size_t i = 0; i < job.size; i++)
        if (job.members[i].started[0] < job.released || job.members[i].flights[0].step)
            return true;
    return false;
}

static uint64_t run_next_step(void)
{
    uint64_t start = kernel.now;
    job.released++;
    for (size_t i = 0; i < job.size; i++)
        job.members[i].asleep = false;
    while (is_anyone_busy())
        sweep();
    return (kernel.now - start) / LATENCY;
}

static void boot_ideal(size_t size)
{
    boot(size, (unsigned)size, 0);
    kernel.call_time = 1;
    for (size_t i = 0; i < size; i++)
        kernel.hosts[i].decoys = false;
    network.rail_count = 1;
    network.rails[0] = (struct rail){.latency = LATENCY};
    network.stingy = false;
    network.segment_max = 64 * KIB;
    network.send_buffer = network.receive_buffer = 4 * MIB;
    job.flight_count = 1;
    /* Each is measured in its second run, which has its connections. */
    job.step_count = 2 * COUNT_OF(measured);
    for (size_t i = 0; i < job.step_count; i++)
        job.steps[i] = measured[i / 2];
}

static void check_growth_at(size_t size)
{
    uint64_t doublings = 0;
    while ((size_t)1 << doublings < size)
        doublings++;
    boot_ideal(size);
    start_members((const char *[]){"TRANSPORTS=tcp", NULL});
    printf("%7zu", size);
    for (size_t i = 0; i < COUNT_OF(measured); i++) {
        run_next_step();
        uint64_t crossings = run_next_step();
        printf(" %10" PRIu64, crossings);
        /* A long buffer is scattered and gathered again, and a rendezvous takes three crossings. */
        uint64_t most = (doublings + 1) * (measured[i].count > 2 ? 2 * 3 : 1);
        REQUIRE(crossings >= 1 && crossings <= most, "that is not 1 to %" PRIu64 " crossings",
                most);
    }
    uint64_t links = 0;
    for (size_t i = 0; i < size; i++)
        links = pl_max(links, member_counter(&job.members[i], "links.opened"));
    printf(" %10" PRIu64 "\n", links);
    REQUIRE(links >= 1 && links <= 4 * doublings, "that is not 1 to %" PRIu64 " connections",
            4 * doublings);
    finish();
}

void job_check_growth(void)
{
    static const size_t sizes[] = {4, 16, 100, 1024};
    setvbuf(stdout, NULL, _IONBF, 0);
    printf("Crossings on the longest chain, and the most connections that a member has\n"
           "members    barrier  broadcast  allreduce  broadcast  allreduce connections\n"
           "                          8 B        8 B     64 KiB     64 KiB\n");
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        check_growth_at(sizes[i]);
}

/* One seed from start to end: who gets the next turn, what an actor does with it, and the checks
 * once all is quiet. An actor with nothing to do sleeps on its worker's descriptor, so a lost
 * wake-up stops the seed. */
#include "sim/model.h"

#include "sim/faults.h"
#include "sim/tcp.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The peer timeout, after a window probe at its longest back-off, and some to spare. */
#define PATIENCE (200 * SECOND)
enum { TURNS_MAX = 20 * 1000 * 1000 };

struct chore {
    struct list node;
    struct actor *actor;
    void (*run)(void *subject);
    void *subject;
};

struct world world;

static void churn(struct side *side);
static void cancel(struct side *side);

static const struct deed {
    void (*run)(struct side *side);
    size_t weight;
} deeds[] = {{tag_send, 16},      {am_send, 8},       {stream_send, 8}, {access_put, 8},
             {access_get, 6},     {access_atomic, 4}, {access_add, 6},  {access_fence, 1},
             {flush_endpoint, 3}, {flush_worker, 1},  {cancel, 2},      {churn, 2}};

static struct {
    size_t deeds_left, busy_max, ending_at, stalls_left, turns;
    size_t weights[COUNT_OF(deeds)], weight;
    uint64_t pause_until;
} plan;

/* Chores. */

static void hand_over(void *subject)
{
    struct chore *chore = subject;
    world.progressed = kernel.now;
    pl_list_append(&chore->actor->chores, &chore->node);
    if (chore->actor->leaving)
        chores_drop(chore->actor);
}

void chore_add(struct actor *actor, uint64_t delay, void (*run)(void *), void *subject)
{
    struct chore *chore = uncleared(sizeof *chore);
    *chore = (struct chore){.actor = actor, .run = run, .subject = subject};
    world.chores++;
    world.excused_until = pl_max(world.excused_until, kernel.now + delay);
    kernel_alarm_owning(kernel.now + delay, hand_over, chore);
}

void chore_soon(struct actor *actor, void (*run)(void *), void *subject)
{
    chore_add(actor, one_in(2) ? 0 : spread(MICROSECOND, 5 * MILLISECOND), run, subject);
}

static struct chore take_chore(struct actor *actor)
{
    struct chore *first = CONTAINER_OF(pl_list_pop(&actor->chores), struct chore, node);
    struct chore chore = *first;
    free(first);
    world.chores--;
    return chore;
}

void chores_drop(struct actor *actor)
{
    while (!pl_list_empty(&actor->chores))
        take_chore(actor);
}

/* Deeds. */

static bool can_run(const struct actor *actor)
{
    return !actor->leaving && actor->stalled_until <= kernel.now;
}

static void do_nothing(void *subject)
{
    (void)subject;
}

/* The only peer that can dial must not be away. */
static void maybe_stall(void)
{
    struct actor *actor = &world.actors[below(world.actor_count)];
    if (plan.stalls_left == 0 || !one_in(4) || (world.has_mute && !actor->process.host->mute))
        return;
    plan.stalls_left--;
    uint64_t length = spread(one_in(2) ? MILLISECOND : 20 * SECOND, 300 * SECOND);
    TRACE("%c: stalls for %" PRIu64 " ms", actor->process.name, length / MILLISECOND);
    actor->stalled_until = pl_max(actor->stalled_until, kernel.now + length);
    chore_add(actor, length, do_nothing, NULL);
}

static void cancel(struct side *side)
{
    operations_cancel_one(side->actor);
}

static void churn(struct side *side)
{
    if (side->bond->fate != SOUND)
        return;
    if (side->bond->paired || one_in(8))
        bond_wind_down(side->bond);
    else
        (one_in(4) ? side_abort : side_close)(side);
}

static void open_some_bond(struct actor *actor)
{
    struct actor *other = &world.actors[below(world.actor_count)];
    bool is_cut = (actor->process.host == world.cut_off) != (other->process.host == world.cut_off);
    if (other != actor && !other->leaving && !is_cut)
        bond_open(actor, other);
}

static struct side *draw_side(const struct actor *actor, size_t *count)
{
    struct side *chosen = NULL;
    for (size_t i = 0; i < 2 * world.bond_count; i++) {
        struct side *side = &world.bonds[i / 2].sides[i % 2];
        if (side->actor == actor && !side->bond->winding && (side->endpoint || !side->retired) &&
            one_in(++*count))
            chosen = side;
    }
    return chosen;
}

static void do_deed(struct actor *actor)
{
    size_t count = 0;
    struct side *side = draw_side(actor, &count);
    if (count == 0 || (count < 3 && one_in(32)))
        open_some_bond(actor);
    if (side && !side->bond->paired)
        side_open(side);
    if (!side || side->state != SIDE_OPEN) {
        plan.pause_until = kernel.now + spread(MICROSECOND, MILLISECOND);
        return;
    }
    size_t kind = 0;
    for (size_t lot = below(plan.weight); lot >= plan.weights[kind]; kind++)
        lot -= plan.weights[kind];
    deeds[kind].run(side);
    if (one_in(16))
        plan.pause_until = kernel.now + spread(MICROSECOND, one_in(8) ? 10 * SECOND : MILLISECOND);
}

/* Ends the faults, and looks at the lanes once keepalive and dialing have had their time. */
static void inspect_after_calm(void)
{
    faults_end();
    plan.stalls_left = 0;
    uint64_t calm = pl_max(pl_max(kernel.now, faults_healed()), world.excused_until) + 30 * SECOND;
    for (size_t i = 0; i < 2 * world.bond_count; i++) {
        struct side *side = &world.bonds[i / 2].sides[i % 2];
        chore_add(side->actor, calm - kernel.now, side_check_lanes, side);
    }
    plan.pause_until = calm + SECOND;
}

static void act(struct actor *actor)
{
    do_deed(actor);
    world.progressed = kernel.now;
    if (one_in(64))
        maybe_stall();
    if (--plan.deeds_left == plan.ending_at)
        strike_for_good();
    if (plan.deeds_left == 1 && plan.ending_at == SIZE_MAX && one_in(4))
        inspect_after_calm();
    for (size_t i = 0; i < world.bond_count && plan.deeds_left == 0; i++)
        bond_wind_down(&world.bonds[i]);
}

/* Turns. */

static void make_progress(struct actor *actor)
{
    bool is_idle = plait_progress(actor->worker) == 0;
    actor->asleep = (is_idle || one_in(4)) && one_in(actor->patience) &&
                    plait_worker_arm(actor->worker) == PLAIT_OK;
}

static void do_chore(struct actor *actor)
{
    struct chore chore = take_chore(actor);
    chore.run(chore.subject);
}

static void check_not_stuck(void)
{
    uint64_t since = pl_max(pl_max(world.progressed, world.excused_until), faults_healed());
    if (kernel.now < since + PATIENCE && ++plan.turns < TURNS_MAX)
        return;
    operations_print();
    fail_seed("%s, with %zu operations and messages under way and %zu sockets in use",
              plan.turns < TURNS_MAX ? "nothing happens" : "the workers spin", world.busy,
              sockets_in_use());
}

/* Gives one actor a turn, or if none wants it, lets time pass. */
static void take_turn(uint64_t limit)
{
    struct {
        struct actor *actor;
        void (*run)(struct actor *actor);
    } turns[3 * ACTORS_MAX];
    size_t count = 0;
    bool may_act = plan.deeds_left > 0 && world.busy < plan.busy_max;
    for (struct actor *actor = world.actors; actor < world.actors + world.actor_count; actor++) {
        if (!can_run(actor))
            continue;
        bool wants[] = {!actor->asleep ||
                            process_is_woken(&actor->process, plait_worker_fd(actor->worker)),
                        !pl_list_empty(&actor->chores), may_act && plan.pause_until <= kernel.now};
        void (*const runs[])(struct actor *) = {make_progress, do_chore, act};
        for (size_t i = 0; i < COUNT_OF(wants); i++) {
            turns[count].actor = actor;
            turns[count].run = runs[i];
            count += wants[i];
        }
    }
    check_not_stuck();
    if (count == 0) {
        limit = may_act && plan.pause_until > kernel.now ? pl_min(limit, plan.pause_until) : limit;
        kernel_run_until(pl_min(pl_min(limit, kernel_next_alarm()), kernel.now + PATIENCE));
        return;
    }
    size_t chosen = below(count);
    kernel.running = &turns[chosen].actor->process;
    turns[chosen].run(turns[chosen].actor);
    kernel_run_until(kernel.now + spread(100, 20 * MICROSECOND));
}

/* The seed. */

static void draw_plan(void)
{
    memset(&plan, 0, sizeof plan);
    bool is_heavy = one_in(12);
    world.largest = is_heavy ? spread(512 * KIB, 3 * MIB) : spread(2 * KIB, 128 * KIB);
    plan.deeds_left = is_heavy ? spread(20, 60) : spread(60, 400);
    plan.busy_max = spread(8, 128);
    plan.ending_at = one_in(5) ? 1 + below(plan.deeds_left - 1) : SIZE_MAX;
    plan.stalls_left = one_in(3) ? 1 + below(3) : 0;
    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        plan.weights[i] = deeds[i].weight * (i == 0 ? 1 : below(4));
        plan.weight += plan.weights[i];
    }
}

static void build(void)
{
    memset(&world, 0, sizeof world);
    pl_list_init(&world.operations);
    pl_list_init(&world.messages);
    kernel_boot(ACTORS_MAX - 1, take_turn);
    world.progressed = kernel.now;
    draw_plan();
    unsigned actors = one_in(4) ? 3 : 2;
    unsigned hosts = actors - one_in(8);
    network_build(hosts, world.largest);
    /* A backlog fills up only before a worker that is away, which would then be taken for dead. */
    if (plan.stalls_left == 0 && one_in(8))
        network.backlog = 2;
    world.has_mute = hosts == actors && one_in(8);
    kernel.hosts[0].mute = world.has_mute;
    faults_begin(plan.deeds_left * (3 + world.largest / network.segment_max / 4), maybe_stall);
    for (unsigned i = 0; i < actors; i++)
        actor_start(&kernel.hosts[i % hosts]);
}

static bool is_done(void)
{
    if (plan.deeds_left > 0 || world.busy > 0 || world.chores > 0)
        return false;
    for (size_t i = 0; i < world.bond_count; i++)
        if (!bond_is_over(&world.bonds[i]))
            return false;
    return true;
}

/* With no endpoint left, every link has to retire, and none may be dialed again. */
static void wind_up(void)
{
    while (!is_done())
        take_turn(NEVER);
    TRACE("all bonds are over");
    for (size_t i = 0; i < world.actor_count; i++)
        chore_soon(&world.actors[i], operations_cancel_waiting, &world.actors[i]);
    for (uint64_t end = NEVER; kernel.now < end; take_turn(end)) {
        if (!is_done() || !pl_list_empty(&world.operations) || sockets_in_use() > 0)
            end = NEVER;
        else if (end == NEVER)
            end = pl_max(kernel.now, faults_healed()) + 2 * SECOND;
    }
}

struct totals world_run(void)
{
    build();
    wind_up();
    faults_end();
    tags_check_order();
    access_check_totals();
    for (size_t i = 0; i < world.actor_count; i++)
        REQUIRE(world.actors[i].leaving || actor_leave(&world.actors[i], 1000) == PLAIT_OK,
                "a worker's close fails: %s", plait_last_error());
    LIST_EACH (node, &world.messages)
        free(message_at(node));
    kernel_halt();
    return world.totals;
}

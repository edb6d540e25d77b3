/* The faults that no link can survive. Every bond across one is doomed: what is pending on it has
 * to end. A successor on the same host has the same ports, and must get nothing that was not sent
 * to it. */
#include "sim/model.h"

#include "sim/faults.h"
#include "sim/tcp.h"

#include <inttypes.h>

static void doom_bonds_of(const struct actor *victim, enum fate fate)
{
    for (size_t i = 0; i < world.bond_count; i++) {
        struct bond *bond = &world.bonds[i];
        if (bond->sides[0].actor == victim || bond->sides[1].actor == victim)
            bond_doom(bond, fate);
    }
}

static void doom_bonds_across(const struct host *host, enum fate fate)
{
    for (size_t i = 0; i < world.bond_count; i++) {
        struct bond *bond = &world.bonds[i];
        if ((bond->sides[0].actor->process.host == host) !=
            (bond->sides[1].actor->process.host == host))
            bond_doom(bond, fate);
    }
}

static bool is_alone(const struct actor *victim)
{
    for (size_t i = 0; i < world.actor_count; i++)
        if (&world.actors[i] != victim && world.actors[i].process.host == victim->process.host)
            return false;
    return true;
}

static void start_successor(struct actor *victim)
{
    if (is_alone(victim))
        victim->process.host->next_port = 0;
    struct actor *successor = actor_start(victim->process.host);
    struct actor *other = &world.actors[below(successor->index)];
    if (!other->leaving)
        bond_open(other, successor);
}

static void kill_process(struct actor *victim)
{
    TRACE("ENDING %c is killed", victim->process.name);
    doom_bonds_of(victim, DOOMED);
    process_kill(&victim->process);
    actor_leave(victim, 0);
}

/* Its kernel says nothing, and has forgotten its connections if it returns. */
static void switch_off(struct actor *victim)
{
    struct host *host = victim->process.host;
    TRACE("ENDING host %u is switched off", host->index);
    host->off = true;
    kill_process(victim);
    sockets_forget(host);
}

static void close_worker(struct actor *victim)
{
    TRACE("ENDING %c closes in the midst", victim->process.name);
    doom_bonds_of(victim, DOOMED);
    actor_leave(victim, one_in(2) ? 0 : (int)spread(1, 1000));
}

static void cut_off(struct host *host, uint64_t length)
{
    uint64_t until = length == NEVER ? NEVER : kernel.now + length;
    TRACE("ENDING host %u is cut off for %" PRIu64 " s", host->index, length / SECOND);
    faults_isolate(host, until);
    doom_bonds_across(host, length == NEVER ? DOOMED : UNCERTAIN);
    world.cut_off = host;
}

void strike_for_good(void)
{
    struct actor *victim = &world.actors[below(world.actor_count)];
    struct host *host = victim->process.host;
    size_t kind = below(6);
    if (kind <= 1) {
        cut_off(host, kind == 0 ? NEVER : spread(20 * SECOND, 80 * SECOND));
        return;
    }
    if (kind == 2)
        close_worker(victim);
    else if (kind == 3 && is_alone(victim))
        switch_off(victim);
    else
        kill_process(victim);
    if (one_in(3))
        return;
    if (host->off)
        host->boot = draw();
    host->off = false;
    start_successor(victim);
}

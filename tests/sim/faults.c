/* When the faults of faults.h strike, and what each does. */
#include "sim/faults.h"

#include "sim/tcp.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* All rails may be out during a storm. The calm after it is long enough to dial again. */
#define STORM (12 * SECOND)
#define CALM (12 * SECOND)

static struct {
    size_t left, fuse, fuse_max;
    bool awaits_dial; /* the fuse burns only on a connection that is being made */
    unsigned kinds;   /* a bit for each that this seed uses */
    unsigned doomed_rail;
    uint64_t storm_end, healed;
    void (*struck)(void);
} faults;

static void extend(uint64_t *until, uint64_t time)
{
    *until = pl_max(*until, time);
}

/* Each fault takes the socket whose segment has just arrived, or its peer, and when to heal. */

/* As `ss -K` does. Some kernels then drop what they have acknowledged and nobody has read. */
static void kill_socket(struct socket *socket, uint64_t until)
{
    (void)until;
    if (socket->state != ESTABLISHED && socket->state != DIALING)
        return;
    tcp_abort(socket, ECONNABORTED, true);
    if (one_in(2)) {
        socket->received = socket->read;
        socket->peer_finished = false;
    }
}

/* The peer hears of it only when it next sends. */
static void reset_one_side(struct socket *socket, uint64_t until)
{
    (void)until;
    if (socket->state == ESTABLISHED)
        tcp_abort(socket, ECONNRESET, false);
}

static void kill_host_sockets(struct socket *struck, uint64_t until)
{
    LIST_EACH (node, &sockets) {
        struct socket *socket = CONTAINER_OF(node, struct socket, node);
        if (socket->host == struck->host)
            kill_socket(socket, until);
    }
}

static void lose_carrier(struct host *host, unsigned rail, uint64_t until)
{
    extend(&host->down_until[rail], until);
    kernel_announce_carriers(host);
    if (until != NEVER)
        kernel_alarm(until, kernel_announce_carriers, host);
}

/* Through a switch only one host notices, and on a cable both do. */
static void take_link_down(struct socket *socket, uint64_t until)
{
    if (socket->rail == LOOPBACK)
        return;
    lose_carrier(socket->host, socket->rail, until);
    if (one_in(2))
        lose_carrier(socket->remote_host, socket->rail, until);
}

static void drop_one_way(struct socket *socket, uint64_t until)
{
    extend(&path_between(socket->rail, socket->host, socket->remote_host)->dark_until, until);
}

static void drop_both_ways(struct socket *socket, uint64_t until)
{
    drop_one_way(socket, until);
    extend(&path_between(socket->rail, socket->remote_host, socket->host)->dark_until, until);
}

static void drop_connection(struct socket *socket, uint64_t until)
{
    extend(&socket->dark_until, until);
}

static void drop_every_rail(struct socket *socket, uint64_t until)
{
    faults_isolate(socket->host, until);
}

static void lose_acks(struct socket *socket, uint64_t until)
{
    extend(&path_between(socket->rail, socket->host, socket->remote_host)->acks_lost_until, until);
}

static void deliver_late(struct socket *socket, uint64_t until)
{
    extend(&path_between(socket->rail, socket->host, socket->remote_host)->held_until, until);
}

static void flap_again(void *subject)
{
    struct socket *socket = subject;
    take_link_down(socket, pl_min(kernel.now + spread(MILLISECOND, SECOND), faults.storm_end));
}

static void flap(struct socket *socket, uint64_t until)
{
    (void)until;
    uint64_t period = spread(50 * MILLISECOND, 2 * SECOND);
    for (uint64_t i = 0; i < 6 && kernel.now + i * period < faults.storm_end; i++)
        kernel_alarm(kernel.now + i * period, flap_again, socket);
    faults.healed = faults.storm_end;
}

static const struct kind {
    const char *name;
    void (*strike)(struct socket *socket, uint64_t until);
} kinds[] = {
    {"socket killed", kill_socket},
    {"reset on one side", reset_one_side},
    {"host's sockets killed", kill_host_sockets},
    {"link down", take_link_down},
    {"drop one way", drop_one_way},
    {"drop both ways", drop_both_ways},
    {"drop on one connection", drop_connection},
    {"drop on every rail", drop_every_rail},
    {"acks lost", lose_acks},
    {"late delivery", deliver_late},
    {"flapping", flap},
};

/* Half of the faults follow closely on another, to hit its handshake or its replay. */
static void light_fuse(bool may_follow)
{
    bool follows = may_follow && one_in(2);
    faults.awaits_dial = follows && one_in(2);
    faults.fuse = 1 + below(follows ? 12 : faults.fuse_max);
}

void faults_begin(size_t segments_expected, void (*struck)(void))
{
    faults.left = one_in(32) ? 0 : spread(2, 32);
    faults.fuse_max = 4 * segments_expected / (faults.left + 1) + 1;
    faults.kinds = one_in(2) ? ~0U : (unsigned)draw();
    faults.kinds |= 1U << below(COUNT_OF(kinds));
    faults.doomed_rail = NOWHERE;
    if (network.rail_count > 1 && one_in(4))
        faults.doomed_rail = (unsigned)below(network.rail_count);
    faults.storm_end = faults.healed = 0;
    faults.struck = struck;
    light_fuse(one_in(4));
}

void faults_end(void)
{
    faults.left = 0;
}

uint64_t faults_healed(void)
{
    return faults.healed;
}

bool faults_doom_rail(unsigned rail)
{
    return rail == faults.doomed_rail;
}

bool faults_have_doomed(const char *device)
{
    return faults.doomed_rail < RAILS_MAX && strcmp(device, rail_names[faults.doomed_rail]) == 0;
}

void faults_isolate(const struct host *host, uint64_t time)
{
    for (unsigned rail = 0; rail < network.rail_count; rail++) {
        for (unsigned other = 0; other < network.host_count; other++) {
            extend(&path_between(rail, host, &kernel.hosts[other])->dark_until, time);
            extend(&path_between(rail, &kernel.hosts[other], host)->dark_until, time);
        }
    }
}

bool faults_cut(struct segment *segment)
{
    bool is_calm = kernel.now >= faults.storm_end && kernel.now < faults.storm_end + CALM;
    bool is_young = segment->from->written < KIB && segment->kind != PROBE;
    if (faults.left == 0 || is_calm || (faults.awaits_dial && !is_young && !one_in(16)) ||
        --faults.fuse > 0)
        return false;
    if (segment->kind == DATA && one_in(2))
        segment->end = segment->first + spread(1, segment->end - segment->first);
    return true;
}

void faults_strike(struct socket *socket)
{
    if (kernel.now >= faults.storm_end)
        faults.storm_end = kernel.now + STORM;
    if (socket->peer && one_in(2))
        socket = socket->peer;
    size_t kind = below(COUNT_OF(kinds));
    while (!(faults.kinds >> kind & 1))
        kind = below(COUNT_OF(kinds));
    uint64_t length = spread(one_in(4) ? 100 * MICROSECOND : 100 * MILLISECOND, 8 * SECOND);
    uint64_t until = pl_min(kernel.now + length, faults.storm_end);
    extend(&faults.healed, until);
    TRACE("FAULT %s at socket %u of host %u on rail %u, for %" PRIu64 " ms", kinds[kind].name,
          socket->number, socket->host->index, socket->rail, (until - kernel.now) / MILLISECOND);
    kinds[kind].strike(socket, until);
    if (faults_doom_rail(socket->rail) && one_in(2)) {
        TRACE("FAULT rail %u stays out", socket->rail);
        (one_in(2) ? take_link_down : drop_one_way)(socket, NEVER);
    }
    faults.left--;
    light_fuse(true);
    faults.struck();
}

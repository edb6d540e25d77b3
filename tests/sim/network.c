/* The rails of network.h, and the system calls that ask about interfaces. */
#include "sim/network.h"

#include "sim/faults.h"
#include "sim/tcp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct network network;

static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};

void network_build(unsigned host_count, size_t largest)
{
    network = (struct network){.host_count = host_count, .stingy = one_in(3)};
    network.rail_count = 1 + (unsigned)below(RAILS_MAX);
    network.paths = calloc((size_t)(LOOPBACK + 1) * host_count * host_count, sizeof(struct path));
    REQUIRE(network.paths, "no memory is left for the paths");
    for (unsigned i = 0; i <= LOOPBACK; i++) {
        struct rail *rail = &network.rails[i];
        rail->is_ipv6 = i != LOOPBACK && one_in(4);
        rail->latency = spread(2 * MICROSECOND, one_in(8) ? 20 * MILLISECOND : 200 * MICROSECOND);
        rail->nanoseconds_per_kib = spread(100, 20000);
    }
    for (unsigned i = 0; i < host_count; i++)
        kernel.hosts[i].decoys = one_in(4);
    size_t least = pl_max(largest / 32, 512);
    network.segment_max = spread(pl_min(least, 64 * KIB), 64 * KIB);
    network.send_buffer = spread(least, 4 * MIB);
    network.receive_buffer = spread(least, 4 * MIB);
    network.backlog = 4096;
    network.is_recent = one_in(2);
    TRACE("%u hosts, %u rails, segments of %zu, buffers of %zu to send and %zu to receive",
          host_count, network.rail_count, network.segment_max, network.send_buffer,
          network.receive_buffer);
}

void network_free(void)
{
    free(network.paths);
    network.paths = NULL;
}

/* Addresses. */

static struct place ipv4(uint8_t a, uint8_t b, uint8_t c, uint8_t d)
{
    return (struct place){.ip = {[10] = 0xff, 0xff, a, b, c, d}};
}

struct place place_of(const struct host *host, unsigned rail)
{
    uint8_t high = (uint8_t)((host->index + 1) >> 8);
    uint8_t low = (uint8_t)(host->index + 1);
    if (rail == LOOPBACK)
        return ipv4(127, 0, 0, 1);
    if (rail == NOWHERE)
        return ipv4(192, (uint8_t)(168 + high), low, 1);
    if (network.rails[rail].is_ipv6)
        return (struct place){.ip = {0xfd, [3] = (uint8_t)rail, [14] = high, low}};
    return ipv4(10, (uint8_t)rail, high, low);
}

bool place_is_ipv4(const struct place *place)
{
    return memcmp(place->ip, mapped, sizeof mapped) == 0;
}

bool place_is_any(const struct place *place)
{
    static const uint8_t zeros[16];
    size_t skipped = place_is_ipv4(place) ? sizeof mapped : 0;
    return memcmp(place->ip + skipped, zeros, sizeof zeros - skipped) == 0;
}

static bool is_at(const struct place *place, const struct host *host, unsigned rail)
{
    return memcmp(place_of(host, rail).ip, place->ip, sizeof place->ip) == 0;
}

unsigned network_route(struct host *from, const struct place *place, struct host **to)
{
    *to = from;
    if (is_at(place, from, LOOPBACK))
        return LOOPBACK;
    unsigned index = (place->ip[14] * 256U + place->ip[15]) - 1;
    *to = &kernel.hosts[pl_min(index, network.host_count - 1)];
    for (unsigned rail = 0; rail < network.rail_count; rail++)
        if (is_at(place, *to, rail))
            return *to == from ? LOOPBACK : rail;
    return NOWHERE;
}

bool has_carrier(const struct host *host, unsigned rail)
{
    return rail >= RAILS_MAX || host->down_until[rail] <= kernel.now;
}

static struct interface interface_at(const char *name, struct place place)
{
    bool v4 = place_is_ipv4(&place);
    unsigned v4_prefix = place.ip[12] == 10 ? 16 : 24;
    struct interface interface = {.ip = {.size = v4 ? 4 : 16, .prefix = v4 ? v4_prefix : 64}};
    memcpy(interface.ip.bytes, place.ip + sizeof place.ip - interface.ip.size, interface.ip.size);
    snprintf(interface.name, sizeof interface.name, "%s", name);
    return interface;
}

const char *const rail_names[RAILS_MAX] = {"rail0", "rail1", "rail2"};

int pl_sys_interfaces(struct interface **list)
{
    const struct host *host = kernel.running->host;
    struct interface *at = *list = zeroed((3 + RAILS_MAX) * sizeof **list);
    *at++ = interface_at("lo", place_of(host, LOOPBACK));
    if (host->decoys) {
        *at++ = interface_at("bridge", ipv4(172, 17, 0, 1));
        *at++ = interface_at("private", place_of(host, NOWHERE));
    }
    for (unsigned rail = 0; rail < pl_min(network.rail_count, RAILS_MAX); rail++)
        *at++ = interface_at(rail_names[rail], place_of(host, rail));
    return (int)(at - *list);
}

bool pl_sys_has_carrier(int fd, const char *name)
{
    (void)fd;
    for (unsigned rail = 0; rail < RAILS_MAX; rail++)
        if (strcmp(name, rail_names[rail]) == 0)
            return has_carrier(kernel.running->host, rail);
    return true;
}

/* Segments. */

struct path *path_between(unsigned rail, const struct host *from, const struct host *to)
{
    size_t hosts = network.host_count;
    return &network.paths[(rail * hosts + from->index) * hosts + to->index];
}

static struct path *path_of(const struct socket *from)
{
    return path_between(from->rail, from->host, from->remote_host);
}

static bool is_lost(const struct segment *segment)
{
    const struct socket *from = segment->from;
    const struct path *path = path_of(from);
    return path->dark_until > kernel.now || from->dark_until > kernel.now ||
           (segment->kind == ACK && path->acks_lost_until > kernel.now) || from->remote_host->off ||
           !has_carrier(from->host, from->rail) || !has_carrier(from->remote_host, from->rail);
}

static void arrive(void *subject)
{
    struct segment *segment = subject;
    uint64_t held_until = path_of(segment->from)->held_until;
    if (held_until > kernel.now) {
        kernel_alarm_owning(held_until, arrive, segment);
        return;
    }
    if (!is_lost(segment)) {
        bool strikes = faults_cut(segment);
        seed_note(kernel.now + segment->end);
        tcp_arrive(segment);
        if (strikes)
            faults_strike(segment->from);
    }
    free(segment);
}

void network_send(const struct segment *segment)
{
    const struct socket *from = segment->from;
    bool barred = segment->kind == SYN && from->host->mute && from->rail != LOOPBACK;
    if (from->rail == NOWHERE || from->host->off || barred || is_lost(segment))
        return;
    const struct rail *rail = &network.rails[from->rail];
    struct path *path = path_of(from);
    path->busy_until = pl_max(path->busy_until, kernel.now) +
                       (segment->end - segment->first + 64) * rail->nanoseconds_per_kib / KIB;
    struct segment *copy = uncleared(sizeof *copy);
    *copy = *segment;
    kernel_alarm_owning(path->busy_until + rail->latency, arrive, copy);
}

/* The rails between the hosts: their addresses, and what becomes of a segment on its way. */
#ifndef SIM_NETWORK_H
#define SIM_NETWORK_H

#include "sim/kernel.h"

/* Rails count from 0. These are the other ways that an address can lead. */
enum { LOOPBACK = RAILS_MAX, NOWHERE };

/* An IPv4 address is held as IPv6 maps it. */
struct place {
    uint8_t ip[16];
    uint16_t port;
};

/* One direction between two hosts on one rail. */
struct path {
    uint64_t dark_until, acks_lost_until, held_until;
    uint64_t busy_until;
};

struct rail {
    bool is_ipv6;
    uint64_t latency, nanoseconds_per_kib;
};

struct network {
    unsigned host_count, rail_count;
    struct rail rails[RAILS_MAX + 1];
    struct path *paths;
    /* Of every socket. */
    size_t segment_max, send_buffer, receive_buffer, backlog;
    bool is_recent; /* the kernels let a socket limit its back-off, as Linux does from 6.15 on */
    bool stingy;    /* reads and writes often move less than they could */
};

extern struct network network;
extern const char *const rail_names[RAILS_MAX];

enum segment_kind { SYN, SYN_ACK, DATA, ACK, PROBE, RESET };

/* It has no bytes: those wait at the sender until the peer's program reads them. A FIN counts as
 * one more after the last. */
struct segment {
    enum segment_kind kind;
    struct socket *from, *to;
    uint64_t first, end, acknowledged, limit;
};

/* Draws the rails. Buffers are large enough to move `largest` bytes in a few hundred steps. */
void network_build(unsigned host_count, size_t largest);
void network_free(void);
void network_send(const struct segment *segment);
struct path *path_between(unsigned rail, const struct host *from, const struct host *to);

struct place place_of(const struct host *host, unsigned rail);
bool place_is_ipv4(const struct place *place);
bool place_is_any(const struct place *place);
/* Which way leads from a host to a place, and to which host unless that is NOWHERE. */
unsigned network_route(struct host *from, const struct place *place, struct host **to);
bool has_carrier(const struct host *host, unsigned rail);

#endif

/* The TCP transport's own structs, and what its files call in each other.
 *
 *     devices.c  finds interfaces, and pairs them with a peer's addresses
 *     tcp.c      listens and dials
 *     lane.c     a connected socket's life, and when it is looked at
 *     packets.c  writing and reading packets
 *     lend.c     large chunks, without a copy
 *     health.c   judging lanes by what the kernel knows
 *     door.c     sockets of clients and servers */
#ifndef PLAIT_TRANSPORT_TCP_TCP_H
#define PLAIT_TRANSPORT_TCP_TCP_H

#include "base/socket.h"
#include "transport/acceptor.h"
#include "transport/observer.h"
#include "transport/packets.h"

enum { ENTRY_HEAD = 3, READ_BUFFER_SIZE = PACKET_HEADER + PACKET_FRAMES_MAX };

/* The ranks of routes. */
enum { BY_LOOPBACK, BY_SUBNET, BY_ROUTER };

struct tcp_listener {
    struct acceptor acceptor;
    struct tcp *tcp;
    const struct device *device;
    uint16_t port;
};

struct lending {
    struct tcp_lane *user; /* the pipe's latest; NULL while there is no pipe */
    int pipe[2];
    size_t piped;
};

struct tcp {
    struct transport transport;
    struct poller poller;    /* in the loop while there is a hot lane */
    struct tcp_lane *hot;    /* read in every run, and out of the epoll set */
    struct tcp_lane *latest; /* the lane that last had data, */
    unsigned streak;         /* and how many times in a row */
    uint64_t streak_sleep;   /* with no sleep since this one */
    unsigned quiet_ticks;
    uint8_t *buffer; /* what is read goes here first; all lanes share it */
    struct lending lending;
    struct observer observer; /* lanes whose kernel may hold unacknowledged bytes */
    struct list wired;        /* started lanes on an interface that can go down */
    struct watch carriers;
    size_t listener_count;
    struct tcp_listener listeners[];
};

struct tcp_lane {
    struct lane lane;
    struct tcp *tcp;
    struct watch watch;
    struct outgoing outgoing;
    struct incoming incoming;
    bool closed;
    int error;         /* why writing has stopped, */
    const char *cause; /* and better words for it, or NULL */
    struct task task;  /* reports `error`, or frees the lane once it is closed */

    /* health.c */
    struct list wired_node;
    uint64_t acknowledged, progress_time;
    bool struggled; /* at the latest check */
};

static inline struct tcp *pl_tcp(struct transport *transport)
{
    return CONTAINER_OF(transport, struct tcp, transport);
}

static inline struct tcp_lane *pl_tcp_lane(struct lane *lane)
{
    return CONTAINER_OF(lane, struct tcp_lane, lane);
}

plait_status pl_tcp_discover(struct inventory *inventory);
const char *pl_tcp_judge(const struct inventory *inventory, enum distance distance,
                         struct route *route);
void pl_tcp_describe(const uint8_t *entry, size_t size, struct text *text);

bool pl_tcp_is_loopback(const uint8_t *ip, size_t size);

/* The device that has a socket's own IP address, or NULL. */
const struct device *pl_tcp_device_of(const struct inventory *inventory, int fd);

void pl_tcp_poller_init(struct tcp *tcp);
/* Takes over the descriptor, even if it fails. */
plait_status pl_tcp_lane_open(struct tcp *tcp, const struct device *device, int fd,
                              struct lane **out);
/* Asks epoll for what the lane needs now. */
void pl_tcp_watch(struct tcp_lane *lane);
/* Stops writing. From the loop, the lane delivers what has arrived and then fails. */
void pl_tcp_break(struct tcp_lane *lane, int error);
void pl_tcp_abandon(struct lane *base, const char *cause);

/* Fails the lane for an errno value, or with 0 for the end of its stream. */
void pl_tcp_fail_with(struct tcp_lane *lane, int error);

void pl_tcp_health_open(struct tcp *tcp);
void pl_tcp_health_close(struct tcp *tcp);
void pl_tcp_keep_alive(const struct site *site, int fd);
void pl_tcp_follow_carrier(struct tcp_lane *lane);
/* Starts checking on a lane that is being written to, and is not observed. */
void pl_tcp_observe(struct tcp_lane *lane);

void pl_tcp_send(struct lane *base, const struct packet *packet, const struct iovec *pieces,
                 size_t count);
void pl_tcp_detach(struct lane *base);
uint64_t pl_tcp_delivered(struct lane *base);
/* Goes on with the packet of a busy lane. Returns whether anything was written. */
bool pl_tcp_write(struct tcp_lane *lane);
/* Reads and delivers a bounded amount. Returns whether anything happened. */
bool pl_tcp_read(struct tcp_lane *lane);

/* Writes some of a piece by reference, as pl_sys_send would. -ENOTSUP: it has to be copied. */
ssize_t pl_tcp_lend(struct tcp_lane *lane, const struct iovec *piece);
/* Closes the pipe, if this lane was the last to use it. */
void pl_tcp_stop_lending(struct tcp_lane *lane);

#endif

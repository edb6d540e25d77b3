/* The one seam to the kernel's clocks, randomness, sockets and readiness. A simulator can link its
 * own version of system.c under the real code.
 *
 * Calls never block (but for pl_sys_poll_wait), never raise SIGPIPE, and retry after a signal. They
 * return a negated errno value on failure. Descriptors are closed on exec. */
#ifndef PLAIT_BASE_SYSTEM_H
#define PLAIT_BASE_SYSTEM_H

#include "base/common.h"

#include <sys/epoll.h>
#include <sys/socket.h>

/* Monotonic time. */
uint64_t pl_sys_now(void);
/* A value that changes with each of the kernel's ticks, 1 to 10 ms apart, and is cheap to read. */
uint64_t pl_sys_tick(void);
int pl_sys_random(uint64_t *value);

/* Closes `*fd` unless it is negative, and sets it to -1. */
void pl_sys_close(int *fd);

int pl_sys_poll_open(void);
int pl_sys_poll_change(int poll, int operation, int fd, struct epoll_event *event);
/* A signal ends the wait early, with no events. */
int pl_sys_poll_wait(int poll, struct epoll_event *events, int capacity, int timeout_ms);

/* An event is readable once signalled, and a timer once its time has come, until drained. */
int pl_sys_event_open(void);
void pl_sys_event_signal(int fd);
int pl_sys_timer_open(void);
void pl_sys_timer_set(int fd, uint64_t time);
void pl_sys_drain(int fd);

int pl_sys_socket(int family, int type);
int pl_sys_bind(int fd, const struct sockaddr *address, socklen_t size);
int pl_sys_listen(int fd);
int pl_sys_accept(int fd);
int pl_sys_connect(int fd, const struct sockaddr *address, socklen_t size);
int pl_sys_local_name(int fd, struct sockaddr *address, socklen_t size);
int pl_sys_peer_name(int fd, struct sockaddr *address, socklen_t size);
int pl_sys_set_option(int fd, int level, int name, int value);
int pl_sys_get_option(int fd, int level, int name, void *value, socklen_t size);
/* How many written bytes the peer's kernel has not acknowledged. */
int pl_sys_unacknowledged(int fd);
/* Makes closing the socket reset its connection, and drop what has not been sent. */
void pl_sys_reset_on_close(int fd);

/* What the kernel knows of a TCP connection. */
struct socket_health {
    bool connected; /* the peer's kernel has accepted it */
    bool unheard;   /* it has sent segments, and none has come */
    bool waiting;   /* it holds bytes that the peer's kernel has not acknowledged */
    /* It has tried again without an answer, or cannot send although the peer has room. A peer that
     * keeps its window closed and answers the probes is not meant. */
    bool struggling;
    uint64_t acknowledged; /* bytes so far */
    uint64_t round_trip;
};

int pl_sys_health(int fd, struct socket_health *health);

/* `msg_flags` may hold MSG_MORE. */
ssize_t pl_sys_send(int fd, const struct msghdr *message);
ssize_t pl_sys_receive(int fd, struct msghdr *message);

/* Where the calling thread runs: a hash of the kernel's boot id, and its network namespace. */
struct location {
    uint64_t host;
    uint32_t network; /* 0 if /proc does not tell */
};

int pl_sys_location(struct location *location);

struct ip {
    uint8_t bytes[16];
    size_t size;     /* 4 or 16 */
    unsigned prefix; /* of its subnet, in bits */
};

struct interface {
    char name[16];
    struct ip ip;
};

/* Gives an entry for each IP address of the interfaces that are up, and returns how many. The
 * caller frees the list. */
int pl_sys_interfaces(struct interface **list);

/* A descriptor that is readable once an interface has changed, until it is drained. */
int pl_sys_carriers_open(void);
void pl_sys_carriers_drain(int fd);
/* Whether the interface is up and has a carrier. */
bool pl_sys_has_carrier(int fd, const char *name);

/* A pipe that carries references to pages, of `size` bytes if the user's quota allows. */
int pl_sys_pipe_open(int *pipe, int size);
ssize_t pl_sys_pipe_lend(int pipe, const struct iovec *piece);
ssize_t pl_sys_pipe_send(int pipe, int socket, size_t size, bool more);

#endif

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
/* `msg_flags` may hold MSG_MORE. */
ssize_t pl_sys_send(int fd, const struct msghdr *message);
ssize_t pl_sys_receive(int fd, struct msghdr *message);

/* A pipe that carries references to pages, of `size` bytes if the user's quota allows. */
int pl_sys_pipe_open(int *pipe, int size);
ssize_t pl_sys_pipe_lend(int pipe, const struct iovec *piece);
ssize_t pl_sys_pipe_send(int pipe, int socket, size_t size, bool more);

#endif

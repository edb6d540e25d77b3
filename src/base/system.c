/* system.h on Linux. */
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sockios.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

static int checked(int result)
{
    return result < 0 ? -errno : result;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t pl_sys_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t pl_sys_tick(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

int pl_sys_random(uint64_t *value)
{
    return TEMP_FAILURE_RETRY(getrandom(value, sizeof *value, 0)) < 0 ? -errno : 0;
}

void pl_sys_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

int pl_sys_poll_open(void)
{
    return checked(epoll_create1(EPOLL_CLOEXEC));
}

int pl_sys_poll_change(int poll, int operation, int fd, struct epoll_event *event)
{
    return checked(epoll_ctl(poll, operation, fd, event));
}

int pl_sys_poll_wait(int poll, struct epoll_event *events, int capacity, int timeout_ms)
{
    int count = checked(epoll_wait(poll, events, capacity, timeout_ms));
    return count == -EINTR ? 0 : count;
}

int pl_sys_event_open(void)
{
    return checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

/* It fails only on a full counter, which is readable already. A signal handler may be calling. */
void pl_sys_event_signal(int fd)
{
    int saved = errno;
    eventfd_write(fd, 1);
    errno = saved;
}

int pl_sys_timer_open(void)
{
    return checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
}

void pl_sys_timer_set(int fd, uint64_t time)
{
    struct itimerspec setting = {.it_value = {(time_t)(time / SECOND), (long)(time % SECOND)}};
    timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

void pl_sys_drain(int fd)
{
    eventfd_t count;
    eventfd_read(fd, &count);
}

int pl_sys_socket(int family, int type)
{
    return checked(socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

int pl_sys_bind(int fd, const struct sockaddr *address, socklen_t size)
{
    return checked(bind(fd, address, size));
}

/* The kernel cuts the backlog to net.core.somaxconn. */
int pl_sys_listen(int fd)
{
    return checked(listen(fd, INT_MAX));
}

int pl_sys_accept(int fd)
{
    return checked((int)TEMP_FAILURE_RETRY(accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)));
}

int pl_sys_connect(int fd, const struct sockaddr *address, socklen_t size)
{
    return checked(connect(fd, address, size));
}

int pl_sys_local_name(int fd, struct sockaddr *address, socklen_t size)
{
    return checked(getsockname(fd, address, &size));
}

int pl_sys_peer_name(int fd, struct sockaddr *address, socklen_t size)
{
    return checked(getpeername(fd, address, &size));
}

int pl_sys_set_option(int fd, int level, int name, int value)
{
    return checked(setsockopt(fd, level, name, &value, sizeof value));
}

int pl_sys_get_option(int fd, int level, int name, void *value, socklen_t size)
{
    return checked(getsockopt(fd, level, name, value, &size));
}

int pl_sys_unacknowledged(int fd)
{
    int count;
    return ioctl(fd, SIOCOUTQ, &count) < 0 ? -errno : count;
}

/* One piece goes by send or recv, which spare the kernel from reading in a header and a vector. */
static bool is_plain(const struct msghdr *message)
{
    return message->msg_iovlen == 1 && !message->msg_control;
}

ssize_t pl_sys_send(int fd, const struct msghdr *message)
{
    const struct iovec *piece = message->msg_iov;
    int flags = message->msg_flags | MSG_NOSIGNAL;
    ssize_t sent =
        TEMP_FAILURE_RETRY(is_plain(message) ? send(fd, piece->iov_base, piece->iov_len, flags)
                                             : sendmsg(fd, message, flags));
    return sent < 0 ? -errno : sent;
}

ssize_t pl_sys_receive(int fd, struct msghdr *message)
{
    const struct iovec *piece = message->msg_iov;
    ssize_t received =
        TEMP_FAILURE_RETRY(is_plain(message) ? recv(fd, piece->iov_base, piece->iov_len, 0)
                                             : recvmsg(fd, message, MSG_CMSG_CLOEXEC));
    return received < 0 ? -errno : received;
}

int pl_sys_pipe_open(int *pipe, int size)
{
    if (pipe2(pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return -errno;
    fcntl(pipe[1], F_SETPIPE_SZ, size);
    return 0;
}

ssize_t pl_sys_pipe_lend(int pipe, const struct iovec *piece)
{
    ssize_t lent = TEMP_FAILURE_RETRY(vmsplice(pipe, piece, 1, SPLICE_F_NONBLOCK));
    return lent < 0 ? -errno : lent;
}

/* splice has no MSG_NOSIGNAL, so SIGPIPE is blocked, and taken back if this call raised it. That
 * may be so after any short write. */
ssize_t pl_sys_pipe_send(int pipe, int socket, size_t size, bool more)
{
    sigset_t broken_pipe;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    bool was_blocked = sigismember(&before, SIGPIPE);
    bool was_pending = was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
    unsigned flags = SPLICE_F_NONBLOCK | (more ? SPLICE_F_MORE : 0);
    ssize_t sent = TEMP_FAILURE_RETRY(splice(pipe, NULL, socket, NULL, size, flags));
    if (sent < 0)
        sent = -errno;
    if (sent != (ssize_t)size && sent != -EAGAIN && !was_pending)
        TEMP_FAILURE_RETRY(sigtimedwait(&broken_pipe, NULL, &(struct timespec){0}));
    if (!was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
    return sent;
}

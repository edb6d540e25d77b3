/* system.h on Linux. */
#include "base/system.h"

#include "base/confinement.h"
#include "base/fork.h"
#include "base/hash.h"
#include "base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum { ASKED_INTERFACES_MAX = 256 };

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
    if (*fd < 0)
        return;
    pl_fork_delay();
    pl_fork_note_socket(*fd, false);
    close(*fd);
    pl_fork_allow();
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

/* Follows pl_fork_delay. */
static int note_socket(int result)
{
    int fd = checked(result);
    pl_fork_note_socket(fd, true);
    pl_fork_allow();
    return fd;
}

int pl_sys_socket(int family, int type)
{
    pl_fork_delay();
    return note_socket(socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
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
    pl_fork_delay();
    return note_socket(
        (int)TEMP_FAILURE_RETRY(accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)));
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

void pl_sys_reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

/* A peer's kernel limits how often it answers probes, so the first two may go unanswered. Before
 * Linux 5.4 the peer's window is not told, and is taken to be closed. */
int pl_sys_health(int fd, struct socket_health *health)
{
    enum { SYN_SENT = 2, PROBES_UNANSWERED = 3, ANSWER_MS = 100 };
    struct tcp_info info = {0};
    int result = pl_sys_get_option(fd, IPPROTO_TCP, TCP_INFO, &info, sizeof info);
    bool has_room = info.tcpi_snd_wnd >= info.tcpi_snd_mss;
    bool retried = info.tcpi_unacked > 0 && (info.tcpi_retransmits > 0 || info.tcpi_backoff > 0);
    bool unanswered = info.tcpi_last_data_sent >= ANSWER_MS &&
                      info.tcpi_last_ack_recv > info.tcpi_last_data_sent + ANSWER_MS;
    bool unsendable = has_room && info.tcpi_unacked == 0 && info.tcpi_notsent_bytes > 0;
    *health =
        (struct socket_health){.connected = info.tcpi_state != SYN_SENT,
                               .unheard = info.tcpi_segs_out > 0 && info.tcpi_segs_in == 0,
                               .waiting = info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0,
                               .struggling = (retried && (has_room || unanswered)) || unsendable ||
                                             info.tcpi_probes >= PROBES_UNANSWERED,
                               .acknowledged = info.tcpi_bytes_acked,
                               .round_trip = info.tcpi_rtt * MICROSECOND};
    return result;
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

int pl_sys_location(struct location *location)
{
    char boot_id[64];
    struct stat network;
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, boot_id, sizeof boot_id));
    int error = size < 0 ? errno : ENOENT;
    pl_sys_close(&fd);
    if (size <= 0)
        return -error;
    *location = (struct location){.host = pl_hash_bytes(boot_id, (size_t)size)};
    /* A kernel built without network namespaces has no such file, and only one network stack. The
     * /proc of another pid namespace has no thread-self at all. */
    if (stat("/proc/thread-self/ns/net", &network) == 0)
        location->network = (uint32_t)network.st_ino;
    else if (errno == ENOENT && stat("/proc/thread-self", &network) == 0)
        location->network = 1;
    else if (errno == ENOMEM)
        return -ENOMEM;
    return 0;
}

static bool read_interface(const struct ifaddrs *from, struct interface *to)
{
    const uint8_t *ip = NULL;
    const uint8_t *mask = NULL;
    size_t size = pl_socket_ip(from->ifa_addr, &ip);
    size_t mask_size = pl_socket_ip(from->ifa_netmask, &mask);
    if (size == 0 || !(from->ifa_flags & IFF_UP))
        return false;
    snprintf(to->name, sizeof to->name, "%s", from->ifa_name);
    memcpy(to->ip.bytes, ip, size);
    to->ip.size = size;
    for (size_t i = 0; i < mask_size; i++)
        to->ip.prefix += (unsigned)__builtin_popcount(mask[i]);
    return true;
}

/* The way without netlink, which shows only IPv4 (netdevice(7)). */
static int ask_for_interfaces(int fd, struct interface **list)
{
    struct ifreq requests[ASKED_INTERFACES_MAX];
    struct ifconf all = {.ifc_len = sizeof requests, .ifc_req = requests};
    if (ioctl(fd, SIOCGIFCONF, &all) != 0)
        return -errno;
    int count = 0;
    *list = calloc(ASKED_INTERFACES_MAX, sizeof **list);
    for (size_t i = 0; i < (size_t)all.ifc_len / sizeof *requests && *list; i++) {
        struct ifreq flags = requests[i];
        struct ifreq mask = requests[i];
        if (ioctl(fd, SIOCGIFFLAGS, &flags) == 0 && ioctl(fd, SIOCGIFNETMASK, &mask) == 0)
            count += read_interface(&(struct ifaddrs){.ifa_name = requests[i].ifr_name,
                                                      .ifa_flags = (uint16_t)flags.ifr_flags,
                                                      .ifa_addr = &requests[i].ifr_addr,
                                                      .ifa_netmask = &mask.ifr_netmask},
                                    *list + count);
    }
    return *list ? count : -ENOMEM;
}

int pl_sys_interfaces(struct interface **list)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0) {
        int fd = pl_is_denial(errno) ? pl_sys_socket(AF_INET, SOCK_DGRAM) : -errno;
        int result = fd < 0 ? fd : ask_for_interfaces(fd, list);
        pl_sys_close(&fd);
        return result;
    }
    size_t capacity = 1;
    for (const struct ifaddrs *at = all; at; at = at->ifa_next)
        capacity++;
    int count = 0;
    *list = calloc(capacity, sizeof **list);
    for (const struct ifaddrs *at = all; at && *list; at = at->ifa_next)
        count += read_interface(at, *list + count);
    freeifaddrs(all);
    return *list ? count : -ENOMEM;
}

int pl_sys_carriers_open(void)
{
    struct sockaddr_nl links = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
    int fd = pl_sys_socket(AF_NETLINK, SOCK_RAW);
    int result = fd < 0 ? fd : pl_sys_bind(fd, (struct sockaddr *)&links, sizeof links);
    if (result < 0)
        pl_sys_close(&fd);
    return result < 0 ? result : fd;
}

/* What the messages say is asked for afresh, so it does not matter if some were lost. */
void pl_sys_carriers_drain(int fd)
{
    char byte;
    for (int i = 0; i < 1024 && (recv(fd, &byte, 1, 0) >= 0 || errno == ENOBUFS); i++)
        continue;
}

bool pl_sys_has_carrier(int fd, const char *name)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    if (ioctl(fd, SIOCGIFFLAGS, &request) != 0)
        return errno != ENODEV;
    return request.ifr_flags & IFF_RUNNING;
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

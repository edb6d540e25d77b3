/* A TCP lane's life, and when its socket is looked at. Sockets wait in the epoll set, but for one
 * that keeps having data: that hot lane leaves the set and is read in every run, which saves a
 * system call on this side and the wake-up callback on the sender's. */
#include "transport/door.h"
#include "transport/tcp/tcp.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

enum { STREAK_TO_HEAT = 16, QUIET_TICKS_MAX = 2 };

/* Data that waits in the kernel cannot be passed by a frame, and goes cold in the cache. */
enum { UNSENT_MAX = 128 * 1024 };

static struct loop *loop_of(const struct tcp_lane *lane)
{
    return &lane->lane.site->loop;
}

void pl_tcp_watch(struct tcp_lane *lane)
{
    uint32_t events = lane->lane.busy ? EPOLLIN | EPOLLOUT : EPOLLIN;
    if (lane->tcp->hot == lane || lane->incoming.stopped || lane->error)
        events = 0;
    int result = pl_watch_set(loop_of(lane), &lane->watch, events);
    if (result < 0 && events) {
        lane->error = -result;
        pl_task_defer(loop_of(lane), &lane->task);
    }
}

static void cool(struct tcp *tcp)
{
    struct tcp_lane *lane = tcp->hot;
    tcp->streak = 0;
    if (!lane)
        return;
    tcp->hot = NULL;
    pl_list_remove(&tcp->poller.node);
    pl_tcp_watch(lane);
}

static void count_read(struct tcp_lane *lane)
{
    struct tcp *tcp = lane->tcp;
    tcp->streak =
        tcp->latest == lane && tcp->streak_sleep == loop_of(lane)->sleeps ? tcp->streak + 1 : 1;
    tcp->latest = lane;
    tcp->streak_sleep = loop_of(lane)->sleeps;
    if (tcp->streak < STREAK_TO_HEAT)
        return;
    cool(tcp);
    tcp->hot = lane;
    tcp->quiet_ticks = 0;
    pl_list_append(&loop_of(lane)->pollers, &tcp->poller.node);
    pl_tcp_watch(lane);
}

void pl_tcp_break(struct tcp_lane *lane, int error)
{
    lane->error = error;
    lane->lane.busy = true;
    pl_task_defer(loop_of(lane), &lane->task);
}

void pl_tcp_abandon(struct lane *base, const char *cause)
{
    struct tcp_lane *lane = pl_tcp_lane(base);
    if (lane->error)
        return;
    lane->cause = cause;
    pl_tcp_break(lane, ECONNABORTED);
}

/* A port where nothing listens answers with a reset. The same error without one came by ICMP. */
static bool was_rejected(const struct tcp_lane *lane)
{
    struct socket_health health;
    return pl_sys_health(lane->watch.fd, &health) == 0 && health.unheard;
}

void pl_tcp_fail_with(struct tcp_lane *lane, int error)
{
    plait_status status = error == ECONNREFUSED ? PLAIT_ERR_UNREACHABLE : PLAIT_ERR_PEER_LOST;
    const char *cause = lane->cause ? lane->cause : pl_errno_text(error);
    if (error == 0) {
        status = PLAIT_ERR_PEER_CLOSED;
        cause = "the peer's end was closed";
    } else if (error == ECONNREFUSED && was_rejected(lane)) {
        status = PLAIT_ERR_PEER_LOST;
        cause = "a firewall rejected the connection";
    }
    pl_incoming_fail(&lane->lane, &lane->incoming, status, cause);
}

static void finish(struct task *task)
{
    struct tcp_lane *lane = CONTAINER_OF(task, struct tcp_lane, task);
    if (lane->closed) {
        free(lane->outgoing.detached);
        free(lane->incoming.body);
        free(lane);
    } else if (pl_tcp_read(lane)) {
        pl_task_defer(loop_of(lane), task);
    } else {
        pl_tcp_fail_with(lane, lane->error);
    }
}

static bool write_on(struct tcp_lane *lane)
{
    if (!lane->lane.busy || !pl_tcp_write(lane))
        return false;
    if (!lane->lane.busy && lane->incoming.started)
        lane->lane.site->handlers->ready(&lane->lane);
    return true;
}

static void socket_ready(struct watch *watch, uint32_t events)
{
    struct tcp_lane *lane = CONTAINER_OF(watch, struct tcp_lane, watch);
    if (events & EPOLLOUT)
        write_on(lane);
    if (events & ~(uint32_t)EPOLLOUT && pl_tcp_read(lane) && lane->incoming.started &&
        !lane->incoming.stopped)
        count_read(lane);
}

static unsigned poll_hot(struct poller *poller)
{
    struct tcp *tcp = CONTAINER_OF(poller, struct tcp, poller);
    struct tcp_lane *lane = tcp->hot;
    unsigned count = write_on(lane);
    pl_loop_charge(loop_of(lane));
    if (pl_tcp_read(lane)) {
        tcp->latest = lane;
        count++;
    }
    if (count)
        tcp->quiet_ticks = 0;
    return count;
}

static void tick(struct poller *poller)
{
    struct tcp *tcp = CONTAINER_OF(poller, struct tcp, poller);
    if (++tcp->quiet_ticks > QUIET_TICKS_MAX)
        cool(tcp);
}

static bool rest(struct poller *poller)
{
    cool(CONTAINER_OF(poller, struct tcp, poller));
    return true;
}

void pl_tcp_poller_init(struct tcp *tcp)
{
    tcp->poller = (struct poller){.poll = poll_hot, .tick = tick, .rest = rest};
}

static void start(struct lane *base)
{
    pl_tcp_lane(base)->incoming.started = true;
    pl_tcp_follow_carrier(pl_tcp_lane(base));
}

static void describe(struct lane *base, struct text *text)
{
    union socket_address remote = {0};
    pl_door_ends(base, NULL, &remote);
    pl_text_add_socket(text, &remote.any);
}

/* The struct outlives the call, since the lane may be closed from inside one of its handlers. */
static void close_lane(struct lane *base)
{
    struct tcp_lane *lane = pl_tcp_lane(base);
    struct tcp *tcp = lane->tcp;
    lane->closed = true;
    lane->incoming.stopped = true;
    if (tcp->hot == lane)
        cool(tcp);
    if (tcp->latest == lane)
        tcp->latest = NULL;
    pl_list_remove(&lane->lane.observed);
    pl_list_remove(&lane->wired_node);
    pl_tcp_stop_lending(lane);
    if (base->broken)
        pl_sys_reset_on_close(lane->watch.fd);
    pl_watch_close(loop_of(lane), &lane->watch);
    pl_task_defer(loop_of(lane), &lane->task);
}

static const struct lane_ops lane_ops = {
    .greet = pl_packets_greet,
    .start = start,
    .close = close_lane,
    .send = pl_tcp_send,
    .detach = pl_tcp_detach,
    .delivered = pl_tcp_delivered,
    .abandon = pl_tcp_abandon,
    .describe = describe,
};

plait_status pl_tcp_lane_open(struct tcp *tcp, const struct device *device, int fd,
                              struct lane **out)
{
    struct site *site = tcp->transport.site;
    if (!tcp->buffer)
        tcp->buffer = malloc(READ_BUFFER_SIZE);
    struct tcp_lane *lane = tcp->buffer ? calloc(1, sizeof *lane) : NULL;
    if (!lane) {
        pl_sys_close(&fd);
        return pl_fail_memory("a lane");
    }
    pl_lane_init(&lane->lane, &lane_ops, site, device);
    pl_task_init(&lane->task, finish);
    lane->tcp = tcp;
    lane->watch = (struct watch){fd, 0, socket_ready};
    pl_list_init(&lane->wired_node);
    pl_sys_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    pl_sys_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_MAX);
    pl_tcp_keep_alive(site, fd);
    pl_tcp_watch(lane);
    *out = &lane->lane;
    return PLAIT_OK;
}

/* Judging lanes by the kernel's evidence, which does not depend on the peer making progress.
 *
 * A reset needs no judging. A lane that has been written to is asked about until the peer's kernel
 * has it all; an idle one is left to keepalive; and netlink tells when an interface goes down. */
#include "transport/tcp/tcp.h"

#include <errno.h>
#include <netinet/tcp.h>

/* The kernel would repeat its SYN after this long, and then ever more rarely. */
#define DIAL_PATIENCE SECOND

enum {
    KEEPALIVE_PROBES = 2,
    KEEPALIVE_SECONDS_MAX = 32767,
    /* TCP_RTO_MAX_MS, from Linux 6.15 on, keeps the probes of a closed window from drifting apart.
     */
    OPTION_RTO_MAX = 44,
    RTO_MAX_MS = 2000,
    /* TCP_RTO_MIN_US, likewise. One segment that only a timeout repairs holds up its transfer, and
     * soon every rail. The default is 200 ms; this is just over the 40 ms of a delayed ack. */
    OPTION_RTO_MIN = 45,
    RTO_MIN_US = 50000
};

void pl_tcp_observe(struct tcp_lane *lane)
{
    lane->progress_time = pl_sys_now();
    lane->struggled = false;
    pl_observe(&lane->tcp->observer, &lane->lane);
}

/* Two checks in a row must find it struggling, as this process may have been away for long. */
static void check_lane(struct lane *base)
{
    struct tcp_lane *lane = pl_tcp_lane(base);
    uint64_t now = pl_sys_now();
    struct socket_health health;
    uint64_t stalled = now - lane->progress_time;
    if (lane->error || pl_sys_health(lane->watch.fd, &health) < 0 ||
        (!health.waiting && !lane->lane.busy)) {
        pl_list_remove(&lane->lane.observed);
    } else if (!lane->lane.reached && !health.connected) {
        if (stalled >= DIAL_PATIENCE)
            pl_tcp_abandon(&lane->lane, "no answer came");
    } else if (health.acknowledged != lane->acknowledged) {
        lane->acknowledged = health.acknowledged;
        lane->progress_time = now;
        lane->struggled = false;
    } else if (health.struggling && lane->struggled &&
               stalled >= lane->lane.patience + 4 * health.round_trip) {
        pl_tcp_abandon(&lane->lane, "what was sent went unacknowledged");
    } else {
        lane->struggled = health.struggling;
    }
}

static void check_carriers(struct watch *watch, uint32_t events)
{
    (void)events;
    struct tcp *tcp = CONTAINER_OF(watch, struct tcp, carriers);
    pl_sys_carriers_drain(watch->fd);
    for (size_t i = 0; i < tcp->listener_count; i++) {
        const struct device *device = tcp->listeners[i].device;
        if (pl_sys_has_carrier(watch->fd, device->name))
            continue;
        LIST_EACH (node, &tcp->wired) {
            struct tcp_lane *lane = CONTAINER_OF(node, struct tcp_lane, wired_node);
            if (lane->lane.device == device)
                pl_tcp_abandon(&lane->lane, "its interface is down");
        }
    }
}

/* Where netlink is denied, a lane whose interface has gone down is found by its silence. */
void pl_tcp_follow_carrier(struct tcp_lane *lane)
{
    struct tcp *tcp = lane->tcp;
    const struct ip *ip = &lane->lane.device->ip;
    if (pl_tcp_is_loopback(ip->bytes, ip->size))
        return;
    pl_list_append(&tcp->wired, &lane->wired_node);
    if (tcp->carriers.fd < 0)
        tcp->carriers.fd = pl_sys_carriers_open();
    if (tcp->carriers.fd >= 0)
        pl_watch_set(&tcp->transport.site->loop, &tcp->carriers, EPOLLIN);
}

static int whole_seconds(uint64_t time)
{
    return (int)pl_min(pl_max(time / SECOND, 1), KEEPALIVE_SECONDS_MAX);
}

/* An idle lane is given up after three tenths of the peer timeout. A socket that refuses one of
 * these options still works. */
void pl_tcp_keep_alive(const struct site *site, int fd)
{
    uint64_t timeout = pl_setting(site, SETTING_PEER_TIMEOUT);
    pl_sys_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, whole_seconds(timeout / 6));
    pl_sys_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, whole_seconds(timeout / 15));
    pl_sys_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    pl_sys_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    pl_sys_set_option(fd, IPPROTO_TCP, OPTION_RTO_MAX, RTO_MAX_MS);
    pl_sys_set_option(fd, IPPROTO_TCP, OPTION_RTO_MIN, RTO_MIN_US);
}

void pl_tcp_health_open(struct tcp *tcp)
{
    pl_observer_open(&tcp->observer, &tcp->transport.site->loop, NULL, check_lane);
    pl_list_init(&tcp->wired);
    tcp->carriers = (struct watch){-1, 0, check_carriers};
}

void pl_tcp_health_close(struct tcp *tcp)
{
    pl_observer_close(&tcp->observer);
    pl_watch_close(&tcp->transport.site->loop, &tcp->carriers);
}

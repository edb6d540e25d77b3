/* The listening socket of acceptor.h. */
#include "transport/acceptor.h"

#include <errno.h>
#include <netinet/in.h>

enum { ACCEPTS_PER_RUN = 32 };
#define PAUSE (50 * MILLISECOND)

static void resume(struct timer *timer)
{
    struct acceptor *acceptor = CONTAINER_OF(timer, struct acceptor, pause);
    acceptor->site->handlers->crowded(acceptor->site);
    if (pl_watch_set(&acceptor->site->loop, &acceptor->watch, EPOLLIN) < 0)
        pl_timer_start(&acceptor->site->loop, timer, PAUSE);
}

static void ready(struct watch *watch, uint32_t events)
{
    (void)events;
    struct acceptor *acceptor = CONTAINER_OF(watch, struct acceptor, watch);
    struct site *site = acceptor->site;
    for (int i = 0; i < ACCEPTS_PER_RUN; i++) {
        int fd = pl_sys_accept(watch->fd);
        if (fd >= 0) {
            acceptor->accepted(acceptor, fd);
        } else if (fd == -EAGAIN) {
            return;
        } else if (fd != -ECONNABORTED) {
            /* The connection stays in the backlog, and would keep the loop from sleeping. */
            pl_fail_system("accept a peer for now", -fd);
            pl_log(&site->log, LOG_WARN, "%s", plait_last_error());
            pl_watch_set(&site->loop, watch, 0);
            pl_timer_start(&site->loop, &acceptor->pause, PAUSE);
            return;
        }
    }
}

int pl_acceptor_open(struct acceptor *acceptor, struct site *site, int type,
                     const struct sockaddr *address, socklen_t size,
                     void (*accepted)(struct acceptor *, int))
{
    int result = pl_sys_socket(address->sa_family, type);
    *acceptor = (struct acceptor){.watch = {result, 0, ready}, .site = site, .accepted = accepted};
    pl_timer_init(&acceptor->pause, resume);
    /* A port can be bound again while its old connections linger, and [::] covers IPv4 too. */
    if (result >= 0 && address->sa_family != AF_UNIX)
        pl_sys_set_option(result, SOL_SOCKET, SO_REUSEADDR, 1);
    if (result >= 0 && address->sa_family == AF_INET6)
        pl_sys_set_option(result, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (result >= 0)
        result = pl_sys_bind(acceptor->watch.fd, address, size);
    if (result >= 0)
        result = pl_sys_listen(acceptor->watch.fd);
    if (result >= 0)
        result = pl_watch_set(&site->loop, &acceptor->watch, EPOLLIN);
    if (result < 0)
        pl_acceptor_close(acceptor);
    return result;
}

void pl_acceptor_close(struct acceptor *acceptor)
{
    pl_timer_stop(&acceptor->pause);
    pl_watch_close(&acceptor->site->loop, &acceptor->watch);
}

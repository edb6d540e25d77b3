/* The TCP transport: a listener on each device's address, and dialing. */
#include "transport/tcp/tcp.h"

#include "base/bytes.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

static struct tcp *tcp_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct tcp, transport);
}

static void accepted(struct acceptor *acceptor, int fd)
{
    struct tcp_listener *listener = CONTAINER_OF(acceptor, struct tcp_listener, acceptor);
    struct tcp_lane *lane;
    int result = pl_tcp_lane_open(listener->tcp, listener->device, fd, &lane);
    if (result < 0) {
        pl_log(&acceptor->site->log, LOG_WARN, "cannot take a connection: %s",
               pl_errno_text(-result));
        return;
    }
    acceptor->site->handlers->accepted(&lane->lane);
    pl_tcp_read(lane);
}

/* The kernel picks the source address, unless it might pick an interface that was left out. */
static int bind_source(const struct inventory *inventory, const struct route *route, int fd)
{
    if (!inventory->devices_restricted)
        return 0;
    union socket_address source;
    socklen_t size =
        pl_tcp_socket_address(route->device->ip.bytes, route->device->ip.size, 0, &source);
    pl_sys_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return pl_sys_bind(fd, &source.any, size);
}

static plait_status dial(struct transport *transport, const struct route *route, struct lane **out)
{
    const struct inventory *inventory = transport->site->inventory;
    union socket_address address;
    socklen_t size = pl_tcp_socket_address(route->entry + PORT_SIZE, route->entry_size - PORT_SIZE,
                                           (uint16_t)pl_load(route->entry, PORT_SIZE), &address);
    int fd = pl_sys_socket(address.any.sa_family, SOCK_STREAM);
    if (fd < 0)
        return pl_fail_system("open a socket", -fd);
    /* This bounds the attempt, and is lifted once it succeeds: it would also end a connection whose
     * peer is only slow to read. */
    pl_sys_set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT,
                      (int)(pl_setting(transport->site, SETTING_PEER_TIMEOUT) / MILLISECOND));
    int result = bind_source(inventory, route, fd);
    if (result == 0)
        result = pl_sys_connect(fd, &address.any, size);
    if (result < 0 && result != -EINPROGRESS) {
        pl_sys_close(&fd);
        return pl_fail_system("connect", -result);
    }
    const struct device *device = pl_sys_local_name(fd, &address.any, sizeof address) == 0
                                      ? pl_tcp_device_at(inventory, &address)
                                      : NULL;
    struct tcp_lane *lane;
    result = pl_tcp_lane_open(tcp_of(transport), device ? device : route->device, fd, &lane);
    if (result < 0)
        return pl_fail_system("set up a connection", -result);
    lane->connecting = true;
    *out = &lane->lane;
    return PLAIT_OK;
}

static bool advertise(struct transport *transport, const struct device *device, uint8_t *entry,
                      size_t *size)
{
    const struct tcp *tcp = tcp_of(transport);
    for (size_t i = 0; i < tcp->listener_count; i++) {
        if (tcp->listeners[i].device != device)
            continue;
        pl_write_bytes(pl_write(entry, PORT_SIZE, tcp->listeners[i].port), device->ip.bytes,
                       device->ip.size);
        *size = PORT_SIZE + device->ip.size;
        return true;
    }
    return false;
}

static int listen_on(struct tcp *tcp, const struct device *device)
{
    struct tcp_listener *listener = &tcp->listeners[tcp->listener_count];
    union socket_address address;
    socklen_t size = pl_tcp_socket_address(device->ip.bytes, device->ip.size, 0, &address);
    int result = pl_acceptor_open(&listener->acceptor, tcp->transport.site, SOCK_STREAM,
                                  &address.any, size, accepted);
    if (result < 0)
        return result;
    tcp->listener_count++;
    listener->tcp = tcp;
    listener->device = device;
    result = pl_sys_local_name(listener->acceptor.watch.fd, &address.any, size);
    listener->port = ntohs(device->ip.size == 4 ? address.v4.sin_port : address.v6.sin6_port);
    return result;
}

static void close_transport(struct transport *transport)
{
    struct tcp *tcp = tcp_of(transport);
    for (size_t i = 0; i < tcp->listener_count; i++)
        pl_acceptor_close(&tcp->listeners[i].acceptor);
    free(tcp->buffer);
    free(tcp);
}

static plait_status open_transport(struct site *site, struct transport **transport)
{
    const struct inventory *inventory = site->inventory;
    struct tcp *tcp = calloc(1, sizeof *tcp + inventory->device_count * sizeof *tcp->listeners);
    if (!tcp)
        return pl_fail_memory("a transport");
    tcp->transport.site = site;
    pl_tcp_poller_init(tcp);
    for (size_t i = 0; i < inventory->device_count; i++) {
        const struct device *device = &inventory->devices[i];
        int result = device->transport == &pl_tcp_transport ? listen_on(tcp, device) : 0;
        /* An address that has gone since the context opened, or that IPv6 is still checking. */
        if (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT) {
            pl_log(&site->log, LOG_WARN, "not listening on %s (%s): %s", device->name,
                   device->detail, pl_errno_text(-result));
        } else if (result < 0) {
            char action[128];
            snprintf(action, sizeof action, "listen on %s (%s)", device->name, device->detail);
            close_transport(&tcp->transport);
            return pl_fail_system(action, -result);
        }
    }
    *transport = &tcp->transport;
    return PLAIT_OK;
}

const struct transport_class pl_tcp_transport = {
    .name = "tcp",
    .id = TRANSPORT_TCP,
    .discover = pl_tcp_discover,
    .open = open_transport,
    .close = close_transport,
    .advertise = advertise,
    .describe = pl_tcp_describe,
    .judge = pl_tcp_judge,
    .dial = dial,
};

/* The TCP transport: a listener on each device's address, and dialing. */
#include "transport/tcp/tcp.h"

#include "transport/door.h"

#include <errno.h>
#include <stdlib.h>

static void accepted(struct acceptor *acceptor, int fd)
{
    struct tcp_listener *listener = CONTAINER_OF(acceptor, struct tcp_listener, acceptor);
    struct lane *lane = NULL;
    if (pl_tcp_lane_open(listener->tcp, listener->device, fd, &lane) != PLAIT_OK) {
        pl_log(&acceptor->site->log, LOG_WARN, "cannot take a connection: %s", plait_last_error());
        return;
    }
    lane->reached = true;
    acceptor->site->handlers->accepted(lane);
    pl_tcp_read(pl_tcp_lane(lane));
}

/* A lane within a subnet is tied to its rail. For the others the kernel picks the source address,
 * unless it might pick an interface that was left out. */
static int bind_source(const struct inventory *inventory, const struct route *route, int fd)
{
    if (!route->device || (route->rank != BY_SUBNET && !inventory->devices_restricted))
        return 0;
    const struct ip *ip = &route->device->ip;
    union socket_address source = pl_socket_address(ip->bytes, ip->size, 0);
    pl_sys_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    return pl_sys_bind(fd, &source.any, pl_socket_size(&source));
}

static plait_status dial(struct transport *transport, const struct route *route, struct lane **out)
{
    const struct inventory *inventory = transport->site->inventory;
    union socket_address address = pl_door_address(route->entry, route->entry_size);
    int fd = pl_sys_socket(address.any.sa_family, SOCK_STREAM);
    if (fd < 0)
        return pl_fail_system("open a socket", -fd);
    int result = bind_source(inventory, route, fd);
    if (result == 0)
        result = pl_sys_connect(fd, &address.any, pl_socket_size(&address));
    if (result < 0 && result != -EINPROGRESS) {
        pl_sys_close(&fd);
        return FAIL(result == -ECONNREFUSED ? PLAIT_ERR_UNREACHABLE : PLAIT_ERR_PEER_LOST,
                    "cannot connect: %s", pl_errno_text(-result));
    }
    const struct device *device = pl_tcp_device_of(inventory, fd);
    return pl_tcp_lane_open(pl_tcp(transport), device ? device : route->device, fd, out);
}

static bool advertise(struct transport *transport, const struct device *device, uint8_t *entry,
                      size_t *size)
{
    const struct tcp *tcp = pl_tcp(transport);
    for (size_t i = 0; i < tcp->listener_count; i++) {
        if (tcp->listeners[i].device != device)
            continue;
        union socket_address address =
            pl_socket_address(device->ip.bytes, device->ip.size, tcp->listeners[i].port);
        *size = pl_door_entry(&address, device->rail, entry);
        return true;
    }
    return false;
}

static int listen_on(struct tcp *tcp, const struct device *device)
{
    struct tcp_listener *listener = &tcp->listeners[tcp->listener_count];
    union socket_address address = pl_socket_address(device->ip.bytes, device->ip.size, 0);
    socklen_t size = pl_socket_size(&address);
    int result = pl_acceptor_open(&listener->acceptor, tcp->transport.site, SOCK_STREAM,
                                  &address.any, size, accepted);
    if (result < 0)
        return result;
    tcp->listener_count++;
    listener->tcp = tcp;
    listener->device = device;
    result = pl_sys_local_name(listener->acceptor.watch.fd, &address.any, size);
    listener->port = pl_socket_port(&address.any);
    return result;
}

static void close_transport(struct transport *transport)
{
    struct tcp *tcp = pl_tcp(transport);
    for (size_t i = 0; i < tcp->listener_count; i++)
        pl_acceptor_close(&tcp->listeners[i].acceptor);
    pl_tcp_health_close(tcp);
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
    pl_tcp_health_open(tcp);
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
    .is_network = true,
    .discover = pl_tcp_discover,
    .open = open_transport,
    .close = close_transport,
    .advertise = advertise,
    .describe = pl_tcp_describe,
    .judge = pl_tcp_judge,
    .dial = dial,
};

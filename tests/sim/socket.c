/* The system calls on sockets: names, options, listening and closing. */
#include "sim/tcp.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_FREE_PORT = 32768, OPTION_RTO_MAX = 44, SOCKETS_MAX = 400 * 1000 };

struct list sockets = {&sockets, &sockets};
static unsigned socket_count;
static size_t owned_count; /* but for listeners */

static struct socket *socket_at(struct list *node)
{
    return CONTAINER_OF(node, struct socket, node);
}

static struct socket *use(int fd)
{
    return descriptor_use(fd, SOCKET)->socket;
}

struct socket *socket_create(struct host *host)
{
    struct socket *socket = zeroed(sizeof *socket);
    socket->number = ++socket_count;
    REQUIRE(socket_count < SOCKETS_MAX, "the workers dial without end");
    socket->host = host;
    socket->alarm = NEVER;
    socket->options = (struct socket_options){.idle = 7200 * SECOND,
                                              .interval = 75 * SECOND,
                                              .retry_max = 120 * SECOND,
                                              .probes = 9,
                                              .unsent_max = GIB};
    pl_list_init(&socket->backlog);
    pl_list_init(&socket->pieces);
    pl_list_append(&sockets, &socket->node);
    return socket;
}

static struct socket *take_from_backlog(struct socket *listener)
{
    listener->backlog_size--;
    return CONTAINER_OF(pl_list_pop(&listener->backlog), struct socket, backlog);
}

void socket_close(struct socket *socket)
{
    owned_count -= socket->owner && socket->state != LISTENING;
    socket->owner = NULL;
    socket->orphan = true;
    while (socket->backlog_size > 0)
        tcp_abort(take_from_backlog(socket), 0, true);
    if (socket->state == ESTABLISHED && socket->read == socket->received &&
        !socket->options.reset_on_close) {
        TRACE("  socket %u sends FIN", socket->number);
        tcp_finish(socket);
    } else {
        tcp_abort(socket, 0, true);
    }
}

void sockets_free(void)
{
    LIST_EACH (node, &sockets) {
        LIST_EACH (piece, &socket_at(node)->pieces)
            free(CONTAINER_OF(piece, struct piece, node));
        free(socket_at(node));
    }
    pl_list_init(&sockets);
    socket_count = 0;
}

void sockets_forget(const struct host *host)
{
    LIST_EACH (node, &sockets)
        if (socket_at(node)->host == host)
            tcp_abort(socket_at(node), 0, false);
}

size_t sockets_in_use(void)
{
    return owned_count;
}

void sockets_keep_pages(const void *data, size_t size)
{
    LIST_EACH (node, &sockets) {
        LIST_EACH (piece_node, &socket_at(node)->pieces) {
            struct piece *piece = CONTAINER_OF(piece_node, struct piece, node);
            if (!piece->lent || (uintptr_t)piece->data - (uintptr_t)data >= size)
                continue;
            struct piece *copy = uncleared(sizeof *copy + piece->size);
            *copy = (struct piece){.data = copy->bytes, .size = piece->size};
            memcpy(copy->bytes, piece->data, piece->size);
            pl_list_append(piece_node, &copy->node);
            pl_list_remove(piece_node);
            free(piece);
        }
    }
}

uint32_t socket_readiness(const struct socket *socket)
{
    if (socket->state == LISTENING)
        return socket->backlog_size > 0 ? EPOLLIN : 0;
    if (socket->state == CLOSED || socket->state == UNUSED)
        return EPOLLIN | EPOLLOUT | EPOLLHUP | EPOLLRDHUP | (socket->error ? EPOLLERR : 0);
    if (socket->state != ESTABLISHED)
        return 0;
    bool writable = socket->written - socket->acknowledged <= network.send_buffer * 2 / 3 &&
                    socket->written - socket->sent < socket->options.unsent_max / 2;
    return (socket->received > socket->read ? EPOLLIN : 0) | (writable ? EPOLLOUT : 0) |
           (socket->peer_finished ? EPOLLIN | EPOLLRDHUP : 0);
}

/* Names. */

static struct place read_name(const struct sockaddr *address, socklen_t size)
{
    struct place place = {.ip = {[10] = 0xff, 0xff}};
    if (address->sa_family == AF_INET) {
        struct sockaddr_in v4;
        REQUIRE(size >= sizeof v4, "a socket address is too short");
        memcpy(&v4, address, sizeof v4);
        memcpy(place.ip + 12, &v4.sin_addr, sizeof v4.sin_addr);
        place.port = ntohs(v4.sin_port);
    } else {
        struct sockaddr_in6 v6;
        REQUIRE(size >= sizeof v6, "a socket address is too short");
        memcpy(&v6, address, sizeof v6);
        memcpy(place.ip, &v6.sin6_addr, sizeof v6.sin6_addr);
        place.port = ntohs(v6.sin6_port);
    }
    return place;
}

static int write_name(int family, const struct place *place, void *address, socklen_t size)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(place->port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(place->port)};
    memcpy(&v4.sin_addr, place->ip + 12, sizeof v4.sin_addr);
    memcpy(&v6.sin6_addr, place->ip, sizeof v6.sin6_addr);
    if (family == AF_INET)
        memcpy(address, &v4, pl_min(size, sizeof v4));
    else
        memcpy(address, &v6, pl_min(size, sizeof v6));
    return 0;
}

int pl_sys_local_name(int fd, struct sockaddr *address, socklen_t size)
{
    const struct socket *socket = use(fd);
    return write_name(socket->family, &socket->local, address, size);
}

int pl_sys_peer_name(int fd, struct sockaddr *address, socklen_t size)
{
    const struct socket *socket = use(fd);
    if (socket->state != ESTABLISHED)
        return -ENOTCONN;
    return write_name(socket->family, &socket->remote, address, size);
}

static bool listens_at(const struct socket *socket, const struct place *place)
{
    if (socket->state != LISTENING || socket->local.port != place->port)
        return false;
    if (!place_is_any(&socket->local))
        return memcmp(socket->local.ip, place->ip, sizeof place->ip) == 0;
    return place_is_ipv4(place) ? !socket->options.ipv6_only : socket->family == AF_INET6;
}

struct socket *socket_listening_at(struct host *host, const struct place *place)
{
    LIST_EACH (node, &host->listeners) {
        struct socket *socket = CONTAINER_OF(node, struct socket, listening_node);
        if (listens_at(socket, place))
            return socket;
    }
    return NULL;
}

/* Ports are given in turn, so a host that has started again gives out the same ones. */
static uint16_t free_port(struct host *host)
{
    return (uint16_t)(FIRST_FREE_PORT + host->next_port++ % FIRST_FREE_PORT);
}

/* Connecting. */

static int install(struct socket *socket)
{
    int fd = descriptor_open(SOCKET);
    kernel.running->descriptors[fd].socket = socket;
    socket->owner = kernel.running;
    owned_count++;
    return fd;
}

int pl_sys_socket(int family, int type)
{
    if (kernel.running->dead || type != SOCK_STREAM || (family != AF_INET && family != AF_INET6))
        return -EAFNOSUPPORT;
    struct socket *socket = socket_create(kernel.running->host);
    socket->family = family;
    return install(socket);
}

int pl_sys_bind(int fd, const struct sockaddr *address, socklen_t size)
{
    struct socket *socket = use(fd);
    struct place place = read_name(address, size);
    if (socket_listening_at(socket->host, &place))
        return -EADDRINUSE;
    place.port = place.port ? place.port : free_port(socket->host);
    socket->local = place;
    return 0;
}

int pl_sys_listen(int fd)
{
    struct socket *socket = use(fd);
    socket->state = LISTENING;
    pl_list_append(&socket->host->listeners, &socket->listening_node);
    owned_count--;
    return 0;
}

int pl_sys_accept(int fd)
{
    struct socket *listener = use(fd);
    if (listener->backlog_size == 0)
        return -EAGAIN;
    struct socket *socket = take_from_backlog(listener);
    TRACE("  %c accepts socket %u", kernel.running->name, socket->number);
    return install(socket);
}

/* A decoy's address may have no route, swallow dials, or belong to a stranger who refuses them. */
int pl_sys_connect(int fd, const struct sockaddr *address, socklen_t size)
{
    struct socket *socket = use(fd);
    socket->remote = read_name(address, size);
    socket->rail = network_route(socket->host, &socket->remote, &socket->remote_host);
    TRACE("  %c dials host %u on rail %u with socket %u", kernel.running->name,
          socket->remote_host->index, socket->rail, socket->number);
    if ((socket->rail == NOWHERE || !has_carrier(socket->host, socket->rail)) && one_in(2))
        return -ENETUNREACH;
    if (socket->local.port == 0) {
        socket->local =
            socket->rail == LOOPBACK ? socket->remote : place_of(socket->host, socket->rail);
        socket->local.port = free_port(socket->host);
    }
    tcp_dial(socket);
    if (socket->rail == NOWHERE && one_in(2))
        tcp_abort(socket, ECONNREFUSED, false);
    return -EINPROGRESS;
}

/* Options and evidence. */

static void set_tcp_option(struct socket_options *options, int name, unsigned value)
{
    if (name == TCP_KEEPIDLE)
        options->idle = value * SECOND;
    else if (name == TCP_KEEPINTVL)
        options->interval = value * SECOND;
    else if (name == TCP_KEEPCNT)
        options->probes = value;
    else if (name == OPTION_RTO_MAX && network.is_recent)
        options->retry_max = value * MILLISECOND;
    else if (name == TCP_NOTSENT_LOWAT)
        options->unsent_max = value;
}

int pl_sys_set_option(int fd, int level, int name, int value)
{
    struct socket *socket = use(fd);
    if (level == IPPROTO_TCP)
        set_tcp_option(&socket->options, name, (unsigned)value);
    else if (level == SOL_SOCKET && name == SO_KEEPALIVE)
        socket->options.keepalive = value;
    else if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY)
        socket->options.ipv6_only = value;
    tcp_schedule(socket);
    return 0;
}

int pl_sys_get_option(int fd, int level, int name, void *value, socklen_t size)
{
    struct socket *socket = use(fd);
    REQUIRE(level == SOL_SOCKET && name == SO_ERROR && size == sizeof socket->error,
            "socket option %d of level %d is not simulated", name, level);
    memcpy(value, &socket->error, size);
    socket->error = 0;
    return 0;
}

void pl_sys_reset_on_close(int fd)
{
    use(fd)->options.reset_on_close = true;
}

int pl_sys_unacknowledged(int fd)
{
    const struct socket *socket = use(fd);
    return (int)(socket->written - socket->acknowledged);
}

int pl_sys_health(int fd, struct socket_health *health)
{
    const struct socket *socket = use(fd);
    *health = (struct socket_health){
        .connected = socket->state != DIALING,
        .waiting = socket->written > socket->acknowledged,
        .struggling =
            (socket->state == ESTABLISHED && socket->retransmissions > 0) || socket->probes >= 3,
        .acknowledged = socket->acknowledged,
        .round_trip = socket->rail < NOWHERE ? 2 * network.rails[socket->rail].latency : 0};
    return 0;
}

ssize_t pl_sys_send(int fd, const struct msghdr *message)
{
    return tcp_write(use(fd), message->msg_iov, message->msg_iovlen, false);
}

ssize_t pl_sys_receive(int fd, struct msghdr *message)
{
    return tcp_read(use(fd), message->msg_iov, message->msg_iovlen);
}

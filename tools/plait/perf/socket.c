/* Names, accepts and dials the control channel's TCP connection. */
#include "perf/socket.h"

#include "failure.h"
#include "perf/clock.h"
#include "perf/number.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A script that starts both sides together may dial before the other one listens. */
#define REDIAL_SECONDS 2.0
enum { REDIAL_PAUSE_MS = 50 };

bool socket_name_parse(struct socket_name *name, const char *text)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;
    if (!number_parse(colon ? colon + 1 : text, 0, UINT16_MAX, &port))
        return false;

    size_t length = colon ? (size_t)(colon - text) : 0;
    if (length > 2 && text[0] == '[' && text[length - 1] == ']') {
        text++;
        length -= 2;
    } else if (colon && strcspn(text, ":[]") < length) {
        return false;
    }
    if (length >= sizeof name->host)
        return false;
    *name = (struct socket_name){.port = (uint16_t)port};
    memcpy(name->host, text, length);
    return true;
}

static struct addrinfo *resolve(const char *host, uint16_t port)
{
    char service[sizeof "65535"];
    snprintf(service, sizeof service, "%u", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses;
    int error = getaddrinfo(host, service, &hints, &addresses);
    if (error == 0)
        return addresses;
    fail("cannot find the host '%s': %s", host, gai_strerror(error));
    return NULL;
}

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

static bool start_listening(int fd, const struct addrinfo *address)
{
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->ai_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, 1) == 0;
}

/* Returns a socket on the first address for which `start` works, or -1 with errno set. The timeout
 * bounds connect. Accepted sockets inherit the options. */
static int open_first(const struct addrinfo *addresses, double timeout,
                      bool (*start)(int fd, const struct addrinfo *address))
{
    int timeout_ms = milliseconds(timeout);
    const struct timeval limit = {timeout_ms / 1000, timeout_ms % 1000 * 1000L};
    for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
        int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0)
            continue;
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
        if (start(fd, address))
            return fd;
        int error = errno;
        close(fd);
        errno = error;
    }
    return -1;
}

/* The IPv6 wildcard takes IPv4 clients as well, where the kernel has IPv6. */
static const char *every_address(void)
{
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return "0.0.0.0";
    close(fd);
    return "::";
}

/* Asks the kernel for the port, since the user may have given 0. */
static void announce(int listener, const char *host)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[NI_MAXSERV] = "?";
    if (getsockname(listener, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    fprintf(stderr, strchr(host, ':') ? "Listening on [%s]:%s\n" : "Listening on %s:%s\n", host,
            port);
}

int socket_accept(const struct socket_name *name)
{
    const char *host = name->host[0] != '\0' ? name->host : every_address();
    struct addrinfo *addresses = resolve(host, name->port);
    if (!addresses)
        return -1;
    int listener = open_first(addresses, 0, start_listening);
    if (listener < 0)
        fail("cannot listen on %s port %u: %s", host, name->port, strerror(errno));
    freeaddrinfo(addresses);
    if (listener < 0)
        return -1;

    announce(listener, host);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        fail("cannot accept a client: %s", strerror(errno));
    close(listener);
    return fd;
}

static bool dial(int fd, const struct addrinfo *address)
{
    return connect(fd, address->ai_addr, address->ai_addrlen) == 0;
}

int socket_connect(const struct socket_name *name, double timeout)
{
    struct addrinfo *addresses = resolve(name->host, name->port);
    if (!addresses)
        return -1;
    double deadline = clock_now() + (timeout < REDIAL_SECONDS ? timeout : REDIAL_SECONDS);
    int fd = open_first(addresses, timeout, dial);
    while (fd < 0 && errno == ECONNREFUSED && clock_now() < deadline) {
        poll(NULL, 0, REDIAL_PAUSE_MS);
        fd = open_first(addresses, timeout, dial);
    }
    if (fd < 0)
        fail("cannot connect to %s port %u: %s; is 'plait perf --listen' running there?",
             name->host, name->port, strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
    freeaddrinfo(addresses);
    return fd;
}

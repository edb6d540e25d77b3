/* The TCP connection that carries the control channel between hosts. */
#ifndef PERF_SOCKET_H
#define PERF_SOCKET_H

#include <stdbool.h>
#include <stdint.h>

struct socket_name {
    char host[256]; /* Empty for every local address. */
    uint16_t port;
};

/* Reads PORT, HOST:PORT or [IPV6]:PORT. Records no failure. */
bool socket_name_parse(struct socket_name *name, const char *text);

/* These return a connected socket, or -1 after recording a failure. */

/* Says on standard error where it listens, and waits for one client for as long as that takes. */
int socket_accept(const struct socket_name *name);

int socket_connect(const struct socket_name *name, double timeout);

#endif

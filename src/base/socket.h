/* IPv4 and IPv6 socket addresses. An IPv4 address that is mapped into IPv6 counts as IPv4. */
#ifndef PLAIT_BASE_SOCKET_H
#define PLAIT_BASE_SOCKET_H

#include "base/text.h"

#include <netinet/in.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* `ip` has 4 or 16 bytes. */
union socket_address pl_socket_address(const uint8_t *ip, size_t size, uint16_t port);
/* Finds the IP address, and returns its size, or 0 for NULL or another family. */
size_t pl_socket_ip(const struct sockaddr *address, const uint8_t **ip);
uint16_t pl_socket_port(const struct sockaddr *address);
/* A copy of an IP socket address, in which a mapped one is plain. */
union socket_address pl_socket_copy(const struct sockaddr *address);

void pl_text_add_ip(struct text *text, const uint8_t *ip, size_t size);
/* Adds "IP:PORT", with an IPv6 address in brackets. */
void pl_text_add_socket(struct text *text, const struct sockaddr *address);

static inline socklen_t pl_socket_size(const union socket_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

#endif

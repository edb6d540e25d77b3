/* Making, reading and spelling the socket addresses of socket.h. */
#include "base/socket.h"

#include <arpa/inet.h>
#include <string.h>

union socket_address pl_socket_address(const uint8_t *ip, size_t size, uint16_t port)
{
    union socket_address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (size == 4) {
        address.v4.sin_family = AF_INET;
        memcpy(&address.v4.sin_addr, ip, size);
    } else {
        memcpy(&address.v6.sin6_addr, ip, sizeof address.v6.sin6_addr);
    }
    return address;
}

size_t pl_socket_ip(const struct sockaddr *address, const uint8_t **ip)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return 0;
    if (address->sa_family == AF_INET) {
        *ip = (const uint8_t *)address + offsetof(struct sockaddr_in, sin_addr);
        return 4;
    }
    *ip = (const uint8_t *)address + offsetof(struct sockaddr_in6, sin6_addr);
    if (memcmp(*ip, mapped, sizeof mapped) != 0)
        return 16;
    *ip += sizeof mapped;
    return 4;
}

/* Both families keep it in the same place. */
uint16_t pl_socket_port(const struct sockaddr *address)
{
    uint16_t port;
    memcpy(&port, (const uint8_t *)address + offsetof(struct sockaddr_in, sin_port), sizeof port);
    return ntohs(port);
}

union socket_address pl_socket_copy(const struct sockaddr *address)
{
    const uint8_t *ip = NULL;
    size_t size = pl_socket_ip(address, &ip);
    return size ? pl_socket_address(ip, size, pl_socket_port(address))
                : (union socket_address){.v6 = {0}};
}

void pl_text_add_ip(struct text *text, const uint8_t *ip, size_t size)
{
    char words[INET6_ADDRSTRLEN];
    pl_text_add(text, "%s", inet_ntop(size == 4 ? AF_INET : AF_INET6, ip, words, sizeof words));
}

void pl_text_add_socket(struct text *text, const struct sockaddr *address)
{
    const uint8_t *ip = NULL;
    size_t size = pl_socket_ip(address, &ip);
    if (size == 0)
        return;
    pl_text_add(text, "%s", size == 4 ? "" : "[");
    pl_text_add_ip(text, ip, size);
    pl_text_add(text, "%s:%u", size == 4 ? "" : "]", pl_socket_port(address));
}

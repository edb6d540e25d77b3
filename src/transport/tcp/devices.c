/* TCP's devices: the IP addresses of this host's interfaces, and which of them reaches which of a
 * peer's. */
#include "base/bytes.h"
#include "base/spelling.h"
#include "transport/tcp/tcp.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>

enum { PAYLOAD_MAX = 32 * 1024 };

/* Frames cost two copies more than bulk: into the replay buffer, and out of the read buffer. */
static const struct costs loopback_costs = {
    .latency = 6000, .eager_kib = 500, .bulk_kib = 350, .payload_max = PAYLOAD_MAX};
static const struct costs network_costs = {
    .latency = 20000, .eager_kib = 500, .bulk_kib = 350, .payload_max = PAYLOAD_MAX};

/* Finds the IP address in a socket address, and returns its size, or 0 for another family. */
static size_t ip_of(const struct sockaddr *any, const uint8_t **ip)
{
    bool v4 = any && any->sa_family == AF_INET;
    if (!any || (!v4 && any->sa_family != AF_INET6))
        return 0;
    *ip = (const uint8_t *)any +
          (v4 ? offsetof(struct sockaddr_in, sin_addr) : offsetof(struct sockaddr_in6, sin6_addr));
    return v4 ? 4 : 16;
}

socklen_t pl_tcp_socket_address(const uint8_t *ip, size_t size, uint16_t port,
                                union socket_address *address)
{
    if (size == 4) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&address->v4.sin_addr, ip, size);
        return sizeof address->v4;
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&address->v6.sin6_addr, ip, size);
    return sizeof address->v6;
}

static bool is_loopback(const uint8_t *ip, size_t size)
{
    return size == 4 ? ip[0] == 127 : memcmp(ip, &in6addr_loopback, size) == 0;
}

static void add_ip(struct text *text, const uint8_t *ip, size_t size)
{
    char words[INET6_ADDRSTRLEN];
    pl_text_add(text, "%s", inet_ntop(size == 4 ? AF_INET : AF_INET6, ip, words, sizeof words));
}

/* An IPv6 link-local address means nothing without the peer's interface, so it is left out. */
static bool is_usable(const struct ifaddrs *interface, enum tcp_family family)
{
    const uint8_t *ip;
    size_t size = ip_of(interface->ifa_addr, &ip);
    if (size == 0 || !(interface->ifa_flags & IFF_UP))
        return false;
    if (size == 4)
        return family != TCP_FAMILY_IPV6;
    return family != TCP_FAMILY_IPV4 && !(ip[0] == 0xfe && (ip[1] & 0xc0) == 0x80);
}

static void add_device(struct inventory *inventory, const struct ifaddrs *interface)
{
    const uint8_t *ip = NULL;
    const uint8_t *mask = NULL;
    size_t size = ip_of(interface->ifa_addr, &ip);
    size_t mask_size = ip_of(interface->ifa_netmask, &mask);
    if (size == 0)
        return;
    struct device *device =
        pl_inventory_add(inventory, &pl_tcp_transport, interface->ifa_name,
                         is_loopback(ip, size) ? &loopback_costs : &network_costs);
    memcpy(device->ip.bytes, ip, size);
    device->ip.size = size;
    for (size_t i = 0; i < mask_size; i++)
        device->ip.prefix += (unsigned)__builtin_popcount(mask[i]);
    struct text detail = pl_text(device->detail, sizeof device->detail);
    add_ip(&detail, ip, size);
    pl_text_add(&detail, "/%u", device->ip.prefix);
}

/* `names` and `chosen` have a place for every entry of the list. */
static plait_status choose_devices(struct inventory *inventory, const struct ifaddrs *list,
                                   const char **names, bool *chosen)
{
    enum tcp_family family = (enum tcp_family)inventory->settings.number[SETTING_TCP_FAMILY];
    size_t count = 0;
    for (const struct ifaddrs *at = list; at; at = at->ifa_next)
        if (is_usable(at, family))
            names[count++] = at->ifa_name;
    plait_status status =
        pl_choose_names("DEVICES", inventory->settings.text[SETTING_DEVICES], names, count, chosen);
    if (status != PLAIT_OK)
        return FAIL(status, "%s (an interface must be up and have an address)", plait_last_error());
    size_t added = 0;
    for (const struct ifaddrs *at = list; at; at = at->ifa_next) {
        if (!is_usable(at, family))
            continue;
        if (!*chosen++)
            inventory->devices_restricted = true;
        else if (added++ < NETWORK_DEVICES_MAX)
            add_device(inventory, at);
    }
    if (added > NETWORK_DEVICES_MAX)
        pl_log(&inventory->log, LOG_WARN,
               "using the first %d of %zu IP addresses; choose interfaces with PLAIT_DEVICES",
               NETWORK_DEVICES_MAX, added);
    return PLAIT_OK;
}

plait_status pl_tcp_discover(struct inventory *inventory)
{
    struct ifaddrs *list;
    if (getifaddrs(&list) != 0)
        return pl_fail_system("list the network interfaces (PLAIT_TRANSPORTS=^tcp does without)",
                              errno);
    size_t count = 1;
    for (const struct ifaddrs *at = list; at; at = at->ifa_next)
        count++;
    const char **names = calloc(count, sizeof *names);
    bool *chosen = calloc(count, sizeof *chosen);
    plait_status status = names && chosen ? choose_devices(inventory, list, names, chosen)
                                          : pl_fail_memory("the list of interfaces");
    free(chosen);
    free(names);
    freeifaddrs(list);
    return status;
}

/* Whether the device's address and `ip` start with the same `bits` bits. */
static bool shares_prefix(const struct device *device, const uint8_t *ip, size_t size, size_t bits)
{
    if (device->ip.size != size || memcmp(device->ip.bytes, ip, bits / 8) != 0)
        return false;
    return bits % 8 == 0 || (device->ip.bytes[bits / 8] ^ ip[bits / 8]) >> (8 - bits % 8) == 0;
}

static const struct device *device_with(const struct inventory *inventory, const uint8_t *ip,
                                        size_t size)
{
    for (size_t i = 0; i < inventory->device_count; i++)
        if (shares_prefix(&inventory->devices[i], ip, size, 8 * size))
            return &inventory->devices[i];
    return NULL;
}

const struct device *pl_tcp_device_at(const struct inventory *inventory,
                                      const union socket_address *address)
{
    const uint8_t *ip;
    size_t size = ip_of(&address->any, &ip);
    return size ? device_with(inventory, ip, size) : NULL;
}

static bool is_entry(size_t size)
{
    return size == PORT_SIZE + 4 || size == PORT_SIZE + 16;
}

const char *pl_tcp_judge(const struct inventory *inventory, enum distance distance,
                         struct route *route)
{
    if (!is_entry(route->entry_size))
        return "this kind of IP address is unknown here";
    const uint8_t *ip = route->entry + PORT_SIZE;
    size_t size = route->entry_size - PORT_SIZE;
    bool loopback = is_loopback(ip, size);
    if (distance > SAME_NETWORK_STACK && loopback)
        return "a loopback address, and the peer is on another host or in another network "
               "namespace";
    if (distance > SAME_NETWORK_STACK && device_with(inventory, ip, size))
        return "this host has the same address";
    for (size_t i = 0; i < inventory->device_count; i++) {
        const struct device *device = &inventory->devices[i];
        if (device->ip.size != size || is_loopback(device->ip.bytes, size) != loopback)
            continue;
        unsigned rank = loopback                                             ? BY_LOOPBACK
                        : shares_prefix(device, ip, size, device->ip.prefix) ? BY_SUBNET
                                                                             : BY_ROUTER;
        if (!route->device || rank < route->rank) {
            route->device = device;
            route->rank = rank;
        }
    }
    return route->device ? NULL
                         : "no interface in use here can reach it; see PLAIT_DEVICES and "
                           "PLAIT_TCP_FAMILY";
}

void pl_tcp_describe(const uint8_t *entry, size_t size, struct text *text)
{
    if (!is_entry(size))
        return;
    bool v6 = size > PORT_SIZE + 4;
    pl_text_add(text, " %s", v6 ? "[" : "");
    add_ip(text, entry + PORT_SIZE, size - PORT_SIZE);
    pl_text_add(text, "%s:%u", v6 ? "]" : "", (unsigned)pl_load(entry, PORT_SIZE));
}

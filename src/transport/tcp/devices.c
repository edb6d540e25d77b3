/* TCP's devices: the IP addresses of this host's interfaces, and which of them reaches which of a
 * peer's. */
#include "base/bytes.h"
#include "transport/choice.h"
#include "transport/door.h"
#include "transport/tcp/tcp.h"

#include <stdlib.h>

enum { PAYLOAD_MAX = 32 * 1024 };

/* Frames cost two copies more than bulk: into the replay buffer, and out of the read buffer. On
 * loopback the kernel's own copy is cheaper than lending for as long as it stays in the cache. */
static const struct costs loopback_costs = {.latency = 6000,
                                            .eager_kib = 500,
                                            .bulk_kib = 350,
                                            .payload_max = PAYLOAD_MAX,
                                            .lend_min = MIB};
static const struct costs network_costs = {
    .latency = 20000, .eager_kib = 500, .bulk_kib = 350, .payload_max = PAYLOAD_MAX};

bool pl_tcp_is_loopback(const uint8_t *ip, size_t size)
{
    return size == 4 ? ip[0] == 127 : memcmp(ip, &in6addr_loopback, size) == 0;
}

static void add_device(struct inventory *inventory, const struct choice_item *interface,
                       bool is_auxiliary)
{
    const struct ip *ip = &interface->ip;
    struct device *device = pl_inventory_add(
        inventory, &pl_tcp_transport, interface->name,
        pl_tcp_is_loopback(ip->bytes, ip->size) ? &loopback_costs : &network_costs);
    const struct device *first = pl_inventory_find(inventory, TRANSPORT_TCP);
    while (strcmp(first[device->rail].name, device->name) != 0)
        device->rail++;
    device->rail += is_auxiliary ? RAIL_AUXILIARY : 0;
    device->ip = *ip;
    struct text detail = pl_text(device->detail, sizeof device->detail);
    pl_text_add_ip(&detail, ip->bytes, ip->size);
    pl_text_add(&detail, "/%u%s", ip->prefix, is_auxiliary ? ", only to set up RDMA" : "");
}

/* Cards that are left with no interface to set their lanes up over get all of them for that. */
static void add_devices(struct inventory *inventory, const struct choice *choice)
{
    bool any_chosen = false;
    for (size_t i = 0; i < choice->count; i++)
        any_chosen |= choice->items[i].ip.size && choice->items[i].chosen;
    bool takes_all = inventory->cards && !any_chosen;
    size_t added = 0;
    for (size_t i = 0; i < choice->count && choice->items[i].ip.size; i++) {
        if (!choice->items[i].chosen && !takes_all)
            inventory->devices_restricted = true;
        else if (added++ < NETWORK_DEVICES_MAX)
            add_device(inventory, &choice->items[i],
                       takes_all || !inventory->enabled[TRANSPORT_TCP]);
    }
    if (added > NETWORK_DEVICES_MAX)
        pl_log(&inventory->log, LOG_WARN,
               "using the first %d of %zu IP addresses; choose interfaces with PLAIT_DEVICES",
               NETWORK_DEVICES_MAX, added);
}

plait_status pl_tcp_discover(struct inventory *inventory)
{
    struct choice choice;
    plait_status status = pl_choice_make(inventory, &choice);
    if (status == PLAIT_OK)
        add_devices(inventory, &choice);
    free(choice.items);
    return status;
}

/* Whether the device's address and `ip` start with the same `bits` bits. */
static bool shares_prefix(const struct device *device, const uint8_t *ip, size_t size, size_t bits)
{
    return device->ip.size == size && pl_same_prefix(device->ip.bytes, ip, bits);
}

static const struct device *device_with(const struct inventory *inventory, const uint8_t *ip,
                                        size_t size)
{
    for (size_t i = 0; i < inventory->device_count; i++)
        if (shares_prefix(&inventory->devices[i], ip, size, 8 * size))
            return &inventory->devices[i];
    return NULL;
}

const struct device *pl_tcp_device_of(const struct inventory *inventory, int fd)
{
    union socket_address address;
    const uint8_t *ip = NULL;
    size_t size = pl_sys_local_name(fd, &address.any, sizeof address) == 0
                      ? pl_socket_ip(&address.any, &ip)
                      : 0;
    return size ? device_with(inventory, ip, size) : NULL;
}

static bool is_entry(size_t size)
{
    return size == ENTRY_HEAD + 4 || size == ENTRY_HEAD + 16;
}

const char *pl_tcp_judge(const struct inventory *inventory, enum distance distance,
                         struct route *route)
{
    if (!is_entry(route->entry_size))
        return "this kind of IP address is unknown here";
    const uint8_t *ip = route->entry + ENTRY_HEAD;
    size_t size = route->entry_size - ENTRY_HEAD;
    route->rail = route->entry[ENTRY_HEAD - 1];
    bool loopback = pl_tcp_is_loopback(ip, size);
    if (distance > SAME_NETWORK_STACK && loopback)
        return "a loopback address, and the peer is on another host or in another network "
               "namespace";
    if (distance > SAME_NETWORK_STACK && device_with(inventory, ip, size))
        return "this host has the same address";
    for (size_t i = 0; i < inventory->device_count; i++) {
        const struct device *device = &inventory->devices[i];
        if (device->ip.size != size || pl_tcp_is_loopback(device->ip.bytes, size) != loopback)
            continue;
        unsigned rank = loopback                                             ? BY_LOOPBACK
                        : shares_prefix(device, ip, size, device->ip.prefix) ? BY_SUBNET
                                                                             : BY_ROUTER;
        /* Where several interfaces share a subnet, like hosts pair them in order. */
        if (!route->device || rank < route->rank ||
            (rank == BY_SUBNET && route->rank == rank &&
             device->rail % RAIL_CARD == route->rail % RAIL_CARD)) {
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
    union socket_address address = pl_door_address(entry, size);
    pl_text_add(text, " ");
    pl_text_add_socket(text, &address.any);
}

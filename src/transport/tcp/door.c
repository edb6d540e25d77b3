/* transport/door.h. */
#include "transport/door.h"
#include "base/bytes.h"
#include "transport/tcp/tcp.h"

size_t pl_door_entry(const union socket_address *address, unsigned rail, uint8_t *entry)
{
    const uint8_t *ip = NULL;
    size_t size = pl_socket_ip(&address->any, &ip);
    pl_write_bytes(pl_write(pl_write(entry, 2, pl_socket_port(&address->any)), 1, rail), ip, size);
    return ENTRY_HEAD + size;
}

union socket_address pl_door_address(const uint8_t *entry, size_t size)
{
    return pl_socket_address(entry + ENTRY_HEAD, size - ENTRY_HEAD, (uint16_t)pl_load(entry, 2));
}

plait_status pl_door_adopt(struct transport *tcp, int fd, struct lane **lane)
{
    const struct device *device = pl_tcp_device_of(tcp->site->inventory, fd);
    plait_status status = pl_tcp_lane_open(pl_tcp(tcp), device, fd, lane);
    if (status == PLAIT_OK)
        (*lane)->reached = true;
    return status;
}

int pl_door_release(struct lane *lane)
{
    struct watch *watch = &pl_tcp_lane(lane)->watch;
    int fd = watch->fd;
    pl_watch_set(&lane->site->loop, watch, 0);
    watch->fd = -1;
    return fd;
}

void pl_door_ends(struct lane *lane, union socket_address *local, union socket_address *remote)
{
    union socket_address address;
    int fd = pl_tcp_lane(lane)->watch.fd;
    if (local && pl_sys_local_name(fd, &address.any, sizeof address) == 0)
        *local = pl_socket_copy(&address.any);
    if (remote && pl_sys_peer_name(fd, &address.any, sizeof address) == 0)
        *remote = pl_socket_copy(&address.any);
}

/* A socket that nothing has been written to has room for a greeting. */
void pl_door_dismiss(int fd, const void *greeting, size_t size)
{
    uint8_t header[PACKET_HEADER];
    struct iovec pieces[] = {{header, sizeof header}, {pl_unconst(greeting), size}};
    pl_packet_encode(&(struct packet){.size = size, .kind = PACKET_GREETING}, header);
    pl_sys_send(fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = COUNT_OF(pieces)});
    pl_sys_close(&fd);
}

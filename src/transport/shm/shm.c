/* The shared-memory transport: listening, dialing, and a lane's life. Workers meet at an abstract
 * Unix socket named after the worker's id, which leaves nothing behind. */
#include "transport/shm/shm.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

static const struct costs costs = {.latency = 300,
                                   .setup = 1500,
                                   .eager_kib = 270,
                                   .bulk_kib = 120,
                                   .payload_max = RING_PAYLOAD_MAX};

static socklen_t socket_name(plait_id worker, struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "plait-%016" PRIx64, worker);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

void pl_shm_break(struct shm_lane *lane, int error)
{
    lane->error = error;
    pl_watch_set(&lane->lane.site->loop, &lane->watch, 0);
    pl_task_defer(&lane->lane.site->loop, &lane->task);
}

static void finish(struct task *task)
{
    struct shm_lane *lane = CONTAINER_OF(task, struct shm_lane, task);
    if (lane->closed)
        free(lane);
    else
        lane->lane.site->handlers->failed(
            &lane->lane, lane->error == EPROTO ? PLAIT_ERR_PROTOCOL : PLAIT_ERR_PEER_LOST,
            lane->error == EACCES ? "the peer belongs to another user"
                                  : pl_errno_text(lane->error));
}

/* The struct outlives the call, since the lane may be closed from inside one of its handlers. */
static void close_lane(struct lane *base)
{
    struct shm_lane *lane = pl_shm_lane(base);
    pl_shm_stop(lane);
    pl_shm_detach(lane);
    pl_segment_unmap(lane->their_bell, sizeof *lane->their_bell);
    pl_watch_close(&base->site->loop, &lane->watch);
    pl_sys_close(&lane->segment_file);
    pl_timer_stop(&lane->retry);
    free(lane->unsent);
    lane->closed = true;
    pl_task_defer(&base->site->loop, &lane->task);
}

static const struct lane_ops lane_ops = {.greet = pl_shm_greet,
                                         .start = pl_shm_start,
                                         .close = close_lane,
                                         .direct = &pl_shm_direct_ops};

/* Anyone can connect to an abstract socket, and anyone can take a name that is free. */
static int admit_peer(struct shm_lane *lane)
{
    struct ucred peer;
    int result = pl_sys_get_option(lane->watch.fd, SOL_SOCKET, SO_PEERCRED, &peer, sizeof peer);
    if (result < 0)
        return result;
    lane->connected = true;
    lane->pid = peer.pid;
    if (peer.uid != geteuid())
        return -EACCES;
    return pl_watch_set(&lane->lane.site->loop, &lane->watch, EPOLLIN);
}

/* A full backlog is a peer that is alive and busy, so it is tried again for as long as it lasts. */
static int connect_lane(struct shm_lane *lane)
{
    struct sockaddr_un name;
    socklen_t size = socket_name(lane->peer, &name);
    int result = pl_sys_connect(lane->watch.fd, (struct sockaddr *)&name, size);
    if (result < 0)
        return result == -EAGAIN ? 0 : result;
    return admit_peer(lane);
}

static void retry(struct timer *timer)
{
    struct shm_lane *lane = CONTAINER_OF(timer, struct shm_lane, retry);
    int result = lane->connected ? 0 : connect_lane(lane);
    if (result < 0)
        pl_shm_break(lane, -result);
    else
        pl_shm_greet(&lane->lane, lane->unsent, lane->unsent_size);
}

/* Takes over the descriptor, even if it fails. */
static struct shm_lane *new_lane(struct shm *shm, int fd)
{
    struct site *site = shm->transport.site;
    struct shm_lane *lane = calloc(1, sizeof *lane);
    if (!lane) {
        pl_sys_close(&fd);
        return NULL;
    }
    pl_lane_init(&lane->lane, &lane_ops, site, pl_inventory_find(site->inventory, TRANSPORT_SHM));
    lane->shm = shm;
    lane->watch = (struct watch){fd, 0, pl_shm_read_letters};
    lane->segment_file = -1;
    lane->bit = (unsigned)(shm->lanes_made++ % BELL_BITS);
    pl_list_init(&lane->group_node);
    pl_list_init(&lane->grown_node);
    pl_task_init(&lane->task, finish);
    pl_timer_init(&lane->retry, retry);
    return lane;
}

static void accepted(struct acceptor *acceptor, int fd)
{
    struct shm_lane *lane = new_lane(CONTAINER_OF(acceptor, struct shm, acceptor), fd);
    if (!lane)
        return;
    acceptor->site->handlers->accepted(&lane->lane);
    int result = admit_peer(lane);
    if (result < 0)
        pl_shm_break(lane, -result);
    else
        pl_shm_read_letters(&lane->watch, EPOLLIN);
}

static plait_status dial(struct transport *transport, const struct route *route, struct lane **out)
{
    int result = pl_sys_socket(AF_UNIX, SOCK_SEQPACKET);
    if (result < 0)
        return pl_fail_system("open a socket", -result);
    struct shm_lane *lane = new_lane(CONTAINER_OF(transport, struct shm, transport), result);
    if (!lane)
        return pl_fail_memory("a lane");
    lane->dialed = true;
    lane->peer = route->peer;
    lane->lane.outlet = &lane->writer.outlet;
    result = connect_lane(lane);
    if (result >= 0) {
        *out = &lane->lane;
        return PLAIT_OK;
    }
    close_lane(&lane->lane);
    if (result == -ECONNREFUSED)
        return FAIL(PLAIT_ERR_UNREACHABLE, "the worker is not there: it has closed or died");
    if (result == -EACCES)
        return FAIL(PLAIT_ERR_UNREACHABLE, "the peer belongs to another user");
    return pl_fail_system("set up shared memory", -result);
}

static const char *judge(const struct inventory *inventory, enum distance distance,
                         struct route *route)
{
    route->device = pl_inventory_find(inventory, TRANSPORT_SHM);
    if (distance == OTHER_HOST)
        return "the peer is on another host";
    return distance == SAME_HOST ? "the peer is in another network namespace" : NULL;
}

static plait_status discover(struct inventory *inventory)
{
    struct device *device = pl_inventory_add(inventory, &pl_shm_transport, "memory", &costs);
    snprintf(device->detail, sizeof device->detail, "between processes of one user on this host");
    return PLAIT_OK;
}

static plait_status open_transport(struct site *site, struct transport **transport)
{
    struct shm *shm = calloc(1, sizeof *shm);
    if (!shm)
        return pl_fail_memory("a transport");
    shm->transport.site = site;
    pl_list_init(&shm->grown);
    pl_shm_bell_init(shm);
    struct sockaddr_un name;
    socklen_t size = socket_name(site->id, &name);
    int result = pl_acceptor_open(&shm->acceptor, site, SOCK_SEQPACKET, (struct sockaddr *)&name,
                                  size, accepted);
    if (result < 0) {
        free(shm);
        return pl_fail_system("listen for shared-memory peers", -result);
    }
    *transport = &shm->transport;
    return PLAIT_OK;
}

static void close_transport(struct transport *transport)
{
    struct shm *shm = CONTAINER_OF(transport, struct shm, transport);
    pl_acceptor_close(&shm->acceptor);
    pl_shm_bell_close(shm);
    free(shm);
}

const struct transport_class pl_shm_transport = {
    .name = "shm",
    .id = TRANSPORT_SHM,
    .discover = discover,
    .open = open_transport,
    .close = close_transport,
    .judge = judge,
    .dial = dial,
};

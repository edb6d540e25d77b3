/* The shared-memory transport: listening, dialing, and a lane's life. Workers meet at an abstract
 * Unix socket named after the worker's id, which leaves nothing behind, or in a directory. */
#include "transport/shm/shm.h"

#include "base/bytes.h"
#include "base/confinement.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum rank { BY_NAME, BY_DIRECTORY };

static const struct costs costs = {.latency = 300,
                                   .setup = 2600,
                                   .eager_kib = 150,
                                   .bulk_kib = 100,
                                   .payload_max = RING_PAYLOAD_MAX,
                                   .has_views = true};

static socklen_t socket_name(plait_id worker, struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "plait-%016" PRIx64, worker);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int pl_shm_is_near(plait_id worker)
{
    struct sockaddr_un name;
    socklen_t size = socket_name(worker, &name);
    int fd = pl_sys_socket(AF_UNIX, SOCK_SEQPACKET);
    int result = fd;
    if (fd >= 0) {
        result = pl_sys_connect(fd, (struct sockaddr *)&name, size);
        pl_sys_close(&fd);
    }
    if (pl_is_shortage(-result))
        return result;
    return result == 0 || result == -EAGAIN;
}

/* Why the peer was not reached or not admitted, or NULL if the error is of another kind. */
static const char *refusal_of(int error)
{
    switch (error) {
    case ECONNREFUSED:
        return "the worker is not there: it has closed or died";
    case ENOENT:
        return "its socket is not in PLAIT_SHM_DIR: it has closed, or the file has been removed";
    case EACCES:
        return "the peer belongs to another user; run both as the same one";
    case EUSERS:
        return "the peer's user cannot be told, since this process has the id that all unmapped "
               "users have; map it to another than the overflow id (65534)";
    default:
        return NULL;
    }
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
            refusal_of(lane->error) ? refusal_of(lane->error) : pl_errno_text(lane->error));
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
    pl_timer_stop(&lane->rewake);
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
    if (pl_user_is_ambiguous(peer.uid))
        return -EUSERS;
    return pl_watch_set(&lane->lane.site->loop, &lane->watch, EPOLLIN);
}

/* A full backlog is a peer that is alive and busy, so it is tried again for as long as it lasts. */
static int connect_lane(struct shm_lane *lane)
{
    struct sockaddr_un name;
    socklen_t size =
        lane->by_directory
            ? pl_directory_address(lane->lane.site->inventory->directory, lane->peer, &name)
            : socket_name(lane->peer, &name);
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

static void rewake(struct timer *timer)
{
    pl_shm_send_wake(CONTAINER_OF(timer, struct shm_lane, rewake));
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
    pl_timer_init(&lane->rewake, rewake);
    return lane;
}

static void take(struct shm *shm, int fd)
{
    if (!pl_inventory_find(shm->transport.site->inventory, TRANSPORT_SHM)) {
        pl_sys_close(&fd);
        return;
    }
    struct shm_lane *lane = new_lane(shm, fd);
    if (!lane)
        return;
    shm->transport.site->handlers->accepted(&lane->lane);
    int result = admit_peer(lane);
    if (refusal_of(-result))
        pl_log(&shm->transport.site->log, LOG_INFO, "refusing shared memory: %s",
               refusal_of(-result));
    if (result < 0)
        pl_shm_break(lane, -result);
    else
        pl_shm_read_letters(&lane->watch, EPOLLIN);
}

static void accepted(struct acceptor *acceptor, int fd)
{
    take(CONTAINER_OF(acceptor, struct shm, acceptor), fd);
}

static void accepted_in_directory(struct acceptor *acceptor, int fd)
{
    take(CONTAINER_OF(acceptor, struct shm, in_directory), fd);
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
    lane->by_directory = route->rank == BY_DIRECTORY;
    lane->peer = route->peer;
    lane->lane.outlet = &lane->writer.outlet;
    result = connect_lane(lane);
    if (result >= 0) {
        *out = &lane->lane;
        return PLAIT_OK;
    }
    close_lane(&lane->lane);
    if (refusal_of(-result))
        return FAIL(PLAIT_ERR_UNREACHABLE, "%s", refusal_of(-result));
    return pl_fail_system("set up shared memory", -result);
}

static bool advertise(struct transport *transport, const struct device *device, uint8_t *entry,
                      size_t *size)
{
    (void)device;
    const struct directory *directory = transport->site->inventory->directory;
    if (directory)
        *size = (size_t)(pl_write(entry, SHM_ENTRY_SIZE, directory->id) - entry);
    return true;
}

static const char *judge(const struct inventory *inventory, enum distance distance,
                         struct route *route)
{
    route->device = pl_inventory_find(inventory, TRANSPORT_SHM);
    if (!route->device)
        return "memfd_create is denied here; allow it in the seccomp filter";
    if (distance <= SAME_NETWORK_STACK)
        return NULL;
    if (distance == OTHER_HOST)
        return "the peer is on another host";
    struct reader entry = pl_reader(route->entry, route->entry_size);
    uint64_t id = pl_read(&entry, SHM_ENTRY_SIZE);
    route->rank = BY_DIRECTORY;
    if (inventory->directory && !entry.overrun)
        return id == inventory->directory->id
                   ? NULL
                   : "the peer's PLAIT_SHM_DIR is another directory than this side's; mount the "
                     "same one in both";
    return distance == SAME_HOST
               ? "the peer is in another network namespace; set PLAIT_SHM_DIR on both sides, to a "
                 "directory that they share"
               : "the peer is not in this network namespace, and one side lacks the /proc that "
                 "tells hosts apart; on one host, set PLAIT_SHM_DIR to a directory that they share";
}

/* A worker that is left without the device still listens, for pl_shm_is_near. */
static plait_status discover(struct inventory *inventory)
{
    if (!pl_memory_files_are_denied()) {
        struct device *device = pl_inventory_add(inventory, &pl_shm_transport, "memory", &costs);
        snprintf(device->detail, sizeof device->detail, "between processes of one user %s",
                 inventory->settings.text[SETTING_SHM_DIR][0]
                     ? "that share this network or PLAIT_SHM_DIR"
                     : "in this network namespace");
    }
    return pl_directory_open(inventory);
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
    const char *action = "listen for shared-memory peers";
    if (result >= 0 && site->inventory->directory) {
        action = "make a socket in PLAIT_SHM_DIR";
        result = pl_directory_listen(&shm->in_directory, site, accepted_in_directory);
    }
    if (result < 0) {
        pl_acceptor_close(&shm->acceptor);
        free(shm);
        return pl_fail_system(action, -result);
    }
    *transport = &shm->transport;
    return PLAIT_OK;
}

static void close_transport(struct transport *transport)
{
    struct shm *shm = CONTAINER_OF(transport, struct shm, transport);
    pl_acceptor_close(&shm->acceptor);
    if (transport->site->inventory->directory)
        pl_directory_leave(&shm->in_directory);
    pl_shm_bell_close(shm);
    free(shm);
}

const struct transport_class pl_shm_transport = {
    .name = "shm",
    .id = TRANSPORT_SHM,
    .discover = discover,
    .forget = pl_directory_close,
    .open = open_transport,
    .close = close_transport,
    .advertise = advertise,
    .judge = judge,
    .dial = dial,
};

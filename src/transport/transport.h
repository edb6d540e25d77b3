/* What a transport provides: its devices, its part of an address, and lanes (lane.h). */
#ifndef PLAIT_TRANSPORT_TRANSPORT_H
#define PLAIT_TRANSPORT_TRANSPORT_H

#include "base/confinement.h"
#include "base/counters.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/settings.h"
#include "base/shared_key.h"
#include "transport/lane.h"

#include <plait/types.h>

/* Nominal costs of a lane, from which its thresholds follow. Only their proportions matter. */
struct costs {
    uint64_t latency;   /* ns for a small frame to cross, both ends' overhead included */
    uint64_t setup;     /* ns to start a bulk transfer: a system call, or a registration */
    uint64_t eager_kib; /* ns per KiB that goes through frames */
    uint64_t bulk_kib;  /* ns per KiB of a bulk transfer */
    size_t payload_max; /* the most data in one frame */
    size_t lend_min;    /* the least transfer for which lending can pay, or 0 */
    bool has_views;     /* a transfer from an allocated region needs no set-up */
};

enum { DEVICE_NAME_MAX = 32 };

/* A way out of this process: the memory, one IP address of an interface, or an RDMA card's port. */
struct device {
    const struct transport_class *transport;
    const struct costs *costs;
    char name[DEVICE_NAME_MAX];
    char detail[80]; /* for people */
    struct ip ip;
    unsigned rail; /* see wire.h; the same for all addresses of one interface */
    struct card *card;
};

enum { NETWORK_DEVICES_MAX = 32, DEVICES_MAX = NETWORK_DEVICES_MAX + CARDS_MAX + 2 };

/* What a context has found out about this machine. */
struct inventory {
    struct settings settings;
    struct log log;
    struct shared_key shared_key;
    bool enabled[TRANSPORT_COUNT];
    struct device devices[DEVICES_MAX];
    size_t device_count;
    bool devices_restricted; /* PLAIT_DEVICES left an interface out */
    bool detects_memory;
    struct cards *cards; /* the verbs transport's; NULL if it has none */
    char why_no_card[256];
    struct directory *directory; /* the shm transport's; NULL without PLAIT_SHM_DIR */
};

/* What a worker lends to its transports. */
struct site {
    struct loop loop;
    frame_handler frame_handlers[FRAME_TYPE_COUNT]; /* entry 0 takes every unknown type */
    const struct lane_handlers *handlers;
    const struct inventory *inventory;
    struct regions *regions; /* the context's */
    plait_id id;
    struct log log;
    struct counters counters;
    uint64_t uncounted[COUNTER_FIELDS_MAX]; /* for lanes without a device */
};

enum distance {
    SAME_WORKER,
    SAME_NETWORK_STACK,
    SAME_HOST,
    OTHER_HOST,
    ANY_HOST /* one of those two, which cannot be told apart without /proc */
};

/* One entry of a peer's address, as a candidate for a lane. */
struct route {
    const uint8_t *entry;
    size_t entry_size;
    plait_id peer;
    const struct device *device;
    unsigned rail;      /* the peer's */
    unsigned rank;      /* within a transport, the lowest is dialed first */
    const char *reason; /* why it was rejected, or NULL */
};

/* One worker's instance of a transport. */
struct transport {
    struct site *site;
};

struct transport_class {
    const char *name;
    enum transport_id id;
    bool is_network; /* its lanes carry packets, and may break while both workers live */
    /* Adds its devices to the inventory. */
    plait_status (*discover)(struct inventory *inventory);
    /* Frees what `discover` has made. May be NULL. */
    void (*forget)(struct inventory *inventory);
    /* How far a device is from the calling thread's core; the nearest has 0. May be NULL. */
    unsigned (*remoteness)(const struct device *device);
    plait_status (*open)(struct site *site, struct transport **transport);
    /* Its lanes have been closed, and the loop's tasks have run since. */
    void (*close)(struct transport *transport);
    /* Writes a device's address entry and gives its size, or returns false if the worker cannot be
     * reached through it. NULL stands for an empty entry. */
    bool (*advertise)(struct transport *transport, const struct device *device, uint8_t *entry,
                      size_t *size);
    /* Words for an entry, such as its IP address and port. NULL if the entry is empty. */
    void (*describe)(const uint8_t *entry, size_t size, struct text *text);
    /* Sets the route's device and rank, or says why it does not fit. A pure function. */
    const char *(*judge)(const struct inventory *inventory, enum distance distance,
                         struct route *route);
    /* Starts a lane, which takes a greeting at once. Errors are as for a lane's `failed`. A route
     * without a device leaves the choice to the kernel. */
    plait_status (*dial)(struct transport *transport, const struct route *route,
                         struct lane **lane);
};

/* By id, which is also the order of preference. */
extern const struct transport_class *const pl_transports[TRANSPORT_COUNT];
extern const struct transport_class pl_self_transport, pl_shm_transport, pl_tcp_transport,
    pl_verbs_transport;

/* Whether the worker's abstract socket answers, which shows it to be in this network namespace.
 * Returns 1, 0, or a negated errno value if a shortage keeps that from being known. */
int pl_shm_is_near(plait_id worker);

/* Reads the settings and finds the devices. Call pl_inventory_close afterwards, even if it failed.
 */
plait_status pl_inventory_open(struct inventory *inventory, const char *const *options);
void pl_inventory_close(struct inventory *inventory);
/* The caller has seen to it that there is room. */
struct device *pl_inventory_add(struct inventory *inventory,
                                const struct transport_class *transport, const char *name,
                                const struct costs *costs);
/* The first device of a transport, or NULL. */
const struct device *pl_inventory_find(const struct inventory *inventory, enum transport_id id);
/* pl_obstacles_find, for the transports in use. */
size_t pl_inventory_obstacles(const struct inventory *inventory, struct obstacle *found);

static inline uint64_t pl_setting(const struct site *site, enum setting_id id)
{
    return site->inventory->settings.number[id];
}

uint64_t *pl_device_counters(struct site *site, const struct device *device);
void pl_lane_init(struct lane *lane, const struct lane_ops *ops, struct site *site,
                  const struct device *device);

static inline enum reading pl_deliver_frame(const struct site *site, struct link *link,
                                            const struct frame *frame)
{
    return site->frame_handlers[frame->type < FRAME_TYPE_COUNT ? frame->type : 0](link, frame);
}

#endif

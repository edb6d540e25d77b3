/* The lane from a worker to itself: a private ring that a task reads, and memcpy for bulk. */
#include "transport/ring.h"

#include <stdlib.h>
#include <string.h>

enum { RING_SIZE = 64 * 1024, COPY_STEP = 1024 * 1024 };

struct self_lane {
    _Alignas(CACHE_LINE) uint8_t memory[RING_SIZE];
    struct lane lane;
    struct ring_writer writer;
    struct ring_reader reader;
    _Atomic uint64_t taken;
    uint64_t epoch;
    struct task read;
    bool awaited;
};

static const struct costs costs = {
    .latency = 100, .eager_kib = 100, .bulk_kib = 50, .payload_max = RING_PAYLOAD_MAX};

static struct self_lane *self_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct self_lane, lane);
}

static struct self_lane *self_of_outlet(struct outlet *outlet)
{
    return CONTAINER_OF(outlet, struct self_lane, writer.outlet);
}

static void read_ring(struct task *task)
{
    struct self_lane *self = CONTAINER_OF(task, struct self_lane, read);
    if (pl_ring_read(&self->reader, &self->lane) != READ_STOP && pl_ring_readable(&self->reader))
        pl_task_defer(&self->lane.site->loop, task);
    if (self->awaited) {
        self->awaited = false;
        self->lane.site->handlers->ready(&self->lane);
    }
}

static void commit(struct outlet *outlet, uint32_t type, uint64_t word, size_t size)
{
    struct self_lane *self = self_of_outlet(outlet);
    pl_ring_commit(&self->writer, type, word, size);
    self->lane.counters[LANE_SENT_BYTES] += pl_ring_span(size);
    pl_task_defer(&self->lane.site->loop, &self->read);
}

static void await(struct self_lane *self)
{
    self->awaited = true;
    pl_task_defer(&self->lane.site->loop, &self->read);
}

static bool reserve(struct outlet *outlet, size_t size)
{
    struct self_lane *self = self_of_outlet(outlet);
    uint64_t before = outlet->position;
    bool fits = pl_ring_reserve(&self->writer, size);
    self->lane.counters[LANE_SENT_BYTES] += outlet->position - before;
    if (!fits)
        await(self);
    return fits;
}

static uint64_t taken(struct outlet *outlet, uint64_t wanted)
{
    struct self_lane *self = self_of_outlet(outlet);
    if (self->reader.position < wanted)
        await(self);
    return self->reader.position;
}

static uint64_t epoch(struct lane *lane)
{
    return self_of(lane)->epoch;
}

static void revoke_epoch(struct lane *lane)
{
    self_of(lane)->epoch++;
}

static enum copy_state begin(struct lane *lane, struct copy *copy)
{
    return copy->epoch == epoch(lane) ? COPY_RUNNING : COPY_FAILED;
}

static enum copy_state pull(struct lane *lane, struct copy *copy)
{
    if (copy->epoch != epoch(lane))
        return COPY_FAILED;
    size_t size = pl_min(copy->size - copy->done, COPY_STEP);
    memmove(copy->local + copy->done, (const uint8_t *)(uintptr_t)copy->remote + copy->done, size);
    copy->done += size;
    lane->counters[LANE_DIRECT_BYTES] += size;
    return copy->done == copy->size ? COPY_DONE : COPY_RUNNING;
}

static bool end(struct lane *lane, struct copy *copy)
{
    (void)lane;
    return copy->done == copy->size;
}

static void close_lane(struct lane *lane)
{
    pl_task_cancel(&self_of(lane)->read);
    free(self_of(lane));
}

static const struct direct_ops direct_ops = {
    .epoch = epoch, .revoke = revoke_epoch, .begin = begin, .pull = pull, .end = end};

/* There is nobody to greet. */
static const struct lane_ops lane_ops = {.close = close_lane, .direct = &direct_ops};

static plait_status dial(struct transport *transport, const struct route *route, struct lane **lane)
{
    struct self_lane *self = aligned_alloc(CACHE_LINE, sizeof *self);
    if (!self)
        return pl_fail_memory("a ring");
    memset(self, 0, sizeof *self);
    pl_lane_init(&self->lane, &lane_ops, transport->site, route->device);
    pl_ring_writer_init(&self->writer, self->memory, RING_SIZE, &self->taken);
    pl_ring_reader_init(&self->reader, self->memory, RING_SIZE, &self->taken);
    pl_task_init(&self->read, read_ring);
    self->writer.outlet.commit = commit;
    self->writer.outlet.reserve = reserve;
    self->writer.outlet.taken = taken;
    self->lane.outlet = &self->writer.outlet;
    *lane = &self->lane;
    return PLAIT_OK;
}

static const char *judge(const struct inventory *inventory, enum distance distance,
                         struct route *route)
{
    route->device = pl_inventory_find(inventory, TRANSPORT_SELF);
    return distance == SAME_WORKER ? NULL : "the peer is another worker";
}

static plait_status discover(struct inventory *inventory)
{
    struct device *device = pl_inventory_add(inventory, &pl_self_transport, "memory", &costs);
    snprintf(device->detail, sizeof device->detail, "from a worker to itself");
    return PLAIT_OK;
}

static plait_status open_transport(struct site *site, struct transport **transport)
{
    *transport = malloc(sizeof **transport);
    if (!*transport)
        return pl_fail_memory("a transport");
    (*transport)->site = site;
    return PLAIT_OK;
}

static void close_transport(struct transport *transport)
{
    free(transport);
}

const struct transport_class pl_self_transport = {
    .name = "self",
    .id = TRANSPORT_SELF,
    .discover = discover,
    .open = open_transport,
    .close = close_transport,
    .judge = judge,
    .dial = dial,
};

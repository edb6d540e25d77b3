/* The memory lanes of bridge.h. A direct copy touches all of the local buffer but moves nothing, as
 * a damaged frame may name any place in this process. */
#include "fuzz/bridge.h"

#include "fuzz/fuzz.h"

enum { COPY_STEP = 4096 };

struct letter {
    struct list node;
    size_t size;
    uint8_t *greeting;
};

struct end {
    struct lane lane;
    struct end *other;
    struct list node, letters;
    enum { END_DIALED, END_OPEN, END_STARTED, END_FAILED, END_CLOSED, END_FINISHED } state;
    struct task finish;
    uint8_t *ring; /* which it writes */
    struct ring_writer writer;
    struct ring_reader reader;
    _Atomic uint64_t taken;
    uint64_t epoch, news;
    bool awaits;
};

struct pier {
    struct transport transport;
    struct poller poller;
    struct list node, ends;
};

static struct list piers = {&piers, &piers};

static const struct costs costs = {
    .latency = 300, .eager_kib = 270, .bulk_kib = 120, .payload_max = RING_PAYLOAD_MAX};

static struct end *end_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct end, lane);
}

static struct end *end_at(struct list *node)
{
    return CONTAINER_OF(node, struct end, node);
}

static struct end *end_behind(struct outlet *outlet)
{
    return CONTAINER_OF(outlet, struct end, writer.outlet);
}

static struct pier *find_pier(plait_id worker)
{
    LIST_EACH (node, &piers)
        if (CONTAINER_OF(node, struct pier, node)->transport.site->id == worker)
            return CONTAINER_OF(node, struct pier, node);
    return NULL;
}

int pl_shm_is_near(plait_id worker)
{
    return find_pier(worker) != NULL;
}

/* Writing. */

static void commit(struct outlet *outlet, uint32_t type, uint64_t word, size_t size)
{
    REQUIRE((ptrdiff_t)size < outlet->room, "a frame of %zu bytes has no room", size);
    pl_ring_commit(&end_behind(outlet)->writer, type, word, size);
}

static bool reserve(struct outlet *outlet, size_t size)
{
    bool fits = pl_ring_reserve(&end_behind(outlet)->writer, size);
    end_behind(outlet)->awaits |= !fits;
    return fits;
}

static uint64_t taken(struct outlet *outlet, uint64_t wanted)
{
    struct end *end = end_behind(outlet);
    end->awaits |= end->other->taken < wanted;
    return end->other->taken;
}

static void greet(struct lane *lane, const void *greeting, size_t size)
{
    struct letter *letter = uncleared(sizeof *letter);
    *letter = (struct letter){.size = size, .greeting = exact_copy(greeting, size)};
    pl_list_append(&end_of(lane)->other->letters, &letter->node);
}

/* Direct copies. */

static uint64_t epoch(struct lane *lane)
{
    return end_of(lane)->epoch;
}

static void revoke_epoch(struct lane *lane)
{
    end_of(lane)->epoch++;
}

static enum copy_state help(struct lane *lane, struct copy *copy)
{
    (void)lane;
    free(exact_copy(copy->local, copy->size));
    return one_in(2) ? COPY_DONE : COPY_WAITING;
}

static enum copy_state begin(struct lane *lane, struct copy *copy)
{
    (void)lane;
    copy->ticket = copy->size > COPY_STEP;
    return COPY_RUNNING;
}

static enum copy_state pull(struct lane *lane, struct copy *copy)
{
    if (copy->epoch != end_of(lane)->other->epoch)
        return COPY_FAILED;
    size_t size = pl_min(copy->size - copy->done, COPY_STEP);
    memset(copy->local + copy->done, 0, size);
    copy->done += size;
    return copy->done == copy->size ? COPY_DONE : COPY_RUNNING;
}

static bool end_copy(struct lane *lane, struct copy *copy)
{
    (void)lane;
    return copy->done == copy->size;
}

/* Reading. */

static void open_letter(struct end *end, bool is_read)
{
    struct letter *letter = CONTAINER_OF(pl_list_pop(&end->letters), struct letter, node);
    if (is_read)
        end->lane.site->handlers->greeting(&end->lane, letter->greeting, letter->size);
    free(letter->greeting);
    free(letter);
}

/* Does one thing, if there is one. */
static bool serve(struct end *end)
{
    const struct lane_handlers *handlers = end->lane.site->handlers;
    bool started = end->state == END_STARTED;
    if (end->state >= END_FAILED)
        return false;
    if (end->state == END_DIALED) {
        end->state = END_OPEN;
        handlers->accepted(&end->lane);
    } else if (started && !end->lane.muted && pl_ring_readable(&end->reader)) {
        pl_ring_read(&end->reader, &end->lane);
    } else if (started && end->awaits && end->news != end->other->taken) {
        end->news = end->other->taken;
        end->awaits = false;
        handlers->ready(&end->lane);
    } else if (!pl_list_empty(&end->letters)) {
        open_letter(end, true);
    } else if (end->other->state >= END_CLOSED) {
        end->state = END_FAILED;
        handlers->failed(&end->lane, PLAIT_ERR_PEER_LOST, "the peer's end was closed");
    } else {
        return false;
    }
    return true;
}

static unsigned poll_ends(struct poller *poller)
{
    unsigned count = 0;
    LIST_EACH (node, &CONTAINER_OF(poller, struct pier, poller)->ends)
        count += serve(end_at(node));
    return count;
}

static void tick(struct poller *poller)
{
    (void)poller;
}

/* Nothing has to be woken, since world.c gives every worker a turn in each round. */
static bool rest(struct poller *poller)
{
    (void)poller;
    return true;
}

/* A lane's life. */

static void free_end(struct end *end)
{
    while (!pl_list_empty(&end->letters))
        open_letter(end, false);
    free(end->ring);
    free(end);
}

static void finish(struct task *task)
{
    struct end *end = CONTAINER_OF(task, struct end, finish);
    pl_list_remove(&end->node);
    end->state = END_FINISHED;
    if (end->other->state == END_FINISHED) {
        free_end(end->other);
        free_end(end);
    }
}

static void start(struct lane *lane)
{
    end_of(lane)->state = END_STARTED;
}

static void close_lane(struct lane *lane)
{
    REQUIRE(end_of(lane)->state < END_CLOSED, "a lane is closed twice");
    end_of(lane)->state = END_CLOSED;
    pl_task_defer(&lane->site->loop, &end_of(lane)->finish);
}

static const struct direct_ops direct_ops = {epoch, revoke_epoch, help, begin, pull, end_copy};
static const struct lane_ops lane_ops = {
    .greet = greet, .start = start, .close = close_lane, .direct = &direct_ops};

static struct end *new_end(struct pier *pier)
{
    struct site *site = pier->transport.site;
    struct end *end = zeroed(sizeof *end);
    end->ring = zeroed(RING_SMALLEST);
    pl_lane_init(&end->lane, &lane_ops, site, pl_inventory_find(site->inventory, TRANSPORT_SHM));
    pl_list_init(&end->letters);
    pl_task_init(&end->finish, finish);
    pl_list_append(&pier->ends, &end->node);
    return end;
}

static void join(struct end *end, struct end *other)
{
    end->other = other;
    pl_ring_writer_init(&end->writer, end->ring, RING_SMALLEST, &other->taken);
    pl_ring_reader_init(&end->reader, other->ring, RING_SMALLEST, &end->taken);
    end->lane.outlet = &end->writer.outlet;
    end->writer.outlet.commit = commit;
    end->writer.outlet.reserve = reserve;
    end->writer.outlet.taken = taken;
}

static plait_status dial(struct transport *transport, const struct route *route, struct lane **lane)
{
    struct pier *far = find_pier(route->peer);
    if (!far)
        return FAIL(PLAIT_ERR_UNREACHABLE, "the worker is not there");
    struct end *own = new_end(CONTAINER_OF(transport, struct pier, transport));
    struct end *other = new_end(far);
    join(own, other);
    join(other, own);
    own->state = END_OPEN;
    *lane = &own->lane;
    return PLAIT_OK;
}

static const char *judge(const struct inventory *inventory, enum distance distance,
                         struct route *route)
{
    route->device = pl_inventory_find(inventory, TRANSPORT_SHM);
    return distance > SAME_NETWORK_STACK ? "the peer is elsewhere" : NULL;
}

static plait_status discover(struct inventory *inventory)
{
    pl_inventory_add(inventory, &pl_shm_transport, "memory", &costs);
    return PLAIT_OK;
}

static plait_status open_pier(struct site *site, struct transport **transport)
{
    struct pier *pier = zeroed(sizeof *pier);
    pier->transport.site = site;
    pier->poller = (struct poller){.poll = poll_ends, .tick = tick, .rest = rest};
    pl_list_init(&pier->ends);
    pl_list_append(&piers, &pier->node);
    pl_list_append(&site->loop.pollers, &pier->poller.node);
    *transport = &pier->transport;
    return PLAIT_OK;
}

static void close_pier(struct transport *transport)
{
    struct pier *pier = CONTAINER_OF(transport, struct pier, transport);
    while (!pl_list_empty(&pier->ends)) {
        struct end *end = end_at(pl_list_pop(&pier->ends));
        REQUIRE(end->state == END_DIALED, "a lane outlives its worker");
        finish(&end->finish);
    }
    pl_list_remove(&pier->poller.node);
    pl_list_remove(&pier->node);
    free(pier);
}

const struct transport_class pl_shm_transport = {.name = "shm",
                                                 .id = TRANSPORT_SHM,
                                                 .discover = discover,
                                                 .open = open_pier,
                                                 .close = close_pier,
                                                 .judge = judge,
                                                 .dial = dial};

/* Damage. */

struct lane *bridge_lane(const struct site *site)
{
    struct pier *pier = find_pier(site->id);
    if (pier)
        LIST_EACH (node, &pier->ends)
            if (end_at(node)->state == END_OPEN || end_at(node)->state == END_STARTED)
                return &end_at(node)->lane;
    return NULL;
}

void bridge_publish(struct lane *lane, uint32_t label)
{
    *pl_ring_label(lane->outlet->body - FRAME_HEADER) = end_of(lane)->writer.lap | label;
}

void bridge_overstate(struct lane *lane, uint64_t excess)
{
    end_of(lane)->taken += excess;
}

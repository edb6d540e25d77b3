/* Writing frames to a shared-memory lane, and sizing its ring. Rings start small, since a host with
 * 128 workers has 16,256 of them. One that makes its writer wait, or carries long records, doubles
 * within the worker's budget, which it takes from rings that have gone quiet if need be. */
#include "transport/shm/shm.h"

/* A reader polls the next line, and its processor prefetches some way ahead, once. So lines are
 * best claimed late, but not at once. */
enum { BATCH = 16 * CACHE_LINE, AHEAD = 8 * CACHE_LINE };
/* Libc copies longer records by string moves, which fill lines without reading them. In a stream,
 * fetching those lines first takes half as long again. */
enum { STRING_MOVE_MIN = 2 * 1024 + CACHE_LINE, CLAIMED_RECORD_MIN = 3 * 1024 };

static struct shm_lane *lane_of(struct outlet *outlet)
{
    return CONTAINER_OF(outlet, struct shm_lane, writer.outlet);
}

/* Takes free lines into this core's cache by writing to them. On some processors a prefetch leaves
 * the reader its copy, and the record's own stores then wait for that to go. */
static void claim(uint8_t *lines, ptrdiff_t from, ptrdiff_t to)
{
    for (ptrdiff_t at = from; at < to; at += CACHE_LINE)
        atomic_store_explicit(pl_ring_label(lines + at), 0, memory_order_relaxed);
}

/* Fetches the lines for the next messages, which are taken to be like this one, while it travels.
 */
static OUT_OF_LINE void look_ahead(struct shm_lane *lane, size_t size, bool more)
{
    if (more) {
        lane->begun += pl_ring_span(size);
        return;
    }
    size = pl_min(size + lane->begun, RING_SMALLEST);
    lane->begun = 0;
    struct outlet *outlet = &lane->writer.outlet;
    uint8_t *next = outlet->body - FRAME_HEADER;
    ptrdiff_t span = (ptrdiff_t)pl_ring_span(size);
    bool answers = lane->reader.position != lane->heard;
    lane->heard = lane->reader.position;
    if (span == CACHE_LINE) {
        /* The misses of a batch overlap. One at a time, they would set the rate. */
        claim(next, RING_NEAR, outlet->room < RING_NEAR + BATCH ? outlet->room : RING_NEAR + BATCH);
        lane->look_ahead_at = outlet->position + BATCH;
    } else if (span > CLAIMED_RECORD_MIN && answers) {
        /* The peer has the turn, so there is time for all of the next. */
        uint8_t *record = pl_ring_foresee(&lane->writer, size);
        if (record)
            claim(record, record == next ? CACHE_LINE : 0, span);
    } else if (span <= STRING_MOVE_MIN || answers) {
        ptrdiff_t ahead = span < AHEAD ? AHEAD : span;
        for (ptrdiff_t at = ahead - span + CACHE_LINE; at <= ahead && at < outlet->room;
             at += CACHE_LINE)
            pl_prefetch_to_write(next + at);
    }
}

static void commit(struct outlet *outlet, uint32_t type, uint64_t word, size_t size)
{
    struct shm_lane *lane = lane_of(outlet);
    pl_ring_commit(&lane->writer, type, word, size);
    lane->lane.counters[LANE_SENT_BYTES] += pl_ring_span(size);
    pl_shm_notify(lane, false);
    if (UNLIKELY(outlet->position >= lane->look_ahead_at))
        look_ahead(lane, size, type & FRAME_MORE);
}

static bool reserve(struct outlet *outlet, size_t size)
{
    struct shm_lane *lane = lane_of(outlet);
    uint64_t before = outlet->position;
    bool fits = pl_ring_reserve(&lane->writer, size);
    if (outlet->position != before) {
        lane->lane.counters[LANE_SENT_BYTES] += outlet->position - before;
        pl_shm_notify(lane, false);
    }
    if (!fits)
        pl_shm_await(lane, size <= MILESTONE / 2 ? AWAIT_MILESTONE : AWAIT_ANY);
    return fits;
}

static uint64_t taken(struct outlet *outlet, uint64_t wanted)
{
    struct shm_lane *lane = lane_of(outlet);
    uint64_t position = pl_ring_taken(&lane->writer);
    if (position < wanted)
        pl_shm_await(lane, AWAIT_ANY);
    return position;
}

static void return_growth(struct shm_lane *lane)
{
    lane->shm->growth -= lane->writer.capacity - RING_SMALLEST;
    lane->writer.capacity = RING_SMALLEST;
    pl_list_remove(&lane->grown_node);
}

/* The ring is empty. The line at the writer's offset keeps its page, for the wrap record. */
static void shrink(struct shm_lane *lane)
{
    uint8_t *base = lane->writer.base;
    size_t offset = pl_ring_offset(&lane->writer);
    pl_segment_release(base + RING_SMALLEST, base + offset);
    pl_segment_release(base + pl_max(offset + RING_SPARE, RING_SMALLEST), base + RING_LARGEST);
    lane->writer.outlet.room = 0;
    return_growth(lane);
}

/* Shrinks the rings that have not been written to since the search of an earlier tick. */
static void reclaim(struct shm *shm)
{
    uint64_t tick = shm->transport.site->loop.tick;
    if (tick == shm->tick_at_search)
        return;
    shm->tick_at_search = tick;
    LIST_EACH (node, &shm->grown) {
        struct shm_lane *lane = CONTAINER_OF(node, struct shm_lane, grown_node);
        uint64_t position = lane->writer.outlet.position;
        if (position == lane->position_at_search && position == pl_ring_taken(&lane->writer))
            shrink(lane);
        lane->position_at_search = position;
    }
}

static bool may_grow(struct ring_writer *writer)
{
    struct shm_lane *lane = lane_of(&writer->outlet);
    struct shm *shm = lane->shm;
    uint64_t budget = pl_setting(lane->lane.site, SETTING_SHM_BUDGET);
    if (writer->capacity == RING_LARGEST)
        return false;
    if (shm->growth + writer->capacity > budget) {
        lane->position_at_search = 0; /* it must not shrink under its own writer */
        reclaim(shm);
    }
    if (shm->growth + writer->capacity > budget)
        return false;
    shm->growth += writer->capacity;
    if (!pl_list_linked(&lane->grown_node))
        pl_list_append(&shm->grown, &lane->grown_node);
    return true;
}

int pl_shm_attach(struct shm_lane *lane, int segment_file)
{
    int result = pl_segment_map(segment_file, sizeof(struct segment), (void **)&lane->segment);
    if (result < 0)
        return result;
    struct segment *segment = lane->segment;
    size_t own = lane->dialed ? 0 : 1;
    lane->mine = &segment->sides[own];
    lane->theirs = &segment->sides[1 - own];
    pl_ring_reader_init(&lane->reader, segment->rings[1 - own], RING_LARGEST, &lane->mine->taken);
    pl_ring_writer_init(&lane->writer, segment->rings[own], RING_SMALLEST, &lane->theirs->taken);
    lane->writer.may_grow = may_grow;
    lane->writer.outlet.commit = commit;
    lane->writer.outlet.reserve = reserve;
    lane->writer.outlet.taken = taken;
    lane->lane.outlet = &lane->writer.outlet;
    return 0;
}

void pl_shm_detach(struct shm_lane *lane)
{
    if (pl_list_linked(&lane->grown_node))
        return_growth(lane);
    pl_shm_drop_views(lane);
    pl_segment_unmap(lane->segment, sizeof *lane->segment);
}

/* Finding room in a ring, and reading from one. */
#include "transport/ring.h"

/* One read ends after this many bytes of records, so that other lanes and the caller get a turn. */
enum { READ_BUDGET = 64 * 1024, SMALL_RECORD_COST = 256 };

_Static_assert(FRAME_HEADER + RING_PAYLOAD_MAX + FRAME_EXTRA_MAX + RING_SPARE <= RING_SMALLEST,
               "every frame fits in an empty ring");

static uint64_t lap_after(uint64_t lap)
{
    const uint64_t one = UINT64_C(1) << 32;
    return lap + one ? lap + one : one;
}

void pl_ring_writer_init(struct ring_writer *writer, uint8_t *base, size_t capacity,
                         const _Atomic uint64_t *taken)
{
    *writer = (struct ring_writer){.lap = lap_after(0), .capacity = capacity, .taken = taken};
    writer->base = base;
    writer->outlet.body = base + FRAME_HEADER;
}

/* Sets the room, given that all from the writer's offset up to `limit` is free. */
static bool fits_before(struct ring_writer *writer, uint64_t limit, size_t size)
{
    size_t free_end = pl_min(limit, writer->capacity) & ~(size_t)(CACHE_LINE - 1);
    writer->outlet.room =
        (ptrdiff_t)free_end - (ptrdiff_t)pl_ring_offset(writer) - RING_SPARE - FRAME_HEADER + 1;
    return (ptrdiff_t)size < writer->outlet.room;
}

static void wrap(struct ring_writer *writer)
{
    struct outlet *outlet = &writer->outlet;
    pl_ring_disarm(writer->base, lap_after(writer->lap));
    atomic_store_explicit(pl_ring_label(outlet->body - FRAME_HEADER),
                          (uint64_t)RING_WRAP << 24 | writer->lap, memory_order_release);
    writer->lap = lap_after(writer->lap);
    outlet->body = writer->base + FRAME_HEADER;
    outlet->position += CACHE_LINE;
    writer->previous_lap_start = writer->lap_start;
    writer->lap_start = outlet->position;
    writer->squeezed = false;
}

/* The reader's position comes from another process. Whatever it is, `fits_before` keeps the writer
 * within its capacity. */
bool pl_ring_reserve(struct ring_writer *writer, size_t size)
{
    uint64_t taken = pl_ring_taken(writer);
    if (taken >= writer->lap_start) {
        if (fits_before(writer, writer->capacity, size))
            return true;
        uint64_t free_at_start = taken - writer->lap_start;
        bool tight = writer->squeezed || free_at_start < pl_ring_span(size) + RING_SPARE ||
                     free_at_start < writer->capacity / 2 || size > RING_SMALLEST / 4;
        if (tight && writer->may_grow && writer->may_grow(writer)) {
            writer->capacity *= 2;
            writer->squeezed = false;
            if (fits_before(writer, writer->capacity, size))
                return true;
        }
        if (free_at_start < RING_SPARE)
            return false;
        wrap(writer);
    }
    if (fits_before(writer, taken - writer->previous_lap_start, size))
        return true;
    writer->squeezed = true;
    return false;
}

uint8_t *pl_ring_foresee(struct ring_writer *writer, size_t size)
{
    uint8_t *next = writer->outlet.body - FRAME_HEADER;
    if ((ptrdiff_t)size < writer->outlet.room)
        return next;
    uint64_t taken = pl_ring_taken(writer);
    if (taken < writer->lap_start)
        return fits_before(writer, taken - writer->previous_lap_start, size) ? next : NULL;
    if (fits_before(writer, writer->capacity, size))
        return next;
    size_t free_at_start = pl_min(taken - writer->lap_start, pl_ring_offset(writer));
    return free_at_start >= pl_ring_span(size) ? writer->base : NULL;
}

void pl_ring_reader_init(struct ring_reader *reader, const uint8_t *base, size_t size,
                         _Atomic uint64_t *taken)
{
    *reader = (struct ring_reader){
        .next = base, .lap = lap_after(0), .base = base, .end = base + size, .taken = taken};
}

enum reading pl_ring_read(struct ring_reader *reader, struct lane *lane)
{
    enum reading reading = lane->muted ? READ_STOP : READ_ON;
    uint64_t start = reader->position;
    for (size_t spent = 0; reading == READ_ON && spent < READ_BUDGET; spent += SMALL_RECORD_COST) {
        const uint8_t *record = reader->next;
        uint64_t label = atomic_load_explicit(pl_ring_label(record), memory_order_acquire);
        uint32_t type = (uint32_t)label >> 24;
        if (!pl_ring_is_record(label, reader->lap))
            break;
        if (UNLIKELY(type == RING_WRAP)) {
            reader->lap = lap_after(reader->lap);
            reader->next = reader->base;
            reader->position += CACHE_LINE;
            continue;
        }
        struct frame frame = {
            .word = atomic_load_explicit(pl_ring_label(record) + 1, memory_order_relaxed),
            .body = record + FRAME_HEADER,
            .size = label & 0xffffff,
            .type = type};
        size_t span = pl_ring_span(frame.size);
        if (UNLIKELY(span >= (size_t)(reader->end - record))) {
            lane->site->handlers->failed(lane, PLAIT_ERR_PROTOCOL, "a ring record is too long");
            reading = READ_STOP;
            break;
        }

        /* The misses of a short record overlap its matching. A long one's would only queue. */
        for (size_t at = CACHE_LINE; UNLIKELY(at < span) && span <= 2 * KIB; at += CACHE_LINE)
            __builtin_prefetch(record + at);
        reading = pl_deliver_frame(lane->site, lane->link, &frame);
        reader->next += span;
        reader->position += span;
        if (span > KIB) {
            /* The writer can refill this much while the next record is being copied. */
            atomic_store_explicit(reader->taken, reader->position, memory_order_release);
            spent += span;
        }
    }
    atomic_store_explicit(reader->taken, reader->position, memory_order_release);
    lane->counters[LANE_RECEIVED_BYTES] += reader->position - start;
    if (UNLIKELY(reading == READ_STOP))
        lane->muted = true;
    return reading;
}

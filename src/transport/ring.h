/* A ring of frames with one writer and one reader, which may be different processes.
 *
 * A record is a frame padded to whole cache lines. Its first word is the label:
 *
 *     size:24  type:8  lap:32
 *
 * The reader takes a label for a record when it has the number of the lap that the reader is in.
 * The writer publishes a record by one release store of the label, which pairs with the reader's
 * acquire load; so a writer that dies in mid-record blocks nobody. The reader gives space back by a
 * release store of its position, which pairs with the writer's acquire load.
 *
 * Before it publishes, the writer looks at the line that the reader will turn to next, and clears
 * it if old payload there would pass for a label. Clearing it always would be simpler, but writing
 * to a line just before the reader polls it costs a third more latency.
 *
 * The writer alone decides where the ring ends, by writing a wrap record there. So it can use more
 * or less of the mapped area without the reader's knowing. */
#ifndef PLAIT_TRANSPORT_RING_H
#define PLAIT_TRANSPORT_RING_H

#include "transport/transport.h"

#include <stdatomic.h>

enum {
    RING_PAYLOAD_MAX = 8 * 1024 + 256, /* 8 KiB, and a header of the program's */
    RING_SMALLEST = 16 * 1024,
    RING_SPARE = CACHE_LINE, /* kept free after a record, for the next label */
    RING_WRAP = 0xff         /* a record type that no frame has */
};

struct ring_writer {
    struct outlet outlet; /* its body lies FRAME_HEADER bytes into the next record */
    uint64_t lap;         /* in a label's place; never 0, which fresh memory has */
    uint8_t *base;
    size_t capacity;
    uint64_t lap_start, previous_lap_start; /* the positions at which offset 0 was reached */
    const _Atomic uint64_t *taken;
    bool squeezed; /* it has had to wait for the reader in this lap */
    /* Asked whether the capacity may double. NULL stands for no. */
    bool (*may_grow)(struct ring_writer *writer);
};

struct ring_reader {
    const uint8_t *next;
    uint64_t lap;
    const uint8_t *base, *end;
    uint64_t position;
    _Atomic uint64_t *taken;
};

/* The memory is zeroed and aligned to a cache line. The caller sets the outlet's functions. */
void pl_ring_writer_init(struct ring_writer *writer, uint8_t *base, size_t capacity,
                         const _Atomic uint64_t *taken);
/* May publish a wrap record, even when it fails. */
bool pl_ring_reserve(struct ring_writer *writer, size_t size);
/* Where a record with such a body would go, if that is free now. It publishes nothing. */
uint8_t *pl_ring_foresee(struct ring_writer *writer, size_t size);

static inline size_t pl_ring_offset(const struct ring_writer *writer)
{
    return (size_t)(writer->outlet.body - writer->base) - FRAME_HEADER;
}

static inline uint64_t pl_ring_taken(const struct ring_writer *writer)
{
    return atomic_load_explicit(writer->taken, memory_order_acquire);
}

static inline _Atomic uint64_t *pl_ring_label(const uint8_t *record)
{
    return pl_unconst(record);
}

static inline size_t pl_ring_span(size_t size)
{
    return pl_round_up(FRAME_HEADER + size, CACHE_LINE);
}

static inline bool pl_ring_is_record(uint64_t label, uint64_t lap)
{
    return (label ^ lap) >> 32 == 0;
}

static inline void pl_ring_disarm(uint8_t *line, uint64_t lap)
{
    uint64_t old = atomic_load_explicit(pl_ring_label(line), memory_order_relaxed);
    if (UNLIKELY(pl_ring_is_record(old, lap)))
        atomic_store_explicit(pl_ring_label(line), 0, memory_order_relaxed);
}

static inline void pl_ring_commit(struct ring_writer *writer, uint32_t type, uint64_t word,
                                  size_t size)
{
    struct outlet *outlet = &writer->outlet;
    uint8_t *record = outlet->body - FRAME_HEADER;
    size_t span = pl_ring_span(size);
    pl_ring_disarm(record + span, writer->lap);
    atomic_store_explicit(pl_ring_label(record) + 1, word, memory_order_relaxed);
    atomic_store_explicit(pl_ring_label(record), size | (type & 0xff) << 24 | writer->lap,
                          memory_order_release);
    outlet->body += span;
    outlet->room -= (ptrdiff_t)span;
    outlet->position += span;
}

void pl_ring_reader_init(struct ring_reader *reader, const uint8_t *base, size_t size,
                         _Atomic uint64_t *taken);

static inline bool pl_ring_readable(const struct ring_reader *reader)
{
    return pl_ring_is_record(
        atomic_load_explicit(pl_ring_label(reader->next), memory_order_relaxed), reader->lap);
}

/* Hands a bounded number of frames to the lane's link. READ_STOP: the link has failed, or the ring
 * is damaged and the lane's `failed` handler has been called. */
enum reading pl_ring_read(struct ring_reader *reader, struct lane *lane);

#endif

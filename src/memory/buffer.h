/* A caller's buffer of any layout, as a sequence of bytes that is read or written once, in order.
 *
 * A device's buffer always has a layout, which keeps it off every path that touches `data`. If it
 * is contiguous, that is pl_flat_layout, and it may be read and written in any order. */
#ifndef PLAIT_MEMORY_BUFFER_H
#define PLAIT_MEMORY_BUFFER_H

#include "base/bytes.h"
#include "memory/kind.h"

#include <plait/buffer.h>
#include <plait/status.h>

struct buffer {
    uint8_t *data; /* NULL if it has a layout */
    size_t size;
    const plait_layout *layout;
    /* Set only if it has a layout. */
    size_t start; /* where in the layout offset 0 is */
    union {
        size_t piece;      /* the iov entry that was reached last, */
        const char *cause; /* or why a device has failed */
    };
    size_t piece_offset; /* where that entry starts */
    uint8_t memory;      /* a plait_memory */
    bool failed;         /* in `unpack`, or in a device's copy */
    bool is_region;      /* so its peer has to hear of that */
    bool in_turn;        /* its pieces may overlap, so each copy is waited for */
};

/* The whole address space as one piece, so that `start` is an address. */
extern const plait_layout pl_flat_layout;

static inline bool pl_buffer_is_plain(plait_buffer given)
{
    return given.size <= PTRDIFF_MAX && (given.data || given.size == 0);
}

static inline void pl_buffer_open_plain(struct buffer *buffer, plait_buffer given)
{
    buffer->data = given.data;
    buffer->size = given.size;
    buffer->layout = NULL;
}

/* Takes what plait_bytes_in has stated out of a size. One with an unknown mark stays too large. */
static inline plait_memory pl_buffer_unmark(plait_buffer *given)
{
    size_t memory = (given->size >> PLAIT_BUFFER_MEMORY_SHIFT) - 0x80;
    if (memory == PLAIT_MEMORY_UNSTATED || memory >= KINDS_MAX)
        return PLAIT_MEMORY_UNSTATED;
    given->size &= ((size_t)1 << PLAIT_BUFFER_MEMORY_SHIFT) - 1;
    return (plait_memory)memory;
}

/* `memory` has been resolved. */
static inline void pl_buffer_open_in(struct buffer *buffer, plait_memory memory, plait_buffer given)
{
    if (LIKELY(memory == PLAIT_MEMORY_HOST) || given.size == 0)
        pl_buffer_open_plain(buffer, given);
    else
        *buffer = (struct buffer){.size = given.size,
                                  .layout = &pl_flat_layout,
                                  .start = (uintptr_t)given.data,
                                  .memory = (uint8_t)memory};
}

plait_status pl_buffer_open_other(struct buffer *buffer, plait_buffer given, bool sends,
                                  bool detects);

/* Checks a caller's buffer for sending or for receiving. See pl_kind_resolve for `detects`. */
static inline plait_status pl_buffer_open(struct buffer *buffer, plait_buffer given, bool sends,
                                          bool detects)
{
    if (UNLIKELY(!pl_buffer_is_plain(given) || detects))
        return pl_buffer_open_other(buffer, given, sends, detects);
    pl_buffer_open_plain(buffer, given);
    return PLAIT_OK;
}

/* NULL for host memory. */
static inline const struct kind *pl_buffer_kind(const struct buffer *buffer)
{
    return UNLIKELY(buffer->layout) ? pl_kind((plait_memory)buffer->memory) : NULL;
}

/* Where a contiguous buffer of any kind is, and otherwise NULL. */
static inline uint8_t *pl_buffer_start(const struct buffer *buffer)
{
    return buffer->layout == &pl_flat_layout ? (uint8_t *)buffer->start : buffer->data;
}

/* An address in a buffer that has a layout and is not packed, or NULL if it is empty. */
const void *pl_buffer_near(const struct buffer *buffer);

/* Copies between such a buffer and `other`. A device's copies are only started, if there is a
 * copier. After a failure nothing is copied. */
void pl_buffer_copy(struct buffer *buffer, size_t offset, uint8_t *other, size_t size,
                    enum direction direction, struct copier *copier);
void pl_buffer_fail(struct buffer *buffer, const char *cause);

/* These two wait for a device. */
size_t pl_buffer_gather(struct buffer *buffer, size_t offset, uint8_t *to, size_t size);
void pl_buffer_scatter(struct buffer *buffer, size_t offset, const uint8_t *from, size_t size);

/* Returns how many bytes it read. Only `pack` gives fewer than `size`, and a failure none. */
static inline size_t pl_buffer_read(struct buffer *buffer, size_t offset, uint8_t *to, size_t size)
{
    if (UNLIKELY(buffer->layout))
        return pl_buffer_gather(buffer, offset, to, size);
    if (size > 0)
        pl_copy(to, buffer->data + offset, size);
    return size;
}

/* Drops what lies past the buffer's end. */
static inline void pl_buffer_write(struct buffer *buffer, size_t offset, const uint8_t *from,
                                   size_t size)
{
    if (offset >= buffer->size)
        return;
    size = pl_min(size, buffer->size - offset);
    if (UNLIKELY(buffer->layout))
        pl_buffer_scatter(buffer, offset, from, size);
    else
        pl_copy(buffer->data + offset, from, size);
}

/* Makes the buffer start after bytes that have been written. */
static inline void pl_buffer_skip(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (buffer->layout)
        buffer->start += size;
    else
        buffer->data += size;
}

/* The pieces of a buffer that is contiguous, or a whole iov in host memory. Otherwise NULL. */
static inline const struct iovec *pl_buffer_pieces(const struct buffer *buffer, struct iovec *one,
                                                   size_t *count)
{
    const plait_layout *layout = buffer->layout;
    *one = (struct iovec){pl_buffer_start(buffer), buffer->size};
    *count = 1;
    if (!layout || layout == &pl_flat_layout)
        return one;
    *count = layout->count;
    return layout->kind == PLAIT_LAYOUT_IOV && buffer->start == 0 && !pl_buffer_kind(buffer)
               ? layout->iov
               : NULL;
}

static inline bool pl_buffer_failed(const struct buffer *buffer)
{
    return buffer->layout && buffer->failed;
}

/* The error of a buffer that could not be read or written. */
static inline plait_status pl_buffer_error(const struct buffer *buffer)
{
    return pl_buffer_kind(buffer) ? PLAIT_ERR_DEVICE : PLAIT_ERR_CALLBACK;
}

/* Words for that. */
static inline const char *pl_buffer_cause(const struct buffer *buffer)
{
    return pl_buffer_kind(buffer) ? buffer->cause : "the pack or unpack callback failed";
}

#endif

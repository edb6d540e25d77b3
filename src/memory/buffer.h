/* A caller's buffer of any layout, as a sequence of bytes that is read or written once, in order.
 */
#ifndef PLAIT_MEMORY_BUFFER_H
#define PLAIT_MEMORY_BUFFER_H

#include "base/bytes.h"

#include <plait/buffer.h>
#include <plait/status.h>

struct buffer {
    uint8_t *data; /* NULL if it has a layout */
    size_t size;
    const plait_layout *layout;
    /* Set only if it has a layout. */
    size_t start;               /* where in the layout offset 0 is */
    size_t piece, piece_offset; /* the iov entry that was reached last, and where that starts */
    bool failed;                /* in `unpack` */
};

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

plait_status pl_buffer_open_other(struct buffer *buffer, plait_buffer given, bool sends);

/* Checks a caller's buffer for sending or for receiving. */
static inline plait_status pl_buffer_open(struct buffer *buffer, plait_buffer given, bool sends)
{
    if (UNLIKELY(!pl_buffer_is_plain(given)))
        return pl_buffer_open_other(buffer, given, sends);
    pl_buffer_open_plain(buffer, given);
    return PLAIT_OK;
}

size_t pl_buffer_gather(struct buffer *buffer, size_t offset, uint8_t *to, size_t size);
void pl_buffer_scatter(struct buffer *buffer, size_t offset, const uint8_t *from, size_t size);

/* Returns how many bytes it read. Only `pack` gives fewer than `size`, and none if it has failed.
 */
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
        pl_buffer_scatter(buffer, buffer->start + offset, from, size);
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

/* The pieces of a buffer that is contiguous, or a whole iov. Otherwise NULL. */
static inline const struct iovec *pl_buffer_pieces(const struct buffer *buffer, struct iovec *one,
                                                   size_t *count)
{
    const plait_layout *layout = buffer->layout;
    *one = (struct iovec){buffer->data, buffer->size};
    *count = layout ? layout->count : 1;
    return !layout                                                  ? one
           : layout->kind == PLAIT_LAYOUT_IOV && buffer->start == 0 ? layout->iov
                                                                    : NULL;
}

static inline bool pl_buffer_failed(const struct buffer *buffer)
{
    return buffer->layout && buffer->failed;
}

#endif

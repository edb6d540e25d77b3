/* Checking layouts, and copying through them. */
#include "memory/buffer.h"

#include "base/error.h"
#include "base/options.h"

static plait_status refuse(const char *fault)
{
    return FAIL(PLAIT_ERR_INVALID, "the buffer's layout %s", fault);
}

static plait_status measure_iov(const plait_layout *layout, size_t *size)
{
    if (!layout->iov && layout->count > 0)
        return refuse("has a count, but its iov is NULL");
    for (size_t i = 0; i < layout->count; i++) {
        const struct iovec *piece = &layout->iov[i];
        if (!piece->iov_base && piece->iov_len > 0)
            return FAIL(PLAIT_ERR_INVALID, "piece %zu of the buffer has a length, but is at NULL",
                        i);
        if (__builtin_add_overflow(*size, piece->iov_len, size))
            return refuse("is larger than any memory");
    }
    return PLAIT_OK;
}

static plait_status measure_strided(const plait_layout *layout, bool sends, size_t *size)
{
    ptrdiff_t reach;
    if (__builtin_mul_overflow(layout->count, layout->block, size) ||
        __builtin_mul_overflow(layout->count, layout->stride, &reach))
        return refuse("is larger than any memory");
    if (*size > 0 && !layout->base)
        return refuse("has blocks, but its base is NULL");
    size_t distance = layout->stride < 0 ? -(size_t)layout->stride : (size_t)layout->stride;
    if (!sends && layout->count > 1 && distance < layout->block)
        return refuse(
            "has blocks that overlap, and so cannot be received into; the stride runs from "
            "the start of one block to the start of the next");
    return PLAIT_OK;
}

static plait_status measure(const plait_layout *layout, bool sends, size_t *size)
{
    plait_layout known;
    plait_status status = pl_read_options(layout, &known, sizeof known, "plait_layout");
    if (status != PLAIT_OK)
        return status;
    if (layout->size < sizeof known)
        return refuse("has too small a size; set it to sizeof(plait_layout)");
    switch (layout->kind) {
    case PLAIT_LAYOUT_IOV:
        return measure_iov(layout, size);
    case PLAIT_LAYOUT_STRIDED:
        return measure_strided(layout, sends, size);
    case PLAIT_LAYOUT_PACKED:
        *size = layout->count;
        if (sends ? !layout->pack : !layout->unpack)
            return refuse(sends ? "has no pack callback" : "has no unpack callback");
        return PLAIT_OK;
    }
    return refuse("has a kind that is none of PLAIT_LAYOUT_IOV, _STRIDED and _PACKED");
}

plait_status pl_buffer_open_other(struct buffer *buffer, plait_buffer given, bool sends)
{
    if (given.size <= PTRDIFF_MAX)
        return FAIL(PLAIT_ERR_INVALID, "the buffer has a size of %zu, but its data is NULL",
                    given.size);
    if (given.size != PLAIT_BUFFER_LAID_OUT)
        return FAIL(PLAIT_ERR_INVALID, "the buffer's size, %zu, is larger than any memory",
                    given.size);
    if (!given.data)
        return refuse("is NULL");
    *buffer = (struct buffer){.layout = given.data};
    plait_status status = measure(buffer->layout, sends, &buffer->size);
    return status == PLAIT_OK && buffer->size > PTRDIFF_MAX ? refuse("is larger than any memory")
                                                            : status;
}

/* The contiguous bytes from `offset` on, which is inside the buffer and never goes back. */
static struct iovec run_at(struct buffer *buffer, size_t offset)
{
    const plait_layout *layout = buffer->layout;
    bool strided = layout->kind == PLAIT_LAYOUT_STRIDED;
    for (;; buffer->piece++) {
        size_t size = strided ? layout->block : layout->iov[buffer->piece].iov_len;
        size_t skip = offset - buffer->piece_offset;
        if (skip < size) {
            uint8_t *start =
                strided ? (uint8_t *)layout->base + (ptrdiff_t)buffer->piece * layout->stride
                        : layout->iov[buffer->piece].iov_base;
            return (struct iovec){start + skip, size - skip};
        }
        buffer->piece_offset += size;
    }
}

static size_t pack(const plait_layout *layout, size_t offset, uint8_t *to, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t part = layout->pack(layout->user_data, offset + done, to + done, size - done);
        if (part > size - done)
            return 0;
        if (part == 0)
            break;
        done += part;
    }
    return done;
}

size_t pl_buffer_gather(struct buffer *buffer, size_t offset, uint8_t *to, size_t size)
{
    if (buffer->layout->kind == PLAIT_LAYOUT_PACKED)
        return pack(buffer->layout, offset, to, size);
    for (size_t done = 0; done < size;) {
        struct iovec run = run_at(buffer, offset + done);
        size_t part = pl_min(run.iov_len, size - done);
        pl_copy(to + done, run.iov_base, part);
        done += part;
    }
    return size;
}

void pl_buffer_scatter(struct buffer *buffer, size_t offset, const uint8_t *from, size_t size)
{
    const plait_layout *layout = buffer->layout;
    if (layout->kind == PLAIT_LAYOUT_PACKED) {
        if (!buffer->failed && size > 0)
            buffer->failed = layout->unpack(layout->user_data, offset, from, size) != 0;
        return;
    }
    for (size_t done = 0; done < size;) {
        struct iovec run = run_at(buffer, offset + done);
        size_t part = pl_min(run.iov_len, size - done);
        pl_copy(run.iov_base, from + done, part);
        done += part;
    }
}

/* Checking layouts, and copying through them. */
#include "memory/buffer.h"

#include "base/error.h"
#include "base/options.h"

const plait_layout pl_flat_layout;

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
    if (layout->struct_size < sizeof known)
        return refuse("has too small a struct_size; set it to sizeof(plait_layout)");
    if (layout->reserved != 0)
        return refuse("has a reserved field that is not 0");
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

const void *pl_buffer_near(const struct buffer *buffer)
{
    const plait_layout *layout = buffer->layout;
    if (layout->kind != PLAIT_LAYOUT_IOV)
        return layout == &pl_flat_layout ? pl_buffer_start(buffer) : layout->base;
    for (size_t i = 0; i < layout->count; i++)
        if (layout->iov[i].iov_len > 0)
            return layout->iov[i].iov_base;
    return NULL;
}

static plait_status find_memory(struct buffer *buffer, bool detects)
{
    const plait_layout *layout = buffer->layout;
    plait_memory memory = layout->memory;
    if (layout->kind == PLAIT_LAYOUT_PACKED)
        return memory > PLAIT_MEMORY_HOST ? refuse("is packed, and so has to be in host memory")
                                          : PLAIT_OK;
    detects &= memory == PLAIT_MEMORY_UNSTATED && buffer->size > 0;
    plait_status status = pl_kind_resolve(&memory, pl_buffer_near(buffer), detects);
    buffer->memory = (uint8_t)memory;
    for (size_t i = 1; detects && layout->kind == PLAIT_LAYOUT_IOV && i < layout->count; i++)
        if (layout->iov[i].iov_len > 0 && pl_kind_detect(layout->iov[i].iov_base) != memory)
            return refuse("has pieces in different kinds of memory; send them one by one");
    return status;
}

static plait_status open_layout(struct buffer *buffer, const plait_layout *layout, bool sends,
                                bool detects)
{
    if (!layout)
        return refuse("is NULL");
    *buffer = (struct buffer){.layout = layout};
    plait_status status = measure(layout, sends, &buffer->size);
    if (status != PLAIT_OK)
        return status;
    return buffer->size > PTRDIFF_MAX ? refuse("is larger than any memory")
                                      : find_memory(buffer, detects);
}

plait_status pl_buffer_open_other(struct buffer *buffer, plait_buffer given, bool sends,
                                  bool detects)
{
    if (given.size == PLAIT_BUFFER_LAID_OUT)
        return open_layout(buffer, given.data, sends, detects);
    plait_memory memory = pl_buffer_unmark(&given);
    if (given.size > PTRDIFF_MAX)
        return FAIL(PLAIT_ERR_INVALID,
                    "the buffer's size, %zu, is larger than any memory, or it is stated to be of a "
                    "kind that is no plait_memory",
                    given.size);
    if (!pl_buffer_is_plain(given))
        return FAIL(PLAIT_ERR_INVALID, "the buffer has a size of %zu, but its data is NULL",
                    given.size);
    plait_status status = pl_kind_resolve(&memory, given.data, detects && given.size > 0);
    pl_buffer_open_in(buffer, memory, given);
    return status;
}

/* The contiguous bytes from `offset` on, which is inside the layout and never goes back. */
static struct iovec run_at(struct buffer *buffer, size_t offset)
{
    const plait_layout *layout = buffer->layout;
    if (layout == &pl_flat_layout)
        return (struct iovec){(void *)offset, SIZE_MAX};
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

void pl_buffer_fail(struct buffer *buffer, const char *cause)
{
    if (!buffer->failed)
        buffer->cause = cause;
    buffer->failed = true;
}

void pl_buffer_copy(struct buffer *buffer, size_t offset, uint8_t *other, size_t size,
                    enum direction direction, struct copier *copier)
{
    const struct kind *kind = pl_buffer_kind(buffer);
    for (size_t done = 0, part = 0; done < size && !buffer->failed; done += part) {
        struct iovec run = run_at(buffer, buffer->start + offset + done);
        uint8_t *to = direction == COPY_TO_HOST ? other + done : run.iov_base;
        const uint8_t *from = direction == COPY_TO_HOST ? run.iov_base : other + done;
        part = pl_min(run.iov_len, size - done);
        if (!kind) {
            pl_copy(to, from, part);
        } else if (copier) {
            kind->copy(copier, to, from, part, direction);
        } else {
            const char *cause = kind->copy_now(to, from, part, direction);
            if (cause)
                pl_buffer_fail(buffer, cause);
        }
    }
}

size_t pl_buffer_gather(struct buffer *buffer, size_t offset, uint8_t *to, size_t size)
{
    if (buffer->layout->kind == PLAIT_LAYOUT_PACKED)
        return pack(buffer->layout, offset, to, size);
    pl_buffer_copy(buffer, offset, to, size, COPY_TO_HOST, NULL);
    return buffer->failed ? 0 : size;
}

void pl_buffer_scatter(struct buffer *buffer, size_t offset, const uint8_t *from, size_t size)
{
    const plait_layout *layout = buffer->layout;
    if (layout->kind != PLAIT_LAYOUT_PACKED)
        pl_buffer_copy(buffer, offset, pl_unconst(from), size, COPY_FROM_HOST, NULL);
    else if (!buffer->failed && size > 0)
        buffer->failed = layout->unpack(layout->user_data, buffer->start + offset, from, size) != 0;
}

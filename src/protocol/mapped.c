/* Applying an access of any shape to a mapped region. The plainest ones never get here: see
 * api/access.c. */
#include "memory/word.h"
#include "protocol/access.h"
#include "transport/ring.h"

/* `pack` may need more room than a range has, so its bytes go through a fragment's worth here. */
static bool put_packed(struct buffer *buffer, uint8_t *data, const plait_range *ranges,
                       size_t count)
{
    uint8_t bounce[RING_PAYLOAD_MAX];
    struct reader packed = {0};
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t filled = 0; filled < ranges[i].size;) {
            if (packed.left == 0) {
                size_t room = pl_min(RING_PAYLOAD_MAX, buffer->size - done);
                packed = pl_reader(bounce, pl_buffer_gather(buffer, done, bounce, room));
                done += packed.left;
            }
            size_t part = pl_min(ranges[i].size - filled, packed.left);
            if (part == 0)
                return false;
            pl_copy_word(data + ranges[i].offset + filled, pl_read_bytes(&packed, part), part);
            filled += part;
        }
    }
    return true;
}

/* These two return false if a callback or a device has failed. */
static bool put(struct buffer *buffer, uint8_t *data, const plait_range *ranges, size_t count)
{
    if (buffer->layout && buffer->layout->kind == PLAIT_LAYOUT_PACKED)
        return put_packed(buffer, data, ranges, count);
    for (size_t i = 0, done = 0; i < count; done += ranges[i++].size) {
        if (buffer->layout)
            pl_buffer_gather(buffer, done, data + ranges[i].offset, ranges[i].size);
        else if (ranges[i].size > 0)
            pl_copy_word(data + ranges[i].offset, buffer->data + done, ranges[i].size);
    }
    return !pl_buffer_failed(buffer);
}

static bool get(struct buffer *buffer, const uint8_t *data, const plait_range *ranges, size_t count)
{
    for (size_t i = 0, done = 0; i < count; done += ranges[i++].size) {
        if (buffer->layout)
            pl_buffer_write(buffer, done, data + ranges[i].offset, ranges[i].size);
        else if (ranges[i].size > 0)
            pl_copy_word(buffer->data + done, data + ranges[i].offset, ranges[i].size);
    }
    return !pl_buffer_failed(buffer);
}

plait_status pl_mapped_apply(struct engine *engine, struct request *request)
{
    const struct access *access = &request->send.access;
    const struct aim *aim = &access->aim;
    const struct mapping *mapping = access->mapping;
    struct buffer *buffer = &request->buffer;
    plait_range only = {aim->offset, buffer->size};
    const plait_range *ranges = aim->flags & AIM_LISTED ? access->ranges : &only;
    size_t count = aim->flags & AIM_LISTED ? access->count : 1;
    if (!pl_page_is_live(mapping->page))
        return PLAIT_ERR_ACCESS;
    bool done = true;
    if (access->right == PLAIT_RIGHT_GET) {
        done = get(buffer, mapping->data, ranges, count);
        pl_count_received(pl_counters(engine), COUNTERS_MAPPED, buffer->size);
    } else if (access->right == PLAIT_RIGHT_PUT) {
        done = put(buffer, mapping->data, ranges, count);
        pl_count_sent(pl_counters(engine), COUNTERS_MAPPED, buffer->size);
    } else {
        pl_atomic_apply(
            &(struct atomic){aim->atomic_kind, aim->atomic_size, access->operand, access->expected},
            mapping->data + aim->offset, buffer->data);
        pl_count_sent(pl_counters(engine), COUNTERS_MAPPED, aim->atomic_size);
    }
    if (!done)
        return pl_buffer_error(buffer);
    return access->right == PLAIT_RIGHT_PUT || pl_page_is_still_live(mapping->page)
               ? PLAIT_OK
               : PLAIT_ERR_ACCESS;
}

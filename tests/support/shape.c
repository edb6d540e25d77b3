/* Buffers in every layout, and the callbacks of the packed one. */
#include "support/shape.h"

#include "support/check.h"
#include "support/role.h"

#include <stdlib.h>
#include <string.h>

enum { STRIDE = 40, ELEMENT = 12, GAP = 0xee };

/* Gives only whole elements, and at most 500 of them a call. */
static size_t pack(void *user_data, size_t offset, void *to, size_t size)
{
    struct shaped *shaped = user_data;
    assert_int_equal(offset, shaped->next);
    assert_in_range(size, 1, shaped->size - offset);
    if (offset >= shaped->failure)
        return 0;
    size = size < 500 * ELEMENT ? size - size % ELEMENT : 500 * ELEMENT;
    size = size < shaped->failure - offset ? size : shaped->failure - offset;
    memcpy(to, shaped->memory + offset, size);
    shaped->next += size;
    return size;
}

static int unpack(void *user_data, size_t offset, const void *from, size_t size)
{
    struct shaped *shaped = user_data;
    assert_false(shaped->failed);
    assert_int_equal(offset, shaped->next);
    assert_in_range(size, 1, shaped->size - offset);
    memcpy(shaped->memory + offset, from, size);
    shaped->next += size;
    shaped->failed = shaped->next > shaped->failure;
    return shaped->failed;
}

struct shaped *shaped_new(enum shape shape, size_t size)
{
    struct shaped *shaped = allocate(1, sizeof *shaped);
    *shaped = (struct shaped){.shape = shape, .size = size, .failure = SIZE_MAX};
    shaped->memory_size = 2 * size + STRIDE + SHAPE_PIECES;
    shaped->memory = memset(allocate(1, shaped->memory_size), GAP, shaped->memory_size);
    plait_layout *layout = &shaped->layout;
    *layout = (plait_layout){.struct_size = sizeof *layout,
                             .kind = PLAIT_LAYOUT_STRIDED,
                             .count = size / SHAPE_BLOCK,
                             .base = shaped->memory,
                             .block = SHAPE_BLOCK,
                             .stride = STRIDE};
    if (shape == BACKWARDS) {
        layout->base = shaped->memory + layout->count * STRIDE;
        layout->stride = -STRIDE;
    } else if (shape == PACKED) {
        *layout = (plait_layout){.struct_size = sizeof *layout,
                                 .kind = PLAIT_LAYOUT_PACKED,
                                 .count = size,
                                 .pack = pack,
                                 .unpack = unpack,
                                 .user_data = shaped};
    } else if (shape == IOV) {
        /* Pieces halve in size, run backwards through memory, and every other one is empty. */
        for (size_t i = 0, left = size; i < SHAPE_PIECES; i += 2) {
            size_t length = i + 1 == SHAPE_PIECES ? left : left / 2;
            left -= length;
            shaped->iov[i] = (struct iovec){shaped->memory + left + SHAPE_PIECES - i, length};
        }
        *layout = (plait_layout){.struct_size = sizeof *layout,
                                 .kind = PLAIT_LAYOUT_IOV,
                                 .count = SHAPE_PIECES,
                                 .iov = shaped->iov};
    }
    return shaped;
}

static unsigned char *byte_at(const struct shaped *shaped, size_t offset)
{
    const plait_layout *layout = &shaped->layout;
    if (shaped->shape == CONTIGUOUS || shaped->shape == PACKED)
        return shaped->memory + offset;
    if (shaped->shape != IOV)
        return (unsigned char *)layout->base + (ptrdiff_t)(offset / SHAPE_BLOCK) * layout->stride +
               offset % SHAPE_BLOCK;
    const struct iovec *piece = shaped->iov;
    for (; offset >= piece->iov_len; piece++)
        offset -= piece->iov_len;
    return (unsigned char *)piece->iov_base + offset;
}

plait_buffer shaped_buffer(const struct shaped *shaped)
{
    return shaped->shape == CONTIGUOUS ? plait_bytes(shaped->memory, shaped->size)
                                       : plait_laid_out(&shaped->layout);
}

unsigned char shaped_value(size_t offset)
{
    return (unsigned char)(offset % 229 + offset / 229 % 7);
}

void shaped_fill(struct shaped *shaped)
{
    for (size_t i = 0; i < shaped->size; i++)
        *byte_at(shaped, i) = shaped_value(i);
}

plait_status shaped_end(struct role *me, struct shaped *shaped, size_t received)
{
    plait_status status = finish(me, &shaped->request);
    size_t wrong = 0;
    for (size_t i = 0; i < received; i++) {
        wrong += *byte_at(shaped, i) != shaped_value(i);
        *byte_at(shaped, i) = GAP;
    }
    for (size_t i = 0; received > 0 && i < shaped->memory_size; i++)
        wrong += shaped->memory[i] != GAP;
    assert_int_equal(wrong, 0);
    free(shaped->memory);
    free(shaped);
    return status;
}

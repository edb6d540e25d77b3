/* The buffers of memory.h. */
#include "sim/memory.h"

#include "base/hash.h"
#include "sim/tcp.h"

#include <stdlib.h>
#include <string.h>

enum { GAP = 3, LENDABLE = 4096 };

const uint8_t *noise(void)
{
    static uint64_t words[(NOISE_RUN + MIB) / sizeof(uint64_t)];
    if (words[0] == 0)
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = pl_hash(i + 1);
    return (const uint8_t *)words + below(MIB);
}

static uint8_t *take_turn(struct memory *memory, size_t offset, size_t size)
{
    REQUIRE(offset == memory->packed && size > 0 && size <= memory->size - offset,
            "a callback gets %zu bytes at %zu, after %zu of %zu", size, offset, memory->packed,
            memory->size);
    memory->packed += size;
    return memory->data + offset;
}

static size_t pack(void *user_data, size_t offset, void *to, size_t size)
{
    size -= one_in(4) ? below(size) : 0;
    memcpy(to, take_turn(user_data, offset, size), size);
    return size;
}

static int unpack(void *user_data, size_t offset, const void *from, size_t size)
{
    memcpy(take_turn(user_data, offset, size), from, size);
    return 0;
}

/* The blocks lie in memory from the last to the first, with gaps. */
static void cut_into_blocks(struct memory *memory, size_t count, bool even)
{
    size_t left = memory->size;
    memory->block_count = count;
    for (size_t i = 0; i < count; i++) {
        size_t size = even || i + 1 == count ? left / (count - i) : below(left + 1);
        left -= size;
        memory->blocks[i] = (struct iovec){memory->data + left + (count - 1 - i) * GAP, size};
    }
}

static void lay_out(struct memory *memory, size_t count)
{
    plait_layout *layout = &memory->layout;
    *layout =
        (plait_layout){.struct_size = sizeof *layout, .kind = (plait_layout_kind)(1 + below(3))};
    memory->buffer = plait_laid_out(layout);
    if (layout->kind == PLAIT_LAYOUT_IOV) {
        cut_into_blocks(memory, count, false);
        layout->iov = memory->blocks;
        layout->count = count;
    } else if (layout->kind == PLAIT_LAYOUT_STRIDED) {
        while (memory->size % count != 0)
            count--;
        cut_into_blocks(memory, count, true);
        layout->base = memory->blocks[0].iov_base;
        layout->block = memory->size / count;
        layout->stride = -(ptrdiff_t)(layout->block + GAP);
        layout->count = count;
    } else {
        layout->pack = pack;
        layout->unpack = unpack;
        layout->user_data = memory;
        layout->count = memory->size;
    }
}

void memory_open(struct memory *memory, size_t size, const uint8_t *content)
{
    size_t count = one_in(4) ? 1 + below(BLOCKS_MAX) : 0;
    *memory = (struct memory){.size = size, .extent = size + count * GAP};
    memory->data = uncleared(memory->extent);
    memory->buffer = plait_bytes(memory->data, size);
    cut_into_blocks(memory, 1, true);
    if (count > 0)
        lay_out(memory, count);
    for (size_t i = 0; content && i < memory->block_count; i++) {
        memcpy(memory->blocks[i].iov_base, content, memory->blocks[i].iov_len);
        content += memory->blocks[i].iov_len;
    }
}

bool memory_starts_with(const struct memory *memory, const uint8_t *content, size_t size)
{
    for (size_t i = 0; i < memory->block_count; i++) {
        size_t part = pl_min(size, memory->blocks[i].iov_len);
        if (memcmp(memory->blocks[i].iov_base, content, part) != 0)
            return false;
        content += part;
        size -= part;
    }
    return size == 0;
}

void memory_close(struct memory *memory)
{
    if (!memory->data)
        return;
    explicit_bzero(memory->data, memory->extent);
    if (memory->size >= LENDABLE)
        sockets_keep_pages(memory->data, memory->extent);
    free(memory->data);
    memory->data = NULL;
}

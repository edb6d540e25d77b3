/* The blocks of block.h. A payload is made and checked in slices, so a block may be very large. */
#include "block.h"

#include <stdlib.h>
#include <string.h>

enum { SLICE = 256 * 1024 };

void join_with_kind(struct role *me, const char *const *settings)
{
    chosen_kind();
    join(me, settings);
    assert_non_null(me->endpoint);
}

/* The fixture's counters are left to Plait's copies. */
static void copy(const struct block *block, size_t offset, void *host, size_t size, bool writes)
{
    unsigned char *data = block->data + offset;
    if (block->place == ON_DEVICE && fixture_is_chosen())
        data = undisguise(data);
    if (block->place == ON_HOST || fixture_is_chosen())
        memcpy(writes ? data : host, writes ? host : data, size);
    else
        assert_null(chosen_kind()->kind->copy_now(writes ? data : host, writes ? host : data, size,
                                                  writes ? COPY_FROM_HOST : COPY_TO_HOST));
}

struct block *block_new(enum place place, size_t size, uint64_t seed)
{
    struct block *block = allocate(1, sizeof *block);
    unsigned char *slice = allocate(1, SLICE);
    block->place = place;
    block->size = size;
    block->data = place == ON_HOST ? malloc(size) : chosen_kind()->test->allocate(size);
    assert_non_null(block->data);
    block->buffer = plait_bytes(block->data, size);
    for (size_t offset = 0; offset < size; offset += SLICE) {
        payload_fill(slice, pl_min(size - offset, SLICE), seed << 32 | offset);
        copy(block, offset, slice, pl_min(size - offset, SLICE), true);
    }
    free(slice);
    return block;
}

void block_check(const struct block *block, uint64_t seed)
{
    unsigned char *slice = allocate(1, SLICE);
    for (size_t offset = 0; offset < block->size; offset += SLICE) {
        copy(block, offset, slice, pl_min(block->size - offset, SLICE), false);
        payload_check(slice, pl_min(block->size - offset, SLICE), seed << 32 | offset);
    }
    free(slice);
}

void block_free(struct block *block)
{
    if (block->place == ON_HOST)
        free(block->data);
    else
        chosen_kind()->test->free(block->data);
    free(block);
}

struct block *block_send(plait_endpoint *endpoint, enum place place, size_t size, uint64_t tag)
{
    struct block *block = block_new(place, size, tag);
    plait_tag_send(endpoint, tag, block->buffer, &block->request);
    return block;
}

struct block *block_receive(struct role *me, enum place place, size_t size, uint64_t tag)
{
    struct block *block = block_new(place, size, ~tag);
    plait_tag_receive(me->worker, NULL, tag, PLAIT_TAG_EXACT, block->buffer, &block->request);
    return block;
}

void block_end(struct role *me, struct block *block, uint64_t tag)
{
    assert_ok(finish(me, &block->request));
    block_check(block, tag);
    block_free(block);
}

void block_pass(struct role *me, enum place from, enum place to, size_t size, uint64_t tag)
{
    if (me->index == SENDER)
        block_end(me, block_send(me->endpoint, from, size, tag), tag);
    else if (me->index == RECEIVER)
        block_end(me, block_receive(me, to, size, tag), tag);
}

plait_key *block_expose(struct role *me, struct block *block, plait_region **region)
{
    unsigned char packed[PLAIT_KEY_MAX] = {0};
    plait_key *key = NULL;
    *region = NULL;
    if (me->index == RECEIVER) {
        size_t size = 0;
        assert_ok(plait_region_register(me->context, block->data, block->size, NULL, region));
        const void *bytes = plait_region_key(*region, &size);
        memcpy(packed, bytes, size);
    }
    share(me, RECEIVER, packed, sizeof packed);
    if (me->index == SENDER)
        assert_ok(plait_key_open(me->endpoint, packed, sizeof packed, &key));
    return key;
}

void block_conceal(struct role *me, plait_key *key, plait_region *region)
{
    plait_key_close(key);
    meet(me);
    while (plait_region_close(region) == PLAIT_ERR_BUSY)
        plait_progress(me->worker);
    meet(me);
}

plait_team *open_pair(struct role *me)
{
    const void *addresses[] = {address_of(me, SENDER), address_of(me, RECEIVER)};
    plait_team *team = NULL;
    assert_ok(plait_team_open(me->worker, addresses, COUNT(addresses), NULL, &team));
    return team;
}

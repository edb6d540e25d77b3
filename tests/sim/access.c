/* One-sided access. A region starts with a counter for each side, which takes unordered adds. The
 * rest is slots, whose accesses are fenced from each other, so that a shadow can follow them. */
#include "sim/model.h"
#include "support/atomic.h"

#include "sim/tcp.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), COUNTERS_SIZE = 2 * BONDS_MAX * WORD };

void region_open(struct actor *actor)
{
    size_t size = COUNTERS_SIZE;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        size_t slot_size = pl_round_up(1 + (i == 0 ? world.largest : draw_size()), WORD);
        actor->slots[i] = (struct slot){.owner = actor, .offset = size, .size = slot_size};
        size += pl_min(slot_size, NOISE_RUN - size - (SLOT_COUNT - i) * WORD);
        actor->slots[i].size = size - actor->slots[i].offset;
    }
    actor->region_size = size;
    actor->exposed = memcpy(uncleared(size), noise(), size);
    memset(actor->exposed, 0, COUNTERS_SIZE);
    actor->shadow = memcpy(uncleared(size), actor->exposed, size);
    REQUIRE(plait_region_register(actor->context, actor->exposed, size, NULL, &actor->region) ==
                PLAIT_OK,
            "%s", plait_last_error());
    size_t key_size;
    const void *key = plait_region_key(actor->region, &key_size);
    memcpy(actor->key, key, key_size);
}

void region_close(struct actor *actor)
{
    REQUIRE(plait_region_close(actor->region) == PLAIT_OK, "%s", plait_last_error());
    explicit_bzero(actor->exposed, actor->region_size);
    sockets_keep_pages(actor->exposed, actor->region_size);
    free(actor->exposed);
    free(actor->shadow);
}

static bool has_key(struct side *side)
{
    if (side->key)
        return true;
    plait_status status =
        plait_key_open(side->endpoint, side->other->actor->key, PLAIT_KEY_MAX, &side->key);
    REQUIRE(status == PLAIT_OK || side->bond->fate != SOUND, "%s", plait_last_error());
    return status == PLAIT_OK;
}

/* Slots. */

void access_fence(struct side *side)
{
    plait_status status =
        one_in(4) ? plait_worker_fence(side->actor->worker) : plait_endpoint_fence(side->endpoint);
    TRACE("%c: fence on bond %u", side->actor->process.name, side->bond->index);
    REQUIRE(status == PLAIT_OK || side->bond->fate != SOUND || world.has_doom, "%s",
            plait_last_error());
    side->fenced = ++world.count;
}

static bool is_used_by(const struct slot *slot, const struct side *side)
{
    return slot->user == side && slot->last_access > side->opened;
}

/* Returns NULL if the one that it draws is another endpoint's. */
static struct slot *take_slot(struct side *side)
{
    struct slot *slot = &side->other->actor->slots[spread(1, SLOT_COUNT + 1) % SLOT_COUNT];
    if ((slot->user && !is_used_by(slot, side)) || side->other->actor->leaving || !has_key(side))
        return NULL;
    if (slot->user && slot->last_access > side->fenced)
        access_fence(side);
    slot->user = side;
    slot->last_access = ++world.count;
    return slot;
}

static void check_slot(const struct slot *slot, const char *when, uint64_t number)
{
    const struct actor *owner = slot->owner;
    REQUIRE(slot->doubtful || owner->leaving ||
                memcmp(owner->exposed + slot->offset, owner->shadow + slot->offset, slot->size) ==
                    0,
            "%c's region is wrong in the %zu bytes at %zu, at %s %" PRIu64, owner->process.name,
            slot->size, slot->offset, when, number);
}

/* Draws ranges that do not overlap, in falling order, and opens a buffer of their size. */
static size_t draw_ranges(struct operation *operation, const struct slot *slot,
                          const uint8_t *content)
{
    size_t count = one_in(4) ? 1 + below(COUNT_OF(operation->ranges)) : 1;
    size_t part = slot->size / count;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = one_in(2) ? part : below(part + 1);
        size_t offset = slot->offset + (count - 1 - i) * part + below(part - size + 1);
        operation->ranges[i] = (plait_range){offset, size};
        TRACE("   %zu bytes at %zu", size, offset);
        total += size;
    }
    memory_open(&operation->memory, total, content);
    return count;
}

static plait_status put_signal(struct operation *operation, struct slot *slot)
{
    struct side *side = operation->side;
    struct message *message = message_open(operation, 0);
    operation->name = "put with signal";
    operation->ended = message_sent;
    message->signal = true;
    message->witness = slot;
    message->witnessed_write = slot->last_write;
    tag_expect(message);
    return plait_put_signal(side->endpoint, side->key, operation->ranges[0].offset,
                            operation->memory.buffer, message->tag, &operation->request);
}

void access_put(struct side *side)
{
    struct slot *slot = take_slot(side);
    if (!slot)
        return;
    struct operation *operation = operation_open(side->actor, side, "put", NULL);
    const plait_range *ranges = operation->ranges;
    const uint8_t *content = noise();
    size_t count = draw_ranges(operation, slot, content);
    for (size_t i = 0; i < count; content += ranges[i++].size)
        memcpy(slot->owner->shadow + ranges[i].offset, content, ranges[i].size);
    slot->last_write = slot->last_access;
    plait_buffer buffer = operation->memory.buffer;
    plait_request *request = &operation->request;
    plait_status status;
    if (count > 1)
        status = plait_put_list(side->endpoint, side->key, ranges, count, buffer, request);
    else if (one_in(3))
        status = put_signal(operation, slot);
    else
        status = plait_put(side->endpoint, side->key, ranges[0].offset, buffer, request);
    operation_started(operation, status);
}

static void got(struct operation *operation, plait_status status)
{
    operation_expect_success(operation, status);
    REQUIRE(status != PLAIT_OK ||
                memory_starts_with(&operation->memory, operation->expected, operation->memory.size),
            "get %" PRIu64 " brings the wrong bytes", operation->number);
}

void access_get(struct side *side)
{
    struct slot *slot = take_slot(side);
    if (!slot)
        return;
    struct operation *operation = operation_open(side->actor, side, "get", got);
    const plait_range *ranges = operation->ranges;
    size_t count = draw_ranges(operation, slot, NULL);
    uint8_t *at = operation->expected = uncleared(operation->memory.size);
    for (size_t i = 0; i < count; at += ranges[i++].size)
        memcpy(at, slot->owner->shadow + ranges[i].offset, ranges[i].size);
    plait_buffer buffer = operation->memory.buffer;
    plait_request *request = &operation->request;
    operation_started(
        operation, count > 1
                       ? plait_get_list(side->endpoint, side->key, ranges, count, buffer, request)
                       : plait_get(side->endpoint, side->key, ranges[0].offset, buffer, request));
}

/* Atomics. Words are little-endian. */

static void atomic_ended(struct operation *operation, plait_status status)
{
    operation_expect_success(operation, status);
    REQUIRE(status != PLAIT_OK || memcmp(&operation->fetched, operation->expected, WORD) == 0,
            "atomic %" PRIu64 " fetches the wrong value", operation->number);
}

void access_atomic(struct side *side)
{
    struct slot *slot = take_slot(side);
    if (!slot)
        return;
    bool fetches = one_in(2);
    struct operation *operation =
        operation_open(side->actor, side, "atomic", fetches ? atomic_ended : NULL);
    plait_atomic_kind kind = (plait_atomic_kind)(1 + below(PLAIT_ATOMIC_MAX_UNSIGNED));
    size_t size = one_in(2) ? 4 : 8;
    size_t offset = slot->offset + size * below(slot->size / size);
    uint64_t word = 0;
    memcpy(&word, slot->owner->shadow + offset, size);
    operation->expected = memcpy(uncleared(WORD), &word, WORD);
    uint64_t operand = draw();
    uint64_t expected = word + below(2);
    word = atomic_result(kind, size, word, operand, expected);
    memcpy(slot->owner->shadow + offset, &word, size);
    slot->last_write = slot->last_access;
    operation_started(operation,
                      plait_atomic(side->endpoint, side->key, offset, kind, size, operand, expected,
                                   fetches ? &operation->fetched : NULL, &operation->request));
}

static size_t counter_of(const struct side *side)
{
    return WORD * (2 * (size_t)side->bond->index + (side != side->bond->sides));
}

static uint64_t read_counter(const struct side *side)
{
    uint64_t count;
    memcpy(&count, side->other->actor->exposed + counter_of(side), WORD);
    return count;
}

static void added(struct operation *operation, plait_status status)
{
    struct side *side = operation->side;
    operation_expect_success(operation, status);
    if (status != PLAIT_OK)
        return;
    REQUIRE(operation->fetched < side->add_count && !side->fetched[operation->fetched],
            "add %" PRIu64 " fetches %" PRIu64 ", again or of only %zu", operation->number,
            operation->fetched, side->add_count);
    side->fetched[operation->fetched] = true;
}

void access_add(struct side *side)
{
    if (side->add_count == ADDS_MAX || !has_key(side))
        return;
    bool fetches = one_in(2);
    struct operation *operation = operation_open(side->actor, side, "add", fetches ? added : NULL);
    side->adds[side->add_count++] = operation->number;
    operation_started(
        operation, plait_atomic(side->endpoint, side->key, counter_of(side), PLAIT_ATOMIC_ADD, WORD,
                                1, 0, fetches ? &operation->fetched : NULL, &operation->request));
}

/* Order. */

void access_find_witness(struct message *message)
{
    const struct side *side = message->from;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        struct slot *slot = &side->other->actor->slots[i];
        if (is_used_by(slot, side) && slot->last_write < side->fenced &&
            slot->last_write > message->witnessed_write) {
            message->witness = slot;
            message->witnessed_write = slot->last_write;
        }
    }
}

void access_check_witness(const struct message *message)
{
    if (message->witness && message->witness->last_write == message->witnessed_write)
        check_slot(message->witness, "message", message->number);
}

/* The owner writes to a slot that is flushed, so that an access which comes again shows. */
static void settle(struct slot *slot)
{
    const uint8_t *content = noise();
    size_t size = pl_min(slot->size, 4 * KIB);
    size_t offset = slot->offset + below(slot->size - size + 1);
    memcpy(slot->owner->exposed + offset, content, size);
    memcpy(slot->owner->shadow + offset, content, size);
    slot->user = NULL;
}

void access_flushed(struct side *side, uint64_t number)
{
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        struct slot *slot = &side->other->actor->slots[i];
        if (is_used_by(slot, side) && slot->last_write < number)
            check_slot(slot, "flush", number);
        if (is_used_by(slot, side) && slot->last_access < number)
            settle(slot);
    }
    uint64_t flushed = 0;
    for (size_t i = 0; i < side->add_count; i++)
        flushed += side->adds[i] > side->opened && side->adds[i] < number;
    REQUIRE(read_counter(side) >= flushed, "flush %" PRIu64 " ends before its adds are applied",
            number);
}

void access_doubt(const struct side *side)
{
    for (size_t i = 0; i < SLOT_COUNT; i++)
        side->other->actor->slots[i].doubtful |= side->other->actor->slots[i].user == side;
}

void access_check_totals(void)
{
    for (size_t i = 0; i < 2 * world.bond_count; i++) {
        const struct side *side = &world.bonds[i / 2].sides[i % 2];
        if (side->other->actor->leaving)
            continue;
        bool is_exact = side->bond->fate == SOUND && !side->was_aborted;
        uint64_t count = read_counter(side);
        REQUIRE(is_exact ? count == side->add_count : count <= side->add_count,
                "%zu adds on bond %u come to %" PRIu64, side->add_count, side->bond->index, count);
        if (side->bond->fate != SOUND)
            access_doubt(side);
    }
    for (size_t i = 0; i < world.actor_count * SLOT_COUNT; i++)
        check_slot(&world.actors[i / SLOT_COUNT].slots[i % SLOT_COUNT], "the end, after",
                   world.count);
}

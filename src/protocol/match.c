/* Searching the queues of match.h, and keeping their arrays dense. */
#include "protocol/match.h"

#include "base/hash.h"

#include <stdlib.h>

enum { SHORT_QUEUE = 16, LOOK_AHEAD = 16, CAPACITY_SMALLEST = 256, REST = MATCH_KINDS_MAX };

#define NOWHERE UINT32_MAX
#define CAPACITY_LARGEST (UINT32_C(1) << 29)

static void drop_indexes(struct match_queue *queue)
{
    for (uint32_t i = 0; i < queue->index_count; i++)
        free(queue->indexes[i].slots);
    queue->index_count = 0;
    queue->classified = 0;
    queue->emptied = false;
}

void pl_match_close(struct match_queue *queue)
{
    drop_indexes(queue);
    free(queue->entries);
}

static void compact(struct match_queue *queue)
{
    uint32_t end = 0;
    for (uint32_t at = queue->first; at < queue->end; at++) {
        if (queue->entries[at].item) {
            queue->entries[at].item->position = end;
            queue->entries[end++] = queue->entries[at];
        }
    }
    queue->first = 0;
    queue->end = end;
    drop_indexes(queue);
}

/* The smallest power of two that is at least `count`, and at least CAPACITY_SMALLEST. */
static uint32_t capacity_for(uint64_t count)
{
    uint32_t capacity = CAPACITY_SMALLEST;
    while (capacity < count && capacity < CAPACITY_LARGEST)
        capacity *= 2;
    return capacity;
}

/* Leaves the array at most half full, so that compacting costs a constant for each entry added. */
bool pl_match_make_room(struct match_queue *queue)
{
    if (queue->count < queue->end)
        compact(queue);
    uint32_t capacity = capacity_for(2 * (uint64_t)queue->count);
    struct match_entry *entries =
        capacity == queue->capacity ? NULL : realloc(queue->entries, capacity * sizeof *entries);
    if (entries) {
        queue->entries = entries;
        queue->capacity = capacity;
    }
    return pl_match_has_room(queue);
}

static uint32_t scan(const struct match_queue *queue, const struct pattern *pattern)
{
    for (uint32_t at = queue->first; at < queue->end; at++)
        if (queue->entries[at].item && pl_match_fits(&queue->entries[at].pattern, pattern))
            return at;
    return NOWHERE;
}

/* The number of the index for this kind of pattern, added if there is room, or else REST. */
static uint32_t kind_of(struct match_queue *queue, const struct pattern *pattern)
{
    bool by_source = pattern->source != 0;
    uint32_t kind = 0;
    for (; kind < queue->index_count && kind < REST; kind++)
        if (queue->indexes[kind].mask == pattern->mask &&
            queue->indexes[kind].by_source == by_source)
            return kind;
    /* With no mask and no source, the index for the rest has one chain. */
    if (kind == queue->index_count)
        queue->indexes[queue->index_count++] =
            kind == REST ? (struct match_index){0}
                         : (struct match_index){.mask = pattern->mask, .by_source = by_source};
    return kind;
}

static uint32_t *next_of(const struct match_index *index, uint32_t position)
{
    return &index->next[position - index->base];
}

static uint64_t hash_for(const struct match_index *index, const struct pattern *pattern)
{
    return pl_hash((pattern->tag & index->mask) ^ (index->by_source ? pattern->source : 0));
}

static uint32_t *slot_at(const struct match_index *index, uint64_t hash)
{
    return &index->slots[hash & (2 * (uint64_t)index->capacity - 1)];
}

/* A slot holds a position, less `base` and plus 1. Its spare bits hold some of the key's hash,
 * which saves looking at the entries of other keys. */
static uint32_t position_bits(const struct match_index *index)
{
    return 2 * index->capacity - 1;
}

static uint32_t check_for(const struct match_index *index, uint64_t hash)
{
    return (uint32_t)(hash >> 32) & ~position_bits(index);
}

static uint32_t position_in(const struct match_index *index, uint32_t slot)
{
    return index->base + (slot & position_bits(index)) - 1;
}

/* The slot of the chain with the pattern's key, or the empty slot where that would be. */
static uint32_t *slot_for(const struct match_queue *queue, const struct match_index *index,
                          const struct pattern *pattern)
{
    uint64_t hash = hash_for(index, pattern);
    for (uint32_t check = check_for(index, hash);; hash++) {
        uint32_t *slot = slot_at(index, hash);
        if (*slot == 0)
            return slot;
        if ((*slot & ~position_bits(index)) != check)
            continue;
        const struct pattern *other = &queue->entries[position_in(index, *slot)].pattern;
        __builtin_prefetch(next_of(index, position_in(index, *slot)));
        if (((other->tag ^ pattern->tag) & index->mask) == 0 &&
            (!index->by_source || other->source == pattern->source))
            return slot;
    }
}

static void chain(const struct match_queue *queue, struct match_index *index, uint32_t position)
{
    const struct pattern *pattern = &queue->entries[position].pattern;
    uint32_t *slot = slot_for(queue, index, pattern);
    uint32_t last = *slot ? position_in(index, *slot) : position;
    *next_of(index, position) = *slot ? *next_of(index, last) : position;
    *next_of(index, last) = position;
    *slot = check_for(index, hash_for(index, pattern)) | (position - index->base + 1);
}

/* Adds the entries that have come since the last search. Returns false when memory has run out. */
static bool catch_up(struct match_queue *queue, uint32_t kind)
{
    struct match_index *index = &queue->indexes[kind];
    if (!index->slots || queue->end - index->base > index->capacity) {
        uint32_t span = queue->end - queue->first;
        free(index->slots);
        index->capacity = capacity_for((uint64_t)span + span / 4);
        index->slots = calloc(3 * (size_t)index->capacity, sizeof *index->slots);
        if (!index->slots)
            return false;
        index->next = index->slots + 2 * (size_t)index->capacity;
        index->base = index->end = queue->first;
    }
    for (; index->end < queue->end; index->end++) {
        const struct match_entry *entry = &queue->entries[index->end];
        if (queue->end - index->end > LOOK_AHEAD)
            __builtin_prefetch(slot_at(index, hash_for(index, &entry[LOOK_AHEAD].pattern)));
        if (entry->item && (!queue->of_receives || kind_of(queue, &entry->pattern) == kind))
            chain(queue, index, index->end);
    }
    return true;
}

/* The oldest entry of an index that fits. A chain keeps its last entry even if that is a hole,
 * since it holds the key. */
static uint32_t look_up(struct match_queue *queue, uint32_t kind, const struct pattern *pattern)
{
    if (!catch_up(queue, kind))
        return scan(queue, pattern);
    const struct match_index *index = &queue->indexes[kind];
    uint32_t slot = *slot_for(queue, index, pattern);
    if (slot == 0)
        return NOWHERE;
    uint32_t last = position_in(index, slot);
    for (uint32_t *link = next_of(index, last);;) {
        uint32_t at = *link;
        const struct match_entry *entry = &queue->entries[at];
        if (entry->item && pl_match_fits(&entry->pattern, pattern))
            return at;
        if (at == last)
            return NOWHERE;
        if (entry->item)
            link = next_of(index, at);
        else
            *link = *next_of(index, at);
    }
}

/* A message may fit a receive of any kind, so every index is asked. */
static uint32_t search_receives(struct match_queue *queue, const struct pattern *message)
{
    uint32_t at = queue->classified > queue->first ? queue->classified : queue->first;
    for (; at < queue->end; at++)
        if (queue->entries[at].item)
            kind_of(queue, &queue->entries[at].pattern);
    queue->classified = at;
    uint32_t oldest = NOWHERE;
    for (uint32_t kind = 0; kind < queue->index_count; kind++) {
        at = look_up(queue, kind, message);
        oldest = at < oldest ? at : oldest;
    }
    return oldest;
}

static uint32_t search_messages(struct match_queue *queue, const struct pattern *receive)
{
    uint32_t kind = kind_of(queue, receive);
    return kind == REST ? scan(queue, receive) : look_up(queue, kind, receive);
}

struct match_item *pl_match_search(struct match_queue *queue, const struct pattern *pattern)
{
    if (queue->emptied)
        drop_indexes(queue);
    if (queue->end - queue->first > SHORT_QUEUE && queue->count < (queue->end - queue->first) / 8)
        compact(queue);
    uint32_t at;
    if (queue->end - queue->first <= SHORT_QUEUE)
        at = scan(queue, pattern);
    else
        at = queue->of_receives ? search_receives(queue, pattern) : search_messages(queue, pattern);
    return at == NOWHERE ? NULL : queue->entries[at].item;
}

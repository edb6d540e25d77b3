/* A queue of posted receives or of unexpected messages, searched in MPI's order.
 *
 * Entries sit in an array, oldest first, and a removed one leaves a hole. A search that ends at the
 * oldest entry, or in a short queue, does no hashing. Otherwise it uses one hash index for each
 * kind of pattern in use, that is, each mask with or without a source. An index is built at the
 * search that first needs it, and is never updated on removal: searches drop the holes that they
 * meet. So adding and removing cost the same however many indexes there are. */
#ifndef PLAIT_PROTOCOL_MATCH_H
#define PLAIT_PROTOCOL_MATCH_H

#include "base/common.h"

#include <plait/types.h>

/* Kinds of pattern beyond this many are searched as a plain list. */
enum { MATCH_KINDS_MAX = 8 };

/* A message has every bit of the mask set. A receive from any source has the source 0. */
struct pattern {
    uint64_t tag, mask;
    plait_id source;
};

/* Embedded in what is queued. */
struct match_item {
    uint32_t position;
};

struct match_entry {
    struct pattern pattern;
    struct match_item *item; /* NULL in a hole */
};

/* Entries with the same key form a circular chain, oldest first, whose last entry a slot holds. */
struct match_index {
    uint64_t mask;
    bool by_source;
    uint32_t *slots; /* 2 * `capacity` of them; 0 if empty */
    uint32_t *next;  /* by position less `base` */
    uint32_t base, capacity;
    uint32_t end; /* entries before this have been added */
};

/* All zeros, but for `of_receives`, is an empty queue. */
struct match_queue {
    struct match_entry *entries;
    uint32_t first, end; /* the oldest entry, which is no hole, and the place for the next */
    uint32_t count, capacity;
    uint32_t index_count;
    uint32_t classified; /* receives before this have an index for their kind */
    bool of_receives;
    bool emptied; /* since the indexes were made, which are therefore stale */
    struct match_index indexes[MATCH_KINDS_MAX + 1]; /* the last chains the remaining receives */
};

/* The slow halves of the functions below. */
bool pl_match_make_room(struct match_queue *queue);
struct match_item *pl_match_search(struct match_queue *queue, const struct pattern *pattern);

void pl_match_close(struct match_queue *queue);

static inline bool pl_match_fits(const struct pattern *a, const struct pattern *b)
{
    return ((a->tag ^ b->tag) & a->mask & b->mask) == 0 &&
           (a->source == b->source || !a->source || !b->source);
}

static inline bool pl_match_has_room(const struct match_queue *queue)
{
    return queue->end < queue->capacity;
}

/* The queue has room. */
static inline void pl_match_append(struct match_queue *queue, struct pattern pattern,
                                   struct match_item *item)
{
    uint32_t position = queue->end++;
    queue->count++;
    item->position = position;
    queue->entries[position] = (struct match_entry){pattern, item};
}

/* Returns false when memory has run out. */
static inline bool pl_match_ensure_room(struct match_queue *queue)
{
    return pl_match_has_room(queue) || pl_match_make_room(queue);
}

/* The oldest item of all, if it fits. */
static inline struct match_item *pl_match_oldest(const struct match_queue *queue,
                                                 struct pattern pattern)
{
    if (queue->count == 0)
        return NULL;
    const struct match_entry *oldest = &queue->entries[queue->first];
    return pl_match_fits(&oldest->pattern, &pattern) ? oldest->item : NULL;
}

/* The oldest item that fits, or NULL. It may move entries. */
static inline struct match_item *pl_match_find(struct match_queue *queue, struct pattern pattern)
{
    struct match_item *item = pl_match_oldest(queue, pattern);
    return item || queue->count == 0 ? item : pl_match_search(queue, &pattern);
}

static inline bool pl_match_holds(const struct match_queue *queue, const struct match_item *item)
{
    return item->position < queue->end && queue->entries[item->position].item == item;
}

/* It moves no other entry, so a walk from `first` to `end` may call it. */
static inline void pl_match_remove(struct match_queue *queue, const struct match_item *item)
{
    queue->entries[item->position].item = NULL;
    if (--queue->count > 0) {
        while (!queue->entries[queue->first].item)
            queue->first++;
        return;
    }
    queue->first = queue->end = 0;
    queue->emptied = true;
}

#endif

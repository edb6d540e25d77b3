/* A partner's frames that have come before their receives could take them. The room is made with
 * the partner, which holds credit for all of it, so keeping a frame cannot fail. Frames are mostly
 * freed oldest first; the gaps of others are closed when the end is reached. */
#include "collective/team.h"

/* The frame's body follows. */
struct record {
    uint64_t sequence; /* NO_SEQUENCE once it has been freed */
    uint32_t size, type;
};

_Static_assert(sizeof(struct record) == FRAME_HEADER, "a record takes what its frame costs");
_Static_assert(offsetof(struct partner, room) % _Alignof(struct record) == 0, "it is aligned");

static struct record *record_at(struct partner *partner, size_t offset)
{
    return (struct record *)(void *)(partner->room + offset);
}

static void close_gaps(struct partner *partner)
{
    struct landing *landing = &partner->landing;
    size_t end = 0;
    for (size_t at = landing->first; at < landing->end;) {
        size_t cost = pl_landing_cost(record_at(partner, at)->size);
        if (record_at(partner, at)->sequence != NO_SEQUENCE) {
            memmove(partner->room + end, partner->room + at, cost);
            end += cost;
        }
        at += cost;
    }
    landing->first = 0;
    landing->end = end;
}

bool pl_landing_keep(struct partner *partner, uint64_t sequence, const struct frame *frame)
{
    struct landing *landing = &partner->landing;
    size_t cost = pl_landing_cost(frame->size);
    if (cost > LANDING_BYTES - landing->end)
        close_gaps(partner);
    if (cost > LANDING_BYTES - landing->end)
        return false;
    struct record *record = record_at(partner, landing->end);
    *record = (struct record){sequence, (uint32_t)frame->size, frame->type};
    pl_copy(record + 1, frame->body, frame->size);
    if (!pl_list_linked(&landing->node))
        pl_list_append(&partner->team->landed, &landing->node);
    landing->shuffled = landing->end > 0 && (landing->shuffled || sequence < landing->latest);
    landing->latest = sequence;
    landing->end += cost;
    return true;
}

void pl_landing_sweep(struct partner *partner, uint64_t sequence,
                      bool (*take)(void *taker, struct partner *, const struct frame *),
                      void *taker)
{
    struct landing *landing = &partner->landing;
    for (size_t at = landing->first; at < landing->end;) {
        struct record *record = record_at(partner, at);
        struct frame frame = {0, (const uint8_t *)(record + 1), record->size, record->type};
        if (record->sequence == sequence && take(taker, partner, &frame)) {
            record->sequence = NO_SEQUENCE;
            pl_partner_free_room(partner, frame.size);
        }
        if (record->sequence != NO_SEQUENCE && record->sequence > sequence && !landing->shuffled)
            break;
        bool was_first = at == landing->first;
        at += pl_landing_cost(frame.size);
        if (was_first && record->sequence == NO_SEQUENCE)
            landing->first = at;
    }
    if (landing->first == landing->end) {
        landing->first = landing->end = 0;
        pl_list_remove(&landing->node);
    }
}

/* Reading and writing a peer's memory with the cards, which needs no progress there. An operation
 * is cut at the cards' limits, and its parts go on whichever RDMA lanes have room. They are not
 * ordered, nor are two operations.
 *
 * Nothing is repeated here. An operation that loses a lane ends undone, having run in part or
 * whole, and its owner goes on through the channel. By then the LOST frame has been submitted, so
 * the peer has closed that lane's queue pairs before it handles anything that the owner sends next.
 *
 * Atomics are atomic only within one device, so they all go to the peer's first card. While no lane
 * leads there they wait, and it is for the owner to bound that.
 */
#ifndef PLAIT_LINK_REMOTE_H
#define PLAIT_LINK_REMOTE_H

#include "link/link.h"
#include "transport/pin.h"

/* Memory of the peer's. */
struct remote_place {
    uint64_t address;
    uint64_t epoch; /* of an offered buffer, which the peer may take back; 0 for a region */
    uint32_t keys[CARDS_MAX]; /* the `remote` of its pin */
};

struct remote {
    /* The owner sets these before it starts. `end` is called once, from the loop or when the link
     * is torn down. After a write is done, its data is in the peer's memory. */
    struct remote_place place;
    uint64_t operand, expected;
    void (*end)(struct remote *remote, bool done);
    void *owner;
    bool posted;   /* a card has been given some of it */
    bool stranded; /* it is an atomic that waits for a lane */

    struct list node;
    struct link *link;
    enum move_kind kind;
    bool failed;
    unsigned flying;
    size_t size, begun;
    size_t part, part_offset; /* where `begun` falls */
    size_t count;
    struct remote_part {
        uint8_t *data;
        size_t size;
        struct pin *pin; /* NULL if the operation is short enough to be copied */
    } parts[];
};

/* Whether the link is on the network, and both sides have cards. */
static inline bool pl_remote_is_possible(const struct link *link)
{
    return link->outlet && link->connection->pairs.in_use;
}

/* Whether the link has an RDMA lane now. */
bool pl_remote_is_up(const struct link *link);
/* Whether a short write to a region would be posted as it starts. */
bool pl_remote_has_room(struct link *link);

/* An operation on the first `size` bytes of the pieces, which is not 0, and is 8 for an atomic's
 * result. The array is copied, and the memory is used until the operation is closed. Up to
 * MOVE_COPIED_MAX bytes need no pin, unless they are a `device`'s. Returns NULL if the cards cannot
 * do it, or it would not pay: there is no RDMA lane, no pin or no memory, or the pieces are too
 * small. */
struct remote *pl_remote_open(struct link *link, enum move_kind kind, const struct kind *device,
                              const struct iovec *pieces, size_t count, size_t size);
void pl_remote_start(struct remote *remote);
/* Frees it, at any time, and `end` is not called. If a card is still at work on the owner's memory,
 * that lane is given up. */
void pl_remote_close(struct remote *remote);

/* For the files of this layer. */
void pl_remote_run(struct link *link);
void pl_remote_moved(struct lane *lane);
/* The lane is closed next. */
void pl_remote_lane_lost(struct lane *lane);
/* Ends every operation, once the link's lanes have been closed. */
void pl_remote_abandon(struct link *link);
/* No place that has been offered to the peer can be reached after this. */
void pl_remote_revoke(struct link *link);

#endif

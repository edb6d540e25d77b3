/* What the files behind bulk.h share.
 *
 *     bulk.c   a transfer's life, on either side
 *     offer.c  the sender's side
 *     fetch.c  the receiver's side */
#ifndef PLAIT_LINK_TRANSFER_H
#define PLAIT_LINK_TRANSFER_H

#include "link/bulk.h"
#include "link/remote.h"

static inline bool pl_transfer_has(const struct transfer *transfer, uint64_t offset, size_t size)
{
    return offset <= transfer->copy.size && size <= transfer->copy.size - offset;
}

static inline struct transfer *pl_transfer_at(struct list *node)
{
    return CONTAINER_OF(node, struct transfer, node);
}

/* NULL where there is no direct path. */
static inline const struct direct_ops *pl_direct(const struct link *link)
{
    return link->connection->lane ? link->connection->lane->ops->direct : NULL;
}

/* Gives the transfer an id. Returns false when memory has run out. */
bool pl_transfer_enroll(struct link *link, struct transfer *transfer, struct buffer *buffer,
                        size_t size);
void pl_transfer_enter(struct transfer *transfer, enum transfer_state state);
/* The link's transfer with this id, if its state is from `first` to `last`. An id may be stale,
 * since frames cross with withdrawals and with copies that end by themselves. */
struct transfer *pl_transfer_find(struct link *link, uint64_t id, enum transfer_state first,
                                  enum transfer_state last);
/* After this, neither a lane nor the peer uses the buffer. Returns whether it holds all that a
 * direct copy was to bring. */
bool pl_transfer_release(struct transfer *transfer);
void pl_transfer_finish(struct transfer *transfer, plait_status status);
/* Opens a contiguous buffer to the peer's cards, if it can. */
void pl_transfer_pin(struct transfer *transfer, unsigned rights);
/* The peer's cards are known to be done with the buffer. */
void pl_transfer_unpin(struct transfer *transfer);
/* Prepares this side's cards to read into the buffer, or write from it. Returns whether they can.
 */
bool pl_transfer_open_remote(struct transfer *transfer, enum move_kind kind,
                             void (*end)(struct remote *, bool));
void pl_transfer_start_remote(struct transfer *transfer, uint64_t address, uint64_t epoch,
                              const uint8_t *keys);
void pl_transfer_close_remote(struct transfer *transfer);
/* Adds to its ranges. Returns false if the link has failed. */
bool pl_transfer_note(struct transfer *transfer, struct span span);

/* With several lanes, a transfer waits for its last chunk on the slowest. */
enum { STRIPE_CHUNK = 256 * 1024 };

/* Otherwise its chunks are frames. */
static inline bool pl_offer_goes_in_packets(const struct transfer *transfer)
{
    return transfer->link->connection->channel && pl_buffer_start(transfer->buffer) &&
           transfer->copy.remote;
}

/* Whether some of the buffer has yet to be read, for the first time or again. */
static inline bool pl_offer_has_more(const struct transfer *transfer)
{
    return transfer->copy.done < transfer->copy.size || pl_ranges_count(transfer->ranges) > 0;
}

/* Takes up to `most` bytes of that. */
struct span pl_offer_next_span(struct transfer *transfer, size_t most);
void pl_offer_send_packet(struct transfer *transfer, struct lane *lane, struct span span,
                          uint8_t *data);
/* Reads a chunk straight into the outlet. Returns its size: 0 if there is no room, or it has ended.
 */
size_t pl_offer_push_frame(struct transfer *transfer);
/* Ends a transfer whose buffer cannot be read. */
void pl_offer_give_up(struct transfer *transfer);
/* Says DONE if all the data has come, and is in the buffer. */
void pl_fetch_end_if_whole(struct transfer *transfer);

/* These move a bounded amount of data, and schedule the link again if there is more. */
void pl_offer_run(struct link *link);
void pl_fetch_run(struct link *link);
void pl_offer_revoke(struct link *link);

#endif

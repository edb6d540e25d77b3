/* The part of a transfer that has device memory on either side, which goes through the parcels of
 * memory/staging.h. Several are being copied while others are on their way.
 *
 *     load.c    the sender fills parcels ahead, and sends them as chunks, or lends them
 *     unload.c  the receiver copies each piece to the device as it comes
 *
 * On the network each side stages for itself, and the other cannot tell. A chunk that a lane has
 * lost is loaded again. Between local peers the sender *lends* instead: a parcel, which the
 * receiver copies from and returns; or, if both buffers are of a kind that can export, its whole
 * buffer. A loan cannot be called back, so it is sealed as lent chunks are. One that the receiver
 * cannot reach is spurned, and is sent the next best way. */
#ifndef PLAIT_LINK_STAGE_H
#define PLAIT_LINK_STAGE_H

#include "link/transfer.h"

static inline struct parcel *pl_parcel_at(struct list *node)
{
    return CONTAINER_OF(node, struct parcel, node);
}

static inline uint64_t *pl_stage_counters(const struct link *link)
{
    return link->links->site.counters.groups[COUNTERS_STAGING].values;
}

/* The worker's pool. NULL when memory has run out. */
struct staging *pl_stage_pool(struct link *link);
/* Adds a parcel to one of the connection's two lists. NULL if the link has had its share. */
struct parcel *pl_stage_take(struct transfer *transfer, struct list *parcels);
void pl_stage_give(struct parcel *parcel);
/* After this, no copy here touches the transfer's buffer. */
void pl_stage_release(struct transfer *transfer);
/* For a link that has no transfer any more, and is torn down. */
void pl_stage_stop(struct link *link);

/* Sets `staging`, once the FETCH has been read. */
void pl_load_choose(struct transfer *transfer);
/* Takes back the parcels that lanes are done with, and fills more. */
void pl_load_run(struct link *link);
/* Sends from the oldest transfer, and returns how many bytes: 0 if it has to wait, or has ended. */
size_t pl_load_push(struct transfer *transfer);
/* Whether the transfer has a parcel that is yet to be sent. */
bool pl_load_is_pending(const struct transfer *transfer);
void pl_load_handle_frames(frame_handler *handlers);

/* Where the bytes of a device's chunk may be put, or NULL. */
uint8_t *pl_unload_place(struct transfer *transfer, struct span chunk);
/* Copies a piece of a chunk to the device. `data` is NULL if it is in that place. */
void pl_unload_piece(struct transfer *transfer, struct span chunk, struct span piece,
                     const uint8_t *data);
/* Starts copying a loan. Returns false if it cannot be reached. */
bool pl_unload_loan(struct transfer *transfer, struct span span, struct reader *loan);
bool pl_unload_is_pending(const struct transfer *transfer);
/* Takes back the parcels whose copies have ended. */
void pl_unload_run(struct link *link);
/* Lets go of the peer's pool, once the link has no transfer. */
void pl_unload_stop(struct link *link);

#endif

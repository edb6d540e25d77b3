/* Bulk transfers: the sender offers a buffer, and the receiver fetches it when it has a place.
 *
 *     sender                               receiver
 *     offer, inside a protocol's frame ->
 *                                      <-  FETCH
 *     chunks, or both sides copy directly
 *                                      <-  DONE
 *     SEAL, if the chunks were lent    ->
 *
 * A direct copy that cannot be made, or fails on the way, starts again as chunks. So does any
 * transfer with a buffer that is not contiguous. A device's chunks are staged (stage.h).
 *
 * Between contiguous buffers on the network, chunks are packets on any lane and in any order. When
 * the sender says that it has lost a lane, the receiver names in a REFETCH what it still lacks. It
 * may then get some bytes twice, which does no harm. Other chunks are frames.
 *
 * With cards, the receiver reads the data (remote.h); or, if only its own buffer is contiguous, the
 * sender writes it and says SEAL. If that cannot be done, or fails, it starts again as chunks.
 *
 * Lent chunks are read from the sender's buffer as late as when they are received, and cannot be
 * called back. So the receiver trusts them only once the sender has confirmed, after DONE, that it
 * had not taken the buffer back. */
#ifndef PLAIT_LINK_BULK_H
#define PLAIT_LINK_BULK_H

#include "base/ranges.h"
#include "link/link.h"
#include "memory/buffer.h"

/* What a receiver needs in order to fetch. */
struct offer {
    uint64_t id, place, epoch;
};

static inline bool pl_offer_has_keys(const struct link *link, const struct offer *offer)
{
    return offer->place && link->connection->channel;
}

enum transfer_state {
    TRANSFER_NONE,
    /* The sender's. */
    TRANSFER_OFFERED,
    TRANSFER_HELPING,
    TRANSFER_PUSHING,
    TRANSFER_PUSHED,
    /* The receiver's. */
    TRANSFER_UNBEGUN,
    TRANSFER_PULLING,
    TRANSFER_FETCHING,
    TRANSFER_UNSEALED,
    TRANSFER_CONFIRMING
};

/* How a sender's chunks come from its buffer. See stage.h. */
enum staging_way { STAGING_NONE, STAGING_LOADS, STAGING_EXPORTS };

/* Its owner sets `operation.end`, which is called once, when the transfer ends. */
struct transfer {
    struct operation operation;
    enum transfer_state state;
    bool lent : 1;
    bool copied : 1;  /* it is never lent; set after the offer */
    bool asked;       /* the receiver has sent its FETCH for packets */
    bool awaits_done; /* the sender does not end by finishing a direct copy; set after the offer */
    uint8_t staging;  /* an enum staging_way */
    struct list node;
    struct link *link;
    uint64_t id, peer_id;
    struct buffer *buffer; /* its owner's */
    struct copy copy;
    struct ranges *ranges; /* the sender has to send them again; the receiver has them */
    struct pin *pin;       /* the peer's cards may be using the buffer */
    struct remote *remote; /* this side's are, or are about to */
};

/* Registers the first `size` bytes of a buffer for the peer to fetch, until it says DONE, or
 * DECLINE, which ends the transfer with PLAIT_ERR_CANCELED. The caller sends the offer. Returns
 * false when memory has run out. */
bool pl_bulk_offer(struct link *link, struct transfer *transfer, struct buffer *buffer, size_t size,
                   struct offer *offer);
/* Writes the keys that end the offer's frame, if it has any, and returns the place after them. */
uint8_t *pl_bulk_write_keys(const struct transfer *transfer, uint8_t *at);
/* Takes an offered buffer back at once and tells the peer. It does not end the transfer. */
void pl_bulk_withdraw(struct transfer *transfer);

/* Fetches the first `size` bytes of an offer, which may be none, and says DONE. `keys` is NULL if
 * the offer had none. */
void pl_bulk_fetch(struct link *link, struct transfer *transfer, const struct offer *offer,
                   const uint8_t *keys, struct buffer *buffer, size_t size);
/* Takes a fetch's buffer back at once and tells the peer. What is still on its way is dropped. It
 * does not end the transfer. */
void pl_bulk_forsake(struct transfer *transfer);
/* Ends the fetch of an offer that the peer has withdrawn, if there is one. */
void pl_bulk_withdrawn(struct link *link, uint64_t offer);

/* Whether a DONE, or a team's frame, has yet to reach the kernel of a peer that is still there. */
bool pl_bulk_owes_receipt(struct link *link);

/* For the files of this layer. */
void pl_offer_handle_frames(frame_handler *handlers);
void pl_fetch_handle_frames(frame_handler *handlers);
bool pl_fetch_chunk_packet(struct lane *lane, const struct packet *packet, size_t offset,
                           const uint8_t *data, size_t size);
uint8_t *pl_fetch_place(struct lane *lane, const struct packet *packet);
/* Asks again for all that the link's transfers lack. */
void pl_fetch_again(struct link *link);
/* Whether any has asked for chunks as packets, and lacks some. */
bool pl_fetch_awaits_packets(const struct link *link);
/* Moves a bounded amount of data, and schedules the link again if there is more. */
void pl_bulk_run(struct link *link);
bool pl_bulk_is_idle(const struct link *link);
/* Takes every transfer off the lanes and into `stopped`, for pl_bulk_abandon to end. */
void pl_bulk_stop(struct link *link, struct list *stopped);
void pl_bulk_abandon(struct list *stopped, plait_status status);

#endif

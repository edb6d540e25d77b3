/* The channel on a network lane: an outlet whose frames are numbered, sent within the peer's
 * credit, and retained until the peer has acknowledged them. The buffer that they are staged in is
 * the replay buffer, so retaining them costs no copy. */
#ifndef PLAIT_LINK_CHANNEL_H
#define PLAIT_LINK_CHANNEL_H

#include "link/link.h"

enum { WINDOW_SMALLEST = 64 * 1024 };

/* The pool that all of a worker's replay buffers draw on. */
struct pool pl_channel_pool(void);

/* NULL when memory has run out. */
struct channel *pl_channel_open(struct link *link, struct lane *lane);
/* NULL is ignored. */
void pl_channel_close(struct channel *channel);
struct outlet *pl_channel_outlet(struct channel *channel);

/* Writes the staged frames, and an acknowledgement that is due, while the lane takes them. */
void pl_channel_transmit(struct channel *channel);
/* The same, and acknowledges all that has been received. */
void pl_channel_acknowledge(struct channel *channel);
/* The lane is no longer busy. */
void pl_channel_written(struct channel *channel);
/* A position up to which the peer's kernel certainly has the frames. */
uint64_t pl_channel_delivered(const struct channel *channel);

/* Sends a chunk of a bulk transfer from the caller's buffer, on a lane that is not busy. */
void pl_channel_send_chunk(struct channel *channel, uint64_t fetch, size_t offset, void *data,
                           size_t size, bool lent);
/* Makes the lane let go of the buffer of this transfer. */
void pl_channel_detach_chunk(struct channel *channel, uint64_t fetch);
/* Whether frames were the last to fill the lane. */
bool pl_channel_chunk_is_due(const struct channel *channel);

/* Takes a packet's acknowledgement and credit. Returns false if the link has failed. */
bool pl_channel_hear(struct channel *channel, const struct packet *packet);
/* The `frames` handler of a lane. */
bool pl_channel_frames(struct lane *lane, const struct packet *packet, const uint8_t *body);

#endif

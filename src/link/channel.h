/* The channel of a link on the network: an outlet whose frames are numbered, sent within the peer's
 * credit, and retained until the peer has acknowledged them. The buffer that they are staged in is
 * the replay buffer, so retaining them costs no copy. It sends on one lane at a time, and receives
 * on all. */
#ifndef PLAIT_LINK_CHANNEL_H
#define PLAIT_LINK_CHANNEL_H

#include "link/link.h"

enum { WINDOW_SMALLEST = 64 * 1024 };

/* The pool that all of a worker's replay buffers draw on. */
struct pool pl_channel_pool(void);

/* NULL when memory has run out. */
struct channel *pl_channel_open(struct link *link, size_t peer_window);
/* NULL is ignored. */
void pl_channel_close(struct channel *channel);
struct outlet *pl_channel_outlet(struct channel *channel);

/* Sends on `lane` from now on, or with NULL on none, starting over with all that has not been
 * acknowledged. The lane that it leaves may go on with its packet. */
void pl_channel_move(struct channel *channel, struct lane *lane);
struct lane *pl_channel_lane(const struct channel *channel);

/* Writes the staged frames, and an acknowledgement that is due, while the lane takes them. */
void pl_channel_transmit(struct channel *channel);
uint64_t pl_channel_received(const struct channel *channel);
/* A lane is no longer busy. */
void pl_channel_written(struct channel *channel, const struct lane *lane);
/* A position up to which the peer's kernel certainly has the frames. */
uint64_t pl_channel_delivered(const struct channel *channel);
/* The same, counting lanes that have been lost: all there is to go by once the link has failed. */
uint64_t pl_channel_ever_delivered(const struct channel *channel);

/* Sends a chunk of a bulk transfer from the caller's buffer, on any lane that is not busy. */
void pl_channel_send_chunk(struct lane *lane, struct packet packet, void *data);
/* Whether frames were the last to fill the lane. */
bool pl_channel_chunk_is_due(const struct channel *channel);

/* Takes a packet's acknowledgement and credit. Returns false if the link has failed. */
bool pl_channel_hear(struct lane *lane, const struct packet *packet);
/* The `frames` handler of a lane. */
bool pl_channel_frames(struct lane *lane, const struct packet *packet, const uint8_t *body);

#endif

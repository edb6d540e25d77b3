/* Packets to and from a stream of bytes that may be cut anywhere, for every network transport. */
#ifndef PLAIT_TRANSPORT_PACKETS_H
#define PLAIT_TRANSPORT_PACKETS_H

#include "transport/transport.h"

/* The packet being written. */
struct outgoing {
    uint8_t header[PACKET_HEADER];
    struct iovec pieces[1 + PACKET_PIECES_MAX];
    size_t first, count; /* the pieces that are left */
    bool lent;           /* its body may go by reference */
    uint8_t *detached;   /* their copy, if any */
    uint64_t position;   /* in the channel, after the latest packet with frames */
    size_t trailing;     /* bytes of the packets since that one */
};

/* The packet being read. */
struct incoming {
    uint8_t header[PACKET_HEADER];
    size_t header_size; /* how much of it has come */
    struct packet packet;
    size_t body_size; /* how much of it has come */
    uint8_t *body;    /* holds a body that came in parts, unless it is a chunk's */
    bool started;     /* until then, a stranger can make this worker hold no more than a greeting */
    bool stopped;     /* no handler is called any more */
};

void pl_packet_encode(const struct packet *packet, uint8_t *at);

void pl_outgoing_start(struct outgoing *out, const struct packet *packet,
                       const struct iovec *pieces, size_t count);
size_t pl_outgoing_size(const struct outgoing *out);
/* Copies the first `size` of the bytes that are left. */
void pl_outgoing_peek(const struct outgoing *out, uint8_t *to, size_t size);
void pl_outgoing_advance(struct outgoing *out, size_t written);
/* Makes it refer to a copy of its own. Returns false when memory has run out. */
bool pl_outgoing_detach(struct outgoing *out);

/* The `greet` of a network lane. */
void pl_packets_greet(struct lane *lane, const void *greeting, size_t size);

/* These deliver what the bytes complete, and return false once reading has stopped. The second is
 * for bytes that have been read to pl_incoming_place. */
bool pl_incoming_take(struct lane *lane, struct incoming *in, const uint8_t *data, size_t size);
bool pl_incoming_take_placed(struct lane *lane, struct incoming *in, size_t size);
/* Where the rest of the present body can be read to. Empty if there is no such place. */
struct iovec pl_incoming_place(struct lane *lane, const struct incoming *in);
/* Stops reading, and calls the `failed` handler unless it had stopped. */
void pl_incoming_fail(struct lane *lane, struct incoming *in, plait_status status,
                      const char *cause);

#endif

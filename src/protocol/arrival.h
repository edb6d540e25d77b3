/* How the messages of every service arrive: whole, in fragments, or as an offer. A service either
 * has a request take a message at once, or holds it and has a request take it later. */
#ifndef PLAIT_PROTOCOL_ARRIVAL_H
#define PLAIT_PROTOCOL_ARRIVAL_H

#include "protocol/engine.h"

/* A message's first frame. Its pointers are valid during the frame's handler. */
struct arrival {
    struct link *link;
    enum service service;
    enum form form;
    plait_tag_info info; /* its `tag` is the frame's word */
    struct offer offer;
    const uint8_t *keys; /* the offer's, or NULL */
    const uint8_t *head; /* the service's own bytes, before the payload */
    size_t head_size;
    struct reader data; /* as much of the payload as has come */
};

enum message_state {
    MESSAGE_WHOLE,
    MESSAGE_OWED,      /* whole, and its sender waits to hear that it has matched */
    MESSAGE_ARRIVING,  /* it is its link's assembly */
    MESSAGE_ANNOUNCED, /* its data is with the sender */
    MESSAGE_BROKEN     /* the rest of it will never come */
};

/* A held message. */
struct plait_message {
    plait_tag_info info;
    struct match_item item;
    uint16_t head_size;
    unsigned state : 3, service : 3;
    bool unexpected : 1; /* it is in the match queue; if not, `owner_node` is in its owner's list */
    bool offered : 1;
    int8_t failure; /* why it is broken */
    /* While it is owed, arriving or announced. */
    struct link *link;
    struct list node; /* in its connection's list of held messages */
    struct offer offer;
    struct list owner_node;
    uint8_t bytes[]; /* the head, and then the payload or the offer's keys */
};

static inline uint8_t *pl_message_data(plait_message *message)
{
    return message->bytes + message->head_size;
}

/* Checks and counts a message's first frame. Returns false if the link has failed. */
bool pl_arrival_read(struct link *link, const struct frame *frame, size_t head_size,
                     struct arrival *arrival);

/* Holds a message in `owner`, or if that is NULL in the match queue. If it comes in fragments, the
 * service's `assembled` is called when the last has come or none will, possibly before this
 * returns. Returns NULL if the link has failed. */
plait_message *pl_arrival_hold(const struct arrival *arrival, struct list *owner);

/* These bring the payload into the request's buffer, as far as it goes, and then call `taken`,
 * possibly at once. The second discards the message. */
void pl_arrival_take(const struct arrival *arrival, struct request *request, taken_handler taken);
void pl_message_take(struct engine *engine, plait_message *message, struct request *request,
                     taken_handler taken);

/* A sender that waits for the message to be fetched is told that it need not. */
void pl_message_drop(struct engine *engine, plait_message *message);

/* A `taken` that ends the request, with the right sentence. */
void pl_end_receive(struct engine *engine, struct request *request, plait_status status,
                    const struct link *link);

void pl_arrivals_open(struct engine *engine);
void pl_arrivals_link_lost(struct link *link, struct connection *connection);

static inline enum reading pl_reading_on(const struct link *link)
{
    return pl_link_failed(link) ? READ_STOP : READ_ON;
}

#endif

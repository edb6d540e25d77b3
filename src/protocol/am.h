/* Active messages at their receiver. A frame's word is
 *
 *     id:16  header size:15  wants a reply:1  endpoint number:32 */
#ifndef PLAIT_PROTOCOL_AM_H
#define PLAIT_PROTOCOL_AM_H

#include "protocol/arrival.h"

#include <plait/am.h>
#include <plait_private.h>

/* What a handler is given. It is on the stack unless it has been kept. */
struct am {
    plait_am seen;
    struct link *link; /* held, if it is kept */
    uint32_t number;   /* of the sender's endpoint */
    /* Where the payload is: in the frame, or else in a held message. Neither, once it is fetched.
     */
    const struct arrival *arrival;
    plait_message *message;
    struct flow *reply; /* set only on a shared worker, where it keeps that from being freed */
    bool kept;
    bool is_dropped;  /* it waits, but behind one that was given up */
    struct am *copy;  /* the kept one, if this is on the stack and has been kept */
    struct list node; /* among the kept, or among those that wait for a handler */
    uint8_t header[]; /* of a kept one */
};

#define AM_WORD_WANTS_REPLY (UINT64_C(1) << 31)

static inline uint64_t pl_am_word(unsigned id, size_t header_size, uint64_t flags, uint32_t number)
{
    return id | header_size << 16 | (flags & PLAIT_AM_WANTS_REPLY ? AM_WORD_WANTS_REPLY : 0) |
           (uint64_t)number << 32;
}

static inline struct am *pl_am(const plait_am *am)
{
    struct am *inside = pl_unconst(am);
    return inside->copy ? inside->copy : inside;
}

void pl_ams_open(struct engine *engine);
/* Has every message held, and handed over among the callbacks, which run outside the lock. */
void pl_ams_defer(struct engine *engine);
void pl_ams_close(struct engine *engine);
plait_status pl_am_set_handler(struct engine *engine, unsigned id, plait_am_handler handler,
                               void *user_data);
/* Returns NULL when memory has run out. */
struct am *pl_am_keep(struct engine *engine, struct am *am);
void pl_am_give_up(struct engine *engine, const struct am *am);
void pl_am_release(struct engine *engine, struct am *am);
/* Starts an idle request, whose buffer has been opened. */
plait_status pl_am_receive(struct engine *engine, struct am *am, struct request *request);

#endif

/* Receiving tagged messages. One that finds no posted receive is held: with its data if it is
 * eager, and as the sender's offer if not. */
#ifndef PLAIT_PROTOCOL_RECEIVE_H
#define PLAIT_PROTOCOL_RECEIVE_H

#include "protocol/arrival.h"

void pl_inbox_open(struct engine *engine);
/* Cancels the posted receives. */
void pl_inbox_shut(struct engine *engine);
void pl_inbox_close(struct engine *engine);

static inline struct pattern pl_receive_pattern(const struct flow *source, uint64_t tag,
                                                uint64_t mask)
{
    return (struct pattern){tag, mask, source ? pl_link_peer(source->link) : 0};
}

static inline plait_message *pl_inbox_find(struct inbox *inbox, struct pattern pattern)
{
    struct match_item *item = pl_match_find(&inbox->unexpected, pattern);
    return item ? CONTAINER_OF(item, plait_message, item) : NULL;
}

/* Delivers an empty message, as if the peer had sent it. */
void pl_inbox_signal(struct link *link, uint64_t tag);
void pl_inbox_claim(struct inbox *inbox, plait_message *message);
/* Connects to a source, so that its failure will show. Returns the error if it has failed. */
plait_status pl_receive_expect(struct flow *source);

/* These start an idle request, whose buffer has been opened. */
plait_status pl_receive_held(struct engine *engine, plait_message *message,
                             struct request *request);
plait_status pl_receive(struct engine *engine, struct flow *source, uint64_t tag, uint64_t mask,
                        struct request *request);

/* Whether all that pl_receive would do is post. */
static inline bool pl_receive_only_posts(const struct engine *engine, const struct flow *source)
{
    return !engine->inbox.gated && engine->inbox.unexpected.count == 0 &&
           pl_match_has_room(&engine->inbox.posted) &&
           (!source || source->link->state == LINK_CONNECTED);
}

static inline plait_status pl_receive_post(struct engine *engine, struct flow *source, uint64_t tag,
                                           uint64_t mask, struct request *request)
{
    request->flow = source;
    pl_request_set(request, PLAIT_PENDING, REQUEST_RUNNING, REQUEST_POSTED);
    pl_match_append(&engine->inbox.posted, pl_receive_pattern(source, tag, mask), &request->item);
    if (source)
        source->receives++;
    return PLAIT_PENDING;
}

/* Ends a posted receive. */
void pl_receive_end_posted(struct engine *engine, struct request *request, plait_status status,
                           const char *error);
/* The same for all that name this source. */
void pl_receive_end_named(struct flow *source, plait_status status, const char *error);

#endif

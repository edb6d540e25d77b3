/* Sending a message of any service. Its size picks one of four protocols:
 *
 *     inline      one frame that shares a cache line with its header, copied without a call
 *     eager       one frame
 *     fragments   several frames; also every short synchronous send, which then waits for DONE
 *     rendezvous  an offer, which the receiver fetches once it has matched (link/bulk.h) */
#ifndef PLAIT_PROTOCOL_SEND_H
#define PLAIT_PROTOCOL_SEND_H

#include "protocol/flow.h"

/* Starts an idle request, whose buffer has been opened. */
plait_status pl_send(struct flow *flow, const struct envelope *envelope, struct request *request);
/* The same for a message that is in the outlet already, but has not left. */
plait_status pl_send_staged(struct flow *flow, struct request *request);
/* Takes a pending send's buffer back, and tells the peer to drop what it has of the message. */
void pl_send_withdraw(struct request *request);

/* Whether a pending send cannot end until the peer's program takes or drops the message. This
 * fixes its protocol, so that the answer holds even if the link opens with other thresholds. */
bool pl_send_needs_receiver(struct request *request);

/* As plait_cancel, for a send that is running. */
plait_status pl_send_cancel(struct request *request);

/* For accesses, which have operations of their own. */

/* Writes the message in the operation's request, or as much of it as there is room for. */
enum writing pl_send_write(struct operation *operation, struct link *link);
/* Makes a pending request, of whose message nothing has been written, an ordinary send. */
void pl_send_adopt(struct request *request);
/* Offers the request's buffer, in an outlet that has room. Returns false when memory has run out.
 */
bool pl_send_announce(struct link *link, const struct envelope *envelope, struct request *request);

/* Whether its size calls for a rendezvous. */
static inline bool pl_send_is_long(const struct link *link, const struct buffer *buffer)
{
    const struct kind *kind = pl_buffer_kind(buffer);
    return buffer->size > link->thresholds->fragments_max ||
           (kind && buffer->size > kind->eager_max);
}

/* `link` is the flow's gate, or under a lock its link. */
static inline bool pl_send_can_inline(const struct link *link, size_t size)
{
    return size < link->inline_limit && (ptrdiff_t)size < link->outlet->room;
}

/* Commits a message as one frame, whose body has been filled. */
static inline void pl_send_commit_whole(struct flow *flow, struct outlet *outlet,
                                        const struct envelope *envelope, size_t size,
                                        enum form form)
{
    outlet->commit(outlet, pl_message_type(envelope->service, form), envelope->word,
                   envelope->head_size + size);
    pl_count_sent(pl_counters(flow->engine), COUNTERS_INLINE + form, size);
}

/* The fast path, on a link where nothing waits: no allocation, no lock, and one indirect call. */
static inline plait_status pl_send_at_once(struct flow *flow, struct outlet *outlet,
                                           const struct envelope *envelope, plait_buffer buffer,
                                           enum form form, struct request *request)
{
    uint8_t *data = pl_write_bytes(outlet->body, envelope->head, envelope->head_size);
    if (form == FORM_INLINE)
        pl_copy_small(data, buffer.data, buffer.size);
    else
        pl_copy(data, buffer.data, buffer.size);
    pl_send_commit_whole(flow, outlet, envelope, buffer.size, form);
    flow->mark = outlet->position;
    pl_flow_touch(flow);
    if (UNLIKELY(outlet->held > 0))
        return pl_send_staged(flow, request);
    pl_request_set(request, PLAIT_OK, REQUEST_IDLE, REQUEST_SEND);
    return PLAIT_OK;
}

#endif

/* Sending a tagged message. Its size picks one of four protocols:
 *
 *     inline      one frame that shares a cache line with its header, copied without a call
 *     eager       one frame
 *     fragments   several frames; also every short synchronous send, which then waits for DONE
 *     rendezvous  an offer, which the receiver fetches once it has matched (link/bulk.h) */
#ifndef PLAIT_PROTOCOL_SEND_H
#define PLAIT_PROTOCOL_SEND_H

#include "protocol/flow.h"

/* Starts an idle request. */
plait_status pl_send(struct flow *flow, uint64_t tag, plait_buffer buffer, bool synchronous,
                     struct request *request);
/* The same for a message that is in the outlet already, but has not left. */
plait_status pl_send_staged(struct flow *flow, struct request *request);
/* Takes a pending send's buffer back, and tells the peer to drop what it has of the message. */
void pl_send_withdraw(struct request *request);

static inline bool pl_send_can_inline(const struct flow *flow, size_t size)
{
    return size < flow->link->inline_limit && (ptrdiff_t)size < flow->link->outlet->room;
}

/* The fast path: no allocation, no lock, and one indirect call. */
static inline plait_status pl_send_inline(struct flow *flow, uint64_t tag, plait_buffer buffer,
                                          struct request *request)
{
    struct outlet *outlet = flow->link->outlet;
    pl_copy_small(outlet->body, buffer.data, buffer.size);
    outlet->commit(outlet, FRAME_TAG_INLINE, tag, buffer.size);
    pl_count_sent(pl_counters(flow->engine), COUNTERS_INLINE, buffer.size);
    flow->mark = outlet->position;
    pl_flow_touch(flow);
    if (UNLIKELY(outlet->held > 0))
        return pl_send_staged(flow, request);
    pl_request_set(request, PLAIT_OK, REQUEST_IDLE, REQUEST_SEND);
    return PLAIT_OK;
}

#endif

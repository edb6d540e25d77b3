/* Tagged messages, matched in MPI's order: a message takes the oldest receive that fits it, and a
 * receive takes the oldest message. A receive fits when (sent tag & mask) == (its tag & mask) and
 * its source, unless NULL, is an endpoint to the sender. */
#ifndef PLAIT_TAG_H
#define PLAIT_TAG_H

#include <plait/buffer.h>
#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Masks: every bit of the tag counts, or none does. */
#define PLAIT_TAG_EXACT UINT64_MAX
#define PLAIT_TAG_ANY UINT64_C(0)

/** A message that a probe has claimed. */
typedef struct plait_message plait_message;

/** It lives in every request, so it is final: it has no `struct_size`, and will gain no field. */
typedef struct plait_tag_info {
    uint64_t tag;    /**< As the sender gave it. */
    size_t size;     /**< As the sender gave it: more than the buffer's after a truncation. */
    plait_id source; /**< The worker that sent it, or the connection (listener.h). */
} plait_tag_info;

/** Ends when the buffer may be reused. Above the endpoint's fragments_max, that is only after a
 *  receive has matched; from an allocated region to a local peer, already above eager_max it may
 *  be. A send is never refused for lack of room. A pending send may need this worker's progress to
 *  leave; one that has ended does not. */
plait_status plait_tag_send(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                            plait_request *request);

/** As plait_tag_send, but ends only after a receive has matched the message. */
plait_status plait_tag_send_sync(plait_endpoint *endpoint, uint64_t tag, plait_buffer buffer,
                                 plait_request *request);

/** Receives one message. If it is too long, the buffer gets its first bytes and the receive ends
 *  with PLAIT_ERR_TRUNCATED; the send succeeds.
 *
 *  With a source, the receive fails when that peer does, unless one of its messages had arrived.
 *  Without one it stays posted. Either kind fails if it matches a message whose sender was lost
 *  before all of the data came. */
plait_status plait_tag_receive(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                               uint64_t mask, plait_buffer buffer, plait_request *request);

/** What a receive matched, once it has ended; all zeros if it matched nothing. It points into the
 *  request. */
const plait_tag_info *plait_request_tag_info(const plait_request *request);

/** Describes the message that a receive would take, and leaves it. Returns PLAIT_OK, PLAIT_NONE, or
 *  the source's error if that has failed and left no such message. It makes no progress. `info` may
 *  be NULL. */
plait_status plait_tag_probe(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                             uint64_t mask, plait_tag_info *info);

/** As plait_tag_probe, but takes the message out of matching, for plait_message_receive alone. */
plait_status plait_tag_claim(plait_worker *worker, plait_endpoint *source, uint64_t tag,
                             uint64_t mask, plait_tag_info *info, plait_message **message);

/** Receives a claimed message. Unless the call is refused for a bad argument or a busy request, the
 *  handle is invalid afterwards. An empty buffer discards the message. */
plait_status plait_message_receive(plait_worker *worker, plait_message *message,
                                   plait_buffer buffer, plait_request *request);

#ifdef __cplusplus
}
#endif

#endif

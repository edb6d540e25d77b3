/* Active messages: each runs a handler on the peer, with a header and a payload of any size.
 * Handlers run in the order in which a worker sent its messages to that peer. On a shared worker,
 * and PLAIT_PROGRESS_THREAD makes every worker one, a receive may end before the handler of an
 * active message that was sent ahead of its message. */
#ifndef PLAIT_AM_H
#define PLAIT_AM_H

#include <plait/buffer.h>
#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PLAIT_AM_ID_MAX 65535
#define PLAIT_AM_HEADER_MAX 4096

/** An active message that has arrived. Plait makes these, and may add fields at the end. Calls take
 *  only the pointer that Plait gave, never one to a copy. Neither `header` nor `data` is aligned.
 */
typedef struct plait_am {
    unsigned id;
    plait_id source;
    const void *header;
    size_t header_size;
    /** NULL if the payload is still with the sender, as it is above the endpoint's fragments_max:
     *  fetch it with plait_am_receive. Short ones point into the lane's own memory. */
    const void *data;
    size_t size;
    uint64_t flags; /**< Reserved: programs ignore it. */
} plait_am;

/** Runs inside progress. When it returns, the message is gone unless it was kept, and a payload
 *  that was not fetched is dropped; its send succeeds. A handler may start and cancel operations
 *  and close endpoints, but cannot make progress: plait_progress does nothing, and plait_wait for a
 *  pending request, plait_worker_arm and plait_worker_close return PLAIT_ERR_BUSY. */
typedef void (*plait_am_handler)(plait_worker *worker, const plait_am *am, void *user_data);

/** Sets an id's handler, or with NULL removes it. Messages for an id without a handler are held,
 *  and handed over in order, by progress, once it has one. */
plait_status plait_am_set_handler(plait_worker *worker, unsigned id, plait_am_handler handler,
                                  void *user_data);

/** Ends when the header and the payload may be reused. Above the endpoint's fragments_max, that is
 *  once the peer has fetched or dropped the payload. Only a send that still waits in the queue can
 *  be canceled. */
plait_status plait_am_send(plait_endpoint *endpoint, unsigned id, const void *header,
                           size_t header_size, plait_buffer payload, plait_request *request);

enum {
    /** The payload comes with the message, however long it is, so the handler gets `data`. */
    PLAIT_AM_EAGER = 1,
    /** The payload stays with the sender until it is fetched, unless it is empty. */
    PLAIT_AM_RENDEZVOUS = 2
};

/** As plait_am_send, with flags. These two exclude each other. */
plait_status plait_am_send_flagged(plait_endpoint *endpoint, unsigned id, const void *header,
                                   size_t header_size, plait_buffer payload, uint64_t flags,
                                   plait_request *request);

/** From the handler: keeps the message until plait_am_release, or until the worker closes. Use
 *  `*kept` from then on. A short message is copied for this; a reassembled one is not. */
plait_status plait_am_keep(plait_worker *worker, const plait_am *am, const plait_am **kept);

/** From a handler that has no memory for the message: fails the link that it came by with
 *  PLAIT_ERR_NO_MEMORY, so that both sides know. No later message of that link is handed over. */
void plait_am_give_up(plait_worker *worker, const plait_am *am);

/** Frees a kept message, and drops its payload unless that was fetched. NULL is ignored. */
void plait_am_release(plait_worker *worker, const plait_am *am);

/** Brings the payload into a buffer, as a tagged receive would, from the handler or after keeping.
 *  A payload that is with the sender can be fetched once; the request outlives the message.
 *  So a server needs no region or key to pull a client's bulk data when it is ready for it. */
plait_status plait_am_receive(plait_worker *worker, const plait_am *am, plait_buffer buffer,
                              plait_request *request);

/** An endpoint to the sender: the partner of the one that sent the message if that is open here,
 *  else any other. If there is none, it is one of the worker's own, which cannot be the source of a
 *  receive: closing it is a flush, and aborting it does nothing. It has no error callback, and is
 *  valid as long as the message; operations started on it, and keys opened on it, outlive that. For
 *  a get that may have to be aborted, use plait_endpoint_open_id with the message's `source`.
 *
 *  On a shared worker, any endpoint that this gives is valid as long as the message, and becomes
 *  the worker's own if it is closed meanwhile. The `user_data` of an endpoint that the program has
 *  opened, as for a client's state, comes from plait_endpoint_query. */
plait_status plait_am_reply_endpoint(plait_worker *worker, const plait_am *am,
                                     plait_endpoint **endpoint);

#ifdef __cplusplus
}
#endif

#endif

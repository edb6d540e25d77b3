/* Requests: the caller's memory in which an operation runs.
 *
 * A call that starts an operation returns PLAIT_OK, PLAIT_PENDING or an error (a stream's receive
 * also PLAIT_END), and stores the same status in the request. Only after PLAIT_PENDING does the
 * callback run: exactly once, from plait_progress, plait_wait or plait_worker_close, and never
 * inside the call that started it.
 *
 * So a program may ignore what the call returns and wait on the request in any case: for one that
 * has ended, plait_wait gives its status at once. The exception is a start that is refused because
 * the request is still pending: a wait is then for the earlier operation.
 *
 * A start needs a request: NULL is PLAIT_ERR_INVALID. Before its first use, a request is set to
 * PLAIT_REQUEST_INIT or given to plait_request_init. It is waited for and canceled on the worker on
 * which it was started, or on another of that one's pool.
 *
 * A pending request must not be moved, freed or reused; starting an operation on one returns
 * PLAIT_ERR_BUSY and leaves it as it is. Once it has ended, which includes inside its callback, it
 * may be freed, or reused without being initialised again. */
#ifndef PLAIT_REQUEST_H
#define PLAIT_REQUEST_H

#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A callback may call any Plait function but plait_worker_close on its own worker. */
typedef void (*plait_callback)(plait_request *request, plait_status status);

struct plait_request {
    plait_callback callback; /**< Optional. Read when the operation ends. */
    void *user_data;         /**< The caller's; Plait never reads it. */
    uint64_t opaque[62];
};

/* clang-format off */
#define PLAIT_REQUEST_INIT {NULL, NULL, {0}}
/* clang-format on */

/** Prepares uninitialised memory as a request, without writing all of it. */
void plait_request_init(plait_request *request, plait_callback callback, void *user_data);

/** PLAIT_PENDING, or how the request's latest operation ended. It makes no progress. Any thread
 *  may ask; but a request that has a callback is not free until that has returned. */
plait_status plait_request_status(const plait_request *request);

/** Why the request failed, or "" if it has not. The sentence lives in the request and is cut if it
 *  is long; plait_endpoint_query gives a peer's failure in full. */
const char *plait_request_error(const plait_request *request);

/** Makes progress until the request ends, and returns its status. It spins for PLAIT_SPIN and then
 *  sleeps. If the timeout passes first it returns PLAIT_PENDING, and the operation goes on. The
 *  request's callback must not free it while this call waits for it; if it reuses it, the wait goes
 *  on for the new operation.
 *
 *  After a timeout, the request and its buffers still belong to Plait. To give up, try plait_cancel
 *  and wait again. That serves for a tagged receive or send that has not matched, an active message
 *  that is still queued, a stream's receive that has got nothing, and a collective. A put, a get,
 *  an atomic, a flush and a stream's send cannot be canceled: they need plait_endpoint_abort.
 *
 *  With a NULL request it returns PLAIT_OK as soon as anything has happened on the worker, or
 *  plait_worker_wake was called. On a shared worker that includes what has happened since the
 *  thread's previous such wait, so that nothing is missed between a check and the wait.
 *
 *  Any number of threads may wait on a shared worker. If another thread runs the request's
 *  callback, the wait ends after that has returned; such a callback must not reuse the request. */
plait_status plait_wait(plait_worker *worker, plait_request *request, int timeout_ms);

/** Cancels a receive or a send that has not been matched. The request still ends exactly once.
 *
 *  PLAIT_OK: it ends with PLAIT_ERR_CANCELED, at once if it has no callback, else in the next
 *  progress. PLAIT_PENDING: the peer has heard of the send, and decides in its progress; the send
 *  ends with PLAIT_ERR_CANCELED if no receive will ever get it, and otherwise as it would have. A
 *  message that a probe has claimed counts as matched. PLAIT_ERR_BUSY: it is too late, or the
 *  request is of another kind; nothing changes. An eager send that has begun to leave is past
 *  canceling. But one that waits only for a callback, since set to NULL, gets its status now.
 *
 *  A pending collective can always be canceled, which breaks its team (team.h). */
plait_status plait_cancel(plait_worker *worker, plait_request *request);

#ifdef __cplusplus
}
#endif

#endif

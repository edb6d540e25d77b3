/* Endpoints: handles on peer workers. All of a worker's endpoints to one peer share one link, and
 * messages keep their order across them.
 *
 * An endpoint takes the lowest number that no other of the worker's endpoints to that peer has, and
 * the peer's endpoint with the same number is its partner. So the first that each side opens are
 * partners, then the second, and so on. Only streams and the replies to active messages depend on
 * this. */
#ifndef PLAIT_ENDPOINT_H
#define PLAIT_ENDPOINT_H

#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Runs once, from progress, when the peer dies, closes its worker or cannot be reached, after the
 *  operations pending on the endpoint have ended. It does not run once the endpoint is being
 *  closed. `error` is valid during the call. The endpoint still has to be closed, which drops the
 *  bytes of its stream that have come and not been read: read to PLAIT_END first if they matter. */
typedef void (*plait_error_callback)(plait_endpoint *endpoint, plait_status status,
                                     const char *error, void *user_data);

typedef struct plait_endpoint_options {
    size_t struct_size;
    plait_error_callback on_error;
    void *user_data;
} plait_endpoint_options;

/** Makes an endpoint without a system call. It connects on the first send, or the first receive or
 *  probe that names it; sends queue until the peer has answered, which it does in its progress. If
 *  no lane can fit, the error is PLAIT_ERR_UNREACHABLE and lists each candidate and its fault. */
plait_status plait_endpoint_open(plait_worker *worker, const void *address, size_t limit,
                                 const plait_endpoint_options *options, plait_endpoint **endpoint);

/** Makes an endpoint to a peer that is linked to this worker now, such as the source of a message,
 *  without its address. PLAIT_ERR_UNREACHABLE if that peer has gone or has closed its endpoints. */
plait_status plait_endpoint_open_id(plait_worker *worker, plait_id peer,
                                    const plait_endpoint_options *options,
                                    plait_endpoint **endpoint);

/** Ends when every earlier send on the endpoint has ended and the peer's worker has taken it in,
 *  whether or not a receive has matched it. With nothing outstanding, and no callback due, it
 *  returns PLAIT_OK at once. After a send has failed with the peer, it fails too. */
plait_status plait_endpoint_flush(plait_endpoint *endpoint, plait_request *request);

/** Closes gracefully. Unmatched receives that name the endpoint are canceled, and its sends and
 *  flushes go on. The request ends with PLAIT_OK once they have all ended and every byte is with
 *  the peer or its kernel, so that this process may exit; for sends that have ended, the peer need
 *  not make progress, and may have exited. At the timeout the endpoint is aborted and the request
 *  ends with PLAIT_ERR_TIMEOUT. Unless the call is refused for a bad or busy request, the handle is
 *  invalid afterwards. The peer can still send to this worker. */
plait_status plait_endpoint_close(plait_endpoint *endpoint, int timeout_ms, plait_request *request);

/** Closes by force. Sends, accesses, flushes and unmatched receives end with PLAIT_ERR_CANCELED
 *  without waiting for the peer. Each such send is received whole, or never, or ends its matched
 *  receive with PLAIT_ERR_PEER_CLOSED. Other endpoints are not disturbed. NULL is ignored. */
void plait_endpoint_abort(plait_endpoint *endpoint);

typedef enum plait_endpoint_state {
    PLAIT_ENDPOINT_IDLE = 0,
    PLAIT_ENDPOINT_CONNECTING = 1,
    PLAIT_ENDPOINT_CONNECTED = 2,
    PLAIT_ENDPOINT_FAILED = 3
} plait_endpoint_state;

/** Strings stay valid until the endpoint closes. The lane is the one that carries its messages.
 *  Before it has connected, the lane and the limits are those of the first candidate. */
typedef struct plait_endpoint_info {
    size_t struct_size;
    plait_id peer;
    void *user_data;
    plait_endpoint_state state;
    plait_status status; /**< PLAIT_OK unless it has failed. */
    const char *error;   /**< Why it failed, or "". */
    const char *transport;
    const char *device;
    size_t inline_max;    /**< The longest message of the inline protocol, */
    size_t eager_max;     /**< of the eager protocol, */
    size_t fragments_max; /**< and of eager fragments. Longer ones go by rendezvous. */
    size_t peer_workers;  /**< 1, but for a pool's endpoint to a larger pool than that. */
} plait_endpoint_info;

plait_status plait_endpoint_query(const plait_endpoint *endpoint, plait_endpoint_info *info);

#define PLAIT_EXPLANATION_MAX 512

/** Writes why the endpoint does not use shared memory, or cannot copy straight from its peer's
 *  process, and the remedy. It is "" if it does both or has failed. Until it has connected, only
 *  what the addresses show is known. `capacity` is at least PLAIT_EXPLANATION_MAX. */
plait_status plait_endpoint_explain(const plait_endpoint *endpoint, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif

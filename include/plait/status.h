/* How calls and operations end. Errors are negative. Later releases may add codes, so test for an
 * error with `< 0`, not against a list. */
#ifndef PLAIT_STATUS_H
#define PLAIT_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum plait_status {
    PLAIT_OK = 0,
    PLAIT_PENDING = 1, /**< Started and not yet ended; from plait_worker_arm: work is waiting. */
    PLAIT_NONE = 2,    /**< A probe or a borrow found nothing. */
    PLAIT_END = 3,     /**< A stream has ended cleanly. */

    PLAIT_ERR_INVALID = -1,      /**< A bad argument, setting or address. */
    PLAIT_ERR_BUSY = -2,         /**< The object is in use. */
    PLAIT_ERR_NO_MEMORY = -3,    /**< An allocation failed. */
    PLAIT_ERR_SYSTEM = -4,       /**< A system call failed. */
    PLAIT_ERR_TIMEOUT = -5,      /**< A deadline passed. */
    PLAIT_ERR_CANCELED = -6,     /**< Ended on this side: by a cancel or a close. */
    PLAIT_ERR_TRUNCATED = -7,    /**< The message was longer than the buffer, which is now full. */
    PLAIT_ERR_UNREACHABLE = -8,  /**< No lane to the peer could be chosen or opened. */
    PLAIT_ERR_PEER_LOST = -9,    /**< The peer died, or no lane to it came back in time. */
    PLAIT_ERR_PEER_CLOSED = -10, /**< The peer closed its worker, or gave up this message. */
    PLAIT_ERR_PROTOCOL = -11,    /**< The peer sent something that Plait does not send. */
    PLAIT_ERR_CALLBACK = -12,    /**< A layout's pack or unpack callback failed. */
    PLAIT_ERR_ACCESS = -13,   /**< Out of a region's bounds or rights, or the region is closed. */
    PLAIT_ERR_REJECTED = -14, /**< The server rejected the call. */
    PLAIT_ERR_OUTCOME_UNKNOWN = -15, /**< A hardware atomic may or may not have run. */
    PLAIT_ERR_DEVICE = -16           /**< A GPU or its driver failed to copy a buffer. */
} plait_status;

/** A few words for a status, such as "peer lost". Never NULL. */
const char *plait_status_text(plait_status status);

/** A sentence about the latest error that a Plait call returned to this thread: what failed, why,
 *  and what to do. It is also set when plait_wait times out. It is never NULL, and stays valid
 *  until the thread's next Plait call. */
const char *plait_last_error(void);

#ifdef __cplusplus
}
#endif

#endif

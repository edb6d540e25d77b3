/* Workers and their addresses. Unless its flags say otherwise, a worker, its endpoints and its
 * requests are used by one thread at a time, and nothing advances, not even a peer's first
 * connection, outside calls on the worker. docs/threads.md has the rules for threads. */
#ifndef PLAIT_WORKER_H
#define PLAIT_WORKER_H

#include <plait/status.h>
#include <plait/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    /** Any thread may make any call at any time, but for closing a handle that another still uses.
     *  Callbacks and handlers run inside some thread's progress or wait, one at a time, and with
     *  no lock held. A request's `callback` must not be changed while it is pending. */
    PLAIT_WORKER_SHARED = 1,
    /** A shared worker with a thread that makes progress while the program does not. That thread
     *  runs no callback or handler, except for a layout's and a reduction's. The setting
     *  PLAIT_PROGRESS_THREAD gives every worker one. */
    PLAIT_WORKER_PROGRESS_THREAD = 2
};

typedef struct plait_worker_options {
    size_t struct_size;
    const char *name; /**< Shown in this worker's log lines; copied, and cut at 31 bytes. */
    uint64_t flags;
    /** The processor to pin a progress thread to. With NULL it is PLAIT_PROGRESS_CPU. */
    const unsigned *progress_cpu;
} plait_worker_options;

plait_status plait_worker_open(plait_context *context, const plait_worker_options *options,
                               plait_worker **worker);

/** Closes every endpoint as plait_endpoint_close would, within the timeout, cancels what remains,
 *  runs the callbacks that are due and frees the worker with its endpoints and messages. It returns
 *  the first error of those closes; the worker is gone either way. Inside one of the worker's own
 *  callbacks it returns PLAIT_ERR_BUSY and does nothing. NULL is ignored.
 *
 *  Its teams, schedules, listeners, and kept and claimed messages go with it. Its keys do not, and
 *  still need plait_key_close; nor do the calls that a listener has handed to the program. */
plait_status plait_worker_close(plait_worker *worker, int timeout_ms);

/** As plait_worker_close, but by force: it makes no progress, so it reads and writes no operation's
 *  buffer any more, and sends that have ended may be lost. */
plait_status plait_worker_abort(plait_worker *worker);

plait_id plait_worker_id(const plait_worker *worker);

/** The flags that are in effect, whether they were given, implied or set by a setting. */
uint64_t plait_worker_flags(const plait_worker *worker);

/** Does the work that is ready and runs the callbacks that are due, without blocking. Returns 0 if
 *  there was nothing to do, and at once while another thread is using a shared worker. */
unsigned plait_progress(plait_worker *worker);

/** Flushes every endpoint of the worker. See plait_endpoint_flush. */
plait_status plait_worker_flush(plait_worker *worker, plait_request *request);

/** A descriptor for the caller's own poll or epoll. It belongs to the worker: never read or close
 *  it. The loop is:
 *
 *      do plait_progress(worker); while (plait_worker_arm(worker) == PLAIT_PENDING);
 *      ...check your requests, then sleep until the descriptor is readable... */
int plait_worker_fd(const plait_worker *worker);

/** PLAIT_OK: until the next progress, the descriptor becomes readable as soon as there is work,
 *  including work that later calls on the worker create. PLAIT_PENDING: there is work already. */
plait_status plait_worker_arm(plait_worker *worker);

/** Makes the descriptor readable and ends a plait_wait that has no request. Any thread and any
 *  signal handler may call it. */
void plait_worker_wake(plait_worker *worker);

/** Reads one of the worker's counters by its path in the PLAIT_STATS_DIR file, such as
 *  "protocols.eager.sent_messages" or "lanes.tcp/lo.received_bytes". */
plait_status plait_worker_counter(const plait_worker *worker, const char *name, uint64_t *value);

/** No worker's address is longer than this, nor its text form with a final NUL than that. A pool's
 *  can be (pool.h). */
#define PLAIT_ADDRESS_MAX 1024
#define PLAIT_ADDRESS_TEXT_MAX 1664

/** The bytes that let peers reach the worker, valid until it closes. They hold a secret, so give
 *  them only to those who may connect. `size` may be NULL. */
const void *plait_worker_address(const plait_worker *worker, size_t *size);

/** An address states its own length and needs no alignment. So wherever a call takes one, `limit`
 *  is how many bytes you have there, which may be more than the address. One that states more than
 *  that is refused, and nothing past the stated length is read. This call checks an address and
 *  gives its size. */
plait_status plait_address_size(const void *address, size_t limit, size_t *size);

/** Checks an address, and gives the id of its worker. */
plait_status plait_address_id(const void *address, size_t limit, plait_id *id);

/** Writes the text form, "plait:" and then letters and digits, with a final NUL. */
plait_status plait_address_to_text(const void *address, size_t limit, char *text, size_t capacity);

/** Reads the text form. Letter case and white space do not matter. `size` may be NULL. */
plait_status plait_address_from_text(const char *text, void *address, size_t capacity,
                                     size_t *size);

#ifdef __cplusplus
}
#endif

#endif

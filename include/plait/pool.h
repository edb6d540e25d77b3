/* Pools: several workers behind one address, so that threads do not wait for each other. Each is a
 * shared worker, with rings, sockets and queue pairs of its own, which are made on first use. Any
 * thread may make any call. docs/threads.md states what is ordered.
 *
 * plait_progress, plait_wait, plait_worker_fd, plait_worker_arm and plait_worker_wake on one of a
 * pool's workers also serve those that no thread attends to. So plait_wait takes any request of
 * the pool, as plait_cancel does. */
#ifndef PLAIT_POOL_H
#define PLAIT_POOL_H

#include <plait/am.h>
#include <plait/endpoint.h>
#include <plait/worker.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_pool plait_pool;

#define PLAIT_POOL_MAX 64
/** No pool's address is longer than this. It is about as long as its workers' together, and its
 *  text form has 8 letters for every 5 bytes, and at most 8 bytes more. */
#define PLAIT_POOL_ADDRESS_MAX 65535

/** Opens from 1 to PLAIT_POOL_MAX workers with these options. They share one progress thread. */
plait_status plait_pool_open(plait_context *context, size_t workers,
                             const plait_worker_options *options, plait_pool **pool);

/** As plait_worker_close, for all of its workers at once. They cannot be closed one by one. */
plait_status plait_pool_close(plait_pool *pool, int timeout_ms);

/** Valid until the pool closes. `size` may be NULL. Every call that takes an address takes this
 *  one; those that need one worker take the pool's worker 0. It may be longer than
 *  PLAIT_ADDRESS_MAX. */
const void *plait_pool_address(const plait_pool *pool, size_t *size);

/** The worker with this index, valid until the pool closes, or NULL for one past the last. */
plait_worker *plait_pool_worker_at(const plait_pool *pool, size_t index);

/** The calling thread's worker. A thread that has none is bound to one, round-robin, by this call
 *  or by its first operation on an endpoint of the pool. The worker is valid until the pool closes,
 *  even if the thread ends or is bound to another. */
plait_worker *plait_pool_worker(plait_pool *pool);

/** Binds the calling thread to the worker with this index, or with PLAIT_POOL_NEXT to the one after
 *  its present one. Its earlier operations go on, but are not ordered with its later ones, and its
 *  later flushes of an endpoint do not cover them. */
plait_status plait_pool_bind(plait_pool *pool, size_t index);
#define PLAIT_POOL_NEXT SIZE_MAX

/** As plait_am_set_handler, on every worker. Handlers of different workers may run at once. */
plait_status plait_pool_set_am_handler(plait_pool *pool, unsigned id, plait_am_handler handler,
                                       void *user_data);

/** As plait_worker_flush, for all of the pool's workers. */
plait_status plait_pool_flush(plait_pool *pool, plait_request *request);

/** Makes one endpoint for the whole pool to another pool of any size, or to a worker, which counts
 *  as a pool of one. It has a part for each worker of the larger pool: with N here and M there,
 *  part k joins worker k % N to the peer's k % M. A call on the endpoint takes one of them:
 *
 *      put, get, atomics, active messages,   the part with the index of the calling thread's
 *      fence and flush                       worker
 *      as the source of a receive or probe   the part with the index of the receiving worker
 *      close and abort                       all
 *      any other, such as a tagged send      part 0
 *
 *  A key that is opened on it serves all parts. Its error callback runs once, for the first part
 *  that fails, which need not be the part 0 that plait_endpoint_query describes. */
plait_status plait_pool_endpoint_open(plait_pool *pool, const void *address, size_t limit,
                                      const plait_endpoint_options *options,
                                      plait_endpoint **endpoint);

/** Names one of the peer's workers, of which plait_endpoint_query gives the number: tagged messages
 *  that are sent on the part are matched by the worker with this index. A part is an ordinary
 *  endpoint, valid until the whole is closed or aborted: closing the part is a flush, and aborting
 *  it does nothing. An endpoint that is not a pool's is its own part 0. */
plait_status plait_endpoint_part(plait_endpoint *endpoint, size_t index, plait_endpoint **part);

#ifdef __cplusplus
}
#endif

#endif

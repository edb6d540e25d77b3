/* One-sided access to a peer's region: put, get and atomics, at offsets from the region's start.
 *
 * Accesses are not ordered among themselves, or with messages, but for a fence or a flush between
 * them. They run inside the progress of the peer's worker, unless the region is mapped here or
 * RDMA cards carry them out (docs/memory.md).
 *
 * An access out of bounds, without the right, or to a closed region changes nothing and ends with
 * PLAIT_ERR_ACCESS. If only the peer can tell, and the access has ended by then, as a short put
 * has, the endpoint's next flush gives that error instead. */
#ifndef PLAIT_ACCESS_H
#define PLAIT_ACCESS_H

#include <plait/buffer.h>
#include <plait/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Ends when the buffer may be reused. A flush tells when the data is in the region. Until
 *  then, a put that RDMA cards carry out may be applied twice if a lane is lost. */
plait_status plait_put(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                       plait_buffer buffer, plait_request *request);

/** As plait_put, and once the data is in the region the peer gets an empty message with this tag.
 *  It gets none if the put is refused. While the peer holds more than PLAIT_UNEXPECTED_BUDGET, the
 *  request may end only once that message has been received. */
plait_status plait_put_signal(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                              plait_buffer buffer, uint64_t tag, plait_request *request);

/** Ends when the buffer is full. */
plait_status plait_get(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                       plait_buffer buffer, plait_request *request);

typedef struct plait_range {
    size_t offset, size;
} plait_range;

/** These scatter a buffer over ranges of the region, or gather it from them, in the list's order.
 *  The sizes must add up to the buffer's. The list must not change until the operation ends. */
plait_status plait_put_list(plait_endpoint *endpoint, const plait_key *key,
                            const plait_range *ranges, size_t count, plait_buffer buffer,
                            plait_request *request);
plait_status plait_get_list(plait_endpoint *endpoint, const plait_key *key,
                            const plait_range *ranges, size_t count, plait_buffer buffer,
                            plait_request *request);

typedef enum plait_atomic_kind {
    PLAIT_ATOMIC_ADD = 1,
    PLAIT_ATOMIC_AND = 2,
    PLAIT_ATOMIC_OR = 3,
    PLAIT_ATOMIC_XOR = 4,
    PLAIT_ATOMIC_SWAP = 5,
    PLAIT_ATOMIC_COMPARE_SWAP = 6, /**< Stores `operand` if the word equals `expected`. */
    PLAIT_ATOMIC_MIN = 7,          /**< Of signed words. */
    PLAIT_ATOMIC_MAX = 8,
    PLAIT_ATOMIC_MIN_UNSIGNED = 9,
    PLAIT_ATOMIC_MAX_UNSIGNED = 10
} plait_atomic_kind;

/** Changes an aligned word of 4 or 8 bytes, which takes the low bytes of `operand` and `expected`.
 *  It is atomic with every other on that word, by any transport, and with the processor's own.
 *
 *  With `fetched`, it ends when that holds the word's former value, in `size` bytes. With NULL it
 *  ends as a put does.
 *
 *  A region with PLAIT_REGION_HARDWARE_ATOMICS takes only _ADD and _COMPARE_SWAP of 8 bytes, which
 *  are atomic only with each other. Each ends once it has run; with PLAIT_ERR_UNREACHABLE if no
 * RDMA lane can carry it; or with PLAIT_ERR_OUTCOME_UNKNOWN if its lane is lost or the region
 * closed. */
plait_status plait_atomic(plait_endpoint *endpoint, const plait_key *key, size_t offset,
                          plait_atomic_kind kind, size_t size, uint64_t operand, uint64_t expected,
                          void *fetched, plait_request *request);

/** As plait_endpoint_flush for accesses, but it asks less of messages: that those which need no
 *  receive are with the peer or its kernel. A send that waits for its receiver, as a synchronous or
 *  a large one does, is passed over, unless an earlier plait_endpoint_flush still waits for it. */
plait_status plait_endpoint_flush_accesses(plait_endpoint *endpoint, plait_request *request);

/** The same for each of the worker's endpoints. */
plait_status plait_worker_flush_accesses(plait_worker *worker, plait_request *request);

/** The endpoint's earlier accesses are applied before its later accesses, and before its later
 *  messages arrive. It does not wait. */
plait_status plait_endpoint_fence(plait_endpoint *endpoint);

/** Fences each of the worker's endpoints. It orders nothing between two of them. */
plait_status plait_worker_fence(plait_worker *worker);

#ifdef __cplusplus
}
#endif

#endif

/* Collectives. One is handed over whole, and then advances in the worker's progress or on its
 * progress thread. Several may be in flight on a team, and may end in any order. Its buffers belong
 * to Plait until it ends. See team.h for the order of starts, and for failures.
 *
 * A call that is refused for its arguments has started nothing, and leaves the team as it was. So
 * may one that returns PLAIT_ERR_NO_MEMORY or PLAIT_ERR_DEVICE. The other members then wait until
 * this one starts it again, or closes the team. Arguments that differ between members end a
 * collective with PLAIT_ERR_INVALID wherever a message reveals that. */
#ifndef PLAIT_COLLECTIVE_H
#define PLAIT_COLLECTIVE_H

#include <plait/buffer.h>
#include <plait/team.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Buffers are aligned for their type. Integers wrap around. */
typedef enum plait_type {
    PLAIT_BYTE = 0, /**< It reduces as PLAIT_UINT8 does. */
    PLAIT_INT8 = 1,
    PLAIT_UINT8 = 2,
    PLAIT_INT16 = 3,
    PLAIT_UINT16 = 4,
    PLAIT_INT32 = 5,
    PLAIT_UINT32 = 6,
    PLAIT_INT64 = 7,
    PLAIT_UINT64 = 8,
    PLAIT_FLOAT16 = 9, /**< IEEE 754 binary16. */
    PLAIT_BFLOAT16 = 10,
    PLAIT_FLOAT = 11,
    PLAIT_DOUBLE = 12
} plait_type;

/** A reduction gives the same bits on every member, and in every run with the same arguments,
 *  settings and placement of members on hosts. */
typedef enum plait_operator {
    PLAIT_OP_SUM = 1,
    PLAIT_OP_PRODUCT = 2,
    PLAIT_OP_MIN = 3,
    PLAIT_OP_MAX = 4,
    PLAIT_OP_AND = 5, /**< These three are bitwise, and for integers only. */
    PLAIT_OP_OR = 6,
    PLAIT_OP_XOR = 7,
    PLAIT_OP_CUSTOM = 8,        /**< The caller's function, which is associative and commutative, */
    PLAIT_OP_CUSTOM_ORDERED = 9 /**< or only associative: operands are then kept in rank order. */
} plait_operator;

/** Sets to[i] to left[i] combined with right[i], for `count` elements. `to` may be the same as
 *  either. It runs inside the starting call, inside progress or on the progress thread, and must
 *  not call Plait. */
typedef void (*plait_reducer)(void *to, const void *left, const void *right, size_t count,
                              void *user_data);

/** A *block* is `count` elements. "In place" says what it means when `input` equals `output`, which
 *  each member may choose for itself; the two must not overlap otherwise. A buffer that a member
 *  does not use is ignored.
 *
 *                      input             output            in place
 *      BROADCAST       -                 a block           always: the root's is read
 *      REDUCE          a block           root: a block     the result replaces the input
 *      ALLREDUCE       a block           a block           the same
 *      GATHER          a block           root: one each    the root's block is where it belongs
 *      SCATTER         root: one each    a block           the root's block stays where it is
 *      ALLGATHER       a block           one each          the member's block is where it belongs
 *      ALLTOALL        one each          one each          each block is replaced
 *      REDUCE_SCATTER  one each          a block           the result is at the buffer's start */
typedef enum plait_collective_kind {
    PLAIT_BARRIER = 1,
    PLAIT_BROADCAST = 2,
    PLAIT_REDUCE = 3,
    PLAIT_ALLREDUCE = 4,
    PLAIT_GATHER = 5,
    PLAIT_SCATTER = 6,
    PLAIT_ALLGATHER = 7,
    PLAIT_ALLTOALL = 8,
    PLAIT_REDUCE_SCATTER = 9
} plait_collective_kind;

enum {
    /** Every member gives this, or none. A buffer with a block for each member is then described by
     *  its counts and offsets, and `count` is only the size of a single block, the member's own.
     *  ALLTOALL in place uses the output's for both. REDUCE_SCATTER takes no offsets. */
    PLAIT_COLLECTIVE_PER_RANK = 1
};

/** It and its arrays are read only during the call. Counts and offsets are in elements. */
typedef struct plait_collective {
    size_t struct_size;
    plait_collective_kind kind;
    unsigned root;
    uint64_t flags;
    const void *input;
    void *output;
    size_t count;
    plait_type type;
    plait_operator op;
    /** By rank, with PLAIT_COLLECTIVE_PER_RANK. Without offsets, the blocks follow each other. */
    const size_t *input_counts, *input_offsets;
    const size_t *output_counts, *output_offsets;
    /** If not 0, an element is this many of `type`, and is never divided: a struct's sizeof with
     *  PLAIT_BYTE, for example. */
    size_t width;
    plait_reducer reducer; /**< For the custom operators. */
    void *user_data;
    /** In place, either states both. A device's buffer is staged through the host. */
    plait_memory input_memory, output_memory;
} plait_collective;

plait_status plait_collective_start(plait_team *team, const plait_collective *collective,
                                    plait_request *request);

/** Short forms of plait_collective_start. */
plait_status plait_barrier(plait_team *team, plait_request *request);
plait_status plait_broadcast(plait_team *team, void *data, size_t size, unsigned root,
                             plait_request *request);
plait_status plait_allreduce(plait_team *team, const void *input, void *output, size_t count,
                             plait_type type, plait_operator op, plait_request *request);

#ifdef __cplusplus
}
#endif

#endif

/* What lies between the algorithms and the engine: a collective's description, and the builder with
 * which an algorithm turns it into one member's schedule.
 *
 * An algorithm lists tasks as if they ran one after another. The builder finds the graph: a task
 * waits for the earlier ones that write what it touches or read what it writes, and for the latest
 * fence. It also cuts large tasks into fragments, so that chains are pipelined by themselves.
 *
 * The nth send to a member meets its nth receive from this one, and has the same size. A send may
 * end only once its receive has, whatever its size: so two members must not each receive into what
 * they have just sent to the other. pl_build_absorb is safe there, as it receives into `via`. */
#ifndef PLAIT_COLLECTIVE_SCHEDULE_H
#define PLAIT_COLLECTIVE_SCHEDULE_H

#include "base/settings.h"

#include <plait/schedule.h>
#include <stdbool.h>

/* Which members share memory. Hosts are numbered in the order of their lowest ranks, and a member
 * without the shm transport is a host by itself. It is the same on every member but for `rank`. */
struct placement {
    unsigned size, rank, hosts;
    const unsigned *host_of; /* by rank */
    const unsigned *by_host; /* the ranks, by host and then rising */
    const unsigned *first;   /* host h has by_host[first[h]] up to by_host[first[h + 1]] */
};

/* The blocks of a buffer that has one for each member, in bytes and by rank. */
struct blocks {
    const size_t *sizes, *offsets;
};

/* A collective whose arguments have been checked. Sizes are in bytes. */
struct collective {
    plait_collective_kind kind;
    const struct placement *placement;
    const struct settings *settings;
    unsigned root;
    size_t element; /* a reduction is cut only at multiples of this */
    /* A block. With `per_rank`, this member's own; and then 0 in an ALLTOALL. */
    size_t size;
    bool per_rank; /* the same on every member */
    bool ordered;  /* the operator does not commute */
    /* SLOT_INPUT and SLOT_OUTPUT are one buffer. Other members may differ in this, so it must not
     * change what is sent or received. */
    bool in_place;
    /* Set where this member has such a buffer, with or without `per_rank`; otherwise NULL. */
    struct blocks input, output;
    /* Where the single block lies in a GATHER's or ALLGATHER's input, and in a SCATTER's output.
     * It is at 0 unless that is in place. */
    size_t own_offset;
};

enum { SLOT_INPUT, SLOT_OUTPUT, SLOT_SCRATCH };

static inline plait_place pl_input(size_t offset)
{
    return (plait_place){SLOT_INPUT, offset};
}

static inline plait_place pl_output(size_t offset)
{
    return (plait_place){SLOT_OUTPUT, offset};
}

static inline plait_place pl_past(plait_place place, size_t bytes)
{
    return (plait_place){place.slot, place.offset + bytes};
}

/* The builder remembers that memory has run out, so these return no error. Places of one task are
 * the same or do not overlap. An empty send or receive is a signal, which only a fence can wait
 * for; an empty copy or reduction, and a copy onto itself, are left out. `peer` is another rank. */
struct builder;

/* Room of the schedule's own, aligned to a cache line. */
plait_place pl_build_scratch(struct builder *builder, size_t size);
void pl_build_send(struct builder *builder, unsigned peer, plait_place from, size_t size);
void pl_build_receive(struct builder *builder, unsigned peer, plait_place to, size_t size);
void pl_build_copy(struct builder *builder, plait_place to, plait_place from, size_t size);
void pl_build_reduce(struct builder *builder, plait_place to, plait_place left, plait_place right,
                     size_t size);
/* A receive into `via`, and a reduction of that with `own`, which is the left operand if
 * `own_first`. `via` is scratch, or `to` if that is not `own`. Scratch is undefined afterwards:
 * a short message is reduced straight out of the lane's memory. Prefer it to the two. */
void pl_build_absorb(struct builder *builder, unsigned peer, plait_place via, plait_place to,
                     plait_place own, bool own_first, size_t size);
/* Later tasks wait for all earlier ones. */
void pl_build_fence(struct builder *builder);
/* For an algorithm whose own allocation has failed. */
void pl_build_fail(struct builder *builder);

/* What the algorithms and the reductions provide. */

/* Chooses an algorithm, by nothing that differs between members, and lists this member's tasks. */
void pl_algorithm_build(struct builder *builder, const struct collective *collective);

/* The fastest kernel that this processor has for a built-in operator, or NULL if that does not
 * apply to the type. Both are in range. Kernels ignore `user_data` and take operands of any
 * alignment. Their results do not depend on the processor, or on where a buffer is cut. */
plait_reducer pl_reduce_kernel(plait_type type, plait_operator op);

#endif

/* The algorithms. Each lists one member's tasks within a group, which is the team or a part of it,
 * and so they compose. What two members send each other never depends on where their buffers are.
 */
#ifndef PLAIT_COLLECTIVE_ALGORITHM_H
#define PLAIT_COLLECTIVE_ALGORITHM_H

#include "base/common.h"
#include "collective/schedule.h"

#include <limits.h>

#define NOBODY UINT_MAX

/* For a member that has no buffer of its own for a partial result. */
#define NOWHERE ((plait_place){UINT_MAX, 0})

/* What the groups of one schedule share. */
struct plan {
    struct builder *builder;
    const struct collective *collective;
    plait_place input; /* In place, this names the output, so that equal memory has equal names. */
    size_t *starts;    /* Room for twice as many offsets as there are ranks, and two more. */
    plait_place via;   /* Where large operands arrive, one after another. */
    size_t via_size;
};

/* Members are numbered from 0. Member m has the rank ranks[index[m]], where an array that is NULL
 * changes nothing; but the root's rank is stated, since it may stand in for another. */
struct group {
    struct plan *plan;
    unsigned size;
    unsigned me;
    unsigned root, root_rank;
    const unsigned *ranks, *index;
};

static inline unsigned pl_rank_of(const struct group *group, unsigned member)
{
    if (member == group->root)
        return group->root_rank;
    unsigned at = group->index ? group->index[member] : member;
    return group->ranks ? group->ranks[at] : at;
}

/* The member that is this far after or before this one, around a circle. */
static inline unsigned pl_after(const struct group *group, unsigned distance)
{
    return (group->me + distance) % group->size;
}

static inline unsigned pl_before(const struct group *group, unsigned distance)
{
    return (group->me + group->size - distance) % group->size;
}

static inline bool pl_same_place(plait_place a, plait_place b)
{
    return a.slot == b.slot && a.offset == b.offset;
}

/* group.c: the builder's calls, with members for ranks. */

void pl_send_to(const struct group *group, unsigned member, plait_place from, size_t size);
void pl_receive_from(const struct group *group, unsigned member, plait_place to, size_t size);
/* Reduces what the member sends with `own`, the lower member's data being the left operand. */
void pl_absorb_from(const struct group *group, unsigned member, plait_place to, plait_place own,
                    size_t size);
/* `place`, or scratch if that is NOWHERE. */
plait_place pl_room(const struct group *group, plait_place place, size_t size);

/* Where a buffer has a piece for each member, member m's is from starts[m] up to starts[m + 1]. */

/* tree.c: k-nomial trees, which keep operands in order. `to` may be NOWHERE except at the root. */

void pl_tree_converge(const struct group *group);
void pl_tree_release(const struct group *group);
void pl_tree_broadcast(const struct group *group, plait_place data, size_t size);
void pl_tree_reduce(const struct group *group, plait_place to, plait_place from, size_t size);
void pl_tree_gather(const struct group *group, plait_place pieces, const size_t *starts);
void pl_tree_scatter(const struct group *group, plait_place pieces, const size_t *starts);

/* doubling.c: it keeps operands in order. */

void pl_doubling_allreduce(const struct group *group, plait_place to, plait_place from,
                           size_t size);

/* bruck.c */

void pl_bruck_barrier(const struct group *group);
/* `full` is a member that has every piece already and is sent none, or NOBODY. */
void pl_bruck_allgather(const struct group *group, plait_place pieces, const size_t *starts,
                        unsigned full);
/* Leaves the member's own piece in its place in `to`, and the rest of that undefined. */
void pl_bruck_reduce_scatter(const struct group *group, plait_place to, plait_place from,
                             const size_t *starts);

/* These are for the whole team, and work on the collective's own blocks. */

void pl_bruck_alltoall(const struct group *team);
void pl_ring_allgather(const struct group *team);
void pl_pairwise_gather(const struct group *team);
void pl_pairwise_scatter(const struct group *team);
void pl_pairwise_alltoall(const struct group *team);
void pl_pairwise_reduce_scatter(const struct group *team);

/* choice.c: pure functions of what is the same on every member. */

enum algorithm {
    ALGORITHM_TREE,
    ALGORITHM_DOUBLING,
    ALGORITHM_BRUCK,
    ALGORITHM_RING,
    ALGORITHM_PAIRWISE
};

/* Whether hosts work by themselves, and one leader of each between them. */
bool pl_in_two_levels(const struct collective *collective);

/* For the collective, or a part of it that is of another kind, among this many members. */
enum algorithm pl_algorithm_choose(const struct collective *collective, plait_collective_kind kind,
                                   unsigned members);

/* The bytes of all blocks in an ALLGATHER or a REDUCE_SCATTER, and otherwise of one. */
size_t pl_volume(const struct collective *collective);

/* Whether the ranks of each host follow each other. */
bool pl_hosts_in_order(const struct placement *placement);

/* Up to this size a message costs one crossing, and its bytes hardly count. */
#define SHORT_MESSAGE (8 * KIB)

#endif

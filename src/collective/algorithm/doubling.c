/* Recursive doubling: in each step two members swap all that they have, and both reduce it. They
 * put the operands in the same order, and so get the same bits.
 *
 * It takes a power of two of players. The lowest members pair up to leave that many: the odd one of
 * a pair hands its data to the even one, and is told the result. */
#include "collective/algorithm/algorithm.h"

void pl_doubling_allreduce(const struct group *group, plait_place to, plait_place from, size_t size)
{
    unsigned players = 1;
    while (players <= group->size / 2)
        players *= 2;
    unsigned pairs = group->size - players;
    unsigned me = group->me;
    bool paired = me < 2 * pairs;

    if (paired && me % 2 == 1) {
        pl_send_to(group, me - 1, from, size);
        pl_receive_from(group, me - 1, to, size);
        return;
    }
    if (paired) {
        pl_absorb_from(group, me + 1, to, from, size);
        from = to;
    }
    unsigned player = paired ? me / 2 : me - pairs;
    for (unsigned distance = 1; distance < players; distance *= 2) {
        unsigned other = player ^ distance;
        unsigned member = other < pairs ? 2 * other : other + pairs;
        pl_send_to(group, member, from, size);
        pl_absorb_from(group, member, to, from, size);
        from = to;
    }
    pl_build_copy(group->plan->builder, to, from, size);
    if (paired)
        pl_send_to(group, me + 1, to, size);
}

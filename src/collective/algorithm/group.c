/* Tasks between the members of a group. */
#include "collective/algorithm/algorithm.h"

void pl_send_to(const struct group *group, unsigned member, plait_place from, size_t size)
{
    pl_build_send(group->plan->builder, pl_rank_of(group, member), from, size);
}

void pl_receive_from(const struct group *group, unsigned member, plait_place to, size_t size)
{
    pl_build_receive(group->plan->builder, pl_rank_of(group, member), to, size);
}

/* A short operand has room of its own, so that its receive need not wait for the one before. */
static plait_place room_to_arrive(struct plan *plan, size_t size)
{
    if (size <= SHORT_MESSAGE)
        return pl_build_scratch(plan->builder, size);
    if (size > plan->via_size) {
        plan->via = pl_build_scratch(plan->builder, size);
        plan->via_size = size;
    }
    return plan->via;
}

void pl_absorb_from(const struct group *group, unsigned member, plait_place to, plait_place own,
                    size_t size)
{
    plait_place via = pl_same_place(to, own) ? room_to_arrive(group->plan, size) : to;
    pl_build_absorb(group->plan->builder, pl_rank_of(group, member), via, to, own,
                    group->me < member, size);
}

plait_place pl_room(const struct group *group, plait_place place, size_t size)
{
    return pl_same_place(place, NOWHERE) ? pl_build_scratch(group->plan->builder, size) : place;
}

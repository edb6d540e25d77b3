/* The ring: each member passes on to the next what came from the one before. Blocks go straight
 * from output to output, wherever they lie. With the members in the order of their hosts, a block
 * enters each host once. */
#include "collective/algorithm/algorithm.h"

void pl_ring_allgather(const struct group *team)
{
    const struct collective *collective = team->plan->collective;
    const struct blocks *blocks = &collective->output;
    plait_place own = pl_past(team->plan->input, collective->own_offset);
    plait_place latest = own;
    size_t size = collective->size;
    for (unsigned distance = 1; distance < team->size; distance++) {
        pl_send_to(team, pl_after(team, 1), latest, size);
        unsigned rank = pl_rank_of(team, pl_before(team, distance));
        latest = pl_output(blocks->offsets[rank]);
        size = blocks->sizes[rank];
        pl_receive_from(team, pl_before(team, 1), latest, size);
    }
    pl_build_copy(team->plan->builder, pl_output(blocks->offsets[collective->placement->rank]), own,
                  collective->size);
}

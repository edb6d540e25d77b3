/* Which algorithm a collective takes. Members must agree on that without a message, so nothing
 * here reads a setting, a lane's costs, or a count that only some members know. */
#include "collective/algorithm/algorithm.h"

/* From here, a buffer is cut into a piece for each member: twice the steps, for fewer bytes. */
#define CUT_FROM (64 * KIB)
/* Up to here, blocks are worth copying into parcels that save messages. */
#define PARCEL_BLOCK_MAX (2 * KIB)
/* The same in an ALLTOALL, whose blocks then make several hops. */
#define HOPPING_BLOCK_MAX ((size_t)256)

/* Up to this many members, a tree or Bruck's pattern saves next to no messages. */
enum { FEW_MEMBERS = 4 };

size_t pl_volume(const struct collective *collective)
{
    if (collective->kind != PLAIT_ALLGATHER && collective->kind != PLAIT_REDUCE_SCATTER)
        return collective->size;
    const struct blocks *blocks =
        collective->kind == PLAIT_ALLGATHER ? &collective->output : &collective->input;
    size_t total = 0;
    for (unsigned rank = 0; rank < collective->placement->size; rank++)
        total += blocks->sizes[rank];
    return total;
}

bool pl_hosts_in_order(const struct placement *placement)
{
    for (unsigned rank = 0; rank < placement->size; rank++)
        if (placement->by_host[rank] != rank)
            return false;
    return true;
}

static enum algorithm choose_for_blocks(const struct collective *collective,
                                        plait_collective_kind kind)
{
    unsigned members = collective->placement->size;
    size_t volume = pl_volume(collective);
    bool alike_and_many = !collective->per_rank && members > FEW_MEMBERS;
    switch (kind) {
    case PLAIT_ALLGATHER:
        return members > 2 && volume / members <= SHORT_MESSAGE ? ALGORITHM_BRUCK : ALGORITHM_RING;
    case PLAIT_ALLTOALL:
        return alike_and_many && volume <= HOPPING_BLOCK_MAX ? ALGORITHM_BRUCK : ALGORITHM_PAIRWISE;
    case PLAIT_REDUCE_SCATTER:
        if (members <= 2 || volume / members > SHORT_MESSAGE)
            return ALGORITHM_PAIRWISE;
        if (volume <= SHORT_MESSAGE)
            return ALGORITHM_DOUBLING;
        return collective->ordered ? ALGORITHM_PAIRWISE : ALGORITHM_BRUCK;
    default:
        return alike_and_many && volume <= PARCEL_BLOCK_MAX ? ALGORITHM_TREE : ALGORITHM_PAIRWISE;
    }
}

/* A step costs little within a host. Between two hosts, doubling has only one step and moves no
 * more bytes, so cutting saves nothing but half of the arithmetic. */
static size_t allreduce_cut_from(const struct collective *collective, unsigned members)
{
    if (collective->placement->hosts == 1)
        return SHORT_MESSAGE + 1;
    return members > 2 ? CUT_FROM : MIB;
}

enum algorithm pl_algorithm_choose(const struct collective *collective, plait_collective_kind kind,
                                   unsigned members)
{
    switch (kind) {
    case PLAIT_BARRIER:
        return ALGORITHM_BRUCK;
    case PLAIT_BROADCAST:
        return members > 2 && pl_volume(collective) >= CUT_FROM ? ALGORITHM_BRUCK : ALGORITHM_TREE;
    case PLAIT_REDUCE:
        return members > 2 && pl_volume(collective) >= CUT_FROM && !collective->ordered
                   ? ALGORITHM_BRUCK
                   : ALGORITHM_TREE;
    case PLAIT_ALLREDUCE:
        return pl_volume(collective) >= allreduce_cut_from(collective, members) &&
                       !collective->ordered
                   ? ALGORITHM_BRUCK
                   : ALGORITHM_DOUBLING;
    default:
        return choose_for_blocks(collective, kind);
    }
}

bool pl_in_two_levels(const struct collective *collective)
{
    const struct placement *placement = collective->placement;
    if (placement->hosts == 1 || placement->hosts == placement->size ||
        (collective->ordered && !pl_hosts_in_order(placement)))
        return false;
    enum algorithm algorithm = pl_algorithm_choose(collective, collective->kind, placement->size);
    switch (collective->kind) {
    case PLAIT_ALLTOALL:
        return false;
    case PLAIT_REDUCE_SCATTER:
        return algorithm == ALGORITHM_DOUBLING;
    default:
        return algorithm != ALGORITHM_PAIRWISE && algorithm != ALGORITHM_RING;
    }
}

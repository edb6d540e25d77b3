/* Puts each collective together from the algorithms, in two levels: every host by itself, with its
 * leader for a root, and the leaders between them. A host's leader is its lowest rank, or the
 * collective's root. Where one level is enough, each member counts as a host of its own. */
#include "collective/algorithm/algorithm.h"

#include <stdlib.h>

struct levels {
    struct group host, leaders;
    bool leads;
    /* The members in the order of these hosts, or NULL for that of their ranks, */
    const unsigned *order;
    unsigned host_first; /* and where in it this host begins. */
};

static bool has_root(plait_collective_kind kind)
{
    return kind == PLAIT_BROADCAST || kind == PLAIT_REDUCE || kind == PLAIT_GATHER ||
           kind == PLAIT_SCATTER;
}

static unsigned position_of(const unsigned *ranks, unsigned rank)
{
    unsigned position = 0;
    while (ranks[position] != rank)
        position++;
    return position;
}

static struct levels find_levels(const struct group *team)
{
    const struct placement *placement = team->plan->collective->placement;
    unsigned me = team->me;
    unsigned root = team->root;
    if (!pl_in_two_levels(team->plan->collective))
        return (struct levels){{team->plan, 1, 0, 0, me, NULL, NULL}, *team, true, NULL, me};

    unsigned host = placement->host_of[me];
    unsigned first = placement->first[host];
    const unsigned *ranks = placement->by_host + first;
    unsigned leader = placement->host_of[root] == host ? root : ranks[0];
    return (struct levels){.host = {team->plan, placement->first[host + 1] - first,
                                    position_of(ranks, me), position_of(ranks, leader), leader,
                                    ranks, NULL},
                           .leaders = {team->plan, placement->hosts, host, placement->host_of[root],
                                       root, placement->by_host, placement->first},
                           .leads = me == leader,
                           .order = placement->by_host,
                           .host_first = first};
}

/* One buffer, within one group. */

static bool goes_in_pieces(const struct group *group, plait_collective_kind kind)
{
    return pl_algorithm_choose(group->plan->collective, kind, group->size) == ALGORITHM_BRUCK;
}

/* Into nearly equal pieces of whole elements, and whole cache lines where elements divide those.
 * The members of a broadcast need not count its bytes in the same elements. */
static const size_t *cut(const struct group *group, size_t size)
{
    size_t unit = group->plan->collective->element;
    if (CACHE_LINE % unit == 0 || group->plan->collective->kind == PLAIT_BROADCAST)
        unit = CACHE_LINE;
    size_t units = size / unit;
    size_t *starts = group->plan->starts;
    for (unsigned member = 0; member < group->size; member++)
        starts[member] =
            (units / group->size * member + pl_min(member, units % group->size)) * unit;
    starts[group->size] = size;
    return starts;
}

static void broadcast(const struct group *group, plait_place data, size_t size)
{
    if (!goes_in_pieces(group, PLAIT_BROADCAST)) {
        pl_tree_broadcast(group, data, size);
        return;
    }
    const size_t *starts = cut(group, size);
    pl_tree_scatter(group, data, starts);
    pl_bruck_allgather(group, data, starts, group->root);
}

static void reduce(const struct group *group, plait_place to, plait_place from, size_t size)
{
    if (!goes_in_pieces(group, PLAIT_REDUCE)) {
        pl_tree_reduce(group, to, from, size);
        return;
    }
    const size_t *starts = cut(group, size);
    to = pl_room(group, to, size);
    pl_bruck_reduce_scatter(group, to, from, starts);
    pl_tree_gather(group, to, starts);
}

static void allreduce(const struct group *group, plait_place to, plait_place from, size_t size)
{
    if (!goes_in_pieces(group, PLAIT_ALLREDUCE)) {
        pl_doubling_allreduce(group, to, from, size);
        return;
    }
    const size_t *starts = cut(group, size);
    pl_bruck_reduce_scatter(group, to, from, starts);
    pl_bruck_allgather(group, to, starts, NOBODY);
}

/* One buffer, in both levels. */

static void build_barrier(const struct levels *levels)
{
    if (levels->host.size > 1)
        pl_tree_converge(&levels->host);
    if (levels->leads)
        pl_bruck_barrier(&levels->leaders);
    if (levels->host.size > 1)
        pl_tree_release(&levels->host);
}

static void build_broadcast(const struct levels *levels, size_t size)
{
    if (levels->leads)
        broadcast(&levels->leaders, pl_output(0), size);
    broadcast(&levels->host, pl_output(0), size);
}

/* Returns where a leader has its host's result. */
static plait_place reduce_on_host(const struct levels *levels, plait_place to, size_t size)
{
    plait_place input = levels->host.plan->input;
    if (levels->host.size == 1)
        return input;
    reduce(&levels->host, to, input, size);
    return to;
}

static void build_reduce(const struct levels *levels, bool is_root, size_t size)
{
    plait_place to = is_root ? pl_output(0) : NOWHERE;
    if (levels->leads && levels->host.size > 1)
        to = pl_room(&levels->host, to, size);
    plait_place from = reduce_on_host(levels, to, size);
    if (levels->leads)
        reduce(&levels->leaders, to, from, size);
}

static void build_allreduce(const struct levels *levels, plait_place to, size_t size)
{
    plait_place from = reduce_on_host(levels, to, size);
    if (levels->leads)
        allreduce(&levels->leaders, to, from, size);
    broadcast(&levels->host, to, size);
}

/* Small blocks, which travel together. */

/* Every member's block, side by side in the levels' order. */
struct parcel {
    plait_place place;
    const size_t *starts;                      /* of all members, */
    const size_t *host_starts, *leader_starts; /* of this host's, and of whole hosts */
    plait_place own;
};

static unsigned rank_at(const struct levels *levels, unsigned position)
{
    return levels->order ? levels->order[position] : position;
}

/* It is the member's `buffer` itself, if its blocks lie just so. Those may be absent. */
static struct parcel lay_out(const struct levels *levels, plait_place buffer,
                             const struct blocks *blocks)
{
    struct plan *plan = levels->host.plan;
    const struct placement *placement = plan->collective->placement;
    size_t *starts = plan->starts;
    bool fits = blocks->sizes && !pl_same_place(buffer, NOWHERE);
    starts[0] = 0;
    for (unsigned position = 0; position < placement->size; position++) {
        unsigned rank = rank_at(levels, position);
        fits = fits && blocks->offsets[rank] == starts[position];
        starts[position + 1] =
            starts[position] + (blocks->sizes ? blocks->sizes[rank] : plan->collective->size);
    }
    size_t *leader_starts = starts + placement->size + 1;
    for (unsigned leader = 0; leader <= levels->leaders.size; leader++)
        leader_starts[leader] = starts[levels->order ? placement->first[leader] : leader];

    plait_place place = fits ? buffer : pl_build_scratch(plan->builder, starts[placement->size]);
    const size_t *host_starts = starts + levels->host_first;
    return (struct parcel){place, starts, host_starts, leader_starts,
                           pl_past(place, host_starts[levels->host.me])};
}

static void copy_blocks(const struct levels *levels, const struct parcel *parcel,
                        plait_place buffer, const struct blocks *blocks, bool packing)
{
    const struct plan *plan = levels->host.plan;
    for (unsigned position = 0; position < plan->collective->placement->size; position++) {
        unsigned rank = rank_at(levels, position);
        plait_place tight = pl_past(parcel->place, parcel->starts[position]);
        plait_place loose = pl_past(buffer, blocks->offsets[rank]);
        pl_build_copy(plan->builder, packing ? tight : loose, packing ? loose : tight,
                      blocks->sizes[rank]);
    }
}

static void build_gather(const struct levels *levels, const struct collective *collective)
{
    const struct plan *plan = levels->host.plan;
    bool all = collective->kind == PLAIT_ALLGATHER;
    struct parcel parcel = lay_out(levels, pl_output(0), &collective->output);
    pl_build_copy(plan->builder, parcel.own, pl_past(plan->input, collective->own_offset),
                  collective->size);
    pl_tree_gather(&levels->host, parcel.place, parcel.host_starts);
    if (levels->leads && all)
        pl_bruck_allgather(&levels->leaders, parcel.place, parcel.leader_starts, NOBODY);
    else if (levels->leads)
        pl_tree_gather(&levels->leaders, parcel.place, parcel.leader_starts);
    if (all)
        pl_tree_broadcast(&levels->host, parcel.place, pl_volume(collective));
    if (collective->output.sizes)
        copy_blocks(levels, &parcel, pl_output(0), &collective->output, false);
}

static void build_scatter(const struct levels *levels, const struct collective *collective)
{
    const struct plan *plan = levels->host.plan;
    struct parcel parcel = lay_out(levels, plan->input, &collective->input);
    if (collective->input.sizes)
        copy_blocks(levels, &parcel, plan->input, &collective->input, true);
    if (levels->leads)
        pl_tree_scatter(&levels->leaders, parcel.place, parcel.leader_starts);
    pl_tree_scatter(&levels->host, parcel.place, parcel.host_starts);
    /* In place, the root's buffer is only read. */
    if (!collective->in_place || !collective->input.sizes)
        pl_build_copy(plan->builder, pl_output(collective->own_offset), parcel.own,
                      collective->size);
}

static void build_reduce_scatter(const struct levels *levels, const struct collective *collective,
                                 enum algorithm algorithm)
{
    const struct plan *plan = levels->host.plan;
    plait_place whole;
    if (algorithm == ALGORITHM_DOUBLING) {
        whole = pl_build_scratch(plan->builder, pl_volume(collective));
        build_allreduce(levels, whole, pl_volume(collective));
    } else {
        struct parcel parcel = lay_out(levels, NOWHERE, &collective->input);
        whole = parcel.place;
        pl_bruck_reduce_scatter(&levels->leaders, whole, plan->input, parcel.starts);
    }
    size_t offset = collective->input.offsets[collective->placement->rank];
    pl_build_copy(plan->builder, pl_output(0), pl_past(whole, offset), collective->size);
}

static void build_in_levels(const struct group *team, enum algorithm algorithm)
{
    const struct collective *collective = team->plan->collective;
    struct levels levels = find_levels(team);
    switch (collective->kind) {
    case PLAIT_BARRIER:
        build_barrier(&levels);
        break;
    case PLAIT_BROADCAST:
        build_broadcast(&levels, collective->size);
        break;
    case PLAIT_REDUCE:
        build_reduce(&levels, team->me == team->root, collective->size);
        break;
    case PLAIT_ALLREDUCE:
        build_allreduce(&levels, pl_output(0), collective->size);
        break;
    case PLAIT_GATHER:
    case PLAIT_ALLGATHER:
        build_gather(&levels, collective);
        break;
    case PLAIT_SCATTER:
        build_scatter(&levels, collective);
        break;
    case PLAIT_ALLTOALL:
        pl_bruck_alltoall(team);
        break;
    case PLAIT_REDUCE_SCATTER:
        build_reduce_scatter(&levels, collective, algorithm);
    }
}

static void build_pairwise(const struct group *team, plait_collective_kind kind)
{
    if (kind == PLAIT_GATHER)
        pl_pairwise_gather(team);
    else if (kind == PLAIT_SCATTER)
        pl_pairwise_scatter(team);
    else if (kind == PLAIT_ALLTOALL)
        pl_pairwise_alltoall(team);
    else
        pl_pairwise_reduce_scatter(team);
}

static void build(struct plan *plan)
{
    const struct collective *collective = plan->collective;
    const struct placement *placement = collective->placement;
    unsigned root = has_root(collective->kind) ? collective->root : 0;
    struct group team = {plan, placement->size, placement->rank, root, root, NULL, NULL};
    if (collective->in_place && (!has_root(collective->kind) || team.me == root))
        plan->input = pl_output(0);

    enum algorithm algorithm = pl_algorithm_choose(collective, collective->kind, team.size);
    if (algorithm == ALGORITHM_PAIRWISE) {
        build_pairwise(&team, collective->kind);
    } else if (algorithm == ALGORITHM_RING) {
        team.ranks = placement->by_host;
        team.me = position_of(team.ranks, team.me);
        pl_ring_allgather(&team);
    } else {
        build_in_levels(&team, algorithm);
    }
}

void pl_algorithm_build(struct builder *builder, const struct collective *collective)
{
    size_t *starts = calloc(2 * ((size_t)collective->placement->size + 1), sizeof *starts);
    if (starts)
        build(&(struct plan){builder, collective, pl_input(0), starts, NOWHERE, 0});
    else
        pl_build_fail(builder);
    free(starts);
}

/* Bruck's pattern: the members stand in a circle, and in each step all send the same distance
 * around it. The distance doubles or halves, so any number of them takes log2 N steps, rounded up.
 */
#include "collective/algorithm/algorithm.h"

static unsigned steps_of(const struct group *group)
{
    unsigned steps = 0;
    while ((group->size - 1) >> steps)
        steps++;
    return steps;
}

/* The group's size, halved this often and rounded up. */
static unsigned halved(const struct group *group, unsigned times)
{
    return ((group->size - 1) >> times) + 1;
}

/* After each step, a member has heard of twice as many of those after it. */
void pl_bruck_barrier(const struct group *group)
{
    for (unsigned step = steps_of(group); step > 0; step--) {
        unsigned distance = halved(group, step);
        pl_send_to(group, pl_before(group, distance), pl_output(0), 0);
        pl_receive_from(group, pl_after(group, distance), pl_output(0), 0);
        if (step > 1)
            pl_build_fence(group->plan->builder);
    }
}

/* Neighbouring pieces: two ranges of bytes if they pass the buffer's end, and otherwise one. A
 * message for each range spares rotating the buffer. */
struct arc {
    unsigned count;
    size_t offsets[2], sizes[2];
};

static struct arc arc_of(const struct group *group, const size_t *starts, unsigned first,
                         unsigned pieces)
{
    unsigned end = first + pieces;
    if (end <= group->size)
        return (struct arc){1, {starts[first]}, {starts[end] - starts[first]}};
    return (struct arc){
        2,
        {starts[first], starts[0]},
        {starts[group->size] - starts[first], starts[end - group->size] - starts[0]}};
}

static void send_arc(const struct group *group, unsigned member, plait_place from, struct arc arc)
{
    for (unsigned i = 0; i < arc.count; i++)
        pl_send_to(group, member, pl_past(from, arc.offsets[i]), arc.sizes[i]);
}

/* A member holds the pieces from its own onward, and nearly doubles them in each step. */
void pl_bruck_allgather(const struct group *group, plait_place pieces, const size_t *starts,
                        unsigned full)
{
    for (unsigned step = steps_of(group); step > 0; step--) {
        unsigned held = halved(group, step);
        unsigned gained = halved(group, step - 1) - held;
        unsigned source = pl_after(group, held);
        unsigned target = pl_before(group, held);
        if (target != full)
            send_arc(group, target, pieces, arc_of(group, starts, group->me, gained));
        struct arc arc = arc_of(group, starts, source, gained);
        for (unsigned i = 0; i < arc.count && group->me != full; i++)
            pl_receive_from(group, source, pl_past(pieces, arc.offsets[i]), arc.sizes[i]);
    }
}

/* The allgather backwards. Each piece is finished by one member, but not in the members' order. */
void pl_bruck_reduce_scatter(const struct group *group, plait_place to, plait_place from,
                             const size_t *starts)
{
    /* The first step brings every piece that is kept into `to`, but this one of an odd number. */
    if (group->size % 2 == 1) {
        unsigned odd = pl_after(group, group->size / 2);
        pl_build_copy(group->plan->builder, pl_past(to, starts[odd]), pl_past(from, starts[odd]),
                      starts[odd + 1] - starts[odd]);
    }
    for (unsigned step = 1; step <= steps_of(group); step++) {
        unsigned kept = halved(group, step);
        unsigned given = halved(group, step - 1) - kept;
        unsigned target = pl_after(group, kept);
        send_arc(group, target, from, arc_of(group, starts, target, given));
        struct arc arc = arc_of(group, starts, group->me, given);
        for (unsigned i = 0; i < arc.count; i++)
            pl_absorb_from(group, pl_before(group, kept), pl_past(to, arc.offsets[i]),
                           pl_past(from, arc.offsets[i]), arc.sizes[i]);
        from = to;
    }
}

/* Copies the blocks whose numbers have this bit between `blocks` and `parcel`, and returns their
 * size. */
static size_t copy_marked(const struct group *team, size_t bit, plait_place blocks,
                          plait_place parcel, bool packing)
{
    size_t block = team->plan->collective->size;
    size_t packed = 0;
    for (size_t first = bit; first < team->size; first += 2 * bit) {
        size_t size = pl_min(bit, team->size - first) * block;
        plait_place loose = pl_past(blocks, first * block);
        plait_place tight = pl_past(parcel, packed);
        pl_build_copy(team->plan->builder, packing ? tight : loose, packing ? loose : tight, size);
        packed += size;
    }
    return packed;
}

/* Block d has d members to go, and makes one hop for each bit of d. */
void pl_bruck_alltoall(const struct group *team)
{
    struct builder *builder = team->plan->builder;
    plait_place input = team->plan->input;
    size_t block = team->plan->collective->size;
    size_t total = team->size * block;
    size_t lower = team->me * block;
    plait_place blocks = pl_build_scratch(builder, total);
    pl_build_copy(builder, blocks, pl_past(input, lower), total - lower);
    pl_build_copy(builder, pl_past(blocks, total - lower), input, lower);

    for (unsigned bit = 1; bit < team->size; bit *= 2) {
        plait_place leaving = pl_build_scratch(builder, total / 2);
        plait_place coming = pl_build_scratch(builder, total / 2);
        size_t size = copy_marked(team, bit, blocks, leaving, true);
        pl_send_to(team, pl_after(team, bit), leaving, size);
        pl_receive_from(team, pl_before(team, bit), coming, size);
        copy_marked(team, bit, blocks, coming, false);
    }
    for (unsigned distance = 0; distance < team->size; distance++)
        pl_build_copy(builder, pl_output(pl_before(team, distance) * block),
                      pl_past(blocks, distance * block), block);
}

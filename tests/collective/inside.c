/* Watches which algorithms the library chooses. */
#include "inside.h"

#include "../unit/unit.h"
#include "collective/algorithm/algorithm.h"

unsigned expected_hosts;

/* By kind and by levels, a bit for each algorithm that the members or their leaders have taken. */
static unsigned reached[PLAIT_REDUCE_SCATTER + 1][2];

/* The linker puts this between the engine and the algorithms. */
void real_build(struct builder *builder,
                const struct collective *collective) __asm__("__real_pl_algorithm_build");
void watch_build(struct builder *builder,
                 const struct collective *collective) __asm__("__wrap_pl_algorithm_build");

void watch_build(struct builder *builder, const struct collective *collective)
{
    const struct placement *placement = collective->placement;
    assert_int_equal(placement->hosts, expected_hosts);
    bool two_levels = pl_in_two_levels(collective);
    unsigned members = two_levels ? placement->hosts : placement->size;
    if (members > 2)
        reached[collective->kind][two_levels] |=
            1U << pl_algorithm_choose(collective, collective->kind, members);
    real_build(builder, collective);
}

void assert_every_algorithm_was_reached(bool in_two_levels)
{
    enum {
        TREE = 1 << ALGORITHM_TREE,
        DOUBLING = 1 << ALGORITHM_DOUBLING,
        BRUCK = 1 << ALGORITHM_BRUCK,
        RING = 1 << ALGORITHM_RING,
        PAIRWISE = 1 << ALGORITHM_PAIRWISE
    };
    static const unsigned all[][2] = {
        [PLAIT_BARRIER] = {BRUCK, BRUCK},
        [PLAIT_BROADCAST] = {TREE | BRUCK, TREE | BRUCK},
        [PLAIT_REDUCE] = {TREE | BRUCK, TREE | BRUCK},
        [PLAIT_ALLREDUCE] = {DOUBLING | BRUCK, DOUBLING | BRUCK},
        [PLAIT_GATHER] = {TREE | PAIRWISE, TREE},
        [PLAIT_SCATTER] = {TREE | PAIRWISE, TREE},
        [PLAIT_ALLGATHER] = {BRUCK | RING, BRUCK},
        [PLAIT_ALLTOALL] = {BRUCK | PAIRWISE, 0},
        [PLAIT_REDUCE_SCATTER] = {DOUBLING | BRUCK | PAIRWISE, DOUBLING}};
    for (plait_collective_kind kind = PLAIT_BARRIER; kind <= PLAIT_REDUCE_SCATTER; kind++) {
        if (in_two_levels) {
            assert_int_equal(reached[kind][1], all[kind][1]);
            assert_int_equal(reached[kind][0] | reached[kind][1], all[kind][0]);
        } else {
            assert_int_equal(reached[kind][0], all[kind][0]);
            assert_int_equal(reached[kind][1], 0);
        }
    }
}

plait_reducer kernel_for(plait_type type, plait_operator op)
{
    return pl_reduce_kernel(type, op);
}

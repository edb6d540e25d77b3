/* Pairwise exchange: each block goes straight to the member that wants it. An empty block is sent
 * too, so that counts which do not agree come to light. */
#include "collective/algorithm/algorithm.h"

/* How many blocks of an ALLTOALL in place may be leaving at once. */
enum { SPARES = 4 };

void pl_pairwise_gather(const struct group *team)
{
    const struct collective *collective = team->plan->collective;
    const struct blocks *blocks = &collective->output;
    plait_place own = pl_past(team->plan->input, collective->own_offset);
    if (team->me != team->root) {
        pl_send_to(team, team->root, own, collective->size);
        return;
    }
    for (unsigned distance = 1; distance < team->size; distance++) {
        unsigned member = pl_after(team, distance);
        pl_receive_from(team, member, pl_output(blocks->offsets[member]), blocks->sizes[member]);
    }
    pl_build_copy(team->plan->builder, pl_output(blocks->offsets[team->me]), own, collective->size);
}

static plait_place input_block(const struct group *team, unsigned member)
{
    return pl_past(team->plan->input, team->plan->collective->input.offsets[member]);
}

static void send_every_block(const struct group *team)
{
    for (unsigned distance = 1; distance < team->size; distance++) {
        unsigned member = pl_after(team, distance);
        pl_send_to(team, member, input_block(team, member),
                   team->plan->collective->input.sizes[member]);
    }
}

void pl_pairwise_scatter(const struct group *team)
{
    const struct collective *collective = team->plan->collective;
    plait_place own = pl_output(collective->own_offset);
    if (team->me != team->root) {
        pl_receive_from(team, team->root, own, collective->size);
        return;
    }
    send_every_block(team);
    pl_build_copy(team->plan->builder, own, input_block(team, team->me), collective->size);
}

/* In round r, two members whose numbers add up to r swap blocks. In place, a block is first moved
 * out of the way of the one that replaces it. */
void pl_pairwise_alltoall(const struct group *team)
{
    struct builder *builder = team->plan->builder;
    const struct collective *collective = team->plan->collective;
    const size_t *sizes = collective->input.sizes;
    const struct blocks *output = &collective->output;
    size_t largest = 0;
    for (unsigned member = 0; member < team->size; member++)
        largest = pl_max(largest, member == team->me ? 0 : sizes[member]);
    plait_place spares[SPARES] = {NOWHERE, NOWHERE, NOWHERE, NOWHERE};

    for (unsigned round = 0; round < team->size; round++) {
        unsigned member = (round + team->size - team->me) % team->size;
        if (member == team->me)
            continue;
        plait_place from = input_block(team, member);
        if (collective->in_place) {
            plait_place *spare = &spares[round % SPARES];
            *spare = pl_room(team, *spare, largest);
            pl_build_copy(builder, *spare, from, sizes[member]);
            from = *spare;
        }
        pl_send_to(team, member, from, sizes[member]);
        pl_receive_from(team, member, pl_output(output->offsets[member]), output->sizes[member]);
    }
    pl_build_copy(builder, pl_output(output->offsets[team->me]), input_block(team, team->me),
                  sizes[team->me]);
}

/* A result grows outward from the member's own operand, which keeps them in order. One that need
 * not keep it goes on around the circle, in the order in which the others send. */
void pl_pairwise_reduce_scatter(const struct group *team)
{
    const struct collective *collective = team->plan->collective;
    size_t size = collective->size;
    plait_place result = input_block(team, team->me);
    plait_place to = collective->in_place ? result : pl_output(0);
    send_every_block(team);
    for (unsigned distance = 1; distance < team->size; distance++) {
        bool rightward = collective->ordered && distance > team->me;
        pl_absorb_from(team, rightward ? distance : pl_before(team, distance), to, result, size);
        result = to;
    }
    /* In place, the result may overlap where it has to go. */
    if (collective->in_place && result.offset > 0 && result.offset < size) {
        result = pl_build_scratch(team->plan->builder, size);
        pl_build_copy(team->plan->builder, result, to, size);
    }
    pl_build_copy(team->plan->builder, pl_output(0), result, size);
}

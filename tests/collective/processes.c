/* Every operation beside the naive reference, with a process for each member. Nothing keeps them in
 * step, so some are several collectives ahead of others. */
#include "support/support.h"
#include "trial.h"

struct player {
    struct role *role;
    plait_team *team;
};

static void play(const struct trial *trial, void *argument)
{
    struct player *player = argument;
    struct part *part = part_open(trial, player->role->index);
    finish_call(player->role,
                plait_collective_start(player->team, &part->collective, &part->request),
                &part->request);
    part_close(part);
}

static void match_the_reference(struct role *me)
{
    unsigned ranks = me->board->roles;
    const void *addresses[ROLES_MAX] = {NULL};
    for (unsigned rank = 0; rank < ranks; rank++)
        addresses[rank] = address_of(me, rank);
    struct player player = {me, NULL};
    assert_ok(plait_team_open(me->worker, addresses, ranks, NULL, &player.team));
    try_every_size(ranks, play, &player);
    if (ranks == 2)
        try_every_operation(ranks, 2200001, 0, play, &player);
    plait_team_close(player.team);
}

static const struct scenario scenarios[] = {
    {.name = "two_processes", .body = match_the_reference, .roles = 2},
    {.name = "five_processes", .body = match_the_reference, .roles = 5},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

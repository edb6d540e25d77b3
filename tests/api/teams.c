/* Teams of processes, one of which is killed. tests/teams has the rest. */
#include "support/support.h"

#include <signal.h>
#include <stdlib.h>

enum { ROLES = 5, ROUNDS = 3 };

static plait_status sum(struct role *me, plait_team *team, uint32_t *data, size_t count)
{
    plait_request request = PLAIT_REQUEST_INIT;
    for (size_t i = 0; i < count; i++)
        data[i] = (uint32_t)(i + 1) << me->index;
    plait_status status =
        plait_allreduce(team, data, data, count, PLAIT_UINT32, PLAIT_OP_SUM, &request);
    return finish_call(me, status, &request);
}

/* The victim dies with a collective under way. It may have done its part by then, for some or all
 * of the others, so they fail in that round or the next. */
static void lose_a_member(struct role *me, unsigned victim, size_t count)
{
    const void *addresses[ROLES];
    plait_team *team = NULL;
    plait_team *survivors = NULL;
    plait_request request = PLAIT_REQUEST_INIT;
    uint32_t *data = allocate(count, sizeof *data);
    abort_endpoint(me, me->endpoint);
    for (unsigned i = 0; i < ROLES; i++)
        addresses[i] = address_of(me, i);
    assert_ok(plait_team_open(me->worker, addresses, ROLES, NULL, &team));
    for (unsigned round = 0; round < ROUNDS; round++)
        assert_ok(sum(me, team, data, count));
    meet(me);
    if (me->index == victim) {
        plait_allreduce(team, data, data, count, PLAIT_UINT32, PLAIT_OP_SUM, &request);
        plait_progress(me->worker);
        me->board->seats[victim].doomed = true;
        assert_int_equal(raise(SIGKILL), 0);
    }
    if (sum(me, team, data, count) == PLAIT_OK)
        assert_true(sum(me, team, data, count) < 0);
    assert_contains(plait_last_error(), "rank");
    assert_ok(finish_call(me, plait_team_shrink(team, &survivors, &request), &request));
    plait_team_close(team);
    assert_int_equal(plait_team_size(survivors), ROLES - 1);
    assert_int_equal(plait_team_rank(survivors), me->index - (me->index > victim));
    uint32_t weight = (1U << ROLES) - 1 - (1U << victim);
    for (unsigned round = 0; round < ROUNDS; round++) {
        assert_ok(sum(me, survivors, data, count));
        for (size_t i = 0; i < count; i++)
            assert_int_equal(data[i], (i + 1) * weight);
    }
    free(data);
}

static void the_leader_is_killed_in_a_short_sum(struct role *me)
{
    lose_a_member(me, 0, 1);
}

static void another_is_killed_in_a_long_sum(struct role *me)
{
    lose_a_member(me, 3, 300000);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {SCENARIO(the_leader_is_killed_in_a_short_sum), .roles = ROLES, .separate = true},
        {SCENARIO(another_is_killed_in_a_long_sum), .roles = ROLES, .separate = true},
    };
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

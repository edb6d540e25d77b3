/* The frames of collectives, from a peer that does not keep their rules. */
#include "puppet.h"

#include "collective/team.h"
#include "link/channel.h"

enum { PATIENCE_MS = 20000, TEAM = 77 };

static void assert_refused(struct puppet *puppet, const char *complaint)
{
    struct link *link = puppet->endpoint->flow.link;
    while (!pl_link_failed(link))
        assert_int_equal(plait_wait(puppet->worker, NULL, PATIENCE_MS), PLAIT_OK);
    assert_int_equal(link->status, PLAIT_ERR_PROTOCOL);
    assert_contains(pl_link_error(link), complaint);
}

static void a_part_without_its_head(void **state)
{
    puppet_frame(*state, FRAME_PART, TEAM, (uint64_t[]){0}, 1);
    assert_refused(*state, "damaged message of a collective");
}

static void an_offer_without_its_fields(void **state)
{
    puppet_frame(*state, FRAME_PART_OFFER, TEAM, (uint64_t[5]){0}, 5);
    assert_refused(*state, "damaged message of a collective");
}

static void a_standing_that_is_cut_short(void **state)
{
    puppet_frame(*state, FRAME_STANDING, TEAM, (uint64_t[4]){0}, 4);
    assert_refused(*state, "damaged frame about a team");
}

static void a_fault_without_a_cause(void **state)
{
    puppet_frame(*state, FRAME_STANDING, TEAM, (uint64_t[5]){0}, 5);
    assert_refused(*state, "damaged frame about a team");
}

static void more_parts_than_its_credit(void **state)
{
    enum { BODY_WORDS = 6, COST = FRAME_HEADER + 8 * BODY_WORDS };
    struct puppet *puppet = *state;
    const struct link *link = puppet->endpoint->flow.link;
    for (uint64_t sent = 1; sent <= LANDING_BYTES / COST; sent++) {
        puppet_frame(puppet, FRAME_PART, TEAM, (uint64_t[BODY_WORDS]){sent}, BODY_WORDS);
        /* So the puppet stays within the channel's own credit. */
        while (pl_channel_received(link->connection->channel) < puppet->sent)
            assert_int_equal(plait_wait(puppet->worker, NULL, PATIENCE_MS), PLAIT_OK);
        assert_false(pl_link_failed(link));
    }
    puppet_frame(puppet, FRAME_PART, TEAM, (uint64_t[2]){0}, 2);
    assert_refused(puppet, "without credit");
}

static void a_frame_in_another_members_name(void **state)
{
    struct puppet *puppet = *state;
    struct link *link = puppet->endpoint->flow.link;
    struct partner *other = pl_partner_meet(link, TEAM);
    assert_non_null(other);
    other->id++; /* as if it were another's, whose team and id give the same key */
    pl_engine(link)->teams.latest = NULL;
    puppet_frame(puppet, FRAME_PART, TEAM, (uint64_t[2]){0}, 2);
    assert_refused(puppet, "cannot be a member");
}

static void more_teams_than_the_limit_on_held_messages(void **state)
{
    struct puppet *puppet = *state;
    const struct link *link = puppet->endpoint->flow.link;
    struct budget *budget = &pl_engine(link)->budget;
    budget->soft = MIB;
    budget->hard = 2 * MIB;
    for (uint64_t team = 1; team <= 2 * MIB / LANDING_BYTES + 1; team++)
        puppet_frame(puppet, FRAME_PART, team, (uint64_t[2]){0}, 2);
    while (!pl_link_failed(link))
        assert_int_equal(plait_wait(puppet->worker, NULL, PATIENCE_MS), PLAIT_OK);
    assert_contains(pl_link_error(link), "PLAIT_UNEXPECTED_LIMIT");
    assert_in_range(budget->held, MIB, 2 * MIB);
}

#define PLAYED(name) cmocka_unit_test_setup_teardown(name, puppet_connect, puppet_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PLAYED(a_part_without_its_head),
        PLAYED(an_offer_without_its_fields),
        PLAYED(a_standing_that_is_cut_short),
        PLAYED(a_fault_without_a_cause),
        PLAYED(more_parts_than_its_credit),
        PLAYED(a_frame_in_another_members_name),
        PLAYED(more_teams_than_the_limit_on_held_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* When TCP sends a large message's pages by reference. */
#include "support/support.h"

static const struct message large = {.size = MIB};

static uint64_t lent_bytes(const struct role *me)
{
    return counter(me, "lanes.tcp/lo.direct_bytes");
}

static void pages_are_lent_but_not_in_an_exchange(struct role *me)
{
    connect_roles(me);
    struct transfer *receive = expect_message(me, large);
    struct transfer *send = start_send(me->endpoint, large);
    end_receive(me, receive, large);
    assert_ok(end_transfer(me, send));
    assert_int_equal(lent_bytes(me), 0);

    meet(me);
    pass_message(me, (struct message){.size = large.size - 1});
    assert_int_equal(lent_bytes(me), 0);
    pass_message(me, large);
    assert_int_equal(lent_bytes(me), me->index == SENDER ? large.size : 0);
}

static void the_setting_turns_it_off(struct role *me)
{
    pass_message(me, large);
    assert_int_equal(lent_bytes(me), 0);
}

static const struct scenario scenarios[] = {
    {SCENARIO(pages_are_lent_but_not_in_an_exchange)},
    {SCENARIO(the_setting_turns_it_off), .settings = {"TCP_ZERO_COPY=off"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* Rails break under mixed traffic, and nothing is lost, repeated, reordered or damaged. The
 * settings are the defaults. */
#include "rig.h"

#include "support/network.h"

static unsigned downs_on(const struct rig *rig, unsigned rail)
{
    return rig->links[BY_ADDRESS].events[rail].downs + rig->links[BY_LISTENER].events[rail].downs;
}

static void assert_main_lanes_on(const struct rig *rig, unsigned rail)
{
    for (unsigned i = 0; i < LINKS; i++)
        assert_int_equal(count_lanes(&rig->links[i], rail, PLAIT_LANE_IS_MAIN), 1);
}

static void survive_beside_healthy_rail(struct rig *rig, struct fault fault)
{
    unsigned healthy = 3 - fault.rail;
    unsigned downs = downs_on(rig, healthy);
    rig_break(rig, fault);
    rig_await_flow(rig);
    if (fault.kind != FAULT_RESET)
        assert_main_lanes_on(rig, healthy);
    meet(rig->me);
    rig_repair(rig, fault);
    rig_await_use(rig, fault.rail);
    assert_int_equal(downs_on(rig, healthy), downs);
    meet(rig->me);
}

/* Wherever the main lanes begin, the first fault leaves them on rail 2. So the second hits them,
 * and the third hits lanes that carry only bulk data. */
static void survive_on_each_rail(struct rig *rig, enum fault_kind kind)
{
    survive_beside_healthy_rail(rig, (struct fault){kind, 1, 0});
    survive_beside_healthy_rail(rig, (struct fault){kind, 2, 0});
    survive_beside_healthy_rail(rig, (struct fault){kind, 2, 1});
}

static void assert_every_protocol_was_used(const struct role *me)
{
    static const char *const protocols[] = {"inline", "eager", "fragments", "rendezvous"};
    for (size_t i = 0; i < COUNT(protocols); i++)
        assert_true(counter(me, "protocols.%s.received_messages", protocols[i]) > 0);
}

static void run_with(struct role *me, enum fault_kind kind)
{
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    survive_on_each_rail(&rig, kind);
    rig_close(&rig);
    assert_every_protocol_was_used(me);
}

static void each_rail_is_reset(struct role *me)
{
    run_with(me, FAULT_RESET);
}

static void each_rail_is_taken_down(struct role *me)
{
    run_with(me, FAULT_LINK_DOWN);
}

static void each_rail_drops_each_direction(struct role *me)
{
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    survive_on_each_rail(&rig, FAULT_DROP_ONE);
    survive_beside_healthy_rail(&rig, (struct fault){FAULT_DROP_ONE, 1, 1});
    rig_close(&rig);
}

/* A fault nearly always catches both frames and chunks on their way. This goes on until one has. */
static void each_rail_drops_everything(struct role *me)
{
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    do
        survive_on_each_rail(&rig, FAULT_DROP_BOTH);
    while (!rig_both(&rig, counter(me, "links.replayed_bytes") > 0 &&
                               counter(me, "links.refetched_bytes") > 0));
    rig_close(&rig);
}

static void two_ipv6_rails(void)
{
    add_rails(2, AF_INET6);
}

static void rails_with_ipv6_fail_over(struct role *me)
{
    struct rig rig = {.ipv6 = true};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    survive_beside_healthy_rail(&rig, (struct fault){FAULT_RESET, 2, 1});
    survive_beside_healthy_rail(&rig, (struct fault){FAULT_LINK_DOWN, 1, 1});
    rig_close(&rig);
}

static void a_single_rail_reconnects(struct role *me)
{
    struct rig rig = {.rails = 1};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    rig_survive(&rig, (struct fault){FAULT_RESET, 1, 0});
    rig_survive(&rig, (struct fault){FAULT_LINK_DOWN, 1, 1});
    rig_survive(&rig, (struct fault){FAULT_DROP_BOTH, 1, 0});
    rig_await_flow(&rig);
    rig_close(&rig);
}

/* The rail that returns first is the one that went first. */
static void both_rails_go_and_return_in_time(struct role *me)
{
    struct fault first = {FAULT_DROP_BOTH, 1, 0};
    struct fault second = {FAULT_LINK_DOWN, 2, 1};
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    rig_break(&rig, first);
    rig_break(&rig, second);
    rig_repair(&rig, first);
    rig_await_flow(&rig);
    rig_repair(&rig, second);
    rig_await_use(&rig, 2);
    rig_close(&rig);
}

static bool in_reserve(const struct rig *rig, unsigned rail)
{
    return count_lanes(&rig->links[BY_ADDRESS], rail, PLAIT_LANE_IS_RESERVE) > 0 &&
           count_lanes(&rig->links[BY_LISTENER], rail, PLAIT_LANE_IS_RESERVE) > 0;
}

static void a_flapping_rail_is_kept_in_reserve(struct role *me)
{
    struct fault flap = {FAULT_RESET, 1, 0};
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    do {
        rig_break(&rig, flap);
        rig_repair(&rig, flap);
    } while (!rig_both(&rig, in_reserve(&rig, 1)));
    rig_await_flow(&rig);
    assert_int_equal(downs_on(&rig, 2), 0);
    assert_main_lanes_on(&rig, 2);

    /* It serves when nothing else does, and in the end it is trusted again. */
    rig_survive(&rig, (struct fault){FAULT_LINK_DOWN, 2, 0});
    for (unsigned i = 0; i < LINKS; i++)
        while (count_lanes(&rig.links[i], 1, PLAIT_LANE_IS_RESERVE) > 0)
            advance(me);
    rig_await_use(&rig, 1);
    rig_close(&rig);
}

static const struct scenario scenarios[] = {
    {ON(two_rails, each_rail_is_reset)},
    {ON(two_rails, each_rail_is_taken_down)},
    {ON(two_rails, each_rail_drops_each_direction)},
    {ON(two_rails, each_rail_drops_everything)},
    {ON(two_ipv6_rails, rails_with_ipv6_fail_over)},
    {ON(one_rail, a_single_rail_reconnects)},
    {ON(two_rails, both_rails_go_and_return_in_time)},
    {ON(two_rails, a_flapping_rail_is_kept_in_reserve)},
};

int main(int argc, char **argv)
{
    leave_the_hosts_network();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* Finding the paths that work, and describing them through plait/lane.h. */
#include "rig.h"

#include "support/network.h"

#include <string.h>

static size_t count_all_lanes(const struct rig_link *link)
{
    size_t count = 0;
    plait_lane_info lane = {.struct_size = sizeof lane};
    while (plait_endpoint_query_lane(link->endpoint, count, &lane) == PLAIT_OK)
        count++;
    return count;
}

/* A bridge has no carrier until it has a port that is up. */
static void add_bridge(unsigned host, const char *name, const char *address)
{
    assert_done(testbed_run(host, "ip link add name %s up type bridge", name));
    assert_done(testbed_run(host, "ip link add name %s.port master %s up type veth peer name %s.in",
                            name, name, name));
    assert_done(testbed_run(host, "ip link set dev %s.in up", name));
    assert_done(testbed_run(host, "ip address add %s dev %s", address, name));
}

/* Both hosts have a bridge with the same address, and one with an address of its own that the other
 * routes into rail 3, which is dark. */
static void cluttered_hosts(void)
{
    add_rails(3, AF_INET);
    for (unsigned host = 0; host < HOSTS; host++) {
        add_bridge(host, "docker0", "172.17.0.1/16");
        add_bridge(host, "private0", host ? "192.168.1.1/24" : "192.168.0.1/24");
        assert_done(testbed_run(host, "ip route add default via 10.0.3.%u", 2 - host));
    }
    assert_done(testbed_break((struct fault){FAULT_DROP_BOTH, 3, 0}));
}

/* With the same port too, the duplicate address leads each worker to itself. */
static void dead_routes_and_duplicate_bridges_need_no_setting(struct role *me)
{
    assert_done(testbed_enter(me->index));
    assert_done(await_running("docker0") && await_running("private0"));
    open_at_fixed_port(me);
    join(me, NULL);
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    rig_survive(&rig, (struct fault){FAULT_LINK_DOWN, 1, 0});
    for (unsigned i = 0; i < LINKS; i++)
        assert_int_equal(count_all_lanes(&rig.links[i]), 2);
    rig_close(&rig);
}

/* The ids decide which side refuses twins, so each order is a case. */
static void dial_from_one_side(struct role *me, bool lower_id_dials)
{
    assert_done(testbed_enter(me->index));
    join(me, NULL);
    unsigned dialer = (id_of(me, 0) < id_of(me, 1)) == lower_id_dials ? 0 : 1;
    if (me->index == dialer)
        assert_done(testbed_seal(dialer));
    meet_idle(me);

    struct rig rig = {.client = dialer};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    rig_survive(&rig, (struct fault){FAULT_RESET, 1, 1 - dialer});
    rig_survive(&rig, (struct fault){FAULT_DROP_ONE, 2, dialer});
    rig_close(&rig);
}

static void only_the_lower_id_can_dial(struct role *me)
{
    dial_from_one_side(me, true);
}

static void only_the_higher_id_can_dial(struct role *me)
{
    dial_from_one_side(me, false);
}

static void each_rail_has_several_streams(struct role *me)
{
    struct rig rig = {.streams = 3};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    rig_survive(&rig, (struct fault){FAULT_DROP_BOTH, 1, 0});
    rig_survive(&rig, (struct fault){FAULT_RESET, 2, 1});
    for (unsigned i = 0; i < LINKS; i++)
        assert_int_equal(count_all_lanes(&rig.links[i]), 6);
    rig_close(&rig);
}

/* Rail `broken`, unless it is 0, has failed. */
static void assert_described(const struct rig *rig, const struct rig_link *link, unsigned broken)
{
    assert_int_equal(count_all_lanes(link), 2);
    assert_int_equal(
        count_lanes(link, 1, PLAIT_LANE_IS_MAIN) + count_lanes(link, 2, PLAIT_LANE_IS_MAIN), 1);
    for (size_t i = 0; i < 2; i++) {
        plait_lane_info lane = {.struct_size = sizeof lane};
        assert_ok(plait_endpoint_query_lane(link->endpoint, i, &lane));
        unsigned rail = rail_named(lane.device);
        char remote[PLAIT_SOCKET_TEXT_MAX];
        snprintf(remote, sizeof remote, "10.0.%u.%u", rail, rig->me->partner + 1);
        assert_string_equal(lane.transport, "tcp");
        assert_contains(lane.remote, remote);
        assert_int_equal(lane.failures > 0, rail == broken);
        assert_int_equal(strlen(lane.cause) > 0, rail == broken);
        if (lane.state == PLAIT_LANE_IS_MAIN)
            assert_string_equal(query(link->endpoint).device, lane.device);
    }
}

static void assert_both_described(const struct rig *rig, unsigned broken)
{
    for (unsigned i = 0; i < LINKS; i++)
        assert_described(rig, &rig->links[i], broken);
}

static void an_idle_endpoint_describes_its_lanes(struct role *me)
{
    assert_done(testbed_enter(me->index));
    join(me, NULL);
    assert_int_equal(count_all_lanes(&(struct rig_link){.endpoint = me->endpoint}), 0);
    struct rig rig = {0};
    rig_open(&rig, me);
    assert_both_described(&rig, 0);
    size_t fragments_max = query(me->endpoint).fragments_max;

    struct fault fault = {FAULT_LINK_DOWN, 1, 0};
    rig_break(&rig, fault);
    assert_both_described(&rig, 1);
    rig_repair(&rig, fault);
    assert_both_described(&rig, 1);
    assert_int_equal(query(me->endpoint).fragments_max, fragments_max);
    rig_close(&rig);
}

static bool reset_unseen(struct fault reset)
{
    struct fault dark = {FAULT_DROP_ONE, reset.rail, 1 - reset.host};
    return testbed_break(dark) && testbed_break(reset) && testbed_repair(dark);
}

/* The other side learns of the loss only from the lane that comes in its place. */
static void a_lane_that_one_side_has_lost_is_replaced(struct role *me)
{
    struct rig rig = {.rails = 1};
    rig_open(&rig, me);
    for (unsigned host = 0; host < HOSTS; host++) {
        struct fault reset = {FAULT_RESET, 1, host};
        rig_await_quiet(&rig);
        rig_break_by(&rig, reset_unseen, reset);
        rig_repair(&rig, reset);
        for (unsigned i = 0; i < LINKS; i++)
            assert_int_equal(count_all_lanes(&rig.links[i]), 1);
    }
    rig_close(&rig);
}

static void count_event(plait_worker *worker, const plait_lane_event *event, void *user_data)
{
    (void)worker;
    (void)event;
    ++*(unsigned *)user_data;
}

static void a_peer_that_closes_takes_no_lane_down(struct role *me)
{
    struct rig rig = {0};
    rig_open(&rig, me);
    unsigned events = 0;
    rig_await_quiet(&rig);
    rig_close(&rig);
    assert_ok(plait_worker_set_lane_callback(me->worker, count_event, &events));
    meet(me);
    if (me->index == 1) {
        assert_ok(leave(me, PLAIT_FOREVER));
    } else {
        await_failure(me, PLAIT_ERR_PEER_CLOSED);
        assert_ok(plait_worker_set_lane_callback(me->worker, NULL, NULL));
        for (unsigned rail = 1; rail <= rig.rails; rail++)
            assert_int_equal(counter(me, "lanes.tcp/%s.failures", rail_name(rail)), 0);
    }
    assert_int_equal(events, 0);
}

static const struct scenario scenarios[] = {
    {ON(cluttered_hosts, dead_routes_and_duplicate_bridges_need_no_setting)},
    {ON(two_rails, only_the_lower_id_can_dial)},
    {ON(two_rails, only_the_higher_id_can_dial)},
    {ON(two_rails, each_rail_has_several_streams), .settings = {"TCP_STREAMS=3"}},
    {ON(two_rails, an_idle_endpoint_describes_its_lanes)},
    {ON(one_rail, a_lane_that_one_side_has_lost_is_replaced)},
    {ON(two_rails, a_peer_that_closes_takes_no_lane_down)},
};

int main(int argc, char **argv)
{
    leave_the_hosts_network();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

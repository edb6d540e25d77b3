/* RDMA rails break under mixed traffic, and nothing is lost, repeated, reordered or damaged. Role 0
 * has the near end of each rail and role 1 the far one, and TCP joins them over loopback.
 *
 * The timeouts are the defaults, so a guest that stalls may lose a healthy lane for a while. Each
 * step therefore waits for what must come about, and none says that a lane did not fail. */
#include "../rails/traffic.h"

#include <string.h>
#include <unistd.h>

enum { RAILS = 2, USE_BYTES = 512 * 1024 };

static const char *const cards[2][RAILS] = {{"rxe0:1", "rxe1:1"}, {"rxe2:1", "rxe3:1"}};

static bool take_down(unsigned rail)
{
    return try_command("ip link set dev rail%u down", rail);
}

static bool bring_up(unsigned rail)
{
    return try_command("ip link set dev rail%u up", rail);
}

static bool darken(unsigned rail)
{
    return try_command("nft add table netdev rail%u { chain dark { type filter hook ingress "
                       "devices = { rail%u , far%u } priority 0 ; policy drop ; } ; }",
                       rail, rail, rail);
}

/* Adding it first makes this harmless on a rail that is whole. */
static bool lighten(unsigned rail)
{
    return try_command("nft add table netdev rail%u ; delete table netdev rail%u", rail, rail);
}

/* Also after a scenario that has failed half-way. */
static void repair_all(void)
{
    for (unsigned rail = 0; rail < RAILS; rail++)
        assert_true(bring_up(rail) && lighten(rail));
}

/* Role 1 goes on with its traffic meanwhile. */
static void apply(struct role *me, bool (*action)(unsigned), unsigned rail)
{
    meet(me);
    if (me->index == 0 && !action(rail))
        fail_msg("%s", sandbox_error());
    meet(me);
}

static bool has_lane(const struct role *me, const char *device, plait_lane_state state)
{
    plait_lane_info lane = {.struct_size = sizeof lane};
    for (size_t i = 0; plait_endpoint_query_lane(me->endpoint, i, &lane) == PLAIT_OK; i++)
        if (strcmp(lane.device, device) == 0 && lane.state == state)
            return true;
    return false;
}

static void await_lane(struct role *me, const char *device, plait_lane_state state)
{
    while (!has_lane(me, device, state)) {
        assert_string_equal(query(me->endpoint).error, "");
        advance(me);
    }
    meet(me);
}

/* A lane has no counters until it has been tried. */
static uint64_t lane_counter(const struct role *me, const char *transport, const char *device,
                             const char *field)
{
    char name[64];
    uint64_t value = 0;
    snprintf(name, sizeof name, "lanes.%s/%s.%s", transport, device, field);
    plait_worker_counter(me->worker, name, &value);
    return value;
}

/* Waits until every kind of operation has moved on, and the lane has had a share of the data. */
static void await_use(struct role *me, struct traffic *traffic, const char *transport,
                      const char *device)
{
    const char *field = strcmp(transport, "tcp") == 0 ? "received_bytes" : "direct_bytes";
    uint64_t goal = lane_counter(me, transport, device, field) + USE_BYTES;
    traffic_mark(traffic);
    traffic_await_flow(traffic);
    while (lane_counter(me, transport, device, field) < goal)
        advance(me);
    meet(me);
}

/* Returns once it flows on both rails. */
static struct traffic *start_traffic(struct role *me)
{
    static const char *const devices[] = {"DEVICES=lo,rxe0,rxe1", "DEVICES=lo,rxe2,rxe3"};
    join(me, (const char *const[]){devices[me->index], NULL});
    connect_roles(me);
    struct traffic *traffic = traffic_open(me, me->endpoint, 0);
    traffic_start(traffic);
    for (unsigned rail = 0; rail < RAILS; rail++)
        await_use(me, traffic, "verbs", cards[me->index][rail]);
    return traffic;
}

static void lose_both_rails(struct role *me, bool (*harm)(unsigned), bool (*repair)(unsigned),
                            unsigned first)
{
    const char *const *own = cards[me->index];
    unsigned second = 1 - first;
    struct traffic *traffic = start_traffic(me);

    apply(me, harm, first);
    await_lane(me, own[first], PLAIT_LANE_IS_DOWN);
    await_lane(me, own[second], PLAIT_LANE_IS_MAIN);
    await_use(me, traffic, "verbs", own[second]);

    apply(me, harm, second);
    await_lane(me, own[second], PLAIT_LANE_IS_DOWN);
    await_lane(me, "lo", PLAIT_LANE_IS_MAIN);
    await_use(me, traffic, "tcp", "lo");

    apply(me, repair, first);
    await_lane(me, own[first], PLAIT_LANE_IS_MAIN);
    await_use(me, traffic, "verbs", own[first]);
    apply(me, repair, second);
    await_use(me, traffic, "verbs", own[second]);

    traffic_close(traffic);
    for (unsigned rail = 0; rail < RAILS; rail++)
        assert_true(lane_counter(me, "verbs", own[rail], "failures") > 0);
    assert_int_equal(counter(me, "links.failed"), 0);
}

static void the_ports_go_down(struct role *me)
{
    lose_both_rails(me, take_down, bring_up, 0);
}

static void the_rails_drop_everything(struct role *me)
{
    lose_both_rails(me, darken, lighten, 1);
}

/* TCP still joins the two, but may carry nothing. */
static void without_tcp_the_peer_is_given_up(struct role *me)
{
    struct traffic *traffic = start_traffic(me);
    traffic_doom(traffic);
    for (unsigned rail = 0; rail < RAILS; rail++)
        apply(me, darken, rail);
    while (query(me->endpoint).state != PLAIT_ENDPOINT_FAILED)
        advance(me);
    traffic_await_doom(traffic);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    assert_in_range(lane_counter(me, "tcp", "lo", "received_bytes"), 1, USE_BYTES / 8);
    for (unsigned rail = 0; rail < RAILS; rail++)
        apply(me, lighten, rail);
}

static const struct scenario scenarios[] = {
    {SCENARIO(the_ports_go_down), .bare = true, .prepare = repair_all},
    {SCENARIO(the_rails_drop_everything), .bare = true, .prepare = repair_all},
    {SCENARIO(without_tcp_the_peer_is_given_up), .bare = true, .prepare = repair_all,
     .settings = {"TRANSPORTS=verbs", "PEER_TIMEOUT=8s"}},
};

int main(int argc, char **argv)
{
    /* It changes the network that it runs in, so that must be the guest's. */
    if (access("/.job/run", F_OK) != 0)
        skip_because("it runs only in tests/verbs/rxe-vm");
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

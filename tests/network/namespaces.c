/* Two network namespaces joined by veth pairs, with Plait's default settings. Shared memory and
 * loopback addresses look usable from the peer's address, and are not. */
#include "support/support.h"

#include <net/if.h>

/* Frames go to a hardware address that nobody has, so they vanish and no error comes back. */
static void deaden_wire(const struct role *me, unsigned wire)
{
    assert_true(try_command("ip neighbour replace 10.0.%u.%u lladdr 02:00:00:00:00:99 dev wire%u",
                            wire, me->partner + 1, wire));
}

static void assert_traffic_crosses(struct role *me, unsigned wire, int family)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        struct message message = {.tag = me->index, .size = sizes.of[protocol]};
        struct transfer *send = start_send(me->endpoint, message);
        message.tag = me->partner;
        receive_message(me, message);
        assert_ok(end_transfer(me, send));
    }
    char device[IF_NAMESIZE];
    assert_true(snprintf(device, sizeof device, "wire%u", wire) > 0);
    assert_string_equal(query(me->endpoint).device, device);
    assert_only_lane(me, "tcp", device);
    assert_true(counter(me, "lanes.tcp/%s.received_bytes", device) > sizes.of[RENDEZVOUS]);
    struct descriptors descriptors = count_descriptors();
    assert_true((family == AF_INET ? descriptors.ipv4 : descriptors.ipv6) > 0);
}

static void talk_over(struct role *me, int family)
{
    enter_own_network(me);
    add_wire(me, 1, SENDER, RECEIVER, family);
    join(me, NULL);
    assert_traffic_crosses(me, 1, family);
}

static void two_namespaces_talk_over_ipv4(struct role *me)
{
    talk_over(me, AF_INET);
}

static void two_namespaces_talk_over_ipv6(struct role *me)
{
    talk_over(me, AF_INET6);
}

/* Whichever wire Plait tries first, one of the two scenarios makes that a dead route. */
static void talk_beside_dead_wire(struct role *me, unsigned dead, unsigned living)
{
    enter_own_network(me);
    add_wire(me, 1, SENDER, RECEIVER, AF_INET);
    add_wire(me, 2, SENDER, RECEIVER, AF_INET);
    deaden_wire(me, dead);
    join(me, NULL);
    pass_message(me, (struct message){.size = 8});
    assert_traffic_crosses(me, living, AF_INET);
}

static void the_first_address_is_a_dead_route(struct role *me)
{
    talk_beside_dead_wire(me, 1, 2);
}

static void the_second_address_is_a_dead_route(struct role *me)
{
    talk_beside_dead_wire(me, 2, 1);
}

static void every_address_is_a_dead_route(struct role *me)
{
    enter_own_network(me);
    add_wire(me, 1, SENDER, RECEIVER, AF_INET);
    deaden_wire(me, 1);
    join(me, (const char *[]){"PEER_TIMEOUT=300ms", "TCP_FAMILY=ipv4", NULL});
    if (me->index == RECEIVER)
        return;
    struct transfer *send = start_send(me->endpoint, (struct message){.size = 8});
    assert_status(end_transfer(me, send), PLAIT_ERR_UNREACHABLE);
    assert_contains(query(me->endpoint).error, "10.0.1.2");
    await_failure(me, PLAIT_ERR_UNREACHABLE);
}

static const struct scenario scenarios[] = {
    {SCENARIO(two_namespaces_talk_over_ipv4), .bare = true},
    {SCENARIO(two_namespaces_talk_over_ipv6), .bare = true},
    {SCENARIO(the_first_address_is_a_dead_route), .bare = true},
    {SCENARIO(the_second_address_is_a_dead_route), .bare = true},
    {SCENARIO(every_address_is_a_dead_route), .bare = true},
};

int main(int argc, char **argv)
{
    leave_the_hosts_network();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* Rails that pass some packets and not others: a wrong MTU, and a firewall that rejects. */
#include "rig.h"

#include "support/network.h"

#include <string.h>

enum { TIMEOUT_MS = 1000 };

/* Large packets to the host vanish, as behind a switch with a smaller MTU. */
static bool narrow(struct fault fault)
{
    return testbed_run(fault.host,
                       "nft add table netdev narrow%u { chain in { "
                       "type filter hook ingress device %s priority 0 ; "
                       "meta length > 1280 drop ; } ; }",
                       fault.rail, rail_name(fault.rail));
}

static bool widen(struct fault fault)
{
    return testbed_run(fault.host, "nft delete table netdev narrow%u", fault.rail);
}

/* Whichever side gives up first names the cause, and the other is told that it has. */
static void send_into_narrow_rails(struct role *me, unsigned rails, size_t size)
{
    assert_done(testbed_enter(me->index));
    join(me, NULL);
    if (me->index == RECEIVER)
        for (unsigned rail = 1; rail <= rails; rail++)
            assert_done(narrow((struct fault){.rail = rail, .host = RECEIVER}));
    meet(me);
    pass_message(me, (struct message){.size = 8});

    int64_t start_ms = now_ms();
    meet(me);
    struct transfer *transfer =
        me->index == SENDER
            ? start_send(me->endpoint, (struct message){.size = size, .synchronous = true})
            : start_receive(me, me->endpoint, 0, PLAIT_TAG_ANY, size);
    assert_status(end_transfer(me, transfer), PLAIT_ERR_PEER_LOST);
    assert_true(now_ms() - start_ms >= TIMEOUT_MS);
    bool names_cause = strstr(query(me->endpoint).error, "MTU");
    assert_false(rig_both(&(struct rig){.me = me}, !names_cause));
    await_failure(me, PLAIT_ERR_PEER_LOST);
}

static void frames_that_the_only_rail_drops_end_at_the_timeout(struct role *me)
{
    send_into_narrow_rails(me, 1, 4 * KIB);
}

/* The frames are small, and go on being acknowledged. */
static void chunks_that_every_rail_drops_end_at_the_timeout(struct role *me)
{
    send_into_narrow_rails(me, 2, 3 * MIB);
}

static void a_narrow_rail_beside_a_sound_one_ends_nothing(struct role *me)
{
    enum { LOSSES_PAST_TIMEOUT = 5 };
    struct fault fault = {.rail = 2, .host = 1};
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    rig_apply(&rig, narrow, fault);
    while (rig.links[BY_ADDRESS].events[fault.rail].downs < LOSSES_PAST_TIMEOUT)
        advance(me);
    rig_await_flow(&rig);
    rig_apply(&rig, widen, fault);
    rig_await_flow(&rig);
    rig_close(&rig);
}

/* As nftables and iptables do by default: with an ICMP error, which reads as ECONNREFUSED. */
static bool reject_dials(struct fault fault)
{
    for (unsigned host = 0; host < HOSTS; host++)
        if (!testbed_run(host, "nft add table inet wall { chain in { "
                               "type filter hook input priority 0 ; "
                               "tcp flags & ( syn | ack ) == syn reject ; } ; }"))
            return false;
    return testbed_break(fault);
}

static bool admit_dials(struct fault fault)
{
    (void)fault;
    return testbed_run(0, "nft delete table inet wall") &&
           testbed_run(1, "nft delete table inet wall");
}

static void a_firewall_that_rejects_is_not_the_peers_death(struct role *me)
{
    enum { SEVERAL_DIALS_MS = 2500 };
    struct fault reset = {FAULT_RESET, 1, 0};
    struct rig rig = {.rails = 1};
    rig_open(&rig, me);
    /* Or the kernel would leave most dials unanswered. */
    assert_done(write_file("/proc/sys/net/ipv4/icmp_ratelimit", "0"));
    rig_start_traffic(&rig);
    rig_break_by(&rig, reject_dials, reset);
    for (int64_t end_ms = now_ms() + SEVERAL_DIALS_MS; now_ms() < end_ms;)
        plait_wait(me->worker, NULL, 100);
    rig_apply(&rig, admit_dials, reset);
    rig_await_flow(&rig);
    rig_close(&rig);
}

static const struct scenario scenarios[] = {
    {ON(one_rail, frames_that_the_only_rail_drops_end_at_the_timeout),
     .settings = {"PEER_TIMEOUT=1s"}},
    {ON(two_rails, chunks_that_every_rail_drops_end_at_the_timeout),
     .settings = {"PEER_TIMEOUT=1s"}},
    {ON(two_rails, a_narrow_rail_beside_a_sound_one_ends_nothing), .settings = {"PEER_TIMEOUT=2s"}},
    {ON(one_rail, a_firewall_that_rejects_is_not_the_peers_death)},
};

int main(int argc, char **argv)
{
    leave_the_hosts_network();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

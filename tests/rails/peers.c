/* Giving up on a peer that is gone, and never on one that is only away. Where something has to be
 * noticed without the peer timeout, that is set to a day. */
#include "rig.h"

#include "support/network.h"

#define SHORT_TIMEOUT "PEER_TIMEOUT=1s"
#define NO_TIMEOUT "PEER_TIMEOUT=24h"

/* Keepalive counts whole seconds, and takes three with the short timeout. */
enum { TIMEOUT_MS = 1000, KEEPALIVE_MS = 3000 };
/* The first two are also the numbers of their hosts. */
enum { SURVIVOR = 0, VICTIM = 1, SUCCESSOR = 2 };

static bool break_both_rails(struct fault fault)
{
    return testbed_break((struct fault){fault.kind, 1, fault.host}) &&
           testbed_break((struct fault){fault.kind, 2, fault.host});
}

static void lose_both_rails(struct rig *rig, enum fault_kind kind)
{
    rig_doom(rig);
    int64_t start_ms = now_ms();
    rig_apply(rig, break_both_rails, (struct fault){.kind = kind});
    rig_await_doom(rig);
    assert_true(now_ms() - start_ms >= TIMEOUT_MS);
}

static void both_rails_stay_down(struct role *me)
{
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    lose_both_rails(&rig, FAULT_LINK_DOWN);
}

static void both_rails_stay_dark(struct role *me)
{
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    lose_both_rails(&rig, FAULT_DROP_BOTH);
}

static void an_idle_link_notices_a_vanished_host(struct role *me)
{
    struct rig rig = {0};
    rig_open(&rig, me);
    rig_await_quiet(&rig);
    lose_both_rails(&rig, FAULT_DROP_BOTH);
}

/* The victim's traffic runs until its last moment. */
static void kill_victim(struct rig *rig)
{
    rig_doom(rig);
    meet(rig->me);
    while (rig->me->index == VICTIM)
        advance(rig->me);
    kill_role(rig->me, VICTIM);
}

static void kill_in_traffic(struct role *me, unsigned client)
{
    struct rig rig = {.client = client};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    kill_victim(&rig);
    rig_await_doom(&rig);
}

static void a_killed_server_needs_no_timeout(struct role *me)
{
    kill_in_traffic(me, SURVIVOR);
}

static void a_killed_client_needs_no_timeout(struct role *me)
{
    kill_in_traffic(me, VICTIM);
}

static void two_rails_to_a_sealed_victim(void)
{
    two_rails();
    assert_done(testbed_seal(VICTIM));
}

static void a_killed_peer_that_cannot_be_dialed_is_lost_at_the_timeout(struct role *me)
{
    struct rig rig = {.client = VICTIM};
    rig_open(&rig, me);
    rig_start_traffic(&rig);
    int64_t start_ms = now_ms();
    kill_victim(&rig);
    rig_await_doom(&rig);
    assert_true(now_ms() - start_ms >= TIMEOUT_MS);
}

static bool faces_closed_window(const struct tcp_info *info)
{
    return info->tcpi_notsent_bytes > 0 && info->tcpi_unacked == 0 && info->tcpi_probes == 0 &&
           info->tcpi_backoff > 0;
}

/* Outlasts every limit of the short timeout. Returns with the victim still stopped. */
static void outlast_stopped_victim(struct rig *rig, struct burst *burst)
{
    struct role *me = rig->me;
    stop_role(me, VICTIM);
    /* The victim's kernel accepts the new connections on this rail, and nobody answers them. */
    assert_done(testbed_break((struct fault){FAULT_RESET, 2, SURVIVOR}));
    start_burst(burst, me->endpoint);
    while (!any_socket(faces_closed_window))
        plait_wait(me->worker, NULL, 10);
    for (int64_t end_ms = now_ms() + KEEPALIVE_MS + TIMEOUT_MS; now_ms() < end_ms;)
        plait_wait(me->worker, NULL, 100);
}

static void a_stopped_peer_with_a_full_window_is_never_lost(struct role *me)
{
    assert_done(testbed_enter(me->index));
    assert_done(write_file("/proc/sys/net/ipv4/tcp_rmem", "4096 65536 262144"));
    struct rig rig = {0};
    rig_open(&rig, me);
    struct traffic *traffic = traffic_open(me, rig.links[BY_LISTENER].endpoint, BY_LISTENER);
    rig.links[BY_LISTENER].traffic = traffic;
    traffic_start(traffic);
    traffic_await_flow(traffic);
    meet(me);

    struct burst burst = overflowing_burst((struct message){.size = 4 * KIB});
    if (me->index == SURVIVOR) {
        outlast_stopped_victim(&rig, &burst);
        for (unsigned i = 0; i < LINKS; i++) {
            assert_string_equal(query(rig.links[i].endpoint).error, "");
            assert_int_equal(rig.links[i].events[1].downs, 0);
        }
        resume_role(me, VICTIM);
        end_burst(me, &burst);
    } else {
        receive_burst(me, &burst);
    }
    meet(me);
    rig_close(&rig);
}

/* The host seems to reboot: the survivor hears nothing of the victim's end, and finds a successor
 * at the same port. */
static void outlive_predecessor(struct role *me, struct fault dark)
{
    assert_done(testbed_break(dark));
    struct transfer *small = start_send(me->endpoint, (struct message){.size = 8});
    struct transfer *large = start_send(me->endpoint, (struct message){.size = 3 * MIB});
    struct transfer *flush = start_flush(me->endpoint);
    assert_done(testbed_break((struct fault){FAULT_RESET, 1, VICTIM}));
    kill_role(me, VICTIM);
    meet(me);
    meet(me);
    assert_done(testbed_repair(dark));
    assert_ok_or(end_transfer(me, small), PLAIT_ERR_PEER_LOST);
    assert_status(end_transfer(me, large), PLAIT_ERR_PEER_LOST);
    assert_status(end_transfer(me, flush), PLAIT_ERR_PEER_LOST);
    await_failure(me, PLAIT_ERR_PEER_LOST);
}

static void a_restarted_peer_gets_nothing_of_its_predecessors(struct role *me)
{
    struct message news = {.tag = 7, .size = 100};
    assert_done(testbed_enter(me->index != SURVIVOR));
    if (me->index == VICTIM) {
        open_at_fixed_port(me);
        join(me, NULL);
        receive_message(me, (struct message){.size = 8});
        wait_to_be_killed(me);
    } else if (me->index == SURVIVOR) {
        join(me, NULL);
        send_message(me, (struct message){.size = 8});
        meet(me);
        outlive_predecessor(me, (struct fault){FAULT_DROP_BOTH, 1, VICTIM});
        me->endpoint = open_endpoint(me, SUCCESSOR, NULL);
        me->failure.calls = 0;
        send_message(me, news);
    } else {
        for (int meeting = 0; meeting < 3; meeting++)
            meet_idle(me);
        open_at_fixed_port(me);
        join(me, NULL);
        end_receive(me, start_receive(me, NULL, 0, PLAIT_TAG_ANY, news.size), news);
        assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
    }
}

static const struct scenario scenarios[] = {
    {ON(two_rails, both_rails_stay_down), .settings = {SHORT_TIMEOUT}},
    {ON(two_rails, both_rails_stay_dark), .settings = {SHORT_TIMEOUT}},
    {ON(two_rails, an_idle_link_notices_a_vanished_host), .settings = {SHORT_TIMEOUT}},
    {ON(two_rails, a_killed_server_needs_no_timeout), .settings = {NO_TIMEOUT}},
    {ON(two_rails, a_killed_client_needs_no_timeout), .settings = {NO_TIMEOUT}},
    {ON(two_rails_to_a_sealed_victim, a_killed_peer_that_cannot_be_dialed_is_lost_at_the_timeout),
     .settings = {SHORT_TIMEOUT}},
    {ON(two_rails, a_stopped_peer_with_a_full_window_is_never_lost), .settings = {SHORT_TIMEOUT}},
    {ON(one_rail, a_restarted_peer_gets_nothing_of_its_predecessors), .settings = {NO_TIMEOUT},
     .roles = 3},
};

int main(int argc, char **argv)
{
    leave_the_hosts_network();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

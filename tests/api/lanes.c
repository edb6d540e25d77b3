/* Which lane two workers choose, and what they say when none fits. */
#include "support/support.h"

#include <plait_private.h>

static void join_with(struct role *me, const char *sender_setting, const char *receiver_setting)
{
    join(me, (const char *[]){me->index == SENDER ? sender_setting : receiver_setting, NULL});
}

static void assert_carried_by(struct role *me, const char *transport, const char *device)
{
    struct sizes sizes = connect_roles(me);
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++)
        pass_message(me, (struct message){.size = sizes.of[protocol]});
    assert_string_equal(query(me->endpoint).transport, transport);
    assert_only_lane(me, transport, device);
}

static void shared_memory_comes_first(struct role *me)
{
    join_with(me, NULL, "TRANSPORTS=tcp,shm");
    assert_carried_by(me, "shm", "memory");
}

static void tcp_serves_when_one_side_excludes_shared_memory(struct role *me)
{
    join_with(me, "TRANSPORTS=all", "TRANSPORTS=^shm");
    assert_carried_by(me, "tcp", "lo");
}

static void the_sides_may_have_different_thresholds(struct role *me)
{
    join_with(me, "RENDEZVOUS_THRESHOLD=1m", "FRAGMENT_SIZE=256");
    assert_carried_by(me, "shm", "memory");
}

static void the_sides_may_have_different_windows(struct role *me)
{
    join_with(me, "WINDOW_SIZE=1g", "WINDOW_SIZE=64k");
    assert_carried_by(me, "tcp", "lo");
}

static void one_side_may_turn_cross_process_copy_off(struct role *me)
{
    join_with(me, "SHM_DIRECT=on", "SHM_DIRECT=off");
    assert_carried_by(me, "shm", "memory");
    if (me->index == RECEIVER)
        assert_int_equal(counter(me, "lanes.shm/memory.direct_bytes"), 0);
}

static void self_is_there_even_when_not_listed(struct role *me)
{
    struct message message = {.size = 100};
    send_message(me, message);
    receive_message(me, message);
    assert_only_lane(me, "self", "memory");
    uint64_t value;
    assert_refused(plait_worker_counter(me->worker, "lanes.shm/memory.sent_bytes", &value),
                   PLAIT_ERR_INVALID);
}

static void two_workers_of_one_process_use_shared_memory(struct role *me)
{
    struct role other = *me;
    assert_ok(plait_worker_open(me->context, NULL, &other.worker));
    struct message message = {.size = 2 * MIB};
    struct transfer *send = start_send(open_endpoint(&other, me->index, NULL), message);
    struct transfer *receive = expect_message(me, message);
    while (is_pending(send) || is_pending(receive)) {
        plait_progress(me->worker);
        plait_progress(other.worker);
    }
    assert_memory_equal(receive->buffer.data, send->buffer.data, message.size);
    assert_ok(end_transfer(&other, send));
    assert_ok(end_transfer(me, receive));
    assert_only_lane(me, "shm", "memory");
    assert_ok(plait_worker_close(other.worker, PLAIT_FOREVER));
}

static void assert_no_lane_fits(struct role *me, const char *reason)
{
    plait_endpoint *endpoint = NULL;
    assert_refused(plait_endpoint_open(me->worker, address_of(me, me->partner), PLAIT_ADDRESS_MAX,
                                       NULL, &endpoint),
                   PLAIT_ERR_UNREACHABLE);
    assert_contains(plait_last_error(), "shm");
    assert_contains(plait_last_error(), "tcp");
    assert_contains(plait_last_error(), "peer");
    assert_contains(plait_last_error(), reason);
}

static void no_transport_in_common(struct role *me)
{
    join_with(me, "TRANSPORTS=shm", "TRANSPORTS=tcp");
    assert_no_lane_fits(me, "TRANSPORTS");
}

static void no_address_family_in_common(struct role *me)
{
    setup_require(setup_find("tcp6"));
    join_with(me, "TCP_FAMILY=ipv4", "TCP_FAMILY=ipv6");
    assert_no_lane_fits(me, "TCP_FAMILY");
}

static void the_context_lists_its_devices(struct role *me)
{
    join(me, (const char *[]){"TRANSPORTS=tcp", "DEVICES=lo", "TCP_FAMILY=ipv4", NULL});
    plait_device_info info = {.struct_size = sizeof info};
    assert_ok(plait_context_query_device(me->context, 0, &info));
    assert_string_equal(info.transport, "self");
    assert_ok(plait_context_query_device(me->context, 1, &info));
    assert_string_equal(info.transport, "tcp");
    assert_string_equal(info.device, "lo");
    assert_status(plait_context_query_device(me->context, 100, &info), PLAIT_NONE);
}

static void estimates_grow_with_size_and_distance(struct role *me)
{
    plait_endpoint *own = open_endpoint(me, me->index, NULL);
    assert_true(plait_endpoint_estimate(own, 8) > 0);
    assert_true(plait_endpoint_estimate(own, 8) < plait_endpoint_estimate(me->endpoint, 8));
    assert_true(plait_endpoint_estimate(own, 8) < plait_endpoint_estimate(own, 64 * MIB));
    abort_endpoint(me, own);
}

static const struct scenario scenarios[] = {
    {SCENARIO(the_context_lists_its_devices), .roles = 1, .bare = true},
    {SCENARIO(estimates_grow_with_size_and_distance), .settings = {"TRANSPORTS=tcp"}},
    {SCENARIO(shared_memory_comes_first), .bare = true},
    {SCENARIO(tcp_serves_when_one_side_excludes_shared_memory), .bare = true},
    {SCENARIO(the_sides_may_have_different_thresholds), .bare = true},
    {SCENARIO(the_sides_may_have_different_windows), .bare = true, .settings = {"TRANSPORTS=tcp"}},
    {SCENARIO(one_side_may_turn_cross_process_copy_off), .bare = true},
    {SCENARIO(self_is_there_even_when_not_listed), .roles = 1, .settings = {"TRANSPORTS=tcp"}},
    {SCENARIO(two_workers_of_one_process_use_shared_memory), .roles = 1},
    {SCENARIO(no_transport_in_common), .bare = true},
    {SCENARIO(no_address_family_in_common), .bare = true, .settings = {"TRANSPORTS=tcp"}},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

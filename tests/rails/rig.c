/* Setting up two links on the testbed, breaking their rails, and following their lanes. */
#include "rig.h"

#include <netinet/in.h>
#include <pthread.h>
#include <string.h>

enum { RAIL_MEGABITS = 1000, DESCRIPTORS_MAX = 1024 };

void check_done(bool succeeded, const char *file, int line)
{
    if (succeeded)
        return;
    print_error("%s\n", sandbox_error());
    _fail(file, line);
}

void add_rails(unsigned count, int family)
{
    assert_done(testbed_open());
    for (unsigned rail = 1; rail <= count; rail++)
        assert_done(testbed_add_rail(rail, family, RAIL_MEGABITS));
}

void one_rail(void)
{
    add_rails(1, AF_INET);
}

void two_rails(void)
{
    add_rails(2, AF_INET);
}

void open_at_fixed_port(struct role *me)
{
    const char *range = "/proc/sys/net/ipv4/ip_local_port_range";
    plait_context_options options = {.struct_size = sizeof options,
                                     .settings = me->scenario->settings};
    assert_done(write_file(range, "20000 20000"));
    assert_ok(plait_context_open(&options, &me->context));
    assert_ok(plait_worker_open(me->context, NULL, &me->worker));
    assert_done(write_file(range, "30000 60000"));
}

static struct rig_link *link_to(struct rig *rig, plait_id peer)
{
    for (struct rig_link *link = rig->links; link < rig->links + LINKS; link++)
        if (link->endpoint && query(link->endpoint).peer == peer)
            return link;
    return NULL;
}

static void on_lane(plait_worker *worker, const plait_lane_event *event, void *user_data)
{
    struct rig *rig = user_data;
    struct rig_link *link = link_to(rig, event->peer);
    unsigned rail = rail_named(event->device);
    assert_ptr_equal(worker, rig->me->worker);
    assert_non_null(link);
    assert_string_equal(event->transport, "tcp");
    assert_in_range(rail, 1, rig->rails);

    struct events *events = &link->events[rail];
    if (event->change == PLAIT_LANE_DOWN) {
        assert_true(strlen(event->cause) > 0);
        events->downs++;
    } else {
        assert_int_equal(event->change, PLAIT_LANE_BACK);
        events->backs++;
    }
    assert_in_range(events->downs - events->backs, 0, rig->streams);
}

unsigned count_lanes(const struct rig_link *link, unsigned rail, plait_lane_state state)
{
    unsigned count = 0;
    plait_lane_info lane = {.struct_size = sizeof lane};
    for (size_t i = 0; plait_endpoint_query_lane(link->endpoint, i, &lane) == PLAIT_OK; i++)
        count += rail_named(lane.device) == rail && lane.state == state;
    return count;
}

static unsigned count_working(const struct rig_link *link, unsigned rail)
{
    return count_lanes(link, rail, PLAIT_LANE_IS_MAIN) + count_lanes(link, rail, PLAIT_LANE_IS_UP) +
           count_lanes(link, rail, PLAIT_LANE_IS_RESERVE);
}

static void await_lanes(struct rig *rig, unsigned rail)
{
    for (const struct rig_link *link = rig->links; link < rig->links + LINKS; link++) {
        const struct events *events = &link->events[rail];
        while (count_working(link, rail) < rig->streams || events->backs < events->downs) {
            assert_string_equal(query(link->endpoint).error, "");
            advance(rig->me);
        }
        assert_int_equal(count_working(link, rail), rig->streams);
    }
    meet(rig->me);
}

static void on_call(plait_listener *listener, plait_call *call, void *user_data)
{
    struct rig *rig = user_data;
    (void)listener;
    assert_null(rig->links[BY_LISTENER].endpoint);
    assert_ok(plait_call_accept(rig->me->worker, call, NULL, &rig->links[BY_LISTENER].endpoint));
}

/* The listener closes before any fault, so recovery cannot depend on it. */
static void connect_through_listener(struct rig *rig)
{
    struct role *me = rig->me;
    unsigned server = 1 - rig->client;
    plait_listener *listener = NULL;
    plait_listener_info info = {.struct_size = sizeof info};
    if (me->index == server) {
        plait_listener_options options = {
            .struct_size = sizeof options, .on_call = on_call, .user_data = rig};
        assert_ok(plait_listener_open(me->worker, ":0", &options, &listener));
        assert_ok(plait_listener_query(listener, &info));
    }
    share(me, server, &info.port, sizeof info.port);

    char address[PLAIT_SOCKET_TEXT_MAX];
    snprintf(address, sizeof address, rig->ipv6 ? "[fd00:1::%u]:%u" : "10.0.1.%u:%u", server + 1,
             info.port);
    plait_endpoint **endpoint = &rig->links[BY_LISTENER].endpoint;
    if (me->index == rig->client)
        assert_ok(plait_endpoint_connect(me->worker, address, NULL, 0, NULL, endpoint));
    while (!*endpoint)
        advance(me);
    plait_listener_close(listener);
}

void rig_open(struct rig *rig, struct role *me)
{
    rig->me = me;
    rig->rails = rig->rails ? rig->rails : 2;
    rig->streams = rig->streams ? rig->streams : 1;
    if (!me->worker) {
        assert_done(testbed_enter(me->index));
        join(me, NULL);
    }
    assert_non_null(me->endpoint);
    rig->links[BY_ADDRESS].endpoint = me->endpoint;
    assert_ok(plait_worker_set_lane_callback(me->worker, on_lane, rig));
    connect_through_listener(rig);

    /* An endpoint connects on first use, and the client is sure to be able to dial. */
    if (me->index == rig->client)
        send_message(me, (struct message){.size = 8});
    else
        receive_message(me, (struct message){.size = 8});
    for (unsigned rail = 1; rail <= rig->rails; rail++)
        await_lanes(rig, rail);
}

void rig_await_flow(struct rig *rig)
{
    for (unsigned i = 0; i < LINKS; i++)
        traffic_mark(rig->links[i].traffic);
    for (unsigned i = 0; i < LINKS; i++)
        traffic_await_flow(rig->links[i].traffic);
    meet(rig->me);
}

void rig_await_use(struct rig *rig, unsigned rail)
{
    const char *device = rail_name(rail);
    uint64_t goal = counter(rig->me, "lanes.tcp/%s.received_bytes", device) + 2 * MIB;
    while (counter(rig->me, "lanes.tcp/%s.received_bytes", device) < goal)
        advance(rig->me);
    meet(rig->me);
}

void rig_start_traffic(struct rig *rig)
{
    for (unsigned i = 0; i < LINKS; i++)
        rig->links[i].traffic = traffic_open(rig->me, rig->links[i].endpoint, i);
    for (unsigned i = 0; i < LINKS; i++)
        traffic_start(rig->links[i].traffic);
    rig_await_flow(rig);
    for (unsigned rail = 1; rail <= rig->rails; rail++)
        rig_await_use(rig, rail);
}

static void stop_traffic(struct rig *rig)
{
    for (struct rig_link *link = rig->links; link < rig->links + LINKS; link++) {
        if (link->traffic)
            traffic_close(link->traffic);
        link->traffic = NULL;
    }
}

/* The events, the counters and the endpoints' lists of lanes must tell one story. */
static void assert_failures_add_up(const struct rig *rig, unsigned rail)
{
    uint64_t total = 0;
    for (const struct rig_link *link = rig->links; link < rig->links + LINKS; link++) {
        uint64_t failures = 0;
        plait_lane_info lane = {.struct_size = sizeof lane};
        for (size_t i = 0; plait_endpoint_query_lane(link->endpoint, i, &lane) == PLAIT_OK; i++)
            failures += rail_named(lane.device) == rail ? lane.failures : 0;
        assert_int_equal(failures, link->events[rail].downs);
        total += failures;
    }
    assert_int_equal(counter(rig->me, "lanes.tcp/%s.failures", rail_name(rail)), total);
    assert_true(counter(rig->me, "lanes.tcp/%s.connections", rail_name(rail)) >=
                total + LINKS * rig->streams);
}

void rig_close(struct rig *rig)
{
    struct role *me = rig->me;
    stop_traffic(rig);
    for (unsigned rail = 1; rail <= rig->rails; rail++) {
        await_lanes(rig, rail);
        assert_failures_add_up(rig, rail);
    }
    assert_int_equal(counter(me, "links.failed"), 0);
    assert_ok(plait_worker_set_lane_callback(me->worker, NULL, NULL));
    meet(me);

    plait_endpoint *endpoint = rig->links[BY_LISTENER].endpoint;
    if (me->index == rig->client) {
        close_endpoint(me, endpoint);
        return;
    }
    while (query(endpoint).state != PLAIT_ENDPOINT_FAILED)
        advance(me);
    assert_status(query(endpoint).status, PLAIT_ERR_PEER_CLOSED);
    abort_endpoint(me, endpoint);
}

struct errand {
    bool (*action)(struct fault);
    struct fault fault;
    plait_worker *worker;
    atomic_bool done;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    assert_done(errand->action(errand->fault));
    errand->done = true;
    plait_worker_wake(errand->worker);
    return NULL;
}

/* In a thread, so that the fault strikes traffic that is in full swing. */
void rig_apply(struct rig *rig, bool (*action)(struct fault), struct fault fault)
{
    struct role *me = rig->me;
    meet(me);
    if (me->index == 0) {
        struct errand errand = {action, fault, me->worker, false};
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, run_errand, &errand), 0);
        while (!errand.done)
            plait_wait(me->worker, NULL, 10);
        pthread_join(thread, NULL);
    }
    meet(me);
}

void rig_break_by(struct rig *rig, bool (*action)(struct fault), struct fault fault)
{
    unsigned goals[LINKS];
    for (unsigned i = 0; i < LINKS; i++)
        goals[i] = rig->links[i].events[fault.rail].downs + rig->streams;
    rig_apply(rig, action, fault);
    for (unsigned i = 0; i < LINKS; i++) {
        const struct rig_link *link = &rig->links[i];
        while (link->events[fault.rail].downs < goals[i])
            advance(rig->me);
        if (fault.kind != FAULT_RESET)
            assert_int_equal(count_lanes(link, fault.rail, PLAIT_LANE_IS_DOWN), rig->streams);
    }
    meet(rig->me);
}

void rig_break(struct rig *rig, struct fault fault)
{
    rig_break_by(rig, testbed_break, fault);
}

void rig_repair(struct rig *rig, struct fault fault)
{
    rig_apply(rig, testbed_repair, fault);
    await_lanes(rig, fault.rail);
}

void rig_survive(struct rig *rig, struct fault fault)
{
    rig_break(rig, fault);
    if (rig->rails > 1)
        rig_await_flow(rig);
    rig_repair(rig, fault);
    rig_await_use(rig, fault.rail);
}

bool any_socket(bool (*fits)(const struct tcp_info *info))
{
    for (int descriptor = 0; descriptor < DESCRIPTORS_MAX; descriptor++) {
        struct tcp_info info = {0};
        struct sockaddr_in6 peer;
        socklen_t info_size = sizeof info;
        socklen_t peer_size = sizeof peer;
        if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &info_size) == 0 &&
            getpeername(descriptor, (struct sockaddr *)&peer, &peer_size) == 0 && fits(&info))
            return true;
    }
    return false;
}

static bool was_used_lately(const struct tcp_info *info)
{
    return info->tcpi_unacked > 0 || info->tcpi_last_data_sent < 100 ||
           info->tcpi_last_data_recv < 100;
}

void rig_await_quiet(struct rig *rig)
{
    while (any_socket(was_used_lately))
        plait_wait(rig->me->worker, NULL, 10);
    meet(rig->me);
}

bool rig_both(struct rig *rig, bool holds)
{
    bool each[HOSTS] = {holds, holds};
    for (unsigned owner = 0; owner < HOSTS; owner++)
        share(rig->me, owner, &each[owner], sizeof each[owner]);
    return each[0] && each[1];
}

void rig_doom(struct rig *rig)
{
    for (unsigned i = 0; i < LINKS; i++)
        if (rig->links[i].traffic)
            traffic_doom(rig->links[i].traffic);
}

void rig_await_doom(struct rig *rig)
{
    struct role *me = rig->me;
    for (const struct rig_link *link = rig->links; link < rig->links + LINKS; link++) {
        while (query(link->endpoint).state != PLAIT_ENDPOINT_FAILED)
            advance(me);
        assert_status(query(link->endpoint).status, PLAIT_ERR_PEER_LOST);
        if (link->traffic)
            traffic_await_doom(link->traffic);
        plait_lane_info lane = {.struct_size = sizeof lane};
        assert_status(plait_endpoint_query_lane(link->endpoint, 0, &lane), PLAIT_NONE);
    }
    while (plait_progress(me->worker) != 0)
        continue;
    for (const struct rig_link *link = rig->links; link < rig->links + LINKS; link++)
        for (unsigned rail = 1; rail <= rig->rails; rail++)
            assert_int_equal(link->events[rail].downs - link->events[rail].backs, rig->streams);
    assert_int_equal(counter(me, "links.failed"), LINKS);
    assert_ok(plait_worker_set_lane_callback(me->worker, NULL, NULL));
    await_failure(me, PLAIT_ERR_PEER_LOST);
    abort_endpoint(me, rig->links[BY_LISTENER].endpoint);
}

/* Connections that a listener has made: what they carry, how they end, and many side by side. Under
 * the setup one-worker, a worker calls its own listener. */
#include "support/connection.h"
#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>
#include <string.h>

static struct server *open_connected(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    connect_to(me, server, server->address);
    return server;
}

static void every_operation_works_after_the_listener_has_closed(struct role *me)
{
    struct server *server = open_connected(me);
    close_server(me, server);
    use_every_operation(me);
    if (me->setup->device)
        assert_string_equal(query(me->endpoint).transport, me->setup->transport);
    hang_up(me);
}

static void one_host_means_shared_memory(struct role *me)
{
    struct server *server = open_connected(me);
    use_every_operation(me);
    assert_string_equal(query(me->endpoint).transport, "shm");
    /* Only the call itself has gone that way. */
    assert_true(counter(me, "lanes.tcp/lo.received_bytes") < 4 * KIB);
    struct target *target = open_target(me, (struct target){.backing = ALLOCATED, .size = 8});
    assert_true(me->index == OWNER || query_key(target->key).data);
    close_target(me, target);
    hang_up(me);
    close_server(me, server);
}

/* A call starts out with TCP's thresholds, and shared memory would offer a message of this size. */
static void a_flush_of_accesses_before_the_link_is_up_needs_no_receive(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    struct message message = {.tag = 1, .size = 72 * KIB};
    struct transfer *send = NULL;
    if (me->index == CLIENT) {
        plait_request flush = PLAIT_REQUEST_INIT;
        call_server(me, server->address, NULL, 0);
        send = start_send(me->endpoint, message);
        assert_ok(finish_call(me, plait_endpoint_flush_accesses(me->endpoint, &flush), &flush));
    } else {
        accept_call(me, await_call(me, server));
    }
    await_connection(me);
    assert_true(query(me->endpoint).fragments_max < message.size);
    meet(me);
    if (send)
        assert_ok(end_transfer(me, send));
    else
        receive_message(me, message);
    hang_up(me);
    close_server(me, server);
}

static void a_wait_with_no_request_sees_the_servers_answer(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == CLIENT) {
        call_server(me, server->address, NULL, 0);
        while (query(me->endpoint).state == PLAIT_ENDPOINT_CONNECTING)
            assert_ok(plait_wait(me->worker, NULL, PLAIT_FOREVER));
        assert_int_equal(query(me->endpoint).state, PLAIT_ENDPOINT_CONNECTED);
    } else {
        accept_call(me, await_call(me, server));
    }
    await_connection(me);
    hang_up(me);
    close_server(me, server);
}

static void tcp_serves_when_one_side_excludes_shared_memory(struct role *me)
{
    for (unsigned side = 0; side < 2; side++) {
        assert_ok(leave(me, PLAIT_FOREVER));
        join(me, (const char *[]){me->index == side ? "TRANSPORTS=tcp" : NULL, NULL});
        struct server *server = open_connected(me);
        connect_roles(me);
        assert_only_lane(me, "tcp", "lo");
        hang_up(me);
        close_server(me, server);
    }
}

static void no_transport_in_common_is_an_error_on_both_sides(struct role *me)
{
    join(me, (const char *[]){me->index == SERVER ? "TRANSPORTS=shm" : "TRANSPORTS=tcp", NULL});
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == SERVER) {
        accept_call(me, await_call(me, server));
        assert_call_fails(me, PLAIT_ERR_PEER_CLOSED, "peer");
    } else {
        call_server(me, server->address, NULL, 0);
        assert_call_fails(me, PLAIT_ERR_UNREACHABLE, "TRANSPORTS");
    }
    close_server(me, server);
}

static struct message nth_message(const struct sizes *sizes, uint64_t serial)
{
    uint64_t random = serial;
    return (struct message){
        .tag = 1, .size = random_size(&random, sizes) % sizes->of[FRAGMENTS], .serial = serial};
}

enum { FAREWELL_MESSAGES = 300 };

static void send_and_close(struct role *me, const struct sizes *sizes)
{
    struct transfer *sends[FAREWELL_MESSAGES + 1];
    for (uint64_t i = 0; i < FAREWELL_MESSAGES; i++)
        sends[i] = start_send(me->endpoint, nth_message(sizes, i));
    struct transfer *last = sends[FAREWELL_MESSAGES] = transfer_new(100, 0);
    payload_fill(last->buffer.data, 100, 1);
    transfer_started(last, plait_stream_send(me->endpoint, last->buffer, &last->request));
    close_endpoint(me, me->endpoint);
    for (size_t i = 0; i < COUNT(sends); i++)
        assert_ok(end_transfer(me, sends[i]));
}

/* Nothing is received until the endpoint has failed. */
static void receive_after_the_close(struct role *me, const struct sizes *sizes)
{
    struct transfer *unmatched = start_receive(me, me->endpoint, 2, PLAIT_TAG_EXACT, 8);
    while (me->failure.calls == 0)
        advance(me);
    assert_status(end_transfer(me, unmatched), PLAIT_ERR_PEER_CLOSED);
    for (uint64_t i = 0; i < FAREWELL_MESSAGES; i++) {
        struct message message = nth_message(sizes, i);
        end_receive(me, start_receive(me, me->endpoint, 1, PLAIT_TAG_EXACT, message.size), message);
    }
    unsigned char bytes[101];
    plait_request request = PLAIT_REQUEST_INIT;
    plait_stream_receive_all(me->endpoint, plait_bytes(bytes, sizeof bytes), &request);
    assert_status(finish(me, &request), PLAIT_END);
    assert_int_equal(plait_request_stream_size(&request), 100);
    payload_check(bytes, 100, 1);
    assert_status(end_transfer(me, start_send(me->endpoint, nth_message(sizes, 0))),
                  PLAIT_ERR_PEER_CLOSED);
    await_failure(me, PLAIT_ERR_PEER_CLOSED);
}

static void a_close_is_seen_after_all_the_data(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    for (unsigned closer = 0; closer < 2; closer++) {
        connect_to(me, server, server->address);
        struct sizes sizes = connect_roles(me);
        if (me->index == closer)
            send_and_close(me, &sizes);
        else
            receive_after_the_close(me, &sizes);
        meet(me);
    }
    assert_int_equal(counter(me, "links.failed"), 0);
    close_server(me, server);
}

/* The sender closes its endpoint as soon as it has one, and then its worker. */
static void speak_once_and_leave(struct role *me, unsigned speaker)
{
    const struct message message = {.tag = 1, .size = 1000};
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == SERVER)
        accept_call(me, await_call(me, server));
    else
        call_server(me, server->address, NULL, 0);
    stop_listening(server);
    if (me->index == speaker) {
        struct transfer *send = start_send(me->endpoint, message);
        close_endpoint(me, me->endpoint);
        assert_ok(end_transfer(me, send));
        assert_ok(leave(me, PLAIT_FOREVER));
    } else {
        while (me->failure.calls == 0)
            advance(me);
        me->board->seats[speaker].id = query(me->endpoint).peer;
        await_failure(me, PLAIT_ERR_PEER_CLOSED);
        receive_message(me, message);
    }
    close_server(me, server);
}

static void a_client_speaks_once_and_leaves(struct role *me)
{
    speak_once_and_leave(me, CLIENT);
}

static void a_server_speaks_once_and_leaves(struct role *me)
{
    speak_once_and_leave(me, SERVER);
}

static void either_side_may_close_before_the_link_is_up(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    for (unsigned i = 0; i < 60; i++) {
        if (me->index == CLIENT)
            call_server(me, server->address, NULL, 0);
        plait_call *call = me->index == SERVER ? await_call(me, server) : NULL;
        meet(me);
        meet_idle(me);
        if (call)
            accept_call(me, call);
        progress_in_lockstep(me, i / 2 % 5);
        if (me->index == i % 2)
            close_endpoint(me, me->endpoint);
        else
            await_failure(me, PLAIT_ERR_PEER_CLOSED);
        meet(me);
    }
    close_server(me, server);
}

static void an_abort_is_seen_by_the_other_side(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    for (unsigned aborter = 0; aborter < 2; aborter++) {
        connect_to(me, server, server->address);
        struct message message = {.size = connect_roles(me).of[RENDEZVOUS]};
        struct transfer *send = start_send(me->endpoint, message);
        meet(me);
        if (me->index == aborter)
            abort_endpoint(me, me->endpoint);
        else
            await_failure(me, PLAIT_ERR_PEER_CLOSED);
        assert_status(end_transfer(me, send),
                      me->index == aborter ? PLAIT_ERR_CANCELED : PLAIT_ERR_PEER_CLOSED);
        meet(me);
    }
    close_server(me, server);
}

static void both_sides_may_close_at_once(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    for (int round = 0; round < 10; round++) {
        connect_to(me, server, server->address);
        connect_roles(me);
        close_endpoint(me, me->endpoint);
        assert_int_equal(me->failure.calls, 0);
    }
    close_server(me, server);
}

static void a_death_is_not_taken_for_a_close(struct role *me)
{
    struct server *server = open_connected(me);
    connect_roles(me);
    if (me->index == CLIENT)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, CLIENT);
    await_failure(me, PLAIT_ERR_PEER_LOST);
    close_server(me, server);
}

static void connections_that_have_ended_leave_no_descriptor(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    struct descriptors before = count_descriptors();
    meet_idle(me);
    for (int round = 0; round < 20; round++) {
        connect_to(me, server, server->address);
        connect_roles(me);
        assert_int_equal(count_descriptors().inheritable, before.inheritable);
        hang_up(me);
    }
    /* A worker may keep a few for all its links, such as a pipe to lend pages through. */
    while (count_descriptors().open > before.open + 4)
        plait_wait(me->worker, NULL, 10);
    close_server(me, server);
}

enum { SIDE_BY_SIDE = 12 };

/* Calls may be heard in any order, so each carries its number. */
static void connect_side_by_side(struct role *me, struct server *server, plait_endpoint **endpoints,
                                 struct failure *failures)
{
    for (unsigned i = 0; i < SIDE_BY_SIDE; i++) {
        unsigned char number = (unsigned char)i;
        plait_call *call = me->index == SERVER ? await_call(me, server) : NULL;
        if (call)
            memcpy(&number, query_call(call).data, 1);
        plait_endpoint_options options = recording(&failures[number]);
        plait_endpoint **endpoint = &endpoints[number];
        assert_ok(call ? plait_call_accept(me->worker, call, &options, endpoint)
                       : plait_endpoint_connect(me->worker, server->address, &number, 1, &options,
                                                endpoint));
    }
}

/* All have the same tag, and are received in the opposite order. */
static void exchange_on_each(struct role *me, plait_endpoint **endpoints, unsigned count)
{
    struct transfer *sends[SIDE_BY_SIDE + 1];
    for (unsigned i = 0; i < count; i++)
        sends[i] = start_send(endpoints[i], (struct message){me->index, 100, .serial = i});
    for (unsigned i = count; i-- > 0;) {
        struct transfer *receive = start_receive(me, endpoints[i], 0, PLAIT_TAG_ANY, 100);
        assert_ok(finish(me, &receive->request));
        me->board->seats[me->partner].id = query(endpoints[i]).peer;
        end_receive(me, receive, (struct message){me->partner, 100, .serial = i});
    }
    for (unsigned i = 0; i < count; i++)
        assert_ok(end_transfer(me, sends[i]));
    meet(me);
}

/* The first endpoint is an ordinary one between the same two workers. */
static void connections_between_two_workers_are_separate(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    struct failure failures[1 + SIDE_BY_SIDE] = {{0}};
    plait_endpoint *endpoints[1 + SIDE_BY_SIDE] = {NULL};
    unsigned first = me->board->one_worker;
    endpoints[0] = open_endpoint(me, me->partner, &failures[0]);
    connect_side_by_side(me, server, endpoints + 1, failures + 1);
    for (unsigned last = SIDE_BY_SIDE; last > 0; last--) {
        exchange_on_each(me, endpoints + first, last + 1 - first);
        for (unsigned i = 0; i < last; i++)
            assert_int_not_equal(query(endpoints[i]).peer, query(endpoints[last]).peer);
        while (last % 2 == me->index && failures[last].calls == 0)
            advance(me);
        assert_status(failures[last].status,
                      last % 2 == me->index ? PLAIT_ERR_PEER_CLOSED : PLAIT_OK);
        close_endpoint(me, endpoints[last]);
        for (unsigned i = 0; i < last; i++)
            assert_int_equal(failures[i].calls, 0);
    }
    close_endpoint(me, endpoints[0]);
    close_server(me, server);
}

enum { CLIENTS = 12 };

static void serve_clients(struct role *me, struct server *server)
{
    for (unsigned i = 0; i < CLIENTS; i++) {
        plait_call *call = await_call(me, server);
        unsigned client = 0;
        memcpy(&client, query_call(call).data, sizeof client);
        assert_in_range(client, 1, CLIENTS);
        assert_int_equal(query_call(call).client, id_of(me, client));
        accept_call(me, call);
        send_message(me, (struct message){.tag = client, .size = 200 * KIB});
        close_endpoint(me, me->endpoint);
    }
}

static void many_clients_call_at_once(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == SERVER) {
        serve_clients(me, server);
    } else {
        call_server(me, server->address, &me->index, sizeof me->index);
        struct transfer *receive = start_receive(me, me->endpoint, 0, PLAIT_TAG_ANY, 200 * KIB);
        assert_ok(finish(me, &receive->request));
        assert_int_equal(plait_request_tag_info(&receive->request)->tag, me->index);
        end_transfer(me, receive);
        await_failure(me, PLAIT_ERR_PEER_CLOSED);
    }
    close_server(me, server);
}

static const struct scenario scenarios[] = {
    {SCENARIO(every_operation_works_after_the_listener_has_closed)},
    {SCENARIO(one_host_means_shared_memory), .transport = "any"},
    {SCENARIO(a_flush_of_accesses_before_the_link_is_up_needs_no_receive), .transport = "any"},
    {SCENARIO(a_wait_with_no_request_sees_the_servers_answer), .separate = true},
    {SCENARIO(tcp_serves_when_one_side_excludes_shared_memory), .transport = "any", .bare = true},
    {SCENARIO(no_transport_in_common_is_an_error_on_both_sides), .transport = "any", .bare = true},
    {SCENARIO(a_close_is_seen_after_all_the_data)},
    {SCENARIO(a_client_speaks_once_and_leaves), .separate = true},
    {SCENARIO(a_server_speaks_once_and_leaves), .separate = true},
    {SCENARIO(either_side_may_close_before_the_link_is_up), .unshared = true},
    {SCENARIO(an_abort_is_seen_by_the_other_side)},
    {SCENARIO(both_sides_may_close_at_once), .separate = true},
    {SCENARIO(a_death_is_not_taken_for_a_close), .separate = true},
    {SCENARIO(connections_that_have_ended_leave_no_descriptor), .separate = true},
    {SCENARIO(connections_between_two_workers_are_separate)},
    {SCENARIO(many_clients_call_at_once), .roles = 1 + CLIENTS, .separate = true},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

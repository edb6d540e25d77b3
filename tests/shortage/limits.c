/* Real limits: on descriptors, on the address space, and on a backlog of connections. */
#include "shortage/process.h"
#include "support/connection.h"
#include "support/support.h"
#include "testbed/sandbox.h"

#include <string.h>
#include <sys/socket.h>

enum { CLIENTS = 6, SHORTAGE_MS = 120, FLOOD = 8000 };

static struct message message_of(unsigned client)
{
    return (struct message){.tag = client, .size = 100, .synchronous = true};
}

static void serve_for_a_while(struct role *me)
{
    for (int64_t end = now_ms() + SHORTAGE_MS; now_ms() < end;)
        assert_ok_or(plait_wait(me->worker, NULL, 10), PLAIT_PENDING);
}

static void receive_from_all(struct role *me)
{
    for (unsigned client = 1; client <= CLIENTS; client++)
        end_receive_from(me, expect_message(me, message_of(client)), message_of(client), client);
}

static void clients_wait_for_a_server_without_descriptors(struct role *me)
{
    if (me->index == SERVER)
        leave_descriptors(0);
    meet_idle(me);
    struct transfer *send =
        me->index == SERVER ? NULL : start_send(me->endpoint, message_of(me->index));
    meet(me);
    if (send) {
        assert_ok(end_transfer(me, send));
        return;
    }
    serve_for_a_while(me);
    assert_int_equal(counter(me, "links.opened"), 0);
    lift_limits();
    receive_from_all(me);
}

/* Each client comes when the server has one more to spare. A lane in memory needs several for a
 * moment, so its client may be turned away, and then gets in at its second try. */
static void a_server_with_few_descriptors_recovers(struct role *me)
{
    for (unsigned client = 1; client <= CLIENTS; client++) {
        if (me->index == SERVER)
            leave_descriptors(client - 1);
        meet(me);
        struct transfer *send =
            me->index == client ? start_send(me->endpoint, message_of(client)) : NULL;
        if (me->index == SERVER) {
            struct transfer *receive = expect_message(me, message_of(client));
            plait_wait(me->worker, &receive->request, SHORTAGE_MS);
            lift_limits();
            arrive(me);
            end_receive_from(me, receive, message_of(client), client);
            continue;
        }
        meet(me);
        if (send && end_transfer(me, send) != PLAIT_OK) {
            await_failure(me, PLAIT_ERR_UNREACHABLE);
            assert_ok(
                end_transfer(me, start_send(open_endpoint(me, SERVER, NULL), message_of(client))));
        }
    }
}

static void a_client_without_descriptors_is_told_why(struct role *me)
{
    if (me->index == RECEIVER) {
        end_receive(me, expect_message(me, message_of(1)), message_of(1));
        return;
    }
    leave_descriptors(0);
    assert_status(end_transfer(me, start_send(me->endpoint, message_of(1))), PLAIT_ERR_UNREACHABLE);
    assert_contains(query(me->endpoint).error, "ulimit -n");
    await_failure(me, PLAIT_ERR_UNREACHABLE);
    lift_limits();
    assert_ok(end_transfer(me, start_send(open_endpoint(me, RECEIVER, NULL), message_of(1))));
}

static void a_call_waits_for_a_listener_without_descriptors(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == SERVER)
        leave_descriptors(0);
    meet_idle(me);
    if (me->index == CLIENT)
        call_server(me, server->address, NULL, 0);
    meet(me);
    if (me->index == SERVER) {
        serve_for_a_while(me);
        assert_int_equal(server->heard, 0);
        lift_limits();
        accept_call(me, await_call(me, server));
    }
    await_connection(me);
    use_every_operation(me);
    hang_up(me);
    close_server(me, server);
}

#ifndef SANITIZED
/* What had come is whole and in order, both sides hear of the failure, and they can meet again. */
static void a_flood_past_the_address_space_fails_its_link(struct role *me)
{
    struct message message = {.tag = 7, .size = 4 * KIB};
    connect_roles(me);
    if (me->index == RECEIVER)
        freeze_address_space();
    meet_idle(me);
    if (me->index == SENDER) {
        while (message.serial < FLOOD &&
               end_transfer(me, start_send(me->endpoint, message)) == PLAIT_OK)
            message.serial++;
        await_failure(me, PLAIT_ERR_PEER_LOST);
    } else {
        while (me->failure.calls == 0)
            advance(me);
        lift_limits();
        await_failure(me, PLAIT_ERR_NO_MEMORY);
        for (; plait_tag_probe(me->worker, NULL, 7, PLAIT_TAG_EXACT, NULL) == PLAIT_OK;
             message.serial++)
            receive_message(me, message);
    }
    meet(me);
    me->failure = (struct failure){0};
    me->endpoint = open_endpoint(me, me->partner, &me->failure);
    pass_message(me, message_of(1));
}
#endif

static void give_up(plait_worker *worker, const plait_am *am, void *calls)
{
    ++*(unsigned *)calls;
    plait_am_give_up(worker, am);
}

/* The first has fragments. The second has come with it, and is held or still to be read. */
static void give_up_the_first_of_two(struct role *me, bool are_held)
{
    static unsigned char payload[3 * KIB];
    static plait_request sends[2];
    static unsigned calls;
    connect_roles(me);
    meet_idle(me);
    if (me->index == SENDER) {
        for (size_t i = 0; i < COUNT(sends); i++)
            plait_am_send(me->endpoint, 0, NULL, 0, plait_bytes(payload, i ? 1 : sizeof payload),
                          &sends[i]);
        send_message(me, (struct message){.tag = 1});
        meet_idle(me);
        await_failure(me, PLAIT_ERR_PEER_LOST);
        return;
    }
    meet_idle(me);
    if (are_held)
        receive_message(me, (struct message){.tag = 1});
    assert_ok(plait_am_set_handler(me->worker, 0, give_up, &calls));
    await_failure(me, PLAIT_ERR_NO_MEMORY);
    assert_int_equal(calls, 1);
}

static void no_message_follows_one_that_is_given_up(struct role *me)
{
    give_up_the_first_of_two(me, false);
}

static void no_held_message_follows_one_that_is_given_up(struct role *me)
{
    give_up_the_first_of_two(me, true);
}

/* The link ends in the run after the handler's, which first looks at its lane. */
static void no_late_message_follows_one_that_is_given_up(struct role *me)
{
    static plait_request sends[2];
    static unsigned calls;
    connect_roles(me);
    if (me->index == SENDER)
        plait_am_send(me->endpoint, 0, NULL, 0, plait_bytes("a", 1), &sends[0]);
    pass_message(me, (struct message){.tag = 1});
    meet_idle(me);
    if (me->index == RECEIVER) {
        assert_ok(plait_am_set_handler(me->worker, 0, give_up, &calls));
        while (calls == 0)
            plait_progress(me->worker);
    }
    meet_idle(me);
    if (me->index == SENDER)
        plait_am_send(me->endpoint, 0, NULL, 0, plait_bytes("b", 1), &sends[1]);
    meet_idle(me);
    await_failure(me, me->index == SENDER ? PLAIT_ERR_PEER_LOST : PLAIT_ERR_NO_MEMORY);
    assert_int_equal(calls, me->index == RECEIVER);
}

static void shorten_backlogs(void)
{
    assert_true(write_file("/proc/sys/net/core/somaxconn", "1"));
}

static unsigned count_connected_sockets(void)
{
    unsigned count = 0;
    struct sockaddr_storage peer;
    for (int fd = 0; fd < 256; fd++)
        count += getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0;
    return count;
}

static void clients_wait_for_room_in_a_backlog(struct role *me)
{
    atomic_uint *admitted = take_commons(me, sizeof *admitted);
    struct transfer *send = NULL;
    for (unsigned client = 1; client <= CLIENTS; client++) {
        if (me->index == client) {
            unsigned inherited = count_connected_sockets();
            send = start_send(me->endpoint, message_of(client));
            assert_status(plait_wait(me->worker, &send->request, 20), PLAIT_PENDING);
            *admitted += count_connected_sockets() > inherited;
        }
        meet_idle(me);
    }
    assert_in_range(*admitted, 0, CLIENTS - 1);
    if (send)
        assert_ok(end_transfer(me, send));
    else
        receive_from_all(me);
}

/* Short backlogs stay, so they come last. */
static const struct scenario scenarios[] = {
    {SCENARIO(clients_wait_for_a_server_without_descriptors), .roles = 1 + CLIENTS},
    {SCENARIO(a_server_with_few_descriptors_recovers), .roles = 1 + CLIENTS},
    {SCENARIO(a_client_without_descriptors_is_told_why)},
    {SCENARIO(a_call_waits_for_a_listener_without_descriptors)},
#ifndef SANITIZED
    {SCENARIO(a_flood_past_the_address_space_fails_its_link)},
#endif
    {SCENARIO(no_message_follows_one_that_is_given_up),
     .settings = {"FRAGMENT_SIZE=1k", "RENDEZVOUS_THRESHOLD=32k"}},
    {SCENARIO(no_late_message_follows_one_that_is_given_up)},
    {SCENARIO(no_held_message_follows_one_that_is_given_up),
     .settings = {"FRAGMENT_SIZE=1k", "RENDEZVOUS_THRESHOLD=32k"}},
    {SCENARIO(clients_wait_for_room_in_a_backlog), .roles = 1 + CLIENTS,
     .prepare = shorten_backlogs},
};

int main(int argc, char **argv)
{
    enter_private_network();
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

/* Listeners and their calls, up to the moment that one is accepted, rejected or given up. */
#include "support/connection.h"
#include "support/support.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct message hello = {.tag = 1, .size = 100};

static void end_connection(struct role *me)
{
    await_connection(me);
    connect_roles(me);
    hang_up(me);
}

static void the_server_sees_the_client_and_its_data(struct role *me)
{
    static const size_t sizes[] = {0, 1, 333, PLAIT_CALL_DATA_MAX};
    struct server *server = open_server(me, any_loopback_port(me));
    plait_id client = plait_worker_id(me->worker);
    share(me, CLIENT, &client, sizeof client);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        if (me->index == CLIENT) {
            unsigned char data[PLAIT_CALL_DATA_MAX];
            payload_fill(data, sizes[i], i);
            call_server(me, server->address, data, sizes[i]);
            explicit_bzero(data, sizeof data);
        } else {
            plait_call *call = await_call(me, server);
            plait_call_info info = query_call(call);
            assert_int_equal(info.client, client);
            assert_int_equal(info.data_size, sizes[i]);
            if (sizes[i] > 0)
                payload_check(info.data, sizes[i], i);
            accept_call(me, call);
        }
        end_connection(me);
    }
    close_server(me, server);
}

static void both_sides_know_both_socket_addresses(struct role *me)
{
    struct sockaddr_storage local;
    struct sockaddr_storage remote;
    assert_status(plait_endpoint_sockets(me->endpoint, &local, &remote), PLAIT_NONE);
    struct server *server = open_server(me, any_loopback_port(me));
    assert_int_not_equal(server->port, 0);
    assert_int_equal(strtoul(strrchr(server->address, ':') + 1, NULL, 10), server->port);
    assert_memory_equal(server->address, any_loopback_port(me), strlen(any_loopback_port(me)) - 1);

    struct socket_text caller = {""};
    if (me->index == SERVER) {
        plait_call *call = await_call(me, server);
        plait_call_info info = query_call(call);
        caller = spell(&info.address);
        accept_call(me, call);
    } else {
        call_server(me, server->address, NULL, 0);
    }
    await_connection(me);
    share(me, SERVER, &caller, sizeof caller);
    assert_string_not_equal(caller.text, server->address);
    assert_ok(plait_endpoint_sockets(me->endpoint, &local, NULL));
    assert_ok(plait_endpoint_sockets(me->endpoint, NULL, &remote));
    struct socket_text ours = spell(me->index == SERVER ? &local : &remote);
    struct socket_text theirs = spell(me->index == SERVER ? &remote : &local);
    assert_string_equal(ours.text, server->address);
    assert_string_equal(theirs.text, caller.text);
    end_connection(me);
    close_server(me, server);
}

/* The wait is longer than the peer timeout, and the listener has closed before it. */
static void operations_queue_until_a_late_accept(struct role *me)
{
    const struct message large = {.tag = 2, .size = MIB};
    const struct message answer = {.tag = 3, .size = 8};
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == CLIENT) {
        call_server(me, server->address, NULL, 0);
        struct transfer *sends[] = {start_send(me->endpoint, hello),
                                    start_send(me->endpoint, large), start_flush(me->endpoint)};
        struct transfer *receive = start_receive(me, me->endpoint, answer.tag, PLAIT_TAG_EXACT, 8);
        meet(me);
        assert_status(plait_wait(me->worker, &receive->request, 400), PLAIT_PENDING);
        assert_int_equal(query(me->endpoint).state, PLAIT_ENDPOINT_CONNECTING);
        meet(me);
        await_connection(me);
        for (size_t i = 0; i < COUNT(sends); i++)
            assert_ok(end_transfer(me, sends[i]));
        end_receive(me, receive, answer);
    } else {
        plait_call *call = await_call(me, server);
        stop_listening(server);
        meet(me);
        meet(me);
        accept_call(me, call);
        struct transfer *send = start_send(me->endpoint, answer);
        await_connection(me);
        receive_message(me, hello);
        receive_message(me, large);
        assert_ok(end_transfer(me, send));
    }
    hang_up(me);
    close_server(me, server);
}

static void accept_and_stop_listening(struct server *server)
{
    accept_call(server->user_data, server->calls[server->taken++]);
    stop_listening(server);
}

static void the_handler_may_accept_and_close_its_listener(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    server->on_call = accept_and_stop_listening;
    server->user_data = me;
    meet(me);
    if (me->index == CLIENT)
        call_server(me, server->address, NULL, 0);
    while (!me->endpoint)
        advance(me);
    end_connection(me);
    close_server(me, server);
}

static void *accept_in_thread(void *argument)
{
    struct server *server = argument;
    accept_call(server->user_data, server->calls[0]);
    return NULL;
}

/* The listener's worker has gone by then. */
static void another_thread_may_accept_on_another_worker(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == SERVER) {
        await_call(me, server);
        server->listener = NULL;
        server->user_data = me;
        assert_ok(plait_worker_close(me->worker, PLAIT_FOREVER));
        assert_ok(plait_worker_open(me->context, NULL, &me->worker));
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, accept_in_thread, server), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
    } else {
        call_server(me, server->address, NULL, 0);
    }
    await_connection(me);
    use_every_operation(me);
    hang_up(me);
    close_server(me, server);
}

static void another_worker_accepts_while_the_listeners_is_away(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    plait_worker *first = me->worker;
    if (me->index == SERVER) {
        plait_call *call = await_call(me, server);
        assert_ok(plait_worker_open(me->context, NULL, &me->worker));
        accept_call(me, call);
    } else {
        call_server(me, server->address, NULL, 0);
    }
    end_connection(me);
    close_server(me, server);
    if (me->index == SERVER)
        assert_ok(plait_worker_close(first, PLAIT_FOREVER));
}

static void a_rejection_quotes_its_reason(struct role *me)
{
    char longest[201] = "";
    char too_long[300] = "";
    memset(longest, 'q', sizeof longest - 1);
    memset(too_long, 'q', sizeof too_long - 1);
    const char *const reasons[] = {"the house is full", "100%s %n caf\u00e9", "", NULL, too_long};
    const char *const quoted[] = {reasons[0], reasons[1], "reject", "reject", longest};
    struct server *server = open_server(me, any_loopback_port(me));
    for (size_t i = 0; i < COUNT(reasons); i++) {
        if (me->index == SERVER) {
            plait_call_reject(await_call(me, server), reasons[i]);
            continue;
        }
        call_server(me, server->address, NULL, 0);
        assert_status(end_transfer(me, start_send(me->endpoint, hello)), PLAIT_ERR_REJECTED);
        assert_contains(query(me->endpoint).error, server->address);
        assert_call_fails(me, PLAIT_ERR_REJECTED, quoted[i]);
    }
    connect_to(me, server, server->address);
    end_connection(me);
    close_server(me, server);
}

static void reject_and_stop_listening(struct server *server)
{
    plait_call_reject(server->calls[server->taken++], "one is enough");
    stop_listening(server);
}

/* The server is away until all have called, so the others may be at any stage. */
static void closing_a_listener_ends_the_calls_it_has_not_seen(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    server->on_call = reject_and_stop_listening;
    struct failure failures[8] = {{0}};
    plait_endpoint *endpoints[COUNT(failures)] = {NULL};
    size_t count = me->index == CLIENT ? COUNT(failures) : 0;
    for (size_t i = 0; i < count; i++) {
        plait_endpoint_options options = recording(&failures[i]);
        assert_ok(
            plait_endpoint_connect(me->worker, server->address, NULL, 0, &options, &endpoints[i]));
    }
    meet_idle(me);
    size_t heard = 0;
    for (size_t i = 0; i < count; i++) {
        while (failures[i].calls == 0)
            advance(me);
        if (failures[i].status != PLAIT_ERR_REJECTED)
            assert_status(failures[i].status, PLAIT_ERR_UNREACHABLE);
        heard += strstr(query(endpoints[i]).error, "one is enough") != NULL;
        plait_endpoint_abort(endpoints[i]);
    }
    assert_int_equal(heard, count > 0);
    close_server(me, server);
}

/* Takes a loopback port of the setup's family, and spells it. */
static int bind_by_hand(const struct role *me, struct socket_text *spelled)
{
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_storage address = {0};
    socklen_t size = me->setup->family == AF_INET6 ? sizeof six : sizeof four;
    memcpy(&address, size == sizeof six ? (void *)&six : &four, size);
    int descriptor = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(descriptor, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(descriptor, (struct sockaddr *)&address, &size), 0);
    *spelled = spell(&address);
    return descriptor;
}

/* First nothing listens at the port, and then something that speaks another protocol. */
static void no_listener_of_plaits_is_there(struct role *me)
{
    static const char banner[] = "220 this is some other service, and it is ready\r\n";
    struct socket_text spelled;
    int holder = bind_by_hand(me, &spelled);
    abort_endpoint(me, me->endpoint);
    for (int listens = 0; listens < 2; listens++) {
        assert_true(!listens || listen(holder, 1) == 0);
        call_server(me, spelled.text, NULL, 0);
        int accepted = -1;
        while (listens && (accepted = accept4(holder, NULL, NULL, SOCK_CLOEXEC)) < 0)
            plait_wait(me->worker, NULL, 1);
        assert_true(!listens || write(accepted, banner, sizeof banner) == sizeof banner);
        assert_call_fails(me, PLAIT_ERR_UNREACHABLE, spelled.text);
        assert_true(!listens || close(accepted) == 0);
    }
    close(holder);
}

static void await_any_failure(struct role *me)
{
    while (me->failure.calls == 0)
        advance(me);
    plait_status status = me->failure.status;
    assert_true(status == PLAIT_ERR_UNREACHABLE || status == PLAIT_ERR_PEER_LOST ||
                status == PLAIT_ERR_PEER_CLOSED);
    assert_call_fails(me, status, "peer");
}

static void the_client_gives_up_before_the_answer(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    for (int round = 0; round < 3; round++) {
        if (me->index == SERVER) {
            plait_call *call = await_call(me, server);
            meet(me);
            meet(me);
            if (round == 2) {
                plait_call_reject(call, "too late");
            } else {
                accept_call(me, call);
                await_any_failure(me);
            }
        } else {
            call_server(me, server->address, NULL, 0);
            struct transfer *send = start_send(me->endpoint, hello);
            meet(me);
            if (round == 1)
                assert_status(end_transfer(me, start_close(me, me->endpoint, 1)),
                              PLAIT_ERR_TIMEOUT);
            abort_endpoint(me, me->endpoint);
            assert_status(end_transfer(me, send), PLAIT_ERR_CANCELED);
            meet(me);
        }
        meet(me);
    }
    assert_status(plait_tag_probe(me->worker, NULL, 0, PLAIT_TAG_ANY, NULL), PLAIT_NONE);
    close_server(me, server);
}

static void lose_during_call(struct role *me, unsigned victim, bool accepted)
{
    struct server *server = open_server(me, any_loopback_port(me));
    plait_call *call = me->index == SERVER ? await_call(me, server) : NULL;
    if (me->index == CLIENT)
        call_server(me, server->address, NULL, 0);
    meet(me);
    meet_idle(me);
    if (call && accepted)
        accept_call(me, call);
    if (me->index == victim)
        wait_to_be_killed(me);
    meet_idle(me);
    kill_role(me, victim);
    if (!me->endpoint)
        accept_call(me, call);
    await_any_failure(me);
    close_server(me, server);
}

static void the_client_dies_before_the_accept(struct role *me)
{
    lose_during_call(me, CLIENT, false);
}

static void the_client_dies_after_the_accept(struct role *me)
{
    lose_during_call(me, CLIENT, true);
}

static void the_server_dies_before_the_accept(struct role *me)
{
    lose_during_call(me, SERVER, false);
}

static void the_server_dies_after_the_accept(struct role *me)
{
    lose_during_call(me, SERVER, true);
}

static int dial_by_hand(const struct sockaddr_storage *address, const char *text)
{
    int descriptor = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(descriptor, (const struct sockaddr *)address, sizeof *address), 0);
    assert_int_equal(write(descriptor, text, strlen(text)), strlen(text));
    return descriptor;
}

/* One says nothing, one says too little, one speaks another protocol and one leaves at once. */
static void callers_that_are_not_clients_hold_up_nothing(struct role *me)
{
    char request[2000] = "GET /";
    memset(request + 5, 'x', sizeof request - 6);
    const char *const texts[] = {"", "p", request};
    int strangers[COUNT(texts)];
    struct server *server = open_server(me, any_loopback_port(me));
    size_t count = me->index == SERVER ? COUNT(texts) : 0;
    for (size_t i = 0; i < count; i++) {
        plait_listener_info info = {.struct_size = sizeof info};
        assert_ok(plait_listener_query(server->listener, &info));
        strangers[i] = dial_by_hand(&info.address, texts[i]);
        close(dial_by_hand(&info.address, texts[i]));
    }
    meet(me);
    connect_to(me, server, server->address);
    end_connection(me);
    close_server(me, server);
    for (size_t i = 0; i < count; i++)
        close(strangers[i]);
}

static void give_bad_arguments(struct role *me, const struct server *server, plait_call *call)
{
    static const char data[PLAIT_CALL_DATA_MAX + 1];
    const char *address = any_loopback_port(me);
    plait_listener_options options = {
        .struct_size = sizeof options, .on_call = never_called, .user_data = NULL};
    plait_listener *listener = NULL;
    assert_invalid(plait_listener_open(NULL, address, &options, &listener));
    assert_invalid(plait_listener_open(me->worker, NULL, &options, &listener));
    assert_invalid(plait_listener_open(me->worker, address, NULL, &listener));
    assert_invalid(plait_listener_open(me->worker, address, &options, NULL));
    assert_refused(plait_listener_open(me->worker, server->address, &options, &listener),
                   PLAIT_ERR_BUSY);
    assert_contains(plait_last_error(), server->address);
    options.on_call = NULL;
    assert_invalid(plait_listener_open(me->worker, address, &options, &listener));
    assert_invalid(plait_listener_query(
        NULL, &(plait_listener_info){.struct_size = sizeof(plait_listener_info)}));
    assert_invalid(plait_listener_query(server->listener, NULL));
    plait_listener_close(NULL);

    plait_endpoint *endpoint = NULL;
    address = server->address;
    assert_invalid(plait_endpoint_connect(NULL, address, NULL, 0, NULL, &endpoint));
    assert_invalid(plait_endpoint_connect(me->worker, NULL, NULL, 0, NULL, &endpoint));
    assert_invalid(plait_endpoint_connect(me->worker, address, NULL, 1, NULL, &endpoint));
    assert_invalid(plait_endpoint_connect(me->worker, address, data, sizeof data, NULL, &endpoint));
    assert_invalid(plait_endpoint_connect(me->worker, address, NULL, 0, NULL, NULL));
    assert_invalid(plait_endpoint_sockets(NULL, NULL, NULL));

    assert_invalid(
        plait_call_query(NULL, &(plait_call_info){.struct_size = sizeof(plait_call_info)}));
    assert_invalid(plait_call_query(call, NULL));
    assert_invalid(plait_call_accept(NULL, call, NULL, &endpoint));
    assert_invalid(plait_call_accept(me->worker, NULL, NULL, &endpoint));
    assert_invalid(plait_call_accept(me->worker, call, &(plait_endpoint_options){0}, &endpoint));
    assert_invalid(plait_call_accept(me->worker, call, NULL, NULL));
    plait_call_reject(NULL, "nobody");
}

static void bad_arguments_leave_a_call_as_it_was(struct role *me)
{
    struct server *server = open_server(me, any_loopback_port(me));
    if (me->index == SERVER) {
        plait_call *call = await_call(me, server);
        give_bad_arguments(me, server, call);
        accept_call(me, call);
    } else {
        call_server(me, server->address, NULL, 0);
    }
    end_connection(me);
    close_server(me, server);
}

static void socket_addresses_are_spelled_in_full_or_not_at_all(struct role *me)
{
    (void)me;
    static const char longest[] = "[1234:5678:9abc:def0:1234:5678:9abc:def0]:65535";
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(65535)};
    assert_int_equal(inet_pton(AF_INET6, "1234:5678:9abc:def0:1234:5678:9abc:def0", &six.sin6_addr),
                     1);
    const struct sockaddr *address = (const struct sockaddr *)&six;
    char text[PLAIT_SOCKET_TEXT_MAX];
    assert_ok(plait_socket_to_text(address, text, sizeof longest));
    assert_string_equal(text, longest);
    assert_true(plait_socket_to_text(address, text, sizeof longest - 1) < 0);
    assert_true(plait_socket_to_text(address, text, 0) < 0);
    assert_invalid(plait_socket_to_text(address, NULL, sizeof text));
    assert_invalid(plait_socket_to_text(NULL, text, sizeof text));
    six.sin6_family = AF_UNIX;
    assert_invalid(plait_socket_to_text(address, text, sizeof text));
}

static const struct scenario scenarios[] = {
    {SCENARIO(the_server_sees_the_client_and_its_data)},
    {SCENARIO(both_sides_know_both_socket_addresses)},
    {SCENARIO(operations_queue_until_a_late_accept), .settings = {"PEER_TIMEOUT=200ms"}},
    {SCENARIO(the_handler_may_accept_and_close_its_listener)},
    {SCENARIO(another_thread_may_accept_on_another_worker), .separate = true},
    {SCENARIO(another_worker_accepts_while_the_listeners_is_away), .separate = true},
    {SCENARIO(a_rejection_quotes_its_reason)},
    {SCENARIO(closing_a_listener_ends_the_calls_it_has_not_seen)},
    {SCENARIO(no_listener_of_plaits_is_there), .roles = 1},
    {SCENARIO(the_client_gives_up_before_the_answer)},
    {SCENARIO(the_client_dies_before_the_accept), .separate = true},
    {SCENARIO(the_client_dies_after_the_accept), .separate = true},
    {SCENARIO(the_server_dies_before_the_accept), .separate = true},
    {SCENARIO(the_server_dies_after_the_accept), .separate = true},
    {SCENARIO(callers_that_are_not_clients_hold_up_nothing)},
    {SCENARIO(bad_arguments_leave_a_call_as_it_was)},
    {SCENARIO(socket_addresses_are_spelled_in_full_or_not_at_all), .roles = 1, .transport = "self"},
};

int main(int argc, char **argv)
{
    return run_scenarios(argc, argv, scenarios, COUNT(scenarios));
}

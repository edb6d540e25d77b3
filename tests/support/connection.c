/* Listening, calling and accepting, and a tour of every operation for the connection. */
#include "support/connection.h"

#include "support/support.h"
#include "support/target.h"

#include <stdlib.h>
#include <string.h>

const char *any_loopback_port(const struct role *me)
{
    return me->setup->family == AF_INET6 ? "[::1]:0" : "127.0.0.1:0";
}

struct socket_text spell(const struct sockaddr_storage *address)
{
    struct socket_text spelled;
    assert_ok(
        plait_socket_to_text((const struct sockaddr *)address, spelled.text, sizeof spelled.text));
    return spelled;
}

static void keep_call(plait_listener *listener, plait_call *call, void *user_data)
{
    struct server *server = user_data;
    assert_ptr_equal(listener, server->listener);
    assert_true(server->heard - server->taken < CALLS_MAX);
    server->calls[server->heard++ % CALLS_MAX] = call;
    if (server->on_call)
        server->on_call(server);
}

struct server *open_server(struct role *me, const char *address)
{
    abort_endpoint(me, me->endpoint);
    struct server *server = allocate(1, sizeof *server);
    plait_listener_info info = {.struct_size = sizeof info};
    if (me->index == SERVER) {
        plait_listener_options options = {
            .struct_size = sizeof options, .on_call = keep_call, .user_data = server};
        assert_ok(plait_listener_open(me->worker, address, &options, &server->listener));
        assert_ok(plait_listener_query(server->listener, &info));
    }
    share(me, SERVER, &info, sizeof info);
    struct socket_text spelled = spell(&info.address);
    memcpy(server->address, spelled.text, sizeof server->address);
    server->port = info.port;
    return server;
}

void stop_listening(struct server *server)
{
    plait_listener_close(server->listener);
    server->listener = NULL;
}

void close_server(struct role *me, struct server *server)
{
    meet(me);
    stop_listening(server);
    assert_int_equal(server->heard, server->taken);
    free(server);
}

plait_call *await_call(struct role *me, struct server *server)
{
    while (server->taken == server->heard)
        advance(me);
    return server->calls[server->taken++ % CALLS_MAX];
}

plait_call_info query_call(const plait_call *call)
{
    plait_call_info info = {.struct_size = sizeof info};
    assert_ok(plait_call_query(call, &info));
    return info;
}

void call_server(struct role *me, const char *address, const void *data, size_t size)
{
    me->failure = (struct failure){0};
    plait_endpoint_options options = recording(&me->failure);
    assert_ok(plait_endpoint_connect(me->worker, address, data, size, &options, &me->endpoint));
    me->calls++;
}

void accept_call(struct role *me, plait_call *call)
{
    me->failure = (struct failure){0};
    plait_endpoint_options options = recording(&me->failure);
    assert_ok(plait_call_accept(me->worker, call, &options, &me->endpoint));
    me->calls++;
}

void await_connection(struct role *me)
{
    while (query(me->endpoint).state < PLAIT_ENDPOINT_CONNECTED)
        advance(me);
    assert_string_equal(query(me->endpoint).error, "");
    me->board->seats[me->partner].id = query(me->endpoint).peer;
}

void assert_call_fails(struct role *me, plait_status status, const char *words)
{
    assert_status(end_transfer(me, start_send(me->endpoint, (struct message){.size = 8})), status);
    assert_contains(query(me->endpoint).error, words);
    await_failure(me, status);
}

void never_called(plait_listener *listener, plait_call *call, void *user_data)
{
    fail_msg("the handler ran with %p, %p and %p", (void *)listener, (void *)call, user_data);
}

void connect_to(struct role *me, struct server *server, const char *address)
{
    if (me->index == SERVER)
        accept_call(me, await_call(me, server));
    else
        call_server(me, address, NULL, 0);
    await_connection(me);
}

void hang_up(struct role *me)
{
    meet(me);
    if (me->index == CLIENT)
        close_endpoint(me, me->endpoint);
    else
        await_failure(me, PLAIT_ERR_PEER_CLOSED);
    meet(me);
}

static void exchange_messages(struct role *me, size_t size)
{
    struct message message = {.tag = me->index, .size = size, .synchronous = size % 2};
    struct transfer *send = start_send(me->endpoint, message);
    message.tag = me->partner;
    end_receive(me, start_receive(me, me->endpoint, message.tag, PLAIT_TAG_EXACT, size), message);
    assert_ok(end_transfer(me, send));
}

static struct transfer *payload_new(size_t size, uint64_t seed)
{
    struct transfer *transfer = transfer_new(size, 0);
    payload_fill(transfer->buffer.data, size, seed);
    return transfer;
}

static void end_payload(struct role *me, struct transfer *transfer, uint64_t seed)
{
    assert_ok(finish(me, &transfer->request));
    payload_check(transfer->buffer.data, transfer->buffer.size, seed);
    end_transfer(me, transfer);
}

static void exchange_stream_bytes(struct role *me, size_t size)
{
    struct transfer *send = payload_new(size, me->index);
    struct transfer *receive = transfer_new(size, 0);
    transfer_started(send, plait_stream_send(me->endpoint, send->buffer, &send->request));
    transfer_started(receive,
                     plait_stream_receive_all(me->endpoint, receive->buffer, &receive->request));
    end_payload(me, receive, me->partner);
    assert_ok(end_transfer(me, send));
}

struct listening {
    const struct role *me;
    struct transfer *receive;
};

static void fetch_active_message(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct listening *listening = user_data;
    plait_endpoint *reply = NULL;
    assert_ok(plait_am_reply_endpoint(worker, am, &reply));
    assert_ptr_equal(reply, listening->me->endpoint);
    assert_int_equal(am->source, query(reply).peer);
    struct transfer *receive = transfer_new(am->size, 0);
    listening->receive =
        transfer_started(receive, plait_am_receive(worker, am, receive->buffer, &receive->request));
}

static void exchange_active_messages(struct role *me, size_t size)
{
    struct listening listening = {.me = me};
    assert_ok(plait_am_set_handler(me->worker, me->index, fetch_active_message, &listening));
    struct transfer *send = payload_new(size, me->index);
    transfer_started(
        send, plait_am_send(me->endpoint, me->partner, NULL, 0, send->buffer, &send->request));
    while (!listening.receive)
        advance(me);
    assert_ok(plait_am_set_handler(me->worker, me->index, NULL, NULL));
    assert_int_equal(listening.receive->buffer.size, size);
    end_payload(me, listening.receive, me->partner);
    assert_ok(end_transfer(me, send));
}

static void access_target(struct role *me, struct target *target, const struct sizes *sizes)
{
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        put_bytes(me, target, 0, sizes->of[protocol]);
        assert_ok(plait_endpoint_fence(me->endpoint));
        get_bytes(me, target, 0, sizes->of[protocol]);
    }
    struct atomic swap = {0, PLAIT_ATOMIC_SWAP, 8, 42, .fetching = true};
    assert_int_equal(run_atomic(me, target, swap), load_word(target->model, 8));
    store_word(target->model, 8, 42);
    struct transfer *put = prepare_put(target, 8, 100);
    transfer_started(
        put, plait_put_signal(me->endpoint, target->key, 8, put->buffer, FORM_TAG, &put->request));
    assert_ok(end_transfer(me, put));
}

void use_every_operation(struct role *me)
{
    struct sizes sizes = connect_roles(me);
    sizes.of[RENDEZVOUS] = sizes.of[FRAGMENTS] + MIB + 1;
    for (unsigned protocol = 0; protocol < PROTOCOLS; protocol++) {
        exchange_messages(me, sizes.of[protocol]);
        exchange_stream_bytes(me, sizes.of[protocol]);
        exchange_active_messages(me, sizes.of[protocol]);
    }
    for (unsigned i = 0; i < 2 * BACKINGS; i++) {
        struct target *target = open_target(
            me, (struct target){.owner = i % 2, .backing = i / 2, .size = sizes.of[RENDEZVOUS]});
        if (me->index == target->owner)
            receive_message(me, (struct message){.tag = FORM_TAG});
        else
            access_target(me, target, &sizes);
        check_target(me, target);
        close_target(me, target);
    }
}

/* A client, for which everything has to succeed until it is killed. */
#include "churn.h"

#include <signal.h>
#include <string.h>
#include <time.h>

/* One for each protocol. A visit that is not large uses only the first. */
static const size_t sizes[] = {8, 3000, 12000, LARGE};

static unsigned char received[LARGE];

static void finish(struct client *client, plait_request *request)
{
    assert_ok(plait_wait(client->worker, request, PATIENCE_MS));
}

static void check_received(size_t size)
{
    assert_int_equal(memcmp(received, payload, size), 0);
    memset(received, 0, size);
}

static void hear_answer(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct client *client = user_data;
    plait_am_receive(worker, am, plait_bytes(received, am->size), &client->answer);
    client->answered = true;
}

void open_client(struct client *client)
{
    plait_context_options options = {.struct_size = sizeof options, .settings = board->settings};
    *client = (struct client){0};
    assert_ok(plait_context_open(&options, &client->context));
    assert_ok(plait_worker_open(client->context, NULL, &client->worker));
    assert_ok(plait_am_set_handler(client->worker, AM_ANSWER, hear_answer, client));
}

void close_client(struct client *client)
{
    assert_ok(plait_worker_close(client->worker, PATIENCE_MS));
    assert_ok(plait_context_close(client->context));
    client->worker = NULL;
}

plait_endpoint *reach_server(struct client *client, bool by_listener)
{
    plait_endpoint *endpoint = NULL;
    plait_request request = PLAIT_REQUEST_INIT;
    assert_ok(by_listener ? plait_endpoint_connect(client->worker, board->listener, NULL, 0, NULL,
                                                   &endpoint)
                          : plait_endpoint_open(client->worker, board->address, PLAIT_ADDRESS_MAX,
                                                NULL, &endpoint));
    plait_tag_send_sync(endpoint, 0, plait_bytes(payload, 8), &request);
    finish(client, &request);

    plait_endpoint_info info = {.struct_size = sizeof info};
    assert_ok(plait_endpoint_query(endpoint, &info));
    assert_contains(board->settings[0], info.transport);
    return endpoint;
}

void ask(struct client *client, plait_endpoint *endpoint, size_t size)
{
    plait_request request = PLAIT_REQUEST_INIT;
    client->answered = false;
    plait_am_send(endpoint, AM_QUESTION, NULL, 0, plait_bytes(payload, size), &request);
    finish(client, &request);
    while (!client->answered)
        assert_ok(plait_wait(client->worker, NULL, PATIENCE_MS));
    finish(client, &client->answer);
    check_received(size);
}

static void send_tag(struct client *client, plait_endpoint *endpoint, size_t size)
{
    plait_request request = PLAIT_REQUEST_INIT;
    plait_tag_send(endpoint, 0, plait_bytes(payload, size), &request);
    finish(client, &request);
}

static void put_and_get(struct client *client, plait_endpoint *endpoint, size_t size)
{
    plait_request request = PLAIT_REQUEST_INIT;
    for (size_t i = 0; i < COUNT(board->keys); i++) {
        plait_key *key = NULL;
        assert_ok(plait_key_open(endpoint, board->keys[i], PLAIT_KEY_MAX, &key));
        plait_put_signal(endpoint, key, 0, plait_bytes(payload, size), 0, &request);
        finish(client, &request);
        plait_endpoint_flush_accesses(endpoint, &request);
        finish(client, &request);
        plait_get(endpoint, key, 0, plait_bytes(received, size), &request);
        finish(client, &request);
        check_received(size);
        plait_key_close(key);
    }
}

static void hear_echo(struct client *client, plait_endpoint *endpoint, size_t size)
{
    plait_request write = PLAIT_REQUEST_INIT;
    plait_request read = PLAIT_REQUEST_INIT;
    plait_stream_receive_all(endpoint, plait_bytes(received, size), &read);
    plait_stream_send(endpoint, plait_bytes(payload, size), &write);
    finish(client, &write);
    finish(client, &read);
    check_received(size);
}

static void vanish(struct client *client, plait_endpoint *endpoint)
{
    plait_request request = PLAIT_REQUEST_INIT;
    plait_stream_send(endpoint, plait_bytes(payload, 3000), &request);
    finish(client, &request);
    plait_endpoint_flush(endpoint, &request);
    finish(client, &request);
    raise(SIGKILL);
}

/* The kernel's timer sends the signal, so that it finds the client anywhere. */
static void enter(const struct visit *visit, enum stage stage)
{
    board->stage = stage;
    if (stage != visit->fatal_stage || visit->fatal_delay_ns == 0)
        return;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec delay = {.it_value.tv_nsec = visit->fatal_delay_ns};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    assert_int_equal(timer_settime(timer, 0, &delay, NULL), 0);
}

static void exchange(struct client *client, const struct visit *visit, plait_endpoint *endpoint)
{
    const struct {
        enum stage stage;
        bool wanted;
        void (*run)(struct client *client, plait_endpoint *endpoint, size_t size);
    } parts[] = {{STAGE_TAGS, visit->tags, send_tag},
                 {STAGE_QUESTIONS, visit->questions, ask},
                 {STAGE_ACCESSES, visit->accesses, put_and_get},
                 {STAGE_STREAM, visit->stream, hear_echo}};
    for (size_t part = 0; part < COUNT(parts); part++) {
        enter(visit, parts[part].stage);
        for (size_t i = 0; parts[part].wanted && i < (visit->large ? COUNT(sizes) : 1); i++)
            parts[part].run(client, endpoint, sizes[i]);
    }
}

void pay_visit(struct client *client, const struct visit *visit)
{
    plait_request request = PLAIT_REQUEST_INIT;
    bool fresh = !client->worker;
    enter(visit, STAGE_OPEN);
    if (fresh)
        open_client(client);

    enter(visit, STAGE_DIAL);
    plait_endpoint *endpoint = reach_server(client, visit->by_listener);
    if (visit->pairs) {
        plait_am_send(endpoint, AM_PAIR, NULL, 0, plait_bytes(NULL, 0), &request);
        finish(client, &request);
    }
    if (visit->vanishes)
        vanish(client, endpoint);
    exchange(client, visit, endpoint);

    enter(visit, STAGE_CLOSE);
    plait_endpoint_close(endpoint, PATIENCE_MS, &request);
    finish(client, &request);
    if (fresh)
        close_client(client);
    enter(visit, STAGE_DONE);
}

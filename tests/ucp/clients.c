/* Listeners on the far side, and the near side as their client. */
#include "pair.h"

#include <netinet/in.h>

enum { CLIENT_ID = 0x1234 };

static struct server {
    ucp_listener_h listener;
    struct sockaddr_storage address;
    ucp_conn_request_h request;
    ucp_ep_h ep;
} server;

static void note_request(ucp_conn_request_h request, void *argument)
{
    ((struct server *)argument)->request = request;
}

static void note_endpoint(ucp_ep_h ep, void *argument)
{
    ((struct server *)argument)->ep = ep;
}

static ucs_status_t listen_at(const void *address, uint64_t handler, ucp_listener_h *listener)
{
    ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | handler,
        .sockaddr = {address, sizeof(struct sockaddr_in)},
        .accept_handler = {note_endpoint, &server},
        .conn_handler = {note_request, &server},
    };
    return ucp_listener_create(far.worker, &params, listener);
}

static void open_server(uint64_t handler)
{
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ucp_listener_attr_t attr = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    server = (struct server){0};
    assert_ucs(listen_at(&loopback, handler, &server.listener), UCS_OK);
    assert_ucs(ucp_listener_query(server.listener, &attr), UCS_OK);
    server.address = attr.sockaddr;
}

/* The endpoint's failures are noted in the side. */
static ucp_ep_h create(struct side *side, ucp_ep_params_t params)
{
    params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params.err_handler = (ucp_err_handler_t){note_failure, side};
    ucp_ep_h ep;
    assert_ucs(ucp_ep_create(side->worker, &params, &ep), UCS_OK);
    return ep;
}

static ucp_ep_h call(void)
{
    return create(
        &near, (ucp_ep_params_t){
                   .field_mask = UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_FLAGS,
                   .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER | UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID,
                   .sockaddr = {(void *)&server.address, sizeof server.address},
               });
}

static ucp_ep_h accept_on(struct side *side)
{
    return create(side, (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                                          .conn_request = server.request});
}

/* `other` is a worker that has to make progress too. */
static void greet(ucp_ep_h from, ucp_ep_h to, ucp_worker_h other)
{
    char in[6] = "";
    size_t length;
    ucp_request_param_t param = flagged(UCP_STREAM_RECV_FLAG_WAITALL);
    void *receive = ucp_stream_recv_nbx(to, in, sizeof in, &length, &param);
    void *send = ucp_stream_send_nbx(from, "hello", sizeof in, &plain);
    while (!ucp_request_is_completed(receive)) {
        ucp_worker_progress(other);
        progress();
    }
    assert_done(receive);
    assert_done(send);
    assert_string_equal(in, "hello");
    assert_carried_by(from, transport);
}

static unsigned port_of(const struct sockaddr_storage *address)
{
    struct sockaddr_in v4;
    memcpy(&v4, address, sizeof v4);
    assert_int_equal(v4.sin_family, AF_INET);
    return ntohs(v4.sin_port);
}

TEST(a_server_learns_of_its_client_accepts_it_and_hears_it_close)
{
    reopen_pair(&(ucp_worker_params_t){.field_mask = UCP_WORKER_PARAM_FIELD_CLIENT_ID,
                                       .client_id = CLIENT_ID});
    open_server(UCP_LISTENER_PARAM_FIELD_CONN_HANDLER);
    ucp_ep_h client = call();
    AWAIT(server.request);
    ucp_conn_request_attr_t caller = {.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR |
                                                    UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID};
    assert_ucs(ucp_conn_request_query(server.request, &caller), UCS_OK);
    assert_int_equal(caller.client_id, CLIENT_ID);
    ucp_ep_h accepted = accept_on(&far);
    greet(client, accepted, far.worker);
    ucp_listener_destroy(server.listener);
    greet(accepted, client, far.worker);

    ucp_ep_attr_t attr = {.field_mask =
                              UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR};
    assert_ucs(ucp_ep_query(near.ep, &attr), UCS_ERR_NOT_CONNECTED);
    assert_ucs(ucp_ep_query(client, &attr), UCS_OK);
    assert_int_equal(port_of(&attr.local_sockaddr), port_of(&caller.client_address));
    assert_int_equal(port_of(&attr.remote_sockaddr), port_of(&server.address));

    assert_done(ucp_ep_close_nbx(client, &plain));
    AWAIT(far.failures == 1);
    assert_ucs(far.failure, UCS_ERR_CONNECTION_RESET);
    assert_done(ucp_ep_close_nbx(accepted, &plain));
    assert_int_equal(near.failures, 0);
}

TEST(a_request_is_accepted_on_another_worker)
{
    struct side other = {0};
    assert_ucs(ucp_worker_create(far.context, &(ucp_worker_params_t){0}, &other.worker), UCS_OK);
    open_server(UCP_LISTENER_PARAM_FIELD_CONN_HANDLER);
    ucp_ep_h client = call();
    AWAIT(server.request);
    greet(client, accept_on(&other), other.worker);
    ucp_worker_destroy(other.worker);
    AWAIT(near.failures == 1);
}

TEST(an_accept_handler_is_given_the_endpoint)
{
    open_server(UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER);
    ucp_ep_h client = call();
    AWAIT(server.ep);
    greet(server.ep, client, far.worker);
}

TEST(a_rejected_client_is_told_so)
{
    open_server(UCP_LISTENER_PARAM_FIELD_CONN_HANDLER);
    void *send = ucp_tag_send_nbx(call(), NULL, 0, 1, &plain);
    AWAIT(server.request);
    assert_ucs(ucp_listener_reject(server.listener, server.request), UCS_OK);
    assert_ucs(complete(send), UCS_ERR_REJECTED);
    AWAIT(near.failures == 1);
    assert_ucs(near.failure, UCS_ERR_REJECTED);
}

TEST(a_listener_needs_a_free_port_and_one_handler)
{
    uint64_t handler = UCP_LISTENER_PARAM_FIELD_CONN_HANDLER;
    ucp_listener_h second;
    open_server(handler);
    assert_ucs(listen_at(&server.address, handler, &second), UCS_ERR_BUSY);
    assert_ucs(listen_at(&server.address, 0, &second), UCS_ERR_INVALID_PARAM);
    assert_ucs(listen_at(NULL, handler, &second), UCS_ERR_INVALID_PARAM);
}

static ucs_status_t hang_up(void *argument, void *data, size_t size, ucp_ep_h reply, unsigned flags)
{
    (void)data;
    (void)size;
    (void)flags;
    assert_true(reply && reply == server.ep);
    *(void **)argument = ucp_ep_close_nbx(reply, &plain);
    server.ep = NULL;
    return UCS_OK;
}

TEST(a_message_does_not_reopen_a_connection_that_was_closed)
{
    ucp_request_param_t param = flagged(UCP_AM_SEND_FLAG_REPLY);
    void *closing = NULL;
    open_server(UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER);
    assert_ucs(ucp_worker_set_am_handler(far.worker, 1, hang_up, &closing, 0), UCS_OK);
    ucp_ep_h client = call();
    AWAIT(server.ep);
    greet(client, server.ep, far.worker);
    void *sends[] = {ucp_am_send_nbx(client, 1, NULL, 0, NULL, 0, &param),
                     ucp_am_send_nbx(client, 1, NULL, 0, NULL, 0, &param), NULL};
    AWAIT(!server.ep);
    sends[2] = ucp_am_send_nbx(client, 1, NULL, 0, NULL, 0, &param);
    AWAIT(near.failures == 1);
    assert_done(closing);
    for (size_t i = 0; i < COUNT(sends); i++)
        complete(sends[i]);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(a_server_learns_of_its_client_accepts_it_and_hears_it_close),
        PAIRED(a_request_is_accepted_on_another_worker),
        PAIRED(an_accept_handler_is_given_the_endpoint),
        PAIRED(a_rejected_client_is_told_so),
        PAIRED(a_listener_needs_a_free_port_and_one_handler),
        PAIRED(a_message_does_not_reopen_a_connection_that_was_closed),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A UCP server. It prints its port, and then turns one client away, serves one that leaves
 * politely, and outlives one that is killed. */
#include "ucp/side.h"

#include <string.h>

struct door {
    ucp_listener_h listener;
    bool knocked;
    ucp_conn_request_h request;
};

static void on_knock(ucp_conn_request_h request, void *argument)
{
    struct door *door = argument;
    EXPECT(!door->knocked);
    door->knocked = true;
    door->request = request;
}

static void open_door(struct side *side, struct door *door)
{
    struct sockaddr_in address = loopback(0);
    ucp_listener_params_t parameters = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {(const struct sockaddr *)&address, sizeof address},
        .conn_handler = {on_knock, door}};
    EXPECT(ucp_listener_create(side->worker, &parameters, &door->listener) == UCS_OK);
    ucp_listener_attr_t about = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    EXPECT(ucp_listener_query(door->listener, &about) == UCS_OK);
    memcpy(&address, &about.sockaddr, sizeof address);
    printf("%u\n", ntohs(address.sin_port));
}

static ucp_conn_request_h await_visitor(struct side *side, struct door *door, enum visitor visitor)
{
    side_await(side, &door->knocked);
    door->knocked = false;
    ucp_conn_request_attr_t about = {.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR |
                                                   UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID};
    EXPECT(ucp_conn_request_query(door->request, &about) == UCS_OK);
    struct sockaddr_in address;
    memcpy(&address, &about.client_address, sizeof address);
    EXPECT(address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
    EXPECT(about.client_id == visitor);
    printf("client %d knocks\n", (int)visitor);
    return door->request;
}

static void admit(struct side *side, struct connection *connection, ucp_conn_request_h request)
{
    ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                                  .conn_request = request};
    side_connect(side, connection, parameters);
}

static ucs_status_ptr_t start_reading(ucp_ep_h endpoint, void *place, size_t size, size_t *length)
{
    ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                               .flags = UCP_STREAM_RECV_FLAG_WAITALL};
    return ucp_stream_recv_nbx(endpoint, place, size, length, &how);
}

static void echo_stream(struct side *side, ucp_ep_h endpoint, size_t size)
{
    void *data = zeroed(size);
    size_t length = 0;
    EXPECT(side_finish(side, start_reading(endpoint, data, size, &length)) == UCS_OK);
    side_write(side, endpoint, data, size);
    printf("stream: %zu bytes\n", size);
    free(data);
}

static void await_departure(struct side *side, struct connection *connection)
{
    side_await(side, &connection->failed);
    printf("error callback: %s\n", error_name(connection->error));
    side_disconnect(side, connection, UCP_EP_CLOSE_FLAG_FORCE);
}

static void serve(struct side *side, ucp_conn_request_h request)
{
    struct connection connection;
    admit(side, &connection, request);
    for (size_t i = 0; i < COUNT(sizes); i++)
        echo_stream(side, connection.endpoint, sizes[i]);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        struct letter letter = side_receive_letter(side);
        EXPECT(letter.reply == connection.endpoint);
        side_send_letter(side, letter.reply, ANSWER, -letter.seed, letter.size);
    }
    /* The client may close only once nothing here is pending. */
    side_write(side, connection.endpoint, "", 1);
    await_departure(side, &connection);
}

/* The client dies when it has read a byte, and by then a read is pending here. */
static void outlive(struct side *side, ucp_conn_request_h request)
{
    struct connection connection;
    admit(side, &connection, request);
    echo_stream(side, connection.endpoint, sizes[0]);
    char never = 0;
    size_t length = 0;
    ucs_status_ptr_t read = start_reading(connection.endpoint, &never, 1, &length);
    EXPECT(UCS_PTR_IS_PTR(read));
    side_write(side, connection.endpoint, "", 1);
    await_departure(side, &connection);
    EXPECT(side_finish(side, read) != UCS_OK);
    printf("the pending read failed\n");
}

int main(void)
{
    struct side side;
    struct door door = {0};
    side_open(&side, 0, QUESTION);
    open_door(&side, &door);
    EXPECT(ucp_listener_reject(door.listener, await_visitor(&side, &door, UNWELCOME)) == UCS_OK);
    serve(&side, await_visitor(&side, &door, POLITE));
    outlive(&side, await_visitor(&side, &door, DOOMED));
    ucp_listener_destroy(door.listener);
    side_close(&side);
    return EXIT_SUCCESS;
}

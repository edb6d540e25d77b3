/* What the UCP client and server share. */
#include "ucp/side.h"

#include <poll.h>
#include <string.h>

enum { PATIENCE_MS = 60000 };

static ucs_status_t on_letter(void *argument, const void *header, size_t header_size, void *data,
                              size_t size, const ucp_am_recv_param_t *about)
{
    struct letter *letter = argument;
    EXPECT(!letter->arrived && header_size == sizeof letter->seed);
    EXPECT(about->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP);
    *letter = (struct letter){
        .arrived = true, .size = size, .payload = zeroed(size), .reply = about->reply_ep};
    memcpy(&letter->seed, header, header_size);
    if (about->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) {
        letter->offer = data;
        return UCS_INPROGRESS;
    }
    memcpy(letter->payload, data, size);
    return UCS_OK;
}

void side_open(struct side *side, uint64_t client_id, unsigned letter_id)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    *side = (struct side){0};
    ucp_params_t context = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                            .features = UCP_FEATURE_STREAM | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    EXPECT(ucp_init(&context, NULL, &side->context) == UCS_OK);
    ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_CLIENT_ID,
                                  .client_id = client_id};
    EXPECT(ucp_worker_create(side->context, &worker, &side->worker) == UCS_OK);
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = letter_id,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_letter,
        .arg = &side->letter};
    EXPECT(ucp_worker_set_am_recv_handler(side->worker, &handler) == UCS_OK);
}

void side_close(struct side *side)
{
    ucp_worker_destroy(side->worker);
    ucp_cleanup(side->context);
}

void side_step(struct side *side)
{
    if (ucp_worker_progress(side->worker))
        return;
    struct pollfd event = {.events = POLLIN};
    EXPECT(ucp_worker_get_efd(side->worker, &event.fd) == UCS_OK);
    ucs_status_t status = ucp_worker_arm(side->worker);
    EXPECT(status == UCS_OK || status == UCS_ERR_BUSY);
    if (status == UCS_OK)
        EXPECT(poll(&event, 1, PATIENCE_MS) == 1);
}

void side_await(struct side *side, const bool *flag)
{
    while (!*flag)
        side_step(side);
}

ucs_status_t side_finish(struct side *side, ucs_status_ptr_t operation)
{
    if (!UCS_PTR_IS_PTR(operation))
        return UCS_PTR_STATUS(operation);
    ucs_status_t status;
    while ((status = ucp_request_check_status(operation)) == UCS_INPROGRESS)
        side_step(side);
    ucp_request_free(operation);
    return status;
}

static void on_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    struct connection *connection = argument;
    EXPECT(!connection->failed && endpoint == connection->endpoint);
    connection->failed = true;
    connection->error = status;
}

void side_connect(struct side *side, struct connection *connection, ucp_ep_params_t parameters)
{
    *connection = (struct connection){0};
    parameters.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    parameters.err_handler = (ucp_err_handler_t){on_error, connection};
    EXPECT(ucp_ep_create(side->worker, &parameters, &connection->endpoint) == UCS_OK);
}

ucs_status_t side_disconnect(struct side *side, struct connection *connection, uint32_t flags)
{
    ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = flags};
    return side_finish(side, ucp_ep_close_nbx(connection->endpoint, &how));
}

void side_write(struct side *side, ucp_ep_h endpoint, const void *data, size_t size)
{
    ucp_request_param_t how = {0};
    EXPECT(side_finish(side, ucp_stream_send_nbx(endpoint, data, size, &how)) == UCS_OK);
}

void side_send_letter(struct side *side, ucp_ep_h endpoint, unsigned id, int seed, size_t size)
{
    /* Each library has its own threshold, so the protocol is named. */
    uint32_t protocol = size > sizes[2] ? UCP_AM_SEND_FLAG_RNDV : UCP_AM_SEND_FLAG_EAGER;
    ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                               .flags = UCP_AM_SEND_FLAG_REPLY | protocol};
    void *payload = pattern_new(size, seed);
    ucs_status_ptr_t send = ucp_am_send_nbx(endpoint, id, &seed, sizeof seed, payload, size, &how);
    EXPECT(side_finish(side, send) == UCS_OK);
    free(payload);
}

struct letter side_receive_letter(struct side *side)
{
    side_await(side, &side->letter.arrived);
    struct letter letter = side->letter;
    side->letter = (struct letter){0};
    if (letter.offer) {
        ucp_request_param_t how = {0};
        ucs_status_ptr_t fetch =
            ucp_am_recv_data_nbx(side->worker, letter.offer, letter.payload, letter.size, &how);
        EXPECT(side_finish(side, fetch) == UCS_OK);
    }
    EXPECT(pattern_holds(letter.payload, letter.size, letter.seed));
    free(letter.payload);
    letter.payload = NULL;
    printf("active message %d: %zu bytes, %s\n", letter.seed, letter.size,
           letter.offer ? "fetched" : "attached");
    return letter;
}

struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

const char *error_name(ucs_status_t status)
{
    switch (status) {
    case UCS_ERR_REJECTED:
        return "rejected";
    case UCS_ERR_UNREACHABLE:
    case UCS_ERR_NOT_CONNECTED:
        return "unreachable";
    case UCS_ERR_CONNECTION_RESET:
    case UCS_ERR_ENDPOINT_TIMEOUT:
        return "peer gone";
    default:
        return ucs_status_string(status);
    }
}

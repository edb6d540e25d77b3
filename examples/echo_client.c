/* Sends each line of its input to echo_server as a request, and prints the reply.
 *
 *     echo hello | echo_client 127.0.0.1:4000 */
#include "check.h"
#include "echo.h"

#include <string.h>

struct client {
    plait_worker *worker;
    plait_endpoint *server;
    const plait_am *reply; /* NULL until it has come. */
};

static void keep_reply(plait_worker *worker, const plait_am *am, void *user_data)
{
    struct client *client = user_data;
    check(plait_am_keep(worker, am, &client->reply));
}

static const plait_am *await_reply(struct client *client)
{
    while (!client->reply) {
        plait_endpoint_info info = {.struct_size = sizeof info};
        check(plait_endpoint_query(client->server, &info));
        require(info.status == PLAIT_OK, info.error);
        check(plait_wait(client->worker, NULL, TIMEOUT_MS));
    }
    const plait_am *reply = client->reply;
    client->reply = NULL;
    return reply;
}

/* The header is the request's number, by which a client with many in flight would tell replies. */
static void call(struct client *client, uint64_t number, plait_buffer line)
{
    plait_request request = PLAIT_REQUEST_INIT;
    plait_am_send(client->server, ECHO_REQUEST, &number, sizeof number, line, &request);
    check(plait_wait(client->worker, &request, TIMEOUT_MS));

    const plait_am *reply = await_reply(client);
    require(reply->header_size == sizeof number &&
                memcmp(reply->header, &number, sizeof number) == 0,
            "the reply is to another request");
    char *text = malloc(reply->size);
    require(text, "out of memory");
    plait_am_receive(client->worker, reply, plait_bytes(text, reply->size), &request);
    check(plait_wait(client->worker, &request, TIMEOUT_MS));
    fwrite(text, 1, reply->size, stdout);
    fflush(stdout);
    free(text);
    plait_am_release(client->worker, reply);
}

int main(int count, char **arguments)
{
    require(count == 2, "usage: echo_client HOST:PORT");
    plait_context *context;
    struct client client = {0};
    check(plait_context_open(NULL, &context));
    check(plait_worker_open(context, NULL, &client.worker));
    check(plait_am_set_handler(client.worker, ECHO_REPLY, keep_reply, &client));
    /* This does not block: the first request waits in the queue until the server accepts. */
    check(plait_endpoint_connect(client.worker, arguments[1], ECHO_PROTOCOL, sizeof ECHO_PROTOCOL,
                                 NULL, &client.server));

    char *line = NULL;
    size_t capacity = 0;
    ssize_t length;
    for (uint64_t number = 0; (length = getline(&line, &capacity, stdin)) > 0; number++)
        call(&client, number, plait_bytes(line, (size_t)length));
    free(line);

    check(plait_worker_close(client.worker, TIMEOUT_MS));
    check(plait_context_close(context));
}

/* A UCP client. Usage: PROGRAM unwelcome|polite|doomed PORT */
#include "ucp/side.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

static void dial(struct side *side, struct connection *connection, uint16_t port)
{
    struct sockaddr_in address = loopback(port);
    ucp_ep_params_t parameters = {
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER | UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID,
        .sockaddr = {(const struct sockaddr *)&address, sizeof address}};
    side_connect(side, connection, parameters);
}

struct alarm {
    ucp_worker_h worker;
    atomic_bool rung;
};

static void *ring(void *argument)
{
    struct alarm *alarm = argument;
    atomic_store(&alarm->rung, true);
    EXPECT(ucp_worker_signal(alarm->worker) == UCS_OK);
    return NULL;
}

/* The worker is armed and has no peer, so nothing but the signal can end the wait. */
static void be_woken(struct side *side)
{
    while (ucp_worker_progress(side->worker) || ucp_worker_arm(side->worker) == UCS_ERR_BUSY)
        continue;
    struct alarm alarm = {.worker = side->worker};
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, ring, &alarm) == 0);
    do
        EXPECT(ucp_worker_wait(side->worker) == UCS_OK);
    while (!atomic_load(&alarm.rung));
    EXPECT(pthread_join(thread, NULL) == 0);
    printf("woken by another thread\n");
}

/* Takes the bytes in the library's own pieces, where the server has them copied. */
static void read_in_place(struct side *side, ucp_ep_h endpoint, char *place, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        size_t length = 0;
        ucs_status_ptr_t piece = ucp_stream_recv_data_nb(endpoint, &length);
        EXPECT(!UCS_PTR_IS_ERR(piece));
        if (!piece) {
            side_step(side);
            continue;
        }
        EXPECT(length <= size - filled);
        memcpy(place + filled, piece, length);
        filled += length;
        ucp_stream_data_release(endpoint, piece);
    }
}

static void hear_echo(struct side *side, ucp_ep_h endpoint, size_t size)
{
    char *data = pattern_new(size, (int)size);
    side_write(side, endpoint, data, size / 2 + 1);
    if (size > 2)
        side_write(side, endpoint, data + size / 2 + 1, size - size / 2 - 1);
    memset(data, 0, size);
    read_in_place(side, endpoint, data, size);
    EXPECT(pattern_holds(data, size, (int)size));
    printf("stream: %zu bytes\n", size);
    free(data);
}

static void be_refused(struct side *side, struct connection *connection)
{
    side_await(side, &connection->failed);
    printf("error callback: %s\n", error_name(connection->error));
    side_disconnect(side, connection, UCP_EP_CLOSE_FLAG_FORCE);
}

static void converse(struct side *side, struct connection *connection)
{
    for (size_t i = 0; i < COUNT(sizes); i++)
        hear_echo(side, connection->endpoint, sizes[i]);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        side_send_letter(side, connection->endpoint, QUESTION, (int)i + 1, sizes[i]);
        EXPECT(side_receive_letter(side).reply == connection->endpoint);
    }
    char farewell = 1;
    read_in_place(side, connection->endpoint, &farewell, 1);
    EXPECT(farewell == 0 && !connection->failed);
    printf("closed: %s\n", error_name(side_disconnect(side, connection, 0)));
}

static void die(struct side *side, struct connection *connection)
{
    char bytes[2] = {1, 1};
    side_write(side, connection->endpoint, bytes, 1);
    read_in_place(side, connection->endpoint, bytes, sizeof bytes);
    EXPECT(bytes[0] == 1 && bytes[1] == 0);
    raise(SIGKILL);
}

int main(int count, char **arguments)
{
    static const char *const names[] = {
        [UNWELCOME] = "unwelcome", [POLITE] = "polite", [DOOMED] = "doomed"};
    EXPECT(count == 3);
    enum visitor visitor = UNWELCOME;
    while (visitor < DOOMED && strcmp(arguments[1], names[visitor]) != 0)
        visitor++;
    EXPECT(strcmp(arguments[1], names[visitor]) == 0);

    struct side side;
    struct connection connection;
    side_open(&side, visitor, ANSWER);
    if (visitor == POLITE)
        be_woken(&side);
    dial(&side, &connection, (uint16_t)strtoul(arguments[2], NULL, 10));
    if (visitor == UNWELCOME)
        be_refused(&side, &connection);
    else if (visitor == POLITE)
        converse(&side, &connection);
    else
        die(&side, &connection);
    side_close(&side);
    return EXIT_SUCCESS;
}

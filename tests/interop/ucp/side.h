/* What the UCP client and server share. Neither ever spins: each wait sleeps on the worker's
 * descriptor, so a lost wake-up fails the test. Both print what they see, a line an event. */
#ifndef INTEROP_UCP_SIDE_H
#define INTEROP_UCP_SIDE_H

#include "expect.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

/* The client sends each size on the stream, and then as a question. The server returns each. */
static const size_t sizes[] = {1, 1001, 40003, 3000017};

enum { QUESTION = 3, ANSWER = 4 };

/* A client says with its id what the server is to expect of it. */
enum visitor { UNWELCOME = 1, POLITE, DOOMED };

/* The latest active message. Its header is the seed of its payload. */
struct letter {
    bool arrived;
    int seed;
    size_t size;
    void *payload;
    void *offer; /* the descriptor, if the payload is still with the sender */
    ucp_ep_h reply;
};

struct side {
    ucp_context_h context;
    ucp_worker_h worker;
    struct letter letter;
};

struct connection {
    ucp_ep_h endpoint;
    bool failed;
    ucs_status_t error;
};

void side_open(struct side *side, uint64_t client_id, unsigned letter_id);
void side_close(struct side *side);

/* Does the work that is ready, or else sleeps until there may be some. */
void side_step(struct side *side);

/* Sleeps and progresses until a callback has set the flag. */
void side_await(struct side *side, const bool *flag);

/* Waits for what an operation returned, frees it, and gives its status. */
ucs_status_t side_finish(struct side *side, ucs_status_ptr_t operation);

/* Adds the error handler to the parameters. */
void side_connect(struct side *side, struct connection *connection, ucp_ep_params_t parameters);
ucs_status_t side_disconnect(struct side *side, struct connection *connection, uint32_t flags);

void side_write(struct side *side, ucp_ep_h endpoint, const void *data, size_t size);
void side_send_letter(struct side *side, ucp_ep_h endpoint, unsigned id, int seed, size_t size);

/* Waits for an active message, and checks its payload against its header. */
struct letter side_receive_letter(struct side *side);

struct sockaddr_in loopback(uint16_t port);

/* Statuses that mean the same, between which UCX chooses by where it noticed, get one name. */
const char *error_name(ucs_status_t status);

#endif

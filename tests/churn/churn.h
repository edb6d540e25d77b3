/* One server, and many clients in turn. What the server uses must not grow with their number.
 *
 *     test_churn TRANSPORT [PATTERN [ROUNDS [SEED]]]
 *
 *     main.c    the rounds, and judging the samples
 *     server.c  a process that serves whatever it is asked for
 *     client.c  a visit to it */
#ifndef CHURN_H
#define CHURN_H

#include "support/check.h"
#include "support/payload.h"

#include <stdatomic.h>
#include <sys/types.h>

/* Only a hang comes near this. */
enum { PATIENCE_MS = 60000 };

/* The largest message. Every payload is the start of this one. */
#define LARGE (3 * MIB)
extern unsigned char *payload;

/* An answer of this size goes eagerly, which fills the server's pool of replay buffers. */
#define EAGER (2 * MIB)

/* Active messages: a request for an endpoint that echoes its stream; a question, which is answered
 * with a message of the same size on the reply endpoint; and that answer. */
enum { AM_PAIR, AM_QUESTION, AM_ANSWER };

enum stage {
    STAGE_OPEN,
    STAGE_DIAL,
    STAGE_TAGS,
    STAGE_QUESTIONS,
    STAGE_ACCESSES,
    STAGE_STREAM,
    STAGE_CLOSE,
    STAGE_DONE
};

/* In memory that all the processes share. */
struct board {
    const char *settings[3];
    unsigned char address[PLAIT_ADDRESS_MAX];
    char listener[PLAIT_SOCKET_TEXT_MAX];
    unsigned char keys[2][PLAIT_KEY_MAX]; /* Of a registered region and of an allocated one. */
    _Atomic enum stage stage;             /* Of the latest visit. */
    atomic_uint samples_wanted;
    atomic_bool stopping;
};

extern struct board *board;

enum resource { HEAP, MAPPINGS, SHARED_MEMORY, DESCRIPTORS, RESOURCE_COUNT };

struct sample {
    size_t of[RESOURCE_COUNT];
};

/* Does all that the worker has to do, and then says what this process uses. */
struct sample take_sample(plait_worker *own);

/* Fills the board in, and writes a sample to `report` then and whenever one is wanted, which
 * SIGUSR1 tells it of. */
void serve(int report);

/* What a client does. */
struct visit {
    bool by_listener;
    bool pairs; /* The server opens an endpoint, as it does for any call. */
    bool tags, questions, accesses, stream;
    bool large;
    bool vanishes; /* It is killed once the server has its stream, which nobody reads. */
    /* Unless the delay is 0, it is killed this long after it has entered that stage. */
    enum stage fatal_stage;
    long fatal_delay_ns;
};

struct client {
    plait_context *context;
    plait_worker *worker;
    plait_request answer;
    bool answered;
};

void open_client(struct client *client);
void close_client(struct client *client);
plait_endpoint *reach_server(struct client *client, bool by_listener);
void ask(struct client *client, plait_endpoint *endpoint, size_t size);
/* A client that is not open is opened for the visit, and closed. */
void pay_visit(struct client *client, const struct visit *visit);

#endif

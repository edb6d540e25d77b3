/* The stress test's traffic. Two roles have THREADS strands each, and every strand is a thread that
 * works in rounds with the partner's strand of the same index. Both derive a round's sizes from
 * its number, and every payload from who sent it and when. */
#ifndef THREADS_STRAND_H
#define THREADS_STRAND_H

#include "party.h"

#include <semaphore.h>

enum {
    WORKERS_MAX = 4,
    SIZE_LIMIT = 384 << 10,
    /* A region has a word for atomics, and then a zone for each strand and each of its workers. */
    ZONES_START = 64,
    REGION_SIZE = ZONES_START + THREADS * WORKERS_MAX * SIZE_LIMIT,
    REGIONS = 2 /* A registered one and an allocated one. */
};

/* How a strand waits. */
enum manner {
    IN_WAIT,
    IN_WAIT_FOR_ANYTHING,
    POLLING,
    ON_A_SEMAPHORE /* For a callback, and another thread has to make progress. */
};

struct strand {
    struct loom *loom;
    unsigned index;
    unsigned round;
    enum manner manner;
    uint64_t common, own;   /* Random states. The partner's strand has the same `common`. */
    plait_endpoint *stream; /* A part, whose stream is this strand's alone. */
    sem_t called;
    uint64_t fetched[REGIONS];   /* The sums of the words that its additions fetched. */
    atomic_uint active_messages; /* From the partner's strand. */
};

/* What a role's strands have in common. */
struct loom {
    struct party party;
    unsigned seen_there; /* How many of this side's workers the partner's endpoint reaches, */
    unsigned seen_here;  /* and how many of the partner's this side's does. */
    plait_key *keys[REGIONS];
    atomic_uint calling; /* Without a pool: the threads that are inside a callback or a handler. */
    struct strand strands[THREADS];
};

/* An operation is freed the moment it has ended, so that a sanitizer sees any later touch. */
struct operation {
    plait_request request;
    struct strand *strand;
    bool has_callback;
    plait_status started;
    atomic_uint callbacks;
    plait_buffer buffer;
    unsigned char bytes[];
};

/* It has a callback or none, at random. The caller stores the starting call's result. */
struct operation *operation_new(struct strand *strand, size_t size);
plait_status operation_await(struct operation *operation);

/* Waits for it, and frees it. */
plait_status operation_end(struct operation *operation);

/* Around every callback and handler: they check which thread runs it, and that no other does. */
void callback_begins(struct loom *loom);
void callback_ends(struct loom *loom);

/* The steps of a round. `meanwhile` is called with operations in flight. */
void exchange_tagged(struct strand *strand, void (*meanwhile)(struct strand *));
void exchange_active(struct strand *strand);
void exchange_on_stream(struct strand *strand);
void put_and_get(struct strand *strand);
void add_one(struct strand *strand);
void race_cancels(struct strand *strand);
void open_and_close(struct strand *strand);

/* For exchange_active. Its user data is the loom. */
enum { ECHO_ID = 1 };
void echo(plait_worker *worker, const plait_am *am, void *user_data);

#endif

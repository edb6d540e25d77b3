/* One side of a measurement: a worker, its endpoint to the other side, and its windows. */
#ifndef PERF_SIDE_H
#define PERF_SIDE_H

#include "perf/target.h"
#include "perf/window.h"

#include <stdatomic.h>

enum {
    TAG_DATA = 1,
    TAG_SIGNAL = 2,
    TAG_EXCHANGE = 3,
    TAG_BUSY_BIT = 4 /* With TAG_SIGNAL: not yet, but this side is alive. */
};

/* What the messages of a run look like. */
struct shape {
    size_t size;
    unsigned window;
    bool verify;
    bool one_sided;
    enum memory memory; /* Of this side. */
};

/* Active messages that the handler has seen, and that the measuring loop has taken. In a pool the
 * handler may run in another strand's thread, so each count has one writer, and is atomic. */
struct arrivals {
    _Atomic uint64_t whole_count, kept_count, fetched_count;
    uint64_t taken_count;  /* Of the whole ones. */
    const plait_am **kept; /* A ring of WINDOW_MAX. */
    atomic_bool failed;
};

struct side {
    plait_worker *worker;
    plait_endpoint *endpoint;
    plait_endpoint *part; /* For tags and streams. It is the endpoint, except in a strand. */
    struct shape shape;
    struct window sends;
    struct window receives;
    struct arrivals arrivals;
    int wait_ms;    /* The timeout, plus an allowance for moving one message of the shape. */
    double timeout; /* Seconds for which the other side may be silent. */
    plait_id peer;
    plait_context *context;
    plait_request signal;
    struct target target;

    /* For strands.h. The side's own worker is then the pool's first, and only sets them up. */
    unsigned threads; /* 0 for no pool. */
    int first_cpu;    /* Of those that the strands are pinned to in turn, or -1. */
    plait_pool *pool;
    struct side *strands;
};

/* Whether `transport`, which may be NULL, keeps both sides in one worker. */
bool transport_is_self(const char *transport);

/* A side with nothing open, which side_close accepts. */
struct side side_make(double timeout);

/* A transport overrides PLAIT_TRANSPORTS; NULL leaves the choice to the library. */
bool side_open(struct side *side, const char *transport);

bool side_connect(struct side *side, const void *address, size_t limit);

/* `endpoint` is the pool's. The side closes its strands. */
bool side_open_strand(struct side *side, unsigned index, plait_endpoint *endpoint);

/* Makes the windows and the target fit the shape. If they fit already, they stay warm. */
bool side_prepare(struct side *side, struct shape shape);

/* The transport that really carries the messages. */
const char *side_transport(const struct side *side);

bool side_is_lost(const struct side *side);

/* Waits for an operation that started with `status`, and records why if it does not succeed. */
bool side_finish(struct side *side, plait_request *request, plait_status status);

/* Checks what a receive or a get has brought into its slot. */
bool side_verify(const struct side *side, const struct slot *slot);

/* Sends an empty message, and waits for one: the sides' way to agree on a moment. */
bool side_signal(struct side *side);
bool side_await_signal(struct side *side);

/* Both sides send their own bytes, and receive the other's. */
bool side_exchange(struct side *side, plait_buffer own, plait_buffer others);

/* Records why an operation did not succeed, PLAIT_PENDING meaning a timeout, and returns false. */
__attribute__((cold)) bool side_fail(const struct side *side, const plait_request *request,
                                     plait_status status);

/* Closes gracefully if `ok`, else at once. Returns whether all is still well. */
bool side_close(struct side *side, bool ok);

#endif

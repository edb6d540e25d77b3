/* The protocols' state: for a worker, for each of its peers, and for each endpoint.
 *
 *     engine.c   opening and closing, and what a link's end means for each protocol
 *     send.c     a message into frames
 *     receive.c  frames into a posted receive, or into a held message
 *     flow.c     an endpoint's pending operations: flush, close and abort
 *     flush.c    flushing all of a worker's endpoints */
#ifndef PLAIT_PROTOCOL_ENGINE_H
#define PLAIT_PROTOCOL_ENGINE_H

#include "base/slabs.h"
#include "protocol/request.h"

/* Tagged messages and the receives for them. */
struct inbox {
    struct match_queue posted, unexpected;
    struct slabs small_messages;
    struct list claimed;
};

struct engine {
    struct completions completions;
    struct inbox inbox;
    struct list unflushed; /* flows that have sent since a worker's flush found them settled */
    struct links links;
};

/* The message that is arriving in fragments: into a receive, or else into a held message. A link
 * has at most one, since messages are written in order. */
struct assembly {
    struct request *request;
    plait_message *message;
    size_t arrived;
    uint64_t offer;
};

struct peer {
    struct link link;
    struct assembly assembly;
    struct list held;  /* its held messages that still need the link */
    struct list flows; /* its endpoints */
};

/* What one endpoint has sent, and is waiting for. */
struct flow {
    struct link *link;
    struct engine *engine;
    uint64_t mark;              /* the link's position after its latest eager frame */
    struct list unflushed_node; /* in the engine's list */
    struct list pending;        /* sends, flushes and its close, in the order of their start */
    struct list peer_node;
    struct task notice; /* tells the owner that the peer has failed */
    void (*destroy)(struct flow *flow);
    uint32_t receives; /* posted ones that name it */
    bool lost;         /* a send failed with the link */
    bool closing;
};

static inline struct peer *pl_peer(struct link *link)
{
    return CONTAINER_OF(link, struct peer, link);
}

static inline struct engine *pl_engine(const struct link *link)
{
    return CONTAINER_OF(link->links, struct engine, links);
}

static inline struct counters *pl_counters(struct engine *engine)
{
    return &engine->links.site.counters;
}

/* `engine` is zeroed. Call pl_engine_close afterwards, even if it failed. */
plait_status pl_engine_open(struct engine *engine, const struct inventory *inventory,
                            const char *name);
/* Starts closing: no receive that names a source stays posted, and no error callback runs. */
void pl_engine_wind_down(struct engine *engine);
/* PLAIT_PENDING while a graceful close of some endpoint would be. Then the first error among them,
 * with its sentence set, or PLAIT_OK. */
plait_status pl_engine_settled(struct engine *engine);
/* Cancels all that is left, runs the callbacks, and frees the flows. */
void pl_engine_close(struct engine *engine);

#endif

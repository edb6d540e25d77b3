/* The protocols' state: for a worker, for each of its peers, and for each endpoint.
 *
 *     engine.c   opening and closing, and what a link's end means for each protocol
 *     send.c     a message of any service into frames
 *     arrival.c  frames into a request, or into a held message
 *     budget.c   how much may be held
 *     receive.c  tagged messages and their receives
 *     am.c       active messages and their handlers
 *     streams.c  streams and their endpoints; stream.c, one stream and its receives
 *     access.c   puts, gets and atomics at their initiator; target.c, at their target
 *     errand.c   those that the cards carry out
 *     fence.c    ordering accesses, and learning that they have been applied
 *     flow.c     an endpoint's pending operations: flush, close and abort
 *     flush.c    flushing all of a worker's endpoints */
#ifndef PLAIT_PROTOCOL_ENGINE_H
#define PLAIT_PROTOCOL_ENGINE_H

#include "base/slabs.h"
#include "memory/mapping.h"
#include "memory/region.h"
#include "protocol/request.h"

/* Tagged messages and the receives for them. */
struct inbox {
    struct match_queue posted, unexpected;
    struct list claimed;
    bool gated; /* no receive is posted by the fast path */
};

struct ams {
    struct am_handler *handlers; /* by id */
    size_t handler_count;
    plait_worker *worker; /* for the handlers */
    /* plait_progress must not simply run the loop: a handler is running in the middle of a run, or,
     * for good, the worker has a lock. In that case `deferred_running` tells of a handler. */
    bool detours;
    bool deferred_running;
    uint64_t handlers_set;     /* for which messages were waiting */
    uint64_t latest_run;       /* in which one arrived */
    struct list messages;      /* the held payloads */
    struct list kept, waiting; /* by the user, and for a handler */
    struct task catch_up;      /* hands over those that wait */
};

struct streams {
    struct map by_key;
    struct list ready;
    /* Each that has no endpoint is in one of these. The second were cut short before they had. */
    struct list loose, abandoned;
    size_t abandoned_count;
};

struct accesses {
    struct pool visits; /* see target.c */
    struct mappings mappings;
    uint32_t origins; /* how many have been numbered */
};

/* They belong to the layer above (collective/team.h). */
struct teams {
    struct map by_id, by_partner;
    struct list all, partners;
    struct partner *latest;                 /* to send a frame; or NULL */
    void (*link_failed)(struct link *link); /* or NULL */
};

/* See budget.h. In bytes. */
struct budget {
    size_t held, soft, hard;
    bool exceeded; /* since there was last room */
    struct task relief;
};

struct engine {
    struct completions completions;
    struct inbox inbox;
    struct ams ams;
    struct streams streams;
    struct accesses accesses;
    struct teams teams;
    struct slabs small_messages;
    struct budget budget;
    void (*assembled[SERVICE_COUNT])(struct link *link, plait_message *message); /* see arrival.h */
    struct list unflushed; /* flows that have sent since a worker's flush found them settled */
    void (*lane_changed)(struct engine *engine, const plait_lane_event *event); /* or NULL */
    void (*free_flow)(struct flow *flow);
    struct links links;
    bool gated;      /* every call takes its checked path, at no cost to others' fast paths */
    bool straggling; /* see pl_engine_settled */
};

struct peer {
    struct list flows; /* its endpoints, by number; then the worker's own for replies, if any */
    struct dealings *dealings; /* NULL until an access needs them; see access.h */
    struct link link;          /* last, since its room follows it */
};

/* The number of a flow that the worker keeps for replies. It does not keep its link in use. */
#define FLOW_UNNUMBERED UINT32_MAX

/* What one endpoint has sent, and is waiting for. */
struct flow {
    struct link *link;
    const struct link *gate; /* what the fast paths look at: the link, or pl_closed_gate */
    struct engine *engine;
    uint64_t mark;              /* the link's position after its latest eager frame */
    struct list unflushed_node; /* in the engine's list */
    struct list pending;        /* sends, flushes and its close, in the order of their start */
    struct list peer_node;
    struct task notice;    /* tells the owner that the peer has failed */
    struct stream *stream; /* NULL until it has one */
    uint64_t soft_mark;    /* as `mark`, for frames that only matter while the peer is there */
    uint64_t access_mark;  /* its accesses are applied once the peer has handled this much */
    struct origin origin;
    uint32_t number;
    uint32_t accesses; /* pending ones */
    uint32_t held;     /* those of them that need no frame, and wait for a fence */
    uint32_t receives; /* posted ones that name it */
    uint32_t replies;  /* active messages that have been given it, on a shared worker */
    uint32_t passing;  /* pending flushes of accesses alone */
    bool lost;         /* a send failed with the link */
    bool closing;
    bool fenced; /* its next mapped access or errand may have to wait */
    /* It is not fenced, holds nothing and has not failed, for threads that do not have the lock. */
    atomic_bool clear;
};

/* A link that no fast path can take. */
extern const struct link pl_closed_gate;

static inline struct peer *pl_peer(struct link *link)
{
    return CONTAINER_OF(link, struct peer, link);
}

static inline struct flow *pl_flow_at(struct list *peer_node)
{
    return CONTAINER_OF(peer_node, struct flow, peer_node);
}

static inline struct engine *pl_engine(const struct link *link)
{
    return CONTAINER_OF(link->links, struct engine, links);
}

static inline struct counters *pl_counters(struct engine *engine)
{
    return &engine->links.site.counters;
}

static inline bool pl_detects_memory(const struct engine *engine)
{
    return engine->links.site.inventory->detects_memory;
}

static inline struct pattern pl_message_pattern(const plait_tag_info *info)
{
    return (struct pattern){info->tag, PLAIT_TAG_EXACT, info->source};
}

/* Has `handler` take the first frames of a service's messages. `assembled` may be NULL. */
void pl_engine_serve(struct engine *engine, enum service service, frame_handler handler,
                     void (*assembled)(struct link *, plait_message *));

/* `engine` is zeroed. Call pl_engine_close afterwards, even if it failed. */
plait_status pl_engine_open(struct engine *engine, const struct inventory *inventory,
                            const char *name);
/* Before there is a flow: gates a worker that has a lock. */
void pl_engine_share(struct engine *engine, const struct lock_handlers *lock);
/* Starts closing: no receive that names a source stays posted, and no error callback runs. */
void pl_engine_wind_down(struct engine *engine);
/* PLAIT_PENDING while a graceful close of some endpoint would be. Then the first error among them,
 * with its sentence set, or PLAIT_OK. */
plait_status pl_engine_settled(struct engine *engine);
/* Cancels all that is left. */
void pl_engine_shut(struct engine *engine);
/* Once the callbacks have run after that: frees the flows and the rest. */
void pl_engine_close(struct engine *engine);

#endif

/* A link is all that a worker has of one peer: the lanes, and the queues of what waits for them.
 *
 *     link.c       the table of links, and their life and failure
 *     queue.c      writing operations in order, and ending them
 *     paths.h      what to dial and when, and when to give up
 *     admission.h  who gets in
 *     handshake.c  from dialing or accepting to a started lane
 *     call.h       links that are made through a listener
 *     pairs.h      making RDMA lanes; remote.h, reading and writing over them
 *     rails.h      the started lanes, and losing one
 *     retire.c     giving the lanes up once neither side has an endpoint
 *     channel.c    sequence numbers, acks, credits and replay on the network
 *     bulk.h       large transfers; stage.h, those of device memory
 *
 * A link is torn down only by its own task, so a pointer to it stays good during any handler. */
#ifndef PLAIT_LINK_LINK_H
#define PLAIT_LINK_LINK_H

#include "base/ids.h"
#include "base/map.h"
#include "base/pool.h"
#include "link/route.h"
#include "memory/staging.h"

#include <inttypes.h>
#include <plait/lane.h>

#define PEER_FORMAT "peer %016" PRIx64

enum writing {
    WRITE_BLOCKED, /* there is no room: call again later */
    WRITE_STAGED,  /* end the operation once its frames have left this process */
    WRITE_LEFT     /* its owner has it back */
};

/* Something that waits on a link: to be written, to leave, or for the peer to have it. */
struct operation {
    struct list node;
    enum writing (*write)(struct operation *operation, struct link *link);
    /* Called once, unless `write` gave WRITE_LEFT; possibly inside the call that submitted it. */
    void (*end)(struct operation *operation, plait_status status);
    uint64_t position;
    bool expendable;      /* it ends with PLAIT_OK even if the link fails first */
    bool kernel_suffices; /* for pl_link_await */
};

enum __attribute__((packed)) link_state {
    LINK_IDLE,
    LINK_CONNECTING,
    LINK_CONNECTED,
    LINK_RETIRING, /* has proposed to retire; new messages wait */
    LINK_AGREED,   /* has agreed to retire, and waits for the peer to close the lane */
    LINK_RETIRED,  /* to be torn down, and then idle */
    LINK_FAILING,  /* to be torn down, and then failed */
    LINK_FAILED
};

/* The clock of the peer timeout. */
struct outage {
    enum {
        OUTAGE_NONE,    /* the link has a lane, or has yet to be judged */
        OUTAGE_RUNNING, /* `length` has been counted up to `since` */
        OUTAGE_ANSWERED /* the peer's kernel has accepted a dial, which stopped the clock at `since`
                         */
    } state;
    uint64_t since;
    uint64_t length; /* how long the peer has been out of reach */
};

/* Lanes that are made and lost in turn, while the same data waits: as they are on a path that drops
 * only large packets. */
struct standstill {
    uint64_t since, length;
    uint64_t loss;         /* when a lane was last lost, */
    uint64_t acknowledged; /* where the channel stood then, */
    bool fetched;          /* and whether any of a chunk has come since */
};

/* The message that is arriving in fragments: into a receive, or else into a held message. A link
 * has at most one, since messages are written in order. */
struct assembly {
    struct request *request;
    struct plait_message *message;
    size_t size, arrived;
    uint64_t offer;
};

/* What a link needs only from its first dial or greeting until its teardown. */
struct connection {
    struct link *link;
    /* Once it is connected, it has one of these. */
    struct lane *lane; /* in memory */
    struct channel *channel;
    struct list urgent;    /* operations that may pass those in the link's queue */
    struct list unwritten; /* staged operations, by position */
    struct list awaiting;  /* flushes and closes */
    struct timer delivery; /* runs the link again, for what no event tells */
    bool should_retire;
    bool unreviewed;     /* something has happened that may call for a dial or a verdict */
    struct timer review; /* or will have by then */

    /* protocol/arrival.h */
    struct assembly assembly;
    struct list held; /* messages that still need the link */

    /* protocol/budget.h */
    size_t excess;
    bool told_full, peer_is_full;
    bool began_full; /* all its greetings say so, and only a frame takes that back */
    struct {
        uint64_t run, position; /* a run of the loop, and how much had been written by then */
    } heard;

    /* handshake.c */
    struct list lanes; /* those that have not started */
    uint64_t session, peer_session;
    bool welcomed; /* this side has said WELCOME on a network lane */

    /* rails.h */
    struct list started, histories;

    struct {
        bool in_use;  /* both sides have cards */
        bool awaited; /* TCP carries nothing until the first RDMA lanes have started or failed */
        bool stale;   /* the peer has to be told again */
        uint32_t highest;
        uint64_t epoch;
    } pairs;

    /* remote.h: they have parts to post, only parts under way, have yet to be ended, or are atomics
     * without a lane */
    struct list grounded, flying, landed, stranded;

    /* paths.h */
    struct path *paths; /* NULL until they are needed */
    size_t path_count;
    uint32_t dials;
    enum parting parting;
    bool hung_up;       /* the peer's end of a lane was closed, which Plait does only for good */
    unsigned hung_rail; /* the peer's, at the latest such lane */
    struct outage outage;
    struct standstill standstill;

    /* bulk.h: each transfer is in one of these */
    struct list resting; /* the peer acts next */
    struct list pushing; /* their data goes out in chunks */
    struct list helping;
    struct list pulling;
    struct list unbegun; /* they wait for the lane to have room for another copy */
    size_t fetching;     /* how many of the resting wait for chunks */
    uint64_t confirmed;  /* the position after the latest DONE, or frame of a team */

    /* stage.h */
    struct list outbound, inbound; /* parcels */
    struct mapping *lender;        /* the peer's pool, or NULL */
    struct pinning lender_pinning;
    bool loans_spurned, spurns_loans; /* this side's by the peer, and the peer's here */
};

/* What a link keeps of its failure. */
struct ruin {
    uint64_t taken, delivered; /* the positions that the peer had reached */
    char error[];
};

/* A worker may have thousands that it never uses, so all that can wait is in the connection. Unless
 * it has a call, the peer's address follows it in memory. */
struct link {
    /* A message of fewer bytes than this may go straight to the outlet. It is 0 unless the link is
     * connected, nothing waits, and the peer has room. */
    size_t inline_limit;
    struct outlet *outlet;
    struct links *links;
    struct map_node entry; /* its key is the peer's id; a failed link leaves the map */
    const struct thresholds *thresholds; /* the first lane's or route's; NULL if it has neither */
    enum link_state state;
    bool wanted : 1;           /* a user needs it connected */
    bool lands : 1;            /* a team has used it, so its RDMA lanes get landing blocks */
    bool assembling : 1;       /* its connection has an assembly */
    unsigned free_notices : 5; /* unwritten, and not charged */
    int16_t status;            /* why it failed */
    unsigned users;
    unsigned numbered; /* how many of those are endpoints */
    /* These keep it from retiring or being freed, but do not make it propose when they go. */
    unsigned holds;
    struct list queue;
    struct connection *connection;
    struct task task;
    struct list node;
    struct call *call; /* NULL unless it was made through a listener */
    struct ruin *ruin; /* NULL until it fails, and then if memory ran out */
};

/* How the layer above embeds links and hears of their end. */
struct link_handlers {
    /* Returns a link that is zeroed and has `room` bytes behind it, or NULL. */
    struct link *(*create)(size_t room);
    void (*destroy)(struct link *link);
    /* The lanes are gone, and every operation and transfer that was on them has ended. The
     * link no longer has `connection`, which is about to be freed, or is NULL. */
    void (*lost)(struct link *link, struct connection *connection);
    void (*lane_changed)(struct link *link, const plait_lane_event *event);
    /* For memory of which the peer decides the amount. Too much fails the link. */
    void (*charge)(struct link *link, size_t size);
    void (*refund)(struct link *link, size_t size);
    /* It has a new connection, which has yet to greet. */
    void (*begun)(struct link *link);
};

/* A worker's links. */
struct links {
    struct site site;
    const struct link_handlers *handlers;
    struct transport *transports[TRANSPORT_COUNT];
    struct map by_peer;
    struct list all;
    struct list silent, challenged; /* strangers.c */
    struct ids transfers;
    struct pool blocks;      /* of the channels' replay buffers */
    struct staging *staging; /* NULL until it is needed */
    uint64_t sessions, nonces;
    uint8_t nonce_key[SECRET_SIZE];
    bool closing;
    struct thresholds thresholds[DEVICES_MAX]; /* by device */
    struct address address;
    uint8_t address_bytes[PLAIT_ADDRESS_MAX];
};

/* `links` is zeroed. Call pl_links_close afterwards, even if it failed. */
plait_status pl_links_open(struct links *links, const struct inventory *inventory, const char *name,
                           const struct link_handlers *handlers);
/* Says farewell on every link, and fails it at once. No new link is made afterwards. */
void pl_links_shut(struct links *links);
/* Every link has been shut and released. */
void pl_links_close(struct links *links);

/* These two give a link that has not failed, with one more user. */
plait_status pl_link_acquire(struct links *links, const struct address *peer, struct link **out);
plait_status pl_link_acquire_id(struct links *links, plait_id peer, struct link **link);
void pl_link_release(struct link *link);
void pl_link_let_go(struct link *link);

static inline void pl_link_hold(struct link *link)
{
    link->holds++;
}

/* Starts connecting, unless it has. */
void pl_link_connect(struct link *link);
/* Marks the link as failed and leaves its teardown to its task. The first cause is kept, and
 * follows the peer's name in a sentence. */
void pl_link_fail(struct link *link, plait_status status, const char *format, ...) PRINTF_LIKE(3);
/* Fails the link for something that the peer sent. */
enum reading pl_link_refuse(struct link *link, const char *what);
const char *pl_link_error(const struct link *link);

/* Writes the operation after all that were submitted before it. */
void pl_link_submit(struct link *link, struct operation *operation);
/* Queues it before `next`, a node of the link's queue or its head. The link has not failed. */
void pl_link_submit_before(struct link *link, struct operation *operation, struct list *next);
/* Writes it ahead of the queue, between two of their frames if need be. The link has connected. */
void pl_link_submit_urgent(struct link *link, struct operation *operation);
/* The same for a frame without a body, which needs no operation of the caller's. */
void pl_link_tell(struct link *link, enum frame_type type, uint64_t word);
/* The same, but after all that has been submitted, on a link in any state. */
void pl_link_tell_in_order(struct link *link, enum frame_type type, uint64_t word);
/* Ends the operation once all that has been committed has left this process. */
void pl_link_end_when_written(struct link *link, struct operation *operation);
/* Whether the peer has the frames before `position`, or with `kernel_suffices` its kernel does:
 * PLAIT_OK, the link's error, or PLAIT_PENDING, after which the link's task runs when it may. */
plait_status pl_link_reached(struct link *link, uint64_t position, bool kernel_suffices);
/* As pl_link_reached for the operation's fields, and ends it later if that is PLAIT_PENDING. */
plait_status pl_link_await(struct link *link, struct operation *operation);
/* Takes the operation out of wherever it waits, without ending it. */
void pl_link_recall(struct link *link, struct operation *operation);

static inline plait_id pl_link_peer(const struct link *link)
{
    return link->entry.key;
}

static inline bool pl_link_failed(const struct link *link)
{
    return link->state >= LINK_FAILING;
}

static inline void pl_link_schedule(struct link *link)
{
    pl_task_defer(&link->links->site.loop, &link->task);
}

/* For the files of this layer. */

static inline struct lane *pl_lane_at(struct list *node)
{
    return CONTAINER_OF(node, struct lane, node);
}

static inline struct links *pl_lane_links(const struct lane *lane)
{
    return CONTAINER_OF(lane->site, struct links, site);
}

static inline uint64_t *pl_link_counters(const struct link *link)
{
    return link->links->site.counters.groups[COUNTERS_LINKS].values;
}

/* Of the two sides, the client leads, or else the worker with the lower id. */
static inline bool pl_link_leads(const struct link *link)
{
    return link->call ? pl_link_peer(link) % 2 == 0 : link->links->site.id < pl_link_peer(link);
}

/* Has the link's task decide on its waiting lanes, dial, and judge it. */
static inline void pl_link_review(struct link *link)
{
    link->connection->unreviewed = true;
    pl_link_schedule(link);
}

struct link *pl_link_find(struct links *links, plait_id id);
/* Makes a link with no user. `peer` may be NULL. Returns NULL when memory has run out. */
struct link *pl_link_create(struct links *links, plait_id id, const struct address *peer);
/* The peer's, with this side's pass; NULL until a call is accepted. */
uint8_t *pl_link_address(const struct link *link);
/* The first lane's or route's. The link has one of those. */
const struct device *pl_link_device(const struct link *link);
/* Gives an idle link its connection. On failure the link has failed. */
bool pl_link_begin(struct link *link);
void pl_link_use_device(struct link *link, const struct device *device);
void pl_link_close_lane(struct lane *lane);
/* The first lane in a state before LANE_STARTED, or NULL. */
struct lane *pl_link_find_lane(const struct link *link, enum lane_state state);

/* Writes what waits, and ends what has left or arrived. */
void pl_queue_run(struct link *link);
/* Ends what waits on the connection with `status`, and the link's queue too if it has failed. */
void pl_queue_abandon(struct link *link, plait_status status);

void pl_handshake_accepted(struct lane *lane);
void pl_handshake_greeting(struct lane *lane, const uint8_t *greeting, size_t size);
void pl_handshake_lane_failed(struct lane *lane, plait_status status, const char *cause);
/* Answers the lanes that wait for this side. */
void pl_handshake_advance(struct link *link);
void pl_handshake_start(struct lane *lane);

/* Whether a connected link has no user and nothing to do. */
bool pl_link_is_unused(const struct link *link);
/* Proposes to retire the link, if it is time. */
void pl_retire_consider(struct link *link);
enum reading pl_retire_frame(struct link *link, const struct frame *frame);

#endif

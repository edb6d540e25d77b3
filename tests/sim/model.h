/* The simulated programs, which use the public API alone, and the model that they are held to.
 *
 *     actor      a process with one worker
 *     bond       two actors' dealings with each other, by address or through a listener
 *     side       an actor's part in a bond: an endpoint, or one after another
 *     operation  a request, from its start to its end
 *     message    a tagged or active one, from its sending to the end of the seed
 *     chore      something that an actor will do when it next gets a turn
 *
 * Operations, messages and the opening of endpoints take their numbers from one count, so numbers
 * tell which came first. */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include "sim/kernel.h"
#include "sim/memory.h"

enum { ACTORS_MAX = 4, BONDS_MAX = 24, SLOT_COUNT = 12, ADDS_MAX = 128, LISTENER_PORT = 4000 };

/* A part of a region that one endpoint at a time works on, so that its content is known. */
struct slot {
    struct actor *owner;
    size_t offset, size;
    struct side *user; /* NULL while no access can be under way */
    uint64_t last_access, last_write;
    bool doubtful; /* an access may never have been applied */
};

struct actor {
    struct process process;
    unsigned index;
    plait_context *context;
    plait_worker *worker;
    plait_id id;
    uint8_t address[PLAIT_ADDRESS_MAX];
    bool asleep;  /* its worker is armed */
    bool leaving; /* it is closing its worker, or has */
    size_t patience;
    uint64_t stalled_until;
    struct list chores;
    uint64_t last_abort;

    plait_region *region;
    uint8_t key[PLAIT_KEY_MAX];
    uint8_t *exposed, *shadow; /* the region, and what it holds once all accesses are applied */
    size_t region_size;
    struct slot slots[SLOT_COUNT];
};

enum side_state { SIDE_CLOSED, SIDE_OPEN, SIDE_FAILED, SIDE_CLOSING };

struct side {
    struct bond *bond;
    struct actor *actor;
    struct side *other;
    enum side_state state;
    plait_endpoint *endpoint;
    plait_id peer;           /* as this side's messages name the other */
    uint64_t opened, fenced; /* what has a later number is this endpoint's, or is not fenced */
    bool retired;            /* it opens no more endpoints */
    bool was_aborted;

    const uint8_t *stream; /* what it sends */
    size_t stream_sent, stream_received;
    bool stream_ended, stream_over; /* its own, and the other's */
    bool ends_by_closing;

    plait_key *key;
    size_t add_count;
    uint64_t adds[ADDS_MAX]; /* their numbers */
    bool fetched[ADDS_MAX];  /* whether an add has given this value */
};

enum fate {
    SOUND,     /* everything has to succeed */
    UNCERTAIN, /* an outage may or may not have ended its link */
    DOOMED     /* everything has to end, and what needs the peer to fail */
};

struct bond {
    struct side sides[2];
    unsigned index;
    enum fate fate;
    bool by_call; /* side 0 calls */
    bool paired;  /* each side opens one endpoint, and they have a stream */
    bool refused, called;
    bool winding; /* it starts nothing new */
    plait_call *call;
    uint64_t call_time;
};

/* The receive or the claim that a message went to. */
struct pattern {
    uint64_t number, tag, mask;
    plait_id source; /* 0 for any */
};

struct message {
    struct list node;
    uint64_t number, tag;
    struct side *from;
    const uint8_t *content;
    size_t size, header_size;
    bool active, synchronous, signal;
    bool is_reply;  /* its endpoint may not be the side's */
    bool sending;   /* its send is pending */
    bool optional;  /* its send was aborted */
    bool withdrawn; /* its send was canceled */
    bool taken, owed;
    struct pattern taker;
    plait_message *claimed;
    const plait_am *kept;
    struct slot *witness; /* has to hold this write when the message comes */
    uint64_t witnessed_write;
};

struct operation {
    plait_request request;
    struct list node;
    uint64_t number;
    const char *name;
    struct actor *actor;
    struct side *side; /* NULL if it has no endpoint */
    /* Checks how it ended. An operation without one has to succeed, unless it has an excuse. */
    void (*ended)(struct operation *operation, plait_status status);
    bool waits;    /* a receive, which may never have anything to do */
    bool is_reply; /* its endpoint may not be the side's */
    bool aborted, canceled;
    struct memory memory;
    struct message *message;
    struct pattern pattern;
    uint8_t *expected;
    uint64_t fetched;
    plait_range ranges[4];
    uint8_t *header;
};

struct world {
    struct actor actors[ACTORS_MAX];
    struct bond bonds[BONDS_MAX];
    size_t actor_count, bond_count;
    struct list operations, messages;
    uint64_t count;
    size_t busy; /* operations that are pending and do not wait, and messages that are owed */
    size_t chores;
    size_t largest; /* of its buffers */
    uint64_t progressed;
    uint64_t excused_until; /* a stall, an outage or a delayed chore lasts until then */
    const struct host *cut_off;
    bool has_mute, has_doom;
    struct totals totals;
};

extern struct world world;

/* world.c */
struct totals world_run(void);
void chore_add(struct actor *actor, uint64_t delay, void (*run)(void *subject), void *subject);
/* Now, or a little later. */
void chore_soon(struct actor *actor, void (*run)(void *subject), void *subject);
void chores_drop(struct actor *actor);

/* actor.c */
struct actor *actor_start(struct host *host);
/* Closes the worker, and returns how that went. */
plait_status actor_leave(struct actor *actor, int timeout_ms);

/* endings.c */
/* Kills or closes a process, or switches off or cuts off its host. */
void strike_for_good(void);

/* operation.c */
size_t draw_size(void);
struct operation *operation_open(struct actor *actor, struct side *side, const char *name,
                                 void (*ended)(struct operation *, plait_status));
/* Takes what the starting call returned. */
void operation_started(struct operation *operation, plait_status status);
bool is_peer_failure(plait_status status);
/* Fails the seed unless the status is PLAIT_OK, or an abort or the bond's fate explains it. */
void operation_expect_success(const struct operation *operation, plait_status status);
void operations_cancel_one(struct actor *actor);
/* Cancels the receives that nothing will come for. */
void operations_cancel_waiting(void *actor);
void operations_print(void);

static inline struct operation *operation_at(struct list *node)
{
    return CONTAINER_OF(node, struct operation, node);
}

/* message.c */
struct message *message_open(struct operation *operation, size_t size);
struct message *message_numbered(uint64_t number);
/* Keeps world.busy true after a change to the message or to its bond. */
void message_review(struct message *message);
void message_sent(struct operation *operation, plait_status status);
/* Checks that the message may come to this actor now, and notes that it has. */
void message_take(struct message *message, const struct actor *actor, plait_id source);
/* Checks how the receive of its data ended. */
void message_received(const struct operation *operation, const struct message *message,
                      plait_status status);
/* Whether `earlier` has to reach the receiver before `later`. */
bool message_precedes(const struct message *earlier, const struct message *later);

static inline struct message *message_at(struct list *node)
{
    return CONTAINER_OF(node, struct message, node);
}

/* bond.c */
void bond_open(struct actor *first, struct actor *second);
void bond_wind_down(struct bond *bond);
void bond_doom(struct bond *bond, enum fate fate);
bool bond_is_over(const struct bond *bond);
void bond_take_call(plait_listener *listener, plait_call *call, void *actor);
/* Dooms a bond whose call a fault has cut before the answer, which is where cover begins. */
void bond_hear_error(struct side *side, const char *error);
/* Checks that every lane that has been down is back. */
void side_check_lanes(void *subject);
void side_open(void *subject);
void side_close(struct side *side);
/* Whether the status tells of the other side closing their connection. */
bool side_is_hung_up_on(const struct side *side, plait_status status);
void side_abort(struct side *side);
/* Closes a side of a paired bond once both streams are over. */
void side_review(struct side *side);

/* flush.c */
void flush_endpoint(struct side *side);
void flush_worker(struct side *side);
void flush_then_end_stream(struct side *side);

/* tags.c */
void tag_send(struct side *side);
/* Gives the message a tag, and has its receiver post for it. */
void tag_expect(struct message *message);
/* Posts a receive that can end only with the endpoint. */
void tag_watch(struct side *side);
/* Whether the receiver has matched the message, as far as can be seen from outside. */
bool tag_may_be_matched(const struct message *message);
bool tag_is_held(const struct message *message);
void tags_check_order(void);

/* ams.c */
void ams_open(struct actor *actor);
void am_send(struct side *side);

/* streams.c */
/* Goes on reading until the stream is over. */
void stream_read(void *subject);
void stream_send(struct side *side);
void stream_end(void *subject);

/* access.c */
void region_open(struct actor *actor);
void region_close(struct actor *actor);
void access_put(struct side *side);
void access_get(struct side *side);
void access_atomic(struct side *side);
void access_add(struct side *side);
void access_fence(struct side *side);
/* Picks a write that a fence has put before the message. */
void access_find_witness(struct message *message);
void access_check_witness(const struct message *message);
void access_flushed(struct side *side, uint64_t number);
/* The side's accesses so far may never be applied. */
void access_doubt(const struct side *side);
void access_check_totals(void);

#endif

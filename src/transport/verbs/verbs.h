/* The part of the verbs transport that a worker owns. card.h has the context's.
 *
 *     verbs.c    the transport, polling and sleeping
 *     station.c  what a worker has on one card: completion queues, receives and buffers
 *     lane.c     a lane's two queue pairs: making, joining and ending them
 *     post.c     work requests, and their completions
 *     landing.c  slots that a team's short packets are written into
 *     health.c   deadlines of this side's own, and port events */
#ifndef PLAIT_TRANSPORT_VERBS_VERBS_H
#define PLAIT_TRANSPORT_VERBS_VERBS_H

#include "base/map.h"
#include "transport/observer.h"
#include "transport/packets.h"
#include "transport/verbs/card.h"

enum {
    /* The most that one send carries: a packet with a whole fragment. */
    PARCEL_BYTES = 8192,
    QUEUE_DEPTH = 64,
    /* Where a send queue is a ring, each entry is as large as the largest may be. */
    INLINE_WANTED = 220,
    /* A packet that needs more landing slots than this is sent. */
    LANDING_CHAIN_MAX = 4
};

/* Registered memory for one work request. */
struct parcel {
    _Alignas(CACHE_LINE) uint8_t bytes[PARCEL_BYTES];
    struct parcel *next; /* among the free */
    uint32_t key;
    size_t count; /* of the places that a copied move's result goes to */
    struct move_segment places[MOVE_SEGMENTS_MAX];
};

/* A completion queue. It cannot overrun: a lane is given one only if all its work requests fit. */
struct tray {
    struct tray *next;
    struct ibv_cq *queue;
    size_t room;

    bool holds; /* one that was found on the way to sleep */
    struct ibv_wc held;
};

struct station {
    struct verbs *verbs;
    const struct device *device;
    const struct card *card;
    struct ibv_comp_channel *channel;
    struct watch completions;
    struct tray arrivals; /* the first of the trays; the others are for sends */

    struct ibv_srq *receives;
    struct parcel *spent; /* to be posted again */
    size_t spent_count, receive_count;
    struct parcel *free; /* for sending */
    struct crate *crates;

    /* A word that peers read, to learn that a lane works or that their writes have landed, and a
     * place for what this side reads of theirs. */
    uint64_t beacon[2];
    struct ibv_mr *beacon_region;

    struct list lanes;
    struct map by_number; /* of their message queue pairs */

    /* health.c */
    struct ibv_context
        *listener; /* an event goes to one reader of a context, so this has its own */
    struct watch events;
    uint64_t unresolved_until;
};

struct verbs {
    struct transport transport;
    struct poller poller; /* in the loop while there is a lane */
    struct station *stations[CARDS_MAX];
    struct map by_serial;
    uint64_t serials;
    struct observer observer; /* lanes with work requests under way, and closed ones */
};

/* A queue pair, and the work requests in its send queue. */
struct queue {
    struct ibv_qp *pair;
    size_t inline_max;
    uint16_t posted, completed, signaled; /* they wrap; the last is `posted` after that one */
    struct slot {
        struct parcel *parcel;
        bool signaled;
        bool ends_move;
        uint64_t position; /* that the channel has reached once it has arrived, or 0 */
    } slots[QUEUE_DEPTH];
};

/* The counts are of writes, and wrap. */
struct verbs_landing {
    uint8_t *block; /* NULL until a team uses the link */
    struct ibv_mr *region;
    uint16_t freed, reported; /* taken out of it, and how many of those the peer was told of */

    uint64_t peer_block; /* 0 until the peer has told of one */
    uint32_t peer_key;
    uint16_t written, peer_freed;
};

enum verbs_state {
    VERBS_WORKING,
    VERBS_PROVING,  /* the first completion is to be told */
    VERBS_FLUSHING, /* it has broken, and its card has yet to tell which sends arrived */
    VERBS_SETTLED,  /* it has broken, and its card is heard no more */
    VERBS_CLOSED    /* it waits to be freed */
};

struct verbs_lane {
    struct lane lane;
    struct station *station;
    struct tray *tray;
    struct list node;
    struct map_node serial, number;
    struct queue messages, bulk;
    struct moves moves;
    struct verbs_landing landing;
    uint32_t first_packet; /* the sequence number that both queue pairs start with */
    uint64_t beacon;       /* the peer's */
    uint32_t beacon_key;
    uint8_t peer_entry[ADDRESS_ENTRY_MAX];

    struct outgoing outgoing;
    struct incoming incoming;
    uint64_t delivered; /* the highest position of a slot that has been completed */
    enum verbs_state state;
    const char *cause; /* why it has broken */
    struct task task;  /* reports that */
    unsigned checks;   /* since it entered its state, or since the latest completion */
};

static inline struct verbs_lane *pl_verbs_lane(struct lane *lane)
{
    return CONTAINER_OF(lane, struct verbs_lane, lane);
}

static inline bool pl_verbs_is_broken(const struct verbs_lane *lane)
{
    return lane->state >= VERBS_FLUSHING;
}

static inline struct site *pl_station_site(const struct station *station)
{
    return station->verbs->transport.site;
}

static inline size_t pl_queue_used(const struct queue *queue)
{
    return (uint16_t)(queue->posted - queue->completed);
}

/* Opens it on first use. */
plait_status pl_station_for(struct verbs *verbs, const struct device *device, struct station **out);
void pl_station_close(struct station *station);
/* A tray with room for one more lane, or NULL with errno set. */
struct tray *pl_station_tray(struct station *station);
/* NULL if no more memory can be registered. */
struct parcel *pl_station_parcel(struct station *station);
bool pl_station_has_parcel(struct station *station);
/* Handles all completions that were there before the call. */
void pl_station_drain(struct station *station);
unsigned pl_station_poll(struct station *station);
/* As a poller's `rest`. */
bool pl_station_rest(struct station *station);

static inline void pl_parcel_give(struct parcel **list, struct parcel *parcel)
{
    parcel->next = *list;
    *list = parcel;
}

plait_status pl_verbs_dial(struct transport *transport, const struct route *route,
                           struct lane **out);
/* Stops both queue pairs at once. From the loop, the lane delivers what has arrived and fails. */
void pl_verbs_break(struct lane *base, const char *cause);
/* The same, without hearing any more from its card. A lane that has broken keeps its cause. */
void pl_verbs_settle(struct verbs_lane *lane, const char *cause);
/* Frees a lane that has been closed. */
void pl_verbs_lane_free(struct verbs_lane *lane);
/* The lane has shown that it works. */
void pl_verbs_proven(struct verbs_lane *lane);

void pl_verbs_send(struct lane *base, const struct packet *packet, const struct iovec *pieces,
                   size_t count);
void pl_verbs_detach(struct lane *base);
uint64_t pl_verbs_delivered(struct lane *base);
void pl_verbs_move(struct lane *base, const struct move *move);
void pl_verbs_disown(struct lane *base, size_t age);
/* Goes on with the packet of a busy lane. */
void pl_verbs_resume(struct verbs_lane *lane);
/* Sees to it that the latest send is followed by a completion. */
void pl_verbs_nudge(struct verbs_lane *lane);
/* Tells the peer of freed landing slots, by a send of no bytes, if the queue has room. */
void pl_verbs_return_slots(struct verbs_lane *lane);
/* Asks the peer's card for an answer, which needs no receive there. */
void pl_verbs_probe(struct verbs_lane *lane);
void pl_verbs_completed(struct verbs *verbs, const struct ibv_wc *completion);
/* Takes back what a queue's work requests hold, once none of them can run. */
void pl_queue_forget(struct verbs_lane *lane, struct queue *queue);

void pl_verbs_landing_open(struct lane *base);
/* The queue pair for messages has been destroyed. */
void pl_verbs_landing_close(struct verbs_lane *lane);
void pl_verbs_landing_tell(const struct verbs_lane *lane, uint8_t *ends);
void pl_verbs_landing_hear(struct lane *base, const uint8_t *ends);
/* Whether this many bytes can go to the peer's block now, in one chain. */
bool pl_verbs_landing_fits(const struct verbs_landing *landing, size_t size);
/* Makes the request a write to the next slot, or else a send. Either tells of freed slots. */
void pl_verbs_landing_aim(struct verbs_landing *landing, struct ibv_send_wr *request, bool lands);
/* For an arrival with immediate data. Copies what a write has brought to `bytes`. Returns false if
 * the peer has broken the rules. */
bool pl_verbs_landing_take(struct verbs_landing *landing, const struct ibv_wc *completion,
                           uint8_t *bytes);

/* Whether so many slots have been freed that word of it should not wait for a packet. */
static inline bool pl_verbs_landing_owes(const struct verbs_landing *landing)
{
    return (uint16_t)(landing->freed - landing->reported) >= LANDING_SLOTS / 2;
}

void pl_verbs_health_open(struct verbs *verbs);
/* Harmless on a lane that is observed. */
void pl_verbs_observe(struct verbs_lane *lane);
void pl_station_listen(struct station *station);
void pl_station_stop_listening(struct station *station);
/* Watches a descriptor that libibverbs owns. Returns 0 or a negated errno value. */
int pl_station_watch(struct station *station, struct watch *watch, int fd);

#endif

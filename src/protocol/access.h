/* Puts, gets and atomics. On a mapped region the initiator applies them itself, and cards may
 * run them as errands. Otherwise they are frames, which the target applies in their order, but for
 * the *loose* ones:
 *
 *     put      a message (send.h); loose if it goes by rendezvous
 *     get      GET, and an answer of whole frames or by rendezvous; loose
 *     atomic   ATOMIC, and an answer if it fetches
 *
 * A target writes answers ahead of its link's queue, in the order of their asks. So they wait for
 * nothing but room, and two workers that get from each other behind fences cannot deadlock. For
 * the same reason an initiator may keep its queue waiting while too many are outstanding. */
#ifndef PLAIT_PROTOCOL_ACCESS_H
#define PLAIT_PROTOCOL_ACCESS_H

#include "protocol/flow.h"

#define REFUSAL_CAUSES                                                                           \
    "the region is closed or its device has failed, or the key is not for one of that worker's " \
    "context"

/* What a worker has of a peer once it accesses it in software, or is sent a list by it. */
struct dealings {
    struct list asking;   /* operations that wait for an answer, by serial */
    struct list flushing; /* those that wait for `applied` */
    /* Positions of the link: the latest FLUSH's, and how much the peer is known to have handled. */
    uint64_t asked, applied;
    size_t loose;     /* written, and not yet ended */
    size_t burden;    /* the most that the peer holds for the accesses that it has yet to answer */
    uint64_t refused; /* the secret of the region to which an access was last refused */
    uint64_t undone;  /* and of the one to which a card last left an access undone */
    bool gated;       /* the link's queue waits for one of the above to change */

    struct flow orphans; /* see pl_access_adopt; it is in no list */

    struct iovec *ranges; /* the peer's list so far, with offsets for addresses */
    size_t range_count, range_capacity;
};

void pl_accesses_open(struct engine *engine);
void pl_accesses_close(struct engine *engine);
void pl_accesses_link_lost(struct link *link);
/* NULL when memory has run out. */
struct dealings *pl_dealings_of(struct link *link);

/* Starts an idle request, whose buffer has been opened and whose access has been checked. */
plait_status pl_access_start(struct flow *flow, const struct key *key, uint64_t tag,
                             struct request *request);
/* For a request that an abort has taken from its flow. If it stands in for a put that has ended, it
 * goes on as an orphan, and this returns true. */
bool pl_access_adopt(struct request *request);
/* As pl_send_withdraw, for a pending access. */
void pl_access_withdraw(struct request *request);

/* Makes fences wait for the access until it ends. */
void pl_access_loosen(struct request *request, struct link *link);
/* Makes what is left of a put whose data is in place, its signal, an ordinary message. */
void pl_access_become_signal(struct request *request);

/* In errand.c, for an access with a key that has the cards' entry. */
bool pl_errand_fits(struct link *link, const struct key *key, const struct request *request);
/* Whether one that fits is a put that the cards can take at once, and that is cheap to copy. */
bool pl_errand_is_short(const struct flow *flow, const struct request *request);
/* Takes over the request's operation, before it is submitted. False when memory has run out. */
bool pl_errand_open(struct flow *flow, const struct key *key, struct request *request);
/* No card uses the request's buffer after this. */
void pl_errand_close(struct errand *errand);

/* In mapped.c: applies the request's access to its mapping. */
plait_status pl_mapped_apply(struct engine *engine, struct request *request);

/* In target.c. */
void pl_target_open(struct engine *engine);
void pl_target_forget_list(struct link *link, struct dealings *dealings);

/* In fence.c. */
void pl_fences_open(struct engine *engine);
plait_status pl_fence(struct flow *flow);
/* Whether a mapped access or an errand has to wait for a fence. If so, the caller holds it in the
 * link's queue.
 */
bool pl_fence_holds(struct flow *flow);
/* For such an access at the head of the queue. If this is false, the link runs when it may not be.
 */
bool pl_fence_is_passed(struct flow *flow);
/* Queues the operation of a loose access once more, ahead of the fences that wait for it. */
void pl_fence_slip_ahead(struct link *link, struct operation *operation);
/* Lets the link's queue look again at what it waits for. */
void pl_fence_wake(struct link *link);
/* As pl_link_await, until the peer has also applied the flow's accesses. */
plait_status pl_accesses_await(struct flow *flow, struct operation *operation);

/* Whether the peer has handled the frames of all that the flow has written. */
static inline bool pl_accesses_applied(const struct flow *flow)
{
    return flow->access_mark == 0 || flow->access_mark <= pl_peer(flow->link)->dealings->applied;
}

#endif

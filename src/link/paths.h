/* The ways of dialing a peer, what came of each, and what follows from that.
 *
 *     paths.c    which to dial, and when
 *     verdict.c  when a link without a working lane has failed */
#ifndef PLAIT_LINK_PATHS_H
#define PLAIT_LINK_PATHS_H

#include "base/socket.h"
#include "link/link.h"

enum outcome {
    DIAL_UNTRIED,
    DIAL_WORKED,
    DIAL_FAILED,  /* as it would while the network is broken */
    DIAL_REFUSED, /* nothing listens there, or another worker does */
    DIAL_UNFIT    /* for a reason that says nothing of the peer's life, and is likely to last */
};

enum path_kind {
    PATH_MEMORY,
    PATH_NETWORK,
    PATH_CARD, /* only the leader dials it, and only while another lane is up */
    PATH_DOOR, /* the listener of a call that has been accepted; it may close while the peer lives
                */
    PATH_CALL  /* the listener, before that */
};

struct path {
    struct candidate candidate;
    uint8_t entry[ADDRESS_ENTRY_MAX];
    enum path_kind kind;
    unsigned stream;
    enum outcome outcome; /* of the latest dial that has ended, */
    char *cause;          /* and why; may be NULL */
    bool proven;          /* it has led to the peer, so a refusal means that the peer is gone */
    struct lane *lane;    /* of the dial that is under way */
    uint64_t due, backoff;
};

/* These replace the connection's paths. On failure the link has failed, unless a shortage may pass
 * and it had none. `door` may be NULL, and is reached from `device` at the peer's `rail`. */
bool pl_paths_open(struct link *link, const union socket_address *door, const struct device *device,
                   unsigned rail);
bool pl_paths_open_call(struct link *link, const union socket_address *addresses, size_t count);
void pl_paths_close(struct connection *connection);

/* Dials those that are needed and due. Returns when the next will be, or UINT64_MAX. */
uint64_t pl_paths_dial(struct link *link);
/* Records how a lane's dial has ended. Harmless on a lane that is no dial. `cause` may be NULL. */
void pl_paths_settle(struct lane *lane, enum outcome outcome, const char *cause);
enum outcome pl_paths_outcome(plait_status status);
/* Makes the paths due that could replace a lane that has been lost, or `revoked` for no fault of
 * its own. */
void pl_paths_revive(struct link *link, unsigned rail, bool revoked);
/* Whether a card has yet to be dialed for the first time, or that has yet to end. */
bool pl_paths_await_cards(const struct connection *connection);
/* Adds what came of each, and why other routes were rejected. */
void pl_paths_explain(const struct link *link, struct text *text);
/* Adds why the link does not have the fastest local path, or nothing if it has. */
void pl_paths_explain_detour(const struct link *link, struct text *text);
/* Gives one of the routes that have no lane, and returns why; or NULL for an index past the last.
 */
const char *pl_paths_rejected(const struct link *link, size_t index, struct candidate *candidate);

static inline bool pl_path_is_hopeless(const struct path *path)
{
    return path->outcome == DIAL_REFUSED || path->outcome == DIAL_UNFIT;
}

/* The peer's side of the link has ended. This side's does once its lanes have been read dry. */
void pl_verdict_part(struct link *link, enum parting parting);
/* Notes it if a lane that has greeted ended because the peer closed it. */
void pl_verdict_note_end(const struct lane *lane, plait_status status);
/* Notes that a started lane has failed. */
void pl_verdict_note_loss(const struct lane *lane);
/* Ends a link that has no lane, or none that lasts, if the evidence says so. Returns when to ask
 * again, or UINT64_MAX.
 */
uint64_t pl_verdict_reach(struct link *link);
/* Ends a link whose peer is known to be gone. */
void pl_verdict_gone(struct link *link, plait_status status, const char *cause);

#endif

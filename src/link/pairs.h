/* Making RDMA lanes. The leader dials them, which only makes its end. Then each side tells the
 * other, in a PAIRS greeting on the lanes that it has, of all its RDMA lanes:
 *
 *     leader                             follower
 *     PAIRS with a new lane         ->   makes its end, and joins
 *     joins                         <-   PAIRS with that lane
 *     START, on the lane itself     ->   starts it
 *     starts it, once that has arrived
 *
 * A lane that is missing from a PAIRS has been given up. The greeting holds the whole state, so it
 * is simply sent again whenever anything changes. */
#ifndef PLAIT_LINK_PAIRS_H
#define PLAIT_LINK_PAIRS_H

#include "link/link.h"

/* A lane has started or been closed. */
static inline void pl_pairs_note_change(struct connection *connection)
{
    connection->pairs.stale = connection->pairs.in_use;
}

/* For a link that has just opened on the network. */
void pl_pairs_open(struct link *link);
void pl_pairs_dialed(struct lane *lane, unsigned rail);
/* Stops holding operations back, once the first lanes have started or failed. */
void pl_pairs_review(struct link *link);
/* Gives the link's RDMA lanes landing blocks, and those that it makes later. */
void pl_pairs_want_landing(struct link *link);
/* Sends PAIRS, if it is due and a lane has room. */
void pl_pairs_tell(struct link *link);
/* Gives up every RDMA lane. With `revoked`, that does not count as their failure. */
void pl_pairs_abandon(struct link *link, const char *cause, bool revoked);
void pl_pairs_hear(struct link *link, struct reader *reader);

#endif

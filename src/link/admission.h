/* Who gets in (docs/security.md). Before a lane counts for anything, each end proves that it has
 * the dialer's pass, and the shared key if there is one:
 *
 *     dialer                          acceptor
 *     KNOCK       nonce, proof   ->                     could be a replay, so it earns only
 *                                <-   CHALLENGE         nonce, proof
 *     HELLO or CALL      proof   ->
 *
 * A pass lets its holder dial one worker under one name. It is a hash of that name under the
 * worker's secret, so the worker remembers none. Whoever has its address can work out any pass, and
 * other peers are given theirs, in place of the secret, in the address that a greeting carries. A
 * listener needs no pass, so without a shared key a client starts with CALL.
 *
 *     admission.c  the proofs
 *     strangers.c  accepted lanes that have yet to give them */
#ifndef PLAIT_LINK_ADMISSION_H
#define PLAIT_LINK_ADMISSION_H

#include "link/link.h"

/* A name is a worker's id, or a call's as the other side has it. `pass` may be `secret`. */
void pl_pass_make(const uint8_t *secret, uint64_t name, uint8_t *pass);
/* Hides a pass from those who listen in on a lane that has been challenged, or reveals it. */
void pl_pass_veil(const struct lane *lane, uint8_t *pass);

/* Starts a dial's greetings. */
void pl_admission_knock(struct lane *lane);
void pl_admission_hear_knock(struct lane *lane, struct reader *reader);
/* Goes on with HELLO or CALL, or returns what is wrong. */
const char *pl_admission_hear_challenge(struct lane *lane, struct reader *reader);
/* Writes the proof for a HELLO or a CALL. */
uint8_t *pl_admission_prove(const struct lane *lane, uint8_t *at);
/* Reads it, and returns what is wrong, or NULL. */
const char *pl_admission_check(struct lane *lane, struct reader *reader, bool is_for_listener);

/* Keeps an accepted lane, or moves it on once it has been challenged. Closes another such lane
 * if there are too many. */
void pl_strangers_add(struct lane *lane);
/* Whether the link's peer has knocked on one, and has yet to answer its challenge. */
bool pl_strangers_include(const struct link *link);
/* Closes those that have not knocked, to have their descriptors. */
void pl_strangers_shed(struct site *site);
/* Turns away those that came by a listener, or all for NULL. */
void pl_strangers_close(struct links *links, const struct listener *listener);

#endif

/* From "HOST:PORT" to socket addresses. The resolver blocks, so where the caller must not, a name
 * is looked up by a thread of its own. */
#ifndef PLAIT_BASE_LOOKUP_H
#define PLAIT_BASE_LOOKUP_H

#include "base/socket.h"

#include <plait/status.h>

enum { HOST_NAME_SIZE = 256, PLACE_ADDRESSES_MAX = 8 };

struct place {
    char name[HOST_NAME_SIZE]; /* "" unless the host has to be looked up */
    uint16_t port;
    size_t count;
    union socket_address addresses[PLACE_ADDRESSES_MAX];
    const char *failure; /* why a look-up found nothing */
};

/* Gives the addresses of a host that is numeric or empty, and otherwise its name. */
plait_status pl_place_parse(const char *text, bool listens, struct place *place);
/* Blocks for as long as the resolver takes. */
void pl_place_look_up(struct place *place);

struct lookup;

/* Signals the event descriptor when it has ended. Returns 0 or a negated errno value. */
int pl_lookup_start(const struct place *place, int event, struct lookup **lookup);
/* Gives up the look-up, after which it leaves the descriptor alone. If it has signalled, its result
 * is copied to `place`. */
void pl_lookup_finish(struct lookup *lookup, struct place *place);

#endif

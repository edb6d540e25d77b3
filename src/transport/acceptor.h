/* A listening socket that hands over each connection, and pauses while descriptors are short. */
#ifndef PLAIT_TRANSPORT_ACCEPTOR_H
#define PLAIT_TRANSPORT_ACCEPTOR_H

#include "transport/transport.h"

struct acceptor {
    struct watch watch; /* its descriptor is negative unless it listens */
    struct timer pause;
    struct site *site;
    /* Takes over the descriptor. */
    void (*accepted)(struct acceptor *acceptor, int fd);
};

/* Returns 0, or a negated errno value and leaves it closed. */
int pl_acceptor_open(struct acceptor *acceptor, struct site *site, int type,
                     const struct sockaddr *address, socklen_t size,
                     void (*accepted)(struct acceptor *, int));
/* Harmless on one that is closed. */
void pl_acceptor_close(struct acceptor *acceptor);

#endif

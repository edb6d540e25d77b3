/* Links that are made through a listener.
 *
 *     client                    server
 *     CALL                 ->   the socket leaves the listener's worker, and the user decides
 *                          <-   ACCEPT with the accepting worker's address, or REFUSE
 *
 * From there on it is a link like any other, but for its id: a random even number at the client,
 * and the next at the server. The call's socket is one more lane that the client may say HELLO on,
 * and the listener one more address that it may dial.
 *
 *     listener.c  the server, until the user has the call
 *     call.c      the client, and accepting */
#ifndef PLAIT_LINK_CALL_H
#define PLAIT_LINK_CALL_H

#include "base/lookup.h"
#include "link/link.h"
#include "transport/acceptor.h"

#include <plait/listener.h>

/* A link's. */
struct call {
    union socket_address local, remote; /* their family is 0 until they are known */
    uint8_t *address;                   /* the peer's; see pl_link_address */
    /* The client's. */
    struct link *link;
    struct lookup *lookup;
    struct watch looked_up;
    size_t data_size;
    uint8_t data[];
};

/* A call that waits for an answer. It belongs to no worker. */
struct plait_call {
    struct list node;
    int fd;
    uint64_t id;
    union socket_address local, remote;
    uint8_t address[PLAIT_ADDRESS_MAX];
    size_t data_size;
    uint8_t data[];
};

struct listener {
    struct acceptor acceptor;
    struct links *links;
    union socket_address address;
    size_t unseen; /* calls that the program has yet to be shown */
    /* Takes over the call. */
    void (*called)(struct listener *listener, plait_call *call);
};

/* Listens at the first of the place's addresses that this host has. */
plait_status pl_listener_open(struct listener *listener, struct links *links,
                              const struct place *place,
                              void (*called)(struct listener *, plait_call *));
void pl_listener_close(struct listener *listener);
void pl_call_reject(plait_call *call, const char *reason);

/* These give a link with one user. The second frees the call. */
plait_status pl_call_prepare(struct links *links, const void *data, size_t size, struct link **out);
plait_status pl_call_accept(struct links *links, plait_call *call, struct link **out);
/* Makes a prepared call. It comes last, so that the server hears of none that was refused here. */
void pl_call_place(struct link *link, const struct place *place);

/* For the files of this layer. */
void pl_listener_hear(struct lane *lane, struct reader *reader);
void pl_call_dialed(struct lane *lane);
void pl_call_hear_accept(struct lane *lane, struct reader *reader);
/* The server's HELLO has come in place of its ACCEPT. Returns false when memory has run out. */
bool pl_call_overtaken(struct link *link, const struct address *server);
void pl_call_lane_failed(struct lane *lane, plait_status status, const char *cause);
/* Ends the link, once it has no user and the peer has all that was sent. Its kernel is not
 * enough, as a reset may yet take that away. */
void pl_call_consider_closing(struct link *link);
/* Gives up the look-up, if there is one. */
void pl_call_stop(struct link *link);

#endif

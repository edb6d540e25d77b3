/* The simulated kernels' TCP sockets. socket.c has the calls on them, and tcp.c the protocol. */
#ifndef SIM_TCP_H
#define SIM_TCP_H

#include "sim/network.h"

enum socket_state { UNUSED, LISTENING, DIALING, ANSWERING, ESTABLISHED, CLOSED };

struct piece {
    struct list node;
    const uint8_t *data; /* a program's pages if they are lent, and otherwise `bytes` */
    size_t size;
    bool lent;
    uint8_t bytes[];
};

struct socket_options {
    bool keepalive, ipv6_only, reset_on_close;
    uint64_t idle, interval, retry_max;
    unsigned probes;
    size_t unsent_max;
};

/* It lasts as long as the seed, since segments and alarms may still name it. */
struct socket {
    struct list node;
    unsigned number;
    enum socket_state state;
    int family, error;
    struct host *host, *remote_host;
    struct process *owner; /* NULL before it is accepted, and after it is closed */
    bool orphan;           /* it is closed */
    struct place local, remote;
    unsigned rail;
    struct socket *peer;
    struct socket_options options;
    uint64_t dark_until; /* a fault: what it sends is lost */

    struct list listening_node;
    struct list backlog; /* a listener's, or the place in one */
    size_t backlog_size;

    struct list pieces; /* what it has written and the peer has not read */
    uint64_t written, sent, acknowledged, limit;
    uint64_t received, read, advertised;
    bool finished, peer_finished;

    uint64_t heard;      /* when a segment last came */
    uint64_t due, alarm; /* of the next try, and of the earliest alarm that is set */
    unsigned backoff, retransmissions, probes;
};

extern struct list sockets;

struct socket *socket_create(struct host *host);
void socket_close(struct socket *socket);
uint32_t socket_readiness(const struct socket *socket);
struct socket *socket_listening_at(struct host *host, const struct place *place);
/* How many connections, or attempts at one, processes hold. */
size_t sockets_in_use(void);
void sockets_free(void);
/* Ends those of a host without a word to their peers. */
void sockets_forget(const struct host *host);
/* Memory is about to be freed. Where it is lent, the kernel keeps what it holds now. */
void sockets_keep_pages(const void *data, size_t size);

void tcp_dial(struct socket *socket);
void tcp_arrive(const struct segment *segment);
size_t tcp_room(const struct socket *socket);
ssize_t tcp_write(struct socket *socket, const struct iovec *pieces, size_t count, bool lent);
ssize_t tcp_read(struct socket *socket, const struct iovec *pieces, size_t count);
/* Sends a FIN after the data. */
void tcp_finish(struct socket *socket);
/* Ends a connection on this side, and with `tells` sends a reset. */
void tcp_abort(struct socket *socket, int error, bool tells);
/* Sets the timer after a change of state or options. */
void tcp_schedule(struct socket *socket);

#endif

/* A lane is one path to a peer. It moves frames or packets, and knows no protocol.
 *
 * A memory lane (self, shm) cannot lose data, so frames are written straight into its outlet. A
 * network lane (tcp, verbs) carries packets, and the link's channel supplies the outlet.
 *
 * A lane calls its handlers only from the event loop, never from inside one of its operations. */
#ifndef PLAIT_TRANSPORT_LANE_H
#define PLAIT_TRANSPORT_LANE_H

#include "base/list.h"
#include "base/text.h"
#include "transport/wire.h"

#include <plait/status.h>
#include <sys/uio.h>

struct lane;
struct link;
struct listener;
struct path;
struct remote;
struct site;
struct history;

/* `body` is valid only during the handler, and a peer may be changing it: read each field once. */
struct frame {
    uint64_t word;
    const uint8_t *body;
    size_t size;
    uint32_t type;
};

enum reading {
    READ_ON,
    READ_LATER, /* a hint that the caller has work to do before the next frame */
    READ_STOP   /* the link has failed */
};

typedef enum reading (*frame_handler)(struct link *link, const struct frame *frame);

/* Added to a frame's type when the next frame follows at once. It never reaches the wire. */
enum { FRAME_MORE = 0x100 };

/* Where frames are written: make room, fill `body`, commit. */
struct outlet {
    uint8_t *body;
    ptrdiff_t room;    /* a body of fewer bytes than this fits now */
    uint64_t position; /* counts what has been committed */
    size_t held;       /* how much of that has yet to leave this process */
    void (*commit)(struct outlet *outlet, uint32_t type, uint64_t word, size_t size);
    /* Finds room for a body of `size` bytes. If there is none, `ready` follows when there may be.
     */
    bool (*reserve)(struct outlet *outlet, size_t size);
    /* The position up to which the peer has taken frames in. While that is short of `wanted`,
     * `ready` follows when it moves. */
    uint64_t (*taken)(struct outlet *outlet, uint64_t wanted);
};

static inline bool pl_outlet_reserve(struct outlet *outlet, size_t size)
{
    return (ptrdiff_t)size < outlet->room || outlet->reserve(outlet, size);
}

struct packet {
    size_t size;
    enum packet_kind kind;
    unsigned flags;
    uint64_t acknowledged, credit, position, fetch;
};

enum { PACKET_PIECES_MAX = 4 };

/* One side's view of a copy straight from the sender's memory to the receiver's. */
struct copy {
    uint8_t *local;
    uint64_t remote;
    size_t size;
    size_t done;
    uint64_t epoch;  /* the sender's, when it made the offer */
    uint64_t ticket; /* lets the sender help; 0 if it cannot */
};

enum copy_state {
    COPY_RUNNING,
    COPY_WAITING, /* for the other side, or for another copy to end */
    COPY_DONE,
    COPY_FAILED /* the data has to go through frames instead */
};

struct direct_ops {
    /* The sender's side. Before it takes an offered buffer back it revokes its epoch, and no copy
     * that names an older one succeeds after that. */
    uint64_t (*epoch)(struct lane *lane);
    void (*revoke)(struct lane *lane);
    enum copy_state (*help)(struct lane *lane, struct copy *copy);

    /* The receiver's side. `pull` copies a bounded amount, and `ready` follows COPY_WAITING. `end`
     * follows a `begin` that gave COPY_RUNNING. After it the peer no longer writes to the buffer.
     * It tells whether all of the data is there. */
    enum copy_state (*begin)(struct lane *lane, struct copy *copy);
    enum copy_state (*pull)(struct lane *lane, struct copy *copy);
    bool (*end)(struct lane *lane, struct copy *copy);
};

enum move_kind { MOVE_READ, MOVE_WRITE, MOVE_FETCH_ADD, MOVE_COMPARE_SWAP };
enum { MOVE_SEGMENTS_MAX = 8, MOVE_COPIED_MAX = 8192, MOVES_MAX = 16 };

/* One work request on a peer's memory. */
struct move {
    enum move_kind kind;
    bool copied; /* its segments have no keys, and go through the lane's own memory */
    uint32_t key;
    uint64_t address, operand, expected;
    size_t count;
    struct move_segment {
        uint8_t *data;
        size_t size;
        uint32_t key;
    } segments[MOVE_SEGMENTS_MAX];
};

/* Whose moves are under way on a lane. */
struct moves {
    size_t first, count;
    struct remote *owners[MOVES_MAX]; /* a ring; NULL where the owner has let go */
};

/* An RDMA lane is not dialed on its own. Its two ends are made apart, and joined by telling each
 * the other's `ends` over another lane. */
struct rdma_ops {
    /* Writes PAIR_ENDS_SIZE bytes. */
    void (*ends)(struct lane *lane, uint8_t *ends);
    /* With `proves`, `ready` follows once the peer's card has acknowledged the next greeting. */
    plait_status (*join)(struct lane *lane, const uint8_t *ends, bool proves);
    /* Gives it a landing block, which `ends` then names, unless it has one or memory is short. */
    void (*open_landing)(struct lane *lane);
    /* Takes the peer's block from its `ends`, if they name one. */
    void (*hear_landing)(struct lane *lane, const uint8_t *ends);
    /* The most segments and bytes in a move. */
    void (*limits)(struct lane *lane, size_t *segments, size_t *size);
    /* Whether it has memory for a copied move now. */
    bool (*can_copy)(struct lane *lane);
    /* Up to MOVES_MAX may be under way. `moved` follows for each in turn, unless the lane fails. */
    void (*move)(struct lane *lane, const struct move *move);
    /* Drops the result of a copied move: the one `age` places after the oldest. */
    void (*disown)(struct lane *lane, size_t age);
};

struct lane_ops {
    /* Sends a greeting, unless the lane is busy with a packet. */
    void (*greet)(struct lane *lane, const void *greeting, size_t size);
    /* Starts delivering frames or packets. */
    void (*start)(struct lane *lane);
    /* No handler is called after this, and the lane refers to nobody's memory. */
    void (*close)(struct lane *lane);

    /* Network lanes. `send` needs a lane that is not busy. If it leaves the lane busy, the pieces
     * stay in use until `ready`, or until `detach` has copied what is left of them. With
     * PACKET_LENT, the kernel may go on reading them until the peer has. */
    void (*send)(struct lane *lane, const struct packet *packet, const struct iovec *pieces,
                 size_t count);
    void (*detach)(struct lane *lane);
    /* A position in the channel up to which the peer's kernel or card certainly has the frames that
     * this lane has sent. */
    uint64_t (*delivered)(struct lane *lane);
    /* Sends no more. From the loop, it delivers what has arrived and fails for this cause. On an
     * RDMA lane, no move of either side's touches memory after the call. */
    void (*abandon)(struct lane *lane, const char *cause);
    /* Words for its other end. */
    void (*describe)(struct lane *lane, struct text *text);

    const struct direct_ops *direct; /* NULL where there is no direct path */
    const struct rdma_ops *rdma;     /* NULL on other lanes */
};

enum lane_state {
    LANE_ACCEPTED,  /* waits for KNOCK, and then for HELLO */
    LANE_CALLING,   /* has said CALL to a listener, and waits for ACCEPT */
    LANE_PARKED,    /* has had ACCEPT, and is kept in case nothing better turns up */
    LANE_DIALED,    /* waits for CHALLENGE, and then for WELCOME */
    LANE_CALLED,    /* has had HELLO */
    LANE_ANSWERED,  /* has had WELCOME */
    LANE_OFFERED,   /* an RDMA lane that waits for the peer's end */
    LANE_WELCOMING, /* waits for START */
    LANE_PROVING,   /* an RDMA lane that waits for its START to arrive */
    LANE_STARTED
};

/* How long a lane may go without progress while its kernel struggles: three timeouts of a healthy
 * connection in a row are rare, and giving a lane up costs only a replay. */
#define LANE_PATIENCE (500 * MILLISECOND)

/* What the peer has said of itself in a HELLO or a WELCOME. */
struct terms {
    size_t window;
    uint64_t session;
    unsigned rail;
    bool full;
};

/* The proofs that come before a HELLO or a CALL. See link/admission.h. */
struct admission {
    enum {
        ADMISSION_NONE,
        ADMISSION_KNOCKED,   /* a dialer waits for CHALLENGE */
        ADMISSION_CHALLENGED /* an acceptor has sent it */
    } stage;
    uint64_t target, name;
    uint8_t pass[SECRET_SIZE], nonces[2][SECRET_SIZE];
};

struct lane {
    const struct lane_ops *ops;
    struct site *site;
    const struct device *device; /* NULL for a call that cannot carry data */
    uint64_t *counters;
    struct outlet *outlet; /* NULL on a network lane */
    struct list observed;  /* observer.h */
    bool busy;
    bool reached; /* the peer's kernel has accepted it */

    /* The link layer's. */
    bool muted;    /* its ring delivers nothing more, so that no frame follows one that was lost */
    bool broken;   /* closing it resets it, and drops what it has not sent */
    bool owes_ack; /* data has come since its latest packet */
    enum lane_state state;
    uint64_t patience;
    struct link *link;
    struct list node;
    uint32_t id;       /* the same on both sides */
    unsigned stream;   /* tells it from others between the same two interfaces */
    struct terms peer; /* until a dial is answered, `session` is the one that it joins, or 0 */
    uint64_t joins;    /* the session of this side's that its HELLO named, or 0 */
    struct listener *listener; /* where it was accepted, until its first greeting */
    struct path *path;         /* what was dialed, until there is an outcome */
    struct history *history;   /* once it has started */
    struct admission admission;
    uint64_t chunk_fetch; /* whose chunk its latest packet was, or 0 */

    /* The link layer's, on an RDMA lane. */
    bool doomed;  /* it has been abandoned, */
    bool revoked; /* and for no fault of its own */
    unsigned remoteness;
    uint64_t peer_epoch;
    struct moves *moves; /* its transport gives the room; NULL on other lanes */

    const char *hindrance; /* why this side lacks the lane's direct path, and the remedy; or NULL */
    bool has_views;        /* the two sides can read each other's allocated regions in place */
};

struct lane_handlers {
    void (*accepted)(struct lane *lane);
    /* A connection could not be accepted, for lack of descriptors or memory. */
    void (*crowded)(struct site *site);
    void (*greeting)(struct lane *lane, const uint8_t *greeting, size_t size);
    /* The peer has taken frames in or helped with a copy, or the lane is no longer busy. */
    void (*ready)(struct lane *lane);
    /* Called after everything that had arrived has been delivered. On a network lane,
     * PLAIT_ERR_UNREACHABLE means that nothing listens there, and PLAIT_ERR_PEER_CLOSED that the
     * other end was closed and not reset. */
    void (*failed)(struct lane *lane, plait_status status, const char *cause);

    /* The oldest move of an RDMA lane is done. */
    void (*moved)(struct lane *lane);

    /* Network lanes. Each returns false if the link has failed. */
    bool (*frames)(struct lane *lane, const struct packet *packet, const uint8_t *body);
    /* `size` bytes at `offset` in a chunk's body; `data` is NULL if they went to its place. */
    bool (*chunk)(struct lane *lane, const struct packet *packet, size_t offset,
                  const uint8_t *data, size_t size);
    /* Where a chunk's body may be read to, or NULL. Asked anew before each read. */
    uint8_t *(*place)(struct lane *lane, const struct packet *packet);
};

#endif

/* The shared-memory transport's own structs, and what its files call in each other.
 *
 *     shm.c        listens and dials
 *     directory.c  the socket files in PLAIT_SHM_DIR
 *     letters.c    the lane's Unix socket: greetings, files, wake-ups and the peer's death
 *     outlet.c     writes frames, and sizes the rings
 *     bell.c       polls busy lanes, and lets the others ring
 *     view.c       mappings of the peer's allocated regions
 *     copy.c       large copies between processes */
#ifndef PLAIT_TRANSPORT_SHM_SHM_H
#define PLAIT_TRANSPORT_SHM_SHM_H

#include "transport/acceptor.h"
#include "transport/ring.h"
#include "transport/shm/segment.h"

#include <sys/un.h>

enum { BELL_BITS = 64, POLLED_MAX = 16 };
/* How far past the line that a reader polls its processor fetches. */
enum { RING_NEAR = 4 * CACHE_LINE };

struct directory {
    int fd;
    uint64_t id; /* the same wherever it is mounted on this host */
    char path[sizeof((struct sockaddr_un *)NULL)->sun_path];
};

struct shm {
    struct transport transport;
    struct poller poller; /* in the loop while any lane has started */
    size_t polled_count;
    struct shm_lane *polled[POLLED_MAX];
    struct bell *bell; /* NULL until the first lane */
    uint64_t again;    /* bell bits that this worker has set for itself */
    bool asleep;
    bool has_barrier;
    int bell_file;
    size_t lanes_made, lanes_started;
    struct list groups[BELL_BITS]; /* the started lanes, by bell bit */
    struct list grown;             /* lanes whose ring is larger than at first */
    size_t growth;                 /* by how much in all */
    uint64_t tick_at_search;       /* when quiet rings were last looked for */
    uint64_t changes_shown;        /* of the context's listing, in the bell */
    struct acceptor acceptor;
    struct acceptor in_directory; /* only if the inventory has one */
};

/* What the lane's `ready` waits for. */
enum awaited {
    AWAIT_NOTHING,
    AWAIT_MILESTONE, /* room for a short frame: the ring then holds more than a milestone's worth */
    AWAIT_ANY        /* the peer takes any frame in, or helps with a copy */
};

struct shm_lane {
    struct ring_writer writer;
    struct side *mine, *theirs;
    struct ring_reader reader;
    uint64_t look_ahead_at; /* the writer's position at which outlet.c next does */
    uint64_t own_milestone;
    uint64_t spoken; /* the writer's position at the latest read */
    enum awaited awaited;
    uint64_t news, milestone; /* the peer's at the latest `ready`; the news is `taken` + `helped` */
    struct lane lane;
    struct shm *shm;
    struct segment *segment;

    /* bell.c */
    struct list group_node;
    struct bell *their_bell;
    unsigned bit, their_bit;
    bool polled, peer_has_barrier;
    unsigned streak, quiet_ticks;
    uint64_t streak_sleep, woken_sleep, position_at_tick;

    /* outlet.c */
    struct list grown_node;
    uint64_t position_at_search;
    size_t begun;   /* the span of a message's fragments so far */
    uint64_t heard; /* the reader's position at the latest look ahead */

    /* view.c and copy.c */
    struct view *views; /* one for each entry of the peer's listing; NULL until one is needed */
    pid_t pid;          /* the peer's; 0 if it is not visible from here */
    bool can_read, can_write;
    unsigned slots_used; /* a bit for each */
    uint16_t generation;

    /* letters.c and shm.c */
    struct watch watch;
    int segment_file; /* the dialer's, until it has been passed on */
    bool dialed, by_directory, connected, closed, hung_up;
    int error; /* for `task` to report */
    uint64_t cookie;
    struct task task; /* reports `error`, or frees the lane once it is closed */
    struct timer retry, rewake;
    plait_id peer;
    void *unsent; /* a greeting, while it has to wait */
    size_t unsent_size;
};

static inline struct shm_lane *pl_shm_lane(struct lane *lane)
{
    return CONTAINER_OF(lane, struct shm_lane, lane);
}

/* Has the lane fail, from the loop, with an errno value. */
void pl_shm_break(struct shm_lane *lane, int error);

/* Gives the inventory its directory, if one is set. Close it afterwards, even if this failed. */
plait_status pl_directory_open(struct inventory *inventory);
void pl_directory_close(struct inventory *inventory);
socklen_t pl_directory_address(const struct directory *directory, plait_id worker,
                               struct sockaddr_un *address);
/* As pl_acceptor_open, at the worker's file. pl_directory_leave closes and removes it. */
int pl_directory_listen(struct acceptor *acceptor, struct site *site,
                        void (*accepted)(struct acceptor *, int));
void pl_directory_leave(struct acceptor *acceptor);

void pl_shm_greet(struct lane *base, const void *greeting, size_t size);
void pl_shm_send_wake(struct shm_lane *lane);
void pl_shm_read_letters(struct watch *watch, uint32_t events);

/* Maps the segment and sets up both rings. Returns 0 or a negated errno value. */
int pl_shm_attach(struct shm_lane *lane, int segment_file);
void pl_shm_detach(struct shm_lane *lane);

void pl_shm_bell_init(struct shm *shm);
/* Makes the bell unless it exists. Returns 0 or a negated errno value. */
int pl_shm_bell_open(struct shm *shm);
void pl_shm_bell_close(struct shm *shm);
void pl_shm_start(struct lane *base);
void pl_shm_stop(struct shm_lane *lane);
void pl_shm_await(struct shm_lane *lane, enum awaited awaited);
void pl_shm_get_attention(struct shm_lane *lane, bool only_if_waiting);

/* Call after publishing a frame, or with `only_if_waiting` after moving `taken` or `helped`. */
static inline void pl_shm_notify(struct shm_lane *lane, bool only_if_waiting)
{
    /* Only the compiler is held to the order here. The processor is, by the peer's membarrier. */
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(atomic_load_explicit(&lane->theirs->attention, memory_order_relaxed) !=
                 ATTENTION_POLLED))
        pl_shm_get_attention(lane, only_if_waiting);
}

/* Brings the listing in the worker's bell up to date. */
void pl_shm_show_regions(struct shm *shm);
/* Where all of a copy's source can be read in this process, until the next call; or NULL. */
const uint8_t *pl_shm_view(struct shm_lane *lane, const struct copy *copy);
void pl_shm_drop_views(struct shm_lane *lane);

extern const struct direct_ops pl_shm_direct_ops;
/* Finds out whether the peer's memory can be reached, by reading a value that it has named. */
void pl_shm_probe(struct shm_lane *lane, uint64_t place, uint64_t cookie);

#endif

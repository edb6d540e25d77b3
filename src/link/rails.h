/* A link's started lanes: one in memory, or any number on the network, each of which can carry
 * anything.
 *
 *     rails.c   adding and losing them, and choosing one
 *     history.c what users can see of them */
#ifndef PLAIT_LINK_RAILS_H
#define PLAIT_LINK_RAILS_H

#include "link/link.h"

/* The most that one of several lanes takes at a time: a transfer waits for its last part on the
 * slowest. */
enum { STRIPE = 256 * 1024 };

/* The history of the lanes between two interfaces. It lasts as long as the connection. */
struct history {
    struct list node;
    struct lane *lane; /* NULL while it is down */
    const struct device *device;
    unsigned rail, stream;
    bool down;      /* its latest lane has failed */
    unsigned flaps; /* lanes in a row that did not last */
    uint64_t failures;
    uint64_t up_since;
    uint64_t reserved_until; /* 0 unless it has flapped */
    char remote[56];
    char cause[64];
};

void pl_rails_add(struct lane *lane);
/* A started lane has failed, and has delivered what it had. */
void pl_rails_lane_failed(struct lane *lane, plait_status status, const char *cause);
enum reading pl_rails_lost_frame(struct link *link, const struct frame *frame);
/* Says farewell on each, and closes it. */
void pl_rails_close(struct link *link, enum parting parting);

bool pl_rails_lead_to(const struct connection *connection, unsigned rail, unsigned stream);
/* The started lane between the same two interfaces, or NULL. */
struct lane *pl_rails_twin(const struct connection *connection, const struct lane *lane);
/* A network lane that can take a chunk now, or NULL. They take turns. */
struct lane *pl_rails_next_free(struct connection *connection);
/* Moves the frames to a lane of a better kind, if there is one. Returns when there may be one
 * although nothing has happened, or UINT64_MAX. */
uint64_t pl_rails_choose(struct link *link);
bool pl_rails_is_as_good(struct lane *lane, struct lane *other);
/* The lane that carries the frames, or NULL. */
struct lane *pl_rails_main(const struct connection *connection);

/* Returns false when memory has run out. */
bool pl_history_up(struct lane *lane);
void pl_history_down(struct lane *lane, const char *cause);
bool pl_history_is_reserved(struct history *history);
void pl_histories_close(struct connection *connection);

/* Whether it may carry data, and does not only set up other lanes. */
static inline bool pl_lane_carries(const struct lane *lane)
{
    return lane->ops->rdma ? !lane->doomed
                           : !((lane->device->rail | lane->peer.rail) & RAIL_AUXILIARY);
}

static inline bool pl_lanes_are_twins(const struct lane *a, const struct lane *b)
{
    return a->device->rail == b->device->rail && a->peer.rail == b->peer.rail &&
           a->stream == b->stream;
}

static inline bool pl_rails_are_several(const struct connection *connection)
{
    return connection->started.next != connection->started.previous;
}

#endif

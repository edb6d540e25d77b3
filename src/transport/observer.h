/* The lanes of a network transport that have to be checked on, which is done in rounds. A lane is
 * observed from pl_observe until its `observed` node is removed, which a check may do. */
#ifndef PLAIT_TRANSPORT_OBSERVER_H
#define PLAIT_TRANSPORT_OBSERVER_H

#include "transport/transport.h"

#define CHECK_INTERVAL (100 * MILLISECOND)

struct observer {
    struct list lanes;
    struct timer timer;
    struct loop *loop;
    void (*prepare)(struct observer *observer); /* before each round; may be NULL */
    void (*check)(struct lane *lane);
};

void pl_observer_open(struct observer *observer, struct loop *loop,
                      void (*prepare)(struct observer *), void (*check)(struct lane *));
/* Harmless on a lane that is observed. */
void pl_observe(struct observer *observer, struct lane *lane);

static inline void pl_observer_close(struct observer *observer)
{
    pl_timer_stop(&observer->timer);
}

#endif

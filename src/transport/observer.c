/* The rounds of observer.h. */
#include "transport/observer.h"

static void make_round(struct timer *timer)
{
    struct observer *observer = CONTAINER_OF(timer, struct observer, timer);
    if (observer->prepare)
        observer->prepare(observer);
    LIST_EACH (node, &observer->lanes)
        observer->check(CONTAINER_OF(node, struct lane, observed));
    if (!pl_list_empty(&observer->lanes))
        pl_timer_start(observer->loop, timer, CHECK_INTERVAL);
}

void pl_observer_open(struct observer *observer, struct loop *loop,
                      void (*prepare)(struct observer *), void (*check)(struct lane *))
{
    *observer = (struct observer){.loop = loop, .prepare = prepare, .check = check};
    pl_list_init(&observer->lanes);
    pl_timer_init(&observer->timer, make_round);
}

void pl_observe(struct observer *observer, struct lane *lane)
{
    if (!pl_list_linked(&lane->observed))
        pl_list_append(&observer->lanes, &lane->observed);
    if (!pl_timer_running(&observer->timer))
        pl_timer_start(observer->loop, &observer->timer, CHECK_INTERVAL);
}

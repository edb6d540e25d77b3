/* Choosing lanes and protocols. Both are pure functions of the two addresses and the settings,
 * unless an address does not say where its worker is. */
#ifndef PLAIT_LINK_ROUTE_H
#define PLAIT_LINK_ROUTE_H

#include "link/address.h"

enum { ROUTES_MAX = 64 };

struct candidate {
    const struct transport_class *transport;
    struct route route;
};

/* The usable routes come first, in the order in which to dial them. */
struct routes {
    size_t count, usable;
    enum distance distance;
    int shortage; /* an errno value if the distance could not be found; the list is then empty */
    struct candidate list[ROUTES_MAX];
};

/* The routes point into the peer's address. */
void pl_routes_find(const struct inventory *inventory, const struct address *own,
                    const struct address *peer, struct routes *routes);
/* Sets the last error for routes that have a shortage. */
plait_status pl_routes_fail(const struct routes *routes);
/* The device that is likely to carry the messages. Some route is usable. */
const struct device *pl_routes_best(const struct routes *routes);
/* Adds "TRANSPORT ENTRY: reason" to a list that is separated by semicolons. */
void pl_route_explain(const struct candidate *candidate, const char *reason, struct text *text);
void pl_routes_explain_rejected(const struct routes *routes, struct text *text);

/* The longest message of each protocol. Longer ones go by rendezvous. */
struct thresholds {
    size_t inline_max, eager_max, fragments_max;
    size_t fragment_size;
    size_t viewed_min; /* the shortest tagged message that is offered if its region is listed */
    size_t lend_min;   /* the shortest transfer that a network lane sends without a copy */
};

struct thresholds pl_thresholds(const struct settings *settings, const struct costs *costs);
/* The shortest message whose pages the device lends to the kernel, or 0 if it lends none. */
size_t pl_shortest_lent(const struct device *device, const struct thresholds *thresholds);
/* A message's nominal time in seconds. */
double pl_estimate(const struct costs *costs, const struct thresholds *thresholds, size_t size);

#endif

/* Memory lanes between the simulator's processes, linked in place of transport/shm/. The rings are
 * the library's own, and lie on the heap, where the sanitizer knows their bounds. */
#ifndef FUZZ_BRIDGE_H
#define FUZZ_BRIDGE_H

#include "transport/ring.h"

/* The oldest of a worker's memory lanes, or NULL. */
struct lane *bridge_lane(const struct site *site);
/* Publishes a record with any size and type, at the place of the lane's next. */
void bridge_publish(struct lane *lane, uint32_t label);
/* Tells the peer that the lane has taken in this much more than it has. */
void bridge_overstate(struct lane *lane, uint64_t excess);

#endif

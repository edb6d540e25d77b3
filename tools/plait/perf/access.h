/* The loops of the one-sided tests, for the table in tests.c. */
#ifndef PERF_ACCESS_H
#define PERF_ACCESS_H

#include "perf/tests.h"

extern const struct loops put_latency, put_bandwidth, get_bandwidth, atomic_latency;

/* Under --verify. These are in checked.c. */
extern const struct loops put_latency_checked, put_bandwidth_checked, get_bandwidth_checked,
    atomic_latency_checked;

/* Adds to the first word of the other side's region, and waits until `fetched` has its old value.
 */
static inline bool access_fetch_add(struct side *side, uint64_t addend)
{
    struct target *target = &side->target;
    plait_status status =
        plait_atomic(side->endpoint, target->key, 0, PLAIT_ATOMIC_ADD, side->shape.size, addend, 0,
                     &target->fetched, &target->request);
    return status == PLAIT_OK || side_finish(side, &target->request, status);
}

#endif

/* A worker's counters, in named groups, so that one walk prints them, adds them up and finds one.
 */
#ifndef PLAIT_BASE_COUNTERS_H
#define PLAIT_BASE_COUNTERS_H

#include "base/common.h"

#include <stdio.h>

/* The groups that every worker has. Those of its lanes follow. */
enum counter_group_id {
    COUNTERS_INLINE,
    COUNTERS_EAGER,
    COUNTERS_FRAGMENTS,
    COUNTERS_RENDEZVOUS,
    COUNTERS_MAPPED,
    COUNTERS_COLLECTIVE,
    COUNTERS_MATCHING,
    COUNTERS_LINKS,
    COUNTERS_REGISTRATION,
    COUNTERS_STAGING,
    COUNTERS_FIRST_LANE,
    COUNTER_GROUPS_MAX = 56
};

/* The fields of a protocol's group, of the other fixed groups, and of a lane's. */
enum { SENT_MESSAGES, SENT_BYTES, RECEIVED_MESSAGES, RECEIVED_BYTES };
enum { UNEXPECTED_MESSAGES, PEERS_HELD_BACK };
enum { REGISTRATION_MADE, REGISTRATION_REUSED, REGISTRATION_REFUSED };
enum {
    STAGING_POOL_BYTES,
    STAGING_PEAK_BYTES,
    STAGING_SENT_BYTES,
    STAGING_RECEIVED_BYTES,
    STAGING_BORROWED_BYTES,
    STAGING_IMPORTED_BYTES,
    STAGING_BYPASSED_BYTES
};
enum { LINKS_OPENED, LINKS_FAILED, LINKS_RETIRED, LINKS_REPLAYED_BYTES, LINKS_REFETCHED_BYTES };
enum {
    LANE_CONNECTIONS,
    LANE_SENT_BYTES,
    LANE_RECEIVED_BYTES,
    LANE_DIRECT_BYTES,
    LANE_FAILURES,
    LANE_WORK_REQUESTS,
    LANE_DOORBELLS,
    LANE_LANDING_WRITES
};

enum { COUNTER_FIELDS_MAX = 8 };

struct counter_group {
    uint64_t values[COUNTER_FIELDS_MAX];
    const struct counter_section *section;
    char name[40]; /* "" where the section has one group */
};

struct counters {
    struct counter_group groups[COUNTER_GROUPS_MAX];
    size_t count;
};

void pl_counters_init(struct counters *counters);
/* The fields of the lane "TRANSPORT/DEVICE", added if it is new. NULL if there is no room. */
uint64_t *pl_counters_lane(struct counters *counters, const char *name);
void pl_counters_add(struct counters *total, const struct counters *part);
/* Finds a counter by its path, such as "links.opened". */
const uint64_t *pl_counters_find(const struct counters *counters, const char *path);
/* Prints the sections as the last members of a JSON object. */
void pl_counters_print(const struct counters *counters, FILE *stream);

static inline void pl_count_sent(struct counters *counters, size_t protocol, size_t bytes)
{
    counters->groups[protocol].values[SENT_MESSAGES]++;
    counters->groups[protocol].values[SENT_BYTES] += bytes;
}

static inline void pl_count_received(struct counters *counters, size_t protocol, size_t bytes)
{
    counters->groups[protocol].values[RECEIVED_MESSAGES]++;
    counters->groups[protocol].values[RECEIVED_BYTES] += bytes;
}

#endif

/* The memory of the one-sided tests: each side allocates a region, and has the other's key. */
#ifndef PERF_TARGET_H
#define PERF_TARGET_H

#include "perf/memory.h"

struct side;

struct target {
    plait_key *key; /* To the other side's region. */
    plait_region *region;
    unsigned char *data;
    enum memory memory;
    unsigned places;  /* How many messages a region holds. */
    uint8_t turn;     /* The last byte of put-latency's message in this round trip. */
    uint64_t fetched; /* This and the rest outlive an operation that has timed out. */
    plait_request request;
    unsigned char packed[PLAIT_KEY_MAX];
};

/* Makes a zeroed region for the side's shape. Both sides do so together, and exchange keys. */
bool target_open(struct side *side);

/* A zeroed or closed target is ignored. The side's worker is NULL if that has closed already. */
bool target_close(struct side *side);

#endif

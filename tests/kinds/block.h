/* Blocks: buffers in host memory or in the chosen kind's, which hold a seed's payload. */
#ifndef KINDS_BLOCK_H
#define KINDS_BLOCK_H

#include "support/support.h"

/* Both of those define these. */
#undef KIB
#undef MIB

#include "choice.h"
#include "fixture.h"

/* Its body begins with join_with_kind. */
#define WITH_KIND(function) SCENARIO(function), .bare = true

enum place { ON_HOST, ON_DEVICE };

struct block {
    enum place place;
    unsigned char *data;
    size_t size;
    plait_buffer buffer; /* Its kind is not stated. */
    plait_request request;
};

/* Opens the kind, and then the role's worker, for a bare scenario. The settings are as for join. */
void join_with_kind(struct role *me, const char *const *settings);

struct block *block_new(enum place place, size_t size, uint64_t seed);
void block_check(const struct block *block, uint64_t seed);
void block_free(struct block *block);

/* The message's tag is also its seed. */
struct block *block_send(plait_endpoint *endpoint, enum place place, size_t size, uint64_t tag);
struct block *block_receive(struct role *me, enum place place, size_t size, uint64_t tag);
/* Waits for success, checks the payload and frees the block. */
void block_end(struct role *me, struct block *block, uint64_t tag);
/* SENDER sends a message and RECEIVER receives it. */
void block_pass(struct role *me, enum place from, enum place to, size_t size, uint64_t tag);

/* A meeting: RECEIVER registers the block, and SENDER gets the key. */
plait_key *block_expose(struct role *me, struct block *block, plait_region **region);
/* A meeting that ends that. */
void block_conceal(struct role *me, plait_key *key, plait_region *region);

/* A team of SENDER and RECEIVER. */
plait_team *open_pair(struct role *me);

#endif
